"""Barriers in shared memory, which count arrivals and the bytes of bulk loads, phase by phase.

An arrival at another block of the cluster counts at the sender's own barrier: in a symmetric
kernel a block gets as many as it sends. Where a trace lacks counts and parities, only a
barrier's first phase is awaited, and the pipeline is taken to keep up from then on.
"""

from typing import NamedTuple

from warpmill._core.jit import inlined, int64
from warpmill.timing import l2, warps
from warpmill.timing.barriers import BLOCK_BARRIERS
from warpmill.timing.scoreboard import Stall, cause, cycle_of, delayed
from warpmill.timing.tables import NONE, Int32, Table, table
from warpmill.timing.warps import Cores, Warp

_PER_BLOCK = 128
# The word that sets a barrier up has 2 * (2 ** 20 - count) at its low end, and the parity on top.
_COUNT_RANGE = 1 << 20


class Mbarrier:
    expected: int  # arrivals a phase; 0 if the trace does not say
    arrived: int
    phases: int  # completed
    first_parity: int
    ready: int  # a cause (see scoreboard.py)


class Loads:
    """One warp's bulk loads, where the trace does not say which barrier they signal."""

    announced: Int32  # the barrier that the next ones signal, or NONE
    come_first: bool  # the warp starts them before it announces them
    done_at: int


class Mbarriers(NamedTuple):
    barriers: Table[Mbarrier]
    loads: Table[Loads]
    l2_timing: l2.Timing


def build(blocks: int, slots: int, l2_timing: l2.Timing) -> Mbarriers:
    return Mbarriers(table(Mbarrier, blocks * _PER_BLOCK), table(Loads, slots), l2_timing)


@inlined
def start_warp(mbarriers: Mbarriers, slot: int) -> None:
    loads = mbarriers.loads[slot]
    loads.announced, loads.come_first, loads.done_at = NONE, False, 0


@inlined
def number_of(address: int) -> int:
    return address >> 3 & _PER_BLOCK - 1


@inlined
def _find(mbarriers: Mbarriers, warp: Warp, number: int) -> Mbarrier:
    return mbarriers.barriers[int64(warp.block) * _PER_BLOCK + number]


@inlined
def set_up(mbarriers: Mbarriers, warp: Warp, number: int, low: int, high: int) -> None:
    barrier = _find(mbarriers, warp, number)
    # Accel-Sim's text has the whole word in `low`.
    word = high << 32 | low
    barrier.expected, barrier.first_parity = -(word >> 1) & _COUNT_RANGE - 1, word >> 63 & 1
    barrier.arrived = barrier.phases = barrier.ready = 0


@inlined
def arrive(
    mbarriers: Mbarriers,
    cores: Cores,
    slot: int,
    number: int,
    arrivals: int,
    expects_bytes: bool,
    when: int,
) -> None:
    """`when` is a cause, so that a wait for copies counts as one for memory."""
    warp, loads = cores.warps[slot], mbarriers.loads[slot]
    barrier = _find(mbarriers, warp, number)
    loads.announced = NONE
    if barrier.phases and not barrier.expected:
        return
    barrier.ready = max(barrier.ready, delayed(when, cores.gpu.barrier_latency))
    if expects_bytes and loads.come_first:
        barrier.ready = max(barrier.ready, cause(loads.done_at, Stall.MEMORY))
    elif expects_bytes:
        # The loads follow. None is quicker than this, so the waiting warps sleep until they start.
        soonest = cause(cycle_of(when) + mbarriers.l2_timing.latency, Stall.MEMORY)
        barrier.ready = max(barrier.ready, soonest)
        loads.announced = number
    barrier.arrived += arrivals
    if barrier.arrived >= max(barrier.expected, 1):
        barrier.arrived = max(barrier.arrived - barrier.expected, 0) if barrier.expected else 0
        barrier.phases += 1
        warps.release(cores, int64(warp.block), BLOCK_BARRIERS + number, barrier.ready)


@inlined
def signal(mbarriers: Mbarriers, cores: Cores, slot: int, number: int, done_at: int) -> None:
    """Make a barrier wait for a bulk load.

    If `number` is NONE, it is the one that the warp announces, before or after the load.
    """
    warp, loads = cores.warps[slot], mbarriers.loads[slot]
    if number == NONE:
        loads.come_first |= loads.announced == NONE and not loads.done_at
        loads.done_at, number = max(loads.done_at, done_at), int64(loads.announced)
    if number != NONE:
        barrier = _find(mbarriers, warp, number)
        barrier.ready = max(barrier.ready, cause(done_at, Stall.MEMORY))
        warps.postpone(cores, int64(warp.block), BLOCK_BARRIERS + number, barrier.ready)


@inlined
def wait(mbarriers: Mbarriers, cores: Cores, warp: Warp, number: int, parity: int) -> None:
    """Hold the warp until the phase of this parity, which is NONE if unknown, is complete."""
    barrier = _find(mbarriers, warp, number)
    knows_phase = barrier.expected != 0 and parity != NONE
    if (barrier.first_parity + barrier.phases) & 1 == parity if knows_phase else not barrier.phases:
        warps.block_on(cores, warp, BLOCK_BARRIERS + number)
    elif barrier.phases:
        warp.waits_on = BLOCK_BARRIERS + number
        warp.earliest = max(warp.earliest, barrier.ready)
