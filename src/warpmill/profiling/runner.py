"""Running a program under a profiler as if it ran alone, and noting which libraries it has."""

import os
import re
import shutil
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from warpmill._core.processes import Command, CommandFailedError, TimeLimitError, run

# A profiler mixes its own text into the program's output, and nsys gives the program a session of
# its own, which would outlive a time limit. So the profiler starts this, which notes its process
# id, opens the program's files and becomes the program. No argument is ever parsed as shell text.
_PRELUDE = 'echo $$ >"$1" && exec <"$2" >>"$3" 2>>"$4" && shift 4 && exec "$@"'

_TIME_LIMIT = 60
_QUERY = (
    "from importlib.metadata import distributions\n"
    "for d in distributions():\n"
    "    if str(d.metadata['Name']).lower().startswith("
    "('torch', 'triton', 'jax', 'cupy', 'tensorflow', 'transformers', 'nvidia-cu')):\n"
    "        print('library', d.metadata['Name'], d.version)"
)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A temporary folder on the disk of `path`: a profiler's files can outgrow /tmp."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".profiling-", dir=path.parent) as folder:
        yield Path(folder).absolute()


@contextmanager
def sheltered(command: Command, scratch: Path, log: Path) -> Iterator[list[str | Path]]:
    """Yield the arguments to put after a profiler's options; end what they leave running."""
    log.parent.mkdir(parents=True, exist_ok=True)
    if cause := _why_it_cannot_start(command):
        with log.open("a", encoding="utf-8", errors="replace") as stream:
            stream.write(f"$ {command}\n{cause}\n")
        raise CommandFailedError(str(command), f"could not start: {cause}", log)
    if command.stdout:
        command.stdout.write_bytes(b"")
    note = scratch / "pid"
    files = (note, Path(command.stdin or os.devnull), command.stdout or log, log)
    try:
        yield ["/bin/sh", "-c", _PRELUDE, "sh", *map(Path.absolute, files), *command.arguments]
    finally:
        with suppress(OSError, ValueError):
            os.killpg(int(note.read_text()), signal.SIGKILL)


class Profiling(NamedTuple):
    """One run of a program under a profiler."""

    profiler: Path
    command: Command
    scratch: Path
    log: Path
    time_limit: float

    def run(self, name: str, options: Sequence[str], explain: Callable[[], object]) -> None:
        """If it ends badly, `explain` may raise a better error, from what the profiler wrote."""
        command = self.command
        with sheltered(command, self.scratch, self.log) as program:
            arguments = [self.profiler.absolute(), *options, *program]
            profiled = Command(arguments, command.folder, command.environment)
            try:
                run(profiled, f"{command}, run under {name},", self.log, self.time_limit)
            except CommandFailedError as error:
                if not isinstance(error, TimeLimitError):
                    explain()
                raise


def _why_it_cannot_start(command: Command) -> str | None:
    folder = (command.folder or Path()).absolute()
    program = os.fspath(command.arguments[0])
    search = {**os.environ, **command.environment}.get("PATH", os.defpath).split(os.pathsep)
    places = [folder] if os.sep in program else [folder / entry for entry in search]
    if not folder.is_dir():
        return f"{folder}: no such folder"
    if not any(shutil.which(place / program) for place in places):
        return f"{program}: no such program"
    if command.stdin and not command.stdin.exists():
        return f"{command.stdin}: no such file"
    return None


def python_libraries(command: Command, log: Path) -> dict[str, str]:
    """Empty unless the command starts with a Python interpreter."""
    interpreter = command.arguments[0]
    if not re.fullmatch(r"python[\d.]*", Path(interpreter).name):
        return {}
    query = replace(command, arguments=[interpreter, "-c", _QUERY], stdin=None, stdout=None)
    try:
        output = run(query, "listing libraries", log, _TIME_LIMIT)
    except CommandFailedError:
        return {}
    return dict(sorted(re.findall(r"^library (\S+) (\S+)$", output, re.MULTILINE)))
