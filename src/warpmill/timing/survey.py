"""What the first blocks' instructions show of bulk copies and mbarriers, ahead of the run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import islice, pairwise
from math import isqrt
from statistics import median_low
from typing import NamedTuple

import numpy as np

from warpmill._core.jit import compiled
from warpmill.timing import bulk
from warpmill.timing.decode import Program
from warpmill.timing.ops import Action, Op, Space
from warpmill.timing.staging import Launch
from warpmill.timing.tables import NONE, Ints, pack
from warpmill.traces.kernel import Kernel
from warpmill.traces.stream import (
    WINDOW_BYTES,
    after_instruction,
    after_vector,
    index_of,
    mask_of,
    vectors_of,
)

_USUAL_TILE = 8192
_MATRIX_BYTES = 128
_LARGEST_CLUSTER = 16
# Of each warp. It bounds the time that a persistent kernel's survey takes.
_MOST_CHUNKS = 16


class _Use(NamedTuple):
    """One execution of an instruction."""

    op: Op
    address: int  # in shared memory
    target: int  # the rank in the cluster of the block that has it; NONE if the lanes differ
    lanes: int
    values: list[int]  # the first lane's, in each vector


def survey(program: Program, launch: Launch, sms: int) -> Program:
    """Give each tensor copy its size, and mark the waits that the model cannot see the end of."""
    if not program.has_bulk_or_mbarriers:
        return program
    ops = [copy(op) if op.action >= Action.BULK_LOAD else op for op in program.ops]
    for op in ops:
        if op.action in (Action.BULK_LOAD, Action.BULK_STORE):
            _assume_sharing(op, launch.kernel, sms)
    uses = _uses(ops, launch, 0)
    loads, stores = uses[Action.BULK_LOAD], uses[Action.BULK_STORE]
    announcements = [use for use in uses[Action.MBARRIER_ARRIVE] if use.op.expects_bytes]

    _size_by_gaps(ops, loads + stores, launch.kernel.shared_bytes)
    _size_by_announcements(loads, announcements)
    _size_by_shared_stores(stores, uses[Action.STORE])

    # Without parities, a wait for a buffer to be emptied looks like one that can never end.
    carry_data = {use.address for use in announcements}
    for_data = {use.op for use in uses[Action.MBARRIER_WAIT] if use.address in carry_data}
    for op in ops:
        if op.action == Action.MBARRIER_WAIT and op.number == op.number_vector == NONE:
            op.never_waits = op not in for_data

    if neighbour := _second_in_cluster(launch.kernel):
        others = _uses(ops, launch, neighbour)
        one_sided = _one_sided(uses[Action.MBARRIER_ARRIVE], others[Action.MBARRIER_ARRIVE])
        for use in uses[Action.MBARRIER_WAIT] + others[Action.MBARRIER_WAIT]:
            use.op.never_waits |= use.address in one_sided
    return program._replace(ops=ops, packed=pack(Op, ops))


def _assume_sharing(op: Op, kernel: Kernel, sms: int) -> None:
    """For a trace that lacks a multicast's receivers, or a tile's coordinates."""
    op.count = min(max(*kernel.cluster, 2), _LARGEST_CLUSTER) if op.count else 1
    row = isqrt(min(kernel.grid_blocks, sms)) if op.action == Action.BULK_LOAD else 1
    op.sharers = max(row // op.count, 1)


def _second_in_cluster(kernel: Kernel) -> int:
    """The linear id of the first cluster's second block, or 0."""
    steps = (1, kernel.grid[0], kernel.grid[0] * kernel.grid[1])
    return next((step for step, size in zip(steps, kernel.cluster, strict=True) if size > 1), 0)


def _one_sided(firsts: list[_Use], seconds: list[_Use]) -> set[int]:
    """The mbarriers at which a block does not get as many arrivals as it sends.

    A cluster's first block hands out work through such barriers, well ahead of the need.
    """
    sent: Counter[int] = Counter()
    for sign, arrivals in ((1, firsts), (-1, seconds)):
        for use in arrivals:
            sent[use.address] += sign * use.lanes
    not_to_first = {use.address for use in firsts + seconds if use.target != 0}
    return {address for address, excess in sent.items() if excess or address not in not_to_first}


