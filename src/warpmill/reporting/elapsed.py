"""How long a run takes by the clock: its profile, replayed with the simulated durations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.replay import KERNEL, Dependences, Times
from warpmill.profiling.table import Integers, LaunchTable
from warpmill.reporting.communication import Communication

NO_ELAPSED_TIME = (
    "there is no elapsed_time, since the profile does not show the host's calls and waits, as a "
    "capture by this release or an export of nsys to SQLite does"
)


@dataclass(frozen=True)
class Replayed:
    """Times are in ns from the start of the first covered launch."""

    dependences: Dependences
    places: Integers  # of the covered launches, among all but NCCL's
    rows: Integers  # theirs in `dependences`
    collectives: LaunchTable  # those that are covered
    collective_rows: Integers
    all_starts: Times  # of every row
    all_ends: Times

    @classmethod
    def of(
        cls,
        dependences: Dependences,
        whole: LaunchTable,
        ids: Integers,
        times: Times,
        communication: Communication | None = None,
    ) -> Self:
        """The launches `ids` take `times`, and NCCL's their price. Others keep their durations."""
        communication = communication or Communication.of(whole, None)
        durations = whole.duration_ns.astype(float)
        durations[ids] = times
        durations[communication.launches.ids] = communication.durations
        starts, ends = dependences.replay(durations, communication.peers)
        row_of, collectives = np.flatnonzero(dependences.of_kind(KERNEL)), communication.covered
        rows, collective_rows = row_of[ids], row_of[collectives.ids]
        origin = starts[np.r_[rows, collective_rows]].min()
        places = ids - communication.launches.rows_of(ids)
        starts, ends = starts - origin, ends - origin
        return cls(dependences, places, rows, collectives, collective_rows, starts, ends)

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
        reached[-1] = self.all_ends[self.collective_rows].max(initial=reached[-1])
        before = np.r_[0, reached[:-1]]
        firsts = np.flatnonzero(np.diff(self.places, prepend=-2) > 1)[1:]
        before[firsts] = np.maximum(before[firsts], self.starts[firsts])
        return np.where(reached > before, reached - before, 0)

    def elapsed(self, chosen: NDArray[np.bool_] | slice = slice(None)) -> float:
        return float(self.advances[chosen].sum())

    def elapsed_on(self, process: int, device: int) -> float:
        """Until that device has finished."""
        rows, of = np.r_[self.rows, self.collective_rows], self.dependences
        own = rows[(of.process[rows] == process) & (of.device[rows] == device)]
        return self.elapsed() - float(self.all_ends[rows].max() - self.all_ends[own].max())
