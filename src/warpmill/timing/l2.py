"""L2: sliced, write-back, and split into partitions.

A line's home is the partition of its DRAM channel. An SM reads and writes through its own
partition, which keeps a copy of a line whose home is elsewhere. Atomics go to the home alone.
Only some of a set may be dirty. Times here leave out `l2_latency`, which the interconnect adds.
"""

from typing import NamedTuple

import numpy as np

from warpmill._core.jit import inlined, int64, not_inlined
from warpmill.models.parameters import Parameters
from warpmill.timing import cache, dram
from warpmill.timing.cache import Cache, Line, Stamp
from warpmill.timing.coalescer import Request
from warpmill.timing.counters import Weight
from warpmill.timing.dram import Dram
from warpmill.timing.hardware import ALL_SECTORS, SECTOR_BYTES, Hardware, Setup
from warpmill.timing.servers import Time, hash_to, serve
from warpmill.timing.tables import NONE, Floats, Table, row, table

# Lines above any that a trace can name.
_UNTRACED_LINES = 1 << 60
_UNTRACED_STRIDE = (1 << 40) + 7919 * 32
_FRACTIONS = 1024
_MOST_UNTRACED = 64  # lines for each traced one


class Counters:
    l2_read_sectors: int
    l2_read_hits: int
    l2_write_sectors: int
    l2_atomic_sectors: int
    l2_dirtied_sectors: int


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
    dram: Dram


