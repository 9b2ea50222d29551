"""Copying a chunk of a warp's stream into the model, and counting its instructions.

A trace comes in chunks (its `Pieces`), so that only one of each resident warp is in memory.
Bank conflicts and coalescing do not depend on timing, so they are worked out here, while the
chunk is in the host's cache, and take the place of the addresses. A staged instruction is:

    one that synchronises   as in the trace
    an access               a head that counts words in place of vectors, then one of
                              WAVEFRONTS, cycles << 8 | conflicts
                              LINES, line << 4 | sectors, ...
                              its vector of addresses
    any other               a head alone
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from warpmill._core.jit import inlined, int64, not_inlined
from warpmill.timing import arithmetic, banks, coalescer, load_store
from warpmill.timing.hardware import Setup
from warpmill.timing.load_store import LINES, WAVEFRONTS, Memory
from warpmill.timing.ops import Action, Op, Space
from warpmill.timing.tables import NONE, Ints, Table
from warpmill.timing.warps import Cores, count_for
from warpmill.traces.kernel import Counts, Instruction, Kernel
from warpmill.traces.stream import (
    PIECE_WORDS,
    SCATTERED,
    Openings,
    Pieces,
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


class Launch(Protocol):
    """What the model needs of a trace."""

    @property
    def kernel(self) -> Kernel: ...

    @property
    def counts(self) -> Counts: ...

    @property
    def code(self) -> tuple[Instruction, ...]: ...

    def openings(self, first_block: int = 0) -> Iterator[Openings]: ...

    def sequel(self, number: int) -> Ints: ...

    def pieces(self) -> Iterator[Pieces]: ...


class Counters:
    warp_instructions: int
    thread_instructions: int
    vector_flops: int
    tensor_flops: int
    tensor_cycles: int  # for which a sub-core's tensor pipe is busy
    register_accesses: int  # by a lane
    shared_wavefronts: int


COUNTERS = {*Counters.__annotations__, *arithmetic.KINDS}


class Streams(NamedTuple):
    counters: Counters
    operations: Ints  # counters too, by `Op.kind`
    ops: Table[Op]
    words: Ints  # [warp, word]: a chunk of each warp's stream


def build(setup: Setup, warps: int, ops: Table[Op]) -> Streams:
    counters, operations = setup.counters.add(Counters), setup.counters.add_array(arithmetic.KINDS)
    return Streams(counters, operations, np.array(ops), np.zeros((warps, 0), np.int64))


def make_room(streams: Streams, frame: Openings) -> Streams:
    """Rows are as short as the chunks allow, which keeps short warps in the host's caches."""
    longest = PIECE_WORDS if frame.sequels.any() else int(np.diff(frame.pieces.start).max())
    warps, room = streams.words.shape
    if longest <= room:
        return streams
    # An odd number of the host's cache lines, or all warps would compete for a few of its sets.
    words = np.zeros((warps, (min(longest * 5 // 4, PIECE_WORDS) // 8 + 1 | 1) * 8), np.int64)
    words[:, :room] = streams.words
    return streams._replace(words=words)


@not_inlined
def stage(streams: Streams, cores: Cores, memory: Memory, slot: int, chunk: Ints) -> None:
    staged, counters, warp = streams.words[slot], streams.counters, cores.warps[slot]
    count_for(cores, warp)
    at = end = 0
    while at < len(chunk):
        head = chunk[at]
        op, mask = streams.ops[index_of(head)], mask_of(head)
        op.executed += 1
        counters.warp_instructions += 1
        counters.thread_instructions += count_lanes(mask)
        counters.vector_flops += count_lanes(mask) * op.lane_flops
        counters.register_accesses += count_lanes(mask) * op.registers
        streams.operations[op.kind] += count_lanes(mask) * op.operations
        if op.wavefronts and mask:
            counters.shared_wavefronts += op.wavefronts
        if op.tensor_flops and mask:
            counters.tensor_flops += op.tensor_flops
            counters.tensor_cycles += op.interval
        if not vectors_of(head):
            staged[end] = head
            at, end = at + 1, end + 1
            continue
        following, length = after_instruction(chunk, at), 0
        if op.action > Action.SHUFFLE:
            end += _copy(chunk[at:following], staged[end:])
        else:
            if Action.LOAD <= op.action <= Action.COPY:
                source, target = (
                    chunk[vector_at(chunk, at, int64(op.address_vector)) :],
                    staged[end + 1 :],
                )
                if op.readers_vector != NONE:
                    readers = first_value(chunk, at, int64(op.readers_vector), 0) & mask
                    _keep_lanes(source, mask, readers, target)
                    source, mask = target, readers
                length = _stage_access(memory, op, source, mask, target) if mask else 0
                if length and target[0] == WAVEFRONTS:
                    counters.shared_wavefronts += target[1] >> 8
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
    space = load_store.space_of(memory.windows, op, vector[1])
    if space == Space.SHARED:
        cycles, conflicts = banks.wavefronts(memory.banks, op, vector, 0, mask)
        target[0], target[1] = WAVEFRONTS, cycles << 8 | conflicts
        return 2
    if vector[0] != SCATTERED or space == Space.LOCAL or op.action == Action.ATOMIC:
        return _copy(vector[: after_vector(vector, 0, mask)], target)
    request = memory.request
    coalescer.coalesce(request, vector, 0, mask, int64(op.width))
    target[0] = LINES
    for place in range(request.lines):
        target[1 + place] = request.line[place] << 4 | request.sectors[place]
    return 1 + request.lines


@inlined
def _copy(source: Ints, target: Ints) -> int:
    for word in range(len(source)):
        target[word] = source[word]
    return len(source)
