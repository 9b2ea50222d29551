"""The bias and coverage of a region's estimate from the draws of a plan for the whole run.

    python benchmarks/sampling_regions.py CORPUS/gpu-profiles [--seeds N] [--method NAME]

The values are fixed: the launches' times on an H200, as they are and with each kernel name scaled.
Coverage counts the seeds that give an interval. The exit status is 1 if any is below 93%.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sampling_workloads import factors

from warpmill import read_profile
from warpmill.profiling import LaunchTable
from warpmill.reporting.paper.scores import planner
from warpmill.sampling import Plan
from warpmill.sampling.grouping import name_codes

LEAST_COVERED = 93
LEAST_INTERVALS = 100  # with fewer, coverage says little


def regions(table: LaunchTable) -> Iterator[tuple[str, np.ndarray]]:
    place = np.arange(len(table)) / len(table)
    yield "last 90%", place >= 0.1
    yield "first 50%", place < 0.5
    yield "middle 20%", abs(place - 0.5) < 0.1
    yield "first 5%", place < 0.05
    yield "half the names", name_codes(table) % 2 == 0


def score(plans: list[Plan], values: np.ndarray, truth: float) -> dict[str, float]:
    value, low, high = np.array([plan.estimate(values) for plan in plans], float).T / truth
    given = ~np.isnan(low)
    return {
        "draws": np.mean([plan.prefix for plan in plans]),
        "bias %": 100 * (value.mean() - 1),
        "its error %": 100 * value.std() / len(value) ** 0.5,
        "intervals": given.sum(),
        "covered %": 100 * np.mean(((low <= 1) & (high >= 1))[given]) if given.any() else np.nan,
        "half-width %": 100 * np.median((high - value)[given]) if given.any() else np.nan,
    }


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--seeds", default=1000)
@click.option("--method", default="ratio")
def main(folder: Path, seeds: int, method: str) -> None:
    rows = {}
    for path in sorted(folder.glob("*.h200.csv.xz")):
        name = path.name.partition(".")[0]
        table, times = read_profile(folder / f"{name}.csv.xz"), pd.read_csv(path)["h200_ns"]
        scaled = times * factors(np.random.default_rng(0), name_codes(table), 0.35)
        plans = list(map(planner(table, method), range(seeds)))
        for label, inside in regions(table):
            region = table.select(inside)
            drawn = [plan.within(region) for plan in plans if inside[plan.traced].any()]
            for kind, values in {"H200": times.to_numpy(), "scaled": scaled.to_numpy()}.items():
                if drawn:
                    rows[name, label, kind] = score(drawn, values, values[inside].sum())
    scores = pd.DataFrame(rows).T
    click.echo(scores.round(2).to_string())
    judged = scores[scores["intervals"] >= LEAST_INTERVALS]
    raise SystemExit(int((judged["covered %"] < LEAST_COVERED).any()))


if __name__ == "__main__":
    main()
