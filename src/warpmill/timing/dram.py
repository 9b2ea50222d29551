"""DRAM: channels with a bandwidth, a latency and refresh, and banks that each have one open row.

Turning between reads and writes takes time, so a channel does it once for each burst of writes.
"""

from math import ceil, exp
from typing import NamedTuple

import numpy as np

from warpmill._core.jit import inlined, int64
from warpmill.timing import hooks
from warpmill.timing.cache import count_sectors
from warpmill.timing.hardware import LINE_BYTES, SECTOR_BYTES, Hardware, Setup
from warpmill.timing.hooks import Socket
from warpmill.timing.servers import Time, hash_to, serve
from warpmill.timing.tables import NONE, Floats, Table, row, table

# A channel holds this many consecutive lines, as a power of two.
_INTERLEAVE_BITS = 2
_MOST_ROWS = 1 << 62
# The load on DRAM is that of about this many cycles.
_RECENT = 4096
_IDLE = 1e-6
# With this, one write to seven reads costs half as much as one to one, as on an H200.
_MOST_BURSTS_WAITED = 4
_LEAST_BURST_SECTORS = 128


class Counters:
    dram_read_sectors: int
    dram_write_sectors: int
    dram_row_hits: int
    dram_row_misses: int
    dram_turnarounds: int


class Timing:
    """In the SMs' cycles, so it changes with their clock."""

    cycle: float  # one of DRAM's own
    sector_cycles: float
    sector_share: float  # of the recent time of all channels
    latency: int
    row_hit_latency: int
    write_wait: float
    burst_cycles: float
    turnaround: float
    refresh_stagger: float
    refresh_interval: int
    refresh_cycles: int


class Load:
    # The shares of DRAM's time that have lately gone to each.
    reading: float
    writing: float


class Bank:
    row: int  # of the last access in its queue
    was_open: bool  # for that access
    opened_at: int
    free_at: float  # for another row


class Burst:
    """The writes of a channel since it last turned."""

    cycles: float
    since: int


class Dram(NamedTuple):
    gpu: Hardware
    time: Time
    counters: Counters
    timing: Timing
    load: Load
    # When each channel can move data, and open another row.
    channels: Floats
    activations: Floats
    bursts: Table[Burst]
    banks: Table[Bank]
    row_bits: int  # of a line's address
    mapping: Socket


