"""What L2 holds when a launch starts. Lines that were there before it have stamps below 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill.jit import compiled, inlined
from warpmill.timing import bulk, cache, coalescer, dram, l2, load_store
from warpmill.timing.hardware import ALL_SECTORS
from warpmill.timing.state import NONE, Action, Line, Memory, Op, Space
from warpmill.timing.tables import Ints, Table, wide
from warpmill.traces.stream import after_instruction, index_of, mask_of, vector_at

_LONG_AGO = -(1 << 30)
_COPY = _LONG_AGO - 1
# Lines above any that a trace can name.
_UNTRACED_LINES = 1 << 60


@compiled
def preload(memory: Memory, ops: Table[Op], words: Ints) -> None:
    """Put what these instructions read into L2, as far as it fits."""
    request, at = memory.request, 0
    while at < len(words):
        op, mask = ops[index_of(words[at])], mask_of(words[at])
        if mask and op.action == Action.BULK_LOAD:
            first, lines = bulk.lines_of(op, words, at)
            for tag in range(first, first + lines):
                _offer(memory, tag, ALL_SECTORS)
        elif mask and Action.LOAD <= op.action <= Action.COPY and op.action != Action.STORE:
            vector = vector_at(words, at, wide(op.address_vector))
            if load_store.space_of(memory.layout, op, words[vector + 1]) == Space.GLOBAL:
                coalescer.coalesce(request, words, vector, mask, wide(op.width))
                for place in range(request.lines):
                    _offer(memory, request.line[place], request.sectors[place])
        at = after_instruction(words, at)


@inlined
def _offer(memory: Memory, tag: int, sectors: int) -> None:
    """The other partitions get copies, which give way to any line at its home."""
    home = dram.owner(tag, memory.gpu.l2_partitions)
    for partition in range(memory.gpu.l2_partitions):
        first, place = l2.first_way(memory, partition, tag), NONE
        for way in range(first, first + memory.gpu.l2_ways):
            line = memory.l2[way]
            if line.tag == tag or not line.valid:
                place = way
                break
            if partition == home and line.used == _COPY:
                place = way
        if place != NONE:
            line = memory.l2[place]
            cache.claim(line, tag)
            line.valid |= sectors
            line.used = _LONG_AGO if partition == home else _COPY


@compiled
def settle(lines: Table[Line], ways: int, accesses: int) -> None:
    """Leave L2 as the next launch finds it: nothing is in flight, and time starts anew."""
    for first in range(0, len(lines), ways):
        for way in range(first, first + ways):
            line = lines[way]
            if not line.valid:
                break
            line.used = -min(cache.unused_for(line, accesses), -_LONG_AGO)
            line.ready_at = line.arriving = 0


def dirt(lines: Table[Line]) -> NDArray[Any]:
    """The dirty sectors of each line that the last launch used."""
    fields = np.asarray(lines)
    dirty: NDArray[Any] = fields["dirty"][fields["used"] > 0]
    return dirty


def crowd(lines: Table[Line], ways: int, share: float, dirty: NDArray[Any]) -> None:
    """Give `share` of L2 to the lines of untraced blocks, which are as dirty as `dirty`.

    The traced blocks then overflow L2 as early in their run as the whole grid does in its own.
    They can still evict these lines, so they lose no room for the data that they reuse.
    """
    if not len(dirty):
        return
    sets = np.asarray(lines).reshape(-1, ways)
    taken = np.diff(np.floor(np.arange(len(sets) + 1) * share * ways))
    # Empty ways come first and in order, as `cache.find` expects; then the least recently used.
    order = np.argsort(np.where(sets["valid"], sets["used"], _COPY - 1), axis=1, kind="stable")
    rows, ranks = np.nonzero(np.arange(ways) < taken[:, None])
    places = rows, order[rows, ranks]
    sets[places] = np.zeros(1, sets.dtype)
    sets["tag"][places] = _UNTRACED_LINES + rows * ways + places[1]
    sets["valid"][places] = ALL_SECTORS
    sets["dirty"][places] = np.random.default_rng(0).choice(dirty, len(rows))
