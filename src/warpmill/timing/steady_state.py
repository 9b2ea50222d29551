"""Skipping most of a long launch, once it has settled into a loop or into alike waves of blocks.

In a loop, every warp then runs only a fixed share of what it has left, and that part counts so many
times over. A faster warp still ends first, so the launch keeps the shape of its tail. Of waves, the
launch loses a whole number, so its last is as full as it would have been.

Kernels with mbarriers are simulated in full. Their blocks share tiles through L2 while they keep in
step, and drift apart late: one product's DRAM reads held for a fifth of its run, and then tripled.
"""

import numpy as np

from warpmill.timing import lookahead, staging
from warpmill.timing.chip import Chip
from warpmill.timing.hardware import Setup
from warpmill.timing.scoreboard import NEVER
from warpmill.timing.settling import Look, are_alike, has_settled, live_warps, look_at
from warpmill.timing.staging import Launch
from warpmill.traces.stream import PIECE_WORDS

_CYCLES_PER_LOOK = 1 << 13
_LEAST_LOOKS, _LOOKS_PER_DOUBLING = 4, 16
# A loop's shortened rest lasts about so long, against which the latencies at its ends are small.
_KEPT_CYCLES = 6 * _CYCLES_PER_LOOK
_LEAST_GAIN = 2
_BACKING_OFF, _MOST_TRIES = 0.8, 20
# A shortened warp that has yet to start has too much prologue, up to this share of it. That matters
# less where other blocks keep the SM busy meanwhile.
_PROLOGUE, _HIDDEN_PROLOGUE = 0.02, 0.05
_LEAST_WAVES = 4


class Unsettled(Exception):
    """The shortened rest behaved unlike what came before, so the launch must run in full."""


