"""What L2 holds when a launch starts. Lines that were there before it have stamps below 0."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill._core.jit import compiled, inlined, int64
from warpmill._core.pinned import Pinned
from warpmill.models.parameters import Parameters
from warpmill.timing import bulk, cache, coalescer, dram, l2, load_store
from warpmill.timing.bulk import Bulk
from warpmill.timing.cache import Cache, Line
from warpmill.timing.chip import Chip
from warpmill.timing.coalescer import Request
from warpmill.timing.hardware import ALL_SECTORS, LINE_BITS, SECTOR_BYTES, Modules, Setup
from warpmill.timing.l2 import L2
from warpmill.timing.load_store import Windows
from warpmill.timing.ops import Action, Op, Space
from warpmill.timing.staging import Launch
from warpmill.timing.tables import NONE, Ints, Table, row
from warpmill.traces.history import CHUNK_SECTORS, CHUNK_SHIFT, SIDE, WRITTEN, History
from warpmill.traces.stream import after_instruction, index_of, mask_of, vector_at

_LONG_AGO = -(1 << 29)
_COPY = _LONG_AGO - 1
# A line may be in a history three times, for two places in L2; and sets do not fill evenly.
_REPLAYED_CAPACITIES = 2
_LINES_PER_WORD = 8
_LINES_AHEAD = 8
_REPLAYED_THROUGH = ("l2_replacement", "address_mapping")


def replay(history: History, gpu: Parameters, modules: Modules) -> Table[Line]:
    """L2 after the accesses of a history. Its module keeps the state that they leave."""
    recent_bytes = np.bitwise_count(history.sectors[::-1]).sum(axis=1).cumsum() * SECTOR_BYTES
    rows = int(np.searchsorted(recent_bytes, _REPLAYED_CAPACITIES * gpu.l2_kb * 1024)) + 1
    placing = {place: modules[place] for place in _REPLAYED_THROUGH if place in modules}
    setup = Setup(gpu, placing)
    unit = l2.build(setup, row(Request), lines=None, is_cut=False)
    unit.hooks.access.is_replayed = True
    _replay(Pinned(unit), np.array(history.keys[-rows:]), np.array(history.sectors[-rows:]))
    return for_next_launch(unit.cache)


@compiled
def _replay(pinned: Pinned[L2], keys: Ints, sectors: NDArray[np.uint32]) -> None:
    unit = pinned.state
    for place in range(len(keys)):
        first = (keys[place] >> CHUNK_SHIFT) * (CHUNK_SECTORS // 4)
        partition = (keys[place] & SIDE) % unit.gpu.l2_partitions
        for line in range(CHUNK_SECTORS // 4):
            word = int64(sectors[place, line // _LINES_PER_WORD])
            used = word >> line % _LINES_PER_WORD * 4 & ALL_SECTORS
            if used:
                l2.host_prefetch_sets(unit, partition, first + line + _LINES_AHEAD)
            if used and keys[place] & WRITTEN:
                l2.write(unit, partition, first + line, used, int64(0))
            elif used:
                l2.read(unit, partition, first + line, used, int64(0))


class _Preloading(NamedTuple):
    l2: L2
    windows: Windows
    bulk: Bulk


def preload(chip: Chip, launch: Launch) -> None:
    """Put what the launch will read into L2, as far as it fits."""
    units = Pinned(_Preloading(chip.memory.links.l2, chip.memory.windows, chip.sync.bulk))
    ops = np.array(chip.streams.ops)  # its own, since they count the bulk copies
    for pieces in launch.pieces():
        _preload(units, ops, pieces.words)


@compiled
def _preload(units: Pinned[_Preloading], ops: Table[Op], words: Ints) -> None:
    unit, windows, copies = units.state.l2, units.state.windows, units.state.bulk
    request, at = unit.request, 0
    while at < len(words):
        op, mask = ops[index_of(words[at])], mask_of(words[at])
        if mask and op.action == Action.BULK_LOAD:
            rows, size = bulk.list_rows(copies, op, words, at)
            for start in copies.row_starts[:rows]:
                for tag in range(start >> LINE_BITS, (start + size - 1 >> LINE_BITS) + 1):
                    _preload_line(unit, tag, bulk.sectors_of(tag, start, size))
        elif mask and Action.LOAD <= op.action <= Action.COPY and op.action != Action.STORE:
            vector = vector_at(words, at, int64(op.address_vector))
            if load_store.space_of(windows, op, words[vector + 1]) == Space.GLOBAL:
                coalescer.coalesce(request, words, vector, mask, int64(op.width))
                for place in range(request.lines):
                    _preload_line(unit, request.line[place], request.sectors[place])
        at = after_instruction(words, at)


@inlined
def _preload_line(unit: L2, tag: int, sectors: int) -> None:
    """The other partitions get copies, which give way to any line at its home."""
    home, lines = dram.home_of(unit.dram, tag), unit.cache.lines
    for partition in range(unit.gpu.l2_partitions):
        first, place = l2.first_way(unit.cache, partition, tag), NONE
        for way in range(first, first + unit.cache.ways):
            line = lines[way]
            if line.tag == tag or not line.used:
                place = way
                break
            if partition == home and line.used == _COPY:
                place = way
        if place != NONE:
            line = lines[place]
            cache.claim(line, tag)
            line.valid |= sectors
            line.used = _LONG_AGO if partition == home else _COPY


def for_next_launch(left: Cache) -> Table[Line]:
    """L2 as the next launch finds it: nothing is in flight, and time starts anew."""
    _reset_times(left.lines, left.ways, int(left.stamp.latest))
    return left.lines


@compiled
def _reset_times(lines: Table[Line], ways: int, latest_stamp: int) -> None:
    for first in range(0, len(lines), ways):
        for way in range(first, first + ways):
            line = lines[way]
            if not line.used:
                break
            line.used = -1 - min(cache.unused_for(line, latest_stamp), -_LONG_AGO)
            line.ready_at = line.arriving = 0
