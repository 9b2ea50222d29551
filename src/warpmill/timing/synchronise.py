"""The instructions with which warps wait for each other and for asynchronous work."""

from warpmill._core.jit import compiled, inlined
from warpmill.timing import barriers, bulk, coalescer, groups, mbarriers
from warpmill.timing.decode import COPIES, PRODUCTS, UNNAMED
from warpmill.timing.ops import Action, Op
from warpmill.timing.scoreboard import cause
from warpmill.timing.servers import serve
from warpmill.timing.state import (
    FIRST_UNNAMED_BARRIER,
    NAMED_BARRIERS,
    NONE,
    SM_PORTS,
    Port,
    Sim,
    Stall,
    Warp,
)
from warpmill.timing.tables import Ints, wide
from warpmill.traces.kernel import WARP_SIZE
from warpmill.traces.stream import after_instruction, first_value, index_of, mask_of, vector_at

_LONGEST_POLL = 8  # instructions


@compiled
def execute(sim: Sim, slot: int, op: Op, at: int, now: int) -> int:
    """Carry out the instruction at `at`, and give the cycle in which it is complete."""
    warp, words, action = sim.cores.warps[slot], sim.words[slot], op.action
    copies, products = sim.groups[2 * slot + COPIES], sim.groups[2 * slot + PRODUCTS]
    done_at = now + wide(op.latency)
    if action == Action.BARRIER_SYNC or action == Action.BARRIER_ARRIVE:
        _at_barrier(sim, warp, op, words, at, now)
    elif action == Action.FENCE:
        latency = sim.cores.layout.l2_latency if op.bypasses_l1 else sim.cores.gpu.l1_latency
        drained_at = warp.drained_at if op.bypasses_l1 else 0
        warp.earliest = max(warp.earliest, cause(max(now, drained_at) + latency, Stall.MEMORY))
    elif action == Action.ASYNC_MMA:
        groups.start(products, done_at)
        if op.commits:
            groups.commit(products)
    elif action == Action.COMMIT:
        groups.commit(copies)
        done_at = max(done_at, copies.done_at)
    elif action == Action.WAIT_GROUPS and op.number == COPIES:
        until = cause(groups.all_but_done_at(copies, wide(op.count)), Stall.MEMORY)
        warp.earliest = max(warp.earliest, until)
    elif action == Action.WAIT_GROUPS:
        # Accel-Sim's text does not show which product closes a group.
        if products.uncommitted:
            groups.commit(products)
        until = cause(groups.all_but_done_at(products, wide(op.count)), Stall.PIPE)
        warp.earliest = max(warp.earliest, until)
    elif action == Action.BULK_LOAD or action == Action.BULK_STORE:
        _copy_in_bulk(sim, slot, op, at, now)
    else:
        _at_mbarrier(sim, warp, op, words, at, now, copies.done_at * op.follows_copies)
    barriers.break_deadlock(sim.cores, wide(warp.block), now)
    return done_at


@inlined
def _at_barrier(sim: Sim, warp: Warp, op: Op, words: Ints, at: int, now: int) -> None:
    barrier, expected = wide(op.number), wide(op.count)
    if barrier == UNNAMED:
        barrier = _guess_barrier(wide(warp.member), expected)
    if op.number_vector != NONE:
        barrier = first_value(words, at, wide(op.number_vector), 0) % NAMED_BARRIERS
    if op.count_vector != NONE:
        threads = first_value(words, at, wide(op.count_vector), 0)
        # One register can hold both: the name in its low half and the size in its high half.
        expected = (threads >> 16 if op.count_vector == op.number_vector else threads) >> 5 & 63
    if op.action == Action.BARRIER_SYNC:
        barriers.block_on(sim.cores, warp, barrier)
    barriers.arrive(sim.cores, warp, barrier, expected, use_special_unit(sim, warp, now))


@inlined
def use_special_unit(sim: Sim, warp: Warp, now: int) -> int:
    """An SM has one unit for barriers, special registers and indexed constants."""
    port, turn = wide(warp.sm) * SM_PORTS + Port.SPECIAL.value, sim.cores.progress.turn
    return serve(sim.memory.sm_ports, port, turn, now, sim.cores.gpu.special_interval)


@inlined
def _guess_barrier(member: int, warps: int) -> int:
    """A small barrier is taken to join neighbours. Larger ones are told apart by their size."""
    if warps == 1 or warps == 2 or warps == 4:
        return FIRST_UNNAMED_BARRIER + member // warps % 8
    return FIRST_UNNAMED_BARRIER + 8 + warps % 7


@inlined
def _copy_in_bulk(sim: Sim, slot: int, op: Op, at: int, now: int) -> None:
    warp, words = sim.cores.warps[slot], sim.words[slot]
    if not bulk.is_shared(first_value(words, at, wide(op.address_vector), 0)):
        return
    done_at = bulk.copy(sim.memory, wide(warp.sm), op, words, at, now)
    warp.drained_at = max(warp.drained_at, done_at)
    if op.action == Action.BULK_STORE:
        groups.start(sim.groups[2 * slot + COPIES], done_at)
    else:
        number = mbarriers.number_of(first_value(words, at, wide(op.number_vector), 0))
        mbarriers.signal(sim, warp, NONE if op.number_vector == NONE else number, done_at)


@inlined
def _at_mbarrier(
    sim: Sim, warp: Warp, op: Op, words: Ints, at: int, now: int, copied_at: int
) -> None:
    mask, vector = mask_of(words[at]), vector_at(words, at, wide(op.address_vector))
    value = first_value(words, at, wide(op.number_vector), wide(op.number))
    if op.action == Action.MBARRIER_WAIT:
        parity = value if op.number_vector == NONE else value >> 31 & 1
        if not op.never_waits:
            mbarriers.wait(sim, warp, mbarriers.number_of(words[vector + 1]), parity)
        _skip_polls(sim, warp, words, at)
        return
    request = sim.memory.request
    coalescer.expand(request, words, vector, mask)
    for lane in range(WARP_SIZE):
        number = mbarriers.number_of(request.address[lane])
        if mask >> lane & 1 and op.action == Action.MBARRIER_INIT:
            high = first_value(words, at, wide(op.count_vector), 0)
            mbarriers.set_up(sim, warp, number, value, high)
        elif mask >> lane & 1:
            when = max(cause(now, Stall.BARRIER), cause(copied_at, Stall.MEMORY))
            mbarriers.arrive(sim, warp, number, value, op.expects_bytes, when)


@inlined
def _skip_polls(sim: Sim, warp: Warp, words: Ints, poll: int) -> None:
    """Move to the last turn of a loop that only polls. Tracing made it spin, not the kernel."""
    at, length = warp.at, 0
    while at < warp.end and length < _LONGEST_POLL:
        action = sim.ops[index_of(words[at])].action
        if action != Action.COMPUTE and action != Action.MBARRIER_WAIT:
            return
        # The same instruction and lanes, at the same address.
        again = words[at] == words[poll] and words[at + 2] == words[poll + 2]
        at, length = after_instruction(words, at), 0 if again else length + 1
        while again and warp.at < at:
            sim.cores.counters.polls_skipped += 1
            warp.at = after_instruction(words, warp.at)
