"""A log of the memory that launches and copies touched, and a launch's history from it.

The tracer writes such a log (tracing/nvbit/record.h has the layout), and `footprint.py` makes
one from traces.
"""

from bisect import bisect_left
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from warpmill._core.errors import WarpmillError
from warpmill._core.jit import compiled, inlined, int64
from warpmill.traces import tensor_maps
from warpmill.traces.history import (
    CHUNK_SECTORS,
    CHUNK_SHIFT,
    KINDS,
    SIDE,
    WRITTEN,
    History,
)
from warpmill.traces.kernel import HISTORY_BYTES
from warpmill.traces.stream import Words, count_lanes

TOUCH = np.dtype([("key", "<i8"), ("stamp", "<i8"), ("words", "<u4", 32)])
SECTORS, TENSOR, ROWS, UNSEEN = 0, 4, 8, 12
SERIAL_SHIFT = 37

Log = NDArray[Any]

_FORM = 12
_SECTOR_BITS = 5
_LIMIT_SECTORS = HISTORY_BYTES >> _SECTOR_BITS
# These bound the time and memory that one history takes. What lies beyond them counts as unseen.
_MOST_TOUCHES = 1 << 19
_MOST_CHUNKS = 1 << 17
_MOST_ROWS = 1 << 18
_PLACE_BITS = 18
# Rows whose ages differ by less than about this share are put in order of address, which a cache
# can hardly tell from their own order, and which compresses far better.
_AGE_TOLERANCE = 0.1


class _Recall(NamedTuple):
    """A walk back through a log."""

    totals: Words  # of chunks, rows and distinct sectors
    places: NDArray[np.int32]  # a hash table: a chunk's number, from 1
    chunks: Words  # by number
    later: NDArray[np.uint32]  # [number, kind, word]: the sectors that were touched so later on
    latest_row: NDArray[np.int32]  # [number, kind], from 1
    keys: Words  # by row, from 1
    serials: Words
    sizes: Words
    sectors: NDArray[np.uint32]


def unseen(serial: int) -> Log:
    """What stands in a log for launches whose accesses are not known."""
    return np.array([(UNSEEN, serial << SERIAL_SHIFT, 0)], TOUCH)


