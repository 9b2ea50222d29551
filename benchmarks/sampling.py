"""Score sampling methods on values that they never saw.

    WARPMILL_CORPUS=... python benchmarks/sampling.py [--suite NAME]... [--seeds N]
    python benchmarks/sampling.py --simulated launches.csv kernels.csv

Every plan is refined as the workflow refines it, and is told only the values of the launches that
it has asked for. The exit status is 1 if `ratio` misses a goal.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from statistics import harmonic_mean

import click
import numpy as np
import pandas as pd
import sampling_workloads as workloads

from warpmill.profiling.table import LaunchTable
from warpmill.reporting.paper.scores import Truth, planner, settled
from warpmill.sampling import Plan

ERROR = 0.05
LEAST_SHARE = 0.93
LEAST_GAIN = {"H200": 4, "scaled": 1}
SUITES = {
    "h200": workloads.timed_twice,
    "parts": workloads.parts,
    "public": workloads.timed_once,
    "synthetic": lambda _: workloads.synthetic(),
}
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def trial(plan: Plan, table: LaunchTable, truth: Truth) -> dict[str, float]:
    plan = settled(plan, table, truth)
    values = truth.revealed(plan, table)
    value, low, high = plan.estimate(values, truth.known)
    rounding = 1e-12 * truth.total
    return {
        "within": truth.error_of(value) <= ERROR,
        "covered": np.nan if low is None else low - rounding <= truth.total <= high + rounding,
        "error": truth.error_of(value),
        "ran_out": plan.outcome(values, truth.known) == "reserve_ran_out",
        "launches": plan.prefix,
        "cost": 1 / plan.speedup,
        "traced_cost": 1 / plan.traced_speedup,
    }


def score(workload: workloads.Workload, method: str, reserve: float, seeds: int) -> Iterator[dict]:
    plan_of = planner(workload.table, method, error=ERROR, reserve=reserve)
    trials = {target: [] for target in workload.targets}
    for seed in range(seeds):
        plan = plan_of(seed)
        for target, reveal in workload.targets.items():
            # Not the plan's stream of random numbers, which starts from the seed alone.
            truth = Truth(*reveal(np.random.default_rng([seed, 1])))
            trials[target].append(trial(plan, workload.table, truth))
    for target, results in trials.items():
        means = pd.DataFrame(results).astype(float).mean()
        yield {
            "workload": workload.name,
            "target": target,
            "method": method,
            **{
                f"{name} %": 100 * means[name] for name in ("within", "covered", "error", "ran_out")
            },
            "launches": means["launches"],
            "speedup": 1 / means["cost"],
            "traced": 1 / means["traced_cost"],
        }


def misses(scores: pd.DataFrame) -> Iterator[str]:
    """The goals that `ratio` misses. Prints its gain over `stem` on the way."""
    for row in scores.query("method == 'ratio'").to_dict("records"):
        for column in ("within %", "covered %"):
            if row[column] < 100 * LEAST_SHARE:
                yield f"{row['workload']}, {row['target']}: {column} is {row[column]:.1f}"
    pytorch = scores[scores["workload"].isin(workloads.PYTORCH)]
    for target, least in LEAST_GAIN.items():
        speedups = pytorch[pytorch["target"] == target].groupby("method")["speedup"]
        means = speedups.agg(harmonic_mean)
        if {"ratio", "stem"} <= set(means.index):
            ours, theirs = means["ratio"], means["stem"]
            print(f"PyTorch, {target}: {ours:.0f}x / stem's {theirs:.0f}x = {ours / theirs:.2f}")
            if ours < least * theirs:
                yield f"PyTorch, {target}: less than {least} times the speedup of stem"


@click.command(help=__doc__)
@click.option("--suite", "suites", multiple=True, type=click.Choice(list(SUITES)))
@click.option("--simulated", nargs=2, multiple=True, type=FILE, help="launches.csv and kernels.csv")
@click.option("--method", "methods", multiple=True, default=("ratio", "stem"), show_default=True)
@click.option("--seeds", default=1000, show_default=True, type=click.IntRange(1))
@click.option("--reserve", default=3.0, show_default=True)
def main(suites, simulated, methods, seeds, reserve):
    suites = suites or (() if simulated else ("h200",))
    corpus = os.environ.get("WARPMILL_CORPUS", "")
    if not corpus and set(suites) - {"synthetic"}:
        raise click.UsageError("set WARPMILL_CORPUS to the folder of real profiles")
    chosen = [workloads.simulated(*pair) for pair in simulated]
    chosen += [workload for suite in suites for workload in SUITES[suite](Path(corpus))]
    scores = pd.DataFrame(
        row
        for workload in chosen
        for method in methods
        for row in score(workload, method, reserve, seeds)
    )
    print(scores.to_string(index=False, float_format="{:.1f}".format))
    if missed := list(misses(scores)):
        raise SystemExit("\n".join(f"missed: {miss}" for miss in missed))


if __name__ == "__main__":
    main()
