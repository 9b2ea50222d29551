"""The launch table: what every profiler's export is read into."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill._core.errors import WarpmillError

Integers = NDArray[np.int64]

# In a column of integers: the export does not say.
UNKNOWN = -1
# In the column `tuning`, where the workload's own launches have 0.
TRIAL, WINNING_TRIAL = 1, 2
# The columns that only a PyTorch program has.
MARKS = ("operator", "shapes", "module", "phase")

# A GPU that does any work on memory goes through a history's limit in this time.
WINDOW_NS = 2_000_000


@dataclass(frozen=True)
class Labels:
    """A column of text, each distinct string stored once."""

    strings: tuple[str, ...]
    codes: NDArray[np.int32]

    def __getitem__(self, row: int) -> str:
        return self.strings[int(self.codes[row])]


@dataclass(frozen=True)
class LaunchTable:
    """A row for each kernel launch, in launch-call order."""

    ids: Integers  # the row's number in the whole profile; ascending, and kept by `select`
    name: Labels  # demangled
    grid: Integers  # three columns
    block: Integers  # three columns
    duration_ns: Integers
    process: Integers  # 0, 1, ... in order of process id, among those that launch kernels
    device: Integers
    stream: Integers
    # Only nsys's SQLite export, and the CSV that warpmill writes from it, have the rest.
    mangled_name: Labels | None = None
    # The NVTX ranges open at the launch call, outermost first, joined by line feeds.
    nvtx_ranges: Labels | None = None
    # Whether the launch call came between cudaProfilerStart and cudaProfilerStop.
    profiler_on: NDArray[np.bool_] | None = None
    # The launch call, such as cudaGraphLaunch. nsys's cuda_kern_exec_trace has this too.
    api_function: Labels | None = None
    # Which launches were an autotuner's, if any were.
    tuning: Integers | None = None
    # The innermost operator, such as aten::mm, and its inputs' shapes. "" where a launch has none.
    operator: Labels | None = None
    shapes: Labels | None = None
    # The innermost module's path. In the backward pass, that of the forward operator.
    module: Labels | None = None
    phase: Labels | None = None  # forward, backward or optimizer
    # What a kernel of NCCL was asked to do, as collectives.py spells it. "" for other launches.
    collective: Labels | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def total_ns(self) -> int:
        return int(self.duration_ns.sum())

    @property
    def is_trial(self) -> NDArray[np.bool_]:
        return np.zeros(len(self), bool) if self.tuning is None else self.tuning > 0

    @property
    def is_collective(self) -> NDArray[np.bool_]:
        if (labels := self.collective) is None:
            return np.zeros(len(self), bool)
        return np.array([*map(bool, labels.strings)], bool)[labels.codes]

    def without_collectives(self) -> "LaunchTable":
        """The launches that can be traced and simulated."""
        if not (is_collective := self.is_collective).any():
            return self
        if is_collective.all():
            raise WarpmillError("there is nothing to simulate: every launch is one of NCCL's")
        return self.select(~is_collective)

    def time_share(self, ids: Iterable[int]) -> float:
        return int(self.duration_ns[self.rows_of(list(ids))].sum()) / max(self.total_ns, 1)

    def rows_of(self, ids: Any) -> Integers:
        """The rows that hold these launch ids."""
        return np.searchsorted(self.ids, np.asarray(ids, np.int64))

    def made_by(self, pattern: str) -> NDArray[np.bool_]:
        """The launches whose call has `pattern` in its name; none, if the calls are not known."""
        if (calls := self.api_function) is None:
            return np.zeros(len(self), bool)
        matches = [bool(re.search(pattern, name)) for name in calls.strings]
        return np.array(matches, bool)[calls.codes]

    def select(self, rows: NDArray[np.bool_] | Integers) -> "LaunchTable":
        """The table of these rows, given as a mask or in ascending order."""
        columns: dict[str, Any] = {}
        for field in fields(self):
            column = getattr(self, field.name)
            if isinstance(column, Labels):
                columns[field.name] = Labels(column.strings, column.codes[rows])
            elif column is not None:
                columns[field.name] = column[rows]
        return replace(self, **columns)


def predecessors(table: LaunchTable, ids: Sequence[int]) -> Integers:
    """The launches of the same process and device that ran in the window before any of these.

    NCCL's are left out, since they cannot run alone.
    """
    wanted = np.isin(table.ids, ids)
    found = []
    for process, device in set(zip(table.process[wanted], table.device[wanted], strict=True)):
        rows = np.flatnonzero((table.process == process) & (table.device == device))
        ends, places = np.cumsum(table.duration_ns[rows]), np.flatnonzero(wanted[rows])
        starts = (ends - table.duration_ns[rows])[places]
        earlier = np.arange(places[-1])
        gaps = starts[np.searchsorted(places, earlier, side="right")] - ends[earlier]
        found.append(table.ids[rows[earlier[gaps < WINDOW_NS]]])
    return np.setdiff1d(
        np.concatenate([np.zeros(0, np.int64), *found]), table.ids[table.is_collective]
    )
