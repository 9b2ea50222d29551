"""An estimate for every launch, from the simulated launches that are most like it.

A plan's weights give only totals: a draw may stand for launches of other kernels, so they would
book time under the wrong name.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, vstack

from warpmill.profiling import LaunchTable
from warpmill.sampling import Plan
from warpmill.sampling.design import Integers, Reals, sizes_of
from warpmill.sampling.grouping import name_codes, paired, shape_codes


@dataclass(frozen=True)
class StandIns:
    """A launch counts as `multiples` of its group's blend of draws, beyond the fixed launch cost.

    A simulated launch is a group of its own. The others go at the rate of their group's draws, per
    profiled nanosecond, and share what the simulated ones leave of the run's estimate.
    """

    draws: Integers  # the rows of the simulated launches, ascending
    draw_ns: Reals  # their times, less the fixed cost
    fixed_ns: float
    blends: csr_array  # groups by draws
    # One entry for each launch.
    groups: Integers
    multiples: Reals
    is_guess: NDArray[np.bool_]  # no launch of its kernel was simulated

    @classmethod
    def of(cls, table: LaunchTable, plan: Plan, times: dict[int, float], known: float) -> Self:
        """`times` and `known` are as `Plan.estimate` takes them."""
        weighed, sizes = plan.weights, sizes_of(table.duration_ns)
        draws, weights = table.rows_of(list(weighed)), np.array([*weighed.values()])
        draw_ns, each = (
            np.array([times[launch] for launch in weighed], float),
            np.arange(len(draws)),
        )

        groups, blends = np.full(len(table), -1), [eye_array(len(draws))]
        groups[draws] = each
        for codes in _likenesses(table, sizes):
            drawn, of_draw = np.unique(codes[draws], return_inverse=True)
            joining = (groups < 0) & np.isin(codes, drawn)
            first = sum(blend.shape[0] for blend in blends)
            groups[joining] = first + np.searchsorted(drawn, codes[joining])
            covered = np.bincount(of_draw, weights * sizes[draws])
            blends.append(csr_array((weights / covered[of_draw], (of_draw, each))))
        stacked = vstack(blends, format="csr")

        multiples, rates = sizes.astype(float), (stacked @ draw_ns)[groups]
        multiples[draws] = 0
        rest, left = multiples @ rates, (weights - 1) @ draw_ns
        multiples *= max(left, 0) / (rest or 1)
        multiples[draws] = 1
        # In a region, weights can be so small that nothing is left.
        multiples *= (weights @ draw_ns) / (multiples @ rates) if left < 0 else 1
        is_guess = ~np.isin(table.name.codes, table.name.codes[draws])
        return cls(draws, draw_ns, known / len(table), stacked, groups, multiples, is_guess)

    @cached_property
    def durations(self) -> Reals:
        rates: Reals = self.blends @ self.draw_ns
        return self.fixed_ns + self.multiples * rates[self.groups]

    def weights(self, parts: NDArray[np.integer], count: int) -> csr_array:
        """For each of `count` parts of the run, how many times it holds each draw."""
        shape = count, self.blends.shape[0]
        return csr_array((self.multiples, (parts, self.groups)), shape) @ self.blends


def _likenesses(table: LaunchTable, sizes: Integers) -> list[Integers]:
    """Ways to group the launches, the closest first. One shape may do very different work."""
    names, octaves = name_codes(table), np.log2(sizes).astype(np.int64)
    closest = paired(shape_codes(table), octaves)
    return [closest, paired(names, octaves), names, octaves, np.zeros_like(names)]
