"""Small launch tables, and the loop of rounds that the workflow runs."""

import numpy as np

from warpmill.profiling.table import Labels, LaunchTable
from warpmill.reporting.paper.scores import planner
from warpmill.sampling import ROUNDS


def labels(texts):
    strings, codes = np.unique(texts, return_inverse=True)
    return Labels(tuple(strings.tolist()), codes.astype(np.int32))


def table_of(durations, names="k()", blocks=1):
    count = len(durations)
    strings, codes = np.unique(np.broadcast_to(names, count).astype(str), return_inverse=True)
    grid = np.ones((count, 3), np.int64)
    grid[:, 0] = blocks
    zeros = np.zeros(count, np.int64)
    return LaunchTable(
        ids=np.arange(count),
        name=Labels(tuple(strings.tolist()), codes.astype(np.int32)),
        grid=grid,
        block=np.tile([128, 1, 1], (count, 1)),
        duration_ns=np.asarray(durations).astype(np.int64),
        process=zeros,
        device=zeros,
        stream=zeros,
    )


def model_run(count=3000, kernels=30):
    """Kernels of 1.5 to 100 us, each in three shapes."""
    rng = np.random.default_rng(0)
    shapes = rng.integers(3 * kernels, size=count)
    typical = 1500 + 4000 * rng.lognormal(0, 1.2, 3 * kernels)
    return table_of(typical[shapes] * rng.lognormal(0, 0.03, count), shapes // 3, 1 + shapes)


def on_another_gpu(table, seed, sigma=0.35):
    """{id: value}, with each kernel name running at a rate of its own."""
    rng = np.random.default_rng([seed, 1])
    rates = rng.lognormal(0, sigma, len(table.name.strings))[table.name.codes]
    return by_id(table, table.duration_ns * rates * rng.lognormal(0, 0.03, len(table)))


def by_id(table, values):
    return dict(zip(table.ids.tolist(), np.asarray(values).tolist(), strict=True))


def plans(table, seeds, method="ratio", **settings):
    return list(map(planner(table, method, **settings), range(seeds)))


def settle(plan, values, known=0.0):
    for _ in range(ROUNDS - 1):
        plan = plan.refine({launch: values[launch] for launch in plan.launches}, known)
    return plan
