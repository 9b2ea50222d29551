"""A sub-core: in each cycle it issues at most one instruction, of one of its warps, in order."""

from warpmill import modules
from warpmill._core.jit import array_at, host_prefetch, inlined, int64, not_inlined
from warpmill.timing import (
    barriers,
    dispatcher,
    fetch,
    groups,
    hooks,
    ledger,
    load_store,
    mbarriers,
    scheduler,
    scoreboard,
    staging,
    synchronise,
)
from warpmill.timing.barriers import Barriers
from warpmill.timing.chip import Chip
from warpmill.timing.coalescer import Request
from warpmill.timing.dispatcher import Dispatcher
from warpmill.timing.ops import Action, Op, Pipe
from warpmill.timing.scheduler import SubCore
from warpmill.timing.scoreboard import ASLEEP, Stall, cause, cycle_of, reason_of
from warpmill.timing.tables import NONE, dtype_of
from warpmill.timing.warps import Cores, count_for, slot_of
from warpmill.traces.stream import Openings, index_of, mask_of

_WORDS_AHEAD = 12
_SHOWN_WARP = dtype_of(modules.Warp)


@inlined
def start_warp(chip: Chip, block: int, index: int, frame: Openings, in_frame: int) -> None:
    """Give a block one of its warps, whose first chunk is in a frame of the trace."""
    cores, pieces = chip.cores, frame.pieces
    slot = slot_of(cores, block, index)
    warp = cores.warps[slot]
    warp.sm, warp.block, warp.index_in_block = block // cores.layout.blocks_per_sm, block, index
    warp.next_chunk, warp.chunks_left = frame.first_sequel[in_frame], frame.sequels[in_frame]
    first_chunk = pieces.words[pieces.start[in_frame] : pieces.start[in_frame + 1]]
    staging.stage(chip.streams, cores, chip.memory, slot, first_chunk)
    warp.fetched, warp.pc = False, 0
    warp.code_line = warp.waits_on = NONE
    warp.earliest = cause(cores.blocks[block].started_at + index, Stall.IDLE)
    chip.scoreboard.ready[slot, :] = 0
    mbarriers.start_warp(chip.sync.mbarriers, slot)
    scheduler.admit(cores.schedulers, slot, warp.earliest)
    warp.number = cores.blocks[block].number * cores.layout.warps_per_block + index
    warp.last = warp.issued + cores.kept[warp.number]
    if cores.schedulers.module.is_used:
        hooks.reset_row(cores.schedulers.module, slot)


@inlined
def advance(chip: Chip, index: int, horizon: int) -> int:
    """Issue until the cycle `horizon`, and give NONE; or give a warp that needs its next chunk."""
    cores, streams = chip.cores, chip.streams
    schedulers = cores.schedulers
    while True:
        slot, now = scheduler.pick(schedulers, index)
        if schedulers.module.is_used:
            slot, now = _ask_module(cores, index, slot, now, horizon)
        if now >= horizon:
            schedulers.next_at[index] = now
            return NONE
        warp, candidate = cores.warps[slot], schedulers.candidates[slot]
        if warp.fetched:
            instruction = index_of(streams.words[slot, warp.at])
            _issue(chip, schedulers.subcores[index], slot, now)
            if chip.ledger.is_kept:
                ledger.charge(chip.ledger, cores.counts, instruction, now)
        warp.fetched = warp.at < warp.end and warp.issued != warp.last
        if warp.fetched:
            op = streams.ops[index_of(streams.words[slot, warp.at])]
            warp.earliest = max(
                warp.earliest,
                fetch.instruction_ready(chip.front_ends, warp, op, now),
                scoreboard.operands_ready(chip.scoreboard, slot, op),
            )
            candidate.pipe = op.pipe
        elif not warp.chunks_left or warp.issued == warp.last:
            _end_warp(cores, chip.dispatcher, chip.sync.barriers, slot, now)
            continue
        candidate.wake = ASLEEP if warp.blocked else warp.earliest
        if not warp.fetched:
            candidate.pipe = Pipe.NONE.value
            return slot


@not_inlined
def _ask_module(cores: Cores, index: int, slot: int, now: int, horizon: int) -> tuple[int, int]:
    """As `scheduler.pick`, which chose `slot` for the cycle `now`."""
    schedulers, module = cores.schedulers, cores.schedulers.module
    subcore, first = schedulers.subcores[index], index * schedulers.warps
    hooks.select(module, index, first, schedulers.warps)
    now = max(now, subcore.held_until)
    while now < horizon:
        for other in range(first, first + schedulers.warps):
            _show_warp(cores, subcore, other, now)
        chosen = hooks.pick(module, now) if module.pick else slot - first
        if chosen != NONE:
            slot = first + chosen
            is_ready = scheduler.issues_at(subcore, schedulers.candidates[slot]) <= now
            hooks.require(module, module.pick, is_ready)
            if module.on_issue and cores.warps[slot].fetched:
                if module.counters:
                    count_for(cores, cores.warps[slot])
                module.index, module.number = chosen, now
                hooks.call(module, module.on_issue)
            break
        subcore.held_until = now = now + 1
    return slot, now


