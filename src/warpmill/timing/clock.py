"""The SMs' clock, which falls under tensor load, while L2 and DRAM keep their own time.

The model counts SM cycles, so when the clock changes, so does the `Timing` of those units.
"""

from warpmill._core.jit import inlined
from warpmill.timing import dram, l2
from warpmill.timing.hardware import SECTOR_BYTES, Setup
from warpmill.timing.l2 import L2
from warpmill.timing.tables import row

# The load is that of the whole launch so far, so it changes slowly.
_CYCLES_PER_UPDATE = 256


class Clock:
    mhz: float
    tensor_cycles: int  # so far, of all sub-cores
    updated_at: int
    updated_at_ns: float


def build(setup: Setup) -> Clock:
    clock = row(Clock)
    clock.mhz = setup.parameters.clock_mhz
    return clock


@inlined
def nanoseconds_at(clock: Clock, cycle: int) -> float:
    return clock.updated_at_ns + (cycle - clock.updated_at) * 1000 / clock.mhz


@inlined
def follow_load(clock: Clock, last_level: L2, now: int) -> None:
    """benchmarks/simulator_clock.py fits this rule."""
    gpu = last_level.gpu
    if gpu.fixed_clock or not clock.tensor_cycles or now < clock.updated_at + _CYCLES_PER_UPDATE:
        return
    clock.updated_at_ns, clock.updated_at = nanoseconds_at(clock, now), now
    tensor_load = min(clock.tensor_cycles / (now * gpu.sms * gpu.subcores_per_sm), 1)
    tb_per_s = last_level.dram.load.sectors * SECTOR_BYTES / clock.updated_at_ns / 1000
    excess = max(tensor_load + gpu.load_per_tb_per_s * tb_per_s - gpu.clock_drop_load, 0)
    lowered = max(gpu.tensor_clock_mhz - gpu.clock_drop_mhz * excess, gpu.tensor_clock_mhz / 2)
    clock.mhz = min(gpu.clock_mhz, lowered)
    l2.set_clock(gpu, last_level.timing, clock.mhz)
    dram.set_clock(gpu, last_level.dram.timing, clock.mhz)
