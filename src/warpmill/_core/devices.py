"""Giving a program a GPU that no other job has."""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from warpmill._core.hashes import hash_value
from warpmill._core.log import logger

VISIBLE = "CUDA_VISIBLE_DEVICES"
# The same for every study and user of a host, which $TMPDIR is not.
LOCKS = Path("/tmp")

_JOB_IDS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")
_POLL_SECONDS = 0.2


def device_choices(listed: Sequence[str]) -> list[str | None]:
    """The values of CUDA_VISIBLE_DEVICES that jobs can have at once; None leaves it unset."""
    visible = os.environ.get(VISIBLE)
    if visible and _scheduler_job():
        # The listed numbers may be other people's devices here.
        return [*visible.split(",")] if listed else [visible]
    return [*listed] or [visible]


@contextmanager
def exclusive_device(listed: Sequence[str], own: str | None = None) -> Iterator[dict[str, str]]:
    """Wait for a free device, and yield the environment that selects it.

    `own` is the program's own CUDA_VISIBLE_DEVICES, which gives way only to a scheduler's.
    """
    job = _scheduler_job()
    choices = device_choices(listed) if job or own is None else [own]
    has_waited = False
    while True:
        for choice in choices:
            with ExitStack() as locks:
                # A scheduler may number every job's devices from 0.
                if all(_lock([job, device], locks) for device in _devices_of(choice)):
                    yield {} if choice is None else {VISIBLE: choice}
                    return
        if not has_waited:
            busy = sorted({device for choice in choices for device in _devices_of(choice)})
            logger.info(f"waiting for another job to finish with GPU {' or '.join(busy)}")
            has_waited = True
        time.sleep(_POLL_SECONDS)


def _scheduler_job() -> str | None:
    """The job to which Slurm, PBS or LSF has assigned the visible devices."""
    return next(filter(None, map(os.environ.get, _JOB_IDS)), None) if os.getenv(VISIBLE) else None


def _devices_of(choice: str | None) -> list[str]:
    return sorted({device.strip() for device in (choice or "0").split(",")})


def _lock(name: object, held: ExitStack) -> bool:
    """The kernel drops the lock when its holder ends, however that happens."""
    path = LOCKS / f"warpmill-gpu-{hash_value(name)[:16]}.lock"
    # Not filelock: it opens for writing with O_CREAT, which /tmp denies on another user's file.
    with suppress(FileExistsError):
        path.touch(exist_ok=False)
        path.chmod(0o444)
    try:
        fcntl.flock(held.enter_context(path.open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
