"""The SMs' clock: the highest at which the launch so far would keep to the card's power limit.

L2 and DRAM keep their own time. The model counts SM cycles, so when the clock changes, so does the
`Timing` of those units.
"""

from typing import NamedTuple

import numpy as np

from warpmill._core.jit import inlined, not_inlined
from warpmill.models import energy
from warpmill.timing import dram, l2, staging
from warpmill.timing.counters import Counts
from warpmill.timing.hardware import Hardware, Setup
from warpmill.timing.l2 import L2
from warpmill.timing.tables import Floats, row

# The power is that of the whole launch so far, so it changes slowly.
_CYCLES_PER_UPDATE = 256
# The power is averaged over at least so many, since a launch starts with a burst of requests.
_LEAST_CYCLES = 10_000
_CYCLES_TO_CATCH_UP = 4096
_LOWEST_SHARE = 0.25  # of the highest clock
_HALVINGS = 12
# The rows of `Clock.picojoules`.
_STAGED, _ON_CHIP, _IN_DRAM = range(3)

_voltage = inlined(energy.voltage)


class State:
    mhz: float
    allowed_mhz: float  # as a mean over the launch
    has_tensor_load: bool
    issued: int  # instructions so far
    limited_cycles: int  # in which the power limit held the clock down
    is_limited: bool
    updated_at: int
    updated_at_ns: float


class Clock(NamedTuple):
    state: State
    counts: Counts
    picojoules: Floats  # [row, counter]
    staged_place: int  # of the counter of all instructions
    leakage_w: float


def build(setup: Setup, counts: Counts) -> Clock:
    """Once every unit has its counters."""
    gpu, names, state = setup.parameters, setup.counters.names, row(State)
    state.mhz = state.allowed_mhz = gpu.clock_mhz
    prices = {name: energy.picojoules(event, gpu) for name, event in energy.EVENTS.items()}
    prices["warp_instructions"] = prices["issued"]
    for module in setup.modules.values():
        prices |= module.charges
    picojoules = np.zeros((3, len(names)))
    for place, name in enumerate(names):
        is_on_chip = name not in energy.EVENTS or energy.EVENTS[name].is_on_chip
        kind = _STAGED if name in staging.COUNTERS else _ON_CHIP if is_on_chip else _IN_DRAM
        picojoules[kind, place] = prices.get(name, 0)
    staged, leakage_w = names.index("warp_instructions"), gpu.leakage_w_per_mb * energy.sram_mb(gpu)
    return Clock(state, counts, picojoules, staged, leakage_w)


def finish(state: State, cycles: int) -> tuple[float, int]:
    """The launch's nanoseconds, and its limited cycles. Those of a skipped loop come last."""
    rest = cycles - state.updated_at
    ns = state.updated_at_ns + rest * 1000 / state.allowed_mhz
    return float(ns), int(state.limited_cycles + rest * state.is_limited)


@inlined
def follow_power(clock: Clock, last_level: L2, now: int) -> None:
    gpu, state = last_level.gpu, clock.state
    if gpu.fixed_clock or now < state.updated_at + _CYCLES_PER_UPDATE:
        return
    state.limited_cycles += (now - state.updated_at) * state.is_limited
    state.updated_at_ns += (now - state.updated_at) * 1000 / state.mhz
    state.updated_at = now
    highest = min(gpu.clock_mhz, gpu.tensor_clock_mhz) if state.has_tensor_load else gpu.clock_mhz
    mhz = state.allowed_mhz = _allowed_mhz(clock, gpu, last_level.dram.channels, highest, now)
    state.is_limited = mhz < highest
    if state.is_limited:
        # The launch has run faster or slower than that until now.
        ahead = now + gpu.launch_cycles + _CYCLES_TO_CATCH_UP
        left = ahead / mhz - gpu.launch_cycles / gpu.clock_mhz - state.updated_at_ns / 1000
        mhz = max(_CYCLES_TO_CATCH_UP / max(left, _CYCLES_TO_CATCH_UP / highest), mhz / 2)
    if mhz != state.mhz:
        state.mhz = mhz
        l2.set_clock(gpu, last_level.timing, mhz)
        dram.set_clock(gpu, last_level.dram.timing, mhz)


@not_inlined
def _allowed_mhz(clock: Clock, gpu: Hardware, channels: Floats, highest: float, now: int) -> float:
    # Instructions are counted a chunk ahead of their issue, and requests as they join their queues.
    counts, served_at = clock.counts, 0.0
    staged = counts.unweighted[clock.staged_place] + counts.recent[clock.staged_place]
    in_sms = _spent(clock, _STAGED) * clock.state.issued / max(staged, 1)
    for free_at in channels:
        served_at += max(free_at, now) / len(channels)
    sm_cycles = max(now + gpu.launch_cycles, _LEAST_CYCLES)
    memory_cycles = max(served_at + gpu.launch_cycles, _LEAST_CYCLES)
    # A picojoule a cycle is a microwatt for each MHz.
    chip_w = (in_sms / sm_cycles + _spent(clock, _ON_CHIP) / memory_cycles) / 1e6
    dram_w = _spent(clock, _IN_DRAM) / memory_cycles / 1e6
    low, high, mhz = _LOWEST_SHARE * highest, highest, highest
    for _ in range(_HALVINGS):
        squared = _voltage(gpu.voltage_slope, mhz, gpu.fitted_clock_mhz) ** 2
        watts = gpu.idle_w + dram_w * mhz + squared * (clock.leakage_w + chip_w * mhz)
        low, high = (mhz, high) if watts <= gpu.power_limit_w else (low, mhz)
        mhz = (low + high) / 2
    return low


@inlined
def _spent(clock: Clock, kind: int) -> float:
    counts, total = clock.counts, 0.0
    for place in range(len(counts.recent)):
        total += (counts.unweighted[place] + counts.recent[place]) * clock.picojoules[kind, place]
    return total
