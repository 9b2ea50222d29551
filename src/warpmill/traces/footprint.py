"""The memory that a traced launch touched, as the tracer would have logged it."""

import re
from itertools import count
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill._core.jit import compiled, inlined
from warpmill.traces import boxes, tensor_maps
from warpmill.traces.history import CHUNK_SECTORS, CHUNK_SHIFT, WRITTEN, History
from warpmill.traces.kernel import ADDRESS, READERS, WARP_SIZE, Instruction
from warpmill.traces.reader import Trace
from warpmill.traces.stream import (
    SCATTERED,
    WINDOW_BYTES,
    Pieces,
    Words,
    after_instruction,
    first_lane,
    first_value,
    index_of,
    mask_of,
    vector_at,
)
from warpmill.traces.touches import SERIAL_SHIFT, TOUCH, Log, recall, unseen

_READS = re.compile(r"(LDG?|LDGSTS|UTMALDG|UBLKCP\.S\.G)\b")
_WRITES = re.compile(r"((ST|ATOM|RED)G?|UTMASTG|UTMAREDG|UBLK(CP|RED)\.G\.S)\b")
_NOTHING, _LANES, _TENSOR, _BULK, _BOX, _UNKNOWN = range(6)
_NONE = -1
# A trace has no times. Its warps are taken to run this many at once, and at the same pace.
_WARPS_AT_ONCE = 4096
_PACE_BITS = 18
_PLACE_BITS = 19


class _Tally(NamedTuple):
    progress: Words  # rows so far, the current warp, its accesses so far, and unknown accesses
    places: NDArray[np.int32]  # a hash table: a key's row, from 1
    keys: Words
    times: Words
    sectors: NDArray[np.uint32]
    copy: Words
    starts: Words


