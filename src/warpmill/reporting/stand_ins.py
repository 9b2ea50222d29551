"""An estimate for every launch, from the simulated launches that are most like it.

A plan's weights give only totals: a draw may stand for launches of other kernels, so they would
book time under the wrong name.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isnan
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling import LaunchTable
from warpmill.sampling import Plan
from warpmill.sampling.design import Integers, Reals, sizes_of
from warpmill.sampling.grouping import name_codes, paired, shape_codes
from warpmill.sampling.plan import Estimate
from warpmill.sampling.student import t_quantile

Codes = NDArray[np.integer]

# The spread of rates that is assumed before the sample shows any: within a kernel, and at least
# between kernels. Both are shares of the rate.
_SPREAD_WITHIN, _SPREAD_BETWEEN = 0.2, 0.2
# From 16 µs on, a kernel's launches are alike whatever their durations.
_LONG_OCTAVE = 14


@dataclass(frozen=True)
class _Sparse:
    """A matrix, by its entries. SciPy's takes a fifth of a short run's estimate to import."""

    height: int
    rows: Codes
    columns: Codes
    values: NDArray[Any]

    def __matmul__(self, other: Reals) -> Reals:
        def times(vector: Reals) -> NDArray[Any]:
            return np.bincount(self.rows, self.values * vector[self.columns], self.height)

        return np.apply_along_axis(times, 0, other)

    def squared(self) -> Self:
        return replace(self, values=self.values**2)


@dataclass(frozen=True)
class StandIns:
    """A launch counts as `multiples` of its group's blend of draws, beyond the fixed launch cost.

    A simulated launch is a group of its own. The others go at the rate of their group's draws, per
    profiled nanosecond, and share what the simulated ones leave of the run's estimate.
    """

    table: LaunchTable
    confidence: float
    draws: Integers  # the rows of the simulated launches, ascending
    weights: Reals
    draw_ns: Reals  # their times, less the fixed cost
    fixed_ns: float
    blends: _Sparse  # groups by draws
    # One entry for each launch.
    groups: Integers
    multiples: Reals
    is_guess: NDArray[np.bool_]  # no launch of its kernel, and near its duration, was simulated

    @classmethod
    def of(cls, table: LaunchTable, plan: Plan, times: dict[int, float], known: float) -> Self:
        """`times` and `known` are as `Plan.estimate` takes them."""
        weighed, sizes = plan.weights, sizes_of(table.duration_ns)
        draws, weights = table.rows_of(list(weighed)), np.array([*weighed.values()])
        draw_ns = np.array([times[launch] for launch in weighed], float)
        groups, blends, is_guess = _group(table, draws, weights)

        multiples, rates = sizes.astype(float), (blends @ draw_ns)[groups]
        multiples[draws] = 0
        rest, left = multiples @ rates, (weights - 1) @ draw_ns
        multiples *= max(left, 0) / (rest or 1)
        multiples[draws] = 1
        # In a region, weights can be so small that nothing is left.
        multiples *= (weights @ draw_ns) / (multiples @ rates) if left < 0 else 1
        of_draws = draws, weights, draw_ns, known / len(table), blends
        return cls(table, plan.confidence, *of_draws, groups, multiples, is_guess)

    @cached_property
    def durations(self) -> Reals:
        return self.fixed_ns + self.multiples * (self.blends @ self.draw_ns)[self.groups]

    def totals(self, parts: Codes, count: int, values: Reals) -> Reals:
        """The sums over `count` parts of the run of `values`, which have a row for each draw.

        A guess would bring another kernel's counts, so it has those of the rest of its part.
        """
        every = self._by_group(parts, count, self.multiples)
        known = self._by_group(parts, count, self.multiples * ~self.is_guess)
        every_ns, known_ns = (each @ (self.blends @ self.draw_ns) for each in (every, known))
        factors = np.divide(every_ns, known_ns, np.ones(count), where=known_ns > 0)
        totals: Reals = known @ (self.blends @ values) * factors[:, None]
        totals[np.bincount(parts, minlength=count) == len(parts)] = self.weights @ values
        return totals

    def is_known(self, parts: Codes, count: int) -> NDArray[np.bool_]:
        """Whether at most half of each part's time is guessed, or the part is the whole run."""
        excess = np.bincount(parts, self.durations * (2 * self.is_guess - 1), count)
        excess[np.bincount(parts, minlength=count) == len(parts)] = 0
        return excess <= 0

    def times(self, parts: Codes, count: int, run: Estimate) -> list[Estimate]:
        """Each part's time, given the run's. benchmarks/breakdown.py tries the intervals.

        A part has its share of the run's margin. Unless it is the whole run, its launches and their
        groups may also be off against the others, and the guesses all the same way.
        """
        unsimulated = self.durations - self.fixed_ns
        unsimulated[self.draws] = 0
        own = unsimulated * ~self.is_guess
        values, rest, squares, guessed = (
            np.bincount(parts, column, count)
            for column in (self.durations, unsimulated, own**2, unsimulated - own)
        )
        # A group's rate is as sure as the mean of so many equal draws as the inverse of this.
        unsure = self.blends.squared() @ self._draw_sizes.astype(float) ** 2
        squares += self._by_group(parts, count, own).squared() @ unsure
        within, between = self._doubts
        variance = within**2 * squares + (between * guessed) ** 2
        share = np.minimum(rest / (rest.sum() or 1), 1)
        whole = np.nan if run.high is None else run.high - run.value
        margins = np.sqrt((share * whole) ** 2 + (1 - share) * variance)
        margins = np.where(self.is_known(parts, count), np.where(rest > 0, margins, 0), np.nan)
        return [
            Estimate(value, None, None)
            if isnan(margin)
            else Estimate(value, value - min(margin, most), value + margin)
            for value, margin, most in np.c_[values, margins, rest].tolist()
        ]

    @cached_property
    def _draw_sizes(self) -> Integers:
        return sizes_of(self.table.duration_ns)[self.draws]

    @cached_property
    def _doubts(self) -> tuple[float, float]:
        """How far a draw's rate may be from its kernel's, and a kernel's from the others'."""
        rates = np.log((self.draw_ns + self.fixed_ns).clip(1) / self._draw_sizes)
        _, kernels = np.unique(self.table.name.codes[self.draws], return_inverse=True)
        means = np.bincount(kernels, rates) / np.bincount(kernels)
        freedom = len(rates) - len(means) + 1
        within = np.sqrt((np.sum((rates - means[kernels]) ** 2) + _SPREAD_WITHIN**2) / freedom)
        quantile = t_quantile(freedom + 1, self.confidence)
        return quantile * within, quantile * max(rates.std(), _SPREAD_BETWEEN)

    def _by_group(self, parts: Codes, count: int, amounts: Reals) -> _Sparse:
        entries = paired(parts.astype(np.int64), self.groups)
        sums = np.bincount(entries, amounts)
        places = np.empty((2, len(sums)), np.int64)
        places[0, entries], places[1, entries] = parts, self.groups
        return _Sparse(count, places[0], places[1], sums)


