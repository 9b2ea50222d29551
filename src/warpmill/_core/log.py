"""What warpmill tells the user while it works: on standard error, and in the job's log."""

import logging
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Progress is told first after this long, then less and less often, so that a log stays short.
_FIRST_SECONDS = 10.0
_SLOWING = 1.25
_RAREST_SECONDS = 600.0
# Names come from files that anyone may have written, and a terminal obeys escape sequences.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = _CONTROL.sub(lambda found: repr(found[0])[1:-1], record.getMessage())
        return f"warpmill: {text}\n"


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # In one write, since parallel jobs share the stream.
        print(self.format(record), end="", file=sys.stderr, flush=True)


class _JobLog(logging.Handler):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        # A full disk is reported by the write that matters.
        with suppress(OSError), self._path.open("a", encoding="utf-8", errors="replace") as stream:
            stream.write(self.format(record))


def _add(handler: logging.Handler) -> None:
    handler.setFormatter(_Lines())
    logger.addHandler(handler)


# `info` reaches the terminal and the job's log, and `debug` the log alone.
logger = logging.getLogger("warpmill")
logger.setLevel(logging.DEBUG)
logger.propagate = False
_add(_Terminal(logging.INFO))


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Empty the file, and keep every message in it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"")
    _add(handler := _JobLog(path))
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def progress(what: str, total: int = 0, work: float = 0) -> Iterator[Callable[..., None]]:
    """Say now and then that `what` is going on. A step that ends soon says nothing.

    Call what this yields for each of `total` launches that is done. If they differ in size, give it
    the launch's part of `work`. Whole lines, unlike bars, suit parallel jobs and logs alike.
    """
    parts: list[float] = []
    ended = threading.Event()
    started_at = time.monotonic()

    def report() -> None:
        pause = _FIRST_SECONDS
        while not ended.wait(pause):
            pause = min(pause * _SLOWING, _RAREST_SECONDS)
            seconds, share = time.monotonic() - started_at, sum(parts) / (work or total or 1)
            count = f"{len(parts):,} of {total:,} launches, " if total else ""
            left = f", about {duration(seconds / share - seconds)} left" if 0 < share < 1 else ""
            logger.info(f"{what}: {count}{duration(seconds)} so far{left}")

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield lambda part=1: parts.append(part)
    finally:
        ended.set()
        reporter.join()


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
