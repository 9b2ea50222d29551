"""PKA, Sieve and Photon: the methods that the STEM+ROOT paper compares itself with.

Each clusters launches by features measured on the GPU, and lets one launch stand for a cluster.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill.models.sampling import Sampling
from warpmill.profiling.table import LaunchTable
from warpmill.sampling.clusters import Representatives
from warpmill.sampling.design import Integers, Reals, sizes_of
from warpmill.sampling.grouping import groups, name_codes, threads, two_means, warps

Features = Mapping[str, Any]

BASIC_BLOCKS = "basic_blocks"
INSTRUCTIONS = "smsp__inst_executed.sum"
PKA_METRICS = (
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum",
    "smsp__inst_executed_op_global_ld.sum",
    "smsp__inst_executed_op_global_st.sum",
    "smsp__inst_executed_op_local_ld.sum",
    "smsp__inst_executed_op_shared_ld.sum",
    "smsp__inst_executed_op_shared_st.sum",
    "smsp__sass_inst_executed_op_global_atom.sum",
    INSTRUCTIONS,
    "smsp__thread_inst_executed_per_inst_executed.ratio",
    "launch__grid_size",
)

_PKA_VARIANCE_KEPT = 0.9995
_SIEVE_VARIATION = 0.4
_SIEVE_PIECE_VARIATION = 0.5
_SIEVE_BINS = 1024


class Partition(NamedTuple):
    """The table's rows by cluster. A plan keeps only their number, to stay small."""

    members: Sequence[Integers]
    representatives: Sequence[Integers]  # one row for each cluster


