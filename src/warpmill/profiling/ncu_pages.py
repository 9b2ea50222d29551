"""The raw and details pages of `ncu --csv`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill.profiling.assembly import Columns, build_table, concatenate, ordinals
from warpmill.profiling.layouts import NCU_METRICS, split_heading
from warpmill.profiling.rows import Rows, join_rows
from warpmill.profiling.table import Integers, LaunchTable


def read_page(path: Path, pieces: Iterable[Rows]) -> LaunchTable:
    columns = concatenate(path, map(_columns, _tables(pieces)))
    columns["process"] = ordinals(columns["process"])
    return build_table(columns, np.lexsort((columns["process"], columns.pop("ncu_id"))))


def _tables(pieces: Iterable[Rows]) -> Iterator[Rows]:
    """Whole tables: the metrics of a launch may lie in two pieces."""
    for _, group in groupby(pieces, key=lambda rows: rows.units):
        if len(table := join_rows(list(group))):
            yield table


class Page:
    """A row for each launch, and its metrics, on either page."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        keys = np.column_stack([rows.counts("id"), rows.counts("process")])
        _, firsts, self._launch_of = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        self.launches = rows.select(firsts)
        if "metric" not in rows:
            rows.refuse(firsts[self._launch_of] != np.arange(len(rows)), "id", "a repeated id")
        names = rows.cells["name"]
        rows.refuse(names != names[firsts][self._launch_of], "id", "the id of another kernel too")

    def metric(self, role: str) -> Rows | None:
        """The launches with the metric `role` as a column, or None if it was not collected."""
        if "metric" not in self._rows:
            return self.launches if role in self.launches else None
        rows = metric_rows(self._rows, role)
        if not len(rows):
            return None
        measured, firsts = np.unique(self._launch_of[rows], return_index=True)
        name = self._rows.cells["metric"][rows[0]]
        missing = ~np.isin(np.arange(len(self.launches)), measured)
        self.launches.refuse(missing, "id", f"a launch without the metric {name}")
        found = self._rows.select(rows[firsts])
        cells = {role: found.cells["value"], "unit": found.cells["unit"]}
        return replace(found, cells=cells, headings={**found.headings, role: name})

    def shapes(self, role: str) -> Integers:
        """Old versions give a shape only as metrics, and some only its product."""
        if role in self.launches:
            return self.launches.shapes(role).astype(np.int64)
        shapes = np.ones((len(self.launches), 3), dtype=np.int64)
        for metrics in ([f"{role}_{axis}" for axis in "xyz"], [f"{role}_size"]):
            found = {name: rows for name in metrics if (rows := self.metric(name)) is not None}
            if len(found) == len(metrics):
                for axis, (name, rows) in enumerate(found.items()):
                    shapes[:, axis] = rows.dimensions(name)
                return shapes
        path = self.launches.path
        raise WarpmillError(f"{path}: no {role} size; add launch__{role}_size to ncu's --metrics")


def metric_rows(rows: Rows, role: str) -> Integers:
    """In a table with a row for each metric, the rows of `role` under its best name."""
    metrics = rows.labels("metric", lambda cell: split_heading(cell)[0])
    for spelling in NCU_METRICS[role].split("|"):
        codes = np.flatnonzero(np.array(metrics.strings) == split_heading(spelling)[0])
        if len(codes):
            return np.flatnonzero(np.isin(metrics.codes, codes))
    return np.empty(0, dtype=np.int64)


def no_time(path: Path) -> WarpmillError:
    return WarpmillError(f"{path}: no kernel time; add gpu__time_duration.sum to ncu's --metrics")


def _columns(rows: Rows) -> Columns:
    page = Page(rows)
    launches, timed = page.launches, page.metric("duration")
    if timed is None:
        raise no_time(rows.path)
    return {
        "name": launches.labels("name"),
        "grid": page.shapes("grid"),
        "block": page.shapes("block"),
        "duration_ns": timed.durations("duration"),
        "ncu_id": launches.counts("id"),
        "process": launches.counts("process"),
        "device": launches.identifiers("device"),
        "stream": launches.identifiers("stream"),
    }
