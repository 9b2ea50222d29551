"""The launches of NCCL's kernels, which are priced and not simulated."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from warpmill._core.plurals import plural
from warpmill.models.gpu import Gpu
from warpmill.models.links import collective_ns
from warpmill.models.parameters import Parameters
from warpmill.profiling.collectives import Call, Meetings, calls_of, find_meetings
from warpmill.profiling.replay import Times
from warpmill.profiling.table import UNKNOWN, LaunchTable
from warpmill.study.apps.regions import Region, in_region

_RANKS_OF_A_NODE = 8


@dataclass(frozen=True)
class Communication:
    launches: LaunchTable  # all of the profile's, since their profiled times hold waits
    is_covered: NDArray[np.bool_]
    links: Parameters | None = None  # an outside simulator's own config has none

    @classmethod
    def of(cls, whole: LaunchTable, gpu: Gpu | None, *regions: Region) -> Self:
        """It covers the launches that lie in all of `regions`."""
        chosen = whole.is_collective
        is_covered = np.ones(chosen.sum(), bool)
        for region in regions if chosen.any() else ():
            is_covered &= in_region(whole, region)[chosen]
        links = gpu.parameters if gpu and isinstance(gpu.parameters, Parameters) else None
        return cls(whole.select(chosen), is_covered, links)

    @cached_property
    def covered(self) -> LaunchTable:
        return self.launches.select(self.is_covered)

    @cached_property
    def calls(self) -> list[tuple[Call, ...]]:
        return [calls for _, calls in calls_of(self.launches)]

    @cached_property
    def meetings(self) -> Meetings:
        return find_meetings(self.launches)

    @cached_property
    def peers(self) -> dict[int, set[int]]:
        """By launch: those on other ranks that it cannot end without."""
        peers: dict[int, set[int]] = defaultdict(set)
        for (launch, _), members in self.meetings.items():
            peers[launch] |= {*members} - {launch}
        return dict(peers)

    @cached_property
    def durations(self) -> Times:
        """Without a price, the profiled time on the rank that came last and so did not wait."""
        table, durations = self.launches, self._prices.copy()
        for row in np.flatnonzero(np.isnan(durations)):
            launch = int(table.ids[row])
            rows = table.rows_of([launch, *self.peers.get(launch, ())])
            durations[row] = table.duration_ns[rows].min()
        return durations

    @property
    def total_ns(self) -> float:
        return float(self.durations[self.is_covered].sum())

    def caveats(self) -> Iterator[str]:
        if not self.is_covered.any():
            return
        yield (
            f"time and cycles leave out {plural(len(self.covered))} of NCCL, whose "
            f"{self.total_ns / 1e6:,.3f} ms are communication_time; with their waits, they took "
            f"{self.covered.total_ns / 1e6:,.3f} ms in the profile"
        )
        if (unpriced := np.isnan(self._prices) & self.is_covered).any():
            cause = "the profile lacks their sizes" if self.links else "the GPU has no links"
            yield (
                f"{self.durations[unpriced].sum() / (self.total_ns or 1):.0%} of that is as "
                f"profiled, in launches that have no price, since {cause}"
            )
        calls = [
            (call, self.meetings.get((launch, place), ()))
            for launch, own in zip(self.launches.ids.tolist(), self.calls, strict=True)
            for place, call in enumerate(own)
        ]
        if any(call.ranks > 1 and not members for call, members in calls):
            yield "some collectives have no peers in the profile, and so wait for no other rank"
        if (ranks := max(call.ranks for call, _ in calls)) > _RANKS_OF_A_NODE:
            yield (
                f"all {ranks:,} ranks are priced as if they shared one node; for a network, give "
                "the target chakra to ASTRA-sim"
            )

    @cached_property
    def _prices(self) -> Times:
        @cache
        def price(calls: tuple[Call, ...]) -> float:
            if not self.links or any(call.size == UNKNOWN for call in calls):
                return np.nan
            return collective_ns((call[:3] for call in calls), self.links)

        return np.array([*map(price, self.calls)], float)
