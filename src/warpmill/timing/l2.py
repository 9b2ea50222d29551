"""L2: sliced, write-back, and split into partitions.

A line's home is the partition of its DRAM channel. An SM reads and writes through its own
partition, which keeps a copy of a line whose home is elsewhere. Atomics go to the home alone.
Only some of a set may be dirty. Times here leave out `l2_latency`, which the interconnect adds.
"""

from warpmill._core.jit import compiled, inlined
from warpmill.timing import cache, dram
from warpmill.timing.hardware import ALL_SECTORS
from warpmill.timing.servers import serve, spread
from warpmill.timing.state import NONE, Line, Memory
from warpmill.timing.tables import wide

# Lines above any that a trace can name.
_UNTRACED_LINES = 1 << 60
_UNTRACED_STRIDE = (1 << 40) + 7919 * 32
_FRACTIONS = 1024
_MOST_ECHOES = 64


@inlined
def first_way(memory: Memory, partition: int, tag: int) -> int:
    sets = memory.layout.l2_sets
    return (partition * sets + cache.set_of(tag, sets)) * memory.gpu.l2_ways


@inlined
def anticipate(memory: Memory, partition: int) -> None:
    """Have the host fetch the request's sets."""
    request, ways = memory.request, memory.gpu.l2_ways
    request.anticipated = True
    for place in range(request.lines):
        tag = request.line[place]
        home = dram.owner(tag, memory.gpu.l2_partitions)
        cache.anticipate(memory.l2, first_way(memory, home, tag), ways)
        if partition != home:
            cache.anticipate(memory.l2, first_way(memory, partition, tag), ways)


@inlined
def _visit(
    memory: Memory, partition: int, tag: int, arrival: int, cycles: float
) -> tuple[int, int]:
    """Queue at a slice and claim the line, writing back the one that it evicts."""
    layout, ways = memory.layout, memory.gpu.l2_ways
    slice_ = partition * layout.l2_slices + spread(tag, layout.l2_slices)
    at = serve(memory.slices, slice_, memory.progress.epoch, arrival, cycles)
    place = cache.find(memory.l2, first_way(memory, partition, tag), ways, tag, memory.progress)
    victim = memory.l2[place].tag
    evicted = cache.claim(memory.l2[place], tag)
    if evicted:
        at = dram.write(memory, victim, evicted, at)
    if victim != tag and memory.progress.lines_to_turn_over > 0:
        memory.progress.lines_to_turn_over -= 1
        _echo(memory, partition, tag, wide(0))
    return place, at


@inlined
def _excess_dirty(memory: Memory, first: int) -> int:
    """The set's least recently used dirty line, if too many are dirty; or else NONE."""
    dirty, chosen, longest = 0, NONE, -1
    for way in range(first, first + memory.gpu.l2_ways):
        line = memory.l2[way]
        if line.dirty:
            dirty += 1
            if cache.unused_for(line, memory.progress.cache_accesses) > longest:
                chosen, longest = way, cache.unused_for(line, memory.progress.cache_accesses)
    return chosen if dirty > memory.layout.l2_dirty_ways else NONE


@inlined
def _soil(memory: Memory, home: int, line: Line, sectors: int, at: int) -> int:
    """Mark sectors as written, which may have another line written back."""
    was_clean = not line.dirty
    memory.counters.l2_dirtied_sectors += cache.count_sectors(sectors & ~wide(line.dirty))
    line.valid |= sectors
    line.dirty |= sectors
    if was_clean:
        place = _excess_dirty(memory, first_way(memory, home, line.tag))
        if place != NONE:
            at = dram.write(memory, memory.l2[place].tag, wide(memory.l2[place].dirty), at)
            memory.l2[place].dirty = 0
        if memory.progress.lines_to_turn_over > 0:
            _echo(memory, home, line.tag, sectors)
    return at


@inlined
def _invalidate_copies(memory: Memory, home: int, spared: int, tag: int, sectors: int) -> None:
    for partition in range(memory.gpu.l2_partitions):
        if partition != home and partition != spared:
            first, ways = first_way(memory, partition, tag), memory.gpu.l2_ways
            cache.invalidate(memory.l2, first, ways, tag, sectors, memory.progress)


