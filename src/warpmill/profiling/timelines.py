"""The CSV traces of nsys and nvprof."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill._core.errors import WarpmillError
from warpmill.profiling.assembly import Columns, build_table, concatenate, ordinals, plain_function
from warpmill.profiling.rows import Mask, Rows
from warpmill.profiling.table import UNKNOWN, Integers, LaunchTable

# Old versions of nvprof have no column for the correlation id, and add it to the name.
_NUMBERED_NAME = re.compile(r"(.*) \[(\d+)\]")
# Launch calls are microseconds apart, so only rounding at least this coarse makes them tie.
_ROUNDED_NS = 1000
# So many steps one way, and none back, are no accident.
_STEPS_OF_A_SORT = 8


def _launches(rows: Rows) -> Columns:
    return {
        "name": rows.labels("name"),
        "grid": rows.shapes("grid"),
        "block": rows.shapes("block"),
        "duration_ns": rows.durations("duration"),
        "device": rows.identifiers("device"),
    }


def read_exec_trace(path: Path, pieces: Iterable[Rows]) -> LaunchTable:
    columns = concatenate(path, map(_exec_trace_piece, pieces))
    columns["process"] = ordinals(columns["process"])
    keys = columns.pop("place_in_graph"), columns.pop("call")
    order = np.lexsort(keys)
    _check_ties(path, columns, order, keys, np.diff(keys[-1]) < 0, keys[-1])
    return build_table(columns, order)


def _exec_trace_piece(rows: Rows) -> Columns:
    zeros = np.zeros(len(rows))
    piece = _launches(rows) | {
        "process": rows.counts("process") if "process" in rows else rows.identifiers("process"),
        "call": rows.times("call") if "call" in rows else zeros,
        "place_in_graph": zeros.copy(),
    }
    if "function" in rows:
        piece["api_function"] = rows.labels("function", plain_function)
    # The report has no node ids, so the kernels of one graph launch go by their start. Where the
    # times are rounded, by their unit or to a spreadsheet's 1.23457E+11, the rows keep their order.
    if {"call", "start", "function"} <= rows.cells.keys() and rows.unit_ns("call") <= 1000:
        in_graph = rows.test("function", lambda function: "Graph" in function)
        in_graph[in_graph] = rows.select(in_graph).test("call", lambda cell: "+" not in cell)
        piece["place_in_graph"][in_graph] = rows.select(in_graph).times("start")
    return piece


def read_gpu_trace(path: Path, pieces: Iterable[Rows]) -> LaunchTable:
    """A trace in the order of the GPU's work, copies and page faults included."""
    columns = concatenate(path, map(_gpu_trace_piece, pieces))
    columns["process"] = ordinals(columns["process"])
    return build_table(columns, _call_order(path, columns))


def _gpu_trace_piece(rows: Rows) -> Columns:
    other_work = rows.test("name", lambda name: name.lstrip().startswith("["))
    gridless = rows.test("grid_x", lambda cell: cell.strip() in ("", "-"))
    gridless &= rows.test("block_x", lambda cell: cell.strip() in ("", "-"))
    rows = rows.select(~(other_work | gridless))
    if "call" not in rows and len(rows) and rows.test("name", _NUMBERED_NAME.fullmatch).all():
        names, calls = np.array(
            [_NUMBERED_NAME.findall(name)[0] for name in rows.cells["name"]], dtype=object
        ).T
        cells = {**rows.cells, "name": names, "call": calls}
        rows = replace(rows, cells=cells, headings={**rows.headings, "call": "Name"})
    return _launches(rows) | {
        "process": np.full(len(rows), rows.process_id or UNKNOWN),
        "stream": rows.identifiers("stream"),
        "call": rows.counts("call") if "call" in rows else np.zeros(len(rows), dtype=np.int64),
        "start": rows.times("start") if "start" in rows else np.zeros(len(rows)),
    }


def _call_order(path: Path, columns: Columns) -> Integers:
    """Correlation ids count the calls of one process. Where they mix processes, go by start."""
    call, start = columns.pop("call"), columns.pop("start")
    process, device, stream = columns["process"], columns["device"], columns["stream"]

    def same(column: Integers, order: Integers) -> Mask:
        return ~np.diff(column[order]).astype(bool)

    by_call = np.lexsort((start, call, process))
    by_stream = np.lexsort((call, start, stream, device, process))
    on_two_devices = same(call, by_call) & same(process, by_call) & ~same(device, by_call)
    overtaken = np.diff(call[by_stream]) < 0
    for column in (process, device, stream):
        overtaken &= same(column, by_stream)
    is_mixed = on_two_devices.any() or overtaken.any()
    keys = (start, process) if is_mixed else (start, call, process)
    order = np.lexsort(keys) if is_mixed else by_call
    _check_ties(path, columns, order, keys, (np.diff(start) < 0) & (np.diff(process) == 0), start)
    return order


def _check_ties(
    path: Path,
    columns: Columns,
    order: Integers,
    keys: Sequence[NDArray[Any]],
    steps_back: Mask,
    starts: NDArray[Any],
) -> None:
    """Rows whose `keys` tie by rounding keep their order, so that must still be the profiler's.

    It prints them by `starts`; `steps_back` says where the file's rows are not so.
    """
    times = np.rint(starts[order][1:])
    tied = (times % _ROUNDED_NS == 0) & (times > 0)
    for key in keys:
        tied &= np.diff(key[order]) == 0
    if tied.any() and (steps_back.any() or _are_sorted_within(columns, order, tied)):
        raise WarpmillError(
            f"{path}: its start times are rounded, as by a spreadsheet ({times[tied][0]:.5E} ns), "
            f"and its rows were sorted, so the order of {tied.sum() + 1:,} or more launches is "
            "lost; use the profiler's own export, in ns"
        )


def _are_sorted_within(columns: Columns, order: Integers, tied: Mask) -> bool:
    """Sorting by the start again does not undo a sort by duration or by name."""
    names = columns["name"]
    alphabetical = np.unique(np.array(names.strings, dtype=object), return_inverse=True)[1]
    for column in (columns["duration_ns"], alphabetical[names.codes]):
        steps = np.diff(column[order])[tied]
        fewer, more = sorted([(steps < 0).sum(), (steps > 0).sum()])
        if not fewer and more >= _STEPS_OF_A_SORT:
            return True
    return False
