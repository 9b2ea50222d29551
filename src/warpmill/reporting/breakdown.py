"""A run's estimated time and stalls, kernel by kernel."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from warpmill.models.metrics import metrics_of
from warpmill.reporting.results import Results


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


def by_kernel(results: Results) -> list[Kernel]:
    """Longest first. Their times add up to the run's estimate."""
    simulation, table, weighed = results.simulation, results.covered, results.plan.weights
    rows, names, codes = results.stand_ins.draws, len(table.name.strings), table.name.codes
    launches = np.bincount(codes, minlength=names)
    totals = np.bincount(codes, results.durations, names)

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
