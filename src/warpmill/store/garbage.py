"""Who uses a store, and what in it nobody needs.

locks/use          every run holds this shared, and `warpmill gc` needs it alone
studies/<key>      a link to the results folder of each other study that has used the store

A store may be a link to a folder that holds other things, so only a path of the very form that
warpmill gives its own can be garbage.
"""

import fcntl
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from warpmill._core.errors import WarpmillError
from warpmill._core.files import MAX_DATA_BYTES, read_bytes
from warpmill._core.hashes import hash_value
from warpmill._core.log import logger
from warpmill.store import IMPORTS, Store

_HASH = re.compile(rb"(?<![0-9a-f])[0-9a-f]{16,64}(?![0-9a-f])")
_FAN, _BUILD, _RUN, _DIGEST = (f"[0-9a-f]{{{digits}}}" for digits in (2, 16, 24, 64))
TEMPORARY = "[a-z0-9_]{8}"  # what `tempfile` adds to a prefix
_OUTSIDE = "accelsim|macsim"
_RESULT = rf"results/{_FAN}/{_DIGEST}\.json"
DRAFT = r"\.[0-9a-f]{12}\..+"
_LEFTOVERS = (
    rf"damaged/{_DIGEST}\..+|{_BUILD}|tmp{TEMPORARY}",
    r"traces/\.[0-9a-f]{12,16}\..+",
    f"traces|results/{_FAN}/{DRAFT}",
    f"captures/{_DIGEST}|{IMPORTS}/{DRAFT}",
    f"captures/{_DIGEST}/spool/run-{TEMPORARY}",
    f"{_OUTSIDE}/(text|running)-{TEMPORARY}",
    rf"{_OUTSIDE}/builds/\.{TEMPORARY}",
)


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
        results = store.results_folder.resolve()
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
    folders = [store.results_folder]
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


def garbage(store: Store, named: Iterable[str]) -> dict[str, list[Path]]:
    """By kind, the entries whose hash is neither among `named` nor in an entry that stays."""
    kept = set(named)

    def sweep(*forms: str) -> list[Path]:
        return [path for path in _own(store.folder, *forms) if _name(path) not in kept]

    # A capture names traces, and a result an outside simulator's run.
    for path in store.folder.glob("captures/*/*.json"):
        if path.parent.name in kept:
            kept |= hashes_in(path)
    for path in _own(store.folder, _RESULT):
        if _name(path) in kept:
            kept |= hashes_in(path)
    captures = sweep(f"captures/{_DIGEST}")
    imports = _own(store.folder, rf"captures/{IMPORTS}/{_DIGEST}[^.]*\.json")
    return {
        "traces": sweep(rf"traces/{_FAN}/{_DIGEST}\..+"),
        "results": sweep(_RESULT),
        "captures": [*captures, *(path for path in imports if kept.isdisjoint(hashes_in(path)))],
        "simulator runs": sweep(f"{_OUTSIDE}/runs|failures/{_RUN}", f"gpgpusim/{_RUN}"),
        "simulator builds": sweep(f"{_OUTSIDE}/builds/{_BUILD}"),
        "leftovers": _own(store.folder, *_LEFTOVERS),
    }


def remove(store: Store, path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    # Half of a folder, left by a kill, must not pass for a whole one.
    if path.is_relative_to(store.folder) and path.parent != store.damaged_folder:
        store.damaged_folder.mkdir(exist_ok=True)
        path = path.replace(Path(mkdtemp(dir=store.damaged_folder)))
    shutil.rmtree(path)


def _own(folder: Path, *forms: str) -> list[Path]:
    """A form has a regular expression for each level below `folder`. warpmill makes no links."""
    found: list[Path] = []
    for form in forms:
        level = [folder]
        for name in form.split("/"):
            inside = (path for each in level if each.is_dir() for path in each.iterdir())
            level = [path for path in inside if re.fullmatch(name, path.name)]
        found += (path for path in level if not path.is_symlink())
    return found


def _name(entry: Path) -> str:
    return entry.name.partition(".")[0]


def hashes_in(path: Path) -> set[str]:
    return set(map(bytes.decode, _HASH.findall(read_bytes(path, MAX_DATA_BYTES))))
