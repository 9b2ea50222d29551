"""From the addresses of a warp's lanes to the lines and sectors that they touch."""

from typing import Annotated

from warpmill._core.jit import inlined
from warpmill.timing.hardware import ALL_SECTORS, LINE_BITS, SECTOR_BITS, SECTOR_BYTES
from warpmill.timing.servers import hash_to
from warpmill.timing.tables import Ints
from warpmill.traces.kernel import WARP_SIZE
from warpmill.traces.stream import FULL_MASK, SCATTERED, count_lanes, first_lane

# Local memory lies above any real address, with this many lines (words a thread) for each warp.
_LOCAL_LINES = 1 << 56
_LOCAL_WORDS = 1 << 22
# Local memory is interleaved by word, so a 32-byte access has eight lines for each lane.
_MOST_LINES = 8 * WARP_SIZE


class Request:
    """The memory instruction in hand: its lanes' addresses, then the lines that they touch."""

    address: Annotated[Ints, WARP_SIZE]
    fetch_bytes: int  # that a miss in L2 reads, if it asks for more than DRAM gives
    # Whose it is, for modules.
    pc: int
    sm: int
    block: int
    warp: int
    slot: int
    lines: int
    line: Annotated[Ints, _MOST_LINES]
    sectors: Annotated[Ints, _MOST_LINES]


@inlined
def expand(request: Request, words: Ints, at: int, mask: int) -> None:
    """Spell out the vector at `at`. An idle lane repeats an active one, so it adds nothing."""
    address, stride, value = request.address, words[at], words[at + 1]
    if mask == FULL_MASK and stride == SCATTERED:
        values = words[at + 1 :]
        for lane in range(WARP_SIZE):
            address[lane] = values[lane]
        return
    base, first = value, first_lane(mask)
    for lane in range(WARP_SIZE):
        if mask >> lane & 1:
            at += 1
            value = words[at] if stride == SCATTERED else base + stride * (lane - first)
        address[lane] = value


@inlined
def _is_run(mask: int) -> bool:
    """Whether the active lanes are next to each other."""
    return (mask + (mask & -mask)) & mask == 0


@inlined
def coalesce(request: Request, words: Ints, at: int, mask: int, width: int) -> None:
    stride = words[at]
    if 0 <= stride <= SECTOR_BYTES and _is_run(mask):
        start = words[at + 1]
        _cover(request, start, start + stride * (count_lanes(mask) - 1) + width - 1)
        return
    expand(request, words, at, mask)
    request.lines = seen = sectors = 0
    line = request.address[0] >> LINE_BITS
    for lane in range(WARP_SIZE):
        address = request.address[lane]
        if address >> LINE_BITS != line:
            seen = _add(request, line, sectors, seen)
            line, sectors = address >> LINE_BITS, 0
        sectors |= 1 << (address >> SECTOR_BITS & 3)
    _add(request, line, sectors, seen)


@inlined
def coalesce_local(
    request: Request, words: Ints, at: int, mask: int, width: int, warp: int
) -> None:
    """A trace has offsets in each thread's stack; in memory, a line has one word of every lane."""
    expand(request, words, at, mask)
    request.lines = seen = 0
    for word in range(max(width >> 2, 1)):
        for lane in range(WARP_SIZE):
            if mask >> lane & 1:
                offset = (request.address[lane] >> 2) + word & _LOCAL_WORDS - 1
                line = _LOCAL_LINES + warp * (_LOCAL_WORDS + 61) + offset
                seen = _add(request, line, 1 << (lane >> 3), seen)


@inlined
def most_at_one_address(words: Ints, at: int, mask: int) -> int:
    if words[at] != SCATTERED:
        return count_lanes(mask) if words[at] == 0 else 1
    end, most = at + 1 + count_lanes(mask), 1
    for one in range(at + 1, end):
        same = 0
        for other in range(one, end):
            same += words[one] == words[other]
        most = max(most, same)
    return most


@inlined
def _cover(request: Request, first_byte: int, last_byte: int) -> None:
    first = first_byte >> LINE_BITS
    lines = max((last_byte >> LINE_BITS) - first + 1, 1)
    for place in range(lines):
        request.line[place] = first + place
        request.sectors[place] = ALL_SECTORS
    request.sectors[0] &= ALL_SECTORS << (first_byte >> SECTOR_BITS & 3)
    request.sectors[lines - 1] &= ALL_SECTORS >> 3 - (last_byte >> SECTOR_BITS & 3)
    request.lines = lines


@inlined
def _add(request: Request, line: int, sectors: int, seen: int) -> int:
    """`seen` has a bit for each line so far, which spares most scattered lanes the search."""
    bit = 1 << hash_to(line, 63)
    if seen & bit:
        for place in range(request.lines - 1, -1, -1):
            if request.line[place] == line:
                request.sectors[place] |= sectors
                return seen
    request.line[request.lines] = line
    request.sectors[request.lines] = sectors
    request.lines += 1
    return seen | bit
