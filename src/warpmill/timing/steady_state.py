"""Skipping most of a long loop, once a launch has settled into it.

Every warp then runs only a fixed share of what it has left, and that part counts so many times
over. A faster warp still ends first, so the launch keeps the shape of its tail. Pipelines of
mbarriers cannot be cut short in this way, and are simulated in full.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from warpmill._core.jit import compiled
from warpmill.timing import staging
from warpmill.timing.chip import Chip
from warpmill.timing.hardware import SECTOR_BYTES, Setup
from warpmill.timing.scoreboard import NEVER
from warpmill.timing.staging import Launch
from warpmill.timing.tables import Floats, Ints
from warpmill.traces.stream import PIECE_WORDS, after_instruction, index_of

_CYCLES_PER_LOOK = 1 << 13
_LEAST_LOOKS = 4
# The shortened rest lasts about so many looks, against which the latencies at its ends are small.
_KEPT_LOOKS = 6
_LEAST_GAIN = 3
_TOLERANCE = 0.03
# Traffic below this share of the largest kind is compared as if it had that size.
_SMALL_TRAFFIC = 0.1
_SAMPLED_WARPS = 16
# A shortened warp has too much of its prologue, and none of what follows the loop.
_ALIKE, _MOST_UNLIKE = 0.75, 0.02
_BACKING_OFF = 0.8
_TRAFFIC = (
    *("l1_read_sectors", "l2_read_sectors", "l2_write_sectors"),
    *("dram_read_sectors", "dram_write_sectors"),
)


class Unsettled(Exception):
    """The shortened rest behaved unlike what came before, so the launch must run in full."""


class _Look(NamedTuple):
    """The totals by some cycle."""

    cycle: int
    issued: int
    counters: dict[str, int]

    def traffic_since(self, earlier: "_Look") -> Floats:
        return np.array([self.counters[name] - earlier.counters[name] for name in _TRAFFIC], float)


class SteadyState:
    """Watches one launch from between the calls of the main loop."""

    def __init__(self, setup: Setup, chip: Chip, launch: Launch, is_possible: bool) -> None:
        self._setup, self._chip, self._launch = setup, chip, launch
        self._warps, self._total = np.asarray(chip.cores.warps), launch.counts.warp_instructions
        self._looks = [self._look()]
        self._is_shortened = False
        is_on = (
            setup.parameters.skip_steady_state and self._total > launch.counts.warps * PIECE_WORDS
        )
        self.next_look = _CYCLES_PER_LOOK if is_on and is_possible else NEVER

    def look(self) -> None:
        self._looks.append(now := self._look())
        self.next_look = now.cycle + _CYCLES_PER_LOOK
        if len(self._looks) <= _LEAST_LOOKS or not self._has_settled():
            return
        self.next_look, before = NEVER, self._window_start()
        kept = (now.issued - before.issued) / (now.cycle - before.cycle) * _CYCLES_PER_LOOK
        times_over = (self._total - now.issued) / (kept * _KEPT_LOOKS)
        if times_over >= _LEAST_GAIN:
            self._shorten(times_over)

    def restore(self, counters: dict[str, int]) -> dict[str, int]:
        """After the run: give the whole launch's counters, and move its end to where it belongs."""
        if not self._is_shortened:
            return counters | {"skipped_cycles": 0}
        start, end = self._looks[-1], self._look()
        if counters["forced_releases"] or not _are_alike(self._window_start(), start, end):
            raise Unsettled
        times_over = (self._total - start.issued) / (end.issued - start.issued)
        # The wait for the last stores happens only once.
        last_issue = int(np.asarray(self._chip.cores.schedulers.subcores)["clock"].max())
        skipped = round((last_issue - start.cycle) * (times_over - 1))
        self._chip.dispatcher.progress.ended_at += skipped
        ends = np.asarray(self._chip.dispatcher.sms)["ended_at"]
        ends += (np.clip(ends - start.cycle, 0, None) * skipped) // (ends.max() - start.cycle)

        before = start.counters
        whole = {
            name: before[name] + (n - before[name]) * times_over for name, n in counters.items()
        }
        # These are counted a chunk ahead of the warps, and not as they issue.
        staged = self._total / counters["warp_instructions"]
        whole |= {name: counters[name] * staged for name in staging.COUNTERS}
        executed = np.asarray(self._chip.streams.ops)["executed"]
        executed[:] = np.rint(executed * staged)
        whole["thread_instructions"] = self._launch.counts.thread_instructions
        return {name: round(n) for name, n in whole.items()} | {"skipped_cycles": skipped}

    def _look(self) -> _Look:
        cycle, issued = int(self._setup.time.quantum), int(self._warps["issued"].sum())
        return _Look(cycle, issued, self._setup.counters.read())

    def _window_start(self) -> _Look:
        return self._looks[len(self._looks) // 2]

    def _has_settled(self) -> bool:
        """The last two quarters of the run so far are alike, and L2 will stay as it is."""
        first, middle, now = (
            self._window_start(),
            self._looks[len(self._looks) * 3 // 4],
            self._looks[-1],
        )
        if not first.issued < middle.issued < now.issued:
            return False
        early, late = (
            (b.issued - a.issued) / (b.cycle - a.cycle) for a, b in ((first, middle), (middle, now))
        )
        capacity = self._setup.parameters.l2_kb * 1024 / SECTOR_BYTES
        entered, earlier = (
            look.counters["dram_read_sectors"] + look.counters["l2_dirtied_sectors"]
            for look in (now, first)
        )
        to_come = (entered - earlier) * (self._total - now.issued) / (now.issued - first.issued)
        return (
            abs(late / early - 1) <= _TOLERANCE
            and _are_alike(first, middle, now)
            and (entered >= capacity or to_come <= _TOLERANCE * capacity)
        )

    def _shorten(self, times_over: float) -> None:
        """By that factor, or by a smaller one that keeps the warps' mix of instructions."""
        cores, warps = self._chip.cores, self._warps
        words, sample = _read_ahead(self._launch)
        while not _keeps_mix(sample, len(self._launch.code), times_over):
            times_over *= _BACKING_OFF
            if times_over < _LEAST_GAIN:
                return
        lengths = words * (self._total / words.sum())
        cores.kept[:] = np.ceil(lengths / times_over)
        live = warps["fetched"] | (warps["chunks_left"] > 0) | (warps["at"] < warps["end"])
        left = lengths[warps["number"]] - (warps["issued"] - (warps["last"] - NEVER))
        kept = np.maximum(np.rint(left / times_over), 1).astype(np.int64)
        warps["last"][live] = (warps["issued"] + kept)[live]
        now, started_at = self._looks[-1], np.asarray(cores.blocks)["started_at"][warps["block"]]
        # A warp's cycles are counted when it ends, but those up to now are not to be multiplied.
        now.counters["warp_cycles"] += int((now.cycle - started_at[live]).sum())
        self._is_shortened = True


def _read_ahead(launch: Launch) -> tuple[Ints, list[Ints]]:
    """About how many words each warp has, and the words of a few warps."""
    lengths: list[int] = []
    sample, every = [], launch.counts.warps // _SAMPLED_WARPS | 1
    for (_, start, words), firsts, counts in launch.openings():
        for (begin, end), first, count in zip(pairwise(start), firsts, counts, strict=True):
            if len(lengths) % every == 0:
                sequels = map(launch.sequel, range(first, first + count))
                sample.append(np.concatenate([words[begin:end], *sequels]))
            last = len(launch.sequel(first + count - 1)) if count else end - begin
            lengths.append(count * PIECE_WORDS + last)
    return np.array(lengths), sample


def _keeps_mix(sample: list[Ints], instructions: int, times_over: float) -> bool:
    """Whether the start of a warp, so many times over, has the instructions of the whole."""
    start, whole = np.zeros((2, instructions), np.int64)
    for words in sample:
        _count(words, int(len(words) / times_over), start)
        _count(words, len(words), whole)
    shares = np.array([start / max(start.sum(), 1), whole / whole.sum()])
    is_unlike = shares.min(axis=0) < _ALIKE * shares.max(axis=0)
    return bool(shares[:, is_unlike].sum(axis=1).max() <= _MOST_UNLIKE)


def _are_alike(first: _Look, middle: _Look, last: _Look) -> bool:
    """Whether an instruction causes the same traffic before `middle` and after it."""
    early, late = (
        b.traffic_since(a) / (b.issued - a.issued) for a, b in ((first, middle), (middle, last))
    )
    size = np.maximum(early, _SMALL_TRAFFIC * early.max())
    return bool((np.abs(late - early) <= _TOLERANCE * size).all())


@compiled
def _count(words: Ints, end: int, executed: Ints) -> None:
    at = 0
    while at < end:
        executed[index_of(words[at])] += 1
        at = after_instruction(words, at)
