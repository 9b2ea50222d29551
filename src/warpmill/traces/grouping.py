"""Sorting records by warp, stably and in bounded memory.

Records are grouped a run at a time. With more than one run, each goes to a file, compressed, and
the runs are then read side by side, a range of warps at a time.
"""

import os
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from warpmill._core.errors import WarpmillError
from warpmill._core.jit import compiled
from warpmill.traces.arrays import widened
from warpmill.traces.stream import Pieces, Words

# The most words in a run or an output batch, unless a single record has more.
RUN_WORDS = 1 << 21
# How many (warp, size) entries the merge holds for all runs together, and at least for each.
_MERGE_ENTRIES = 1 << 20
_LEAST_ENTRIES = 64
# About 2^31 over the golden ratio: spreads ids that are multiples of one another.
_SPREAD = 0x4F1B_BCDD
# A run is compressed in blocks, so that any part of it can be read alone.
_BLOCK_WORDS = 1 << 14
_TABLE_BYTES = struct.Struct("<I")

# A path is opened for each read, as a launch may have more files than a process may hold open.
Source = Path | BinaryIO


class Batch(NamedTuple):
    """Consecutive warps of a merge, which any thread may read at any time."""

    read: Callable[[], Pieces]
    # Only a warp that is too long for a batch is in several.
    continues: bool  # the first warp began earlier
    goes_on: bool  # the last warp has more


def group_by_warp(
    batches: Iterable[Pieces], scratch: Path | None = None, run_words: int = RUN_WORDS
) -> Iterator[Pieces]:
    """Join the pieces of each warp in order of arrival, and yield the warps in ascending order.

    A warp may go on in the next batch, but no input piece is ever split; empty ones are dropped.
    Input arrays may be reused once the next batch is asked for. The temporary file is made in
    `scratch`, by default the system's folder.
    """
    sorter = _Sorter(run_words)
    full_runs = (run for batch in batches for run in sorter.add(batch))
    if (first := next(full_runs, None)) is None:
        yield from sorter.flush()
        return
    with TemporaryFile(dir=scratch) as file:
        _store(chain([first], full_runs, sorter.flush()), file)
        yield from (batch.read() for batch in merge_runs([file], run_words))


def write_runs(batches: Iterable[Pieces], file: BinaryIO, run_words: int) -> None:
    """The first half of `group_by_warp`. `merge_runs` is the second."""
    sorter = _Sorter(run_words)
    _store(chain((run for batch in batches for run in sorter.add(batch)), sorter.flush()), file)


class _Sorter:
    """Groups as many records as fit in memory."""

    def __init__(self, run_words: int) -> None:
        self._run_words = run_words
        self._words = np.empty(run_words, np.int64)
        # For each record: which of the run's distinct warps has it, and its size.
        self._records = np.empty((run_words, 2), np.int32)
        # For each distinct warp: its id, its words, and the next warp in its hash bucket.
        self._warps = np.empty((3, run_words), np.int64)
        self._buckets = np.full(1 << max(run_words.bit_length() - 3, 0), -1, np.int32)
        self._fill = np.zeros(3, np.int64)  # words, records, warps

    def add(self, batch: Pieces) -> Iterator[Pieces]:
        """Take the batch in, and yield each run that it fills."""
        warp, start, words = (np.ascontiguousarray(part, np.int64) for part in batch)
        if len(start) != len(warp) + 1 or start[0] < 0 or start[-1] > len(words):
            raise ValueError("`start` does not bound one piece of `words` for each warp")
        held = self._words, self._records, self._warps, self._buckets, self._fill
        done = 0
        while (done := _take(warp, start, words, done, *held)) < len(warp):
            if not start[done] < start[done + 1] <= len(words):
                raise ValueError("`start` does not ascend")
            yield from self.flush()
            if start[done + 1] - start[done] > self._run_words:
                record = words[start[done] : start[done + 1]].copy()
                yield Pieces(warp[[done]], np.array([0, len(record)]), record)
                done += 1

    def flush(self) -> Iterator[Pieces]:
        size, records, warps = self._fill.tolist()
        if not size:
            return
        ids, sizes = self._warps[0, :warps], self._warps[1, :warps]
        order = np.argsort(ids)
        start = np.append(0, np.cumsum(sizes[order]))
        cursors = np.empty(warps, np.int64)
        cursors[order] = start[:-1]
        grouped = np.empty(size, np.int64)
        _scatter(self._words, self._records[:records], cursors, grouped)
        self._fill[:] = 0
        self._buckets[:] = -1
        yield Pieces(ids[order], start, grouped)


