"""How warpmill's processes start, and end early: with one line on bad input, or with its Snakemake.

A job that outlived a killed Snakemake would race with the next run.
"""

import atexit
import gc
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger, logging_to

_OWNER = "WARPMILL_SNAKEMAKE"
_POLL_SECONDS = 0.2


def start_lean() -> None:
    """In a command or a job, before it imports NumPy."""
    # Nothing here multiplies large matrices, and starting a thread pool takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Or a fifth of a short process goes to searching libraries for garbage, as it starts and ends.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)


def adopt_jobs() -> None:
    """In Snakemake. On a cluster each job has a Snakemake of its own, which comes here too."""
    os.environ[_OWNER] = f"{os.getpid()} {_birth(os.getpid()) or ''}"


def _end_with_snakemake() -> None:
    """In a job."""
    owner, _, birth = os.environ.pop(_OWNER, "").partition(" ")

    def watch() -> None:
        while _birth(int(owner)) == birth:
            time.sleep(_POLL_SECONDS)
        os.kill(os.getpid(), signal.SIGTERM)

    if birth:
        threading.Thread(target=watch, daemon=True).start()


def _birth(process: int) -> str | None:
    """When a living process started, which tells it from a later one with the same id."""
    with suppress(FileNotFoundError, ProcessLookupError):
        fields = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
        if fields and fields[0] not in b"ZX":
            return fields[19].decode()
    return None


@contextmanager
def plain_errors(log: Path | None = None) -> Iterator[None]:
    """End the process with one line and no traceback on bad input or a failed tool.

    With a `log` the process is a job, and does not outlive its Snakemake.
    """
    with ExitStack() as stack:
        try:
            if log:
                _end_with_snakemake()
                stack.enter_context(logging_to(log))
            yield
        except WarpmillError as error:
            logger.error(str(error))
            raise SystemExit(1) from None
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            logger.error(f"{place}{error.strerror or error}")
            raise SystemExit(1) from None
