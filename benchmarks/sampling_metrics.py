"""How often each interval of stats.csv holds the truth.

    python benchmarks/sampling_metrics.py results/<workload>/<gpu>... [--seeds N] [--method NAME]

Each folder is a run with the sampling method `all`. Rounds follow cycles, as in the workflow.
Coverage counts the seeds that give an interval. The exit status is 1 if any is below 93%.
"""

from math import inf
from pathlib import Path

import click
import pandas as pd

from warpmill import read_profile
from warpmill.models.metrics import METRICS
from warpmill.reporting.paper.scores import Truth, planner, settled

LEAST_COVERED = 93
SAMPLED = [metric for metric in METRICS if metric.name != "launch_cycles"]
AT_MOST = {metric.name: 1 if metric.unit == "fraction" else inf for metric in METRICS}


def read_metrics(kernels: pd.DataFrame) -> dict[str, list[Truth]]:
    """Each metric's total, or its numerator and denominator."""
    busy = kernels["cycles"] - kernels["launch_cycles"]
    cycles = Truth(busy.to_numpy(float), kernels["launch_cycles"].sum())
    metrics = {}
    for name, _, counter, denominator, *_ in SAMPLED:
        if counter == "cycles":
            metrics[name] = [cycles]
        elif denominator is None:
            metrics[name] = [Truth(kernels[name].to_numpy(float))]
        else:
            # Slots are not in the file, but are in proportion to the busy cycles.
            whole = kernels.get(denominator, busy).to_numpy(float)
            metrics[name] = [Truth(kernels[name].to_numpy() * whole), Truth(whole)]
    return metrics


def trials(folder: Path, method: str, seeds: int):
    table = read_profile(folder.parent / "launches.csv")
    kernels = pd.read_csv(folder / "kernels.csv", index_col="id").loc[table.ids].fillna(0)
    metrics = read_metrics(kernels)
    for plan in map(planner(table, method), range(seeds)):
        plan = settled(plan, table, *metrics["cycles"])
        for name, parts in metrics.items():
            known = [(part.revealed(plan, table), part.known) for part in parts]
            if len(parts) == 1:
                estimate, truth = plan.estimate(*known[0]), parts[0].total
            else:
                values, exact = zip(*known, strict=True)
                estimate = plan.estimate_ratio(*values, *exact, at_most=AT_MOST[name])
                truth = parts[0].total / parts[1].total if estimate else 0
            row = {"run": str(folder), "metric": name, "launches": plan.prefix, "given %": 0}
            if estimate and estimate.low is not None:
                _, low, high = estimate
                row["given %"] = 100
                row["covered %"] = 100 * (low * (1 - 1e-9) <= truth <= high * (1 + 1e-9))
                row["half-width %"] = 50 * (high - low) / truth if truth else 0
            yield row


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--seeds", default=500, show_default=True)
@click.option("--method", default="ratio", show_default=True)
def main(folders: tuple[Path, ...], seeds: int, method: str) -> None:
    rows = pd.DataFrame(row for folder in folders for row in trials(folder, method, seeds))
    scores = rows.groupby(["run", "metric"], sort=False).mean().round(1)
    click.echo(scores.to_string())
    if len(missed := scores[scores["covered %"] < LEAST_COVERED]):
        raise SystemExit(f"missed:\n{missed.to_string()}")


if __name__ == "__main__":
    main()
