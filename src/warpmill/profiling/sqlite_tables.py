"""The tables of nsys's SQLite export. It leaves out empty ones, and old versions lack columns."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.regions import ID_BITS, ID_MASK
from warpmill.profiling.table import Integers

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
COPIES, FILLS = "CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_MEMSET"
CALLS = "CUPTI_ACTIVITY_KIND_RUNTIME"
GRAPHS = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
LAUNCH_CALLS = """
    SELECT id FROM StringIds WHERE value NOT GLOB '*HostFunc*' AND (
        value GLOB 'cudaLaunch*' OR value GLOB 'cuLaunch*' OR value GLOB 'cu*GraphLaunch*')"""
# A graph may hold nothing but copies.
_WORK = (KERNELS, GRAPHS, COPIES, FILLS)
_PUSHED_RANGES, _STARTED_RANGES = "59, 70", "60, 71"
_NEVER = 2**62


class Tables:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.query, self.query_each = connection.execute, connection.executemany
        self.path = path  # what errors call the export

    def columns_of(self, table: str) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM pragma_table_info(?)", [table])}

    def count(self, table: str) -> int:
        exists = self.columns_of(table)
        return int(self.query(f"SELECT count(*) FROM {table}").fetchone()[0]) if exists else 0

    def rows(self, table: str, *columns: str) -> list[Any]:
        """Empty if the export lacks any of these columns."""
        if not set(columns) <= self.columns_of(table):
            return []
        return self.query(f"SELECT {', '.join(columns)} FROM {table}").fetchall()

    def ranges(self, condition: str, *columns: str) -> Iterator[Any]:
        """NVTX ranges as `regions.RANGE` up to its text, then `columns`. SQL may use `label`."""
        if not (present := self.columns_of("NVTX_EVENTS")):
            return iter(())
        registered = "(SELECT value FROM StringIds WHERE id = textId)"
        return self.query(f"""
            SELECT start, ifnull("end", {_NEVER}), ifnull(globalTid, 0),
                eventType IN ({_PUSHED_RANGES}), {", ".join(columns)}
            FROM (SELECT *, coalesce(text, {registered if "textId" in present else "NULL"}, '')
                AS label FROM NVTX_EVENTS)
            WHERE eventType IN ({_PUSHED_RANGES}, {_STARTED_RANGES}) AND {condition}""")

    def status(self) -> str:
        """SQL for what a call returned."""
        return "returnValue" if "returnValue" in self.columns_of(CALLS) else "0"

    def nsys_version(self) -> str | None:
        tables = ("EXPORT_META_DATA", "META_DATA_EXPORT")
        rows = (row for table in tables for row in self.rows(table, "name", "value"))
        return dict[str, str](rows).get("EXPORT_PRODUCT_VERSION")

    def driver_version(self) -> str | None:
        """It is "0" where nsys found no driver."""
        system = dict[str, str](self.rows("TARGET_INFO_SYSTEM_ENV", "name", "value"))
        return system.get("NvDriverVersion")

    def calls_without_work(self) -> int:
        """Launch calls that succeeded outside a stream capture, but left no record of work."""
        if not self.columns_of(CALLS):
            return 0
        key = f"(ifnull({{}}, 0) >> {ID_BITS} & {ID_MASK}) << 32 | ifnull(correlationId, 0)"
        own_key = key.format("globalTid")
        unanswered = "".join(
            f" AND {own_key} NOT IN (SELECT {key.format('globalPid')} FROM {table})"
            for table in _WORK
            if {"globalPid", "correlationId"} <= self.columns_of(table)
        )
        # A runtime call and the driver call within it have one correlation id.
        query = f"""
            SELECT ({own_key}) >> 32, min(start) FROM {CALLS}
            WHERE nameId IN ({LAUNCH_CALLS}) AND {self.status()} = 0 {unanswered}
            GROUP BY {own_key}"""
        return self.count_outside_captures(query)

    def count_outside_captures(self, query: str) -> int:
        """Of the calls for which `query` gives the process and the start."""
        times = defaultdict(list)
        for process, start in self.query(query):
            times[process].append(start)
        return sum(self._outside_captures(process, starts) for process, starts in times.items())

    def _outside_captures(self, process: int, times: list[int]) -> int:
        """The export does not give a call's stream, and any thread may add to a capture."""
        query = f"""
            WITH edge(id, step) AS (
                SELECT id, 2 * (value GLOB '*Begin*') - 1 FROM StringIds
                WHERE value GLOB 'cu*StreamBeginCapture*' OR value GLOB 'cu*StreamEndCapture*')
            SELECT min(start), step FROM {CALLS} JOIN edge ON id = nameId
            WHERE globalTid >> {ID_BITS} & {ID_MASK} = ? AND (step < 0 OR {self.status()} = 0)
            GROUP BY correlationId, step ORDER BY 1"""
        edges = self.query(query, [process]).fetchall()
        depths = np.array([0, *accumulate(step for _, step in edges)])
        # The least depth is below 0 where the profile starts within a capture.
        outside = depths == depths.min()
        return int(outside[np.searchsorted([start for start, _ in edges], times)].sum())


def call_of(answers: NDArray[Any], calls: NDArray[Any]) -> Integers:
    """The first call with each row's process and correlation id, or -1."""
    if not len(calls):
        return np.full(len(answers), -1)
    wanted = (answers["process"] & ID_MASK) << 32 | answers["correlation"]
    keys = (calls["thread"] >> ID_BITS & ID_MASK) << 32 | calls["correlation"]
    order = np.lexsort((calls["start"], keys))
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, found, -1)
