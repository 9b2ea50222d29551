"""The main loop, and the Python around it that feeds it a trace piece by piece."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from warpmill._core.jit import compiled, inlined
from warpmill.timing import clock, dispatcher, dram, staging, starts, subcore
from warpmill.timing.build import build, empty_l2
from warpmill.timing.decode import Program, decode
from warpmill.timing.hardware import describe
from warpmill.timing.launch import Launch
from warpmill.timing.occupancy import occupancy
from warpmill.timing.state import NEVER, NONE, Cores, Counters, Line, Memory, Sim, Stall, Stay
from warpmill.timing.survey import survey
from warpmill.timing.tables import Floats, Ints, Table
from warpmill.traces.stream import PIECE_WORDS, Openings, Words

# Units run ahead of each other, which keeps their state in the host's caches. They meet only in
# queues, which allow for it (servers.py), and across latencies that are longer: SMs in L2, and
# the sub-cores of one SM at barriers.
QUANTUM = 64
TURN = 16
# Python sees Ctrl-C only between calls of the compiled loop.
_QUANTA_PER_CALL = 512


class Run(NamedTuple):
    cycles: int  # from the first block's start to the last one's end
    ns: float
    counters: dict[str, int]
    program: Program
    executed: list[int]  # how often each of its instructions was
    l2: Table[Line]
    cache_accesses: int  # the latest stamp in `l2`
    stays: Table[Stay]


class _Need(IntEnum):
    NOTHING = 0
    OPENINGS = 1
    SEQUEL = 2
    ANOTHER_CALL = 3


def _take_apart(sim: Sim) -> tuple[Any, ...]:
    """Numba takes 50 us to receive lone records, and a tenth of that for the tables they are in."""
    records: Any = sim.memory[:5]
    return tuple(record.base for record in records), sim.cores[4:], sim.memory[5:], sim[2:]


@compiled
def _advance(parts: tuple[Any, ...], frame: Openings, sequel: Words) -> int:
    """Run until something is needed. `sequel` is what the last call asked for, if it did."""
    (gpu, layout, progresses, counters, request), cores, memory, rest = parts
    shared = gpu[0], layout[0], progresses[0], counters[0]
    units = Cores(*(shared + cores)), Memory(*(shared + (request[0],) + memory))  # noqa: RUF005
    sim = Sim(*(units + rest))
    cores = sim.cores
    progress = cores.progress
    if progress.hungry != NONE:
        staging.stage(sim, progress.hungry, sequel)
    for _ in range(_QUANTA_PER_CALL):
        if progress.hungry == NONE:
            if progress.blocks_ended == cores.layout.blocks:
                return _Need.NOTHING.value
            if not dispatcher.dispatch(sim, frame):
                return _Need.OPENINGS.value
            earliest = _earliest(cores.next_at)
            if earliest == NEVER:
                raise AssertionError("warps are resident, but none will ever issue")
            dram.forget_load(progress, max(earliest - progress.epoch, 0))
            progress.epoch, progress.sm = max(progress.epoch, earliest), 0
            clock.follow_load(cores)
        for sm in range(progress.sm, cores.layout.sms):
            if not _run_quantum(sim, sm):
                warp = cores.warps[progress.hungry]
                progress.sm, progress.sequel = sm, warp.next_sequel
                warp.next_sequel, warp.sequels = warp.next_sequel + 1, warp.sequels - 1
                return _Need.SEQUEL.value
    return _Need.ANOTHER_CALL.value


@inlined
def _run_quantum(sim: Sim, sm: int) -> bool:
    """Give False if a warp needs its next piece first; the next call goes on from there."""
    progress, count = sim.cores.progress, sim.cores.gpu.subcores_per_sm
    next_at, end = sim.cores.next_at[sm * count : (sm + 1) * count], progress.epoch + QUANTUM
    while True:
        if progress.hungry == NONE:
            progress.turn, progress.subcore = _earliest(next_at), 0
            if progress.turn >= end:
                return True
        progress.hungry, horizon = NONE, min(progress.turn + TURN, end)
        for index in range(progress.subcore, count):
            if next_at[index] < horizon and not subcore.advance(sim, sm * count + index, horizon):
                progress.subcore = index
                return False


@inlined
def _earliest(cycles: Ints) -> int:
    earliest = NEVER
    for index in range(len(cycles)):
        earliest = min(earliest, cycles[index])
    return earliest


def run(
    launch: Launch,
    parameters: Mapping[str, Any],
    l2: Table[Line] | None = None,
    warm: bool = False,
    weights: Floats | None = None,
) -> Run:
    """Simulate the traced blocks. In a cut launch, each counts as often as its weight says.

    The launch starts from `l2`, which it changes, or from an empty one. If `warm`, the data that
    it reads are put there first.
    """
    kernel, gpu = launch.kernel, describe(parameters)
    fit = occupancy(kernel, parameters)
    program = survey(decode(launch.code, gpu), launch, gpu.sms)
    frames = launch.openings()
    frame = next(frames)
    is_cold = l2 is None and not warm
    l2 = empty_l2(gpu) if l2 is None else l2
    weights = np.zeros(0) if weights is None else weights
    sim = _make_room(build(gpu, kernel, fit, program, l2, weights), frame)
    # Code is in L2 unless that is empty, and a GPU with no cost of a miss has it in every SM.
    if is_cold and gpu.instruction_miss_cycles:
        sim.cores.layout.code_latency = sim.cores.layout.dram_latency
    if warm:
        for pieces in launch.pieces():
            starts.preload(sim.memory, sim.ops, pieces.words)
        np.asarray(sim.ops)["copies"] = 0
    progress, parts = sim.cores.progress, _take_apart(sim)
    sequel = np.zeros(0, np.int64)
    while (need := _advance(parts, frame, sequel)) != _Need.NOTHING:
        if need == _Need.OPENINGS:
            frame, progress.next_opening = next(frames), 0
            sim = _make_room(sim, frame)
            parts = _take_apart(sim)
        elif need == _Need.SEQUEL:
            sequel = launch.sequel(int(progress.sequel))
    executed, accesses = np.asarray(sim.ops)["executed"].tolist(), int(progress.cache_accesses)
    cycles, cores = int(progress.ended_at), sim.cores
    ns = float(clock.nanoseconds_at(cores, cycles))
    return Run(cycles, ns, _read_counters(cores), program, executed, l2, accesses, cores.stays)


def _make_room(sim: Sim, frame: Openings) -> Sim:
    """Rows are as short as the pieces allow, which keeps short warps in the host's caches."""
    longest = PIECE_WORDS if frame.sequels.any() else int(np.diff(frame.pieces.start).max())
    warps, room = sim.words.shape
    if longest <= room:
        return sim
    # An odd number of the host's cache lines, or all warps would compete for a few of its sets.
    words = np.zeros((warps, (min(longest * 5 // 4, PIECE_WORDS) // 8 + 1 | 1) * 8), np.int64)
    words[:, :room] = sim.words
    return sim._replace(words=words)


def _read_counters(cores: Cores) -> dict[str, int]:
    cores.counts[:] = np.round(cores.totals + cores.counts * cores.progress.weight)
    gpu, sms = cores.gpu, np.asarray(cores.sms)
    names = (name for name in Counters.__annotations__ if name != "stalls")
    counters = {name: int(getattr(cores.counters, name)) for name in names}
    counters["issued"] = counters["warp_instructions"] - counters["polls_skipped"]
    active_cycles = int((sms["ended_at"] - sms["started_at"]).sum())
    counters["warp_slot_cycles"] = active_cycles * int(gpu.max_warps_per_sm)
    counters["issue_slots"] = int(cores.progress.ended_at * gpu.sms * gpu.subcores_per_sm)
    stalls = {f"stall_{s.name.lower()}": int(cores.counters.stalls[s]) for s in Stall if s}
    idle = counters["issue_slots"] - counters["issued"] - sum(stalls.values())
    return {**counters, **stalls, "stall_idle": idle}