def _pka(table: LaunchTable, settings: Sampling, features: Features) -> Partition:
    """Principal Kernel Analysis (Avalos Baddouh et al., MICRO 2021).

    PCA, then k-means with the fewest clusters whose earliest launches give the profiled total
    within the error, or failing that the number that comes closest.
    """
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import StandardScaler

    counters = np.column_stack([_counter(table, features, name) for name in PKA_METRICS])
    # Most launches repeat an earlier one's counters, so only distinct points are clustered.
    _, firsts, point_of, repeats = np.unique(
        counters, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    sizes = sizes_of(table.duration_ns)

    def error(members: Sequence[Integers]) -> float:
        return abs(sum(len(rows) * int(sizes[rows[0]]) for rows in members) / int(sizes.sum()) - 1)

    best = [np.arange(len(table))]
    if len(firsts) > 1:
        scaled = StandardScaler().fit_transform(counters)
        points = PCA(_PKA_VARIANCE_KEPT, svd_solver="full").fit_transform(scaled)[firsts]
        for count in range(2, min(settings.max_clusters, len(points)) + 1):
            if error(best) <= settings.error:
                break
            k_means = KMeans(count, n_init=3, random_state=settings.seed % 2**32)
            labels = k_means.fit_predict(points, sample_weight=repeats)
            best = min(best, groups(labels[point_of.ravel()]), key=error)
    return Partition(best, [rows[:1] for rows in best])


def _sieve(table: LaunchTable, settings: Sampling, features: Features) -> Partition:
    """Sieve (Naderan-Tahan, SeyyedAghaei and Eeckhout, ISPASS 2023).

    A cluster for each name, cut further where its instruction counts vary widely.
    """
    counts, launch_threads = _counter(table, features, INSTRUCTIONS), threads(table)

    def representative(rows: Integers) -> Integers:
        if np.ptp(counts[rows]) > 0:
            values, repeats = np.unique(launch_threads[rows], return_counts=True)
            rows = rows[np.isin(launch_threads[rows], values[repeats == repeats.max()])]
        return np.array([rows.min()])

    members = []
    pending = [(rows, _SIEVE_VARIATION) for rows in groups(name_codes(table), by=counts)]
    while pending:
        rows, limit = pending.pop()
        part = counts[rows]
        if part[0] == part[-1] or part.std() < limit * part.mean():
            members.append(rows)
        else:
            pending += [(piece, _SIEVE_PIECE_VARIATION) for piece in np.split(rows, _valleys(part))]
    return Partition(members, [representative(rows) for rows in members])


def _valleys(ascending: Reals) -> list[int]:
    """Where the Gaussian kernel density of sorted values has its minima; or else one even cut."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import find_peaks

    heights, edges = np.histogram(ascending, _SIEVE_BINS)
    bandwidth = ascending.std() * len(ascending) ** -0.2  # Scott's rule
    density = gaussian_filter1d(
        heights.astype(float), bandwidth / (edges[1] - edges[0]), mode="constant"
    )
    cuts = np.searchsorted(ascending, edges[find_peaks(-density)[0]])
    return sorted(set(cuts.tolist())) or [two_means(ascending)]


def _photon(table: LaunchTable, settings: Sampling, features: Features) -> Partition:
    """The kernel-level part of Photon (Liu, Sun and Carlson, MICRO 2023).

    In launch order, a launch joins a representative with nearly its basic-block vector, the one
    with the closest warp count if there are several, or else becomes a representative itself.
    """
    launch_warps, distance = warps(table), settings.distance
    vectors = [_vector(table, row, counts) for row, counts in enumerate(features[BASIC_BLOCKS])]
    chosen: list[int] = []
    norms = np.zeros(len(table))
    labels = np.empty(len(table), np.int64)
    # For each distinct vector: the representatives that match it, and how many have been tried.
    matches: dict[bytes, tuple[list[int], int]] = {}
    for row, vector in enumerate(vectors):
        near, tried = matches.get(vector.tobytes(), ([], 0))
        if tried < len(chosen):
            norm = np.linalg.norm(vector)
            # Two vectors are at least as far apart as their lengths, which rules most out cheaply.
            close = np.flatnonzero(np.abs(norms[tried : len(chosen)] - norm) <= distance * norm)
            near += [
                k for k in (tried + close).tolist() if _alike(vector, vectors[chosen[k]], distance)
            ]
        if not near:
            norms[len(chosen)] = np.linalg.norm(vector)
            near.append(len(chosen))
            chosen.append(row)
        matches[vector.tobytes()] = near, len(chosen)
        labels[row] = near[
            np.abs(launch_warps[[chosen[k] for k in near]] - launch_warps[row]).argmin()
        ]
    return Partition(groups(labels), [np.array([row]) for row in chosen])


def _alike(vector: Reals, other: Reals, distance: float) -> bool:
    gap = np.zeros(max(len(vector), len(other)))
    gap[: len(vector)] = vector
    gap[: len(other)] -= other
    return not gap.any() or bool(np.linalg.norm(gap) < distance * np.linalg.norm(vector))


def _counter(table: LaunchTable, features: Features, name: str) -> Reals:
    column = _numbers(features[name], name)
    if (bad := np.flatnonzero(~(np.isfinite(column) & (column >= 0)))).size:
        raise WarpmillError(f"sampling: {name} of launch {table.ids[bad[0]]} is {column[bad[0]]}")
    return column


def _vector(table: LaunchTable, row: int, counts: Any) -> Reals:
    name = f"{BASIC_BLOCKS} of launch {table.ids[row]}"
    vector = _numbers(counts, name)
    if not np.isfinite(vector).all():
        raise WarpmillError(f"sampling: {name} holds a count that is not finite")
    return vector


def _numbers(entries: Any, name: str) -> Reals:
    try:
        numbers = np.asarray(entries, float)
    except (TypeError, ValueError):
        numbers = np.empty(())
    if numbers.ndim != 1:
        raise WarpmillError(f"sampling: {name} must be a list of numbers")
    return numbers


PARTITIONS = {"pka": _pka, "sieve": _sieve, "photon": _photon}


def representatives(table: LaunchTable, settings: Sampling, features: Features) -> Representatives:
    return Representatives.of_rows(table, *PARTITIONS[settings.method](table, settings, features))
