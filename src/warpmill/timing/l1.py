"""The L1 data cache: sectored and write-through. Only local stores allocate in it."""

from warpmill._core.jit import inlined
from warpmill.timing import cache, interconnect, l2
from warpmill.timing.servers import spread
from warpmill.timing.state import Line, Memory
from warpmill.timing.tables import wide

STORE_BUFFER_LINES = 8
_MERGING_CYCLES = 256


@inlined
def _first_way(memory: Memory, sm: int, tag: int) -> int:
    sets = memory.layout.l1_sets
    return (sm * sets + spread(tag, sets)) * memory.gpu.l1_ways


@inlined
def anticipate(memory: Memory, sm: int, tag: int) -> None:
    cache.anticipate(memory.l1, _first_way(memory, sm, tag), memory.gpu.l1_ways)


@inlined
def _claim(memory: Memory, sm: int, tag: int) -> Line:
    first, ways = _first_way(memory, sm, tag), memory.gpu.l1_ways
    line = memory.l1[cache.find(memory.l1, first, ways, tag, memory.progress)]
    cache.claim(line, tag)
    return line


@inlined
def read(memory: Memory, sm: int, tag: int, sectors: int, bypass: bool, now: int) -> int:
    line = memory.l1[0] if bypass else _claim(memory, sm, tag)
    missing = sectors if bypass else cache.absent(line, sectors)
    memory.request.hits += cache.count_sectors(sectors ^ missing)
    if missing:
        if not memory.request.anticipated:
            l2.anticipate(memory, memory.sms[sm].partition)
        ready_at = interconnect.read(memory, sm, tag, missing, now)
        if bypass:
            return ready_at
        cache.fill(line, missing, now, ready_at)
    return cache.available_at(line, sectors, now + memory.gpu.l1_latency)


@inlined
def merge(memory: Memory, sm: int, tag: int, sectors: int, now: int) -> int:
    """Of a store's partly written sectors, those that no recent store is already taking to L2."""
    first = sm * STORE_BUFFER_LINES
    place = cache.find(memory.store_buffers, first, wide(STORE_BUFFER_LINES), tag, memory.progress)
    line = memory.store_buffers[place]
    if line.tag != tag or line.ready_at < now:
        line.tag, line.valid, line.ready_at = tag, 0, now + _MERGING_CYCLES
    new = cache.absent(line, sectors)
    line.valid |= sectors
    return new


@inlined
def keep(memory: Memory, sm: int, tag: int, sectors: int) -> None:
    _claim(memory, sm, tag).valid |= sectors
