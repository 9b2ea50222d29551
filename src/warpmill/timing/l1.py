"""The L1 data cache: sectored and write-through. Only local stores allocate in it.

It takes the request in hand, a line in each cycle from `start`, and gives when that is complete.
"""

from typing import NamedTuple

from warpmill._core.jit import inlined, not_inlined
from warpmill.timing import cache, cache_hooks, hooks, interconnect, miss_registers
from warpmill.timing.cache import Cache, Line, Stamp
from warpmill.timing.cache_hooks import CacheHooks, Kind
from warpmill.timing.coalescer import Request
from warpmill.timing.hardware import LINE_BYTES, SECTOR_BYTES, Hardware, Setup
from warpmill.timing.hooks import Socket
from warpmill.timing.interconnect import Interconnect
from warpmill.timing.miss_registers import MissRegisters
from warpmill.timing.ops import Action, Op
from warpmill.timing.servers import hash_to
from warpmill.timing.tables import address_of, table

_STORE_BUFFER_LINES = 8
_MERGING_CYCLES = 256
_LINES_PER_REGISTER = 4  # of one load


class Counters:
    l1_read_sectors: int
    l1_read_hits: int
    l1_write_sectors: int
    l1_local_sectors: int  # read or written; the three above are of global memory
    l1_miss_wait_cycles: int  # for a register or a line, added up over the misses


class L1(NamedTuple):
    """Every SM's."""

    gpu: Hardware
    request: Request
    counters: Counters
    cache: Cache
    store_buffers: Cache
    misses: MissRegisters
    awaited_lines: MissRegisters  # a load needs lines for its data even if it bypasses L1
    hooks: CacheHooks
    scheduler: Socket  # its module may follow the loads


