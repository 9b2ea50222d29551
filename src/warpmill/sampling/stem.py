"""STEM+ROOT (Chung, Na, Kang and Kim, MICRO 2025), and `threshold`, its forerunner.

Both cut groups of launches in two by duration, again and again, and size each cluster's sample
from the spread of its profiled durations. Equation numbers are the paper's.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from warpmill.models.sampling import Sampling
from warpmill.profiling.table import LaunchTable
from warpmill.sampling.clusters import Clusters, draw_from
from warpmill.sampling.design import Integers, Reals
from warpmill.sampling.grouping import groups, name_codes, shape_codes, two_means


def stem(table: LaunchTable, settings: Sampling) -> Clusters:
    def cost(parts: Sequence[Reals]) -> float:
        return float(sample_sizes(parts, settings.precision) @ [part.mean() for part in parts])

    def pays(durations: Reals, cut: int) -> bool:
        return cost([durations[:cut], durations[cut:]]) < cost([durations])

    durations = table.duration_ns.astype(float)
    members: list[Integers] = []
    counts: list[int] = []
    for rows in groups(name_codes(table), by=durations):
        clusters = _bisect(rows, durations, pays)
        members += clusters
        counts += sample_sizes([durations[part] for part in clusters], settings.precision).tolist()
    return draw_from(table, members, counts, settings.seed)


def sample_sizes(clusters: Sequence[Reals], precision: float) -> Integers:
    """The cheapest draws from each cluster that meet the error on their total (Eq. 6).

    For one cluster this is Eq. 3. The printed Eq. 6 takes the root of the sum; its derivation
    sums the roots, as here. A cluster with no spread still needs one draw to be counted at all.
    """
    members = np.array([len(cluster) for cluster in clusters])
    means = np.array([cluster.mean() for cluster in clusters])
    spread = members * np.array([cluster.std() for cluster in clusters])
    if not spread.any():
        return np.ones_like(members)
    root_cost = np.sqrt(np.where(means > 0, means, 1))
    wanted = precision / (members @ means) ** 2 * (spread @ root_cost) * spread / root_cost
    sizes: Integers = np.clip(np.ceil(wanted), 1, members).astype(np.int64)
    return sizes


def threshold(table: LaunchTable, settings: Sampling) -> Clusters:
    """Cut until no cluster needs `threshold` draws; draw at least `min_n`, if that is no more."""

    def needed(durations: Reals) -> float:
        return settings.precision * float(durations.std(ddof=1) / durations.mean()) ** 2

    def draws(durations: Reals) -> int:
        if durations[0] == durations[-1]:
            return 1
        return min(max(math.ceil(needed(durations)), settings.min_n), settings.threshold)

    durations = table.duration_ns.astype(float)
    members = [
        cluster
        for rows in groups(shape_codes(table), by=durations)
        for cluster in _bisect(rows, durations, lambda part, _: needed(part) >= settings.threshold)
    ]
    return draw_from(table, members, [draws(durations[rows]) for rows in members], settings.seed)


def _bisect(rows: Integers, durations: Reals, keep: Callable[[Reals, int], bool]) -> list[Integers]:
    """Cut `rows`, sorted by duration, for as long as `keep` accepts the cut that k-means offers."""
    clusters, pending = [], [rows]
    while pending:
        rows = pending.pop()
        part = durations[rows]
        if part[0] < part[-1] and keep(part, cut := two_means(part)):
            pending += [rows[cut:], rows[:cut]]
        else:
            clusters.append(rows)
    return clusters
