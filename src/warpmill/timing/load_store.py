"""An SM's load-store unit. It takes a cycle for each line, or each wavefront of shared memory."""

from warpmill._core.jit import inlined
from warpmill.timing import cache, coalescer, interconnect, l1, l2
from warpmill.timing.hardware import ALL_SECTORS, SECTOR_BYTES
from warpmill.timing.ops import Action, Op, Space
from warpmill.timing.servers import serve
from warpmill.timing.state import SM_PORTS, Layout, Memory, Port, Request, Warp
from warpmill.timing.tables import Ints, wide
from warpmill.traces.stream import SCATTERED, WINDOW_BYTES, count_lanes, mask_of, vectors_of

# In place of a vector's stride, where `staging.py` has replaced the addresses.
WAVEFRONTS, LINES = SCATTERED + 1, SCATTERED + 2


@inlined
def occupy(memory: Memory, sm: int, now: int, cycles: int) -> int:
    """Queue for the unit, and give the first of the cycles."""
    port = sm * SM_PORTS + Port.LOAD_STORE.value
    return serve(memory.sm_ports, port, memory.progress.turn, now, float(cycles))


@inlined
def accepts_at(memory: Memory, sm: int) -> int:
    """When the unit's backlog is short enough for it to take another instruction."""
    backlog_ends = wide(memory.sm_ports[sm * SM_PORTS + Port.LOAD_STORE.value])
    return backlog_ends - memory.gpu.load_store_queue_cycles


@inlined
def access(memory: Memory, warp: Warp, slot: int, op: Op, words: Ints, head: int, now: int) -> int:
    """Carry out the staged access at `head`, and give when it is complete."""
    request, sm, at, mask = memory.request, wide(warp.sm), head + 1, mask_of(words[head])
    if words[at] == WAVEFRONTS:
        cycles, conflicts = wide(words[at + 1]) >> 8 & 0xFF, words[at + 1] & 0xFF
        memory.counters.shared_bank_conflicts += conflicts
        if op.action == Action.ATOMIC:
            cycles *= 2  # a read and a write
        return occupy(memory, sm, now, cycles) + cycles - 1 + memory.gpu.shared_latency
    is_local = words[at] != LINES and space_of(memory.layout, op, words[at + 1]) == Space.LOCAL
    if words[at] == LINES:
        request.lines = vectors_of(words[head]) - 1
        for place in range(request.lines):
            word = words[at + 1 + place]
            request.line[place], request.sectors[place] = word >> 4, word & ALL_SECTORS
    elif is_local:
        coalescer.coalesce_local(request, words, at, mask, wide(op.width), slot)
    else:
        coalescer.coalesce(request, words, at, mask, wide(op.width))
    request.fetch_bytes = op.fetch_bytes
    start, sectors = occupy(memory, sm, now, request.lines), _count_sectors(request)
    counters = memory.counters
    counters.l1_local_sectors += sectors * is_local
    if op.action == Action.LOAD or op.action == Action.COPY:
        done_at = _read(memory, sm, op.bypasses_l1, start)
        if not is_local:
            counters.l1_read_sectors += sectors
            counters.l1_read_hits += request.hits
        return done_at
    if op.action == Action.ATOMIC:
        done_at = _write(memory, sm, False, coalescer.most_at_one_address(words, at, mask), start)
        warp.drained_at = max(warp.drained_at, done_at - memory.layout.l2_latency)
        return done_at
    counters.l1_write_sectors += sectors * (not is_local)
    if not is_local and 2 * count_lanes(mask) * op.width <= sectors * SECTOR_BYTES:
        for place in range(request.lines):
            line, wanted = request.line[place], request.sectors[place]
            request.sectors[place] = l1.merge(memory, sm, line, wanted, start)
    warp.drained_at = max(warp.drained_at, _write(memory, sm, is_local, wide(0), start))
    return start


@inlined
def _count_sectors(request: Request) -> int:
    sectors = 0
    for place in range(request.lines):
        sectors += cache.count_sectors(request.sectors[place])
    return sectors


@inlined
def space_of(layout: Layout, op: Op, address: int) -> int:
    if op.space != Space.GENERIC:
        return wide(op.space)
    if layout.shared_base and 0 <= address - layout.shared_base < WINDOW_BYTES:
        return Space.SHARED.value
    if layout.local_base and 0 <= address - layout.local_base < WINDOW_BYTES:
        return Space.LOCAL.value
    return Space.GLOBAL.value


@inlined
def _read(memory: Memory, sm: int, bypass: bool, start: int) -> int:
    request, done_at = memory.request, start
    request.hits, request.anticipated = 0, False
    for place in range(request.lines):
        l1.anticipate(memory, sm, request.line[place])
    for place in range(request.lines):
        line, sectors = request.line[place], request.sectors[place]
        done_at = max(done_at, l1.read(memory, sm, line, sectors, bypass, start + place))
    return done_at


@inlined
def _write(memory: Memory, sm: int, is_local: bool, turns: int, start: int) -> int:
    request, done_at = memory.request, start
    l2.anticipate(memory, memory.sms[sm].partition)
    for place in range(request.lines):
        line, sectors = request.line[place], request.sectors[place]
        if is_local:
            l1.keep(memory, sm, line, sectors)
        if sectors:
            taken_at = interconnect.write(memory, sm, line, sectors, turns, start + place)
            done_at = max(done_at, taken_at)
    return done_at
