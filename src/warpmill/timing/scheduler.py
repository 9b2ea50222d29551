"""Warp schedulers: which of a sub-core's warps issues next, and when."""

from warpmill._core.jit import inlined
from warpmill.timing.hardware import Policy
from warpmill.timing.scoreboard import cycle_of
from warpmill.timing.state import NEVER, Candidate, Cores, SubCore
from warpmill.timing.tables import wide

# A choice is a cycle, a rank and a warp in one number, so that the best is found without a branch.
_RANK_BITS = 9
_WARP_BITS = 8


@inlined
def _rank(policy: int, candidate: Candidate, after_last: int, warps: int) -> int:
    """Of the warps that can issue in the same cycle, the one of lowest rank (0 to 511) does.

    `after_last` is this warp's slot less that of the warp that issued last.
    """
    if policy == Policy.LRR:
        return after_last if after_last > 0 else after_last + warps
    if policy == Policy.GTO and after_last == 0:
        return 0
    return 1 + wide(candidate.elders)


@inlined
def _issues_at(subcore: SubCore, candidate: Candidate) -> int:
    return max(cycle_of(candidate.wake), subcore.pipe_free_at[candidate.pipe], subcore.clock)


@inlined
def pick(cores: Cores, index: int) -> tuple[int, int]:
    """The slot of the warp that issues next, and the cycle; NEVER if no warp can."""
    subcore, policy = cores.subcores[index], cores.gpu.warp_scheduler
    last, warps = subcore.last, cores.layout.warps_per_subcore
    if policy == Policy.GTO and _issues_at(subcore, cores.candidates[last]) == subcore.clock:
        return last, subcore.clock
    first, best = index * warps, NEVER << _RANK_BITS + _WARP_BITS
    candidates = cores.candidates[first : first + warps]
    for warp in range(len(candidates)):
        candidate = candidates[warp]
        rank = _rank(policy, candidate, first + warp - last, warps)
        best = min(best, (_issues_at(subcore, candidate) << _RANK_BITS | rank) << _WARP_BITS | warp)
    return first + (best & (1 << _WARP_BITS) - 1), best >> _RANK_BITS + _WARP_BITS


@inlined
def admit(cores: Cores, slot: int) -> None:
    """Make the warp in this slot its sub-core's youngest."""
    warps, place = cores.layout.warps_per_subcore, cores.candidates[slot].elders
    for other in range(slot // warps * warps, (slot // warps + 1) * warps):
        cores.candidates[other].elders -= cores.candidates[other].elders > place
    cores.candidates[slot].elders = warps - 1
