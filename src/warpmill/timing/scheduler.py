"""Warp schedulers: which of a sub-core's warps issues next, and when."""

from enum import IntEnum
from typing import Annotated, NamedTuple

import numpy as np

from warpmill._core.jit import inlined, int64
from warpmill.timing.hardware import Setup
from warpmill.timing.hooks import Socket
from warpmill.timing.ops import Op, Pipe
from warpmill.timing.scoreboard import ASLEEP, NEVER, Stall, cycle_of, reason_of
from warpmill.timing.tables import Byte, Int32, Ints, Table, table

# A choice is a cycle, a rank and a warp in one number, so that the best is found without a branch.
_RANK_BITS = 9
_WARP_BITS = 8


class Policy(IntEnum):
    """The values of `warp_scheduler`."""

    GTO = 0
    LRR = 1
    OLDEST = 2


class Candidate:
    """What a warp scheduler sees of a warp. Apart from `Warp`, to make its scan quick."""

    wake: int  # `Warp.earliest`; ASLEEP while the warp is blocked or the slot is empty
    older_warps: Int32  # how many slots of its sub-core were filled before this one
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
    np.asarray(candidates)["older_warps"] = np.arange(count * warps) % warps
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
def _rank(policy: int, candidate: Candidate, after_last: int, warps: int) -> int:
    """Of the warps that can issue in the same cycle, the one of lowest rank (0 to 511) does.

    `after_last` is this warp's slot less that of the warp that issued last.
    """
    if policy == Policy.LRR:
        return after_last if after_last > 0 else after_last + warps
    if policy == Policy.GTO and after_last == 0:
        return 0
    return 1 + int64(candidate.older_warps)


@inlined
def issues_at(subcore: SubCore, candidate: Candidate) -> int:
    return max(cycle_of(candidate.wake), subcore.pipe_free_at[candidate.pipe], subcore.clock)


@inlined
def pick(schedulers: Schedulers, index: int) -> tuple[int, int]:
    """The slot of the warp that issues next, and the cycle; NEVER if no warp can."""
    subcore, policy = schedulers.subcores[index], schedulers.policy
    last, warps = subcore.last, schedulers.warps
    if policy == Policy.GTO and issues_at(subcore, schedulers.candidates[last]) == subcore.clock:
        return last, subcore.clock
    first, best = index * warps, NEVER << _RANK_BITS + _WARP_BITS
    candidates = schedulers.candidates[first : first + warps]
    for warp in range(len(candidates)):
        candidate = candidates[warp]
        rank = _rank(policy, candidate, first + warp - last, warps)
        best = min(best, (issues_at(subcore, candidate) << _RANK_BITS | rank) << _WARP_BITS | warp)
    return first + (best & (1 << _WARP_BITS) - 1), best >> _RANK_BITS + _WARP_BITS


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
    place = candidates[slot].older_warps
    for other in range(slot // warps * warps, (slot // warps + 1) * warps):
        candidates[other].older_warps -= candidates[other].older_warps > place
    candidates[slot].older_warps, candidates[slot].pipe = warps - 1, Pipe.NONE.value
    wake(schedulers, slot, earliest)