def _group(
    table: LaunchTable, draws: Integers, weights: Reals
) -> tuple[Integers, _Sparse, NDArray[np.bool_]]:
    """Each launch joins the closest likeness that has a draw.

    Duration is part of it, since one kernel may be bound by DRAM on much data, and by the cost of
    its launch on little. Two overlapping bands let it match a neighbouring octave.
    """
    sizes, each = sizes_of(table.duration_ns), np.arange(len(draws))
    names, octaves = name_codes(table), np.log2(sizes).astype(np.int64)
    bands = (np.minimum(octaves + shift, _LONG_OCTAVE) // 2 for shift in (0, 1))
    of_kernel = [
        paired(shape_codes(table), octaves),
        *(paired(names, x) for x in (octaves, *bands)),
    ]
    groups, rows, shares = np.full(len(table), -1), [each], [np.ones(len(draws))]
    groups[draws] = each

    def join(codes: Integers) -> None:
        drawn, of_draw = np.unique(codes[draws], return_inverse=True)
        joining = (groups < 0) & np.isin(codes, drawn)
        first = rows[-1].max() + 1
        groups[joining] = first + np.searchsorted(drawn, codes[joining])
        covered = np.bincount(of_draw, weights * sizes[draws])
        rows.append(first + of_draw)
        shares.append(weights / covered[of_draw])

    for codes in of_kernel:
        join(codes)
    is_guess = groups < 0
    join(octaves)
    join(np.zeros_like(names))
    entries = np.concatenate(rows), np.tile(each, len(rows)), np.concatenate(shares)
    return groups, _Sparse(rows[-1].max() + 1, *entries), is_guess
