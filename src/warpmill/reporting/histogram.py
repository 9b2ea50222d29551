"""The geometry of the report's histogram of profiled durations."""

from math import ceil, log10
from typing import NamedTuple

import numpy as np

from warpmill.profiling.table import Integers

_BINS = 40
# Their labels must fit side by side on a phone.
_MOST_TICKS = 5
_ROUND_DURATIONS = [step * 10**power for power in range(19) for step in (1, 2, 5)]


class Bin(NamedTuple):
    from_ns: float
    to_ns: float
    launches: int
    simulated: int
    launch_share: float
    time_share: float


class Histogram(NamedTuple):
    """A place runs from 0 to 1 along the logarithmic axis of durations."""

    bins: list[Bin]  # of equal width on that axis
    ticks: list[tuple[int, float]]  # a duration, and its place
    shares: list[float]  # the ticks of the other axis, whose end is the last
    marks: list[float]  # the simulated launches' places, those too near to tell apart as one
    simulated_share: float  # of the profiled time


def histogram(duration_ns: Integers, simulated_rows: Integers) -> Histogram | None:
    """None if no launch has a duration. A zero is a failed timing, and is left out."""
    timed, sample = duration_ns[duration_ns > 0], duration_ns[simulated_rows]
    if not len(timed):
        return None
    first = max(ns for ns in _ROUND_DURATIONS if ns <= timed.min())
    last = min(ns for ns in _ROUND_DURATIONS if ns > timed.max())
    decades = log10(last / first)

    edges = np.geomspace(first, last, _BINS + 1)
    launches, simulated = np.histogram(timed, edges)[0], np.histogram(sample, edges)[0]
    time = np.histogram(timed, edges, weights=timed / timed.sum())[0]
    columns = (edges[:-1], edges[1:], launches, simulated, launches / len(timed), time)
    highest = round(100 * max(launches.max() / len(timed), time.max()), 6)
    step = next(step for step in (1, 2, 5, 10, 20) if highest <= 5 * step)
    return Histogram(
        bins=[Bin(*row) for row in zip(*(column.tolist() for column in columns), strict=True)],
        ticks=[(ns, log10(ns / first) / decades) for ns in _ticks(first, last)],
        shares=[step * n / 100 for n in range(ceil(highest / step) + 1)],
        marks=np.unique((np.log10(sample[sample > 0] / first) / decades).round(3)).tolist(),
        simulated_share=float(sample.sum() / timed.sum()),
    )


def _ticks(first: int, last: int) -> list[int]:
    ticks = [ns for ns in _ROUND_DURATIONS if first <= ns <= last]
    if len(ticks) > _MOST_TICKS:
        ticks = [ns for ns in ticks if str(ns).startswith("1")]
    return ticks[:: ceil(len(ticks) / _MOST_TICKS)]
