"""The numbers behind each figure and table, from the rows of all workloads.

The rows that come in name their `group` and `workload`. As in the paper, a workload's figure is
the plain mean of its repeats, and a group's is the harmonic mean of its workloads' speedups and the
plain mean of their errors.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from warpmill.profiling.wall_times import COUNTERS, PLAIN, PROFILE, VECTORS
from warpmill.reporting.paper import BOUNDED, COMPARED, MEAN, METHOD_NAMES
from warpmill.reporting.paper.histograms import KERNELS_SHOWN

OURS, PAPER = "warpmill", "paper"
ALL_CONFIGURATIONS = "all"

_OVER_WORKLOADS: dict[str, Any] = {
    "speedup": lambda speedups: 1 / (1 / speedups).mean(),
    "error_percent": "mean",
}
# The run that gives each method its input. One pass of ncu serves both PKA and Sieve.
_RUNS = {"pka": COUNTERS, "sieve": COUNTERS, "photon": VECTORS, "stem": PROFILE, "ratio": PROFILE}

Columns = dict[tuple[str, str, str], Mapping[str, float]]  # by subject, source and measure

# Tables 3 to 5 of the paper (doi:10.1145/3725843.3757107, CC BY 4.0). A method that is absent from
# them was not run on that suite.
SPEEDUP = {
    "Rodinia": {"random": 7.09, "pka": 8.35, "sieve": 2.62, "photon": 2.84, "stem": 3.00},
    "CASIO": {"random": 984.87, "pka": 1425.01, "sieve": 391.09, "photon": 168.61, "stem": 109.60},
    "Huggingface": {"random": 1004.97, "stem": 31719.06},
}
ERROR_PERCENT = {
    "Rodinia": {"random": 26.67, "pka": 34.85, "sieve": 6.63, "photon": 2.71, "stem": 0.93},
    "CASIO": {"random": 28.39, "pka": 29.26, "sieve": 23.75, "photon": 9.85, "stem": 0.36},
    "Huggingface": {"random": 2.40, "stem": 0.57},
}
SIMULATED_ERROR_PERCENT = {
    "baseline": {"pka": 20.06, "sieve": 24.40, "photon": 5.96, "stem": 2.03},
    "caches_doubled": {"pka": 22.66, "sieve": 25.67, "photon": 5.44, "stem": 1.93},
    "caches_halved": {"pka": 16.65, "sieve": 22.61, "photon": 5.33, "stem": 1.96},
    "sms_doubled": {"pka": 17.90, "sieve": 28.18, "photon": 6.49, "stem": 2.28},
    "sms_halved": {"pka": 23.68, "sieve": 23.08, "photon": 5.14, "stem": 2.30},
}
OVERHEAD = {
    "Rodinia": {"pka": 35.57, "sieve": 94.14, "photon": 12.81, "stem": 1.54},
    "CASIO": {"pka": 3704.23, "sieve": 293.58, "photon": 38.58, "stem": 5.53},
    "Huggingface": {"stem": 1.33},
}


def means(trials: pd.DataFrame, by: Sequence[str] = ("method",)) -> pd.DataFrame:
    """Speedup and error of each workload, and after a group's workloads their mean."""
    parts = []
    for group, rows in trials.groupby("group", sort=False):
        each = rows.groupby(["workload", *by], sort=False)[list(_OVER_WORKLOADS)].mean()
        mean = each.groupby(list(by), sort=False).agg(_OVER_WORKLOADS).assign(workload=MEAN)
        parts += [each.reset_index().assign(group=group), mean.reset_index().assign(group=group)]
    return pd.concat(parts, ignore_index=True)[["group", "workload", *by, *_OVER_WORKLOADS]]


def kernels(histograms: pd.DataFrame) -> pd.DataFrame:
    """Every workload's longest kernel, then every one's second, until there are enough."""
    ranked = histograms[["workload", "rank"]].drop_duplicates().sort_values("rank", kind="stable")
    return histograms.merge(ranked.head(KERNELS_SHOWN)).drop(columns="group")


def compared(trials: pd.DataFrame, measure: str) -> pd.DataFrame:
    return means(trials[trials["method"].isin(COMPARED)])[["group", "workload", "method", measure]]


def by_error_bound(trials: pd.DataFrame) -> pd.DataFrame:
    return means(trials[trials["method"].isin(BOUNDED)], ["method", "error_bound"])


def by_configuration(trials: pd.DataFrame) -> pd.DataFrame:
    keys = ["workload", "configuration", "gpu", "method"]
    return trials.groupby(keys, sort=False, as_index=False).agg(
        cycles=("estimated_cycles", "mean"),
        cycles_least=("estimated_cycles", "min"),
        cycles_most=("estimated_cycles", "max"),
        error_percent=("error_percent", "mean"),
        speedup=("speedup", "mean"),
    )


def speedup_and_error(trials: pd.DataFrame) -> pd.DataFrame:
    columns: Columns = {}
    for group, rows in _group_means(trials).groupby("group", sort=False):
        for measure in _OVER_WORKLOADS:
            columns[str(group), OURS, measure] = _by_method(rows, measure)
    for suite in SPEEDUP:
        columns[suite, PAPER, "speedup"] = SPEEDUP[suite]
        columns[suite, PAPER, "error_percent"] = ERROR_PERCENT[suite]
    return _side_by_side(columns, list(METHOD_NAMES))


def simulated_error(trials: pd.DataFrame) -> pd.DataFrame:
    """Over all workloads at once. The same sample serves every configuration."""
    pooled = _group_means(trials.assign(group=""), ["configuration", "method"])
    columns: Columns = {}
    for name, theirs in SIMULATED_ERROR_PERCENT.items():
        rows = pooled[pooled["configuration"] == name]
        columns[name, OURS, "error_percent"] = _by_method(rows, "error_percent")
        columns[name, PAPER, "error_percent"] = theirs
    columns[ALL_CONFIGURATIONS, OURS, "speedup"] = _by_method(pooled, "speedup")
    return _side_by_side(columns, COMPARED)


def overhead(seconds: pd.DataFrame) -> pd.DataFrame:
    """`seconds` has a row for each workload, and a column for each run."""
    columns: Columns = {
        (str(group), OURS, "overhead"): {
            method: (rows[run] / rows[PLAIN]).mean() for method, run in _RUNS.items()
        }
        for group, rows in seconds.groupby("group", sort=False)
    }
    columns |= {(suite, PAPER, "overhead"): each for suite, each in OVERHEAD.items()}
    return _side_by_side(columns, COMPARED)


def _group_means(trials: pd.DataFrame, by: Sequence[str] = ("method",)) -> pd.DataFrame:
    table = means(trials, by)
    return table[table["workload"] == MEAN]


def _by_method(rows: pd.DataFrame, measure: str) -> dict[str, float]:
    return dict(zip(rows["method"], rows[measure], strict=True))


def _side_by_side(columns: Columns, methods: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame({".".join(name): pd.Series(each) for name, each in columns.items()})
    return table.reindex(list(methods)).reset_index(names="method")
