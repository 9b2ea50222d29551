"""Dependences through registers, predicates and the compiler's scoreboards.

A warp is held back by a *cause*: a cycle, with the reason for the wait in its low bits. The
later of two causes is then their maximum, and a stall can be charged to what it waited for.
"""

from warpmill._core.jit import inlined
from warpmill.timing.ops import Op
from warpmill.timing.state import NONE, REASON_BITS, Sim, Stall


@inlined
def cause(cycle: int, reason: Stall) -> int:
    return cycle << REASON_BITS | reason.value


@inlined
def delayed(cause: int, cycles: int) -> int:
    return cause + (cycles << REASON_BITS)


@inlined
def cycle_of(cause: int) -> int:
    return cause >> REASON_BITS


@inlined
def reason_of(cause: int) -> int:
    return cause & (1 << REASON_BITS) - 1


@inlined
def operands_ready(sim: Sim, slot: int, op: Op) -> int:
    latest = 0
    for operand in range(op.reads, op.writes):
        latest = max(latest, sim.scoreboard[slot, sim.operands[operand]])
    if op.guard != NONE:
        # A guard is read earlier in the pipeline than an operand.
        gpu = sim.cores.gpu
        lead = max(gpu.predicate_latency - gpu.alu_latency, 0)
        latest = max(latest, delayed(sim.scoreboard[slot, op.guard], lead))
    return latest


@inlined
def reserve(sim: Sim, slot: int, op: Op, until: int) -> None:
    """Results of one register arrive in order, so a write never makes it ready sooner."""
    for operand in range(op.writes, op.end):
        register = sim.operands[operand]
        sim.scoreboard[slot, register] = max(sim.scoreboard[slot, register], until)
