"""Sorting records by warp, stably and in bounded memory.

Records are grouped a run at a time. With more than one run, each goes to a temporary file, and
the runs are then read side by side, a range of warps at a time.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from warpmill._core.jit import compiled
from warpmill._core.read_ahead import read_ahead
from warpmill.traces.arrays import unsigned, widened
from warpmill.traces.stream import Pieces, Words

# The most words in a run or an output batch, unless a single record has more.
RUN_WORDS = 1 << 21
# How many (warp, size) entries the merge holds for all runs together, and at least for each.
_MERGE_ENTRIES = 1 << 20
_LEAST_ENTRIES = 64
# About 2^31 over the golden ratio: spreads ids that are multiples of one another.
_SPREAD = 0x4F1B_BCDD


def group_by_warp(
    batches: Iterable[Pieces],
    scratch: Path | None = None,
    run_words: int = RUN_WORDS,
    overlap: bool = False,
) -> Iterator[Pieces]:
    """Join the pieces of each warp in order of arrival, and yield the warps in ascending order.

    A warp may go on in the next batch, but no input piece is ever split; empty ones are dropped.
    Input arrays may be reused once the next batch is asked for. The temporary file is made in
    `scratch`, by default the system's folder, and takes 8 bytes a word. With `overlap`, a second
    thread sorts while that file is written.
    """
    sorter = _Sorter(run_words)
    file: BinaryIO | None = None
    runs: list[_Run] = []
    try:
        full_runs = (run for batch in batches for run in sorter.add(batch))
        for run in read_ahead(full_runs) if overlap else full_runs:
            file = file or TemporaryFile(dir=scratch)  # noqa: SIM115 (closed below)
            runs.append(_Run(file, run))
        if file is None:
            yield from sorter.flush()
            return
        runs.extend(_Run(file, run) for run in sorter.flush())
        yield from _merge(runs, run_words)
    finally:
        if file:
            file.close()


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
        entry, size = unsigned(records[record, 0]), widened(records[record, 1])
        to = cursors[entry]
        for offset in range(size):
            grouped[unsigned(to + offset)] = words[unsigned(at + offset)]
        cursors[entry] = to + size
        at += size


class _Run:
    """A grouped run in the temporary file: its (warp, size) entries, then its words."""

    def __init__(self, file: BinaryIO, run: Pieces) -> None:
        self._file = file
        self._entries_at = file.tell()
        file.write(np.column_stack((run.warp, np.diff(run.start))).data)
        self._words_at = file.tell()
        file.write(run.words.data)
        self.unread = len(run.warp)
        self.entries = np.empty((0, 2), np.int64)

    def read_entries(self, wanted: int) -> None:
        count = min(wanted - len(self.entries), self.unread)
        if count and len(self.entries) <= wanted // 2:
            more = np.empty((count, 2), np.int64)
            self._entries_at += self._read(self._entries_at, more)
            self.entries = np.concatenate((self.entries, more))
            self.unread -= count

    def take_entries(self, last_warp: int) -> Words:
        count = np.searchsorted(self.entries[:, 0], last_warp, side="right")
        taken, self.entries = self.entries[:count], self.entries[count:]
        return taken

    def read_words(self, words: Words) -> None:
        self._words_at += self._read(self._words_at, words)

    def _read(self, position: int, into: Words) -> int:
        self._file.seek(position)
        if self._file.readinto(into.data) != into.nbytes:  # type: ignore[attr-defined]
            raise OSError("the temporary file for sorting was cut short")
        return into.nbytes


def _merge(runs: list[_Run], run_words: int) -> Iterator[Pieces]:
    wanted = max(_MERGE_ENTRIES // len(runs), _LEAST_ENTRIES)
    while runs := [run for run in runs if run.unread or len(run.entries)]:
        for run in runs:
            run.read_entries(wanted)
        # Up to this warp, every run's entries are in memory.
        horizon = min((run.entries[-1, 0] for run in runs if run.unread), default=2**63 - 1)
        taken = [run.take_entries(horizon) for run in runs]
        owners = np.repeat(np.arange(len(runs)), [len(entries) for entries in taken])
        warps, sizes = np.concatenate(taken).T
        order = np.argsort(warps, kind="stable")
        ends = np.cumsum(sizes[order])
        first = 0
        while first < len(order):
            room = ends[first] - sizes[order[first]] + run_words
            last = max(int(np.searchsorted(ends, room, side="right")), first + 1)
            chosen = order[first:last]
            yield _read_batch(runs, owners[chosen], warps[chosen], sizes[chosen])
            first = last


def _read_batch(runs: list[_Run], owners: Words, warps: Words, sizes: Words) -> Pieces:
    """Read these entries, which are in order of output, in one go from each run."""
    start = np.append(0, np.cumsum(sizes))
    by_run = np.argsort(owners, kind="stable")
    present, firsts = np.unique(owners[by_run], return_index=True)
    stored, grouped = np.empty(start[-1], np.int64), np.empty(start[-1], np.int64)
    parts = np.split(stored, np.cumsum(sizes[by_run])[firsts[1:] - 1])
    for owner, part in zip(present.tolist(), parts, strict=True):
        runs[owner].read_words(part)
    records = np.column_stack((by_run, sizes[by_run])).astype(np.int32)
    _scatter(stored, records, start.copy(), grouped)
    opens = np.flatnonzero(np.append(True, warps[1:] != warps[:-1]))
    return Pieces(warps[opens], np.append(start[opens], start[-1]), grouped)
