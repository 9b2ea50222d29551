"""Between an SM and L2: a link each way, and a coalescer that a group of SMs shares."""

from warpmill._core.jit import inlined
from warpmill.timing import cache, l2
from warpmill.timing.servers import serve, spread
from warpmill.timing.state import SM_PORTS, Memory, Port

COALESCER_LINES = 4096


@inlined
def _cross(memory: Memory, sm: int, port: int, cycles: float, arrival: int) -> int:
    return serve(memory.sm_ports, sm * SM_PORTS + port, memory.progress.turn, arrival, cycles)


@inlined
def read(memory: Memory, sm: int, tag: int, sectors: int, now: int) -> int:
    """When the sectors are back at the SM."""
    gpu, cycles = memory.gpu, cache.count_sectors(sectors) * memory.layout.link_sector_cycles
    at = _cross(memory, sm, Port.FROM_L2.value, max(cycles, gpu.interconnect_request_cycles), now)
    place = memory.sms[sm].coalescer * COALESCER_LINES + spread(tag, COALESCER_LINES)
    open_read = memory.coalescers[place]
    is_open = open_read.tag == tag and at < open_read.ready_at + gpu.l2_coalescer_cycles
    if not (is_open and gpu.l2_coalescers):
        open_read.tag = tag
        open_read.valid = open_read.ready_at = 0
    missing = cache.absent(open_read, sectors)
    if missing:
        ready_at = l2.read(memory, memory.sms[sm].partition, tag, missing, at)
        cache.fill(open_read, missing, at, ready_at)
    return cache.available_at(open_read, sectors, at) + memory.layout.l2_latency


@inlined
def write(memory: Memory, sm: int, tag: int, sectors: int, turns: int, now: int) -> int:
    """When L2 has taken a store, or the SM has the result of an atomic."""
    # The address takes as long as a sector.
    cycles = (1 + cache.count_sectors(sectors)) * memory.layout.store_sector_cycles
    at, partition = _cross(memory, sm, Port.TO_L2.value, cycles, now), memory.sms[sm].partition
    if turns:
        return l2.update(memory, partition, tag, sectors, turns, at) + memory.layout.l2_latency
    return l2.write(memory, partition, tag, sectors, at)
