"""The design of `ratio`: nested strata with one draw in each, and the variance of its estimate.

One draw cannot show a stratum's spread, but neighbouring draws can. Two launches are of one shape,
or of one name but two shapes, or of two names: three degrees of kinship. The sample tells how far
the rates of two launches lie apart at each degree, and the profile tells how likely two draws from
a stratum are to be kin in that degree. Together they give the stratum's variance.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from warpmill.sampling.design import Design, Integers, Reals, Variance
from warpmill.sampling.tree import expected_variance

_SAME_SHAPE, _SAME_NAME, _UNRELATED, _UNSEEN = range(4)

# A sample that happens to miss the odd kernels looks both precise and wrong. So every spread is
# raised as if half a draw more had come out 35% off the mean rate.
_UNSEEN_SPREAD = 0.35**2
_UNSEEN_DRAWS = 0.5
# Each degree starts from one pair with this share of the next wider degree's spread, which decides
# the matter when the sample has few pairs of its own.
_INHERITED = 0.35
# Sampling stops at the first interval that is narrow enough, and so favours low estimates.
STOPPING_ALLOWANCE = 1.2
# Neighbouring differences share a draw, and a few erratic kernels may make most of their spread. So
# ten of them are worth about three independent ones.
_FREEDOM_PER_PAIR = 0.3


@dataclass(frozen=True, eq=False)
class Strata(Design):
    """Draw k cuts a stratum in two and samples the half that has no draw yet.

    So the first n draws are one from each of n strata, with chance proportional to duration.
    """

    kind = "strata"

    # One entry for each draw.
    size_ns: Integers  # the duration, made positive
    place: Integers  # in the line of all launches, where alike ones are neighbours
    name: Integers
    shape: Integers
    # One entry for each stratum: the whole run, and then the two halves of each cut.
    draw: Integers
    stratum_ns: Integers
    # The chance that two draws from the stratum differ in name; in name or shape; at all.
    other_name: Reals
    other_shape: Reals
    other_launch: Reals

    def weights(self, prefix: int) -> Reals:
        return self.covered_ns(prefix) / self.size_ns[:prefix]

    def covered_ns(self, prefix: int) -> Reals:
        return self.stratum_ns[self._strata(prefix)].astype(float)

    def variance(self, values: Reals) -> Variance | None:
        if len(values) < 2:
            return None
        blends, evidence, freedom = self._spreads(values)
        terms = self._exposure(len(values)).sum(axis=1) @ blends * evidence
        return Variance.of_terms(STOPPING_ALLOWANCE * terms, freedom)

    def unlike(self, prefix: int) -> tuple[Reals, Reals]:
        strata = self._strata(prefix)
        return self.other_shape[strata], self.other_launch[strata]

    def largest_undrawn(self, prefix: int) -> float:
        times = np.bincount(self.name, self.covered_ns(len(self.ids)))
        times[self.name[:prefix]] = 0
        return float(times.max() / self.stratum_ns[0])

    def by_cost(self, costs: Reals, prefix: int) -> "Strata":
        """The same draws, those after `prefix` in the order that gains most for what they cost.

        A cut is priced by all the draws within its stratum, and not by the one that it adds. So the
        order does not depend on which of them came first, and every prefix stays unbiased.
        """
        cuts = self._cuts_by_worth(costs, prefix)
        draws = np.r_[0, cuts]
        strata = np.r_[0, np.column_stack([2 * cuts - 1, 2 * cuts]).ravel()]
        return Strata(
            ids=self.ids[draws],
            duration_ns=self.duration_ns[draws],
            size_ns=self.size_ns[draws],
            place=self.place[draws],
            name=self.name[draws],
            shape=self.shape[draws],
            draw=np.argsort(draws)[self.draw[strata]],
            stratum_ns=self.stratum_ns[strata],
            other_name=self.other_name[strata],
            other_shape=self.other_shape[strata],
            other_launch=self.other_launch[strata],
        )

    def _cuts_by_worth(self, costs: Reals, prefix: int) -> Integers:
        """Cut k adds draw k, and makes the strata 2k - 1 and 2k."""
        cut_of: dict[int, int] = {}  # for each stratum that has one
        latest = {0: 0}  # each draw's stratum
        for cut, earlier in enumerate(self.draw[1::2].tolist(), 1):
            cut_of[latest[earlier]] = cut
            latest[earlier], latest[cut] = 2 * cut - 1, 2 * cut

        sizes = self.stratum_ns.astype(float)
        variance = expected_variance(sizes, self.other_name, self.other_shape, self.other_launch)
        mean_cost, worth = costs[self.draw], {}
        for whole, cut in reversed(cut_of.items()):
            halves = slice(2 * cut - 1, 2 * cut + 1)
            mean_cost[whole] = (mean_cost[halves] * sizes[halves]).sum() / sizes[whole]
            gain = variance[whole] - variance[halves].sum()
            worth[cut] = gain / (mean_cost[halves].sum() - mean_cost[whole])

        order, waiting = [], [(0.0, 1)] if cut_of else []
        while waiting:
            order.append(cut := heapq.heappop(waiting)[1])
            for opened in filter(None, map(cut_of.get, (2 * cut - 1, 2 * cut))):
                heapq.heappush(waiting, (-np.inf if opened < prefix else -worth[opened], opened))
        return np.array(order, np.int64)

    def _strata(self, prefix: int) -> Integers:
        """The stratum that each draw of a prefix stands for: the last that it was given."""
        strata = np.zeros(prefix, np.int64)
        np.maximum.at(strata, self.draw[: 2 * prefix - 1], np.arange(2 * prefix - 1))
        return strata

    def _exposure(self, prefix: int) -> Reals:
        """The variance that a unit of spread causes, by degree (rows) and draw (columns)."""
        strata = self._strata(prefix)
        name, shape = self.other_name[strata], self.other_shape[strata]
        chances = np.maximum([self.other_launch[strata] - shape, shape - name, name], 0)
        exposure: Reals = chances * self.stratum_ns[strata].astype(float) ** 2
        return exposure

    def _spreads(self, values: Reals) -> tuple[Reals, Reals, Reals]:
        """Half the mean squared difference of two rates at each degree, as `blends @ evidence`.

        The evidence is what neighbours show at each degree, and then the spread assumed unseen.
        The third array holds its degrees of freedom.
        """
        count = len(values)
        rates = values / self.size_ns[:count]
        order = np.argsort(self.place[:count])
        halved_squares = np.diff(rates[order]) ** 2 / 2
        degrees = np.count_nonzero(np.diff([self.name[order], self.shape[order]]), axis=0)
        exposure = self._exposure(count)[:, order]

        blends, evidence, freedom = np.zeros((3, 4)), np.zeros(4), np.full(4, np.inf)
        mean_rate = np.average(np.abs(rates), weights=self.covered_ns(count))
        evidence[_UNSEEN] = _UNSEEN_SPREAD * mean_rate**2
        inherited, inherited_pairs = np.eye(4)[_UNSEEN], _UNSEEN_DRAWS / 2
        for degree in (_UNRELATED, _SAME_NAME, _SAME_SHAPE):
            pairs, kin = 0.0, degrees == degree
            if kin.any():
                # A pair counts for as much as the strata on its two sides are exposed.
                weights = _shares((exposure[degree, 1:] + exposure[degree, :-1])[kin])
                pairs = 1 / float(weights @ weights)
                evidence[degree] = weights @ halved_squares[kin]
                freedom[degree] = max(_FREEDOM_PER_PAIR * pairs, 1)
            own = pairs / (pairs + inherited_pairs)
            blends[degree] = own * np.eye(4)[degree] + (1 - own) * inherited
            inherited, inherited_pairs = _INHERITED * blends[degree], 1
        blends[:, _UNSEEN] += _UNSEEN_DRAWS / count
        return blends, evidence, freedom


def _shares(amounts: Reals) -> Reals:
    total = float(amounts.sum())
    return amounts / total if total else np.full(len(amounts), 1 / len(amounts))
