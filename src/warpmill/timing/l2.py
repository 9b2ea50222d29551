"""L2: sliced, write-back, and split into partitions.

A line's home is the partition of its DRAM channel. An SM reads and writes through its own
partition, which keeps a copy of a line whose home is elsewhere. Atomics go to the home alone.
Only some of a set may be dirty. Times here leave out `l2_latency`, which the interconnect adds.
"""

from typing import NamedTuple

import numpy as np

from warpmill._core.jit import inlined, int64, not_inlined
from warpmill.models.parameters import Parameters
from warpmill.timing import cache, cache_hooks, dram, hooks, miss_registers
from warpmill.timing.cache import Cache, Line, Stamp
from warpmill.timing.cache_hooks import UNTRACED_LINES, CacheHooks, Kind
from warpmill.timing.coalescer import Request
from warpmill.timing.counters import Weight
from warpmill.timing.dram import Dram
from warpmill.timing.hardware import ALL_SECTORS, SECTOR_BYTES, Hardware, Setup
from warpmill.timing.miss_registers import MissRegisters
from warpmill.timing.servers import Time, hash_to, serve
from warpmill.timing.tables import NONE, Floats, Table, row, table

_UNTRACED_STRIDE = (1 << 40) + 7919 * 32
_FRACTIONS = 1024
_MOST_UNTRACED = 64  # lines for each traced one


class Counters:
    l2_read_sectors: int
    l2_read_hits: int
    l2_write_sectors: int
    l2_atomic_sectors: int
    l2_dirtied_sectors: int
    l2_busy_bytes: int  # what the slices could have read in the time that they were busy
    l2_miss_wait_cycles: int  # for a register, added up over the misses


class Timing:
    """In the SMs' cycles, so it changes with their clock."""

    cycle: float  # one of L2's own
    latency: int
    far_cycles: int
    sector_cycles: float  # of a slice


class Turnover:
    lines_left: int  # until a cut launch's traced blocks have filled L2


class L2(NamedTuple):
    gpu: Hardware
    time: Time
    request: Request
    weight: Weight
    counters: Counters
    timing: Timing
    turnover: Turnover
    cache: Cache  # the partitions
    dirty_ways: int
    slices_per_partition: int
    slices: Floats  # when each falls free
    misses: MissRegisters  # of each channel of DRAM
    dram: Dram
    hooks: CacheHooks


def build(setup: Setup, request: Request, lines: Table[Line] | None, is_cut: bool) -> L2:
    """It goes on from `lines`, which it changes, or else starts empty."""
    gpu = setup.parameters
    lines = _empty_lines(gpu) if lines is None else lines
    partitions = Cache(lines, gpu.l2_sets_per_partition, gpu.l2_ways, row(Stamp))
    l2 = L2(
        setup.gpu,
        setup.time,
        request,
        setup.counters.weight,
        setup.counters.add(Counters),
        row(Timing),
        row(Turnover),
        partitions,
        dirty_ways=round(gpu.l2_ways * gpu.l2_dirty_share),
        slices_per_partition=gpu.l2_slices_per_partition,
        slices=np.zeros(gpu.l2_partitions * gpu.l2_slices_per_partition),
        misses=miss_registers.build(gpu.dram_channels, gpu.l2_miss_registers),
        dram=dram.build(setup),
        hooks=cache_hooks.build(setup, "l2", request, partitions, 1),
    )
    l2.turnover.lines_left = len(lines) if is_cut else 0
    set_clock(gpu, l2.timing, gpu.clock_mhz)
    return l2


def _empty_lines(gpu: Parameters) -> Table[Line]:
    return table(Line, gpu.l2_partitions * gpu.l2_sets_per_partition * gpu.l2_ways)


@inlined
def set_clock(gpu: Hardware, timing: Timing, sm_mhz: float) -> None:
    timing.cycle = cycle = sm_mhz / gpu.l2_clock_mhz
    timing.latency = round(gpu.l2_latency * cycle)
    timing.far_cycles = round(gpu.l2_far_cycles * cycle)
    timing.sector_cycles = SECTOR_BYTES / gpu.l2_slice_bytes_per_cycle * cycle


@inlined
def first_way(partitions: Cache, partition: int, tag: int) -> int:
    return (partition * partitions.sets + cache.set_of(tag, partitions.sets)) * partitions.ways


@inlined
def host_prefetch_sets(l2: L2, partition: int, tag: int) -> None:
    home = dram.owner(tag, l2.gpu.l2_partitions)
    cache.host_prefetch_set(l2.cache, first_way(l2.cache, home, tag))
    if partition != home:
        cache.host_prefetch_set(l2.cache, first_way(l2.cache, partition, tag))


