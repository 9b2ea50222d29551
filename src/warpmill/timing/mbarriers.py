"""Barriers in shared memory, which count arrivals and the bytes of bulk loads, phase by phase.

An arrival at another block of the cluster counts at the sender's own barrier: in a symmetric
kernel a block gets as many as it sends. Where a trace lacks counts and parities, only a
barrier's first phase is awaited, and the pipeline is taken to keep up from then on.
"""

from warpmill._core.jit import inlined
from warpmill.timing import barriers
from warpmill.timing.scoreboard import cause, cycle_of, delayed
from warpmill.timing.state import BLOCK_BARRIERS, MBARRIERS, NONE, Mbarrier, Sim, Stall, Warp
from warpmill.timing.tables import wide

# The word that sets a barrier up has 2 * (2 ** 20 - count) at its low end, and the parity on top.
_COUNT_RANGE = 1 << 20


@inlined
def number_of(address: int) -> int:
    return address >> 3 & MBARRIERS - 1


@inlined
def _find(sim: Sim, warp: Warp, number: int) -> Mbarrier:
    return sim.mbarriers[wide(warp.block) * MBARRIERS + number]


@inlined
def set_up(sim: Sim, warp: Warp, number: int, low: int, high: int) -> None:
    barrier = _find(sim, warp, number)
    barrier.expected, barrier.first_parity = -(low >> 1) & _COUNT_RANGE - 1, high >> 31 & 1
    barrier.arrived = barrier.phases = barrier.ready = 0


@inlined
def arrive(
    sim: Sim, warp: Warp, number: int, arrivals: int, expects_bytes: bool, when: int
) -> None:
    """`when` is a cause, so that a wait for copies counts as one for memory."""
    barrier = _find(sim, warp, number)
    warp.announced = NONE
    if barrier.phases and not barrier.expected:
        return
    barrier.ready = max(barrier.ready, delayed(when, sim.cores.gpu.barrier_latency))
    if expects_bytes and warp.loads_first:
        barrier.ready = max(barrier.ready, cause(warp.loaded_at, Stall.MEMORY))
    elif expects_bytes:
        # The loads follow. None is quicker than this, so the waiting warps sleep until they start.
        soonest = cause(cycle_of(when) + sim.cores.layout.l2_latency, Stall.MEMORY)
        barrier.ready = max(barrier.ready, soonest)
        warp.announced = number
    barrier.arrived += arrivals
    if barrier.arrived >= max(barrier.expected, 1):
        barrier.arrived = max(barrier.arrived - barrier.expected, 0) if barrier.expected else 0
        barrier.phases += 1
        barriers.release(sim.cores, wide(warp.block), BLOCK_BARRIERS + number, barrier.ready)


@inlined
def signal(sim: Sim, warp: Warp, number: int, done_at: int) -> None:
    """Make a barrier wait for a bulk load.

    If `number` is NONE, it is the one that the warp announces, before or after the load.
    """
    if number == NONE:
        warp.loads_first |= warp.announced == NONE and not warp.loaded_at
        warp.loaded_at, number = max(warp.loaded_at, done_at), wide(warp.announced)
    if number != NONE:
        barrier = _find(sim, warp, number)
        barrier.ready = max(barrier.ready, cause(done_at, Stall.MEMORY))
        barriers.postpone(sim.cores, wide(warp.block), BLOCK_BARRIERS + number, barrier.ready)


@inlined
def wait(sim: Sim, warp: Warp, number: int, parity: int) -> None:
    """Hold the warp until the phase of this parity, which is NONE if unknown, is complete."""
    barrier = _find(sim, warp, number)
    knows_phase = barrier.expected != 0 and parity != NONE
    if (barrier.first_parity + barrier.phases) & 1 == parity if knows_phase else not barrier.phases:
        barriers.block_on(sim.cores, warp, BLOCK_BARRIERS + number)
    elif barrier.phases:
        warp.waits_on = BLOCK_BARRIERS + number
        warp.earliest = max(warp.earliest, barrier.ready)
