"""Skipping most of a long loop, once a launch has settled into it.

Every warp then runs only a fixed share of what it has left, and that part counts so many times
over. A faster warp still ends first, so the launch keeps the shape of its tail. Pipelines of
mbarriers cannot be cut short in this way, and are simulated in full.
"""

from typing import NamedTuple

import numpy as np

from warpmill.timing import lookahead, staging
from warpmill.timing.chip import Chip
from warpmill.timing.hardware import SECTOR_BYTES, Setup
from warpmill.timing.scoreboard import NEVER
from warpmill.timing.staging import Launch
from warpmill.timing.tables import Floats
from warpmill.traces.stream import PIECE_WORDS

_CYCLES_PER_LOOK = 1 << 13
_LEAST_LOOKS, _LOOKS_PER_DOUBLING = 4, 16
# The shortened rest lasts about so many looks, against which the latencies at its ends are small.
_KEPT_LOOKS = 6
_LEAST_GAIN = 3
_TOLERANCE = 0.03
# Traffic below this share of the largest kind is compared as if it had that size.
_SMALL_TRAFFIC = 0.1
_BACKING_OFF, _MOST_TRIES = 0.8, 20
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
        self.next_look = now.cycle + max(_CYCLES_PER_LOOK, now.cycle // _LOOKS_PER_DOUBLING)
        if len(self._looks) <= _LEAST_LOOKS or not self._has_settled():
            return
        self.next_look, before = NEVER, self._look_at(1 / 2)
        kept = (now.issued - before.issued) / (now.cycle - before.cycle) * _CYCLES_PER_LOOK
        times_over = (self._total - now.issued) / (kept * _KEPT_LOOKS)
        if times_over >= _LEAST_GAIN:
            self._shorten(times_over)

    def restore(self, counters: dict[str, int]) -> dict[str, int]:
        """After the run: give the whole launch's counters, and move its end to where it belongs."""
        if not self._is_shortened:
            return counters | {"skipped_cycles": 0}
        start, end = self._looks[-1], self._look()
        if counters["forced_releases"] or not _are_alike(self._look_at(1 / 2), start, end):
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

    def _look_at(self, share: float) -> _Look:
        """The last before that share of the cycles up to the latest."""
        return [look for look in self._looks if look.cycle <= share * self._looks[-1].cycle][-1]

    def _has_settled(self) -> bool:
        """The last two quarters of the run so far are alike, and L2 will stay as it is."""
        first, middle, now = self._look_at(1 / 2), self._look_at(3 / 4), self._looks[-1]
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
        """By that factor, or by a smaller one that the rest of the trace allows."""
        cores, warps = self._chip.cores, self._warps
        factors = times_over * _BACKING_OFF ** np.arange(_MOST_TRIES)
        words, factors = lookahead.count_words(self._launch), factors[factors >= _LEAST_GAIN]
        if not (allowed := factors[lookahead.can_shorten(self._launch, words, factors)]).size:
            return
        times_over = allowed[0]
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


def _are_alike(first: _Look, middle: _Look, last: _Look) -> bool:
    """Whether an instruction causes the same traffic before `middle` and after it."""
    early, late = (
        b.traffic_since(a) / (b.issued - a.issued) for a, b in ((first, middle), (middle, last))
    )
    size = np.maximum(early, _SMALL_TRAFFIC * early.max())
    return bool((np.abs(late - early) <= _TOLERANCE * size).all())
