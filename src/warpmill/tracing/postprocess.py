"""From a launch's raw records, in the order the GPU wrote them, to a .wmt trace."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.read_ahead import read_ahead
from warpmill.traces import TraceWriter
from warpmill.traces.grouping import group_by_warp
from warpmill.traces.kernel import WARP_SIZE
from warpmill.traces.stream import Pieces, Words
from warpmill.tracing import raw
from warpmill.tracing.listing import Listing, read_listing
from warpmill.tracing.spool import Spool

_BATCH_WORDS = 1 << 18
_WORD_BYTES = 8


def postprocess(spool: Spool, launch: int, target: BinaryIO) -> str:
    """Write the launch's trace to `target`, and return its digest."""
    kernel, functions = spool.read(launch)
    listings = [read_listing(path, number) for number, (_, path) in enumerate(functions)]
    code = _tabulate([first for first, _ in functions], listings)
    patterns = _read_patterns(spool.patterns(launch))
    can_spin = any(listing.spin_loops for listing in listings)

    writer = TraceWriter(target, kernel)
    dropped = 0

    def streams() -> Iterator[Pieces]:
        nonlocal dropped
        records = read_ahead(_read_records(spool.records(launch), code))
        for warps in read_ahead(group_by_warp(records, spool.folder, overlap=True)):
            if can_spin:
                dropped += raw.drop_spins(code, warps)
            yield from _expand(code, patterns, warps)

    for batch in read_ahead(streams()):
        writer.add(batch)
    if dropped:
        kernel = replace(kernel, repairs={"spin_instructions_dropped": dropped})
    return writer.finish([each for listing in listings for each in listing.code], kernel)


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


def _read_records(path: Path, code: raw.Code) -> Iterator[Pieces]:
    size = path.stat().st_size
    offset = 0
    with path.open("rb") as stream:
        while offset < size:
            stream.seek(offset)
            words = np.fromfile(stream, np.int64, min(_BATCH_WORDS, (size - offset) // _WORD_BYTES))
            most = len(words) // 2
            records = Pieces(np.empty(most, np.int64), np.empty(most + 1, np.int64), words)
            count = raw.split_records(code, records)
            if count <= 0:
                fault = "damaged" if count == raw.DAMAGED else "cut short"
                raise WarpmillError(f"{path}: the records after byte {offset} are {fault}")
            offset += int(records.start[count]) * _WORD_BYTES
            yield _leading(records, count)


def _expand(code: raw.Code, patterns: Words, warps: Pieces) -> Iterator[Pieces]:
    room = _BATCH_WORDS + int(code.segment_length.max())
    piece = at = 0
    while piece < len(warps.warp):
        most = min(len(warps.warp) - piece, _BATCH_WORDS)
        out = Pieces(
            np.empty(most, np.int64), np.zeros(most + 1, np.int64), np.empty(room, np.int64)
        )
        piece, at, count = raw.expand_records(code, patterns, warps, piece, at, out)
        yield _leading(out, count)


def _leading(pieces: Pieces, count: int) -> Pieces:
    start = pieces.start[: count + 1]
    return Pieces(pieces.warp[:count], start, pieces.words[: start[-1]])
