"""All that a program which runs in place may read, so that `warpmill run` knows when it is stale.

What the program does read cannot be seen without disturbing the profilers. So this takes in too
much on purpose: the inherited variables, the folder where it runs, and the files, folders, programs
and Python packages that its command line and its scripts lead to.
"""

import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

from warpmill._core.files import read_json, write_json
from warpmill._core.hashes import hash_file, hash_value
from warpmill._core.local_modules import is_shell_script, local_modules, places_named, words_of
from warpmill.sources import PACKAGE
from warpmill.store import STORE
from warpmill.study import paths
from warpmill.study.apps import LITTER, App
from warpmill.study.apps.registration import CommandLine, entry_name, note_outputs

_NOTE = "surroundings.json"
_MOST_FILES = 200_000
# Larger files that nothing names go by their size and time.
_HASHED_BYTES = 1 << 20
# These differ from one terminal or login to the next. They count only if a script names them.
_OF_THE_SESSION = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|DISPLAY|XAUTHORITY|STY|TMPDIR|HOSTNAME|KRB5CCNAME|GPG_TTY"
    r"|PS\d|PROMPT_COMMAND|LS_COLORS|COLORTERM|MOTD_SHOWN|WSL_INTEROP|PYTEST_CURRENT_TEST"
    r"|(TERM|ITERM|TMUX|WINDOW|SSH_|XDG_SESSION|XDG_RUNTIME|DBUS_|VSCODE_|GNOME_|KITTY_|WT_|JPY_"
    r"|SLURM|SRUN_|PBS_|LSB_|WARPMILL_(?!SECRET_)).*"
)
_SCRIPTS = (".py", ".sh", ".bash", ".yaml", ".yml", ".toml", ".json", ".cfg", ".ini", ".pth")
_JUNK = (*LITTER, ".snakemake")
# What people and jobs write about a run. It counts only if something names it or its folder.
_NOTES = ("*.log", "*.md", "*.pdf", "nohup.out", "slurm-*.out", ".*history")
_NOT_WALKED = ("pyvenv.cfg", "conda-meta", STORE)
_OF_A_STUDY = ("results", "profiles", "Snakefile", paths.APPS, paths.CONFIG, paths.GPUS)
_NO_FILES = ("/dev/", "/proc/", "/sys/", "/run/")
_SYSTEM = ("/bin/", "/sbin/", "/lib", "/usr/", "/etc/", "/opt/", "/var/lib/", "/var/log/")


def watched_files_part(app: App) -> dict[str, str]:
    """What the app's last capture was asked for under, as a part of its program's identity."""
    note = _runs(app.study, app.name) / _NOTE
    digest = read_json(note)["digest"] if app.directory and note.exists() else None
    return {"surroundings": digest} if digest else {}


@contextmanager
def watching(
    app: App, line: CommandLine, can_capture: bool, afresh: bool = False
) -> Iterator[list[str]]:
    """Yield what has changed since the last capture, and make that capture stale if anything has.

    What the program itself then writes is no change, and neither is going back to an earlier state.
    """
    runs = _runs(app.study, app.name)
    known = read_json(runs / _NOTE) if (runs / _NOTE).exists() else {}
    survey = _Survey(app, line, known.get("printed_to", []))
    state = survey.state()
    then, outputs = known.get("state", state), set(known.get("outputs", ()))
    gone_outputs = outputs - state.keys()
    changed = [name for name in _differing(then, state) if name not in gone_outputs]
    # The digest of each capture, by its inputs. An edited output may be an input of any of them.
    captures = known.get("captures", {}) if outputs.isdisjoint(changed) else {}
    profile = app.study / paths.PROFILE.format(workload=app.name)

    def inputs() -> str:
        return hash_value({name: each for name, each in state.items() if name not in outputs})

    digest = known.get("digest")
    if survey.is_cut_short:
        changed.append(f"perhaps one of more than {_MOST_FILES:,} files")
    if afresh or survey.is_cut_short:
        digest = secrets.token_hex(32)
    elif inputs() in captures:
        digest, changed = captures[inputs()], []
    elif changed or not (known or profile.exists()):
        digest = hash_value(state)
    elif not known:
        # A capture with no note is an earlier version's, or Snakemake's own, and is taken as it is.
        captures[inputs()] = digest

    def save() -> None:
        note = {"digest": digest, "outputs": sorted(outputs), "printed_to": survey.printed_to}
        write_json(runs / _NOTE, {**note, "captures": captures, "state": state})

    if can_capture or not changed:
        save()
    ended, profiled_at = _last_end(runs), _written_at(profile)
    try:
        yield changed
    finally:
        if (now_ended := _last_end(runs)) > ended:
            after = survey.state()
            written = {name for name in _differing(state, after) if _is_output(name, now_ended)}
            state = {name: each for name, each in state.items() if name not in written}
            state |= {name: after[name] for name in written & after.keys()}
            outputs |= written
            if _written_at(profile) > profiled_at:
                captures[inputs()] = digest
            save()
            note_outputs(app.folder, line, {Path(name).expanduser().resolve() for name in written})


def _runs(study: Path, app: str) -> Path:
    return study / paths.WORKLOAD.format(workload=app) / "runs"


def _last_end(runs: Path) -> int:
    """`program_on_gpu` touches a run's folder as the program ends."""
    return max((folder.stat().st_mtime_ns for folder in runs.glob("*/")), default=0)


