"""What warpmill tells the user while it works: on standard error, and in the job's log."""

import json
import logging
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from warpmill._core.plurals import plural

PREFIX = "warpmill: "
ERROR_PREFIX = f"{PREFIX}error: "  # in a job's log
# The level of what a job says of its result. The logger plugin describes results itself.
RESULT = logging.INFO + 1
# The plugin reads its jobs' standard error through a pipe, whose identity is in this variable.
PIPE_VARIABLE = "WARPMILL_PROGRESS_PIPE"
# In that pipe, a line that starts with this is a `Step` as JSON.
STEP_PREFIX = "\x1ewarpmill "

_FIRST_SECONDS = 10.0
_RAREST_SECONDS = 600.0
# Names come from files that anyone may have written, and a terminal obeys escape sequences.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def identity(descriptor: int) -> str:
    status = os.fstat(descriptor)
    return f"{status.st_dev}:{status.st_ino}"


def _is_read_by_plugin() -> bool:
    """A job on a cluster's node inherits the variable, but not the pipe."""
    return PIPE_VARIABLE in os.environ and os.environ[PIPE_VARIABLE] == identity(2)


def _write(line: str) -> None:
    # In one write, since parallel jobs share the stream.
    print(f"{line}\n", end="", file=sys.stderr, flush=True)


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno != RESULT or not _is_read_by_plugin():
            _write(PREFIX + printable(record.getMessage()))


class _JobLog(logging.Handler):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        prefix = ERROR_PREFIX if record.levelno >= logging.ERROR else PREFIX
        # A full disk is reported by the write that matters.
        with suppress(OSError), self._path.open("a", encoding="utf-8", errors="replace") as stream:
            stream.write(f"{prefix}{printable(record.getMessage())}\n")


# `info` reaches the terminal and the job's log, and `debug` the log alone.
logger = logging.getLogger("warpmill")
logger.setLevel(logging.DEBUG)
logger.propagate = False
logger.addHandler(_Terminal(logging.INFO))


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Empty the file, and keep every message in it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"")
    logger.addHandler(handler := _JobLog(path))
    try:
        yield
    finally:
        logger.removeHandler(handler)


@dataclass
class Step:
    """A piece of long work, and how far it has come."""

    what: str
    launches: int = 0
    work: float = 0
    launches_done: int = 0
    work_done: float = 0
    has_ended: bool = False
    started_at: float = field(default_factory=time.monotonic)
    process: int = field(default_factory=os.getpid)

    @property
    def share(self) -> float:
        return self.work_done / self.work if self.work else 0

    def status(self) -> str:
        seconds, share = time.monotonic() - self.started_at, self.share
        count = f"{self.launches_done:,} of {plural(self.launches)}, " if self.launches else ""
        left = f", about {duration(seconds / share - seconds)} left" if 0 < share < 1 else ""
        return f"{count}{duration(seconds)} so far{left}"


@contextmanager
def progress(what: str, total: int = 0, work: float = 0) -> Iterator[Callable[..., None]]:
    """Show that `what` is going on: by the plugin's bars, or else by a line now and then.

    Call what this yields for each of `total` launches that is done. If they differ in size, give it
    the launch's part of `work`. Jobs that name the same `what` share a bar.
    """
    step, has_bar = Step(what, total, work or total), _is_read_by_plugin()
    say = logger.debug if has_bar else logger.info

    def send() -> None:
        if has_bar:
            _write(STEP_PREFIX + json.dumps(asdict(step)))

    def done(part: float = 1) -> None:
        step.launches_done += 1
        step.work_done += part
        send()

    send()
    try:
        with now_and_then(lambda: say(f"{what}: {step.status()}")):
            yield done
    finally:
        step.has_ended = True
        send()


@contextmanager
def now_and_then(report: Callable[[], None]) -> Iterator[None]:
    """Call `report` less and less often, so that a log stays short, and short work says nothing."""
    ended = threading.Event()

    def repeat() -> None:
        pause = _FIRST_SECONDS
        while not ended.wait(pause):
            pause = min(pause * 2, _RAREST_SECONDS)
            report()

    reporter = threading.Thread(target=repeat, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        ended.set()
        reporter.join()


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
