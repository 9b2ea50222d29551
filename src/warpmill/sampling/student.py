"""Student's t distribution. SciPy's takes longer to import than all else that a plan does."""

from math import acosh, cosh, exp, log, log1p, sinh, sqrt

import numpy as np

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
# Where the density's logarithm has fallen by this much, the rest is lost in rounding.
_DECAY = 36
# Beyond this the distribution is the normal one to six digits, and rounding would take over.
_MOST_FREEDOM = 1e7


def t_quantile(freedom: float, confidence: float) -> float:
    """The half width of the interval around 0 that holds the share `confidence`.

    With t = sqrt(freedom) sinh(u), the density goes as cosh(u) ** -freedom. That is smooth enough
    for Gauss's rule, and its tail's logarithm is concave, so Newton's method cannot go astray.
    """
    freedom = min(freedom, _MOST_FREEDOM)

    def tail_over_density(u: float) -> float:
        half = (acosh(cosh(u) * exp(_DECAY / freedom)) - u) / 2
        return half * float(_WEIGHTS @ (np.cosh(u + half * (_NODES + 1)) / cosh(u)) ** -freedom)

    whole = tail_over_density(0)
    u = step = -log1p(-confidence) * whole
    while abs(step) > 1e-7 * whole:
        ratio = tail_over_density(u)
        step = ratio * (log(ratio / whole) - freedom * log(cosh(u)) - log1p(-confidence))
        u += step
    return sqrt(freedom) * sinh(u)
