"""Bulk copies between global and shared memory, by the tensor memory accelerator.

A multicast takes the link of the SM that asks for it, and not those of the others that receive it.

A tensor copy has its size and global address in a tensor map. Where the trace lacks that,
`survey.py` infers the size, and the copy moves lines named after its descriptor and coordinates:
two copies of one tile meet in L2, but never meet a plain load or store. Accel-Sim's text lacks the
coordinates too, so there each tile is taken to be read by one row of a square of blocks.
"""

from warpmill._core.jit import compiled, inlined
from warpmill.timing import interconnect
from warpmill.timing.hardware import ALL_SECTORS, LINE_BITS, SECTOR_BITS
from warpmill.timing.ops import Action, Op
from warpmill.timing.state import NONE, Memory
from warpmill.timing.tables import Ints, wide
from warpmill.traces import tensor_maps
from warpmill.traces.stream import WINDOW_BYTES, first_value, vectors_of

_TILE_ADDRESSES = 1 << 61
_TILE_BITS = 18
_TILES = 4_398_046_511_093
LARGEST_TILE = 1 << _TILE_BITS
_SIZE_UNIT_BYTES = 16


@inlined
def is_shared(address: int) -> bool:
    """Accel-Sim's text has a second line for each copy, with the address of its descriptor."""
    return 0 <= address < 16 * WINDOW_BYTES


@compiled
def list_rows(memory: Memory, op: Op, words: Ints, at: int) -> tuple[int, int]:
    """How many rows the instruction at `at` moves, and each one's bytes. See `row_starts`."""
    receivers = first_value(words, at, wide(op.multicast_vector), NONE) >> 16 & 0xFFFF
    if not (receivers and is_shared(first_value(words, at, wide(op.address_vector), 0))):
        return 0, 0
    if op.tensor_copy != NONE:
        tensor_maps.read_copy(words, at, memory.tensor_copies[op.tensor_copy], memory.request.copy)
        return tensor_maps.list_rows(memory.request.copy, memory.row_starts)
    size = wide(op.width)
    if op.count_vector != NONE:
        size = (first_value(words, at, wide(op.count_vector), 0) & 0xFFFF) * _SIZE_UNIT_BYTES
    if op.global_vector == NONE:
        memory.row_starts[0] = _TILE_ADDRESSES + (_name_tile(op, words, at) << _TILE_BITS)
    else:
        low = first_value(words, at, wide(op.global_vector), 0) & 0xFFFF_FFFF
        high = first_value(words, at, wide(op.global_vector) + 1, 0) & 0xFF_FFFF
        memory.row_starts[0] = high << 32 | low
    return wide(size > 0), min(size, LARGEST_TILE)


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


@compiled
def copy(memory: Memory, sm: int, op: Op, words: Ints, at: int, now: int) -> int:
    """Carry out the instruction at `at`, a line a cycle, and give when its bytes have arrived."""
    rows, size = list_rows(memory, op, words, at)
    memory.request.fetch_bytes = 0
    done_at = now = now + memory.gpu.bulk_copy_latency
    for start in memory.row_starts[:rows]:
        for line in range(start >> LINE_BITS, (start + size - 1 >> LINE_BITS) + 1):
            sectors = sectors_of(line, start, size)
            if op.action == Action.BULK_LOAD:
                ready_at = interconnect.read(memory, sm, line, sectors, now)
            else:
                ready_at = interconnect.write(memory, sm, line, sectors, 0, now)
            done_at, now = max(done_at, ready_at), now + 1
    return done_at
