"""The SQLite export of nsys."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill._core.errors import WarpmillError
from warpmill._core.plurals import plural
from warpmill.profiling import autotuning, no_kernels, regions
from warpmill.profiling.assembly import (
    Columns,
    Profile,
    build_table,
    check_count,
    ordinals,
    plain_function,
    time_share,
    without_calls,
)
from warpmill.profiling.dependences import read_dependences
from warpmill.profiling.marks import IS_MARK, read_marks
from warpmill.profiling.nccl_ranges import read_collectives
from warpmill.profiling.regions import ID_BITS, ID_MASK
from warpmill.profiling.sqlite_tables import CALLS, GRAPHS, KERNELS, Tables, call_of
from warpmill.profiling.table import Integers, Labels

_NODES = "CUDA_GRAPH_NODE_EVENTS"

_KERNEL = np.dtype(
    [(name, "i8") for name in ("start", "duration", "process", "node")]
    + [(name, "u4") for name in ("correlation", "device", "stream", "name", "mangled_name")]
    + [(f"{shape}_{axis}", "u4") for shape in ("grid", "block") for axis in "xyz"]
)
_CALL = np.dtype([("start", "i8"), ("thread", "i8"), ("correlation", "u4"), ("function", "u4")])


def read_database(database: Path, path: Path, with_dependences: bool = False) -> Profile:
    """Read `database`, which errors call `path`: the report or archive that it came from."""
    # Immutable: no lock and no journal, so that a read-only folder or NFS will do.
    address = f"{database.resolve().as_uri()}?immutable=1"
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            export = _Export(connection, path)
            profile = export.profile()
            return (
                replace(profile, dependences=read_dependences(export))
                if with_dependences
                else profile
            )
    except WarpmillError:
        raise
    except (sqlite3.Error, OverflowError, TypeError, ValueError) as error:
        raise WarpmillError(f"{path}: not a usable SQLite export of nsys: {error}") from error


class _Export(Tables):
    def profile(self) -> Profile:
        kernels = self._kernels()
        calls = self._calls()
        made_by = call_of(kernels, calls)
        orphans = int((made_by < 0).sum())
        if orphans == len(kernels):
            raise WarpmillError(f"{self.path}: no kernel has a launch call; profile with -t cuda")
        orphan_ns = int(kernels["duration"][made_by < 0].sum())
        if orphans:
            kernels, made_by = kernels[made_by >= 0], made_by[made_by >= 0]
        calls = calls[made_by]
        order = np.lexsort((kernels["start"], kernels["node"], calls["thread"], calls["start"]))
        gpus, driver = self._gpus(kernels), self.driver_version()
        facts: dict[str, Any] = {
            "nsys_version": self.nsys_version(),
            "gpus": sorted(set(self._attribute(gpus, "name").values())),
            "driver_version": None if driver == "0" else driver,
            "not_covered": self._gaps(orphans, orphan_ns, int(kernels["duration"].sum())),
        }
        columns = self._columns(kernels, calls)
        facts["busy_ns"] = busy_ns(kernels["start"], kernels["duration"])
        facts["span_ns"] = int(
            (kernels["start"] + kernels["duration"]).max() - kernels["start"].min()
        )
        threads, times = calls["thread"][order], calls["start"][order]
        del kernels, calls, made_by  # a gigabyte, at ten million launches
        table = build_table(columns, order)
        table = replace(table, tuning=autotuning.find_trials(table, threads, times, self._timing()))
        if table.tuning is not None:
            facts["tuning_ns"] = int(table.duration_ns[table.tuning > 0].sum())
        return Profile("nsys SQLite export", table, facts, self._attribute(gpus, "clockRate"))

    def _gaps(self, orphans: int, orphan_ns: int, table_ns: int) -> list[str]:
        """GPU work that the launches lack, and the cure. `orphans` have no launch call."""
        graphs = self.rows(GRAPHS, "start", "end")
        graph_ns = sum(end - start for start, end in graphs)
        whole_ns = table_ns + orphan_ns + graph_ns
        gaps = []
        if graphs:
            gaps.append(
                f"{plural(len(graphs))} of CUDA graphs that were not traced by node, "
                f"{time_share(graph_ns, whole_ns)}; profile with --cuda-graph-trace=node"
            )
        if orphans:
            gaps.append(without_calls(orphans, orphan_ns, whole_ns))
        if lost := self.calls_without_work():
            gaps.append(
                f"{lost:,} launch calls without a kernel, of unknown time; profile the whole run, "
                "and let the program synchronise before it ends"
            )
        return gaps

    def _kernels(self) -> NDArray[Any]:
        count = self.count(KERNELS)
        if not count:
            raise no_kernels.by_export(self)
        check_count(self.path, count)
        columns = self.columns_of(KERNELS)
        node = "graphNodeId" if "graphNodeId" in columns else "NULL"
        mangled = "mangledName" if "mangledName" in columns else "NULL"
        query = f"""
            SELECT start, "end" - start, ifnull(globalPid, 0) >> {ID_BITS}, ifnull({node}, 0),
                ifnull(correlationId, 0), deviceId, streamId,
                demangledName, ifnull({mangled}, demangledName),
                gridX, gridY, gridZ, blockX, blockY, blockZ
            FROM {KERNELS}"""
        kernels = np.fromiter(self.query(query), dtype=_KERNEL, count=count)
        if (backwards := kernels["duration"] < 0).any():
            row = backwards.argmax() + 1
            raise WarpmillError(f"{self.path}: row {row} of {KERNELS} ends before it starts")
        return kernels

    def _calls(self) -> NDArray[Any]:
        if not self.columns_of(CALLS):
            return np.empty(0, dtype=_CALL)
        query = f"""
            SELECT start, ifnull(globalTid, 0), correlationId, nameId FROM {CALLS}
            WHERE correlationId IN (SELECT correlationId FROM {KERNELS})"""
        return np.fromiter(self.query(query), dtype=_CALL)

    def _columns(self, kernels: NDArray[Any], calls: NDArray[Any]) -> Columns:
        times, threads = calls["start"], calls["thread"]
        ranges = np.fromiter(self.ranges(f"NOT {IS_MARK}", "label"), dtype=regions.RANGE)
        names, origins = self._labels(kernels["name"]), self._origins(kernels, calls)
        columns = {
            "name": names,
            "grid": np.column_stack([kernels[f"grid_{axis}"] for axis in "xyz"]),
            "block": np.column_stack([kernels[f"block_{axis}"] for axis in "xyz"]),
            "process": ordinals(kernels["process"] & ID_MASK),
            "duration_ns": kernels["duration"].copy(),
            "device": kernels["device"].copy(),
            "stream": kernels["stream"].copy(),
            "api_function": self._labels(calls["function"], plain_function),
            "nvtx_ranges": regions.open_ranges(times, threads, ranges),
            "profiler_on": regions.profiler_on(times, threads, self._switches()),
            **read_marks(self, *origins),
            **read_collectives(self, names, kernels["correlation"], *origins),
        }
        query = f"SELECT 1 FROM {KERNELS} WHERE mangledName IS NOT NULL"
        if "mangledName" in self.columns_of(KERNELS) and self.query(query).fetchone():
            columns["mangled_name"] = self._labels(kernels["mangled_name"])
        return columns

    def _origins(self, kernels: NDArray[Any], calls: NDArray[Any]) -> tuple[Integers, Integers]:
        """When and on which thread each launch was called or, for a graph's node, captured."""
        times, threads = calls["start"].copy(), calls["thread"].copy()
        columns = "start", "globalTid", "graphNodeId", "originalGraphNodeId"
        made: dict[tuple[int, int], tuple[int, int]] = {}
        for time, thread, node, original in sorted(self.rows(_NODES, *columns), key=itemgetter(0)):
            process = thread >> ID_BITS
            made[process, node] = made.get((process, original), (time, thread))
        for row in np.flatnonzero(kernels["node"]) if made else ():
            if origin := made.get((kernels["process"][row], kernels["node"][row])):
                times[row], threads[row] = origin
        return times, threads

    def _labels(self, string_ids: NDArray[Any], clean: Callable[[str], str] = str.strip) -> Labels:
        distinct = np.unique(string_ids)
        strings = []
        for string_id in distinct.tolist():
            row = self.query("SELECT value FROM StringIds WHERE id = ?", [string_id]).fetchone()
            if row is None:
                raise WarpmillError(f"{self.path}: StringIds has no entry {string_id}")
            strings.append(clean(row[0]))
        return Labels(tuple(strings), np.searchsorted(distinct, string_ids).astype(np.int32))

    def _switches(self) -> NDArray[Any]:
        query = f"""
            WITH switch(id, is_start) AS (
                SELECT id, value GLOB '*Start*' FROM StringIds
                WHERE value GLOB 'cudaProfilerSt*' OR value GLOB 'cuProfilerSt*')
            SELECT start, ifnull(globalTid, 0), is_start FROM {CALLS} JOIN switch ON id = nameId"""
        return np.fromiter(self.query(query), dtype=regions.SWITCH)

    def _timing(self) -> NDArray[Any]:
        named = self.query("SELECT id, value FROM StringIds WHERE value GLOB 'cuda[ED]*'")
        letters = {key: autotuning.LETTERS.get(plain_function(name)) for key, name in named}
        keys = ", ".join(str(int(key)) for key, letter in letters.items() if letter)
        query = f"SELECT start, ifnull(globalTid, 0), nameId FROM {CALLS} WHERE nameId IN ({keys})"
        calls = ((start, thread, letters[key]) for start, thread, key in self.query(query))
        return np.fromiter(calls, dtype=autotuning.CALL)

    def _gpus(self, kernels: NDArray[Any]) -> dict[tuple[int, int], Any]:
        """The id in TARGET_INFO_GPU, by the table's process and device.

        A kernel's deviceId is its process's own number, which CUDA_VISIBLE_DEVICES changes.
        """
        keys = np.unique((kernels["process"] & ID_MASK) << 32 | kernels["device"])
        pids, devices = keys >> 32, (keys & 0xFFFF_FFFF).tolist()
        rows = self.rows("TARGET_INFO_CUDA_DEVICE", "pid", "cudaId", "gpuId")
        gpus = {(pid, device): gpu for pid, device, gpu in rows}
        return {
            (process, device): gpus.get((pid, device)) if gpus else device
            for process, pid, device in zip(
                ordinals(pids).tolist(), pids.tolist(), devices, strict=True
            )
        }

    def _attribute(self, gpus: dict[tuple[int, int], Any], name: str) -> dict[tuple[int, int], Any]:
        values = dict(self.rows("TARGET_INFO_GPU", "id", name))
        return {place: values[gpu] for place, gpu in gpus.items() if values.get(gpu)}


def busy_ns(starts: Integers, durations: Integers) -> int:
    order = np.argsort(starts)
    starts = starts[order]
    ends = np.maximum.accumulate(starts + durations[order])
    return int(ends[-1] - starts[0] - (starts[1:] - ends[:-1]).clip(min=0).sum())
