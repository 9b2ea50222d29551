"""Figures for the whole run, from the sampled launches' counters."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from warpmill.reporting.accuracy import history_known_share, model_error
from warpmill.reporting.results import Results
from warpmill.sampling import Plan
from warpmill.simulation import Simulation
from warpmill.simulators.metrics import Metric

_MOST_NAMED = 3


class Figure(NamedTuple):
    """A row of stats.csv. What cannot be said is None."""

    metric: str
    value: float | None
    low: float | None
    high: float | None
    unit: str


def estimate_figures(results: Results) -> list[Figure]:
    simulation, plan = results.simulation, results.plan
    return [
        *(estimate_metric(simulation, plan, metric) for metric in results.metrics),
        *_counted(results),
        *(estimate_metric(simulation, plan, metric) for metric in results.own_metrics),
    ]


def lacking_intervals(plan: Plan, figures: Sequence[Figure]) -> Iterator[str]:
    """A note, where more draws would give one. A counter that was never seen may just be zero."""
    names = [figure.metric for figure in figures if figure.value and figure.low is None]
    if names and plan.in_rounds:
        listed = ", ".join(names[:_MOST_NAMED]) + (" and others" * (len(names) > _MOST_NAMED))
        yield f"the sample is too small to give an interval for {listed}; lower sampling.error"


def estimate_metric(simulation: Simulation, plan: Plan, metric: Metric) -> Figure:
    if not any(metric.counter in simulation.result(i).counters for i in plan.launches):
        return Figure(metric.name, None, None, None, metric.unit)
    values, known = simulation.counter(plan, metric.counter)
    if metric.denominator is None:
        estimate = plan.estimate(values, known)
    else:
        wholes, known_whole = simulation.counter(plan, metric.denominator)
        ceiling = 1 if metric.unit == "fraction" else inf
        rate = plan.estimate_ratio(values, wholes, known, known_whole, at_most=ceiling)
        if rate is None:
            return Figure(metric.name, None, None, None, metric.unit)
        estimate = rate
    value, low, high = (None if each is None else each * metric.scale for each in estimate)
    return Figure(metric.name, value, low, high, metric.unit)


def _counted(results: Results) -> Iterator[Figure]:
    """What is known exactly."""
    plan, table = results.plan, results.table
    timed = results.is_timed and results.whole_ns > 0
    for name, value, unit in (
        ("profiled_time", table.total_ns if results.is_timed else None, "ns"),
        ("model_error", model_error(results), "fraction"),
        ("launches", len(table), "launches"),
        ("launches_simulated", len(plan.launches), "launches"),
        ("missing_time_share", results.missing_time_share, "fraction"),
        ("cut_time_share", plan.time_share(results.cut), "fraction"),
        ("history_known_share", history_known_share(results), "fraction"),
        ("region_time_share", table.total_ns / results.whole_ns if timed else None, "fraction"),
    ):
        yield Figure(name, value, value, value, unit)