@compiled
def _echo(memory: Memory, partition: int, tag: int, dirty: int) -> None:
    """In a cut launch, do to L2 what the untraced blocks would, but in no time and uncounted.

    What was there before the launch is then evicted, and write-backs begin, as early in the traced
    blocks' run as in the whole grid's. These lines give way, in no order, to those of the traced
    blocks, which so keep all of L2 for the data that they reuse.
    """
    progress, ways = memory.progress, memory.gpu.l2_ways
    weight = min(progress.weight, _MOST_ECHOES) + spread(tag >> 5, _FRACTIONS) / _FRACTIONS
    for number in range(1, int(weight)):
        other = _UNTRACED_LINES + tag + number * _UNTRACED_STRIDE
        first = first_way(memory, partition, other)
        line = memory.l2[cache.way_for(memory.l2, first, ways, other, progress.cache_accesses)]
        if line.used > _FRACTIONS:  # a traced block's
            continue
        cache.claim(line, other)
        line.valid, line.dirty = ALL_SECTORS, line.dirty | dirty
        line.used = 1 + spread(other, _FRACTIONS)
        place = _excess_dirty(memory, first) if dirty else NONE
        if place != NONE:
            memory.l2[place].dirty = 0


@inlined
def _fetch(memory: Memory, line: Line, sectors: int, at: int) -> int:
    """When the home line has these sectors, from DRAM if need be."""
    missing = cache.absent(line, sectors)
    if missing:
        fetch_bytes = max(memory.gpu.dram_fetch_bytes, memory.request.fetch_bytes)
        fetched = cache.absent(line, dram.widen(missing, fetch_bytes))
        cache.fill(line, fetched, at, dram.read(memory, line.tag, fetched, at))
    return cache.available_at(line, sectors, at)


@inlined
def read(memory: Memory, partition: int, tag: int, sectors: int, arrival: int) -> int:
    sector_cycles, count = memory.layout.slice_sector_cycles, cache.count_sectors(sectors)
    memory.counters.l2_read_sectors += count
    memory.counters.l2_read_hits += count
    place, at = _visit(memory, partition, tag, arrival, count * sector_cycles)
    line = memory.l2[place]
    missing = cache.absent(line, sectors)
    if not missing:
        return cache.available_at(line, sectors, at)
    home = dram.owner(tag, memory.gpu.l2_partitions)
    if home != partition:
        place, at = _visit(memory, home, tag, at, cache.count_sectors(missing) * sector_cycles)
    source = memory.l2[place]
    memory.counters.l2_read_hits -= cache.count_sectors(cache.absent(source, missing))
    ready_at = _fetch(memory, source, missing, at)
    if home != partition:
        cache.fill(line, missing, at, ready_at + memory.layout.l2_far_cycles)
    return cache.available_at(line, sectors, at)


@inlined
def write(memory: Memory, partition: int, tag: int, sectors: int, arrival: int) -> int:
    """Byte masks let a sector be written without being read first."""
    count, home = cache.count_sectors(sectors), dram.owner(tag, memory.gpu.l2_partitions)
    layout = memory.layout
    memory.counters.l2_write_sectors += count
    cycles = memory.gpu.l2_write_cycles * layout.l2_cycle + count * layout.slice_sector_cycles
    place, at = _visit(memory, partition, tag, arrival, cycles)
    if home != partition:
        memory.l2[place].valid |= sectors
        place, at = _visit(memory, home, tag, at, cycles)
    _invalidate_copies(memory, home, partition, tag, sectors)
    return _soil(memory, home, memory.l2[place], sectors, at)


@inlined
def update(memory: Memory, partition: int, tag: int, sectors: int, turns: int, arrival: int) -> int:
    """An atomic, whose lanes take so many turns at one address."""
    gpu, layout, count = memory.gpu, memory.layout, cache.count_sectors(sectors)
    memory.counters.l2_atomic_sectors += count
    home = dram.owner(tag, gpu.l2_partitions)
    cycles = max(count, turns) * gpu.l2_atomic_cycles * layout.l2_cycle
    place, at = _visit(memory, home, tag, arrival, cycles)
    at = _fetch(memory, memory.l2[place], sectors, at) + turns - 1
    _invalidate_copies(memory, home, home, tag, sectors)
    at = _soil(memory, home, memory.l2[place], sectors, at)
    return at + (layout.l2_far_cycles if home != partition else 0)
