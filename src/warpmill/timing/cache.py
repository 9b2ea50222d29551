"""A set-associative cache of sectored lines, least recently used out. L1 and L2 are both one."""

from warpmill._core.jit import host_cache_prefetch, inlined
from warpmill.timing.servers import spread
from warpmill.timing.state import Line, Progress
from warpmill.timing.tables import Table, wide

_RUN_BITS = 5
_STAMPS = (1 << 31) - 1


@inlined
def count_sectors(sectors: int) -> int:
    return 0x4332_3221_3221_2110 >> 4 * sectors & 15


@inlined
def set_of(tag: int, sets: int) -> int:
    """Runs of lines take consecutive sets, which the host's prefetcher can follow."""
    place = spread(tag >> _RUN_BITS, sets) + (tag & (1 << _RUN_BITS) - 1)
    return place if place < sets else place % sets


@inlined
def anticipate(lines: Table[Line], first: int, ways: int) -> None:
    """Have the host fetch a set. Waiting for such memory is most of a simulated miss's cost."""
    for way in range(first, first + min(ways, 16), 2):
        host_cache_prefetch(lines, way)


@inlined
def unused_for(line: Line, accesses: int) -> int:
    return (accesses - line.used) & _STAMPS


@inlined
def way_for(lines: Table[Line], first: int, ways: int, tag: int, accesses: int) -> int:
    """Where a set holds `tag`, or else the line to evict for it."""
    chosen, longest = first, -1
    for way in range(first, first + ways):
        line = lines[way]
        # Ways fill in order and are never emptied, so after an empty one the rest are empty too.
        if line.tag == tag or not line.used:
            chosen = way
            break
        if unused_for(line, accesses) > longest:
            chosen, longest = way, unused_for(line, accesses)
    return chosen


@inlined
def find(lines: Table[Line], first: int, ways: int, tag: int, progress: Progress) -> int:
    """The same, as an access."""
    progress.cache_accesses += 1
    chosen = way_for(lines, first, ways, tag, progress.cache_accesses)
    lines[chosen].used = progress.cache_accesses & _STAMPS
    return chosen


@inlined
def claim(line: Line, tag: int) -> int:
    """Make `line` hold `tag`, and give the dirty sectors that this evicts."""
    if line.tag == tag:
        return 0
    evicted = wide(line.dirty)
    line.tag = tag
    line.valid = line.arriving = line.dirty = line.ready_at = 0
    return evicted


@inlined
def invalidate(
    lines: Table[Line], first: int, ways: int, tag: int, sectors: int, progress: Progress
) -> None:
    """A line that is left with nothing is the next to be evicted."""
    for way in range(first, first + ways):
        line = lines[way]
        if line.tag == tag:
            line.valid &= sectors ^ 0b1111
            if not line.valid and line.used:
                line.used = (progress.cache_accesses - _STAMPS // 2) & _STAMPS | 1
            return


@inlined
def absent(line: Line, sectors: int) -> int:
    return sectors & (wide(line.valid) ^ 0b1111)


@inlined
def fill(line: Line, sectors: int, now: int, ready_at: int) -> None:
    """Sectors count as present from now on; a hit on them waits for `ready_at`."""
    line.arriving = sectors | (line.arriving if line.ready_at > now else 0)
    line.ready_at = max(line.ready_at, ready_at)
    line.valid |= sectors


@inlined
def available_at(line: Line, sectors: int, earliest: int) -> int:
    return max(earliest, line.ready_at) if line.arriving & sectors else earliest
