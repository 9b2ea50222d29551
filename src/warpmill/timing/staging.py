"""Copying a piece of a warp's stream into the model, and counting its instructions.

Bank conflicts and coalescing do not depend on timing, so they are worked out here, while the
piece is in the host's cache, and take the place of the addresses. A staged instruction is:

    one that synchronises   as in the trace
    an access               a head that counts words in place of vectors, then one of
                              WAVEFRONTS, cycles << 8 | conflicts
                              LINES, line << 4 | sectors, ...
                              its vector of addresses
    any other               a head alone
"""

from warpmill._core.jit import compiled, inlined
from warpmill.timing import banks, coalescer, load_store, weighing
from warpmill.timing.load_store import LINES, WAVEFRONTS
from warpmill.timing.ops import Action, Op, Space
from warpmill.timing.state import NONE, Memory, Sim
from warpmill.timing.tables import Ints, wide
from warpmill.traces.stream import (
    SCATTERED,
    after_instruction,
    after_vector,
    count_lanes,
    first_lane,
    first_value,
    head_word,
    index_of,
    mask_of,
    vector_at,
    vectors_of,
)


@compiled
def stage(sim: Sim, slot: int, piece: Ints) -> None:
    staged, counters = sim.words[slot], sim.cores.counters
    warp = sim.cores.warps[slot]
    weighing.count_for(sim.cores, wide(warp.block))
    at = end = 0
    while at < len(piece):
        head = piece[at]
        op, mask = sim.ops[index_of(head)], mask_of(head)
        op.executed += 1
        counters.warp_instructions += 1
        counters.thread_instructions += count_lanes(mask)
        if not vectors_of(head):
            staged[end] = head
            at, end = at + 1, end + 1
            continue
        following, length = after_instruction(piece, at), 0
        if op.action > Action.SHUFFLE:
            end += _copy(piece[at:following], staged[end:])
        else:
            if Action.LOAD <= op.action <= Action.COPY:
                source, target = (
                    piece[vector_at(piece, at, wide(op.address_vector)) :],
                    staged[end + 1 :],
                )
                if op.readers_vector != NONE:
                    readers = first_value(piece, at, wide(op.readers_vector), 0) & mask
                    _keep_lanes(source, mask, readers, target)
                    source, mask = target, readers
                length = _stage_access(sim.memory, op, source, mask, target) if mask else 0
            staged[end] = head_word(index_of(head), mask, length)
            end += 1 + length
        at = following
    warp.at, warp.end = 0, end


@inlined
def after_staged(op: Op, words: Ints, at: int) -> int:
    if op.action > Action.SHUFFLE:
        return after_instruction(words, at)
    return at + 1 + vectors_of(words[at])


@inlined
def _keep_lanes(vector: Ints, mask: int, kept: int, target: Ints) -> None:
    target[0] = vector[0]
    if vector[0] != SCATTERED:
        target[1] = vector[1] + vector[0] * (first_lane(kept) - first_lane(mask))
        return
    length = 1
    for place in range(1, 1 + count_lanes(mask)):
        if kept & mask & -mask:
            target[length], length = vector[place], length + 1
        mask &= mask - 1


@inlined
def _stage_access(memory: Memory, op: Op, vector: Ints, mask: int, target: Ints) -> int:
    """Give the number of words written, which is at most the vector's own."""
    space = load_store.space_of(memory.layout, op, vector[1])
    if space == Space.SHARED:
        cycles, conflicts = banks.wavefronts(memory, op, vector, 0, mask)
        target[0], target[1] = WAVEFRONTS, cycles << 8 | conflicts
        return 2
    if vector[0] != SCATTERED or space == Space.LOCAL or op.action == Action.ATOMIC:
        return _copy(vector[: after_vector(vector, 0, mask)], target)
    request = memory.request
    coalescer.coalesce(request, vector, 0, mask, wide(op.width))
    target[0] = LINES
    for place in range(request.lines):
        target[1 + place] = request.line[place] << 4 | request.sectors[place]
    return 1 + request.lines


@inlined
def _copy(source: Ints, target: Ints) -> int:
    for word in range(len(source)):
        target[word] = source[word]
    return len(source)
