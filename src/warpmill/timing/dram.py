"""DRAM: channels with a bandwidth, a latency and refresh. Rows and banks are not modelled."""

from math import ceil, exp
from typing import NamedTuple

import numpy as np

from warpmill._core.jit import inlined
from warpmill.timing import hooks
from warpmill.timing.cache import count_sectors
from warpmill.timing.hardware import SECTOR_BYTES, Hardware, Setup
from warpmill.timing.hooks import Socket
from warpmill.timing.servers import Time, hash_to, serve
from warpmill.timing.tables import Floats, row

# A channel holds this many consecutive lines, as a power of two.
_INTERLEAVE_BITS = 2
# The load on DRAM is that of about this many cycles.
_RECENT = 4096
_IDLE = 1e-6


class Counters:
    dram_read_sectors: int
    dram_write_sectors: int


class Timing:
    """In the SMs' cycles, so it changes with their clock."""

    sector_cycles: float
    latency: int
    write_wait: float
    refresh_interval: int
    refresh_cycles: int


class Load:
    sectors: int  # so far
    # The shares of DRAM's time that have lately gone to each.
    reading: float
    writing: float


class Dram(NamedTuple):
    gpu: Hardware
    time: Time
    counters: Counters
    timing: Timing
    load: Load
    channels: Floats  # when each falls free
    mapping: Socket


def build(setup: Setup) -> Dram:
    counters, channels = setup.counters.add(Counters), np.zeros(setup.parameters.dram_channels)
    mapping = setup.plug_in("address_mapping", 1)
    dram = Dram(setup.gpu, setup.time, counters, row(Timing), row(Load), channels, mapping)
    set_clock(setup.parameters, dram.timing, setup.parameters.clock_mhz)
    return dram


@inlined
def set_clock(gpu: Hardware, timing: Timing, sm_mhz: float) -> None:
    per_ns = sm_mhz / 1000
    channel_bytes_per_ns = gpu.dram_gb_per_s * gpu.dram_efficiency / gpu.dram_channels
    timing.sector_cycles = SECTOR_BYTES / channel_bytes_per_ns * per_ns
    timing.latency = round(gpu.dram_latency_ns * per_ns)
    timing.write_wait = gpu.dram_write_wait_ns * per_ns
    timing.refresh_interval = ceil(gpu.dram_refresh_interval_ns * per_ns)
    timing.refresh_cycles = round(gpu.dram_refresh_ns * per_ns)


@inlined
def owner(line: int, owners: int) -> int:
    """Without a module, a line's channel; or, as they are divided in order, its L2 partition."""
    return hash_to(line >> _INTERLEAVE_BITS, owners)


@inlined
def _channel_of(dram: Dram, line: int) -> int:
    if dram.mapping.channel:
        return hooks.map_line(dram.mapping, dram.mapping.channel, line, dram.gpu.dram_channels)
    return owner(line, dram.gpu.dram_channels)


@inlined
def home_of(dram: Dram, line: int) -> int:
    """The partition of L2 that has the line's channel."""
    if dram.mapping.channel:
        return _channel_of(dram, line) * dram.gpu.l2_partitions // dram.gpu.dram_channels
    return owner(line, dram.gpu.l2_partitions)


@inlined
def widen(sectors: int, fetch_bytes: int) -> int:
    """The sectors that come with these."""
    if fetch_bytes == 128:
        return 0b1111
    if fetch_bytes == 64:
        return sectors | (sectors & 0b0101) << 1 | (sectors & 0b1010) >> 1
    return sectors


@inlined
def decay(load: Load, cycles: int) -> None:
    kept = exp(-cycles / _RECENT)
    load.reading *= kept
    load.writing *= kept


@inlined
def _serve(dram: Dram, channel: int, count: int, is_write: bool, arrival: int) -> int:
    """Turning between reads and writes costs the most where they are equally many."""
    load, cycles = dram.load, count * dram.timing.sector_cycles
    load.sectors += count
    share = cycles / (_RECENT * dram.gpu.dram_channels)
    load.reading += share * (not is_write)
    load.writing += share * is_write
    reading, writing = load.reading, load.writing
    cycles *= 1 + dram.gpu.dram_turnaround * 4 * reading * writing / (reading + writing) ** 2
    return serve(dram.channels, channel, dram.time.quantum, arrival, cycles)


@inlined
def read(dram: Dram, line: int, sectors: int, arrival: int) -> int:
    timing, load, channels = dram.timing, dram.load, dram.gpu.dram_channels
    channel, count = _channel_of(dram, line), count_sectors(sectors)
    dram.counters.dram_read_sectors += count
    start = _serve(dram, channel, count, False, arrival)
    # Channels refresh in turn. The bandwidth that this costs is part of `dram_efficiency`.
    phase = (start + channel * timing.refresh_interval // channels) % timing.refresh_interval
    # Writes go in bursts, in the time that reads leave.
    filled_by_writes = min(load.writing / max(1 - load.reading, _IDLE), 1)
    behind_writes = int(filled_by_writes * timing.write_wait)
    return start + max(timing.refresh_cycles - phase, 0) + behind_writes + timing.latency


@inlined
def write(dram: Dram, line: int, sectors: int, arrival: int) -> int:
    count = count_sectors(sectors)
    dram.counters.dram_write_sectors += count
    return _serve(dram, _channel_of(dram, line), count, True, arrival)
