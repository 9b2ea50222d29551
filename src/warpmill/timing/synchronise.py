"""The instructions with which warps wait for each other and for asynchronous work."""

from typing import NamedTuple

import numpy as np

from warpmill._core.jit import inlined, int64
from warpmill.timing import barriers, bulk, coalescer, groups, l2, mbarriers, tensor_memory, warps
from warpmill.timing.barriers import NAMED_BARRIERS, UNNAMED, Barriers
from warpmill.timing.bulk import Bulk
from warpmill.timing.coalescer import Request
from warpmill.timing.decode import Program
from warpmill.timing.groups import COPIES, PRODUCTS, Groups
from warpmill.timing.hardware import Setup
from warpmill.timing.interconnect import Interconnect
from warpmill.timing.mbarriers import Mbarriers
from warpmill.timing.ops import Action, Op
from warpmill.timing.scoreboard import Stall, cause
from warpmill.timing.servers import serve
from warpmill.timing.staging import Streams
from warpmill.timing.tables import NONE, Floats, Ints, Table
from warpmill.timing.tensor_memory import TensorCores
from warpmill.timing.warps import Cores, Layout, Warp
from warpmill.traces.kernel import WARP_SIZE
from warpmill.traces.stream import (
    after_instruction,
    count_lanes,
    first_value,
    index_of,
    mask_of,
    vector_at,
)

_LONGEST_POLL = 8  # instructions


class Counters:
    polls_skipped: int  # instructions, which are counted but take no issue slot


class Sync(NamedTuple):
    counters: Counters
    special_units: Floats  # when each SM's falls free
    barriers: Barriers
    mbarriers: Mbarriers
    groups: Table[Groups]
    bulk: Bulk
    tensor_cores: TensorCores


def build(setup: Setup, layout: Layout, program: Program, l2_timing: l2.Timing) -> Sync:
    blocks, slots = layout.sms * layout.blocks_per_sm, warps.count_slots(setup.parameters, layout)
    return Sync(
        setup.counters.add(Counters),
        np.zeros(layout.sms),
        barriers.build(setup, blocks),
        mbarriers.build(blocks if program.has_bulk_or_mbarriers else 0, slots, l2_timing),
        groups.build(slots),
        bulk.build(program.tensor_copies),
        tensor_memory.build(setup, layout.sms),
    )


@inlined
def execute(
    sync: Sync, cores: Cores, streams: Streams, links: Interconnect, slot: int, at: int, now: int
) -> int:
    """Carry out the instruction at `at`, and give the cycle in which it is complete."""
    warp, words = cores.warps[slot], streams.words[slot]
    op = streams.ops[index_of(words[at])]
    copies = groups.of_warp(sync.groups, slot, COPIES)
    products = groups.of_warp(sync.groups, slot, PRODUCTS)
    action, done_at = op.action, now + int64(op.latency)
    if action == Action.BARRIER_SYNC or action == Action.BARRIER_ARRIVE:
        _at_barrier(sync, cores, warp, op, words, at, now)
    elif action == Action.FENCE:
        latency = links.l2.timing.latency if op.bypasses_l1 else cores.gpu.l1_latency
        drained_at = warp.drained_at if op.bypasses_l1 else 0
        warp.earliest = max(warp.earliest, cause(max(now, drained_at) + latency, Stall.MEMORY))
    elif action == Action.ASYNC_MMA:
        groups.start(products, done_at)
        if op.commits:
            groups.commit(products)
    elif action == Action.TENSOR_MEMORY_MMA:
        descriptor = first_value(words, at, int64(op.number_vector), 0)
        unit = sync.tensor_cores
        groups.start(products, tensor_memory.multiply(unit, streams, warp, op, descriptor, now))
    elif action == Action.COMMIT:
        groups.commit(copies)
        done_at = max(done_at, copies.done_at)
    elif action == Action.WAIT_GROUPS and op.number == COPIES:
        until = cause(groups.all_but_done_at(copies, int64(op.count)), Stall.MEMORY)
        warp.earliest = max(warp.earliest, until)
    elif action == Action.WAIT_GROUPS:
        # Accel-Sim's text does not show which product closes a group.
        if products.uncommitted:
            groups.commit(products)
        until = cause(groups.all_but_done_at(products, int64(op.count)), Stall.PIPE)
        warp.earliest = max(warp.earliest, until)
    elif action == Action.BULK_LOAD or action == Action.BULK_STORE:
        _copy_in_bulk(sync, cores, links, slot, op, words, at, now)
    elif action == Action.MBARRIER_WAIT:
        _wait_at_mbarrier(sync.mbarriers, cores, warp, op, words, at)
        _skip_polls(sync.counters, streams.ops, warp, words, at)
    else:
        copied = cause(copies.done_at * op.follows_copies, Stall.MEMORY)
        multiplied = cause(products.done_at * op.follows_products, Stall.PIPE)
        when = max(cause(now, Stall.BARRIER), copied, multiplied)
        _update_mbarriers(sync.mbarriers, cores, links.l2.request, slot, op, words, at, when)
    barriers.break_deadlock(sync.barriers, cores, int64(warp.block), now)
    return done_at


