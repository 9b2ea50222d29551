"""The SQLite export of nsys."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill.errors import WarpmillError
from warpmill.profiling import regions
from warpmill.profiling.assembly import (
    Columns,
    Profile,
    build_table,
    check_count,
    no_launches,
    ordinals,
    plain_function,
)
from warpmill.profiling.busy_time import busy_ns
from warpmill.profiling.regions import ID_BITS, ID_MASK
from warpmill.profiling.table import Integers, Labels

KIND = "nsys SQLite export"

_KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
_CALLS = "CUPTI_ACTIVITY_KIND_RUNTIME"
_GRAPHS = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
_PUSHED_RANGES, _STARTED_RANGES = "59, 70", "60, 71"
_NEVER = 2**62

_KERNEL = np.dtype(
    [(name, "i8") for name in ("start", "duration", "process", "node")]
    + [(name, "u4") for name in ("correlation", "device", "stream", "name", "mangled_name")]
    + [(f"{shape}_{axis}", "u4") for shape in ("grid", "block") for axis in "xyz"]
)
_CALL = np.dtype([("start", "i8"), ("thread", "i8"), ("correlation", "u4"), ("function", "u4")])


def read_database(database: Path, path: Path) -> Profile:
    """Read `database`, which errors call `path`: the report or archive that it came from."""
    # Immutable: no lock and no journal, so that a read-only folder or NFS will do.
    address = f"{database.resolve().as_uri()}?immutable=1"
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            connection.text_factory = lambda text: text.decode(errors="replace")
            return _Export(connection, path).profile()
    except WarpmillError:
        raise
    except (sqlite3.Error, OverflowError, TypeError, ValueError) as error:
        raise WarpmillError(f"{path}: not a usable SQLite export of nsys: {error}") from error


class _Export:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._query = connection.execute
        self._path = path

    def profile(self) -> Profile:
        kernels = self._kernels()
        calls = self._calls()
        call_of = _call_of(kernels, calls)
        orphans = int((call_of < 0).sum())
        if orphans == len(kernels):
            raise WarpmillError(f"{self._path}: no kernel has a launch call; profile with -t cuda")
        if orphans:
            kernels, call_of = kernels[call_of >= 0], call_of[call_of >= 0]
        calls = calls[call_of]
        order = np.lexsort((kernels["start"], kernels["node"], calls["thread"], calls["start"]))
        facts = self._facts(np.unique(kernels["device"]).tolist(), orphans)
        columns = self._columns(kernels, calls)
        facts["busy_ns"] = busy_ns(kernels["start"], kernels["duration"])
        del kernels, calls, call_of  # a gigabyte, at ten million launches
        return Profile(KIND, build_table(columns, order), facts)

    def _columns_of(self, table: str) -> set[str]:
        return {name for (name,) in self._query("SELECT name FROM pragma_table_info(?)", [table])}

    def _count(self, table: str) -> int:
        exists = self._columns_of(table)
        return int(self._query(f"SELECT count(*) FROM {table}").fetchone()[0]) if exists else 0

    def _kernels(self) -> NDArray[Any]:
        count = self._count(_KERNELS)
        if not count and self._count(_GRAPHS):
            raise WarpmillError(
                f"{self._path}: every kernel ran in a CUDA graph that was traced as a whole;"
                " profile with --cuda-graph-trace=node"
            )
        if not count:
            self._query("SELECT id FROM StringIds LIMIT 1")  # fails in another program's database
            raise no_launches(self._path)
        check_count(self._path, count)
        columns = self._columns_of(_KERNELS)
        node = "graphNodeId" if "graphNodeId" in columns else "NULL"
        mangled = "mangledName" if "mangledName" in columns else "NULL"
        query = f"""
            SELECT start, "end" - start, ifnull(globalPid, 0) >> {ID_BITS}, ifnull({node}, 0),
                ifnull(correlationId, 0), deviceId, streamId,
                demangledName, ifnull({mangled}, demangledName),
                gridX, gridY, gridZ, blockX, blockY, blockZ
            FROM {_KERNELS}"""
        kernels = np.fromiter(self._query(query), dtype=_KERNEL, count=count)
        if (backwards := kernels["duration"] < 0).any():
            row = backwards.argmax() + 1
            raise WarpmillError(f"{self._path}: row {row} of {_KERNELS} ends before it starts")
        return kernels

    def _calls(self) -> NDArray[Any]:
        if not self._columns_of(_CALLS):
            return np.empty(0, dtype=_CALL)
        query = f"""
            SELECT start, ifnull(globalTid, 0), correlationId, nameId FROM {_CALLS}
            WHERE correlationId IN (SELECT correlationId FROM {_KERNELS})"""
        return np.fromiter(self._query(query), dtype=_CALL)

    def _columns(self, kernels: NDArray[Any], calls: NDArray[Any]) -> Columns:
        times, threads = calls["start"], calls["thread"]
        columns = {
            "name": self._labels(kernels["name"]),
            "grid": np.column_stack([kernels[f"grid_{axis}"] for axis in "xyz"]),
            "block": np.column_stack([kernels[f"block_{axis}"] for axis in "xyz"]),
            "process": ordinals(kernels["process"] & ID_MASK),
            "duration_ns": kernels["duration"].copy(),
            "device": kernels["device"].copy(),
            "stream": kernels["stream"].copy(),
            "api_function": self._labels(calls["function"], plain_function),
            "nvtx_ranges": regions.open_ranges(times, threads, self._ranges()),
            "profiler_on": regions.profiler_on(times, threads, self._switches()),
        }
        if self._has_mangled_names():
            columns["mangled_name"] = self._labels(kernels["mangled_name"])
        return columns

    def _has_mangled_names(self) -> bool:
        query = f"SELECT 1 FROM {_KERNELS} WHERE mangledName IS NOT NULL"
        return "mangledName" in self._columns_of(_KERNELS) and bool(self._query(query).fetchone())

    def _labels(self, string_ids: NDArray[Any], clean: Callable[[str], str] = str.strip) -> Labels:
        distinct = np.unique(string_ids)
        strings = []
        for string_id in distinct.tolist():
            row = self._query("SELECT value FROM StringIds WHERE id = ?", [string_id]).fetchone()
            if row is None:
                raise WarpmillError(f"{self._path}: StringIds has no entry {string_id}")
            strings.append(clean(row[0]))
        return Labels(tuple(strings), np.searchsorted(distinct, string_ids).astype(np.int32))

    def _ranges(self) -> NDArray[Any]:
        columns = self._columns_of("NVTX_EVENTS")
        if not columns:
            return np.empty(0, dtype=regions.RANGE)
        registered = "(SELECT value FROM StringIds WHERE id = textId)"
        query = f"""
            SELECT start, ifnull("end", {_NEVER}), ifnull(globalTid, 0),
                eventType IN ({_PUSHED_RANGES}),
                coalesce({registered if "textId" in columns else "NULL"}, text, '')
            FROM NVTX_EVENTS WHERE eventType IN ({_PUSHED_RANGES}, {_STARTED_RANGES})"""
        return np.fromiter(self._query(query), dtype=regions.RANGE)

    def _switches(self) -> NDArray[Any]:
        query = f"""
            WITH switch(id, is_start) AS (
                SELECT id, value GLOB '*Start*' FROM StringIds
                WHERE value GLOB 'cudaProfilerSt*' OR value GLOB 'cuProfilerSt*')
            SELECT start, ifnull(globalTid, 0), is_start FROM {_CALLS} JOIN switch ON id = nameId"""
        return np.fromiter(self._query(query), dtype=regions.SWITCH)

    def _facts(self, devices: Sequence[int], orphans: int) -> dict[str, Any]:
        export = self._pairs("META_DATA_EXPORT", "name") or self._pairs("EXPORT_META_DATA", "name")
        system = self._pairs("TARGET_INFO_SYSTEM_ENV", "name")
        gpus = self._pairs("TARGET_INFO_GPU", "id", "name")
        gaps = {
            "launches of CUDA graphs that were not traced by node": self._count(_GRAPHS),
            "kernels without a launch call": orphans,
        }
        driver = system.get("NvDriverVersion")
        return {
            "nsys_version": export.get("EXPORT_PRODUCT_VERSION"),
            "gpus": sorted({gpus[device] for device in devices if gpus.get(device)}),
            "driver_version": None if driver == "0" else driver,
            "not_covered": [f"{count} {what}" for what, count in gaps.items() if count],
        }

    def _pairs(self, table: str, key: str, value: str = "value") -> dict[Any, Any]:
        if not {key, value} <= self._columns_of(table):
            return {}
        return dict(self._query(f"SELECT {key}, {value} FROM {table}"))


def _call_of(kernels: NDArray[Any], calls: NDArray[Any]) -> Integers:
    """The first call with each kernel's process and correlation id, or -1."""
    if not len(calls):
        return np.full(len(kernels), -1)
    wanted = (kernels["process"] & ID_MASK) << 32 | kernels["correlation"]
    keys = (calls["thread"] >> ID_BITS & ID_MASK) << 32 | calls["correlation"]
    order = np.lexsort((calls["start"], keys))
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, found, -1)
