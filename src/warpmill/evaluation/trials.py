"""Trying a sampling method on a run whose every launch has a known value."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from warpmill.profiling.table import LaunchTable
from warpmill.sampling import ROUNDS, Plan, ratio, sample
from warpmill.sampling.columns import Reals
from warpmill.sampling.tree import Line

_WITHOUT_CHANCE = ("sieve", "photon")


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
        return replace(plan, settings=replace(plan.settings, seed=seed))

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
        for _ in range(ROUNDS - 1):
            refined = refined.refine(truth.revealed(refined, table), truth.known)
        return refined

    return max(map(alone, truths), key=lambda each: each.prefix)