@not_inlined
def _access(
    l2: L2, partition: int, tag: int, sectors: int, kind: Kind, arrival: int, cycles: float
) -> tuple[int, int]:
    """Queue at a slice and claim the line, writing back the one that it evicts."""
    mapping, slices = l2.dram.mapping, l2.slices_per_partition
    if mapping.slice:
        slice_ = hooks.map_line(mapping, mapping.slice, tag, slices)
    else:
        slice_ = hash_to(tag, slices)
    l2.counters.l2_busy_bytes += round(cycles / l2.timing.sector_cycles * SECTOR_BYTES)
    at = serve(l2.slices, partition * slices + slice_, l2.time.quantum, arrival, cycles)
    first = first_way(l2.cache, partition, tag)
    if l2.hooks.are_used:
        way = cache_hooks.find_way(l2.hooks, l2.cache, int64(0), first, tag, sectors, kind, at)
    else:
        way = cache.way_for(l2.cache, first, tag)
    line = cache_hooks.touch(l2.hooks, l2.cache, way)
    victim = line.tag
    evicted = cache.claim(line, tag)
    if evicted:
        at = dram.write(l2.dram, victim, evicted, at)
    if victim != tag and victim != NONE and l2.turnover.lines_left > 0:
        l2.turnover.lines_left -= 1
        _fill_untraced(l2, partition, tag, int64(0))
    return way, at


@inlined
def _excess_dirty(l2: L2, first: int) -> int:
    """The set's least recently used dirty line, if too many are dirty; or else NONE."""
    dirty = oldest = 0
    for way in range(first, first + l2.cache.ways):
        is_dirty = int64(l2.cache.lines[way].dirty != 0)
        dirty, oldest = dirty + is_dirty, max(oldest, cache.rank(l2.cache, way) * is_dirty)
    return cache.way_of(oldest) if dirty > l2.dirty_ways else NONE


@inlined
def _mark_dirty(l2: L2, home: int, line: Line, sectors: int, at: int) -> int:
    """This may have another line written back."""
    was_clean = not line.dirty
    l2.counters.l2_dirtied_sectors += cache.count_sectors(sectors & ~int64(line.dirty))
    line.valid |= sectors
    line.dirty |= sectors
    if was_clean:
        place = _excess_dirty(l2, first_way(l2.cache, home, line.tag))
        if place != NONE:
            oldest = l2.cache.lines[place]
            at = dram.write(l2.dram, oldest.tag, int64(oldest.dirty), at)
            oldest.dirty = 0
        if l2.turnover.lines_left > 0:
            _fill_untraced(l2, home, line.tag, sectors)
    return at


@inlined
def _invalidate_copies(l2: L2, home: int, spared: int, tag: int, sectors: int) -> None:
    for partition in range(l2.gpu.l2_partitions):
        if partition != home and partition != spared:
            cache.invalidate(l2.cache, first_way(l2.cache, partition, tag), tag, sectors)


@not_inlined
def _fill_untraced(l2: L2, partition: int, tag: int, dirty: int) -> None:
    """In a cut launch, do to L2 what the untraced blocks would, but in no time and uncounted.

    What was there before the launch is then evicted, and write-backs begin, as early in the traced
    blocks' run as in the whole grid's. These lines give way, in no order, to those of the traced
    blocks, and never evict them, so the traced blocks keep all of L2 for the data that they reuse.
    """
    weight = min(l2.weight.blocks, _MOST_UNTRACED) + hash_to(tag >> 5, _FRACTIONS) / _FRACTIONS
    for number in range(1, int(weight)):
        other = UNTRACED_LINES + tag + number * _UNTRACED_STRIDE
        first = first_way(l2.cache, partition, other)
        way = cache.way_for(l2.cache, first, other)
        if l2.hooks.replacement.is_used:
            way = cache_hooks.way_for_untraced(l2.hooks, l2.cache, first, way, other)
        line = cache_hooks.line_in(l2.hooks, l2.cache, way)
        if way == NONE or (line.used > 0 and line.tag < UNTRACED_LINES):  # a traced block's
            continue
        cache.claim(line, other)
        line.valid, line.dirty = ALL_SECTORS, line.dirty | dirty
        line.used = 1 + hash_to(other, _FRACTIONS)
        place = _excess_dirty(l2, first) if dirty else NONE
        if place != NONE:
            l2.cache.lines[place].dirty = 0


@not_inlined
def _fetch(l2: L2, line: Line, sectors: int, at: int) -> int:
    """When the home line has these sectors, from DRAM if need be."""
    missing = cache.absent(line, sectors)
    if missing:
        fetch_bytes = max(l2.gpu.dram_fetch_bytes, l2.request.fetch_bytes)
        fetched = cache.absent(line, dram.widen(missing, fetch_bytes))
        cache.fill(line, fetched, at, _miss(l2, line.tag, fetched, at))
    return cache.available_at(line, sectors, at)


