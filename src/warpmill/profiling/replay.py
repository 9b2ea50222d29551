"""What each launch and copy of a profile waited for, so that it can run again at other speeds."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill._core.csv_files import cell_text, text_cell, write_rows
from warpmill._core.errors import WarpmillError
from warpmill._core.files import open_text
from warpmill.profiling.table import Integers, Labels
from warpmill.profiling.turns import in_turns

Times = NDArray[np.float64]

# The file. Not every launch table has one, so no rule can declare it.
DEPENDENCES = "dependences.csv"
# How the kinds of row start, beside those of copies.
KERNEL, WAIT = "kernel", "wait"


@dataclass(frozen=True)
class Dependences:
    """A row for each launch, each copy, and each wait of the host, in the order of the calls.

    Work starts `after_call_ns` after its call, or `after_work_ns` after the end of the rows that it
    waits for, whichever is later. A wait returns by the same rule, and holds up its process's
    later calls. The kernels are in the order of the launch table, which has their durations.
    """

    kind: Labels
    process: Integers
    device: Integers
    stream: Integers
    host_ns: Integers  # to the call, from the process's last call or from the end of its wait
    after_call_ns: Integers
    after_work_ns: Integers  # below 0 where a kernel may start before the last has ended
    duration_ns: Integers  # of a copy
    waits_for: Labels  # rows, each as a distance back from this one

    def of_kind(self, kind: str) -> NDArray[np.bool_]:
        return np.array([each.startswith(kind) for each in self.kind.strings])[self.kind.codes]

    def replay(
        self, kernel_ns: Times | Integers, peers: Mapping[int, Collection[int]] | None = None
    ) -> tuple[Times, Times]:
        """Each row's start and end, if the launches take these times.

        The time of a launch that has `peers`, on other ranks, runs from the last one's start.
        """
        durations = self.duration_ns.astype(float)
        durations[self.of_kind(KERNEL)] = kernel_ns
        row_of = np.flatnonzero(self.of_kind(KERNEL))
        meets = {int(row_of[i]): row_of[[*its]].tolist() for i, its in (peers or {}).items()}
        columns = self.process, self.host_ns, self.after_call_ns, self.after_work_ns, durations
        processes, host_ns, after_call, after_work, lasts = map(np.ndarray.tolist, columns)
        distances, is_wait = self.distances, self.of_kind(WAIT).tolist()
        hosts = dict.fromkeys(processes, 0.0)
        starts, ends = [-np.inf] * len(processes), [-np.inf] * len(processes)
        for row in in_turns(processes, distances, meets) if meets else range(len(processes)):
            call = hosts[processes[row]] + host_ns[row]
            start = call + after_call[row]
            for back in distances[row]:
                start = max(start, ends[row - back] + after_work[row])
            starts[row], ends[row] = start, max(ends[row], start + lasts[row])
            for peer in meets.get(row, ()):
                ends[peer] = max(ends[peer], start + lasts[peer])
            hosts[processes[row]] = start if is_wait[row] else call
        return np.array(starts), np.array(ends)

    @property
    def distances(self) -> list[list[int]]:
        """`waits_for`, as numbers."""
        distinct = [[*map(int, text.split())] for text in self.waits_for.strings]
        return [distinct[code] for code in self.waits_for.codes.tolist()]


def write_beside(launches: Path, dependences: Dependences | None) -> None:
    """Given None, take away those of an earlier profile."""
    path, names = launches.with_name(DEPENDENCES), [each.name for each in fields(Dependences)]
    path.unlink(missing_ok=True)
    if dependences:
        columns = (_cells(getattr(dependences, name)) for name in names)
        write_rows(path, chain([names], zip(*columns, strict=True)))


def read_beside(launches: Path, count: int) -> Dependences | None:
    """Those of the launch table at this path, which has `count` rows."""
    if not (path := launches.with_name(DEPENDENCES)).exists():
        return None
    import pandas as pd  # late: the profile stage needs none

    kinds: Any = {f.name: "category" if f.type is Labels else "int64" for f in fields(Dependences)}
    try:
        with open_text(path) as text:
            frame = pd.read_csv(text, usecols=list(kinds), dtype=kinds, na_filter=False)
        dependences = Dependences(**{name: _column(frame[name]) for name in kinds})
        _check(dependences, count)
    except (ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())
        raise WarpmillError(
            f"{path}: {cause}; delete {launches} to have both made again"
        ) from error
    return dependences


def _check(dependences: Dependences, launches: int) -> None:
    if dependences.of_kind(KERNEL).sum() != launches:
        raise ValueError(f"it does not have the profile's {launches:,} launches")
    waits_for = dependences.waits_for
    first_rows = np.unique(waits_for.codes, return_index=True)[1]
    for text, row in zip(waits_for.strings, first_rows.tolist(), strict=True):
        if not all(0 < int(back) <= row for back in text.split()):
            raise ValueError(f"line {row + 2} waits for a row that is not before it")


def _cells(column: Labels | Integers) -> Iterator[str]:
    if isinstance(column, Labels):
        return map([*map(text_cell, column.strings)].__getitem__, column.codes)
    return map(str, column)


def _column(cells: Any) -> Any:
    if cells.dtype != "category":
        return cells.to_numpy()
    return Labels(tuple(map(cell_text, cells.cat.categories)), cells.cat.codes.to_numpy(np.int32))
