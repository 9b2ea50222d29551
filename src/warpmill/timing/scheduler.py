"""Warp schedulers: which of a sub-core's warps issues next, and when."""

from enum import IntEnum
from typing import Annotated, NamedTuple

import numpy as np

from warpmill._core.jit import inlined
from warpmill.timing.hardware import Setup
from warpmill.timing.hooks import Socket
from warpmill.timing.ops import Op, Pipe
from warpmill.timing.scoreboard import ASLEEP, NEVER, Stall, cycle_of, reason_of
from warpmill.timing.tables import Byte, Int32, Ints, Table, table

# A choice is a cycle, a rank and a warp in one number, so that the best is found without a branch.
_RANK_BITS = 9
_WARP_BITS = 8
_TIE_BITS = _RANK_BITS + _WARP_BITS


class Policy(IntEnum):
    """The values of `warp_scheduler`."""

    GTO = 0
    LRR = 1
    OLDEST = 2


class Candidate:
    """What a warp scheduler sees of a warp. Apart from `Warp`, to make its scan quick."""

    wake: int  # `Warp.earliest`; ASLEEP while the warp is blocked or the slot is empty
    # Its rank and its place in the sub-core. Of warps that can issue in the same cycle, the one of
    # lowest rank does: the oldest, or under LRR the first after the one that issued last.
    tie: Int32
    pipe: Byte


class SubCore:
    clock: int  # its first unused issue slot
    last: int  # the warp that issued last
    held_until: int  # by the module
    products_done_at: int  # when the tensor pipe will have taken the asynchronous ones
    pipe_free_at: Annotated[Ints, len(Pipe)]


class Schedulers(NamedTuple):
    policy: int
    warps: int  # slots of each
    stalls: Ints  # counters: the unused issue slots, by `Stall`
    subcores: Table[SubCore]
    next_at: Ints  # when each may have something to issue
    candidates: Table[Candidate]
    module: Socket


def build(setup: Setup, count: int, warps: int) -> Schedulers:
    subcores, candidates = table(SubCore, count), table(Candidate, count * warps)
    np.asarray(subcores)["last"] = np.arange(count) * warps
    np.asarray(candidates)["wake"] = ASLEEP
    np.asarray(candidates)["tie"] = np.arange(count * warps) % warps * (1 << _WARP_BITS | 1)
    return Schedulers(
        Policy[setup.parameters.warp_scheduler.upper()].value,
        warps,
        setup.counters.add_array(f"stall_{reason.name.lower()}" for reason in Stall),
        subcores,
        np.full(count, NEVER, np.int64),
        candidates,
        setup.plug_in("warp_scheduler", count, warps),
    )


@inlined
def issues_at(subcore: SubCore, candidate: Candidate) -> int:
    return max(cycle_of(candidate.wake), subcore.pipe_free_at[candidate.pipe], subcore.clock)


@inlined
def pick(schedulers: Schedulers, index: int) -> tuple[int, int]:
    """The slot of the warp that issues next, and the cycle; NEVER if no warp can."""
    subcore, policy = schedulers.subcores[index], schedulers.policy
    last, warps = subcore.last, schedulers.warps
    greedy_at = issues_at(subcore, schedulers.candidates[last]) if policy == Policy.GTO else NEVER
    if greedy_at == subcore.clock:
        return last, greedy_at
    first, best = index * warps, NEVER << _TIE_BITS
    turn = last + 1 - first << _WARP_BITS if policy == Policy.LRR else 0
    candidates = schedulers.candidates[first : first + warps]
    for warp in range(len(candidates)):
        tie = candidates[warp].tie - turn & (1 << _TIE_BITS) - 1
        best = min(best, issues_at(subcore, candidates[warp]) << _TIE_BITS | tie)
    now = best >> _TIE_BITS
    return last if greedy_at == now else first + (best & (1 << _WARP_BITS) - 1), now


@inlined
def issue(
    schedulers: Schedulers, subcore: SubCore, slot: int, op: Op, earliest: int, now: int
) -> None:
    """Unused issue slots are put down to whatever held back the instruction that ends them."""
    if now > subcore.clock:
        reason = reason_of(earliest)
        if cycle_of(earliest) < now:
            reason = Stall.MEMORY.value if op.pipe == Pipe.MEMORY else Stall.PIPE.value
        schedulers.stalls[reason] += now - subcore.clock
    subcore.clock, subcore.last = now + 1, slot
    subcore.pipe_free_at[op.pipe] = now + op.interval


@inlined
def wake(schedulers: Schedulers, slot: int, earliest: int) -> None:
    """Show a warp to its scheduler, which may be asleep."""
    schedulers.candidates[slot].wake = earliest
    subcore = slot // schedulers.warps
    schedulers.next_at[subcore] = min(schedulers.next_at[subcore], cycle_of(earliest))


@inlined
def admit(schedulers: Schedulers, slot: int, earliest: int) -> None:
    """Make the warp in this slot its sub-core's youngest."""
    warps, candidates = schedulers.warps, schedulers.candidates
    if schedulers.policy != Policy.LRR:
        tie = candidates[slot].tie
        for other in range(slot // warps * warps, (slot // warps + 1) * warps):
            candidates[other].tie -= (candidates[other].tie > tie) << _WARP_BITS
        candidates[slot].tie = warps - 1 << _WARP_BITS | slot % warps
    candidates[slot].pipe = Pipe.NONE.value
    wake(schedulers, slot, earliest)
