"""Serving a workload from an existing folder of Accel-Sim traces."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.files import write_json
from warpmill._core.log import progress
from warpmill._core.plurals import plural
from warpmill.models.requests import ImportRequest
from warpmill.profiling import LaunchTable, read_profile
from warpmill.profiling.assembly import check_count
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.profiling.reading import read_launches
from warpmill.profiling.replay import write_beside
from warpmill.profiling.table import UNKNOWN, Labels
from warpmill.sampling import Plan
from warpmill.store import Store, TraceRecord
from warpmill.store.histories import with_histories
from warpmill.study.imported_traces import imported, in_profile_order
from warpmill.traces import list_trace_folder, open_trace
from warpmill.traces.kernel import Kernel


def list_traces(request: ImportRequest, launches: Path, profile: Path) -> None:
    files = list_trace_folder(request.traces)
    check_count(request.traces, len(files))
    gaps, dependences = [], None
    if request.profile:
        export = read_launches(request.profile, with_dependences=True)
        table, gaps, dependences = export.table, export.gaps, export.dependences
        if len(_traced(table, files)) != len(files):
            raise WarpmillError(
                f"{request.profile} has {plural(len(table))} and {request.traces} has "
                f"{plural(len(files), 'trace')}; sampling needs a trace of every launch"
            )
    else:
        kernels = []
        with progress(f"importing {launches.parent.name}", len(files)) as done:
            for path in files:
                kernels.append(_kernel(imported(path)))
                done()
        table = _untimed_table(kernels)
    write_launch_table(table, launches)
    write_beside(launches, dependences)
    facts = {"timed": bool(request.profile), "gpus": [], "not_covered": gaps}
    write_json(profile, {"source": "imported traces", **facts})


def import_traces(request: ImportRequest, launches: Path, plan: Path, traces: Path) -> None:
    table = read_profile(launches)
    listed = list_trace_folder(request.traces)
    planned, traced = Plan.read(plan).traced, _traced(table, listed)
    if request.profile:
        listed = in_profile_order(traced, listed, traced.rows_of(planned).tolist())
    files = dict(zip(traced.ids.tolist(), listed, strict=True))
    records = {}
    with progress(f"importing {traces.parent.name}", len(planned)) as done:
        for launch in planned:
            records[launch] = imported(files[launch])
            done()
    records = with_histories(records, table, Store(), partial(_import_others, files))
    write_json(traces, {"tracing": {}, "launches": records, "missing": {}})


def _traced(table: LaunchTable, files: Sequence[Path]) -> LaunchTable:
    """NCCL's launches need no trace."""
    return table if len(table) == len(files) else table.without_collectives()


def _import_others(files: Mapping[int, Path], ids: Sequence[int]) -> dict[int, TraceRecord]:
    """One that cannot be read is no part of the sample, and only leaves a history less known."""
    records = {}
    for launch in ids:
        with suppress(WarpmillError):
            records[launch] = imported(files[launch])
    return records


def _kernel(record: TraceRecord) -> Kernel:
    with open_trace(Store().record_path(record)) as trace:
        return trace.kernel


def _untimed_table(kernels: list[Kernel]) -> LaunchTable:
    names, codes = np.unique([kernel.name for kernel in kernels], return_inverse=True)
    unknown = np.full(len(kernels), UNKNOWN)
    return LaunchTable(
        ids=np.arange(len(kernels)),
        name=Labels(tuple(names.tolist()), codes.astype(np.int32)),
        grid=np.array([kernel.grid for kernel in kernels]),
        block=np.array([kernel.block for kernel in kernels]),
        duration_ns=np.zeros(len(kernels), np.int64),
        process=unknown,
        device=unknown,
        stream=unknown,
    )
