"""Designs of one round: launches fall into clusters, and a few stand for each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from warpmill.profiling.table import LaunchTable
from warpmill.sampling.design import Design, Integers, Reals, Variance, sizes_of

# Draws that are further off the profile are unlike the run, and so is their spread.
_MOST_TIME_ERROR = 0.1
# One cluster of all launches mixes every kernel, and fewer draws too often miss those that matter.
_LEAST_OF_ALL = 200


class Cluster(NamedTuple):
    size: int
    launches: list[int]  # the sampled ids, ascending


@dataclass(frozen=True, eq=False)
class Clusters(Design):
    """A simple random sample of each cluster. Alike clusters are next to each other."""

    kind = "clusters"

    # One entry for each cluster. The draws are listed cluster by cluster.
    members: Integers
    draws: Integers
    cluster_ns: Integers

    @classmethod
    def of_rows(
        cls, table: LaunchTable, members: Sequence[Integers], drawn: Sequence[Integers]
    ) -> Self:
        """Build from the table rows of each cluster, and the rows taken from each."""
        rows = np.concatenate([np.sort(taken) for taken in drawn])
        sizes = sizes_of(table.duration_ns)
        return cls(
            ids=table.ids[rows],
            duration_ns=table.duration_ns[rows],
            members=np.array([len(cluster) for cluster in members]),
            draws=np.array([len(taken) for taken in drawn]),
            cluster_ns=np.array([sizes[cluster].sum() for cluster in members]),
        )

    def listed(self) -> list[Cluster]:
        drawn = np.split(self.ids, self.draws.cumsum()[:-1])
        return [Cluster(int(n), ids.tolist()) for n, ids in zip(self.members, drawn, strict=True)]

    def weights(self, prefix: int) -> Reals:
        return np.repeat(self.members / self.draws, self.draws)

    def covered_ns(self, prefix: int) -> Reals:
        sizes, cluster = sizes_of(self.duration_ns), self._cluster_of_draw()
        return (self.cluster_ns / np.bincount(cluster, sizes))[cluster] * sizes

    def variance(self, values: Reals) -> Variance | None:
        are_few = len(self.members) == 1 and self.draws[0] < min(_LEAST_OF_ALL, self.members[0])
        if are_few or (time_error := self._time_error()) > _MOST_TIME_ERROR:
            return None
        cluster = self._cluster_of_draw()
        means = np.bincount(cluster, values) / self.draws
        freedom = np.maximum(self.draws - 1.0, 1.0)
        spread = np.bincount(cluster, (values - means[cluster]) ** 2) / freedom
        terms = self.members * (self.members / self.draws - 1) * spread
        lone = (self.draws == 1) & (self.members > 1)
        if lone.any():
            terms[lone] = self._collapsed(means)[lone]
        known_error = time_error * (self.members @ means)
        return Variance.of_terms(np.r_[terms, known_error**2], np.r_[freedom, np.inf])

    def unlike(self, prefix: int) -> tuple[Reals, Reals]:
        """A plan does not say which shapes a cluster holds, so any launch may be of another."""
        left = np.repeat(1 - self.draws / self.members, self.draws)
        return left, left

    def _time_error(self) -> float:
        """By what share the draws misjudge the profiled time, as when they miss long launches."""
        cluster = self._cluster_of_draw()
        drawn_ns = np.bincount(cluster, sizes_of(self.duration_ns)) / self.draws
        errors = (self.members * drawn_ns - self.cluster_ns)[self.draws < self.members]
        return float(abs(errors.sum()) / self.cluster_ns.sum())

    def _collapsed(self, means: Reals) -> Reals:
        """Each cluster's variance, judged by how far its rate is from its neighbours'.

        One draw shows no spread. This stands in for it and errs on the high side, because real
        differences between the neighbours count as noise.
        """
        steps = np.diff(self.members * means / self.cluster_ns) ** 2 / 2
        nearby = (np.r_[steps[0], steps] + np.r_[steps, steps[-1]]) / 2
        terms: Reals = nearby * self.cluster_ns.astype(float) ** 2 * (1 - 1 / self.members)
        return terms

    def _cluster_of_draw(self) -> Integers:
        return np.repeat(np.arange(len(self.draws)), self.draws)


@dataclass(frozen=True, eq=False)
class Representatives(Clusters):
    """One launch of each cluster, chosen by rule. With no chance involved there is no interval."""

    kind = "representatives"

    def variance(self, values: Reals) -> Variance | None:
        return Variance(0.0, np.inf) if np.all(self.members == 1) else None


def draw_from(
    table: LaunchTable, members: Sequence[Integers], counts: Sequence[int], seed: int
) -> Clusters:
    """Draw from each cluster without replacement: at least one launch, and at most all."""
    # The lowest tickets win, so a larger sample keeps a smaller one's launches where it can.
    tickets = np.random.default_rng(seed).random(len(table))
    drawn = []
    for rows, count in zip(members, counts, strict=True):
        count = min(max(count, 1), len(rows))
        drawn.append(rows[np.argpartition(tickets[rows], count - 1)[:count]])
    return Clusters.of_rows(table, members, drawn)