@inlined
def _at_barrier(
    sync: Sync, cores: Cores, warp: Warp, op: Op, words: Ints, at: int, now: int
) -> None:
    barrier, expected = int64(op.number), int64(op.count)
    if barrier == UNNAMED:
        barrier = barriers.guess_barrier(warp, expected)
    if op.number_vector != NONE:
        barrier = first_value(words, at, int64(op.number_vector), 0) % NAMED_BARRIERS
    if op.count_vector != NONE:
        threads = first_value(words, at, int64(op.count_vector), 0)
        # One register can hold both: the name in its low half and the size in its high half.
        expected = (threads >> 16 if op.count_vector == op.number_vector else threads) >> 5 & 63
    if op.action == Action.BARRIER_SYNC:
        warps.block_on(cores, warp, barrier)
    start = use_special_unit(sync, cores, warp, now)
    barriers.arrive(sync.barriers, cores, int64(warp.block), barrier, expected, start)


@inlined
def use_special_unit(sync: Sync, cores: Cores, warp: Warp, now: int) -> int:
    """An SM has one unit for barriers, special registers and indexed constants."""
    cycles = cores.gpu.special_interval
    return serve(sync.special_units, int64(warp.sm), cores.time.turn, now, cycles)


@inlined
def _copy_in_bulk(
    sync: Sync, cores: Cores, links: Interconnect, slot: int, op: Op, words: Ints, at: int, now: int
) -> None:
    if not bulk.is_shared(first_value(words, at, int64(op.address_vector), 0)):
        return
    warp = cores.warps[slot]
    done_at = bulk.copy(sync.bulk, links, int64(warp.sm), op, words, at, now)
    warp.drained_at = max(warp.drained_at, done_at)
    if op.action == Action.BULK_STORE:
        groups.start(groups.of_warp(sync.groups, slot, COPIES), done_at)
    else:
        address = first_value(words, at, int64(op.number_vector), 0)
        number = NONE if op.number_vector == NONE else mbarriers.number_of(address)
        mbarriers.signal(sync.mbarriers, cores, slot, number, done_at)


@inlined
def _wait_at_mbarrier(
    unit: Mbarriers, cores: Cores, warp: Warp, op: Op, words: Ints, at: int
) -> None:
    if not op.never_waits:
        address = words[vector_at(words, at, int64(op.address_vector)) + 1]
        value = first_value(words, at, int64(op.number_vector), int64(op.number))
        parity = value if op.number_vector == NONE else value >> 31 & 1
        mbarriers.wait(unit, cores, warp, mbarriers.number_of(address), parity)


@inlined
def _update_mbarriers(
    unit: Mbarriers,
    cores: Cores,
    request: Request,
    slot: int,
    op: Op,
    words: Ints,
    at: int,
    when: int,
) -> None:
    """Each active lane sets one up, or arrives at one."""
    mask = mask_of(words[at])
    value = first_value(words, at, int64(op.number_vector), int64(op.number))
    coalescer.expand(request, words, vector_at(words, at, int64(op.address_vector)), mask)
    if op.follows_products:
        # The warp arrives once, at each block that receives it.
        receivers = first_value(words, at, int64(op.multicast_vector), 1)
        mask, value = mask & -mask, count_lanes(receivers & 0xFFFF)
    for lane in range(WARP_SIZE):
        number = mbarriers.number_of(request.address[lane])
        if mask >> lane & 1 and op.action == Action.MBARRIER_INIT:
            high = first_value(words, at, int64(op.count_vector), 0)
            mbarriers.set_up(unit, cores.warps[slot], number, value, high)
        elif mask >> lane & 1:
            mbarriers.arrive(unit, cores, slot, number, value, op.expects_bytes, when)


@inlined
def _skip_polls(counters: Counters, ops: Table[Op], warp: Warp, words: Ints, poll: int) -> None:
    """Move to the last turn of a loop that only polls. Tracing made it spin, not the kernel."""
    at, length = warp.at, 0
    while at < warp.end and length < _LONGEST_POLL:
        action = ops[index_of(words[at])].action
        if action != Action.COMPUTE and action != Action.MBARRIER_WAIT:
            return
        # The same instruction and lanes, at the same address.
        again = words[at] == words[poll] and words[at + 2] == words[poll + 2]
        at, length = after_instruction(words, at), 0 if again else length + 1
        while again and warp.at < at:
            counters.polls_skipped += 1
            warp.at = after_instruction(words, warp.at)
