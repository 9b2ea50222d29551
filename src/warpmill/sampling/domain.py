"""The draws of a larger design that fall within a region, and what they say of the region alone.

Statisticians call such a part a domain. Its draws keep their weights, times one factor that makes
them stand for exactly the region's profiled time. That is the ratio estimator for domains (Särndal,
Swensson and Wretman, Model Assisted Survey Sampling, chapter 10).
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from warpmill.profiling.table import LaunchTable
from warpmill.sampling.design import Design, Integers, Reals, Variance, sizes_of
from warpmill.sampling.grouping import shape_codes

# Fewer draws say too little about their own spread.
LEAST_FOR_INTERVAL = 10


@dataclass(frozen=True, eq=False)
class Domain(Design):
    kind = "domain"

    whole: Design
    covered: Reals  # for each draw, the profiled time that it stands for
    undrawn: Reals  # one entry: the share of the region's time in shapes that have no draw

    @classmethod
    def of(cls, whole: Design, region: LaunchTable) -> Self:
        inside = np.isin(whole.ids, region.ids)
        rows = region.rows_of(whole.ids[inside].tolist())
        sizes, shapes = sizes_of(region.duration_ns), shape_codes(region)
        covered = whole.weights(len(whole.ids))[inside] * sizes[rows]
        undrawn = sizes[~np.isin(shapes, shapes[rows])].sum() / sizes.sum()
        covered *= sizes.sum() / covered.sum()
        return cls(region.ids[rows], sizes[rows], whole, covered, np.array([undrawn]))

    def weights(self, prefix: int) -> Reals:
        return self.covered / self.duration_ns

    def covered_ns(self, prefix: int) -> Reals:
        return self.covered

    def variance(self, values: Reals) -> Variance | None:
        """To first order, the error is the whole design's on what the mean rate leaves over."""
        count, inside = len(values), self._inside()
        weights, residuals = self.weights(count), np.zeros(len(self.whole.ids))
        rate = weights @ values / self.covered.sum()
        factors = weights / self.whole.weights(len(residuals))[inside]
        residuals[inside] = factors * (values - rate * self.duration_ns)
        variance = self.whole.variance(residuals) if count >= LEAST_FOR_INTERVAL else None
        if variance is None:
            return None
        freedom = min(variance.degrees_of_freedom, count - 1)
        return Variance(variance.value * count / (count - 1), freedom)

    def unlike(self, prefix: int) -> tuple[Reals, Reals]:
        shapes, launches = (
            self.undrawn + (1 - self.undrawn) * shares[self._inside()]
            for shares in self.whole.unlike(len(self.whole.ids))
        )
        return shapes, launches

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "whole": self.whole.to_json()}

    def _inside(self) -> Integers:
        return np.flatnonzero(np.isin(self.whole.ids, self.ids))
