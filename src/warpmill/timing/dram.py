"""DRAM: channels with a bandwidth, a latency and refresh. Rows and banks are not modelled."""

from warpmill.jit import inlined
from warpmill.timing.cache import count_sectors
from warpmill.timing.hardware import SECTOR_BYTES
from warpmill.timing.servers import serve, spread
from warpmill.timing.state import Memory

# A channel holds this many consecutive lines, as a power of two.
_INTERLEAVE_BITS = 2
# The share of writes is that of about this many requests.
_RECENT = 1024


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
def _cycles_for(memory: Memory, count: int, is_write: bool) -> float:
    """Turning between reads and writes costs the most where they are equally many."""
    progress = memory.progress
    progress.dram_sectors += count
    progress.dram_write_share += (is_write - progress.dram_write_share) / _RECENT
    mixed = 4 * progress.dram_write_share * (1 - progress.dram_write_share)
    return count * memory.layout.dram_sector_cycles * (1 + memory.gpu.dram_turnaround * mixed)


@inlined
def read(memory: Memory, line: int, sectors: int, arrival: int) -> int:
    layout, channels = memory.layout, memory.gpu.dram_channels
    channel, count = owner(line, channels), count_sectors(sectors)
    memory.counters.dram_read_sectors += count
    cycles = _cycles_for(memory, count, False)
    start = serve(memory.channels, channel, memory.progress.epoch, arrival, cycles)
    # Channels refresh in turn. The bandwidth that this costs is part of `dram_efficiency`.
    phase = (start + channel * layout.refresh_interval // channels) % layout.refresh_interval
    return start + max(layout.refresh_cycles - phase, 0) + layout.dram_latency


@inlined
def write(memory: Memory, line: int, sectors: int, arrival: int) -> int:
    """A channel gathers writes for a burst. Give when it has room for this one."""
    channel, count = owner(line, memory.gpu.dram_channels), count_sectors(sectors)
    memory.counters.dram_write_sectors += count
    burst = memory.gpu.dram_write_burst_bytes / SECTOR_BYTES * memory.layout.dram_sector_cycles
    cycles = memory.gathered[channel] + _cycles_for(memory, count, True)
    written = cycles if cycles >= burst else 0.0
    memory.gathered[channel] = cycles - written
    start = serve(memory.channels, channel, memory.progress.epoch, arrival, written)
    return max(arrival, start - int(burst))
