"""The one place that starts outside programs."""

import errno
import io
import marshal
import os
import resource
import selectors
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from tempfile import TemporaryFile
from types import FrameType
from typing import IO, Any

from warpmill._core.errors import WarpmillError
from warpmill._core.files import log_lines, naming
from warpmill._core.privacy import Placeholders

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 5
_DYING_SECONDS = 60  # a killed program may take long to give back a GPU's memory
_PROBE_BYTES = 1 << 16
_TAIL_BYTES = 4096
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


@dataclass(frozen=True)
class Command:
    """An argument list, which no shell ever sees."""

    arguments: Sequence[str | Path]
    folder: Path | None = None
    environment: Mapping[str, str] = field(default_factory=dict)  # on top of this process's
    stdin: Path | None = None
    stdout: Path | None = None  # the log, unless given
    is_shown: bool = False  # its standard output then goes to this process's standard error

    def __str__(self) -> str:
        """For logs and messages."""
        return shlex.join(Placeholders().for_secrets(map(str, self.arguments)))


class CommandFailedError(WarpmillError):
    """A program could not start, ended badly or ran out of time."""

    def __init__(self, what: str, cause: str, log: Path, status: int | None = None) -> None:
        super().__init__(f"{what} {cause}; see {log}")
        self.cause = cause
        self.status = status  # if it ended by itself; negative for a signal

    @property
    def was_killed(self) -> bool:
        """From outside, as happens when memory runs out."""
        return self.status == -signal.SIGKILL

    @property
    def was_ended_by_others(self) -> bool:
        """By a signal that no fault of its own raises."""
        return -(self.status or 0) in _FROM_OUTSIDE


class TimeLimitError(CommandFailedError):
    """A program was ended for taking too long."""


class MemoryLimitError(CommandFailedError):
    """A program was ended for taking too much memory."""