@inlined
def _show_warp(cores: Cores, subcore: SubCore, slot: int, now: int) -> None:
    warp, candidate = cores.warps[slot], cores.schedulers.candidates[slot]
    address = hooks.row_address(cores.schedulers.module, slot)
    shown: modules.Warp = array_at(address, 1, _SHOWN_WARP)[0]
    shown.number, shown.block, shown.pc = warp.number, cores.blocks[warp.block].number, warp.pc
    shown.live, shown.waits_at_barrier = candidate.wake != ASLEEP or warp.blocked, warp.blocked
    shown.ready = scheduler.issues_at(subcore, candidate) <= now
    shown.issued_last, shown.next_is_memory = slot == subcore.last, candidate.pipe == Pipe.MEMORY
    is_waiting = cycle_of(candidate.wake) > now
    shown.waits_for_memory = is_waiting and reason_of(candidate.wake) == Stall.MEMORY


@inlined
def _name_requester(request: Request, cores: Cores, slot: int, op: Op) -> None:
    warp = cores.warps[slot]
    request.pc, request.sm, request.slot, request.warp = op.pc, warp.sm, slot, warp.number
    request.block = cores.blocks[warp.block].number


@inlined
def _issue(chip: Chip, subcore: SubCore, slot: int, now: int) -> None:
    cores, streams, memory, sync = chip.cores, chip.streams, chip.memory, chip.sync
    warp, words = cores.warps[slot], streams.words[slot]
    at = warp.at
    op, mask = streams.ops[index_of(words[at])], mask_of(words[at])
    scheduler.issue(cores.schedulers, subcore, slot, op, warp.earliest, now)
    warp.at, warp.issued = staging.after_staged(op, words, at), warp.issued + 1
    host_prefetch(words, at + _WORDS_AHEAD)
    warp.earliest, warp.waits_on = cause(now + op.stall, Stall.DEPENDENCE), NONE
    chip.clock.state.issued += 1
    if not mask:
        return
    chip.clock.state.has_tensor_load |= op.lowers_clock
    if op.action == Action.COMPUTE:
        result = cause(now + op.latency, Stall.DEPENDENCE)
    elif op.action == Action.SPECIAL:
        start = synchronise.use_special_unit(sync, cores, warp, now)
        result = cause(start + op.latency, Stall.DEPENDENCE)
    elif op.action <= Action.SHUFFLE:
        count_for(cores, warp)
        _name_requester(memory.request, cores, slot, op)
        if op.action == Action.SHUFFLE:
            done_at = load_store.occupy(memory, int64(warp.sm), now, int64(1)) + int64(op.latency)
        else:
            done_at = load_store.access(memory, warp, slot, op, words, at, now)
        if op.action == Action.COPY:
            groups.start(groups.of_warp(sync.groups, slot, groups.COPIES), done_at)
        result = cause(done_at, Stall.MEMORY)
        accepts_at = load_store.accepts_at(memory, int64(warp.sm))
        subcore.pipe_free_at[op.pipe] = max(now + op.interval, accepts_at)
    else:
        count_for(cores, warp)
        _name_requester(memory.request, cores, slot, op)
        start = _queue_product(cores, subcore, op, now) if op.action == Action.ASYNC_MMA else now
        done_at = synchronise.execute(sync, cores, streams, memory.links, slot, at, start)
        result = cause(done_at, Stall.PIPE if op.pipe == Pipe.TENSOR else Stall.MEMORY)
    scoreboard.reserve(chip.scoreboard, slot, op, result)


@inlined
def _queue_product(cores: Cores, subcore: SubCore, op: Op, now: int) -> int:
    """Give the cycle in which it enters the tensor pipe."""
    start = max(now, subcore.products_done_at)
    subcore.products_done_at = start + op.interval
    has_room_at = subcore.products_done_at - cores.gpu.warpgroup_queue * op.interval
    subcore.pipe_free_at[op.pipe] = has_room_at
    return start


@inlined
def _end_warp(cores: Cores, blocks: Dispatcher, waits: Barriers, slot: int, now: int) -> None:
    """A warp ends with its stream, whatever its EXITs say."""
    warp = cores.warps[slot]
    place = int64(warp.block)
    cores.schedulers.candidates[slot].wake = ASLEEP
    cores.blocks[place].blocked -= int64(warp.blocked)
    warp.blocked, warp.waits_on = False, NONE
    dispatcher.end_warp(blocks, cores, warp, now)
    if cores.blocks[place].live:
        barriers.after_exit(waits, cores, place, now)
    else:
        barriers.clear(waits, place)