def _written_at(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0


def _is_output(name: str, ended: int) -> bool:
    """A script is the user's edit, and so is a file that changed once the program had ended."""
    path = Path(name).expanduser()
    return path.suffix not in (".py", ".sh") and _written_at(path) <= ended


def _differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return sorted(name for name in one.keys() | other.keys() if one.get(name) != other.get(name))


class _Survey:
    def __init__(self, app: App, line: CommandLine, printed_to: Sequence[str]) -> None:
        self.is_cut_short = False
        self.printed_to = list(printed_to)  # where the shell has sent warpmill's own output
        self._app, self._line = app, line
        self._environment = {**os.environ, **line.environment, **line.concealed()[1]}
        study = app.study.resolve()
        self._skipped = {PACKAGE, *(study / name for name in _OF_A_STUDY)}
        self._skipped |= {study} - {Path.cwd()}
        # The program may have a folder of that name too.
        modules = (study / paths.MODULES).glob("*.py")
        self._skipped |= {path for path in modules if "warpmill.modules" in words_of(path)}
        for stream in (Path(f"/proc/self/fd/{number}").resolve() for number in (1, 2)):
            if stream.is_file() and entry_name(stream) not in self.printed_to:
                self.printed_to.append(entry_name(stream))

    def state(self) -> dict[str, str]:
        """A signature of each variable and file. None gives a value away."""
        named, words = self._named()
        state = {
            f"${name}": hash_value([name, value])[:8]
            for name, value in self._environment.items()
            if not _OF_THE_SESSION.fullmatch(name) or (name in words and name != "_")
        }
        files = set(filter(Path.is_file, named))
        seen: set[Path] = set()
        # The current folder is last, so that a named one within it is taken with its notes.
        folders = [*sorted(named - files - {Path.cwd()}, reverse=True), Path.cwd()]
        below = (
            path
            for folder in folders
            for path in self._below(folder, seen, Path.cwd().is_relative_to(folder))
        )
        others = [*islice(below, _MOST_FILES), *self._libraries()]
        self.is_cut_short = next(below, None) is not None
        for path in (*others, *files):
            with suppress(OSError):  # a file that cannot be read is no input
                status, name = path.stat(), entry_name(path)
                if stat.S_ISREG(status.st_mode) and name not in self.printed_to:
                    state[name] = self._signature(path, status, path in files)
        return state

    def _signature(self, path: Path, status: os.stat_result, is_named: bool) -> str:
        if is_named:
            return self._app.file_hashes.of(path)[:16]
        is_small = status.st_size < _HASHED_BYTES
        return hash_file(path)[:16] if is_small else f"{status.st_size} {status.st_mtime_ns}"

    def _named(self) -> tuple[set[Path], set[str]]:
        """The files and folders that the command leads to, and the words met on the way."""
        here, line = Path.cwd(), self._line
        searched = self._environment.get("PYTHONPATH", "").split(os.pathsep)
        typed = [*line.named_paths(), *line.words, *searched, *map(str, self._app.data.values())]
        found = {here, *places_named(typed, [here], self._environment)}
        found |= self._programs([line.arguments[0], *line.words])
        found -= {Path("/"), Path(tempfile.gettempdir())}
        roots = [here.parent, *(here / each for each in searched)]
        waiting, words = [*found, *local_modules([], line.module, roots)], set(line.words)
        scanned: set[Path] = set()
        while waiting:
            if (path := waiting.pop()) in scanned or str(path).startswith(_NO_FILES):
                continue
            scanned.add(path)
            is_program = path.is_file() and os.access(path, os.X_OK)
            if (path.suffix in _SCRIPTS or is_program) and not str(path).startswith(_SYSTEM):
                own = words_of(path)
                words |= own
                values = [self._environment[name] for name in own & self._environment.keys()]
                places = places_named([*own, *values], [here, path.parent], self._environment)
                waiting += filter(_is_narrow, places)
                waiting += self._programs(own) if is_shell_script(path) else ()
                if path.suffix == ".py":
                    waiting += local_modules([path], None, [path.parent.parent, *roots])
        return scanned, words

    def _programs(self, words: Iterable[str]) -> set[Path]:
        """Those on PATH, each with the lists of the Python packages that are installed with it."""
        search = self._environment.get("PATH")
        found = (shutil.which(word, path=search) for word in words)
        programs = {Path(each).absolute() for each in found if each}
        prefixes = {path.parent.parent for path in programs if re.match("python|torch", path.name)}
        prefixes |= {Path.home() / ".local", Path("/usr/local")} if prefixes else set()
        return programs | {
            path
            for prefix in prefixes
            for pattern in ("*.dist-info/RECORD", "*.pth", "__editable__*.py")
            for path in prefix.glob(f"lib/python*/*-packages/{pattern}")
            if "warpmill" not in f"{path.parent.name}/{path.name}"
        }

    def _libraries(self) -> Iterator[Path]:
        for folder in filter(None, self._environment.get("LD_LIBRARY_PATH", "").split(os.pathsep)):
            yield from Path(folder).absolute().glob("*.so*")

    def _below(self, folder: Path, seen: set[Path], without_notes: bool) -> Iterator[Path]:
        unread = (*_JUNK, *_NOTES) if without_notes else _JUNK
        with suppress(OSError):
            if (real := folder.resolve()) in seen or real in self._skipped:
                return
            seen.add(real)
            for path in sorted(folder.iterdir()):
                if path in self._skipped or any(fnmatch(path.name, each) for each in unread):
                    continue
                if not os.path.isdir(path):  # noqa: PTH112  (it does not raise)
                    yield path
                elif not any(os.path.lexists(path / mark) for mark in _NOT_WALKED):
                    yield from self._below(path, seen, without_notes)


def _is_narrow(place: Path) -> bool:
    """Scripts mention folders such as `~` and /usr without reading all that is in them."""
    is_wide = place in (Path.home(), Path(tempfile.gettempdir()), *Path.cwd().parents)
    return place.is_file() or not (is_wide or f"{place}/".startswith(_SYSTEM))
