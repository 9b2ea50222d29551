"""A sub-core: in each cycle it issues at most one instruction, of one of its warps, in order."""

from warpmill._core.jit import host_cache_prefetch, inlined
from warpmill.timing import (
    dispatcher,
    fetch,
    groups,
    load_store,
    scheduler,
    scoreboard,
    synchronise,
    weighing,
)
from warpmill.timing.decode import COPIES
from warpmill.timing.ops import Action, Op, Pipe
from warpmill.timing.scoreboard import cause, cycle_of, reason_of
from warpmill.timing.staging import after_staged
from warpmill.timing.state import ASLEEP, NONE, Cores, Sim, Stall, SubCore
from warpmill.timing.tables import wide
from warpmill.traces.stream import index_of, mask_of

_WORDS_AHEAD = 12


@inlined
def advance(sim: Sim, index: int, horizon: int) -> bool:
    """Issue until the cycle `horizon`. Give False if a warp needs its next piece first."""
    cores = sim.cores
    while True:
        slot, now = scheduler.pick(cores, index)
        if now >= horizon:
            cores.next_at[index] = now
            return True
        warp, candidate = cores.warps[slot], cores.candidates[slot]
        if warp.fetched:
            _issue(sim, cores.subcores[index], slot, now)
        warp.fetched = warp.at < warp.end
        if warp.fetched:
            op = sim.ops[index_of(sim.words[slot, warp.at])]
            warp.earliest = max(
                warp.earliest,
                fetch.instruction_ready(sim, warp, op, now),
                scoreboard.operands_ready(sim, slot, op),
            )
            candidate.pipe = op.pipe
        elif not warp.sequels:
            dispatcher.end_warp(cores, slot, now)
            continue
        candidate.wake = ASLEEP if warp.blocked else warp.earliest
        if not warp.fetched:
            candidate.pipe, cores.progress.hungry = Pipe.NONE.value, slot
            return False


@inlined
def _issue(sim: Sim, subcore: SubCore, slot: int, now: int) -> None:
    cores, words = sim.cores, sim.words[slot]
    warp = cores.warps[slot]
    at = warp.at
    op, mask = sim.ops[index_of(words[at])], mask_of(words[at])
    if now > subcore.clock:
        _charge_stall(cores, subcore, warp.earliest, op, now)
    subcore.clock, subcore.last = now + 1, slot
    subcore.pipe_free_at[op.pipe] = now + op.interval
    warp.at, warp.issued = after_staged(op, words, at), warp.issued + 1
    host_cache_prefetch(words, at + _WORDS_AHEAD)
    warp.earliest, warp.waits_on = cause(now + op.stall, Stall.DEPENDENCE), NONE
    if not mask:
        return
    if op.heats:
        cores.progress.tensor_cycles += op.interval
    if op.action == Action.COMPUTE:
        result = cause(now + op.latency, Stall.DEPENDENCE)
    elif op.action == Action.SPECIAL:
        start = synchronise.use_special_unit(sim, warp, now)
        result = cause(start + op.latency, Stall.DEPENDENCE)
    elif op.action <= Action.SHUFFLE:
        weighing.count_for(cores, wide(warp.block))
        result = cause(_use_load_store_unit(sim, slot, op, at, now), Stall.MEMORY)
        accepts_at = load_store.accepts_at(sim.memory, wide(warp.sm))
        subcore.pipe_free_at[op.pipe] = max(now + op.interval, accepts_at)
    else:
        weighing.count_for(cores, wide(warp.block))
        start = _queue_product(cores, subcore, op, now) if op.action == Action.ASYNC_MMA else now
        done_at = synchronise.execute(sim, slot, op, at, start)
        result = cause(done_at, Stall.PIPE if op.pipe == Pipe.TENSOR else Stall.MEMORY)
    scoreboard.reserve(sim, slot, op, result)


@inlined
def _queue_product(cores: Cores, subcore: SubCore, op: Op, now: int) -> int:
    """Give the cycle in which it enters the tensor pipe."""
    start = max(now, subcore.products_done_at)
    subcore.products_done_at = start + op.interval
    has_room_at = subcore.products_done_at - cores.gpu.warpgroup_queue * op.interval
    subcore.pipe_free_at[op.pipe] = has_room_at
    return start


@inlined
def _use_load_store_unit(sim: Sim, slot: int, op: Op, at: int, now: int) -> int:
    warp, words = sim.cores.warps[slot], sim.words[slot]
    if op.action == Action.SHUFFLE:
        return load_store.occupy(sim.memory, wide(warp.sm), now, 1) + wide(op.latency)
    done_at = load_store.access(sim.memory, warp, slot, op, words, at, now)
    if op.action == Action.COPY:
        groups.start(sim.groups[2 * slot + COPIES], done_at)
    return done_at


@inlined
def _charge_stall(cores: Cores, subcore: SubCore, earliest: int, op: Op, now: int) -> None:
    """Idle slots are put down to whatever held back the instruction that ends them."""
    reason = reason_of(earliest)
    if cycle_of(earliest) < now:
        reason = Stall.MEMORY.value if op.pipe == Pipe.MEMORY else Stall.PIPE.value
    cores.counters.stalls[reason] += now - subcore.clock
