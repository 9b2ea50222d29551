"""A profile kernel by kernel: reports that hold no more, and what `warpmill inspect` says."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from warpmill.profiling.assembly import Profile, no_launches
from warpmill.profiling.layouts import Layout
from warpmill.profiling.ncu_pages import metric_rows, no_time
from warpmill.profiling.rows import Rows
from warpmill.profiling.table import UNKNOWN, Integers

_MOST_KERNELS = 10


class Summary:
    def __init__(self, path: Path, layout: Layout, pieces: Iterable[Rows]) -> None:
        self.kind, self.instead = layout.kind, layout.instead
        self.launches, self.total_ns = Counter[str](), Counter[str]()
        tables = [rows for rows in pieces if len(rows)]
        for rows in tables:
            self._add(_kernel_rows(rows))
        if not self.launches:
            raise no_time(path) if tables and "metric" in tables[0] else no_launches(path)

    def _add(self, rows: Rows) -> None:
        counts = rows.counts("count")
        role = next(role for role in ("total", "mean", "value") if role in rows)
        times = rows.times(role, whole_ns=role == "total")
        rows.refuse(times < 0, role, "a negative time")
        totals = times if role == "total" else times * counts.astype(float)
        for name, count, total in zip(rows.cells["name"], counts, totals.tolist(), strict=True):
            self.launches[name.strip()] += int(count)
            self.total_ns[name.strip()] += round(total)


def _kernel_rows(rows: Rows) -> Rows:
    if "metric" in rows:
        return rows.select(metric_rows(rows, "duration"))
    if "type" in rows:
        rows = rows.select(rows.test("type", lambda cell: cell.strip().startswith("GPU")))
    return rows.select(rows.test("name", lambda name: not name.lstrip().startswith("[")))


def by_kernel(export: Profile | Summary) -> tuple[Counter[str], Counter[str]]:
    """The launches and the nanoseconds of each kernel name."""
    if isinstance(export, Summary):
        return export.launches, export.total_ns
    names = export.table.name
    times = np.zeros(len(names.strings), dtype=np.int64)
    np.add.at(times, names.codes, export.table.duration_ns)
    launches = dict(zip(names.strings, np.bincount(names.codes).tolist(), strict=True))
    return Counter(launches), Counter(dict(zip(names.strings, times.tolist(), strict=True)))


def describe(export: Profile | Summary) -> dict[str, Any]:
    if isinstance(export, Summary):
        facts = {"can_be_sampled": False, "export_instead": export.instead}
    else:
        facts = {
            "can_be_sampled": True,
            "processes": _distinct(export.table.process),
            "devices": _distinct(export.table.device),
            "streams": _distinct(export.table.stream, export.table.process),
            **export.facts,
        }
    launches, time = by_kernel(export)
    longest = sorted(time, key=lambda name: (-time[name], name))[:_MOST_KERNELS]
    return {
        "kind": export.kind,
        "launches": launches.total(),
        "total_ns": time.total(),
        "kernel_names": len(launches),
        **facts,
        "top_kernels": [
            {"name": name, "launches": launches[name], "total_ns": time[name]} for name in longest
        ],
    }


def _distinct(column: Integers, within: Integers | int = 0) -> int | None:
    """None where the export does not say."""
    return None if (column == UNKNOWN).any() else len(np.unique(within << 32 ^ column))
