"""What an interval must allow for kernels of which the sample has no draw.

A sample that misses an odd kernel looks both precise and wrong, and its own variance cannot show
that. The profile does show how much time such kernels could take without being drawn.
"""

from math import hypot, inf, log, sqrt
from typing import NamedTuple

import numpy as np

from warpmill.sampling.design import Design, Reals

# However alike the draws are, this much of the time may be off by a factor of two. It stays just
# inside the default error. With more than this unseen, values with a long tail get no interval.
_FEW_PERCENT = 0.0499
# Launches of one shape and duration seldom differ, so their time counts for little.
_WEIGHT_OF_A_LAUNCH = 0.05
# Where they do differ, the few draws of their shape may be this far off the others.
_ERRATIC = 0.3
# Rates whose deviation is this share of their mean have a long tail, as most counters' do. There an
# unseen kernel may lie several times as far out as any draw.
_LONG_TAIL = 0.75
_FURTHER_OUT = 4


class Unseen(NamedTuple):
    """Shares of the time that odd launches could take, and yet be missed by chance."""

    shapes: float  # in shapes of their own
    launches: float  # of any shape
    kernel: float  # known to be missed, since the reserve has it

    @classmethod
    def of(cls, design: Design, prefix: int, confidence: float) -> "Unseen":
        shares = design.covered_ns(prefix)
        shares = shares / shares.sum()

        def missed(unlike: Reals) -> float:
            mixed = shares * unlike
            if not (total := float(mixed.sum())):
                return 0.0
            # The rule of three: at 95%, what is never drawn holds at most three draws' worth.
            return min(total, -log(1 - confidence) * float(mixed @ shares) / total)

        shapes, launches = map(missed, design.unlike(prefix))
        return cls(shapes, launches, design.largest_undrawn(prefix))

    @property
    def anywhere(self) -> float:
        return self.shapes + _WEIGHT_OF_A_LAUNCH * self.launches


class Spread(NamedTuple):
    # Of the totals that the run would have if all of it went at one draw's rate.
    deviation: float
    furthest: float  # from their mean
    size: float  # the total of the values, whatever their signs
    largest: float  # of the draws that stand for other launches too

    @classmethod
    def of(cls, design: Design, values: Reals, residuals: Reals | None = None) -> "Spread":
        """For a ratio's numerators, `residuals` are what the ratio leaves of each."""
        weights, covered = design.weights(len(values)), design.covered_ns(len(values))
        shares, sizes = covered / covered.sum(), np.abs(values)
        weighted = weights * (values if residuals is None else residuals)
        gaps = np.abs(weighted / shares - weighted.sum())
        largest = sizes[design.unlike(len(values))[1] > 0].max(initial=0)
        return cls(sqrt(shares @ gaps**2), *map(float, (gaps.max(), weights @ sizes, largest)))

    @property
    def tail(self) -> float:
        """From 0, for values that follow the profiled time, to 1 for a long tail."""
        return min(self.deviation / self.size / _LONG_TAIL, 1) ** 2 if self.size else 0.0


class Allowance(NamedTuple):
    """For a total, or a ratio's numerator."""

    values: Spread
    denominators_tail: float = 0.0
    is_fraction: bool = False
    is_total: bool = False

    def widened(self, margin: float, unseen: Unseen) -> float:
        tail, size = self.values.tail, self.values.size
        if tail == 1 and unseen.anywhere > _FEW_PERCENT:
            return inf
        outlying = unseen.shapes * tail * self.values.furthest
        # An odd kernel may also hold much of a denominator, and none of its numerator.
        diluting = unseen.shapes * self.denominators_tail * size
        # A launch that first touches its data is unlike all others of its shape.
        one_launch = self.values.largest
        if self.is_fraction:  # Hit rates and stalls jump even between launches that look alike.
            diluting = 2 * unseen.anywhere * max(self.denominators_tail, sqrt(tail)) * size
            one_launch *= _FURTHER_OUT
        # In a ratio, an erratic launch is off both above and below the line.
        erratic = unseen.launches if self.is_total else 0
        odd = max(min(max(unseen.anywhere, _ERRATIC * erratic), _FEW_PERCENT), unseen.kernel)
        # Missing erratic launches also narrows the margin. Missing a shape is an error apart.
        margin += erratic * tail * self.values.furthest
        return max(hypot(margin, _FURTHER_OUT * max(outlying, diluting)), odd * size, one_launch)
