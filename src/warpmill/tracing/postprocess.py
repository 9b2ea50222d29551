"""From a launch's raw records, in the order the GPU wrote them, to a .wmt trace."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.read_ahead import ReadAhead
from warpmill.traces.grouping import Batch, merge_runs
from warpmill.traces.kernel import WARP_SIZE
from warpmill.traces.stream import Pieces, Words
from warpmill.traces.writer import Prepared, TraceWriter
from warpmill.tracing import raw
from warpmill.tracing.listing import Listing, read_listing
from warpmill.tracing.packing import packed_records
from warpmill.tracing.spool import Spool

# Of records for one thread, and of the instruction streams that it makes of them at a time.
_BATCH_WORDS = 1 << 20
_STREAM_WORDS = 1 << 18


def postprocess(spool: Spool, launch: int, target: BinaryIO, threads: int = 1) -> str:
    """Write the launch's trace to `target`, and return its digest."""
    kernel, functions = spool.read(launch)
    listings = [read_listing(path, number) for number, (_, path) in enumerate(functions)]
    code = _tabulate([first for first, _ in functions], listings)
    folder = spool.launch_folder(launch)
    records = _Records(folder, code)
    batches = merge_runs(packed_records(folder), _BATCH_WORDS)

    def prepare(batch: Batch) -> tuple[Batch, Prepared | None, int]:
        if threads == 1 or batch.continues or batch.goes_on:
            return batch, None, 0
        own = _Records(folder, code)
        return batch, writer.prepare(own.streams(batch)), own.dropped

    with ReadAhead(threads) as pool:
        writer = TraceWriter(target, kernel, pool=pool)
        # Nothing can be prepared until the writer has met the instructions.
        first = [(batch, None, 0) for batch in islice(batches, 1)]
        for batch, prepared, dropped in chain(first, pool.results(prepare, batches)):
            if prepared:
                writer.add_prepared(prepared)
                records.dropped += dropped
            else:
                for pieces in records.streams(batch):
                    writer.add(pieces)
        if records.dropped:
            kernel = replace(kernel, repairs={"spin_instructions_dropped": records.dropped})
        return writer.finish([each for listing in listings for each in listing.code], kernel)


class _Records:
    """Turns batches of a launch's sorted records, one after another, into instruction streams."""

    def __init__(self, folder: Path, code: raw.Code) -> None:
        self._folder, self._code = folder, code
        self._patterns = _read_patterns(folder / "patterns")
        self._held: Words = np.empty(0, np.int64)  # the turns of a spin loop that a batch ended in
        self.dropped = 0

    def streams(self, batch: Batch) -> Iterator[Pieces]:
        """Each is overwritten by the next."""
        warps = batch.read()
        if not raw.renumber_records(self._code, warps.words):
            raise WarpmillError(f"{self._folder}: the records are damaged")
        if (self._code.spin_loop >= 0).any():
            warps = self._drop_spins(warps, batch.goes_on)
        room = _STREAM_WORDS + int(self._code.segment_length.max())
        most = min(len(warps.warp), _STREAM_WORDS)
        out = Pieces(
            np.empty(most, np.int64), np.zeros(most + 1, np.int64), np.empty(room, np.int64)
        )
        piece = at = 0
        while piece < len(warps.warp):
            piece, at, count = raw.expand_records(self._code, self._patterns, warps, piece, at, out)
            yield Pieces(out.warp[:count], out.start[: count + 1], out.words)

    def _drop_spins(self, warps: Pieces, goes_on: bool) -> Pieces:
        if len(self._held):
            warps.start[1:] += len(self._held)
            warps = warps._replace(words=np.append(self._held, warps.words))
        dropped, unsettled = raw.drop_spins(self._code, warps)
        self.dropped += dropped
        end = warps.start[-1]
        if goes_on:
            warps.start[-1] = unsettled
        self._held = warps.words[warps.start[-1] : end].copy()
        return warps


def _tabulate(traced_firsts: Sequence[int], listings: Sequence[Listing]) -> raw.Code:
    lengths = np.array([len(listing.code) for listing in listings])
    firsts = lengths.cumsum() - lengths
    spin_loop = np.full(lengths.sum(), -1)
    for first, listing in zip(firsts, listings, strict=True):
        for loop in listing.spin_loops:
            spin_loop[first + loop.start : first + loop.stop] = first + loop.start
    return raw.Code(
        traced_first=np.array(traced_firsts),
        first=firsts,
        length=lengths,
        segment_length=np.concatenate([listing.segment_lengths for listing in listings]),
        vectors=np.array([len(each.values) for listing in listings for each in listing.code]),
        spin_loop=spin_loop,
    )


def _read_patterns(path: Path) -> Words:
    words = np.fromfile(path, np.int64)
    numbers = words[:: raw.VECTOR_WORDS]
    if len(words) % raw.VECTOR_WORDS or ((numbers < 0) | (numbers >= raw.PATTERNS)).any():
        raise WarpmillError(f"{path}: the patterns are damaged")
    patterns = np.zeros((raw.PATTERNS, WARP_SIZE), np.int64)
    patterns[numbers] = words.reshape(-1, raw.VECTOR_WORDS)[:, 1:]
    return patterns
