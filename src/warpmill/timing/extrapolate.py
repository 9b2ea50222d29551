"""A whole grid's result from a trace that holds only some of its blocks.

Blocks fall into classes by the instructions that the tracer counted for each. The traced blocks of
a class stand for all of it: in what they count, and in how long they hold a place on an SM.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from warpmill.models.parameters import Parameters
from warpmill.timing.cache import Line
from warpmill.timing.engine import Run, run
from warpmill.timing.hardware import Modules
from warpmill.timing.occupancy import Unsupported, occupancy
from warpmill.timing.staging import Launch
from warpmill.timing.tables import Floats, Ints, Table
from warpmill.traces.geometry import stretches
from warpmill.traces.kernel import Kernel

_LEAST_WAVES = 2
_CLASSES_PER_OCTAVE = 2
# Blocks of the first and last waves stand for others only if their class has no better ones.
_FIRST_WAVE_TRUST, _LAST_WAVE_TRUST = 1e-14, 1e-7
_PASSES = 8
# Against the median block's time, and against a block's own.
_LONG, _MOST_SLOWDOWN = 3, 4


class _Blocks(NamedTuple):
    """Stretches of them, traced or not."""

    kind: Ints  # the class
    work: Floats  # of the whole stretch
    traced_before: Ints


def extrapolate(
    launch: Launch,
    parameters: Parameters,
    l2: Table[Line] | None = None,
    warm: bool = False,
    modules: Modules | None = None,
    keeps_ledger: bool = False,
) -> Run:
    kernel = launch.kernel
    wave = parameters.sms * occupancy(kernel, parameters).blocks_per_sm
    if kernel.traced_blocks < _LEAST_WAVES * wave:
        raise Unsupported(
            f"{kernel.traced_blocks} of {kernel.grid_blocks} blocks were traced, which is under "
            f"{_LEAST_WAVES} waves of {wave}; trace again with a block limit of "
            f"{sufficient_limit(wave)} or more"
        )
    traced, others = _classify(kernel)
    trust = np.ones(len(traced.kind))
    trust[-wave:], trust[:wave] = _LAST_WAVE_TRUST, _FIRST_WAVE_TRUST
    trusted_work = np.bincount(traced.kind, traced.work * trust)
    stands_for = np.bincount(others.kind, others.work, len(trusted_work)) / trusted_work
    dirty_before = _count_dirty(l2)
    weights = 1 + trust * stands_for[traced.kind]
    sample = run(launch, parameters, l2, warm, weights, modules, keeps_ledger)
    cycles = _lengthen(sample, traced, others, trust, wave)
    longer = cycles / sample.cycles
    counters = _fill_slots(sample.counters, longer)
    # What is made dirty is written back or stays, which tells more than the sample's write-backs.
    dirty = dirty_before + counters["l2_dirtied_sectors"]
    counters["dram_write_sectors"] = max(dirty - _count_dirty(sample.l2.lines), 0)
    return sample._replace(cycles=cycles, ns=sample.ns * longer, counters=counters)


def sufficient_limit(wave: int) -> int:
    """A block limit with room to spare, because the tracer rounds its runs of blocks down."""
    return (_LEAST_WAVES + 1) * wave + 256


def _count_dirty(l2: Table[Line] | None) -> int:
    return 0 if l2 is None else int(np.bitwise_count(np.asarray(l2)["dirty"]).sum())


def _classify(kernel: Kernel) -> tuple[_Blocks, _Blocks]:
    """Each traced block, and the untraced stretches, which join the nearest class that has one."""
    assert kernel.cut
    _, length, work, is_traced = stretches(kernel.cut, kernel.grid_blocks)
    size = np.round(np.log2(work) * _CLASSES_PER_OCTAVE)
    sizes = np.unique(size[is_traced])
    kind = np.searchsorted((sizes[1:] + sizes[:-1]) / 2, size)
    each = np.repeat(np.flatnonzero(is_traced), length[is_traced])
    before, rest = np.cumsum(length * is_traced), ~is_traced
    traced = _Blocks(kind[each], work[each], np.arange(len(each)))
    return traced, _Blocks(kind[rest], (work * length)[rest], before[rest])


def _lengthen(sample: Run, traced: _Blocks, others: _Blocks, trust: Floats, wave: int) -> int:
    """Put the untraced blocks into the part of the run in which all places are taken.

    A long block that outlasts that part gets so much further in it, and leaves a shorter tail.
    """
    held, count = np.asarray(sample.residencies), len(traced.kind)
    full_until = held["since"].max()
    tail = np.maximum(held["until"] - full_until, 0)
    done = np.minimum((held["issued_when_full"] + 1) / (held["issued"] + 1), 1)
    cycles = held["until"] - held["since"]
    is_long = (tail > 0) & (cycles > _LONG * np.median(cycles))
    # What a block would take if the GPU stayed full.
    slowed = np.clip((cycles - tail) / done, cycles, _MOST_SLOWDOWN * cycles)
    loaded = np.where(is_long, slowed, cycles)
    pace = np.bincount(traced.kind, loaded * trust) / np.bincount(traced.kind, traced.work * trust)
    places = np.minimum(others.traced_before, count - wave)
    added = np.bincount(places, others.work * pace[others.kind], count + 1)
    # The cycles that are added after each block's start, and those that it could use.
    later = np.cumsum(added[::-1])[::-1][1:] / wave
    wanted, stretch = np.where(is_long, loaded * (1 - done), 0), 1.0
    for _ in range(_PASSES):
        gained = np.minimum(later * stretch, wanted)
        stretch = 1 + gained.sum() / added.sum()
    left = tail * (1 - gained / np.maximum(wanted, 1))
    return round(float(full_until + added.sum() / wave * stretch + left.max()))


def _fill_slots(counters: Mapping[str, int], longer: float) -> dict[str, int]:
    """The slots in which nothing issues keep their proportions."""
    timed = counters.keys() & {"issue_slots", "warp_slot_cycles", "power_limited_cycles"}
    slots = {name: round(counters[name] * longer) for name in timed}
    stalls = {name: max(n, 0) for name, n in counters.items() if name.startswith("stall_")}
    share = max(slots["issue_slots"] - counters["issued"], 0) / max(sum(stalls.values()), 1)
    return {**counters, **slots, **{name: round(n * share) for name, n in stalls.items()}}
