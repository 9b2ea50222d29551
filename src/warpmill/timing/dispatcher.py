"""The block scheduler: blocks start in order, each in the place that has been free longest.

The blocks of a cluster start together, once there is a place for each.
"""

from warpmill._core.jit import compiled, inlined
from warpmill.timing import barriers, scheduler, staging, weighing
from warpmill.timing.ops import Pipe
from warpmill.timing.scoreboard import cause
from warpmill.timing.servers import serve
from warpmill.timing.state import ASLEEP, NONE, Block, Cores, Sim, Stall
from warpmill.timing.tables import wide
from warpmill.traces.stream import Openings


@compiled
def dispatch(sim: Sim, frame: Openings) -> bool:
    """Start blocks while there is room. Give False if that takes the next frame of openings."""
    cores = sim.cores
    progress, layout = cores.progress, cores.layout
    while True:
        if progress.filled == layout.warps_per_block:
            left = layout.blocks - progress.blocks_started
            if not left:
                return True
            if progress.blocks_started % layout.blocks_per_cluster == 0 and not _find_places(
                cores, min(layout.blocks_per_cluster, left)
            ):
                return True
            _start_block(cores)
        if progress.next_opening == len(frame.sequels):
            return False
        _start_warp(sim, frame, barriers.slot_of(cores, progress.filling, progress.filled))
        progress.next_opening += 1
        progress.filled += 1


@inlined
def _find_places(cores: Cores, count: int) -> bool:
    progress, places = cores.progress, len(cores.vacant)
    if progress.blocks_started - progress.blocks_ended + count > places:
        return False
    free_at = 0
    for number in range(progress.blocks_started, progress.blocks_started + count):
        free_at = max(free_at, cores.blocks[cores.vacant[number % places]].ended_at)
    cycles = count / cores.gpu.blocks_per_cycle * cores.layout.l2_cycle
    sent_at = serve(cores.dispatcher, 0, progress.epoch, free_at, cycles)
    progress.cluster_starts_at = sent_at + cores.gpu.block_launch_cycles
    return True


@inlined
def _start_block(cores: Cores) -> None:
    progress = cores.progress
    index = cores.vacant[progress.blocks_started % len(cores.vacant)]
    block, sm = cores.blocks[index], cores.sms[index // cores.layout.blocks_per_sm]
    block.number, block.started_at = progress.blocks_started, progress.cluster_starts_at
    if len(cores.stays):
        _begin_stay(cores, block)
    block.live = cores.layout.warps_per_block
    block.arrived[:] = 0
    if not sm.blocks_started:
        sm.started_at = block.started_at
    sm.blocks_started += 1
    progress.blocks_started += 1
    progress.filling, progress.filled = index, 0


@inlined
def _begin_stay(cores: Cores, block: Block) -> None:
    stays = cores.stays
    stays[block.number].since, block.weight = block.ended_at, stays[block.number].weight
    if block.number == len(stays) - 1:
        for number in range(len(stays)):
            stays[number].issued_when_full = stays[number].issued
        for slot in range(len(cores.warps)):
            warp = cores.warps[slot]
            stays[cores.blocks[warp.block].number].issued_when_full += warp.issued


@inlined
def _start_warp(sim: Sim, frame: Openings, slot: int) -> None:
    cores = sim.cores
    warp, progress = cores.warps[slot], cores.progress
    opening, pieces = progress.next_opening, frame.pieces
    warp.next_sequel, warp.sequels = frame.first_sequel[opening], frame.sequels[opening]
    warp.block, warp.sm = progress.filling, progress.filling // cores.layout.blocks_per_sm
    staging.stage(sim, slot, pieces.words[pieces.start[opening] : pieces.start[opening + 1]])
    warp.member = progress.filled
    warp.fetched = warp.loads_first = False
    warp.pc = warp.loaded_at = 0
    warp.stretch = warp.waits_on = warp.announced = NONE
    sim.scoreboard[slot, :] = 0
    warp.earliest = cause(cores.blocks[warp.block].started_at + progress.filled, Stall.IDLE)
    scheduler.admit(cores, slot)
    cores.candidates[slot].pipe = Pipe.NONE.value
    barriers.wake(cores, slot)


@compiled
def end_warp(cores: Cores, slot: int, now: int) -> None:
    """A warp ends with its stream, whatever its EXITs say, once L2 has taken its stores."""
    warp, progress = cores.warps[slot], cores.progress
    index = wide(warp.block)
    block, ended_at = cores.blocks[index], max(now + 1, warp.drained_at)
    cores.candidates[slot].wake = ASLEEP
    weighing.count_for(cores, index)
    cores.counters.warp_cycles += ended_at - block.started_at
    block.ended_at = max(block.ended_at, ended_at)
    if len(cores.stays):
        stay = cores.stays[block.number]
        stay.issued, stay.until, warp.issued = stay.issued + warp.issued, block.ended_at, 0
    block.live -= 1
    block.blocked -= wide(warp.blocked)
    warp.blocked, warp.waits_on = False, NONE
    if block.live:
        barriers.after_exit(cores, index, now)
        return
    sm = cores.sms[warp.sm]
    sm.ended_at = max(sm.ended_at, block.ended_at)
    progress.ended_at = max(progress.ended_at, block.ended_at)
    cores.vacant[progress.blocks_ended % len(cores.vacant)] = index
    progress.blocks_ended += 1
