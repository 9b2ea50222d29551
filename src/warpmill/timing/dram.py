"""DRAM: channels with a bandwidth, a latency and refresh. Rows and banks are not modelled."""

from math import exp

from warpmill._core.jit import inlined
from warpmill.timing.cache import count_sectors
from warpmill.timing.servers import serve, spread
from warpmill.timing.state import Memory, Progress

# A channel holds this many consecutive lines, as a power of two.
_INTERLEAVE_BITS = 2
# The load on DRAM is that of about this many cycles.
_RECENT = 4096
_IDLE = 1e-6


@inlined
def owner(line: int, owners: int) -> int:
    """Which channel holds a line; or, as channels are divided in order, which L2 partition."""
    return spread(line >> _INTERLEAVE_BITS, owners)


@inlined
def widen(sectors: int, fetch_bytes: int) -> int:
    """The sectors that come with these."""
    if fetch_bytes == 128:
        return 0b1111
    if fetch_bytes == 64:
        return sectors | (sectors & 0b0101) << 1 | (sectors & 0b1010) >> 1
    return sectors


@inlined
def forget_load(progress: Progress, cycles: int) -> None:
    kept = exp(-cycles / _RECENT)
    progress.dram_reading *= kept
    progress.dram_writing *= kept


@inlined
def _serve(memory: Memory, channel: int, count: int, is_write: bool, arrival: int) -> int:
    """Turning between reads and writes costs the most where they are equally many."""
    progress, cycles = memory.progress, count * memory.layout.dram_sector_cycles
    progress.dram_sectors += count
    load = cycles / (_RECENT * memory.gpu.dram_channels)
    progress.dram_reading += load * (not is_write)
    progress.dram_writing += load * is_write
    reading, writing = progress.dram_reading, progress.dram_writing
    cycles *= 1 + memory.gpu.dram_turnaround * 4 * reading * writing / (reading + writing) ** 2
    return serve(memory.channels, channel, progress.epoch, arrival, cycles)


@inlined
def read(memory: Memory, line: int, sectors: int, arrival: int) -> int:
    layout, progress, channels = memory.layout, memory.progress, memory.gpu.dram_channels
    channel, count = owner(line, channels), count_sectors(sectors)
    memory.counters.dram_read_sectors += count
    start = _serve(memory, channel, count, False, arrival)
    # Channels refresh in turn. The bandwidth that this costs is part of `dram_efficiency`.
    phase = (start + channel * layout.refresh_interval // channels) % layout.refresh_interval
    # Writes go in bursts, in the time that reads leave.
    crowding = min(progress.dram_writing / max(1 - progress.dram_reading, _IDLE), 1)
    behind_writes = int(crowding * layout.dram_write_wait)
    return start + max(layout.refresh_cycles - phase, 0) + behind_writes + layout.dram_latency


@inlined
def write(memory: Memory, line: int, sectors: int, arrival: int) -> int:
    count = count_sectors(sectors)
    memory.counters.dram_write_sectors += count
    return _serve(memory, owner(line, memory.gpu.dram_channels), count, True, arrival)