class Past:
    """Launches in order, known by their traces or not at all, in a log of touches in `file`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._serials = file, count()

    def add(self, trace: Trace | None) -> None:
        serial = next(self._serials)
        self._file.write((_footprint(trace, serial) if trace else unseen(serial)).tobytes())

    def history(self) -> History:
        """Of the launch that comes next."""
        self._file.flush()
        return recall(Path(self._file.name), next(self._serials))


def _footprint(trace: Trace, serial: int) -> Log:
    """Where the trace lacks blocks or addresses, this ends with a mark of what is unseen."""
    kernel, room = trace.kernel, 1 << _PLACE_BITS - 1
    accesses = np.array([_describe(instruction) for instruction in trace.code], np.int64)
    tally = _Tally(
        np.zeros(4, np.int64),
        np.zeros(1 << _PLACE_BITS, np.int32),
        np.zeros(room, np.int64),
        np.zeros(room, np.int64),
        np.zeros((room, 32), np.uint32),
        np.zeros(tensor_maps.COPY_WORDS, np.int64),
        np.zeros(tensor_maps.MOST_ROWS, np.int64),
    )
    windows = np.array([kernel.shared_base, kernel.local_base], np.uint64).view(np.int64)
    for pieces in trace.pieces():
        _add_pieces(tally, accesses, pieces, kernel.warps_per_block, windows)
    rows = 1 + np.argsort(tally.times[1 : tally.progress[0] + 1], kind="stable")
    log = np.zeros(len(rows), TOUCH)
    log["key"], log["words"] = tally.keys[rows], tally.sectors[rows]
    log["stamp"] = serial << SERIAL_SHIFT
    is_partial = tally.progress[3] or kernel.traced_blocks < kernel.grid_blocks
    return np.concatenate([log, unseen(serial)]) if is_partial else log


def _describe(instruction: Instruction) -> list[int]:
    """The kind of access, whether it writes, and which vectors say where."""
    opcode, values = instruction.opcode, instruction.values
    written = WRITTEN if _WRITES.match(opcode) else 0
    kind, vectors = _UNKNOWN, []
    if not (written or _READS.match(opcode)):
        kind = _NOTHING
    elif values == boxes.BOX:
        kind = _BOX
    elif copy := tensor_maps.copy_vectors(instruction):
        kind, vectors = _TENSOR, copy
    elif opcode.startswith("UBLK") and len(values) >= 5:
        kind, vectors = _BULK, [0 if written else 2, 4]
    elif ADDRESS in values and not opcode.startswith("U"):
        readers = values.index(READERS) if READERS in values else _NONE
        kind, vectors = _LANES, [values.count(ADDRESS) - 1, readers]
    return [kind, written, *vectors, *[_NONE] * (tensor_maps.COPY_WORDS - len(vectors))]


@compiled
def _add_pieces(
    tally: _Tally, accesses: Words, pieces: Pieces, warps_per_block: int, windows: Words
) -> None:
    words, progress = pieces.words, tally.progress
    for piece in range(len(pieces.warp)):
        if pieces.warp[piece] != progress[1]:
            progress[1], progress[2] = pieces.warp[piece], 0
        at, side = pieces.start[piece], progress[1] // warps_per_block >> 1 & 1
        while at < pieces.start[piece + 1]:
            access = accesses[index_of(words[at])]
            if access[0] != _NOTHING and mask_of(words[at]):
                progress[2] += 1
                _add_access(tally, access, words, at, access[1] | side, windows)
            at = after_instruction(words, at)


@inlined
def _add_access(
    tally: _Tally, access: Words, words: Words, at: int, kind: int, windows: Words
) -> None:
    if access[0] == _TENSOR or access[0] == _BOX:
        if access[0] == _BOX:
            boxes.read_box(words, at, tally.copy)
            rows, size = boxes.list_rows(tally.copy, tally.starts)
        else:
            tensor_maps.read_copy(words, at, access[2:], tally.copy)
            rows, size = tensor_maps.list_rows(tally.copy, tally.starts)
        for row in range(rows):
            _add_bytes(tally, kind, tally.starts[row], size)
    elif access[0] == _BULK:
        high, low = first_value(words, at, access[2] + 1, 0), first_value(words, at, access[2], 0)
        size = (first_value(words, at, access[3], 0) & 0xFFFF) * 16
        _add_bytes(tally, kind, (high & 0xFF_FFFF) << 32 | low, size)
    elif access[0] == _LANES:
        mask, vector = mask_of(words[at]), vector_at(words, at, access[2])
        stride, base, first = words[vector], words[vector + 1], first_lane(mask)
        readers, last = first_value(words, at, access[3], mask), _NONE
        for window in windows:
            readers *= not (window and 0 <= base - window < WINDOW_BYTES)
        for lane in range(first, WARP_SIZE):
            vector += mask >> lane & 1
            address = words[vector] if stride == SCATTERED else base + stride * (lane - first)
            if readers >> lane & 1 and address >> 5 != last:
                _add_bytes(tally, kind, address, 1)
                last = address >> 5
    else:
        tally.progress[3] += 1


@inlined
def _add_bytes(tally: _Tally, kind: int, address: int, size: int) -> None:
    progress = tally.progress
    time = progress[1] // _WARPS_AT_ONCE << _PACE_BITS | min(progress[2], (1 << _PACE_BITS) - 1)
    for sector in range(address >> 5, address + size + 31 >> 5):
        key = sector // CHUNK_SECTORS << CHUNK_SHIFT | kind
        place = (key * 0x9E37_79B9 & 0xFFFF_FFFF) >> 32 - _PLACE_BITS
        while tally.places[place] and tally.keys[tally.places[place]] != key:
            place = place + 1 & len(tally.places) - 1
        if not tally.places[place] and progress[0] + 1 < len(tally.keys):
            progress[0] += 1
            tally.places[place], tally.keys[progress[0]] = progress[0], key
        row = tally.places[place]
        progress[3] += row == 0
        tally.times[row] = max(tally.times[row], time)
        tally.sectors[row, sector % CHUNK_SECTORS >> 5] |= 1 << (sector & 31)
