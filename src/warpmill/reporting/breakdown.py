"""A run's estimated time and metrics, part by part."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from warpmill.models.metrics import metrics_of, reported_metrics
from warpmill.profiling.table import Labels
from warpmill.reporting.results import Results
from warpmill.reporting.views import NO_LABEL, collective_view, views_of
from warpmill.sampling.plan import Estimate


class Part(NamedTuple):
    """All launches with one label."""

    name: str
    launches: int
    simulated: int
    profiled_ns: int | None
    elapsed_ns: float | None
    time: Estimate
    # None, where most of the time is in launches unlike any simulated one.
    metrics: Mapping[str, float | None]


class Breakdown:
    def __init__(self, results: Results) -> None:
        simulation, plan = results.simulation, results.plan
        self._results = results
        self.views = views_of(results.covered, results.steps)
        given = {name for i in plan.launches for name in simulation.result(i).counters}
        self.metrics = reported_metrics(given)
        needed = {name for each in self.metrics for name in (each.counter, each.denominator)}
        counted = {name: simulation.counter(plan, name) for name in sorted(given & needed)}
        self._counters = list(counted)
        self._values = np.array([[*values.values()] for values, _ in counted.values()], float).T
        self._fixed = np.array([known for _, known in counted.values()]) / len(results.covered)
        self._run = plan.estimate(*counted["time"])

    def by(self, view: str) -> list[Part]:
        """Steps are in their own order, and other parts longest first."""
        parts = self.parts(labels := self.views[view])
        if view == "device" and (replayed := self._results.replayed):
            # Devices work side by side, so a share of the whole would say nothing of one.
            table, rows = self._results.covered, np.unique(labels.codes, return_index=True)[1]
            times = map(replayed.elapsed_on, table.process[rows], table.device[rows])
            parts = [part._replace(elapsed_ns=ns) for part, ns in zip(parts, times, strict=True)]
        return parts if view == "step" else longest_first(parts)

    def communication(self) -> list[Part]:
        """NCCL's launches, which no view has. Their times add up to communication_time."""
        priced = self._results.communication
        if not len(table := priced.covered):
            return []
        labels, unknown = collective_view(table), metrics_of({}, self.metrics)
        columns = None, table.duration_ns, priced.durations[priced.is_covered]
        sums = (np.bincount(labels.codes, column).tolist() for column in columns)
        return longest_first(
            [
                Part(name, launches, 0, int(profiled), None, Estimate(ns, ns, ns), unknown)
                for name, launches, profiled, ns in zip(labels.strings, *sums, strict=True)
            ]
        )

    def parts(self, labels: Labels) -> list[Part]:
        """In the order of the labels. Their times add up to the run's."""
        results, codes, count = self._results, labels.codes, len(labels.strings)
        stand_ins, replayed = results.stand_ins, results.replayed
        launches = np.bincount(codes, minlength=count)
        simulated = np.bincount(codes[stand_ins.draws], minlength=count)
        profiled = np.bincount(codes, results.covered.duration_ns, count)
        elapsed = np.bincount(codes, replayed.advances, count) if replayed else None
        times, is_known = stand_ins.times(codes, count, self._run), stand_ins.is_known(codes, count)
        totals = stand_ins.totals(codes, count, self._values) + np.outer(launches, self._fixed)

        def part(code: int) -> Part:
            counters = dict(zip(self._counters, totals[code].tolist(), strict=True))
            return Part(
                labels.strings[code] or NO_LABEL,
                int(launches[code]),
                int(simulated[code]),
                int(profiled[code]) if results.is_timed else None,
                None if elapsed is None else float(elapsed[code]),
                times[code],
                metrics_of(counters if is_known[code] else {}, self.metrics),
            )

        return [part(code) for code in np.flatnonzero(launches).tolist()]


def longest_first(parts: list[Part]) -> list[Part]:
    return sorted(parts, key=lambda part: -part.time.value)
