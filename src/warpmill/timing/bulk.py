"""Bulk copies between global and shared memory, by the tensor memory accelerator.

A multicast takes the link of the SM that asks for it, and not those of the others that receive it.

A tensor copy has its size and global address in a tensor map. Where the trace lacks that,
`survey.py` infers the size, and the copy moves lines named after its descriptor and coordinates:
two copies of one tile meet in L2, but never meet a plain load or store. Accel-Sim's text before
release 2.0 lacks the coordinates too, so there each tile is taken to be read by one row of a square
of blocks.
"""

from typing import Annotated, NamedTuple

import numpy as np

from warpmill._core.jit import inlined, int64, not_inlined
from warpmill.timing import interconnect
from warpmill.timing.hardware import ALL_SECTORS, LINE_BITS, SECTOR_BITS
from warpmill.timing.interconnect import Interconnect
from warpmill.timing.ops import LISTED, Action, Op
from warpmill.timing.tables import NONE, Ints, row
from warpmill.traces import boxes, tensor_maps
from warpmill.traces.stream import WINDOW_BYTES, first_value, vectors_of

_TILE_ADDRESSES = 1 << 61
_TILE_BITS = 18
_TILES = 4_398_046_511_093
LARGEST_TILE = 1 << _TILE_BITS
_SIZE_UNIT_BYTES = 16
_ROWS_AHEAD = 4


class TensorCopy:
    words: Annotated[Ints, tensor_maps.COPY_WORDS]


class Bulk(NamedTuple):
    tensor_copies: Ints  # [copy, word]: which vector has that word
    # Of the copy in hand.
    tensor_copy: TensorCopy
    row_starts: Ints


def build(tensor_copies: Ints) -> Bulk:
    return Bulk(tensor_copies, row(TensorCopy), np.empty(tensor_maps.MOST_ROWS, np.int64))


@inlined
def is_shared(address: int) -> bool:
    """Accel-Sim's text has a second line for each copy, with the address of its descriptor."""
    return 0 <= address < 16 * WINDOW_BYTES


@not_inlined
def list_rows(bulk: Bulk, op: Op, words: Ints, at: int) -> tuple[int, int]:
    """How many rows the instruction at `at` moves, and each one's bytes. See `row_starts`."""
    if op.tensor_copy == LISTED:
        boxes.read_box(words, at, bulk.tensor_copy.words)
        return boxes.list_rows(bulk.tensor_copy.words, bulk.row_starts)
    receivers = first_value(words, at, int64(op.multicast_vector), NONE) >> 16 & 0xFFFF
    if not (receivers and is_shared(first_value(words, at, int64(op.address_vector), 0))):
        return 0, 0
    if op.tensor_copy != NONE:
        tensor_maps.read_copy(words, at, bulk.tensor_copies[op.tensor_copy], bulk.tensor_copy.words)
        return tensor_maps.list_rows(bulk.tensor_copy.words, bulk.row_starts)
    size = int64(op.width)
    if op.count_vector != NONE:
        size = (first_value(words, at, int64(op.count_vector), 0) & 0xFFFF) * _SIZE_UNIT_BYTES
    if op.global_vector == NONE:
        bulk.row_starts[0] = _TILE_ADDRESSES + (_name_tile(op, words, at) << _TILE_BITS)
    else:
        low = first_value(words, at, int64(op.global_vector), 0) & 0xFFFF_FFFF
        high = first_value(words, at, int64(op.global_vector) + 1, 0) & 0xFF_FFFF
        bulk.row_starts[0] = high << 32 | low
    return int64(size > 0), min(size, LARGEST_TILE)


@inlined
def _name_tile(op: Op, words: Ints, at: int) -> int:
    name = 0
    if not op.tile_vectors:
        name = ((op.pc & 0xFFFF_FFFF) * 1_000_003 + op.copies // op.sharers) % _TILES
        op.copies += 1
    for vector in range(vectors_of(words[at])):
        if op.tile_vectors >> vector & 1:
            value = first_value(words, at, vector, 0) & 0xFFFF_FFFF_FFFF
            name = (name * 1_000_003 + value) % _TILES
    return name


@inlined
def sectors_of(line: int, start: int, size: int) -> int:
    """Those of a line that a row covers."""
    first = max((start >> SECTOR_BITS) - 4 * line, 0)
    last = min((start + size - 1 >> SECTOR_BITS) - 4 * line, 3)
    return ALL_SECTORS << first & ALL_SECTORS >> 3 - last


@not_inlined
def copy(bulk: Bulk, links: Interconnect, sm: int, op: Op, words: Ints, at: int, now: int) -> int:
    """Carry out the instruction at `at`, a line a cycle, and give when its bytes have arrived."""
    rows, size = list_rows(bulk, op, words, at)
    links.l2.request.fetch_bytes = 0
    done_at = now = now + links.gpu.bulk_copy_latency
    for row_ in range(-_ROWS_AHEAD, rows):
        if row_ + _ROWS_AHEAD < rows:
            ahead = bulk.row_starts[row_ + _ROWS_AHEAD] >> LINE_BITS
            interconnect.host_prefetch_line(links, sm, ahead)
        if row_ < 0:
            continue
        start = bulk.row_starts[row_]
        for line in range(start >> LINE_BITS, (start + size - 1 >> LINE_BITS) + 1):
            sectors = sectors_of(line, start, size)
            if op.action == Action.BULK_LOAD:
                ready_at = interconnect.read(links, sm, line, sectors, now)
            else:
                ready_at = interconnect.write(links, sm, line, sectors, 0, now)
            done_at, now = max(done_at, ready_at), now + 1
    return done_at