def _size_by_gaps(ops: Sequence[Op], copies: list[_Use], shared_bytes: int) -> None:
    """A copy is at most as long as the gap to the next buffer in shared memory."""
    starts = sorted({use.address for use in copies})
    gaps = {start: following - start for start, following in pairwise(starts)}
    usual = median_low(gaps.values()) if gaps else min(_USUAL_TILE, max(shared_bytes, 1))
    seen, receivers = defaultdict(list), {use.op: _receivers(use) for use in copies}
    for use in copies:
        if use.address in gaps:
            seen[use.op].append(gaps[use.address])
    for op in ops:
        if op.action in (Action.BULK_LOAD, Action.BULK_STORE):
            size = min(seen[op], default=usual) // receivers.get(op, 1)
            op.width = min(size, bulk.LARGEST_TILE)


def _size_by_announcements(loads: list[_Use], announcements: list[_Use]) -> None:
    """The loads that signal an mbarrier share the bytes that it is told to expect."""
    announced: Counter[int] = Counter()
    guessed: Counter[int] = Counter()
    for use in announcements:
        if use.op.count_vector != NONE:
            announced[use.address] += use.values[use.op.count_vector] * use.lanes
    signalling = [use for use in loads if use.op.number_vector != NONE]
    barriers = [(use, use.values[use.op.number_vector] % WINDOW_BYTES) for use in signalling]
    for use, barrier in barriers:
        guessed[barrier] += use.op.width * _receivers(use)
    sizes = defaultdict(list)
    for use, barrier in barriers:
        if announced[barrier] > 0 and guessed[barrier]:
            sizes[use.op].append(use.op.width * announced[barrier] // guessed[barrier])
    for op, each in sizes.items():
        op.width = min(median_low(each), bulk.LARGEST_TILE)


def _size_by_shared_stores(stores: list[_Use], shared_stores: list[_Use]) -> None:
    """Bulk stores move what the block has put into their buffers."""
    if not stores:
        return
    first = min(use.address for use in stores)
    end = max(use.address + use.op.width for use in stores)
    written = sum(
        use.op.count * _MATRIX_BYTES if use.op.is_matrix else use.op.width * use.lanes
        for use in shared_stores
        if first <= use.address < max(end, first + bulk.LARGEST_TILE * use.op.is_matrix)
    )
    if written >= _MATRIX_BYTES * len(stores):
        for use in stores:
            use.op.width = min(written // len(stores), bulk.LARGEST_TILE)


def _receivers(use: _Use) -> int:
    vector = use.op.multicast_vector
    ranks = 0 if vector == NONE else use.values[vector] >> 16 & 0xFFFF
    return ranks.bit_count() or use.op.count


def _uses(ops: Sequence[Op], launch: Launch, block: int) -> dict[int, list[_Use]]:
    """By action."""
    has_stores = any(op.action == Action.BULK_STORE for op in ops)
    wanted = np.array(
        [
            op.action >= Action.BULK_LOAD
            or (has_stores and op.action == Action.STORE and op.space == Space.SHARED)
            for op in ops
        ],
        np.int64,
    )
    uses: dict[int, list[_Use]] = defaultdict(list)
    for words in _chunks_of(launch, block):
        found = np.empty_like(words)
        numbers = iter(found[: _gather(words, wanted, found)].tolist())
        for head in numbers:
            op, vectors = ops[index_of(head)], list(islice(numbers, 2 * vectors_of(head)))
            strides, values = vectors[::2], vectors[1::2]
            if op.address_vector == NONE:
                uses[op.action].append(_Use(op, 0, NONE, 1, values))
            elif op.address_vector < len(values) and bulk.is_shared(values[op.address_vector]):
                target, address = divmod(values[op.address_vector], WINDOW_BYTES)
                target = NONE if strides[op.address_vector] else target
                uses[op.action].append(_Use(op, address, target, mask_of(head).bit_count(), values))
    return uses


def _chunks_of(launch: Launch, block: int) -> Iterator[Ints]:
    warps = (
        (words[start[warp] : start[warp + 1]], int(next_chunk[warp]), int(chunks_left[warp]))
        for (_, start, words), next_chunk, chunks_left in launch.openings(block)
        for warp in range(len(chunks_left))
    )
    for first_chunk, following, left in islice(warps, launch.kernel.warps_per_block):
        yield first_chunk
        yield from map(launch.sequel, range(following, following + min(left, _MOST_CHUNKS)))


@compiled
def _gather(words: Ints, wanted: Ints, found: Ints) -> int:
    """Copy the wanted instructions, with each vector's stride and first value. Give the length."""
    at = end = 0
    while at < len(words):
        head, following = words[at], after_instruction(words, at)
        if wanted[index_of(head)] and mask_of(head):
            found[end] = head
            at, end = at + 1, end + 1
            while at < following:
                found[end], found[end + 1] = words[at], words[at + 1]
                at, end = after_vector(words, at, mask_of(head)), end + 2
        at = following
    return end
