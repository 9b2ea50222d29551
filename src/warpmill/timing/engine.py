"""The main loop, and the Python around it that feeds it a trace chunk by chunk."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from warpmill._core.jit import compiled, host_prefetch, inlined, not_inlined
from warpmill._core.pinned import Pinned
from warpmill.models.parameters import Parameters
from warpmill.timing import cache_hooks, cache_starts, clock, dispatcher, dram, staging, subcore
from warpmill.timing.cache import Cache, Line
from warpmill.timing.chip import Chip, build
from warpmill.timing.decode import Program, decode
from warpmill.timing.dispatcher import Residency
from warpmill.timing.hardware import Modules, Setup
from warpmill.timing.ledger import Ledger
from warpmill.timing.occupancy import occupancy
from warpmill.timing.scoreboard import NEVER, cycle_of
from warpmill.timing.staging import Launch
from warpmill.timing.steady_state import SteadyState
from warpmill.timing.survey import survey
from warpmill.timing.tables import NONE, Floats, Ints, Table, row
from warpmill.traces.stream import Openings

# Units run ahead of each other, which keeps their state in the host's caches. They meet only in
# queues, which allow for it (servers.py), and across latencies that are longer: SMs in L2, and
# the sub-cores of one SM at barriers.
QUANTUM = 64
TURN = 16
# Python sees Ctrl-C only between calls of the compiled loop.
_CYCLES_PER_CALL = 512 * QUANTUM
_WORDS_PER_HOST_LINE = 8


class Run(NamedTuple):
    cycles: int  # from the first block's start to the last one's end
    ns: float
    counters: dict[str, int]
    program: Program
    executed: list[int]  # how often each of its instructions was
    l2: Cache
    residencies: Table[Residency]
    ledger: Ledger


class _Need(IntEnum):
    NOTHING = 0
    NEXT_FRAME = 1  # of warps' first chunks
    NEXT_CHUNK = 2
    ANOTHER_CALL = 3


class _Position:
    """Where the loop goes on after a return to Python."""

    sm: int
    subcore: int
    warp_needing_chunk: int  # or NONE
    chunk: int  # the number of that chunk
    in_frame: int  # the next warp to start
    block: int  # that is being given its warps
    warps_missing: int  # from that block
    # It returns in that cycle, and once so many blocks have started.
    pause_cycle: int
    pause_blocks: int


class _State(NamedTuple):
    chip: Chip
    position: _Position


@compiled
def _advance(pinned: Pinned[_State], frame: Openings, chunk: Ints) -> int:
    """Run until something is needed. `chunk` is what the last call asked for, if it did."""
    chip, position = pinned.state.chip, pinned.state.position
    cores, l2 = chip.cores, chip.memory.links.l2
    if position.warp_needing_chunk != NONE:
        staging.stage(chip.streams, cores, chip.memory, position.warp_needing_chunk, chunk)
    while True:
        if position.warp_needing_chunk == NONE:
            progress, time = chip.dispatcher.progress, cores.time
            if progress.blocks_ended == progress.blocks:
                return _Need.NOTHING.value
            if time.quantum >= position.pause_cycle:
                return _Need.ANOTHER_CALL.value
            need = _start_blocks(chip, position, frame)
            if need != _Need.NOTHING.value:
                return need
            earliest = _earliest(cores.schedulers.next_at)
            if earliest == NEVER and progress.blocks_started > progress.blocks_ended:
                raise AssertionError("warps are resident, but none will ever issue")
            if progress.is_held:
                earliest = min(earliest, time.quantum + QUANTUM)
            dram.decay(l2.dram.load, max(earliest - time.quantum, 0))
            time.quantum, position.sm = max(time.quantum, earliest), 0
            clock.follow_power(chip.clock, l2, time.quantum)
        for sm in range(position.sm, cores.layout.sms):
            if position.warp_needing_chunk == NONE and sm + 1 < cores.layout.sms:
                _prefetch_warps(chip, sm + 1)
            if not _run_quantum(chip, position, sm):
                warp = cores.warps[position.warp_needing_chunk]
                position.sm, position.chunk = sm, warp.next_chunk
                warp.next_chunk, warp.chunks_left = warp.next_chunk + 1, warp.chunks_left - 1
                return _Need.NEXT_CHUNK.value


@not_inlined
def _start_blocks(chip: Chip, position: _Position, frame: Openings) -> int:
    """While there is room. Give what that needs."""
    warps = chip.cores.layout.warps_per_block
    while True:
        if not position.warps_missing:
            if chip.dispatcher.progress.blocks_started == position.pause_blocks:
                return _Need.ANOTHER_CALL.value
            position.block = dispatcher.start_block(chip.dispatcher, chip.cores)
            if position.block == NONE:
                return _Need.NOTHING.value
            position.warps_missing = warps
        if position.in_frame == len(frame.sequels):
            return _Need.NEXT_FRAME.value
        index = warps - position.warps_missing
        subcore.start_warp(chip, position.block, index, frame, position.in_frame)
        position.in_frame += 1
        position.warps_missing -= 1


@inlined
def _prefetch_warps(chip: Chip, sm: int) -> None:
    """All SMs' warps do not fit the host's caches, so those that are about to run are sent for."""
    cores, ready = chip.cores, chip.scoreboard.ready
    slots = cores.gpu.subcores_per_sm * cores.layout.warps_per_subcore
    for slot in range(sm * slots, (sm + 1) * slots):
        if cycle_of(cores.schedulers.candidates[slot].wake) < cores.time.quantum + QUANTUM:
            host_prefetch(chip.streams.words[slot], cores.warps[slot].at)
            for operand in range(0, ready.shape[1], _WORDS_PER_HOST_LINE):
                host_prefetch(ready[slot], operand)


@inlined
def _run_quantum(chip: Chip, position: _Position, sm: int) -> bool:
    """Give False if a warp needs its next chunk first; the next call goes on from there."""
    time, count = chip.cores.time, chip.cores.gpu.subcores_per_sm
    next_at = chip.cores.schedulers.next_at[sm * count : (sm + 1) * count]
    end = time.quantum + QUANTUM
    while True:
        if position.warp_needing_chunk == NONE:
            time.turn, position.subcore = _earliest(next_at), 0
            if time.turn >= end:
                return True
        position.warp_needing_chunk, horizon = NONE, min(time.turn + TURN, end)
        for index in range(position.subcore, count):
            if next_at[index] < horizon:
                slot = subcore.advance(chip, sm * count + index, horizon)
                if slot != NONE:
                    position.subcore, position.warp_needing_chunk = index, slot
                    return False


@inlined
def _earliest(cycles: Ints) -> int:
    earliest = NEVER
    for index in range(len(cycles)):
        earliest = min(earliest, cycles[index])
    return earliest


def run(
    launch: Launch,
    parameters: Parameters,
    l2: Table[Line] | None = None,
    warm: bool = False,
    weights: Floats | None = None,
    modules: Modules | None = None,
    keeps_ledger: bool = False,
) -> Run:
    """Simulate the traced blocks. In a cut launch, each counts as often as its weight says.

    The launch starts from `l2`, which it changes, or from an empty one. If `warm`, the data that
    it reads are put there first.
    """
    setup, fit = Setup(parameters, modules), occupancy(launch.kernel, parameters)
    program = survey(decode(launch.code, parameters), launch, parameters.sms)
    weights = np.zeros(0) if weights is None else weights
    chip = build(setup, launch.kernel, fit, program, l2, warm, weights, keeps_ledger)
    if warm:
        cache_starts.preload(chip, launch)
    # The outcomes of prefetches are not among the counters, so nothing would scale them.
    prefetches = any(place.endswith("prefetcher") for place in setup.modules)
    may_skip = not (program.has_bulk_or_mbarriers or len(weights) or keeps_ledger or prefetches)
    steady_state = SteadyState(setup, chip, launch, may_skip)
    _feed(chip, launch, steady_state)
    counters = _with_slots(steady_state.restore(setup.counters.read()), chip, parameters)
    cycles = int(chip.dispatcher.progress.ended_at)
    ns, limited_cycles = clock.finish(chip.clock.state, cycles)
    if not parameters.fixed_clock:
        counters["power_limited_cycles"] = limited_cycles
    for prefix, unit in (("l1_", chip.memory.l1), ("", chip.memory.links.l2)):
        counters |= cache_hooks.count_prefetches(unit.hooks, unit.cache, prefix)
    return Run(
        cycles,
        ns,
        counters,
        program,
        np.asarray(chip.streams.ops)["executed"].tolist(),
        chip.memory.links.l2.cache,
        chip.dispatcher.residencies,
        chip.ledger,
    )


def _feed(chip: Chip, launch: Launch, steady_state: SteadyState) -> None:
    position, chunk, pinned = row(_Position), np.zeros(0, np.int64), None
    position.warp_needing_chunk = NONE
    for frame in launch.openings():
        streams, position.in_frame = staging.make_room(chip.streams, frame), 0
        if pinned is None or streams is not chip.streams:
            chip = chip._replace(streams=streams)
            pinned = Pinned(_State(chip, position))
        while (need := _advance(pinned, frame, chunk)) != _Need.NEXT_FRAME:
            if need == _Need.NOTHING:
                return
            if need == _Need.NEXT_CHUNK:
                chunk = launch.sequel(int(position.chunk))
            else:
                steady_state.look()
                position.pause_blocks = steady_state.next_block
                latest = chip.cores.time.quantum + _CYCLES_PER_CALL
                position.pause_cycle = min(steady_state.next_cycle, latest)
    raise AssertionError("the trace has fewer warps than its header says")


def _with_slots(counters: dict[str, int], chip: Chip, gpu: Parameters) -> dict[str, int]:
    """Add how many slots there were to issue in and to hold warps, and how many were idle."""
    sms, cycles = np.asarray(chip.dispatcher.sms), int(chip.dispatcher.progress.ended_at)
    slots = cycles * gpu.sms * gpu.subcores_per_sm
    issued = counters["warp_instructions"] - counters["polls_skipped"]
    stalls = {name: count for name, count in counters.items() if name.startswith("stall_")}
    if counters["skipped_cycles"]:  # which may leave a little less room than the stalls take
        share = min(max(slots - issued, 0) / max(sum(stalls.values()), 1), 1)
        stalls = {name: int(count * share) for name, count in stalls.items()}
    stalls["stall_idle"] += slots - issued - sum(stalls.values())
    held = int((sms["ended_at"] - sms["started_at"]).sum()) * gpu.max_warps_per_sm
    return counters | stalls | {"issued": issued, "warp_slot_cycles": held, "issue_slots": slots}