@compiled
def _take(
    warp: Words,
    start: Words,
    words: Words,
    first: int,
    held: Words,
    records: NDArray[np.int32],
    warps: Words,
    buckets: NDArray[np.int32],
    fill: Words,
) -> int:
    """Copy records from `first` on while they fit, and return the first that is left."""
    size, count, distinct = fill[0], fill[1], fill[2]
    piece = first
    while piece < len(warp):
        length = start[piece + 1] - start[piece]
        if length < 0 or size + length > len(held) or start[piece + 1] > len(words):
            break
        if length:
            key = warp[piece]
            bucket = ((key ^ key >> 32) & 0xFFFF_FFFF) * _SPREAD >> 12 & len(buckets) - 1
            entry = widened(buckets[bucket])
            while entry >= 0 and warps[0, entry] != key:
                entry = warps[2, entry]
            if entry < 0:
                entry = distinct
                warps[0, entry], warps[1, entry], warps[2, entry] = key, 0, buckets[bucket]
                buckets[bucket] = entry
                distinct += 1
            warps[1, entry] += length
            records[count, 0], records[count, 1] = entry, length
            size += length
            count += 1
        piece += 1
    source, target = words[start[first] : start[piece]], held[fill[0] : size]
    for at in range(len(source)):
        target[at] = source[at]
    fill[0], fill[1], fill[2] = size, count, distinct
    return piece


@compiled
def _scatter(words: Words, records: NDArray[np.int32], cursors: Words, grouped: Words) -> None:
    at = 0
    for record in range(len(records)):
        entry, size = records[record, 0], widened(records[record, 1])
        to = cursors[entry]
        for offset in range(size):
            grouped[to + offset] = words[at + offset]
        cursors[entry] = to + size
        at += size


def _store(runs: Iterable[Pieces], file: BinaryIO) -> None:
    """A run is a table's size, the table, then blocks of (warp, size) entries and of words.

    The table has the number of entries and the size of each block. A size of 0 ends the file.
    """
    compress = zstandard.ZstdCompressor(1, write_checksum=True).compress
    for run in runs:
        entries = np.column_stack((run.warp, np.diff(run.start))).ravel()
        blocks = [
            compress(words[at : at + _BLOCK_WORDS].data)
            for words in (entries, run.words)
            for at in range(0, len(words), _BLOCK_WORDS)
        ]
        table = compress(np.array([len(run.warp), *map(len, blocks)]).data)
        file.write(b"".join([_TABLE_BYTES.pack(len(table)), table, *blocks]))
    file.write(_TABLE_BYTES.pack(0))
    file.flush()


@contextmanager
def _reading(source: Source) -> Iterator[BinaryIO]:
    with (
        source.open("rb", buffering=0) if isinstance(source, Path) else nullcontext(source) as file
    ):
        try:
            yield file
        except (struct.error, zstandard.ZstdError) as error:
            raise WarpmillError(f"{file.name}: the sorted records are damaged") from error


