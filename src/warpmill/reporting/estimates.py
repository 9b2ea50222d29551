"""Statistics of the whole run, from the sampled launches' counters, and the model's own error."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from warpmill.models.metrics import SKIPPED, Metric, own_metrics, reported_metrics
from warpmill.reporting.elapsed import Replayed
from warpmill.reporting.results import Results
from warpmill.sampling import Plan
from warpmill.sampling.plan import Estimate
from warpmill.study.simulation import Simulation

_MOST_NAMED = 3
# Of the time that the model skips in a steady state; benchmarks/simulator_skipping.py checks it.
_SKIPPING_ERROR = 0.05


class Statistic(NamedTuple):
    """A row of stats.csv. What cannot be said is None."""

    metric: str
    value: float | None
    low: float | None
    high: float | None
    unit: str


def estimate_statistics(results: Results) -> list[Statistic]:
    reported, own = estimate_metrics(results.simulation, results.plan)
    time = next(figure for figure in reported if figure.metric == "time")
    return [
        *reported,
        _step_time(results, time),
        *_elapsed(results, time),
        *_counted(results),
        *own,
    ]


def estimate_metrics(simulation: Simulation, plan: Plan) -> tuple[list[Statistic], list[Statistic]]:
    """warpmill's metrics, and the simulator's own counters in its order."""
    counters = dict.fromkeys(name for i in plan.launches for name in simulation.result(i).counters)
    return (
        [estimate_metric(simulation, plan, metric) for metric in reported_metrics(counters)],
        [estimate_metric(simulation, plan, metric) for metric in own_metrics(counters)],
    )


def estimate_metric(simulation: Simulation, plan: Plan, metric: Metric) -> Statistic:
    """The intervals of cycles and time also allow for what the model skipped."""
    figure = _estimate(simulation, plan, metric)
    if metric.name not in ("cycles", "time") or figure.low is None or figure.high is None:
        return figure
    error = (_estimate(simulation, plan, SKIPPED).value or 0) * _SKIPPING_ERROR
    return figure._replace(low=figure.low * (1 - error), high=figure.high * (1 + error))


def lacking_intervals(plan: Plan, figures: Sequence[Statistic]) -> Iterator[str]:
    """A note, where more draws would give one. A counter that was never seen may just be zero."""
    names = [figure.metric for figure in figures if figure.value and figure.low is None]
    if names and plan.in_rounds:
        listed = ", ".join(names[:_MOST_NAMED]) + (" and others" * (len(names) > _MOST_NAMED))
        yield f"the sample is too small to give an interval for {listed}; lower sampling.error"


def _estimate(simulation: Simulation, plan: Plan, metric: Metric) -> Statistic:
    unknown = Statistic(metric.name, None, None, None, metric.unit)
    if not any(metric.counter in simulation.result(i).counters for i in plan.launches):
        return unknown
    values, known = simulation.counter(plan, metric.counter)
    if metric.denominator:
        wholes, known_whole = simulation.counter(plan, metric.denominator)
        ceiling = 1 if metric.unit == "fraction" else inf
        estimate = plan.estimate_ratio(values, wholes, known, known_whole, at_most=ceiling)
    else:
        estimate = plan.estimate(values, known)
    if estimate is None:
        return unknown
    if metric.factor:
        estimate = product(estimate, plan.estimate(*simulation.counter(plan, metric.factor)))
    value, low, high = (None if each is None else each * metric.scale for each in estimate)
    return Statistic(metric.name, value, low, high, metric.unit)


def product(first: Estimate, second: Estimate) -> Estimate:
    """Its limits are the products of theirs, so they err on the wide side."""
    low, high = (
        None if a is None or b is None else a * b
        for a, b in ((first.low, second.low), (first.high, second.high))
    )
    return Estimate(first.value * second.value, low, high)


def _step_time(results: Results, time: Statistic) -> Statistic:
    """Of the median step, since the first ones often warm up."""
    codes, count = results.steps.codes, len(results.steps.strings)
    times = results.stand_ins.times(codes, count, Estimate(time.value or 0, time.low, time.high))
    steps = sorted((times[code] for code in results.repeated_steps), key=lambda step: step.value)
    value, low, high = steps[len(steps) // 2] if steps else (None, None, None)
    return Statistic("step_time", value, low, high, "ns")


def _elapsed(results: Results, time: Statistic) -> Iterator[Statistic]:
    """The intervals are from replays with every launch scaled to the ends of that of `time`."""
    scales = (end / time.value if end and time.value else None for end in (time.low, time.high))
    replays = [
        results.replayed if x == 1 else x and results.replay(results.durations * x)
        for x in (1, *scales)
    ]

    def median_step(replayed: Replayed) -> float | None:
        steps = np.bincount(results.steps.codes, replayed.advances)[results.repeated_steps]
        return float(np.median(steps)) if len(steps) else None

    for name, measure in (("elapsed_time", Replayed.elapsed), ("step_elapsed_time", median_step)):
        value, low, high = (measure(replayed) if replayed else None for replayed in replays)
        yield Statistic(name, value, low, high, "ns")


def _counted(results: Results) -> Iterator[Statistic]:
    """What is known exactly."""
    plan, table = results.plan, results.table
    whole_ns = results.whole_ns - results.communication.launches.total_ns
    timed = results.is_timed and whole_ns > 0
    for name, value, unit in (
        ("communication_time", results.communication.total_ns or None, "ns"),
        ("profiled_time", table.total_ns if results.is_timed else None, "ns"),
        ("model_error", model_error(results), "fraction"),
        ("launches", len(table), "launches"),
        ("launches_simulated", len(plan.launches), "launches"),
        ("missing_time_share", results.missing_time_share, "fraction"),
        ("cut_time_share", plan.time_share(results.cut), "fraction"),
        ("history_known_share", results.history_known_share, "fraction"),
        ("region_time_share", table.total_ns / whole_ns if timed else None, "fraction"),
    ):
        yield Statistic(name, value, value, value, unit)


def model_error(results: Results) -> float | None:
    """The preset's validated error, or this workload's own on the traced GPU if that is larger."""
    validated = results.simulation.gpu.model_error
    errors = [error for error in (validated, _own_error(results)) if error is not None]
    return max(errors, default=None)


def _own_error(results: Results) -> float | None:
    simulation = results.simulation.reference(results.profile)
    if not (simulation and results.table.total_ns):
        return None
    plan = results.plan if simulation is results.simulation else simulation.final_plan()
    if (failed := simulation.failed(plan.launches)) == plan.launches:
        return None
    plan = plan.without(failed)
    time = plan.estimate(*simulation.counter(plan, "time")).value
    return abs(time / results.table.total_ns - 1)
