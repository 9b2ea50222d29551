"""A run's estimated time and stalls, kernel by kernel."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from warpmill.models.metrics import metrics_of
from warpmill.profiling import LaunchTable
from warpmill.reporting.results import Results
from warpmill.sampling.design import sizes_of


@dataclass(frozen=True)
class Kernel:
    """All launches of one name."""

    name: str
    launches: int
    simulated: int
    profiled_ns: int
    ns: float
    # Of its simulated launches, weighted. Only the rates among them say anything of the kernel.
    metrics: dict[str, float | None]


def covered_launches(results: Results) -> LaunchTable:
    """Those that the figures stand for: the region, less what a limit kept from running."""
    table = results.table
    return table.select(table.rows_of(results.plan.traced)) if results.stopped else table


def by_kernel(results: Results) -> list[Kernel]:
    """Longest first. Their times add up to the run's estimate.

    A draw may stand for launches of other names, so the plan's weights alone would book those
    under the wrong kernel. Instead, launches that were not simulated are priced at their own
    kernel's simulated over profiled time, or at the run's if it has no draw, and then share
    what the simulated ones leave of the estimate.
    """
    simulation, plan, table = results.simulation, results.plan, covered_launches(results)
    weighed = plan.weights
    values, known = simulation.counter(plan, "time")
    rows, names = table.rows_of(list(weighed)), len(table.name.strings)
    codes, sizes = table.name.codes, sizes_of(table.duration_ns)
    weights, times = np.array([*weighed.values()]), np.array([values[i] for i in weighed])

    def summed(column: np.ndarray) -> np.ndarray:
        return np.bincount(codes[rows], column, names)

    spent, covered = summed(weights * times), summed(weights * sizes[rows])
    rates = np.divide(
        spent, covered, np.full(names, spent.sum() / covered.sum()), where=covered > 0
    )
    rest = rates * (np.bincount(codes, sizes, names) - summed(sizes[rows]))
    if rest.sum() > 0:
        rest *= max(spent.sum() - times.sum(), 0) / rest.sum()
    launches = np.bincount(codes, minlength=names)
    totals = summed(times) + rest + known * launches / len(table)

    counters: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for (launch, weight), code in zip(weighed.items(), codes[rows].tolist(), strict=True):
        counted = simulation.result(launch).counters
        counters[code].update({name: weight * value for name, value in counted.items()})
    simulated = np.bincount(codes[rows], minlength=names)
    profiled = np.bincount(codes, table.duration_ns, names)
    return [
        Kernel(
            table.name.strings[code],
            int(launches[code]),
            int(simulated[code]),
            int(profiled[code]),
            float(totals[code]),
            metrics_of(counters[code], simulation.gpu),
        )
        for code in np.argsort(-totals, kind="stable").tolist()
        if launches[code]
    ]