class _Run:
    """A stored run, and how far the merge has come in it. Places count words in its blocks."""

    def __init__(self, source: Source, offset: int, table: Words) -> None:
        self._source = source
        self.offsets = offset + np.append(0, np.cumsum(table[1:]))
        self.unread = int(table[0])
        self.entries = np.empty((0, 2), np.int64)
        self._entries_at = 0
        self._words_at = -(-2 * self.unread // _BLOCK_WORDS) * _BLOCK_WORDS

    def read_entries(self, wanted: int) -> None:
        count = min(wanted - len(self.entries), self.unread)
        if count and len(self.entries) <= wanted // 2:
            more = self.read(self._entries_at, 2 * count)
            self._entries_at += len(more)
            self.entries = np.concatenate((self.entries, more.reshape(-1, 2)))
            self.unread -= count

    def take_entries(self, last_warp: int) -> Words:
        count = np.searchsorted(self.entries[:, 0], last_warp, side="right")
        taken, self.entries = self.entries[:count], self.entries[count:]
        return taken

    def take_words(self, count: int) -> int:
        """Give their place."""
        self._words_at += count
        return self._words_at - count

    def read(self, place: int, count: int) -> Words:
        """In few calls, since threads take long to hand the interpreter's lock on after each."""
        (first, skipped), last = divmod(place, _BLOCK_WORDS), -(-(place + count) // _BLOCK_WORDS)
        start, end = self.offsets[[first, last]].tolist()
        with _reading(self._source) as file:
            blocks = os.pread(file.fileno(), end - start, start)
            stream = zstandard.ZstdDecompressor().stream_reader(blocks, read_across_frames=True)
            # With room to spare it goes on to the end, where the last block's checksum is.
            words = np.empty((last - first) * _BLOCK_WORDS + 1, np.int64)
            if stream.readinto(words.data) < (skipped + count) * words.itemsize:
                raise zstandard.ZstdError
        return words[skipped : skipped + count]


def _list_runs(source: Source) -> Iterator[_Run]:
    with _reading(source) as file:
        file.seek(0)
        while size := _TABLE_BYTES.unpack(file.read(_TABLE_BYTES.size))[0]:
            table = np.frombuffer(zstandard.decompress(file.read(size)), np.int64)
            run = _Run(source, file.tell(), table)
            file.seek(run.offsets[-1])
            yield run


def merge_runs(files: Sequence[Source], batch_words: int) -> Iterator[Batch]:
    """Merge what `write_runs` wrote. A warp's records keep the order of the files."""
    runs = [run for source in files for run in _list_runs(source)]
    wanted = max(_MERGE_ENTRIES // max(len(runs), 1), _LEAST_ENTRIES)
    while runs := [run for run in runs if run.unread or len(run.entries)]:
        for run in runs:
            run.read_entries(wanted)
        # Up to this warp, every run's entries are in memory.
        horizon = min((run.entries[-1, 0] for run in runs if run.unread), default=2**63 - 1)
        taken = [run.take_entries(horizon) for run in runs]
        owners = np.repeat(np.arange(len(runs)), [len(entries) for entries in taken])
        warps, sizes = np.concatenate(taken).T
        order = np.argsort(warps, kind="stable")
        owners, warps, sizes = owners[order], warps[order], sizes[order]
        opens = np.concatenate(([True], warps[1:] != warps[:-1], [True]))
        for first, last in pairwise(_batch_bounds(warps, sizes, batch_words)):
            chosen = owners[first:last], warps[first:last], sizes[first:last]
            counts = np.bincount(chosen[0], chosen[2]).astype(np.int64).tolist()
            parts = [(run, run.take_words(n), n) for run, n in zip(runs, counts, strict=False) if n]
            yield Batch(partial(_read_batch, parts, *chosen), not opens[first], not opens[last])


def _batch_bounds(warps: Words, sizes: Words, batch_words: int) -> Iterator[int]:
    """Batches end between two warps wherever they can."""
    start = np.append(0, np.cumsum(sizes))
    yield (first := 0)
    while first < len(warps):
        last = max(int(np.searchsorted(start, start[first] + batch_words, "right")) - 1, first + 1)
        if last < len(warps) and warps[last] != warps[first]:
            last = int(np.searchsorted(warps, warps[last]))
        yield (first := last)


def _read_batch(
    parts: list[tuple[_Run, int, int]], owners: Words, warps: Words, sizes: Words
) -> Pieces:
    """Read these entries, which are in order of output, in one go from each run."""
    start = np.append(0, np.cumsum(sizes))
    stored = np.concatenate([run.read(place, count) for run, place, count in parts])
    grouped = np.empty_like(stored)
    by_run = np.argsort(owners, kind="stable")
    records = np.column_stack((by_run, sizes[by_run])).astype(np.int32)
    _scatter(stored, records, start.copy(), grouped)
    opens = np.flatnonzero(np.append(True, warps[1:] != warps[:-1]))
    return Pieces(warps[opens], np.append(start[opens], start[-1]), grouped)
