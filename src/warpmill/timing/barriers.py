"""The barriers of a thread block, and the blocking and waking of its warps."""

from warpmill._core.jit import compiled, inlined
from warpmill.timing.scoreboard import cause, cycle_of
from warpmill.timing.state import BLOCK_BARRIERS, NONE, Cores, Stall, Warp
from warpmill.timing.tables import wide


@inlined
def slot_of(cores: Cores, block: int, member: int) -> int:
    """Where a block's warp lives. An SM deals its warps to its sub-cores in turn."""
    layout, subcores = cores.layout, cores.gpu.subcores_per_sm
    sm, place = block // layout.blocks_per_sm, block % layout.blocks_per_sm
    number = place * layout.warps_per_block + member
    return (sm * subcores + number % subcores) * layout.warps_per_subcore + number // subcores


@inlined
def wake(cores: Cores, slot: int) -> None:
    """Show a warp to its scheduler, which may be asleep."""
    earliest = cores.warps[slot].earliest
    cores.candidates[slot].wake = earliest
    subcore = slot // cores.layout.warps_per_subcore
    cores.next_at[subcore] = min(cores.next_at[subcore], cycle_of(earliest))


@inlined
def block_on(cores: Cores, warp: Warp, barrier: int) -> None:
    warp.waits_on, warp.blocked = barrier, True
    cores.blocks[warp.block].blocked += 1


@compiled
def release(cores: Cores, block: int, barrier: int, until: int) -> None:
    """Let the warps at a barrier, or at any if it is NONE, go on from the cause `until`."""
    for member in range(cores.layout.warps_per_block):
        slot = slot_of(cores, block, member)
        warp = cores.warps[slot]
        if warp.blocked if barrier == NONE else warp.waits_on == barrier:
            cores.blocks[block].blocked -= wide(warp.blocked)
            warp.blocked = False
            warp.earliest = max(warp.earliest, until)
            wake(cores, slot)


@compiled
def postpone(cores: Cores, block: int, barrier: int, until: int) -> None:
    """Hold back the warps that a barrier has released but that have not yet gone on."""
    for member in range(cores.layout.warps_per_block):
        slot = slot_of(cores, block, member)
        warp = cores.warps[slot]
        if warp.waits_on == barrier and not warp.blocked:
            warp.earliest = max(warp.earliest, until)
            wake(cores, slot)


@inlined
def arrive(cores: Cores, warp: Warp, barrier: int, expected: int, now: int) -> None:
    """`expected` is a number of warps, or 0 for all that have not ended."""
    block = cores.blocks[warp.block]
    block.arrived[barrier] += 1
    block.expected[barrier] = expected
    block.latest[barrier] = max(block.latest[barrier] + cores.gpu.barrier_arrival_cycles, now)
    _open_if_full(cores, wide(warp.block), barrier, now)


@inlined
def _open_if_full(cores: Cores, index: int, barrier: int, now: int) -> None:
    block = cores.blocks[index]
    expected = block.expected[barrier] if block.expected[barrier] else block.live
    if block.arrived[barrier] and block.arrived[barrier] >= expected:
        block.arrived[barrier] = 0
        at = max(block.latest[barrier], now) + cores.gpu.barrier_latency
        release(cores, index, barrier, cause(at, Stall.BARRIER))


@inlined
def after_exit(cores: Cores, block: int, now: int) -> None:
    """A barrier of the whole block no longer waits for a warp that has ended."""
    if cores.blocks[block].blocked:
        for barrier in range(BLOCK_BARRIERS):
            _open_if_full(cores, block, barrier, now)
        break_deadlock(cores, block, now)


@inlined
def break_deadlock(cores: Cores, index: int, now: int) -> None:
    """The traced kernel did end. If all of a block waits, its trace lacks what would free it."""
    block = cores.blocks[index]
    if block.blocked and block.blocked == block.live:
        cores.counters.forced_releases += 1
        block.arrived[:] = 0
        release(cores, index, NONE, cause(now + cores.gpu.barrier_latency, Stall.BARRIER))
