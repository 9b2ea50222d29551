"""What L2 holds when a launch starts. Lines that were there before it have stamps below 0."""

import numpy as np
from numpy.typing import NDArray

from warpmill._core.jit import compiled, inlined
from warpmill.timing import bulk, cache, coalescer, dram, l2, load_store
from warpmill.timing.build import build_idle_memory
from warpmill.timing.hardware import ALL_SECTORS, LINE_BITS, SECTOR_BYTES, Hardware
from warpmill.timing.ops import Action, Op, Space
from warpmill.timing.state import NONE, Line, Memory
from warpmill.timing.tables import Ints, Table, wide
from warpmill.traces.history import CHUNK_SECTORS, CHUNK_SHIFT, SIDE, WRITTEN, History
from warpmill.traces.stream import after_instruction, index_of, mask_of, vector_at

_LONG_AGO = -(1 << 29)
_COPY = _LONG_AGO - 1
# A line may be in a history three times, for two places in L2; and sets do not fill evenly.
_REPLAYED_CAPACITIES = 2
_LINES_PER_WORD = 8


def replay(history: History, gpu: Hardware) -> Table[Line]:
    """L2 after the accesses of a history."""
    recent_bytes = np.bitwise_count(history.sectors[::-1]).sum(axis=1).cumsum() * SECTOR_BYTES
    rows = int(np.searchsorted(recent_bytes, _REPLAYED_CAPACITIES * gpu.l2_kb * 1024)) + 1
    memory = build_idle_memory(gpu)
    _access(memory, np.array(history.keys[-rows:]), np.array(history.sectors[-rows:]))
    settle(memory.l2, gpu.l2_ways, int(memory.progress.cache_accesses))
    return memory.l2


@compiled
def _access(memory: Memory, keys: Ints, sectors: NDArray[np.uint32]) -> None:
    for row in range(len(keys)):
        first = (keys[row] >> CHUNK_SHIFT) * (CHUNK_SECTORS // 4)
        partition = (keys[row] & SIDE) % memory.gpu.l2_partitions
        for line in range(CHUNK_SECTORS // 4):
            word = wide(sectors[row, line // _LINES_PER_WORD])
            used = word >> line % _LINES_PER_WORD * 4 & ALL_SECTORS
            if used and keys[row] & WRITTEN:
                l2.write(memory, partition, first + line, used, 0)
            elif used:
                l2.read(memory, partition, first + line, used, 0)


@compiled
def preload(memory: Memory, ops: Table[Op], words: Ints) -> None:
    """Put what these instructions read into L2, as far as it fits."""
    request, at = memory.request, 0
    while at < len(words):
        op, mask = ops[index_of(words[at])], mask_of(words[at])
        if mask and op.action == Action.BULK_LOAD:
            rows, size = bulk.list_rows(memory, op, words, at)
            for start in memory.row_starts[:rows]:
                for tag in range(start >> LINE_BITS, (start + size - 1 >> LINE_BITS) + 1):
                    _offer(memory, tag, bulk.sectors_of(tag, start, size))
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
            if line.tag == tag or not line.used:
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
            if not line.used:
                break
            line.used = -1 - min(cache.unused_for(line, accesses), -_LONG_AGO)
            line.ready_at = line.arriving = 0
