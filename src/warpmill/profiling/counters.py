"""warpmill's CSV of hardware counters: a row for each launch, a column for each metric."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill._core.csv_files import cell_text, text_cell, write_rows
from warpmill._core.errors import WarpmillError
from warpmill._core.files import open_text
from warpmill.profiling.assembly import build_table, check_count, no_launches, ordinals
from warpmill.profiling.csv_tables import CsvTable
from warpmill.profiling.launch_csv import FORMAT, check_format, shape_cells
from warpmill.profiling.layouts import NCU_RAW, SHAPES, Layout
from warpmill.profiling.ncu_pages import Page
from warpmill.profiling.rows import Rows, is_number, join_rows
from warpmill.profiling.signatures import ABSENT, find_again, launch_keys
from warpmill.profiling.table import LaunchTable

Values = NDArray[np.float64]

_GPU_NAME = "device__attribute_display_name"
_COUNTERS = Layout(
    "warpmill counters",
    {"id": "Counted", "process": "Process", **SHAPES, "name": "Mangled Name"},
)


class Counted(NamedTuple):
    """What one run of a profiler gave, for the launches that it saw."""

    launches: LaunchTable
    gpus: list[str]
    values: dict[str, Values]  # by metric; NaN where a launch has none
    units: dict[str, str]


def _read(path: Path, layout: Layout, metrics: Sequence[str] | None = None) -> Rows:
    """The table with a role for those of `metrics` that it has, or for every metric."""
    pieces: list[Rows] = []
    with open_text(path) as text:
        sheet = CsvTable(path, text, [layout])
        for header in sheet.headers():
            columns = {name.strip(): at for at, name in enumerate(header.headings) if "__" in name}
            wanted = {metric: columns[metric] for metric in metrics or columns if metric in columns}
            for rows in sheet.rows(replace(header, columns={**header.columns, **wanted})):
                pieces.append(rows)
                check_count(path, sum(map(len, pieces)))
    if not sum(map(len, pieces)):
        raise no_launches(path)
    return join_rows(pieces)


def _values(rows: Rows, metric: str) -> Values:
    """NaN where ncu has no value."""
    values = np.full(len(rows), np.nan)
    present = rows.test(metric, lambda cell: cell.strip().casefold() not in ("", "n/a", "nan"))
    whole = metric.endswith((".sum", "_size"))
    values[present] = rows.select(present).numbers(metric, whole)
    return values


def tidy_counters(page_path: Path, metrics: Sequence[str], csv_path: Path) -> None:
    """Keep of ncu's raw page what identifies each launch, and `metrics`."""
    page = Page(_read(page_path, NCU_RAW, metrics))
    launches = page.launches
    if missing := [metric for metric in metrics if metric not in launches]:
        raise WarpmillError(f"ncu gave no {missing[0]}; see `ncu --query-metrics`")
    headings = _COUNTERS.required
    columns = {
        f"{headings['id']} ({FORMAT})": map(str, range(len(launches))),
        headings["process"]: map(str, ordinals(launches.counts("process"))),
        headings["grid"]: iter(shape_cells(page.shapes("grid"))),
        headings["block"]: iter(shape_cells(page.shapes("block"))),
        headings["name"]: map(text_cell, launches.cells["name"]),
    }
    for metric in metrics:
        values = _values(launches, metric)
        if np.isnan(values).all():
            raise WarpmillError(f"ncu has no value of {metric} on this GPU")
        columns[metric] = map(_number_cell, values.tolist())
    write_rows(csv_path, [columns.keys(), *zip(*columns.values(), strict=True)])


def read_raw_page(page_path: Path, metrics: Sequence[str]) -> Counted:
    """Those of `metrics` that ncu's raw page has numbers for."""
    page = Page(_read(page_path, NCU_RAW, [*metrics, _GPU_NAME]))
    rows = page.launches
    columns = {
        "name": rows.labels("name"),
        "grid": page.shapes("grid"),
        "block": page.shapes("block"),
        "process": ordinals(rows.counts("process")),
    }
    numeric = [name for name in metrics if name in rows and rows.test(name, is_number).any()]
    return Counted(
        build_table(columns),
        sorted(rows.labels(_GPU_NAME).strings) if _GPU_NAME in rows else [],
        {name: _values(rows, name) for name in numeric},
        {name: rows.units.get(name, "") for name in numeric},
    )


def _number_cell(value: float) -> str:
    return "" if np.isnan(value) else repr(value).removesuffix(".0")


def read_counters(csv_path: Path, table: LaunchTable) -> dict[str, Values]:
    """Each metric's value for each row of `table`, which must hold a whole profile."""
    if table.mangled_name is None:
        raise WarpmillError(
            f"{csv_path}: counters are matched by mangled name; the profile has none"
        )
    if not np.array_equal(table.ids, np.arange(len(table))):
        raise WarpmillError(f"{csv_path}: counters are matched to a whole profile, not a selection")
    rows = _read(csv_path, _COUNTERS)
    check_format(rows)
    rows = rows.select(np.argsort(rows.counts("id"), kind="stable"))
    keys = launch_keys(table)
    matches = find_again(keys, launch_keys(_counted_launches(rows)))
    for launch in np.flatnonzero(matches == ABSENT).tolist():
        process, signature = keys[launch]
        raise WarpmillError(
            f"{csv_path}: no counters for launch {launch}, occurrence"
            f" {keys[: launch + 1].count(keys[launch])} in process {process} of {signature}; the"
            " program ran otherwise under ncu"
        )
    return {role: _values(rows, role)[matches] for role in rows.cells if "__" in role}


def _counted_launches(rows: Rows) -> LaunchTable:
    columns = {
        "name": rows.labels("name", cell_text),
        "grid": rows.shapes("grid"),
        "block": rows.shapes("block"),
        "process": rows.counts("process"),
    }
    return build_table(columns)