def build(setup: Setup, request: Request, lines: Table[Line] | None, is_cut: bool) -> L2:
    """It goes on from `lines`, which it changes, or else starts empty."""
    gpu = setup.parameters
    lines = _empty_lines(gpu) if lines is None else lines
    l2 = L2(
        setup.gpu,
        setup.time,
        request,
        setup.counters.weight,
        setup.counters.add(Counters),
        row(Timing),
        row(Turnover),
        Cache(lines, gpu.l2_sets_per_partition, gpu.l2_ways, row(Stamp)),
        dirty_ways=round(gpu.l2_ways * gpu.l2_dirty_share),
        slices_per_partition=gpu.l2_slices_per_partition,
        slices=np.zeros(gpu.l2_partitions * gpu.l2_slices_per_partition),
        dram=dram.build(setup),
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
def host_prefetch_sets(l2: L2, partition: int) -> None:
    """Those that the request in hand will look at."""
    for place in range(l2.request.lines):
        tag = l2.request.line[place]
        home = dram.owner(tag, l2.gpu.l2_partitions)
        cache.host_prefetch_set(l2.cache, first_way(l2.cache, home, tag))
        if partition != home:
            cache.host_prefetch_set(l2.cache, first_way(l2.cache, partition, tag))


@inlined
def _access(l2: L2, partition: int, tag: int, arrival: int, cycles: float) -> tuple[int, int]:
    """Queue at a slice and claim the line, writing back the one that it evicts."""
    slice_ = partition * l2.slices_per_partition + hash_to(tag, l2.slices_per_partition)
    at = serve(l2.slices, slice_, l2.time.quantum, arrival, cycles)
    place = cache.access(l2.cache, first_way(l2.cache, partition, tag), tag)
    victim = l2.cache.lines[place].tag
    evicted = cache.claim(l2.cache.lines[place], tag)
    if evicted:
        at = dram.write(l2.dram, victim, evicted, at)
    if victim != tag and l2.turnover.lines_left > 0:
        l2.turnover.lines_left -= 1
        _fill_untraced(l2, partition, tag, int64(0))
    return place, at


@inlined
def _excess_dirty(l2: L2, first: int) -> int:
    """The set's least recently used dirty line, if too many are dirty; or else NONE."""
    dirty, chosen, longest, latest = 0, NONE, -1, l2.cache.stamp.latest
    for way in range(first, first + l2.cache.ways):
        line = l2.cache.lines[way]
        if line.dirty:
            dirty += 1
            if cache.unused_for(line, latest) > longest:
                chosen, longest = way, cache.unused_for(line, latest)
    return chosen if dirty > l2.dirty_ways else NONE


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
    blocks, which so keep all of L2 for the data that they reuse.
    """
    weight = min(l2.weight.blocks, _MOST_UNTRACED) + hash_to(tag >> 5, _FRACTIONS) / _FRACTIONS
    for number in range(1, int(weight)):
        other = _UNTRACED_LINES + tag + number * _UNTRACED_STRIDE
        first = first_way(l2.cache, partition, other)
        line = l2.cache.lines[cache.way_for(l2.cache, first, other)]
        if line.used > _FRACTIONS:  # a traced block's
            continue
        cache.claim(line, other)
        line.valid, line.dirty = ALL_SECTORS, line.dirty | dirty
        line.used = 1 + hash_to(other, _FRACTIONS)
        place = _excess_dirty(l2, first) if dirty else NONE
        if place != NONE:
            l2.cache.lines[place].dirty = 0


@inlined
def _fetch(l2: L2, line: Line, sectors: int, at: int) -> int:
    """When the home line has these sectors, from DRAM if need be."""
    missing = cache.absent(line, sectors)
    if missing:
        fetch_bytes = max(l2.gpu.dram_fetch_bytes, l2.request.fetch_bytes)
        fetched = cache.absent(line, dram.widen(missing, fetch_bytes))
        cache.fill(line, fetched, at, dram.read(l2.dram, line.tag, fetched, at))
    return cache.available_at(line, sectors, at)


@inlined
def read(l2: L2, partition: int, tag: int, sectors: int, arrival: int) -> int:
    sector_cycles, count = l2.timing.sector_cycles, cache.count_sectors(sectors)
    l2.counters.l2_read_sectors += count
    l2.counters.l2_read_hits += count
    place, at = _access(l2, partition, tag, arrival, count * sector_cycles)
    line = l2.cache.lines[place]
    missing = cache.absent(line, sectors)
    if not missing:
        return cache.available_at(line, sectors, at)
    home = dram.owner(tag, l2.gpu.l2_partitions)
    if home != partition:
        place, at = _access(l2, home, tag, at, cache.count_sectors(missing) * sector_cycles)
    source = l2.cache.lines[place]
    l2.counters.l2_read_hits -= cache.count_sectors(cache.absent(source, missing))
    ready_at = _fetch(l2, source, missing, at)
    if home != partition:
        cache.fill(line, missing, at, ready_at + l2.timing.far_cycles)
    return cache.available_at(line, sectors, at)


@inlined
def write(l2: L2, partition: int, tag: int, sectors: int, arrival: int) -> int:
    """Byte masks let a sector be written without being read first."""
    count, home = cache.count_sectors(sectors), dram.owner(tag, l2.gpu.l2_partitions)
    l2.counters.l2_write_sectors += count
    cycles = l2.gpu.l2_write_cycles * l2.timing.cycle + count * l2.timing.sector_cycles
    place, at = _access(l2, partition, tag, arrival, cycles)
    if home != partition:
        l2.cache.lines[place].valid |= sectors
        place, at = _access(l2, home, tag, at, cycles)
    _invalidate_copies(l2, home, partition, tag, sectors)
    return _mark_dirty(l2, home, l2.cache.lines[place], sectors, at)


@inlined
def atomic(l2: L2, partition: int, tag: int, sectors: int, turns: int, arrival: int) -> int:
    """Its lanes take so many turns at one address."""
    count, home = cache.count_sectors(sectors), dram.owner(tag, l2.gpu.l2_partitions)
    l2.counters.l2_atomic_sectors += count
    cycles = max(count, turns) * l2.gpu.l2_atomic_cycles * l2.timing.cycle
    place, at = _access(l2, home, tag, arrival, cycles)
    line = l2.cache.lines[place]
    at = _fetch(l2, line, sectors, at) + turns - 1
    _invalidate_copies(l2, home, home, tag, sectors)
    at = _mark_dirty(l2, home, line, sectors, at)
    return at + (l2.timing.far_cycles if home != partition else 0)
