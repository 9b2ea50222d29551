"""A profile kernel by kernel: reports that hold no more, and what `warpmill inspect` says."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from warpmill.profiling.assembly import Profile, no_launches
from warpmill.profiling.csv_tables import Header
from warpmill.profiling.layouts import Layout
from warpmill.profiling.ncu_pages import metric_rows, no_time
from warpmill.profiling.rows import Rows
from warpmill.profiling.table import UNKNOWN, Integers, LaunchTable

_MOST_KERNELS = 10


@dataclass(frozen=True)
class KernelTotal:
    name: str
    launches: int
    total_ns: int


@dataclass(frozen=True)
class Summary:
    layout: Layout
    kernels: list[KernelTotal]


def read_summary(path: Path, layout: Layout, pieces: Iterable[tuple[Header, Rows]]) -> Summary:
    tables = [rows for _, rows in pieces if len(rows)]
    kernels = [kernel for rows in tables for kernel in _totals(_kernel_rows(rows))]
    if not kernels:
        raise no_time(path) if tables and "metric" in tables[0] else no_launches(path)
    return Summary(layout, kernels)


def _kernel_rows(rows: Rows) -> Rows:
    if "metric" in rows:
        return rows.select(metric_rows(rows, "duration"))
    if "type" in rows:
        rows = rows.select(rows.test("type", lambda cell: cell.strip().startswith("GPU")))
    return rows.select(rows.test("name", lambda name: not name.lstrip().startswith("[")))


def _totals(rows: Rows) -> list[KernelTotal]:
    counts = rows.counts("count")
    role = next(role for role in ("total", "mean", "value") if role in rows)
    times = rows.times(role, whole_ns=role == "total")
    rows.refuse(times < 0, role, "a negative time")
    totals = times if role == "total" else times * counts.astype(float)
    return [
        KernelTotal(name.strip(), int(count), round(total))
        for name, count, total in zip(rows.cells["name"], counts, totals.tolist(), strict=True)
    ]


def describe(export: Profile | Summary) -> dict[str, Any]:
    if isinstance(export, Summary):
        advice = {"can_be_sampled": False, "export_instead": export.layout.instead}
        return _overview(export.layout.kind, export.kernels, advice)
    table = export.table
    places = {
        "processes": _distinct(table.process),
        "devices": _distinct(table.device),
        "streams": _distinct(table.stream, table.process),
    }
    return _overview(
        export.kind, _table_totals(table), {"can_be_sampled": True, **places, **export.facts}
    )


def _overview(kind: str, kernels: Iterable[KernelTotal], facts: dict[str, Any]) -> dict[str, Any]:
    launches, time = Counter[str](), Counter[str]()
    for kernel in kernels:
        launches[kernel.name] += kernel.launches
        time[kernel.name] += kernel.total_ns
    longest = sorted(time, key=lambda name: (-time[name], name))[:_MOST_KERNELS]
    return {
        "kind": kind,
        "launches": launches.total(),
        "total_ns": time.total(),
        "kernel_names": len(launches),
        **facts,
        "top_kernels": [asdict(KernelTotal(name, launches[name], time[name])) for name in longest],
    }


def _table_totals(table: LaunchTable) -> Iterable[KernelTotal]:
    names = table.name
    times = np.zeros(len(names.strings), dtype=np.int64)
    np.add.at(times, names.codes, table.duration_ns)
    return map(KernelTotal, names.strings, np.bincount(names.codes).tolist(), times.tolist())


def _distinct(column: Integers, within: Integers | int = 0) -> int | None:
    """None where the export does not say."""
    return None if (column == UNKNOWN).any() else len(np.unique(within << 32 ^ column))