class SteadyState:
    """Watches one launch. The main loop pauses for it in `next_cycle`, and before `next_block`."""

    def __init__(self, setup: Setup, chip: Chip, launch: Launch, is_possible: bool) -> None:
        self._setup, self._chip, self._launch = setup, chip, launch
        self._warps, self._total = np.asarray(chip.cores.warps), launch.counts.warp_instructions
        layout, places = chip.cores.layout, len(chip.cores.blocks)
        self._wave = max(places - places % layout.blocks_per_cluster, 1)
        self._loop_looks: list[Look] = []
        self._wave_looks: list[Look] = []
        self._is_shortened, self._dropped_cycles, self._slack = False, 0, 0.0
        self.next_cycle = self.next_block = NEVER
        if is_possible and setup.parameters.skip_steady_state:
            if self._total > launch.counts.warps * PIECE_WORDS:
                self.next_cycle = _CYCLES_PER_LOOK
            if layout.blocks >= _LEAST_WAVES * self._wave and not chip.dispatcher.module.is_used:
                self.next_block = self._wave + layout.blocks % self._wave

    def look(self) -> None:
        if self._setup.time.quantum >= self.next_cycle:
            self._look_at_loop()
        if self._chip.dispatcher.progress.blocks_started >= self.next_block:
            self._look_at_waves()

    def restore(self, counters: dict[str, int]) -> dict[str, int]:
        """After the run: give the whole launch's counters, and move its end to where it belongs."""
        left = self._total - int(self._warps["issued"].sum())
        if self._is_shortened:
            (earlier, _, start), end = self._last_quarters(), look_at(self._setup, self._chip)
            if counters["forced_releases"] or not are_alike(earlier, start, end, self._slack):
                raise Unsettled
            # The wait for the last stores happens only once.
            last_issue = int(np.asarray(self._chip.cores.schedulers.subcores)["clock"].max())
            skipped = round((last_issue - start.cycle) * left / (end.issued - start.issued))
        elif skipped := self._dropped_cycles:
            _, start, end = self._last_waves()
        else:
            return counters | {"skipped_cycles": 0}
        self._chip.dispatcher.progress.ended_at += skipped
        ends = np.asarray(self._chip.dispatcher.sms)["ended_at"]
        if self._is_shortened:
            ends += (np.clip(ends - start.cycle, 0, None) * skipped) // (ends.max() - start.cycle)
        else:
            ends += skipped

        added = end.since(start, *counters) * left / (end.issued - start.issued)
        whole = {name: n + more for (name, n), more in zip(counters.items(), added, strict=True)}
        # These are counted a chunk ahead of the warps, and not as they issue.
        staged = self._total / counters["warp_instructions"]
        whole |= {name: counters[name] * staged for name in staging.COUNTERS}
        executed = np.asarray(self._chip.streams.ops)["executed"]
        executed[:] = np.rint(executed * staged)
        whole["thread_instructions"] = self._launch.counts.thread_instructions
        return {name: round(n) for name, n in whole.items()} | {"skipped_cycles": skipped}

    def _look_at_waves(self) -> None:
        self._wave_looks.append(look_at(self._setup, self._chip))
        progress, started = self._chip.dispatcher.progress, self.next_block
        left = (progress.blocks - started) // self._wave
        self.next_block = started + self._wave if left > 1 else NEVER
        if len(self._wave_looks) < 3:
            return
        looks = self._last_waves()
        starts = [look.mean_start for look in looks]
        cycles, l2_kb = starts[2] - starts[1], self._setup.parameters.l2_kb
        if cycles >= _CYCLES_PER_LOOK and has_settled(looks, starts, self._total, l2_kb):
            self.next_block = NEVER
            if lookahead.can_drop_blocks(self._launch, started):
                progress.blocks, self.next_cycle = started, NEVER
                self._dropped_cycles = round(cycles * left / self._waves_per_quarter())

    def _waves_per_quarter(self) -> int:
        return max(len(self._wave_looks) // 4, 1)

    def _last_waves(self) -> list[Look]:
        """As `_last_quarters`, in whole waves."""
        return [self._wave_looks[-1 - back * self._waves_per_quarter()] for back in (2, 1, 0)]

    def _last_quarters(self) -> list[Look]:
        """The bounds of the last two quarters of the run so far."""
        cycles = np.array([look.cycle for look in self._loop_looks])
        return [self._loop_looks[abs(cycles - cycles[-1] * n / 4).argmin()] for n in (2, 3, 4)]

    def _look_at_loop(self) -> None:
        self._loop_looks.append(look_at(self._setup, self._chip))
        first, _, now = looks = self._last_quarters()
        self.next_cycle = now.cycle + max(_CYCLES_PER_LOOK, now.cycle // _LOOKS_PER_DOUBLING)
        cycles, l2_kb = [look.cycle for look in looks], self._setup.parameters.l2_kb
        if len(self._loop_looks) >= _LEAST_LOOKS and has_settled(looks, cycles, self._total, l2_kb):
            self.next_cycle = NEVER
            kept = (now.issued - first.issued) / (now.cycle - first.cycle) * _KEPT_CYCLES
            self._shorten((self._total - now.issued) / kept)

    def _shorten(self, times_over: float) -> None:
        """By that factor, or by a smaller one that the rest of the trace allows."""
        cores, warps = self._chip.cores, self._warps
        some_wait = self._chip.dispatcher.progress.blocks_started < cores.layout.blocks
        if times_over < _LEAST_GAIN or (some_wait and not self._blocks_end_in_turn()):
            return
        prologue = _PROLOGUE if some_wait else 1
        if some_wait and cores.layout.blocks_per_sm > 1:
            prologue = self._slack = _HIDDEN_PROLOGUE
        factors = times_over * _BACKING_OFF ** np.arange(_MOST_TRIES)
        words, factors = lookahead.count_words(self._launch), factors[factors >= _LEAST_GAIN]
        allowed = factors[lookahead.can_shorten(self._launch, words, factors, prologue)]
        if not allowed.size:
            return
        times_over = allowed[0]
        lengths = words * (self._total / words.sum())
        cores.kept[:] = np.ceil(lengths / times_over)
        left = lengths[warps["number"]] - (warps["issued"] - (warps["last"] - NEVER))
        kept = np.maximum(np.rint(left / times_over), 1).astype(np.int64)
        np.copyto(warps["last"], warps["issued"] + kept, where=live_warps(self._chip))
        self._is_shortened, self.next_block = True, NEVER

    def _blocks_end_in_turn(self) -> bool:
        """If an SM's blocks end together, chance decides how many of the last wave it gets."""
        layout, warps = self._chip.cores.layout, self._warps
        if any(place.endswith("scheduler") for place in self._setup.modules):
            return False
        done = np.bincount(warps["block"], warps["issued"]).reshape(layout.sms, -1)
        return layout.blocks_per_sm == 1 or bool((done.min(axis=1) < done.max(axis=1) / 2).all())
