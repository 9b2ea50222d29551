"""Compressing what the tracer writes, while the program runs.

The tracer leaves chunks `0.raw`, `1.raw`, ... in the folder of a launch or of a log of touches,
and pauses the program while too many of them wait. Each becomes `<k>.zst`.
"""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import zstandard

from warpmill._core.errors import WarpmillError
from warpmill._core.files import replacing
from warpmill.traces.grouping import RUN_WORDS, write_runs
from warpmill.traces.stream import Pieces
from warpmill.tracing.raw import DAMAGED, split_records

# So many keep up with the tracer, which writes about 2 GB a second.
_MOST_THREADS = 8
_POLL_SECONDS = 0.005
_BATCH_WORDS = 1 << 18
_WORD_BYTES = 8


class Packer:
    """Finds the new chunks of every process in a run's folder, and packs them."""

    def __init__(self, folder: Path, pool: ThreadPoolExecutor) -> None:
        self._folder, self._pool = folder, pool
        self._known: set[str] = set()
        self._next_chunks: dict[Path, int] = {}  # of the folders that may get more
        self._errors: list[Exception] = []

    def check(self) -> None:
        """Raise what stopped the packing, if anything has. The tracer then waits in vain."""
        if self._errors:
            raise self._errors[0]

    def watch(self, ended: threading.Event) -> None:
        with self._noting_errors():
            while not ended.wait(_POLL_SECONDS):
                self._look()
            self._look()

    def _look(self) -> None:
        for process in filter(Path.is_dir, self._folder.iterdir()):
            for entry in os.scandir(process):
                if entry.path not in self._known and entry.is_dir():
                    self._known.add(entry.path)
                    self._next_chunks[Path(entry)] = 0
        for folder, number in list(self._next_chunks.items()):
            is_complete = (folder / "patterns").exists()
            while (chunk := folder / f"{number}.raw").exists():
                self._pool.submit(self._pack, chunk)
                number += 1
            self._next_chunks[folder] = number
            if is_complete:
                del self._next_chunks[folder]

    def _pack(self, chunk: Path) -> None:
        with self._noting_errors():
            try:
                _pack(chunk)
            except WarpmillError:
                # That costs one launch, whose post-processing meets the error again.
                chunk.rename(chunk.with_suffix(".damaged"))

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._errors.append(error)


@contextmanager
def packing(folder: Path) -> Iterator[Packer]:
    """Pack chunks as they appear, and at the end those that are left."""
    ended = threading.Event()
    with ThreadPoolExecutor(usable_threads()) as pool:
        packer = Packer(folder, pool)
        watcher = threading.Thread(target=packer.watch, args=[ended])
        watcher.start()
        try:
            yield packer
        finally:
            ended.set()
            watcher.join()
    packer.check()


def usable_threads() -> int:
    return min(len(os.sched_getaffinity(0)), _MOST_THREADS)


def has_records(folder: Path) -> bool:
    """Of a launch's folder. A chunk is looked for under its names in the order that it has them."""
    paths = (folder / name for name in ("0.raw", "0.zst", "0.damaged"))
    counts = folder / "counts"
    return any(map(Path.exists, paths)) or (counts.exists() and counts.stat().st_size > 0)


def packed_records(folder: Path) -> list[Path]:
    """A launch's files of sorted runs, in order. Chunks that are still raw are packed first."""
    for chunk in [*folder.glob("*.raw"), *folder.glob("*.damaged")]:
        _pack(chunk)
    paths = [folder / f"{number}.zst" for number, _ in enumerate(folder.glob("[0-9]*.zst"))]
    if not all(map(Path.exists, paths)):
        raise WarpmillError(f"{folder}: some of the records are gone")
    return paths


def _pack(chunk: Path) -> None:
    with replacing(chunk.with_suffix(".zst")) as draft, draft.open("wb") as file:
        if chunk.parent.name.startswith("touches-"):
            file.write(
                zstandard.ZstdCompressor(1, write_checksum=True).compress(chunk.read_bytes())
            )
        else:
            words = chunk.stat().st_size // _WORD_BYTES
            write_runs(_read_records(chunk), file, min(words, 2 * RUN_WORDS))
    chunk.unlink()


def _read_records(path: Path) -> Iterator[Pieces]:
    size = path.stat().st_size
    offset = 0
    words = np.empty(_BATCH_WORDS, np.int64)
    warp, start = np.empty((2, _BATCH_WORDS // 2 + 1), np.int64)
    with path.open("rb", buffering=0) as stream:
        while offset < size:
            stream.seek(offset)
            count = split_records(words[: stream.readinto(words.data) // _WORD_BYTES], warp, start)
            if count <= 0:
                fault = "damaged" if count == DAMAGED else "cut short"
                raise WarpmillError(f"{path}: the records after byte {offset} are {fault}")
            offset += int(start[count]) * _WORD_BYTES
            yield Pieces(warp[:count], start[: count + 1], words)