def recall(path: Path, serial: int) -> History:
    """The history of the launch with that serial in a log: a sorted file, or chunks."""
    stamp = serial << SERIAL_SHIFT
    log = _latest_chunks(path, stamp) if path.is_dir() else _mapped(path)
    end = bisect_left(log["stamp"], stamp)
    recent = np.asarray(log[max(end - _MOST_TOUCHES, 0) : end])
    state = _Recall(
        np.zeros(3, np.int64),
        np.zeros(1 << _PLACE_BITS, np.int32),
        np.zeros(_MOST_CHUNKS + 1, np.int64),
        np.zeros((_MOST_CHUNKS + 1, KINDS, 32), np.uint32),
        np.zeros((_MOST_CHUNKS + 1, KINDS), np.int32),
        np.zeros(_MOST_ROWS + 1, np.int64),
        np.zeros(_MOST_ROWS + 1, np.int64),
        np.zeros(_MOST_ROWS + 1, np.int64),
        np.zeros((_MOST_ROWS + 1, 32), np.uint32),
    )
    copy, starts = np.zeros(32, np.int64), np.zeros(tensor_maps.MOST_ROWS, np.int64)
    words = recent.view(np.uint32).reshape(-1, TOUCH.itemsize // 4)
    known = _walk_back(state, words, len(recent) == end, copy, starts)
    rows = np.arange(1, state.totals[1] + 1)
    ages = np.floor(np.log(np.cumsum(state.sizes[rows]) + CHUNK_SECTORS) / _AGE_TOLERANCE)
    keys = state.keys[rows]
    rows = rows[np.lexsort((keys, state.serials[rows], keys >> CHUNK_SHIFT, -ages))]
    return History(state.keys[rows], state.sectors[rows], known << _SECTOR_BITS)


def _mapped(path: Path) -> Log:
    # A program that was ended may have left half a touch.
    length = path.stat().st_size // TOUCH.itemsize
    return np.memmap(path, TOUCH, "r", shape=length) if length else np.zeros(0, TOUCH)


def _latest_chunks(folder: Path, stamp: int) -> Log:
    """More touches before `stamp` than a history looks at, or all, in order.

    A chunk is in no order, but its stamps are later than those of the chunks before it.
    """
    paths = {int(path.stem): path for path in folder.glob("[0-9]*")}
    chunks, count = [np.zeros(0, TOUCH)], 0
    earlier: list[Path] = []
    for _, path in sorted(paths.items()):
        first = _read_chunk(path, TOUCH.itemsize)["stamp"]
        earlier.append(path)
        if len(first) and first[0] >= stamp:
            break
    while earlier and count <= _MOST_TOUCHES:
        chunk = _read_chunk(earlier.pop())
        order = np.argsort(chunk["stamp"], kind="stable")
        chunks.append(chunk.take(order[chunk["stamp"][order] < stamp]))
        count += len(chunks[-1])
    return np.concatenate(chunks[::-1])


def _read_chunk(path: Path, size: int = -1) -> Log:
    try:
        with zstandard.open(path, "rb") if path.suffix == ".zst" else path.open("rb") as stream:
            return np.frombuffer(stream.read(size), TOUCH)
    except (ValueError, zstandard.ZstdError) as error:
        raise WarpmillError(f"{path}: the touches are damaged") from error


@compiled
def _walk_back(
    state: _Recall, log: NDArray[np.uint32], from_the_start: bool, copy: Words, starts: Words
) -> int:
    """Give the number of sectors that are known to be the latest."""
    known = _LIMIT_SECTORS
    for place in range(len(log) - 1, -1, -1):
        touch = log[place]
        key, serial = int64(touch[1]) << 32 | touch[0], int64(touch[3]) >> SERIAL_SHIFT - 32
        kind, form = key & KINDS - 1, key & _FORM
        for word in range(32):
            copy[word] = touch[4 + word]
        if form == UNSEEN:
            known = min(known, state.totals[2])
        elif form == SECTORS:
            number = _number_of(state, key >> CHUNK_SHIFT)
            for word in range(32):
                _add(state, number, kind, serial, word, copy[word])
        elif form == TENSOR:
            count, size = tensor_maps.list_rows(copy, starts)
            for row in range(count):
                _add_bytes(state, kind, serial, starts[row], size)
        else:
            address, size = copy[1] << 32 | copy[0], copy[3] << 32 | copy[2]
            for row in range((copy[7] << 32 | copy[6]) - 1, -1, -1):
                _add_bytes(state, kind, serial, address + row * (copy[5] << 32 | copy[4]), size)
        if _is_full(state):
            return int(min(known, state.totals[2]))
    return int(known if from_the_start else min(known, state.totals[2]))


@inlined
def _is_full(state: _Recall) -> bool:
    chunks, rows, sectors = state.totals[0], state.totals[1], state.totals[2]
    return bool(chunks == _MOST_CHUNKS or rows == _MOST_ROWS or sectors >= _LIMIT_SECTORS)


@inlined
def _number_of(state: _Recall, chunk: int) -> int:
    place = (chunk * 0x9E37_79B9 & 0xFFFF_FFFF) >> 32 - _PLACE_BITS
    while state.places[place] and state.chunks[state.places[place]] != chunk:
        place = place + 1 & len(state.places) - 1
    if not state.places[place] and not _is_full(state):
        state.totals[0] += 1
        state.places[place], state.chunks[state.totals[0]] = state.totals[0], chunk
    return int(state.places[place])


@inlined
def _add_bytes(state: _Recall, kind: int, serial: int, address: int, size: int) -> None:
    first, end = address >> _SECTOR_BITS, (address + size - 1 >> _SECTOR_BITS) + 1
    while size and end > first and not _is_full(state):
        start = max(first, end - 1 & -32)
        sectors = (1 << end - start) - 1 << (start & 31)
        number = _number_of(state, start // CHUNK_SECTORS)
        _add(state, number, kind, serial, start % CHUNK_SECTORS >> 5, sectors)
        end = start


@inlined
def _add(state: _Recall, number: int, kind: int, serial: int, word: int, sectors: int) -> None:
    """Keep the sectors that nothing later wrote, or read from the same side."""
    later = state.later[number]
    sectors &= ~int64(later[kind, word] | later[WRITTEN, word] | later[WRITTEN | SIDE, word])
    if not sectors or _is_full(state):
        return
    row = state.latest_row[number, kind]
    if not row or state.serials[row] != serial:
        state.totals[1] += 1
        row = state.latest_row[number, kind] = state.totals[1]
        state.keys[row], state.serials[row] = state.chunks[number] << CHUNK_SHIFT | kind, serial
    in_any_way = int64(later[0, word] | later[1, word] | later[2, word] | later[3, word])
    state.totals[2] += count_lanes(sectors & ~in_any_way)
    state.sizes[row] += count_lanes(sectors)
    state.sectors[row, word] |= sectors
    later[kind, word] |= sectors
