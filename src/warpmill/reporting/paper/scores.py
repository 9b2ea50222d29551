"""Every method's speedup and error on a run whose every launch has a known value."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from warpmill.models.config import Trials
from warpmill.profiling.table import LaunchTable
from warpmill.reporting.paper import BOUNDED, FULL, METHOD_NAMES
from warpmill.sampling import Plan, ratio, sample
from warpmill.sampling.design import Reals
from warpmill.sampling.tree import Line

_WITHOUT_CHANCE = ("sieve", "photon")

Plans = Mapping[str, Sequence[Plan]]  # for each method, one for each seed


class Truth(NamedTuple):
    values: Reals  # for each row of the launch table
    known: float = 0.0  # the part of the total that needs no sampling

    @property
    def total(self) -> float:
        return float(self.values.sum()) + self.known

    def revealed(self, plan: Plan, table: LaunchTable) -> dict[int, float]:
        """A plan is told only the values of the launches that it has asked for."""
        launches = plan.launches
        return dict(zip(launches, self.values[table.rows_of(launches)].tolist(), strict=True))

    def estimate(self, plan: Plan, table: LaunchTable) -> float:
        return plan.estimate(self.revealed(plan, table), self.known).value

    def error_of(self, estimate: float) -> float:
        return abs(estimate / self.total - 1)


def planner(table: LaunchTable, method: str, **settings: Any) -> Callable[[int], Plan]:
    """From a seed to what `sample` gives. What does not depend on the seed is done once."""
    plan_of = partial(sample, table, method, **settings)
    if method not in ("ratio", *_WITHOUT_CHANCE):
        return lambda seed: plan_of(seed=seed)
    plan = plan_of()

    def seeded(seed: int) -> Plan:
        return replace(plan, settings=plan.settings.model_copy(update={"seed": seed}))

    if method in _WITHOUT_CHANCE:
        return seeded
    if not plan.in_rounds:
        return lambda seed: plan_of(seed=seed)
    line = Line(table)
    cuts, _ = ratio.choose_cuts(line, plan.settings)
    return lambda seed: replace(seeded(seed), design=ratio.draw(table, line, cuts, seed))


def settled(plan: Plan, table: LaunchTable, *truths: Truth) -> Plan:
    """After the workflow's rounds. Several GPUs share the longest sample."""

    def alone(truth: Truth) -> Plan:
        refined = plan
        while (later := refined.refine(truth.revealed(refined, table), truth.known)) is not refined:
            refined = later
        return refined

    return max(map(alone, truths), key=lambda each: each.prefix)


def make_plans(
    table: LaunchTable, features: Mapping[str, Any], trials: Trials
) -> dict[float, Plans]:
    """For each error bound. All methods have `error`, and those that heed a bound have more."""

    def plans(method: str, error: float) -> list[Plan]:
        options = {"fraction": trials.random_fraction} if method == "random" else {}
        plan_of = planner(table, method, error=error, features=features, **options)
        return [plan_of(seed) for seed in range(1, trials.repeats + 1)]

    return {
        error: {
            method: plans(method, error)
            for method in (METHOD_NAMES if error == trials.error else BOUNDED)
        }
        for error in sorted({trials.error, *trials.error_bounds})
    }


def score_on_profile(table: LaunchTable, plans: Mapping[float, Plans]) -> pd.DataFrame:
    """As the paper does, against the very durations that the plans were made from."""
    truth = Truth(table.duration_ns.astype(float))
    return pd.DataFrame(
        {
            "method": method,
            "error_bound": error,
            **_score(settled(plan, table, truth), table, truth, "ns"),
        }
        for error, of_bound in plans.items()
        for method, of_method in of_bound.items()
        for plan in of_method
    )


def score_on_simulations(
    table: LaunchTable, plans: Plans, truths: Mapping[str, Truth]
) -> pd.DataFrame:
    """`truths` has each configuration's cycles. One sample serves them all."""
    rows: list[dict[str, Any]] = [
        {"configuration": name, "method": FULL, "launches_simulated": len(table)}
        | {"speedup": 1.0, "estimated_cycles": truth.total, "error_percent": 0.0}
        for name, truth in truths.items()
    ]
    for method, of_method in plans.items():
        for plan in (settled(each, table, *truths.values()) for each in of_method):
            rows += (
                {"configuration": name, "method": method, **_score(plan, table, truth, "cycles")}
                for name, truth in truths.items()
            )
    return pd.DataFrame(rows)


def _score(plan: Plan, table: LaunchTable, truth: Truth, unit: str) -> dict[str, float]:
    estimate = truth.estimate(plan, table)
    return {
        "seed": plan.seed,
        "launches_simulated": len(plan.launches),
        "speedup": plan.speedup,
        f"estimated_{unit}": estimate,
        "error_percent": 100 * truth.error_of(estimate),
    }
