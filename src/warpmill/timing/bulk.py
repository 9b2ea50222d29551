"""Bulk copies between global and shared memory, by the tensor memory accelerator.

A tensor copy has its size and global address in a descriptor that no trace holds. `survey.py`
infers the size. The copy moves lines named after its descriptor and coordinates: two copies of
one tile meet in L2, but never meet a plain load or store. Accel-Sim's text lacks the coordinates
too, so there each tile is taken to be read by one row of a square of blocks.
"""

from warpmill.jit import compiled, inlined
from warpmill.timing import interconnect
from warpmill.timing.hardware import ALL_SECTORS, LINE_BITS, LINE_BYTES
from warpmill.timing.state import NONE, Action, Memory, Op
from warpmill.timing.tables import Ints, wide
from warpmill.traces.stream import WINDOW_BYTES, count_lanes, first_value, vectors_of

_TILE_LINES = 1 << 57
_TILE_BITS = 11
_TILES = 4_398_046_511_093
LARGEST_TILE = 1 << _TILE_BITS + LINE_BITS
_SIZE_UNIT_BYTES = 16


@inlined
def is_shared(address: int) -> bool:
    """Accel-Sim's text has a second line for each copy, with the address of its descriptor."""
    return 0 <= address < 16 * WINDOW_BYTES


@inlined
def receivers(op: Op, words: Ints, at: int) -> int:
    """To how many blocks of the cluster a load goes."""
    ranks = first_value(words, at, wide(op.multicast_vector), 0) >> 16 & 0xFFFF
    return count_lanes(ranks) if ranks else wide(op.count)


@compiled
def lines_of(op: Op, words: Ints, at: int) -> tuple[int, int]:
    """The first line that the instruction at `at` moves, and how many."""
    if not is_shared(first_value(words, at, wide(op.address_vector), 0)):
        return 0, 0
    size = wide(op.width)
    if op.count_vector != NONE:
        size = (first_value(words, at, wide(op.count_vector), 0) & 0xFFFF) * _SIZE_UNIT_BYTES
    lines = (min(size, LARGEST_TILE) + LINE_BYTES - 1) >> LINE_BITS
    if op.global_vector != NONE:
        low = first_value(words, at, wide(op.global_vector), 0) & 0xFFFF_FFFF
        high = first_value(words, at, wide(op.global_vector) + 1, 0) & 0xFF_FFFF
        return (high << 32 | low) >> LINE_BITS, lines
    name = 0
    if not op.tile_vectors:
        name = ((op.pc & 0xFFFF_FFFF) * 1_000_003 + op.copies // op.sharers) % _TILES
        op.copies += 1
    for vector in range(vectors_of(words[at])):
        if op.tile_vectors >> vector & 1:
            value = first_value(words, at, vector, 0) & 0xFFFF_FFFF_FFFF
            name = (name * 1_000_003 + value) % _TILES
    return _TILE_LINES + (name << _TILE_BITS), lines


@compiled
def copy(memory: Memory, sm: int, op: Op, words: Ints, at: int, now: int) -> int:
    """Carry out the instruction at `at`, and give when its bytes have arrived."""
    first, lines = lines_of(op, words, at)
    memory.request.fetch_bytes = 0
    # In a symmetric kernel, a block gets from each of the others as much as it sends them.
    from_others = receivers(op, words, at) - 1
    done_at = now = now + memory.gpu.bulk_copy_latency
    for place in range(lines):
        if op.action == Action.BULK_LOAD:
            ready_at = interconnect.read(memory, sm, first + place, ALL_SECTORS, now + place)
            ready_at = max(ready_at, interconnect.receive(memory, sm, from_others, now + place))
        else:
            ready_at = interconnect.write(memory, sm, first + place, ALL_SECTORS, 0, now + place)
        done_at = max(done_at, ready_at)
    return done_at