@inlined
def _miss(l2: L2, tag: int, sectors: int, at: int) -> int:
    channel = dram.channel_of(l2.dram, tag)
    miss_registers.take(l2.misses, channel)
    taken_at = max(l2.misses.held_until[channel], l2.time.quantum)
    start = max(at, taken_at)
    l2.counters.l2_miss_wait_cycles += start - at
    ready_at = dram.read(l2.dram, channel, tag, sectors, start)
    # As with every queue, a request that is late does not reserve the register far ahead.
    miss_registers.keep_until(l2.misses, channel, taken_at + ready_at - start)
    return ready_at


@not_inlined
def _tell(l2: L2, tag: int, sectors: int, kind: Kind, now: int) -> None:
    """Tell the modules of an access, and fetch to their homes the lines that they ask for."""
    own = l2.hooks
    for place in range(cache_hooks.tell(own, int64(0), tag, sectors, kind, now)):
        tag = own.prefetches.lines[place]
        home = dram.home_of(l2.dram, tag)
        first = first_way(l2.cache, home, tag)
        missing = cache_hooks.lacks(l2.cache, first, tag, own.prefetches.sectors[place])
        if missing:
            cycles = cache.count_sectors(missing) * l2.timing.sector_cycles
            way, at = _access(l2, home, tag, missing, Kind.PREFETCH, now, cycles)
            ready_at = _fetch(l2, l2.cache.lines[way], missing, at)
            cache_hooks.note_prefetch(own, way, tag, missing, ready_at)


@inlined
def read(l2: L2, partition: int, tag: int, sectors: int, arrival: int) -> int:
    sector_cycles, count = l2.timing.sector_cycles, cache.count_sectors(sectors)
    l2.counters.l2_read_sectors += count
    l2.counters.l2_read_hits += count
    way, at = _access(l2, partition, tag, sectors, Kind.READ, arrival, count * sector_cycles)
    line = cache_hooks.line_in(l2.hooks, l2.cache, way)
    missing = cache.absent(line, sectors)
    if missing:
        home = dram.home_of(l2.dram, tag)
        if home != partition:
            cycles = cache.count_sectors(missing) * sector_cycles
            way, at = _access(l2, home, tag, missing, Kind.READ, at, cycles)
        source = cache_hooks.line_in(l2.hooks, l2.cache, way)
        l2.counters.l2_read_hits -= cache.count_sectors(cache.absent(source, missing))
        ready_at = _fetch(l2, source, missing, at)
        if home != partition:
            cache.fill(line, missing, at, ready_at + l2.timing.far_cycles)
    else:
        at = max(at, l2.misses.held_until[dram.channel_of(l2.dram, tag)])
    at = cache.available_at(line, sectors, at)
    if l2.hooks.are_used:
        _tell(l2, tag, sectors, Kind.READ, arrival)
    return at


@inlined
def write(l2: L2, partition: int, tag: int, sectors: int, arrival: int) -> int:
    """Byte masks let a sector be written without being read first."""
    count, home = cache.count_sectors(sectors), dram.home_of(l2.dram, tag)
    l2.counters.l2_write_sectors += count
    cycles = l2.gpu.l2_write_cycles * l2.timing.cycle + count * l2.timing.sector_cycles
    way, at = _access(l2, partition, tag, sectors, Kind.WRITE, arrival, cycles)
    if home != partition:
        l2.cache.lines[way].valid |= sectors
        way, at = _access(l2, home, tag, sectors, Kind.WRITE, at, cycles)
    _invalidate_copies(l2, home, partition, tag, sectors)
    if l2.hooks.are_used:
        cache_hooks.tell(l2.hooks, int64(0), tag, sectors, Kind.WRITE, arrival)
    return _mark_dirty(l2, home, l2.cache.lines[way], sectors, at)


@inlined
def atomic(l2: L2, partition: int, tag: int, sectors: int, turns: int, arrival: int) -> int:
    """Its lanes take so many turns at one address."""
    count, home = cache.count_sectors(sectors), dram.home_of(l2.dram, tag)
    l2.counters.l2_atomic_sectors += count
    cycles = max(count, turns) * l2.gpu.l2_atomic_cycles * l2.timing.cycle
    way, at = _access(l2, home, tag, sectors, Kind.ATOMIC, arrival, cycles)
    line = l2.cache.lines[way]
    if l2.hooks.are_used:
        cache_hooks.tell(l2.hooks, int64(0), tag, sectors, Kind.ATOMIC, arrival)
    at = _fetch(l2, line, sectors, at) + turns - 1
    _invalidate_copies(l2, home, home, tag, sectors)
    at = _mark_dirty(l2, home, line, sectors, at)
    return at + (l2.timing.far_cycles if home != partition else 0)
