"""Who uses a store: the runs that are going on, and the studies that link to it.

locks/use          every run holds this shared, and `warpmill gc` needs it alone
studies/<key>      a link to the results folder of each other study that has used the store
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import hash_value
from warpmill._core.log import logger
from warpmill.store import Store


def join(store: Store) -> None:
    """Keep the store from being collected for as long as this process lives."""
    # A study that cannot be written to, or a file system with no locks, cannot be collected.
    with suppress(OSError):
        lock = _open_lock(store)
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            logger.info("waiting for `warpmill gc` to end")
            fcntl.flock(lock, fcntl.LOCK_SH)
        results = store.folder.parent.resolve()
        if store.folder.is_symlink():
            link = store.folder / "studies" / hash_value(str(results))[:16]
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(results)


@contextmanager
def alone(store: Store) -> Iterator[None]:
    """Runs that start meanwhile wait."""
    lock = _open_lock(store)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WarpmillError(
                f"a workflow is using {store.folder}, so nothing was deleted; try when it has ended"
            ) from None
        yield
    finally:
        os.close(lock)


def results_folders(store: Store) -> list[Path]:
    """Of every study that uses the store."""
    folders = [store.folder.parent]
    # The study that the store lies in has no link to it. A scratch folder is no study.
    if any((owner := store.folder.resolve().parent).glob("*/requests/")):
        folders.append(owner)
    for link in sorted(filter(Path.is_symlink, store.folder.glob("studies/" + "[0-9a-f]" * 16))):
        if not link.is_dir():
            raise WarpmillError(
                f"{link.readlink()} used this store, and is gone. If it was moved, run snakemake "
                f"there once; then delete {link}"
            )
        folders.append(link)
    return list({folder.resolve(): folder for folder in reversed(folders)}.values())


def _open_lock(store: Store) -> int:
    path = store.folder / "locks" / "use"
    path.parent.mkdir(parents=True, exist_ok=True)
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
