"""Score the intervals of a sweep against full simulation.

    python benchmarks/sweeps.py results/<workload> BASELINE GPU... [--seeds N]

The workload must have been simulated on each GPU with `sampling: {method: all}`. Every seed then
replays a sweep. The rows `twofold` are made-up GPUs, on which a few percent of the baseline's time
takes twice or half as long: the worst of them, and their mean.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd

from warpmill import read_profile
from warpmill.profiling import LaunchTable
from warpmill.reporting.paper.scores import Truth, planner, settled
from warpmill.sampling.grouping import name_codes, shape_codes

FEW_PERCENT = (0.01, 0.06)
CHANGES = 6  # of each kind


def read_times(kernels: Path, table: LaunchTable) -> Truth:
    rows = pd.read_csv(kernels, index_col="id").loc[table.ids]
    ns_per_cycle = rows["time"].sum() / rows["cycles"].sum()
    values = (rows["cycles"] - rows["launch_cycles"]).to_numpy() * ns_per_cycle
    return Truth(values, rows["launch_cycles"].sum() * ns_per_cycle)


def twofold(table: LaunchTable, before: Truth) -> Iterator[Truth]:
    """Changes to random sets of kernel names, and of shapes."""
    rng = np.random.default_rng(0)
    for codes in (name_codes(table), shape_codes(table)):
        shares = np.bincount(codes, before.values) / before.total
        for most in np.linspace(*FEW_PERCENT, CHANGES):
            chosen: list[int] = []
            for code in rng.permutation(len(shares)):
                if shares[[*chosen, code]].sum() <= most:
                    chosen.append(code)
            for factor in (2, 0.5) if chosen else ():
                factors = np.where(np.isin(codes, chosen), factor, 1)
                yield before._replace(values=before.values * factors)


def score(table: LaunchTable, before: Truth, after: Truth, seeds: int) -> pd.Series:
    truth, rows = before.total / after.total, []
    for first in map(planner(table, "ratio"), range(seeds)):
        shared, own = first.extended(len(first.traced)), settled(first, table, after)
        known = [(each.revealed(shared, table), each.known) for each in (before, after)]
        values, exact = zip(*known, strict=True)
        value, low, high = np.array(shared.estimate_ratio(*values, *exact), float)
        alone = np.array([shared.estimate(*each) for each in known], float)
        _, least, most = np.array(own.estimate(after.revealed(own, table), after.known), float)
        rows.append(
            {
                "speedup": truth,
                "covered %": 100 * (low <= truth <= high),
                "error %": 100 * abs(value / truth - 1),
                "half-width %": 100 * (high / value - 1),
                "unpaired %": 100 * np.hypot(*(alone[:, 2] / alone[:, 0] - 1)),
                "own time covered %": 100 * (least <= after.total <= most),
            }
        )
    return pd.DataFrame(rows).mean()


@click.command(help=__doc__)
@click.argument("workload", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("baseline")
@click.argument("gpus", nargs=-1)
@click.option("--seeds", default=500, show_default=True)
def main(workload: Path, baseline: str, gpus: tuple[str, ...], seeds: int) -> None:
    table = read_profile(workload / "launches.csv")
    before, *others = (
        read_times(workload / gpu / "kernels.csv", table) for gpu in (baseline, *gpus)
    )
    rows = {
        gpu: score(table, before, after, seeds) for gpu, after in zip(gpus, others, strict=True)
    }
    made_up = pd.DataFrame(score(table, before, after, seeds) for after in twofold(table, before))
    rows["twofold, mean"] = made_up.mean()
    rows["twofold, worst"] = made_up.filter(like="covered").min()
    click.echo(pd.DataFrame(rows).T[made_up.columns].round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
