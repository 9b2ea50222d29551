"""How launches' durations are spread: within a kernel, and within a baseline's cluster."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from warpmill._core.kernel_names import short_names
from warpmill.profiling.table import LaunchTable
from warpmill.sampling import check_settings
from warpmill.sampling.baselines import PARTITIONS
from warpmill.sampling.design import Integers, Reals
from warpmill.sampling.grouping import groups

KERNELS_SHOWN = 6
CLUSTERS_SHOWN = 2

_BINS = 40
# Durations are multiples of this, give or take 1 ns. A bin of any other width shows a comb.
_TICK_NS = 32
# With fewer launches there is no shape to see, so such a kernel is shown last.
_FEW_LAUNCHES = 20
_MOST_PEAKS = 4
_MOST_FITTED = 5000


def kernel_histograms(table: LaunchTable) -> pd.DataFrame:
    """A row for each bin of the kernels with the most time, in that order."""
    kernels = groups(table.name.codes.astype(np.int64))
    shown = [kernels[at] for at in _longest(table, kernels, KERNELS_SHOWN, _FEW_LAUNCHES)]
    names = short_names(table.name[rows[0]] for rows in shown)
    parts = []
    for rank, (name, rows) in enumerate(zip(names, shown, strict=True), 1):
        durations = table.duration_ns[rows]
        edges = _edges(durations)
        columns = {"rank": rank, "kernel": name, **_bins(durations, edges)}
        parts.append(pd.DataFrame(columns | {"fitted_launches": _fitted(durations, edges)}))
    return pd.concat(parts)


def cluster_histograms(
    table: LaunchTable, features: Mapping[str, Any], error: float
) -> pd.DataFrame:
    """A row for each bin of each baseline's clusters with the most time, with the first seed."""
    parts = []
    for method, partition in PARTITIONS.items():
        members, representatives = partition(table, check_settings(error=error), features)
        for rank, at in enumerate(_longest(table, list(members), CLUSTERS_SHOWN, 2), 1):
            durations = table.duration_ns[members[at]]
            columns = {
                "method": method,
                "rank": rank,
                "clusters": len(members),
                "representative_us": table.duration_ns[representatives[at][0]] / 1000,
                "mean_us": durations.mean() / 1000,
            }
            parts.append(pd.DataFrame(columns | _bins(durations, _edges(durations))))
    return pd.concat(parts)


def _longest(table: LaunchTable, members: list[Integers], count: int, least: int) -> list[int]:
    keys = [(len(rows) < least, -int(table.duration_ns[rows].sum())) for rows in members]
    return sorted(range(len(members)), key=keys.__getitem__)[:count]


def _edges(durations: Integers) -> Reals:
    first, last = (np.array([durations.min(), durations.max()]) + _TICK_NS // 2) // _TICK_NS
    width = (last - first) // _BINS + 1
    edges: Reals = (np.arange(first, last + width + 1, width) - 0.5) * _TICK_NS
    return edges


def _bins(durations: Integers, edges: Reals) -> dict[str, Any]:
    counts, _ = np.histogram(durations, edges)
    return {"from_us": edges[:-1] / 1000, "to_us": edges[1:] / 1000, "launches": counts}


def _fitted(durations: Integers, edges: Reals) -> Reals:
    """The launches in each bin under a normal for each peak; BIC says how many there are."""
    from scipy.stats import norm
    from sklearn.mixture import GaussianMixture

    if len(durations) < _FEW_LAUNCHES:
        return np.full(len(edges) - 1, np.nan)
    drawn = np.random.default_rng(0).permutation(durations)[:_MOST_FITTED]
    # In bins, so that no peak is fitted to one repeated value, far narrower than the plot shows.
    points = ((drawn - edges[0]) / (edges[1] - edges[0]))[:, None]
    mixtures = [
        GaussianMixture(peaks, reg_covar=1 / 12, random_state=0).fit(points)
        for peaks in range(1, min(_MOST_PEAKS, len(np.unique(points))) + 1)
    ]
    best = min(mixtures, key=lambda mixture: mixture.bic(points))
    below = norm.cdf(np.arange(len(edges))[:, None], best.means_.T, best.covariances_.T[0] ** 0.5)
    fitted: Reals = len(durations) * np.diff(below @ best.weights_)
    return fitted
