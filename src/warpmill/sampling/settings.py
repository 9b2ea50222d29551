"""The settings that every method shares, and the checks on a setting's value."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from statistics import NormalDist
from typing import Any, NamedTuple

from warpmill._core.errors import WarpmillError


class Range(NamedTuple):
    """The numbers that a setting accepts: those from `least` to `most`."""

    wording: str
    least: float
    most: float = math.inf
    whole: bool = False

    def check(self, name: str, value: Any) -> Any:
        """Return `value` as a plain int or float."""
        number = isinstance(value, Real) and not isinstance(value, bool)
        finite = number and (isinstance(value, Integral) or math.isfinite(value))
        if not finite or not self.least <= value <= self.most or (self.whole and value % 1):
            raise WarpmillError(f"sampling: {name} must be {self.wording}, not {value!r}")
        return int(value) if self.whole else float(value)


# Beyond these the square of z / error is no longer a usable float.
_TINY = 1e-12
FRACTION = Range("a fraction between 0 and 1 (0.05 means 5%)", _TINY, 1 - _TINY)
SHARE = Range("a fraction above 0 and at most 1", _TINY, 1)
FINITE = Range("a finite number", -math.inf)
POSITIVE = Range("a number above 0", _TINY)
NOT_NEGATIVE = Range("a number of at least 0", 0)
COUNT = Range("a whole number of at least 1", 1, whole=True)
SEED = Range("a whole number of at least 0", 0, whole=True)


@dataclass(frozen=True)
class Settings:
    error: float
    confidence: float
    seed: int
    reserve: float

    @classmethod
    def checked(cls, error: Any, confidence: Any, seed: Any, reserve: Any) -> "Settings":
        return cls(
            FRACTION.check("error", error),
            FRACTION.check("confidence", confidence),
            SEED.check("seed", seed),
            NOT_NEGATIVE.check("reserve", reserve),
        )

    @property
    def z(self) -> float:
        """The half-width of a normal interval, in standard deviations."""
        return NormalDist().inv_cdf((1 + self.confidence) / 2)

    @property
    def precision(self) -> float:
        """(z / error)^2: the draws that meet the error when the deviation equals the mean."""
        return (self.z / self.error) ** 2
