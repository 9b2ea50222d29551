"""The SMs' clock, which falls under tensor load, while L2 and DRAM keep their own time.

The model counts SM cycles, so when the clock changes, so does what `Layout` says of those units.
"""

from math import ceil

from warpmill._core.jit import inlined
from warpmill.timing.hardware import SECTOR_BYTES, Hardware
from warpmill.timing.state import Cores, Layout

# The load is that of the whole launch so far, so it changes slowly.
_CYCLES_PER_LOOK = 256


@inlined
def set_clock(gpu: Hardware, layout: Layout, mhz: float) -> None:
    per_ns, per_l2_cycle = mhz / 1000, mhz / gpu.l2_clock_mhz
    channel_bytes_per_ns = gpu.dram_gb_per_s * gpu.dram_efficiency / gpu.dram_channels
    layout.clock_mhz = mhz
    layout.l2_cycle = per_l2_cycle
    layout.l2_latency = round(gpu.l2_latency * per_l2_cycle)
    layout.l2_far_cycles = round(gpu.l2_far_cycles * per_l2_cycle)
    layout.slice_sector_cycles = SECTOR_BYTES / gpu.l2_slice_bytes_per_cycle * per_l2_cycle
    layout.dram_sector_cycles = SECTOR_BYTES / channel_bytes_per_ns * per_ns
    layout.dram_latency = round(gpu.dram_latency_ns * per_ns)
    layout.dram_write_wait = gpu.dram_write_wait_ns * per_ns
    layout.refresh_interval = ceil(gpu.dram_refresh_interval_ns * per_ns)
    layout.refresh_cycles = round(gpu.dram_refresh_ns * per_ns)


@inlined
def nanoseconds_at(cores: Cores, cycle: int) -> float:
    progress = cores.progress
    return progress.looked_at_ns + (cycle - progress.looked_at) * 1000 / cores.layout.clock_mhz


@inlined
def follow_load(cores: Cores) -> None:
    """benchmarks/simulator_clock.py fits this rule."""
    gpu, progress, now = cores.gpu, cores.progress, cores.progress.epoch
    if gpu.fixed_clock or not progress.tensor_cycles or now < progress.looked_at + _CYCLES_PER_LOOK:
        return
    progress.looked_at_ns, progress.looked_at = nanoseconds_at(cores, now), now
    tensor_load = min(progress.tensor_cycles / (now * gpu.sms * gpu.subcores_per_sm), 1)
    tb_per_s = progress.dram_sectors * SECTOR_BYTES / progress.looked_at_ns / 1000
    excess = max(tensor_load + gpu.load_per_tb_per_s * tb_per_s - gpu.clock_drop_load, 0)
    lowered = max(gpu.tensor_clock_mhz - gpu.clock_drop_mhz * excess, gpu.tensor_clock_mhz / 2)
    set_clock(gpu, cores.layout, min(gpu.clock_mhz, lowered))
