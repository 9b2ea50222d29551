"""Turning the spooled records into traces in the store."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import move_folder, read_json, write_json
from warpmill._core.hashes import hash_value
from warpmill._core.log import progress
from warpmill.models.config import Site
from warpmill.profiling import read_profile
from warpmill.store import Store, TraceRecord
from warpmill.store.histories import with_histories
from warpmill.traces import import_trace
from warpmill.traces.touches import recall
from warpmill.tracing.external import find_tracer
from warpmill.tracing.postprocess import postprocess
from warpmill.tracing.spool import Spool


def postprocess_traces(record: Path, launches: Path, traces: Path, threads: int) -> None:
    captured, store = read_json(record), Store()
    spool = Spool(store.spool_folder(captured["capture"]))
    sizes = {launch: spool.size(launch) for launch in captured["launches"]}
    total = max(sum(sizes.values()), 1)

    def process(launch: int) -> TraceRecord:
        try:
            if launch not in spool:
                raise WarpmillError("its records are gone from the store")
            # A launch that is most of the work gets most of the threads.
            share = max(round(threads * sizes[launch] / total), 1)
            trace = store.add_trace(partial(postprocess, spool, launch, threads=share))
            if touches := spool.touches(launch):
                trace["history"] = store.add_history(recall(*touches))
        except WarpmillError:
            spool.remove(launch)
            raise
        return trace

    largest_first = sorted(sizes, key=sizes.__getitem__, reverse=True)
    finished = _store_all(record, largest_first, threads, process, spool.remove)
    spool.remove_unused_touches()
    records = with_histories({i: finished[i] for i in sizes}, read_profile(launches), store)
    write_json(traces, {**captured, "launches": records})


def postprocess_foreign(record: Path, traces: Path, threads: int, log: Path, site: Site) -> None:
    """For the tracer of another simulator. Files that fail its checks stay, to be looked at."""
    captured, store = read_json(record), Store()
    tracer = find_tracer(captured["tracing"]["name"], site.tools)
    spool = store.spool_folder(captured["capture"])

    def process(launch: int) -> TraceRecord:
        folder, faulty = spool / str(launch), spool / f"faulty-{launch}"
        if not folder.is_dir():
            raise WarpmillError("its raw trace is gone from the store")
        try:
            return store.add_file(*tracer.postprocess(folder, log, site.time_limits.trace))
        except WarpmillError as error:
            move_folder(folder, faulty)
            raise WarpmillError(str(error).replace(str(folder), str(faulty))) from error

    def remove(launch: int) -> None:
        for name in (str(launch), f"faulty-{launch}"):
            shutil.rmtree(spool / name, ignore_errors=True)

    records = _store_all(record, captured["launches"], threads, process, remove)
    versions = next(iter(records.values()))["facts"]["versions"]
    write_json(traces, {**captured, "tracing": captured["tracing"] | versions, "launches": records})


def _store_all(
    record: Path,
    launches: list[int],
    threads: int,
    process: Callable[[int], TraceRecord],
    remove: Callable[[int], None],
) -> dict[int, TraceRecord]:
    """A launch leaves the spool by `remove` once it is stored, or in `process` if that fails."""
    key, store = read_json(record)["capture"], Store()

    def stored(launch: int) -> TraceRecord:
        if not (trace := store.captured(key, launch)):
            try:
                trace = process(launch)
            except WarpmillError as error:
                # Then the next run traces this launch again, and no other.
                record.unlink(missing_ok=True)
                raise WarpmillError(f"launch {launch}: {error}; run again to retrace it") from error
            store.add_captured(key, launch, trace)
        remove(launch)
        done()
        return trace

    # The compiled passes, zstd and outside programs run without the interpreter's lock.
    with (
        progress(f"post-processing {record.parent.name}", len(launches)) as done,
        ThreadPoolExecutor(threads) as pool,
    ):
        return dict(zip(launches, pool.map(stored, launches), strict=True))


def convert_traces(theirs: Path, launches: Path, traces: Path) -> None:
    listed, store = read_json(theirs), Store()
    # A capture of their own, which is where `warpmill pack` looks for a workload's traces.
    key, records = hash_value([listed["capture"], "converted"]), {}
    for launch, trace in listed["launches"].items():
        if not (record := store.captured(key, launch)):
            file = store.existing_trace(trace["digest"], trace["ending"])
            record = store.add_trace(partial(import_trace, file, scratch=store.folder))
            store.add_captured(key, launch, record)
        records[int(launch)] = record
    records = with_histories(records, read_profile(launches), store)
    write_json(traces, {**listed, "capture": key, "launches": records})