def run(
    command: Command,
    what: str,
    log: Path,
    time_limit: float,
    finished: Callable[[], bool] | None = None,
    memory_mb: float = inf,
    with_children: bool = False,
) -> str:
    """Run `command`, called `what` in errors, and add its output to `log`.

    `finished` is asked ten times a second; once it says so, the program is ended early and that
    is no failure. `memory_mb` limits the program's own resident memory. Nothing that the program
    started outlives this call or this process, but a daemon of one that ends well;
    `with_children` waits for all that to end by itself. A full disk raises OSError, however the
    program ended. Returns the last few kilobytes of the output.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with naming(log):
            output = stack.enter_context(log.open("ab", buffering=0))
            output.write(f"$ {command}\n".encode(errors="replace"))
        start = output.tell()
        stack.enter_context(_termination_as_exit())
        try:
            program = _Program(command, output, stack)
        except OSError as error:
            _require_room(log.parent)
            cause = f"could not start: {error.filename}: {error.strerror}"
            raise CommandFailedError(what, cause, log) from error
        failure = _wait(program, time_limit, finished, memory_mb, with_children)
        status = program.status
    if status == -signal.SIGXFSZ:
        raise OSError(errno.EFBIG, f"{what} passed the limit on a file's size (ulimit -f)")
    _require_room(log.parent)
    tail = "".join(log_lines(log, max(start, log.stat().st_size - _TAIL_BYTES)))
    if failure:
        kind, cause = failure
        lines = tail.strip().splitlines()
        last_words = f" (last output: {lines[-1].strip()[:300]})" if lines else ""
        raise kind(what, cause + last_words, log, status)
    return tail


def allow_many_open_files() -> None:
    """For the programs started from now on. MacSim and its tracer keep one open for each warp."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class _Program:
    """A program under its supervisor, until `stack` is closed."""

    def __init__(self, command: Command, output: IO[bytes], stack: ExitStack) -> None:
        self.status: int | None = None
        (their_orders, self._orders), (self._reports, their_reports) = (
            [stack.enter_context(io.FileIO(*end)) for end in zip(os.pipe(), "rw", strict=True)]
            for _ in range(2)
        )
        with their_orders, their_reports, Path(command.stdin or os.devnull).open("rb") as stdin:
            pipes = their_orders.fileno(), their_reports.fileno()
            stdout = stack.enter_context(command.stdout.open("wb")) if command.stdout else output
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", _SUPERVISOR, *map(str, pipes)],
                stdin=stdin,
                stdout=sys.__stderr__ if command.is_shown else stdout,
                stderr=output,
                # So that it survives a kill of the job's whole process group.
                start_new_session=True,
                pass_fds=pipes,
            )
        stack.callback(self._end_all)
        environment = {**os.environ, **command.environment}
        order = (
            [*map(os.fsencode, command.arguments)],
            os.fsencode(command.folder) if command.folder else None,
            {os.fsencode(name): os.fsencode(value) for name, value in environment.items()},
        )
        if b"\0" in b"".join([*order[0], *order[2], *order[2].values()]):
            raise OSError(errno.EINVAL, "a NUL character is in its command", command.arguments[0])
        with open(self._orders.fileno(), "wb", closefd=False) as orders:
            marshal.dump(order, orders)
        started = self._report() or (errno.ECHILD, "it ended at once", sys.executable)
        if len(started) > 1:
            raise OSError(*started)
        self.pid: int = started[0]
        stack.callback(self._end_group)

    def wait(self, seconds: float) -> None:
        if self.status is None:
            with selectors.PollSelector() as selector:
                selector.register(self._reports, selectors.EVENT_READ)
                if selector.select(seconds):
                    (self.status,) = self._report() or (-signal.SIGKILL,)

    def all_end_by(self, deadline: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._supervisor.wait(deadline - time.monotonic())
        return self._supervisor.returncode is not None

    def _report(self) -> Any:
        """None if the supervisor itself was killed."""
        with suppress(EOFError):
            return marshal.load(self._reports)
        return None

    def _end_group(self) -> None:
        ended_well = self.status == 0
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGTERM)
            self.wait(_GRACE_SECONDS)
            os.killpg(self.pid, signal.SIGKILL)
        if ended_well:
            # A daemon that it left, such as a compiler cache, may be serving other jobs.
            self._supervisor.kill()

    def _end_all(self) -> None:
        self._orders.close()
        if not self.all_end_by(time.monotonic() + _DYING_SECONDS):
            self._supervisor.kill()
            self._supervisor.wait()


def _require_room(folder: Path) -> None:
    """Few programs check their writes. Their failure on a full disk must not pass for a result."""
    with naming(folder), TemporaryFile(dir=folder) as probe:
        probe.write(os.urandom(_PROBE_BYTES))


def _wait(
    program: _Program,
    time_limit: float,
    finished: Callable[[], bool] | None,
    memory_mb: float,
    with_children: bool,
) -> tuple[type[CommandFailedError], str] | None:
    """Wait for the end. If something went wrong, returns the kind of error and its cause."""
    deadline = time.monotonic() + time_limit
    overdue = TimeLimitError, f"passed its time limit of {time_limit:g} s"
    while True:
        program.wait(_POLL_SECONDS)
        status = program.status
        if (finished and finished()) or status == 0:
            return overdue if with_children and not program.all_end_by(deadline) else None
        if status is not None and status < 0:
            cause = f"was killed by signal {-status} ({signal.strsignal(-status)})"
            return CommandFailedError, cause
        if status is not None:
            return CommandFailedError, f"failed with status {status}"
        if time.monotonic() > deadline:
            return overdue
        if memory_mb < inf and _resident_mb(program.pid) > memory_mb:
            return MemoryLimitError, f"passed its memory limit of {memory_mb:g} MB"


def _resident_mb(pid: int) -> float:
    with suppress(OSError):
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20
    return 0


@contextmanager
def _termination_as_exit() -> Iterator[None]:
    """The program has its own session, so a SIGTERM to us must unwind far enough to end it."""

    def leave(number: int, _frame: FrameType | None) -> Any:
        raise SystemExit(128 + number)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
