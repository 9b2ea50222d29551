"""Which launches to look at, to learn what a sampled one finds in L2."""

from collections.abc import Sequence

import numpy as np

from warpmill.profiling.table import Integers, LaunchTable

# A GPU that does any work on memory goes through a history's limit in this time.
WINDOW_NS = 2_000_000


def predecessors(table: LaunchTable, ids: Sequence[int]) -> Integers:
    """The launches of the same process and device that ran in the window before any of these."""
    wanted = np.isin(table.ids, ids)
    found = []
    for process, device in set(zip(table.process[wanted], table.device[wanted], strict=True)):
        rows = np.flatnonzero((table.process == process) & (table.device == device))
        ends, places = np.cumsum(table.duration_ns[rows]), np.flatnonzero(wanted[rows])
        starts = (ends - table.duration_ns[rows])[places]
        earlier = np.arange(places[-1])
        gaps = starts[np.searchsorted(places, earlier, side="right")] - ends[earlier]
        found.append(table.ids[rows[earlier[gaps < WINDOW_NS]]])
    return np.sort(np.concatenate([np.zeros(0, np.int64), *found]))
