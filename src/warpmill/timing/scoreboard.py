"""Dependences through registers, predicates and the compiler's scoreboards.

A warp is held back by a *cause*: a cycle, with the reason for the wait in its low bits. The
later of two causes is then their maximum, and a stall can be charged to what it waited for.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill._core.jit import inlined
from warpmill.timing.hardware import Setup
from warpmill.timing.ops import Op
from warpmill.timing.tables import NONE, Ints

_REASON_BITS = 3
NEVER = 1 << 44  # a cycle
ASLEEP = NEVER << _REASON_BITS  # a cause


class Stall(IntEnum):
    """Why a warp scheduler issued nothing."""

    IDLE = 0
    DEPENDENCE = 1
    PIPE = 2
    FETCH = 3
    BARRIER = 4
    MEMORY = 5


class Scoreboard(NamedTuple):
    operands: NDArray[np.uint32]  # see `Op.reads`
    ready: Ints  # [warp, operand]: a cause
    guard_lead: int  # by so many cycles a guard is read earlier in the pipeline than an operand


def build(setup: Setup, warps: int, operands: NDArray[np.uint32], slots: int) -> Scoreboard:
    lead = max(setup.parameters.predicate_latency - setup.parameters.alu_latency, 0)
    return Scoreboard(operands, np.zeros((warps, slots), np.int64), lead)


@inlined
def cause(cycle: int, reason: Stall) -> int:
    return cycle << _REASON_BITS | reason.value


@inlined
def delayed(cause: int, cycles: int) -> int:
    return cause + (cycles << _REASON_BITS)


@inlined
def cycle_of(cause: int) -> int:
    return cause >> _REASON_BITS


@inlined
def reason_of(cause: int) -> int:
    return cause & (1 << _REASON_BITS) - 1


@inlined
def operands_ready(board: Scoreboard, slot: int, op: Op) -> int:
    latest = 0
    for operand in range(op.reads, op.writes):
        latest = max(latest, board.ready[slot, board.operands[operand]])
    if op.guard != NONE:
        latest = max(latest, delayed(board.ready[slot, op.guard], board.guard_lead))
    return latest


@inlined
def reserve(board: Scoreboard, slot: int, op: Op, until: int) -> None:
    """Results of one register arrive in order, so a write never makes it ready sooner."""
    for operand in range(op.writes, op.end):
        register = board.operands[operand]
        board.ready[slot, register] = max(board.ready[slot, register], until)
