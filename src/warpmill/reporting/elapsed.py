"""How long a run takes by the clock: its profile, replayed with the simulated durations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.replay import KERNEL, Dependences, Times
from warpmill.profiling.table import Integers, LaunchTable

NO_ELAPSED_TIME = (
    "there is no elapsed_time, since the profile does not show the host's calls and waits, as a "
    "capture by this release or an export of nsys to SQLite does"
)


@dataclass(frozen=True)
class Replayed:
    """Times are in ns from the start of the first covered launch."""

    dependences: Dependences
    ids: Integers  # of the covered launches
    rows: Integers  # theirs in `dependences`
    all_starts: Times  # of every row
    all_ends: Times

    @classmethod
    def of(cls, dependences: Dependences, whole: LaunchTable, ids: Integers, times: Times) -> Self:
        """The launches `ids` take `times`. The others keep their profiled durations."""
        durations = whole.duration_ns.astype(float)
        durations[ids] = times
        starts, ends = dependences.replay(durations)
        rows = np.flatnonzero(dependences.of_kind(KERNEL))[ids]
        origin = starts[rows].min()
        return cls(dependences, ids, rows, starts - origin, ends - origin)

    @property
    def starts(self) -> Times:
        return self.all_starts[self.rows]

    @property
    def ends(self) -> Times:
        return self.all_ends[self.rows]

    @cached_property
    def advances(self) -> Times:
        """By how much each launch moves the clock on: its time and the wait before it, less what
        earlier launches overlap. Time passed in launches that are not covered does not count."""
        reached = np.maximum.accumulate(self.ends)
        before = np.r_[0, reached[:-1]]
        firsts = np.flatnonzero(np.diff(self.ids, prepend=-2) > 1)[1:]
        before[firsts] = np.maximum(before[firsts], self.starts[firsts])
        return np.where(reached > before, reached - before, 0)

    def elapsed(self, chosen: NDArray[np.bool_] | slice = slice(None)) -> float:
        return float(self.advances[chosen].sum())