def build(setup: Setup, sms: int, size: int, request: Request, stamp: Stamp) -> L1:
    ways = setup.parameters.l1_ways
    sets = max(size // LINE_BYTES // ways, 1)
    caches = Cache(table(Line, sms * sets * ways), sets, ways, stamp)
    own, scheduler = (
        cache_hooks.build(setup, "l1", request, caches, sms),
        setup.socket("warp_scheduler"),
    )
    scheduler.access = address_of(own.access)
    misses = miss_registers.build(sms, setup.parameters.l1_miss_registers)
    return L1(
        setup.gpu,
        request,
        setup.counters.add(Counters),
        caches,
        Cache(table(Line, sms * _STORE_BUFFER_LINES), 1, _STORE_BUFFER_LINES, stamp),
        misses,
        miss_registers.build(sms, sets * ways)._replace(held_until=misses.held_until),
        own._replace(are_used=own.are_used or "warp_scheduler" in setup.modules),
        scheduler,
    )


@inlined
def _first_way(caches: Cache, sm: int, tag: int) -> int:
    return (sm * caches.sets + hash_to(tag, caches.sets)) * caches.ways


@inlined
def _claim(l1: L1, sm: int, tag: int, sectors: int, kind: Kind, now: int) -> Line:
    first = _first_way(l1.cache, sm, tag)
    if l1.hooks.are_used:
        way = cache_hooks.find_way(l1.hooks, l1.cache, sm, first, tag, sectors, kind, now)
    else:
        way = cache.way_for(l1.cache, first, tag)
    line = cache_hooks.touch(l1.hooks, l1.cache, way)
    cache.claim(line, tag)
    return line


@not_inlined
def _miss(
    l1: L1, links: Interconnect, sm: int, tag: int, sectors: int, needs_line: bool, now: int
) -> int:
    """With the register that was taken last."""
    if needs_line:
        miss_registers.take(l1.awaited_lines, sm)
    start = max(now, l1.misses.held_until[sm])
    l1.counters.l1_miss_wait_cycles += start - now
    ready_at = interconnect.read(links, sm, tag, sectors, start)
    miss_registers.keep_until(l1.misses, sm, ready_at)
    if needs_line:
        miss_registers.keep_until(l1.awaited_lines, sm, ready_at)
    return ready_at


@not_inlined
def _tell(l1: L1, links: Interconnect, sm: int, tag: int, sectors: int, now: int) -> None:
    """Tell the modules of a load, and start the prefetches that they ask for."""
    own, caches, scheduler = l1.hooks, l1.cache, l1.scheduler
    wanted = cache_hooks.tell(own, sm, tag, sectors, Kind.READ, now)
    if scheduler.on_access:
        slot, warps = l1.request.slot, scheduler.rows_per_instance
        hooks.select(scheduler, slot // warps, slot - slot % warps, warps)
        scheduler.index = slot % warps
        hooks.call(scheduler, scheduler.on_access)
    for place in range(wanted):
        tag = own.prefetches.lines[place]
        first = _first_way(caches, sm, tag)
        missing = cache_hooks.lacks(caches, first, tag, own.prefetches.sectors[place])
        if missing:
            line = _claim(l1, sm, tag, missing, Kind.PREFETCH, now)
            miss_registers.take(l1.misses, sm)
            cache.fill(line, missing, now, _miss(l1, links, sm, tag, missing, True, now))
            way = cache.way_for(caches, first, tag)
            cache_hooks.note_prefetch(own, way, tag, missing, line.ready_at)


@inlined
def read(l1: L1, links: Interconnect, sm: int, is_local: bool, op: Op, start: int) -> int:
    request, done_at, bypass = l1.request, start, op.bypasses_l1
    # A copy that bypasses L1 has its place in shared memory.
    needs_lines = not (bypass and op.action == Action.COPY)
    for place in range(request.lines):
        cache.host_prefetch_set(l1.cache, _first_way(l1.cache, sm, request.line[place]))
    count = misses = missed_lines = 0
    for place in range(request.lines):
        tag, sectors, now = request.line[place], request.sectors[place], start + place
        line = l1.cache.lines[0] if bypass else _claim(l1, sm, tag, sectors, Kind.READ, now)
        missing = sectors if bypass else cache.absent(line, sectors)
        count += cache.count_sectors(sectors)
        if missing:
            if not misses:
                for later in range(place, request.lines):
                    interconnect.host_prefetch_line(links, sm, request.line[later])
            misses += cache.count_sectors(missing)
            if missed_lines % _LINES_PER_REGISTER == 0:
                miss_registers.take(l1.misses, sm)
            missed_lines += 1
            ready_at = _miss(l1, links, sm, tag, missing, needs_lines, now)
            if bypass:
                done_at = max(done_at, ready_at)
                continue
            cache.fill(line, missing, now, ready_at)
        hit_at = max(now, l1.misses.held_until[sm]) + l1.gpu.l1_latency
        done_at = max(done_at, cache.available_at(line, sectors, hit_at))
        if l1.hooks.are_used and not bypass:
            _tell(l1, links, sm, tag, sectors, now)
    if is_local:
        l1.counters.l1_local_sectors += count
    else:
        l1.counters.l1_read_sectors += count
        l1.counters.l1_read_hits += count - misses
    return done_at


@inlined
def write(
    l1: L1, links: Interconnect, sm: int, is_local: bool, size: int, turns: int, start: int
) -> int:
    """A store of `size` bytes, or an atomic whose lanes take `turns` at one address."""
    request, done_at, count = l1.request, start, 0
    for place in range(request.lines):
        count += cache.count_sectors(request.sectors[place])
        interconnect.host_prefetch_line(links, sm, request.line[place])
    if is_local:
        l1.counters.l1_local_sectors += count
    elif not turns:
        l1.counters.l1_write_sectors += count
        if 2 * size <= count * SECTOR_BYTES:
            _merge_stores(l1.store_buffers, request, sm, start)
    for place in range(request.lines):
        tag, sectors = request.line[place], request.sectors[place]
        if is_local and not turns:
            _claim(l1, sm, tag, sectors, Kind.WRITE, start + place).valid |= sectors
            if l1.hooks.are_used:
                cache_hooks.tell(l1.hooks, sm, tag, sectors, Kind.WRITE, start + place)
        if sectors:
            taken_at = interconnect.write(links, sm, tag, sectors, turns, start + place)
            done_at = max(done_at, taken_at)
    return done_at


@inlined
def _merge_stores(buffers: Cache, request: Request, sm: int, now: int) -> None:
    """Of the partly written sectors, keep those that no recent store is already taking to L2."""
    for place in range(request.lines):
        tag, sectors = request.line[place], request.sectors[place]
        line = cache.touch(buffers, cache.way_for(buffers, sm * buffers.ways, tag))
        if line.tag != tag or line.ready_at < now:
            line.tag, line.valid, line.ready_at = tag, 0, now + _MERGING_CYCLES
        request.sectors[place] = cache.absent(line, sectors)
        line.valid |= sectors
