"""warpmill's own CSV of a launch table: all its columns, and nothing that names a machine."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from warpmill._core.csv_files import cell_text, text_cell, write_rows
from warpmill._core.errors import WarpmillError
from warpmill.profiling.assembly import Columns, build_table, concatenate
from warpmill.profiling.layouts import WARPMILL
from warpmill.profiling.rows import Rows
from warpmill.profiling.table import MARKS, UNKNOWN, Integers, Labels, LaunchTable

# The first heading carries the version, so that the file stays a plain CSV.
FORMAT = "v1"

_HEADINGS = {**WARPMILL.required, **WARPMILL.optional}
_TEXT_COLUMNS = {
    "function": "api_function",
    "nvtx_ranges": "nvtx_ranges",
    **{mark: mark for mark in MARKS},
    "collective": "collective",
    "mangled_name": "mangled_name",
    "name": "name",
}
_ROWS_AT_ONCE = 50_000


def shape_cells(shapes: Integers) -> list[str]:
    return [f"{x} {y} {z}" for x, y, z in shapes.tolist()]


def write_launch_table(table: LaunchTable, path: Path) -> None:
    """Write `table` so that `read_profile` gives it back. Equal tables give equal bytes."""
    write_rows(path, _rows(table))


def _rows(table: LaunchTable) -> Iterator[Iterable[str]]:
    for start in range(0, max(len(table), 1), _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(table)))
        columns = dict(_cells(table.select(rows)))
        if start == 0:
            yield columns.keys()
        yield from zip(*columns.values(), strict=True)


def _cells(table: LaunchTable) -> Iterator[tuple[str, list[str]]]:
    yield f"{_HEADINGS['id']} ({FORMAT})", _number_cells(table.ids)
    yield f"{_HEADINGS['duration']} (ns)", _number_cells(table.duration_ns)
    for role in ("process", "device", "stream"):
        yield _HEADINGS[role], _number_cells(getattr(table, role))
    for role in ("grid", "block"):
        yield _HEADINGS[role], shape_cells(getattr(table, role))
    for role in ("profiler_on", "tuning"):
        if (column := getattr(table, role)) is not None:
            yield _HEADINGS[role], _number_cells(column.astype(np.int64))
    for role, field in _TEXT_COLUMNS.items():
        if (labels := getattr(table, field)) is not None:
            yield _HEADINGS[role], _label_cells(labels)


def _number_cells(numbers: Integers) -> list[str]:
    return ["" if number == UNKNOWN else str(number) for number in numbers.tolist()]


def _label_cells(labels: Labels) -> list[str]:
    cells = {code: text_cell(labels.strings[code]) for code in np.unique(labels.codes).tolist()}
    return [cells[code] for code in labels.codes.tolist()]


def check_format(rows: Rows) -> None:
    if (version := rows.units["id"]) != FORMAT:
        raise WarpmillError(
            f"{rows.path}: the heading {rows.headings['id']!r} gives format {version or 'none'};"
            f" this warpmill reads {FORMAT}"
        )


def read_launch_csv(path: Path, pieces: Iterable[Rows]) -> LaunchTable:
    columns = concatenate(path, map(_piece, pieces))
    order = np.argsort(columns["ids"], kind="stable")
    ids = columns["ids"][order]
    if len(repeated := ids[1:][ids[1:] == ids[:-1]]):
        raise WarpmillError(f"{path}: launch {repeated[0]} has two rows")
    return build_table(columns, order)


def _piece(rows: Rows) -> Columns:
    check_format(rows)
    piece: Columns = {"ids": rows.counts("id"), "duration_ns": rows.durations("duration")}
    piece |= {role: rows.shapes(role) for role in ("grid", "block")}
    piece |= {role: rows.identifiers(role) for role in ("process", "device", "stream")}
    if "profiler_on" in rows:
        piece["profiler_on"] = rows.counts("profiler_on") > 0
    if "tuning" in rows:
        piece["tuning"] = rows.counts("tuning")
    for role, field in _TEXT_COLUMNS.items():
        if role in rows:
            piece[field] = rows.labels(role, cell_text)
    return piece
