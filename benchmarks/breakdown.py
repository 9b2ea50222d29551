"""How often the intervals of breakdown.csv hold the true time of a kernel, and of a step.

    WARPMILL_CORPUS=... python benchmarks/breakdown.py

An H200 stands for the simulator: it has timed every launch of some profiles from an H100. In a
second trial, half the kernels are also made nearly twice as fast.
"""

import os
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from simulator_kernels import print_table

from warpmill import read_profile, sample
from warpmill.profiling.steps import find_steps
from warpmill.reporting.stand_ins import StandIns
from warpmill.sampling import ROUNDS

PROFILES = ("gpt2_decode", "resnet50_train", "gauss")
SEEDS = 20


def trial(table, true, seed):
    plan = sample(table, seed=seed)
    for _ in range(ROUNDS - 1):
        plan = plan.refine({i: true[i] for i in plan.launches})
    values = {i: true[i] for i in plan.launches}
    return StandIns.of(table, plan, values, 0), plan.estimate(values)


def scores(stand_ins, run, labels, true):
    count = len(labels.strings)
    truth = np.bincount(labels.codes, true, count)
    value, low, high = np.array(stand_ins.times(labels.codes, count, run), float).T
    given = high > low
    holds = (low <= truth) & (truth <= high)
    return (
        holds[given].mean(),
        truth[given].sum() / true.sum(),
        abs(value - truth).sum() / true.sum(),
    )


def main():
    folder, rows = Path(os.environ["WARPMILL_CORPUS"], "gpu-profiles"), defaultdict(list)
    for name in PROFILES:
        table = read_profile(folder / f"{name}.csv.xz")
        on_h200 = pd.read_csv(folder / f"{name}.h200.csv.xz").h200_ns.to_numpy(float)
        views = {"kernel": table.name, "step": find_steps(table)}
        for factor, seed in product((1, 0.55), range(SEEDS)):
            factors = np.random.default_rng(seed).choice([1, factor], len(table.name.strings))
            true = on_h200 * factors[table.name.codes]
            stand_ins, run = trial(table, true, seed)
            for by, labels in views.items():
                rows[name, factor, by].append(scores(stand_ins, run, labels, true))
    heads = ["Profile", "Factor", "By", "Intervals that hold", "Time with one", "Time misplaced"]
    print_table(heads, [[*key, *map("{:.1%}".format, np.mean(x, 0))] for key, x in rows.items()])


if __name__ == "__main__":
    main()
