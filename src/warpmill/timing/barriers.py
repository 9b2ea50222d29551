"""The barriers of a thread block."""

from typing import Annotated, NamedTuple

from warpmill._core.jit import inlined, int64
from warpmill.timing.hardware import Setup
from warpmill.timing.scoreboard import Stall, cause
from warpmill.timing.tables import NONE, Ints, Table, table
from warpmill.timing.warps import Cores, Warp, release

NAMED_BARRIERS = 16
# Then come the barrier of a cluster, and those that the model tells apart by their members.
CLUSTER_BARRIER = NAMED_BARRIERS
_FIRST_UNNAMED = CLUSTER_BARRIER + 1
BLOCK_BARRIERS = _FIRST_UNNAMED + 15
# In `Op.number`: the trace gives a barrier's size but not its name.
UNNAMED = -2


class Counters:
    forced_releases: int


class Arrivals:
    """At each barrier of one block."""

    arrived: Annotated[Ints, BLOCK_BARRIERS]
    expected: Annotated[Ints, BLOCK_BARRIERS]
    latest: Annotated[Ints, BLOCK_BARRIERS]


class Barriers(NamedTuple):
    counters: Counters
    blocks: Table[Arrivals]


def build(setup: Setup, blocks: int) -> Barriers:
    return Barriers(setup.counters.add(Counters), table(Arrivals, blocks))


@inlined
def clear(barriers: Barriers, block: int) -> None:
    barriers.blocks[block].arrived[:] = 0


@inlined
def guess_barrier(warp: Warp, warps: int) -> int:
    """A small barrier is taken to join neighbours. Larger ones are told apart by their size."""
    if warps == 1 or warps == 2 or warps == 4:
        return _FIRST_UNNAMED + int64(warp.index_in_block) // warps % 8
    return _FIRST_UNNAMED + 8 + warps % 7


@inlined
def arrive(
    barriers: Barriers, cores: Cores, block: int, barrier: int, expected: int, now: int
) -> None:
    """`expected` is a number of warps, or 0 for all that have not ended."""
    own = barriers.blocks[block]
    own.arrived[barrier] += 1
    own.expected[barrier] = expected
    own.latest[barrier] = max(own.latest[barrier] + cores.gpu.barrier_arrival_cycles, now)
    _open_if_full(own, cores, block, barrier, now)


@inlined
def _open_if_full(own: Arrivals, cores: Cores, block: int, barrier: int, now: int) -> None:
    expected = own.expected[barrier] if own.expected[barrier] else cores.blocks[block].live
    if own.arrived[barrier] and own.arrived[barrier] >= expected:
        own.arrived[barrier] = 0
        at = max(own.latest[barrier], now) + cores.gpu.barrier_latency
        release(cores, block, barrier, cause(at, Stall.BARRIER))


@inlined
def after_exit(barriers: Barriers, cores: Cores, block: int, now: int) -> None:
    """A barrier of the whole block no longer waits for a warp that has ended."""
    if cores.blocks[block].blocked:
        for barrier in range(BLOCK_BARRIERS):
            _open_if_full(barriers.blocks[block], cores, block, barrier, now)
        break_deadlock(barriers, cores, block, now)


@inlined
def break_deadlock(barriers: Barriers, cores: Cores, block: int, now: int) -> None:
    """The traced kernel did end. If all of a block waits, its trace lacks what would free it."""
    blocked = cores.blocks[block].blocked
    if blocked and blocked == cores.blocks[block].live:
        barriers.counters.forced_releases += 1
        clear(barriers, block)
        release(cores, block, int64(NONE), cause(now + cores.gpu.barrier_latency, Stall.BARRIER))