def build(setup: Setup) -> Dram:
    gpu, channels = setup.parameters, setup.parameters.dram_channels
    dram = Dram(
        setup.gpu,
        setup.time,
        setup.counters.add(Counters),
        row(Timing),
        row(Load),
        np.zeros(channels),
        np.zeros(channels),
        table(Burst, channels),
        table(Bank, channels * gpu.dram_banks),
        (gpu.dram_row_bytes // LINE_BYTES).bit_length() - 1,
        setup.plug_in("address_mapping", 1),
    )
    np.asarray(dram.banks)["row"] = NONE
    set_clock(gpu, dram.timing, gpu.clock_mhz)
    return dram


@inlined
def set_clock(gpu: Hardware, timing: Timing, sm_mhz: float) -> None:
    per_ns = sm_mhz / 1000
    timing.cycle = SECTOR_BYTES * gpu.dram_channels / gpu.dram_gb_per_s * per_ns
    timing.sector_cycles = timing.cycle / gpu.dram_efficiency
    timing.sector_share = timing.sector_cycles / (_RECENT * gpu.dram_channels)
    timing.latency = round(gpu.dram_latency_ns * per_ns)
    timing.row_hit_latency = max(timing.latency - round(gpu.dram_row_open_ns * per_ns), 0)
    timing.write_wait = gpu.dram_write_wait_ns * per_ns
    # A read that meets a burst waits for half of it, on average.
    timing.burst_cycles = max(2 * timing.write_wait, _LEAST_BURST_SECTORS * timing.sector_cycles)
    # Where half the traffic is writes, a channel turns once in the time of two bursts.
    timing.turnaround = gpu.dram_turnaround * 2 * timing.burst_cycles
    timing.refresh_interval = ceil(gpu.dram_refresh_interval_ns * per_ns)
    timing.refresh_stagger = timing.refresh_interval / gpu.dram_channels
    timing.refresh_cycles = round(gpu.dram_refresh_ns * per_ns)


@inlined
def owner(line: int, owners: int) -> int:
    """Without a module, a line's channel; or, as they are divided in order, its L2 partition."""
    return hash_to(line >> _INTERLEAVE_BITS, owners)


@inlined
def channel_of(dram: Dram, line: int) -> int:
    if dram.mapping.channel:
        return hooks.map_line(dram.mapping, dram.mapping.channel, line, dram.gpu.dram_channels)
    return owner(line, dram.gpu.dram_channels)


@inlined
def home_of(dram: Dram, line: int) -> int:
    """The partition of L2 that has the line's channel."""
    if dram.mapping.channel:
        return channel_of(dram, line) * dram.gpu.l2_partitions // dram.gpu.dram_channels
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
def _open_row(dram: Dram, channel: int, line: int, activation_cycles: float) -> Bank:
    """Queue at the line's bank, and give that."""
    gpu, mapping = dram.gpu, dram.mapping
    if mapping.row:
        row_ = hooks.map_line(mapping, mapping.row, line, int64(_MOST_ROWS))
    else:
        run, within = line >> _INTERLEAVE_BITS, line & (1 << _INTERLEAVE_BITS) - 1
        row_ = (run // gpu.dram_channels << _INTERLEAVE_BITS | within) >> dram.row_bits
    if mapping.bank:
        number = hooks.map_line(mapping, mapping.bank, line, gpu.dram_banks)
    else:
        number = hash_to(row_, gpu.dram_banks)
    bank = dram.banks[channel * gpu.dram_banks + number]
    bank.was_open = bank.row == row_
    if bank.was_open:
        dram.counters.dram_row_hits += 1
    else:
        dram.counters.dram_row_misses += 1
        cycle, quantum = dram.timing.cycle, dram.time.quantum
        start = max(bank.free_at, quantum)
        bank.row, bank.free_at = row_, start + gpu.dram_row_cycles * cycle
        interval = activation_cycles * cycle
        bank.opened_at = serve(dram.activations, channel, quantum, int64(start), interval)
        serve(dram.channels, channel, quantum, quantum, gpu.dram_row_miss_cycles * cycle)
    return bank


@inlined
def decay(load: Load, cycles: int) -> None:
    kept = exp(-cycles / _RECENT)
    load.reading *= kept
    load.writing *= kept


@inlined
def _turn_if_due(dram: Dram, channel: int) -> None:
    """Once there is a whole burst of writes, or a part of one has waited too long."""
    burst, timing, quantum = dram.bursts[channel], dram.timing, dram.time.quantum
    is_old = burst.cycles > 0 and quantum > burst.since + _MOST_BURSTS_WAITED * timing.burst_cycles
    if is_old or burst.cycles >= timing.burst_cycles:
        dram.counters.dram_turnarounds += 1
        serve(dram.channels, channel, quantum, quantum, timing.turnaround)
        burst.cycles = 0


@inlined
def read(dram: Dram, channel: int, line: int, sectors: int, arrival: int) -> int:
    timing, load, count = dram.timing, dram.load, count_sectors(sectors)
    dram.counters.dram_read_sectors += count
    load.reading += count * timing.sector_share
    _turn_if_due(dram, channel)
    bank = _open_row(dram, channel, line, dram.gpu.dram_activation_cycles)
    arrival = max(arrival, bank.opened_at)
    start = serve(dram.channels, channel, dram.time.quantum, arrival, count * timing.sector_cycles)
    # Channels refresh in turn. The bandwidth that this costs is part of `dram_efficiency`.
    phase = (start + int64(channel * timing.refresh_stagger)) % timing.refresh_interval
    # Bursts go in the time that reads leave. Each read waits the mean, since a cut launch is too
    # short a sample of so few bursts.
    filled_by_writes = min(load.writing / max(1 - load.reading, _IDLE), 1)
    behind_writes = int(filled_by_writes * timing.write_wait)
    latency = timing.row_hit_latency if bank.was_open else timing.latency
    return start + max(timing.refresh_cycles - phase, 0) + behind_writes + latency


@inlined
def write(dram: Dram, line: int, sectors: int, arrival: int) -> int:
    channel, count = channel_of(dram, line), count_sectors(sectors)
    dram.counters.dram_write_sectors += count
    dram.load.writing += count * dram.timing.sector_share
    burst, cycles = dram.bursts[channel], count * dram.timing.sector_cycles
    if not burst.cycles:
        burst.since = dram.time.quantum
    burst.cycles += cycles
    bank = _open_row(dram, channel, line, dram.gpu.dram_write_activation_cycles)
    return serve(dram.channels, channel, dram.time.quantum, max(arrival, bank.opened_at), cycles)
