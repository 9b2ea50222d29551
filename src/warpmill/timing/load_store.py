"""An SM's load-store unit. It takes a cycle for each line, or each wavefront of shared memory."""

from typing import NamedTuple

import numpy as np

from warpmill._core.jit import inlined, int64
from warpmill.timing import banks, coalescer, interconnect, l1, l2
from warpmill.timing.banks import Banks
from warpmill.timing.cache import Line
from warpmill.timing.coalescer import Request
from warpmill.timing.hardware import ALL_SECTORS, Hardware, Setup
from warpmill.timing.interconnect import Interconnect
from warpmill.timing.l1 import L1
from warpmill.timing.ops import Action, Op, Space
from warpmill.timing.servers import Time, serve
from warpmill.timing.tables import Floats, Ints, Table, row
from warpmill.timing.warps import Warp
from warpmill.traces.kernel import Kernel
from warpmill.traces.stream import SCATTERED, WINDOW_BYTES, count_lanes, mask_of, vectors_of

# In place of a vector's stride, where `staging.py` has replaced the addresses.
WAVEFRONTS, LINES = SCATTERED + 1, SCATTERED + 2


class Counters:
    load_store_cycles: int  # for which an SM's unit is busy


class Windows(NamedTuple):
    """Where the generic addresses begin that stand for each space; 0 if unknown."""

    shared: int
    local: int


class Memory(NamedTuple):
    """Every SM's load-store unit, and all that is behind them."""

    gpu: Hardware
    time: Time
    counters: Counters
    request: Request
    windows: Windows
    units: Floats  # when each falls free
    banks: Banks
    l1: L1
    links: Interconnect


def build(
    setup: Setup, kernel: Kernel, sms: int, l1_bytes: int, lines: Table[Line] | None, is_cut: bool
) -> Memory:
    """`lines` are what L2 starts with."""
    request = row(Request)
    last_level = l2.build(setup, request, lines, is_cut)
    return Memory(
        setup.gpu,
        setup.time,
        setup.counters.add(Counters),
        request,
        Windows(_signed(kernel.shared_base), _signed(kernel.local_base)),
        np.zeros(sms),
        banks.build(setup, request),
        l1.build(setup, sms, l1_bytes, request, last_level.cache.stamp),
        interconnect.build(setup, sms, last_level),
    )


def _signed(address: int) -> int:
    return (address + (1 << 63)) % (1 << 64) - (1 << 63)


@inlined
def occupy(memory: Memory, sm: int, now: int, cycles: int) -> int:
    """Queue for the unit, and give the first of the cycles."""
    memory.counters.load_store_cycles += cycles
    return serve(memory.units, sm, memory.time.turn, now, float(cycles))


@inlined
def accepts_at(memory: Memory, sm: int) -> int:
    """When the unit's backlog is short enough for it to take another instruction."""
    return int64(memory.units[sm]) - memory.gpu.load_store_queue_cycles


@inlined
def access(memory: Memory, warp: Warp, slot: int, op: Op, words: Ints, head: int, now: int) -> int:
    """Carry out the staged access at `head`, and give when it is complete."""
    request, sm, at, mask = memory.request, int64(warp.sm), head + 1, mask_of(words[head])
    if words[at] == WAVEFRONTS:
        cycles, conflicts = int64(words[at + 1]) >> 8 & 0xFF, words[at + 1] & 0xFF
        memory.banks.counters.shared_bank_conflicts += conflicts
        if op.action == Action.ATOMIC:
            cycles *= 2  # a read and a write
        return occupy(memory, sm, now, cycles) + cycles - 1 + memory.gpu.shared_latency
    is_local = words[at] != LINES and space_of(memory.windows, op, words[at + 1]) == Space.LOCAL
    if words[at] == LINES:
        request.lines = vectors_of(words[head]) - 1
        for place in range(request.lines):
            word = words[at + 1 + place]
            request.line[place], request.sectors[place] = word >> 4, word & ALL_SECTORS
    elif is_local:
        coalescer.coalesce_local(request, words, at, mask, int64(op.width), slot)
    else:
        coalescer.coalesce(request, words, at, mask, int64(op.width))
    request.fetch_bytes = op.fetch_bytes
    start = occupy(memory, sm, now, request.lines)
    if op.action == Action.LOAD or op.action == Action.COPY:
        return l1.read(memory.l1, memory.links, sm, is_local, op, start)
    turns = coalescer.most_at_one_address(words, at, mask) if op.action == Action.ATOMIC else 0
    size = count_lanes(mask) * op.width
    done_at = l1.write(memory.l1, memory.links, sm, is_local, size, turns, start)
    taken_at = done_at - memory.links.l2.timing.latency if turns else done_at
    warp.drained_at = max(warp.drained_at, taken_at)
    return done_at if turns else start


@inlined
def space_of(windows: Windows, op: Op, address: int) -> int:
    if op.space != Space.GENERIC:
        return int64(op.space)
    if windows.shared and 0 <= address - windows.shared < WINDOW_BYTES:
        return Space.SHARED.value
    if windows.local and 0 <= address - windows.local < WINDOW_BYTES:
        return Space.LOCAL.value
    return Space.GLOBAL.value
