"""Warp schedulers: which of a sub-core's warps issues next, and when."""

from enum import IntEnum
from typing import Annotated, NamedTuple

import numpy as np

from warpmill._core.jit import inlined
from warpmill.timing.hardware import Setup
from warpmill.timing.hooks import Socket
from warpmill.timing.ops import Op, Pipe
from warpmill.timing.scoreboard import ASLEEP, NEVER, Stall, cycle_of, reason_of
from warpmill.timing.tables import Byte, Ints, Table, table


class Policy(IntEnum):
    """The values of `warp_scheduler`."""

    GTO = 0
    LRR = 1
    OLDEST = 2


class Candidate:
    """What a warp scheduler sees of a warp. Apart from `Warp`, to make its scan quick."""

    wake: int  # `Warp.earliest`; ASLEEP while the warp is blocked or the slot is empty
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
    by_age: Ints  # each one's slots, the oldest first; under LRR, in order
    module: Socket


def build(setup: Setup, count: int, warps: int) -> Schedulers:
    subcores, candidates = table(SubCore, count), table(Candidate, count * warps)
    np.asarray(subcores)["last"] = np.arange(count) * warps
    np.asarray(candidates)["wake"] = ASLEEP
    return Schedulers(
        Policy[setup.parameters.warp_scheduler.upper()].value,
        warps,
        setup.counters.add_array(f"stall_{reason.name.lower()}" for reason in Stall),
        subcores,
        np.full(count, NEVER, np.int64),
        candidates,
        np.arange(count * warps),
        setup.plug_in("warp_scheduler", count, warps),
    )


@inlined
def issues_at(subcore: SubCore, candidate: Candidate) -> int:
    return max(cycle_of(candidate.wake), subcore.pipe_free_at[candidate.pipe], subcore.clock)


@inlined
def pick(schedulers: Schedulers, index: int) -> tuple[int, int]:
    """The slot of the warp that issues next, and the cycle; NEVER if no warp can."""
    subcore, policy, warps = schedulers.subcores[index], schedulers.policy, schedulers.warps
    best, end = subcore.last, (index + 1) * warps
    now = issues_at(subcore, schedulers.candidates[best]) if policy == Policy.GTO else NEVER
    place = best + 1 if policy == Policy.LRR else end
    for _ in range(warps):
        if now == subcore.clock:
            break
        place -= warps * (place == end)
        slot = schedulers.by_age[place]
        at = issues_at(subcore, schedulers.candidates[slot])
        best, now, place = slot if at < now else best, min(at, now), place + 1
    return best, now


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
    if schedulers.policy != Policy.LRR:
        first, by_age = slot - slot % schedulers.warps, schedulers.by_age
        for place in range(first, first + schedulers.warps - 1):
            if by_age[place] == slot:
                by_age[place], by_age[place + 1] = by_age[place + 1], slot
    schedulers.candidates[slot].pipe = Pipe.NONE.value
    wake(schedulers, slot, earliest)
