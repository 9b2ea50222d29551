"""A set-associative cache of sectored lines, least recently used out. L1 and L2 are both one.

`cache_hooks.py` lets a module choose otherwise.
"""

from typing import NamedTuple

from warpmill._core.jit import host_prefetch, inlined, int64
from warpmill.timing.hardware import ALL_SECTORS
from warpmill.timing.servers import hash_to
from warpmill.timing.tables import Byte, Int32, Table

_RUN_BITS = 5
_STAMPS = (1 << 31) - 1
_WAY_BITS = 32
_LAST_WAY = (1 << _WAY_BITS) - 1


class Line:
    """A cache line of four sectors."""

    tag: int
    ready_at: int  # of the sectors that are `arriving`
    used: Int32  # the stamp of its last access; 0 until it is first filled
    valid: Byte
    arriving: Byte
    dirty: Byte


class Stamp:
    """Counts the accesses to all caches, which orders their lines by last use."""

    latest: int


class Cache(NamedTuple):
    """Alike caches side by side, such as every SM's L1. A set is named by its first line."""

    lines: Table[Line]
    sets: int  # of each
    ways: int
    stamp: Stamp


@inlined
def count_sectors(sectors: int) -> int:
    return 0x4332_3221_3221_2110 >> 4 * sectors & 15


@inlined
def set_of(tag: int, sets: int) -> int:
    """Runs of lines take consecutive sets, which the host's prefetcher can follow."""
    place = hash_to(tag >> _RUN_BITS, sets) + (tag & (1 << _RUN_BITS) - 1)
    return place if place < sets else place % sets


@inlined
def host_prefetch_set(cache: Cache, first: int) -> None:
    """Waiting for the host's memory is most of a simulated miss's cost."""
    for way in range(first, first + min(cache.ways, 16), 2):
        host_prefetch(cache.lines, way)


@inlined
def unused_for(line: Line, latest_stamp: int) -> int:
    return (latest_stamp - line.used) & _STAMPS


@inlined
def rank(cache: Cache, way: int) -> int:
    """Age and way in one number, so that the first of the oldest is found without a branch."""
    return unused_for(cache.lines[way], cache.stamp.latest) << _WAY_BITS | _LAST_WAY - way


@inlined
def way_of(rank: int) -> int:
    return _LAST_WAY - (rank & _LAST_WAY)


@inlined
def way_for(cache: Cache, first: int, tag: int) -> int:
    """Where a set holds `tag`, or else the line to evict for it."""
    oldest = 0
    for way in range(first, first + cache.ways):
        # Ways fill in order and are never emptied, so after an empty one the rest are empty too.
        if cache.lines[way].tag == tag or not cache.lines[way].used:
            return way
        oldest = max(oldest, rank(cache, way))
    return way_of(oldest)


@inlined
def touch(cache: Cache, way: int) -> Line:
    """Give that line, which becomes the most recently used."""
    line = cache.lines[way]
    cache.stamp.latest += 1
    line.used = cache.stamp.latest & _STAMPS
    return line


@inlined
def claim(line: Line, tag: int) -> int:
    """Make `line` hold `tag`, and give the dirty sectors that this evicts."""
    if line.tag == tag:
        return 0
    evicted = int64(line.dirty)
    line.tag = tag
    line.valid = line.arriving = line.dirty = line.ready_at = 0
    return evicted


@inlined
def invalidate(cache: Cache, first: int, tag: int, sectors: int) -> None:
    """A line that is left with nothing is the next to be evicted."""
    for way in range(first, first + cache.ways):
        line = cache.lines[way]
        if line.tag == tag:
            line.valid &= sectors ^ ALL_SECTORS
            if not line.valid and line.used:
                line.used = (cache.stamp.latest - _STAMPS // 2) & _STAMPS | 1
            return


@inlined
def absent(line: Line, sectors: int) -> int:
    return sectors & (int64(line.valid) ^ ALL_SECTORS)


@inlined
def fill(line: Line, sectors: int, now: int, ready_at: int) -> None:
    """Sectors count as present from now on; a hit on them waits for `ready_at`."""
    line.arriving = sectors | (line.arriving if line.ready_at > now else 0)
    line.ready_at = max(line.ready_at, ready_at)
    line.valid |= sectors


@inlined
def available_at(line: Line, sectors: int, earliest: int) -> int:
    return max(earliest, line.ready_at) if line.arriving & sectors else earliest
