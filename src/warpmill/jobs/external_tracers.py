"""Tracing and post-processing with the tracer of another simulator."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.hashes import hash_value
from warpmill._core.log import logger
from warpmill.jobs.build import program_on_gpu
from warpmill.models.config import Site
from warpmill.models.requests import Program, TraceRequest
from warpmill.profiling import read_profile
from warpmill.sampling import Plan
from warpmill.store import Store, TraceRecord
from warpmill.store.histories import with_histories
from warpmill.traces import import_trace
from warpmill.tracing.capture import report_gap
from warpmill.tracing.external import find_tracer
from warpmill.tracing.external.capture import Capture, Outcome
from warpmill.tracing.preflight import check_external_tracer


def trace_foreign(
    request: TraceRequest,
    program: Program,
    build: Path,
    launches: Path,
    profile: Path,
    plan: Path,
    record: Path,
    log: Path,
    site: Site,
) -> None:
    store = Store()
    name, report_hash = request.tracer["name"], read_json(profile)["report_hash"]
    key = request.capture_key(report_hash)
    spool, table = store.spool_folder(key), read_profile(launches)
    sample = Plan.from_json(read_json(plan), plan)
    planned = sample.traced
    ids = [i for i in planned if not (store.captured(key, i) or (spool / str(i)).is_dir())]

    outcome = Outcome()
    tracer = find_tracer(name, site.tools)
    if ids:
        runs = record.parent / "runs"
        capture = Capture(
            tracer,
            partial(program_on_gpu, program, build, runs / f"trace-{name}", site.devices),
            spool,
            runs / f"output-{name}",
            log,
            site.time_limits.trace,
            site.tools.cuda,
            program.environment,
            site.check_disk,
        )
        check_external_tracer(capture)
        outcome = capture.trace(table, ids)
    tolerated = request.allow_partial and len(outcome.missing) < len(planned)
    share = sample.extended(len(planned)).time_share(outcome.missing)
    report_gap(outcome.missing, share, log, tolerated)
    unseen = table.time_share(outcome.unseen)
    if outcome.unseen:
        logger.info(
            f"{tracer.title} passed over {len(outcome.unseen):,} of the profile's {len(table):,} "
            f"launches ({unseen:.2%} of GPU time)"
        )
    logger.info(
        f"{record.parent.name}: {tracer.title} traced {len(ids) - len(outcome.missing):,} "
        f"launches; {len(planned) - len(ids):,} were in the store"
    )
    write_json(
        record,
        {
            "capture": key,
            "report_hash": report_hash,
            "workload_hash": request.workload_hash,
            "tracing": {
                **request.tracer,
                "runs": outcome.runs,
                "first_difference": outcome.first_difference,
            },
            "launches": [launch for launch in planned if launch not in outcome.missing],
            "missing": outcome.missing,
        },
    )


def postprocess_foreign(record: Path, traces: Path, threads: int, log: Path, site: Site) -> None:
    captured, store = read_json(record), Store()
    tracer, key = find_tracer(captured["tracing"]["name"], site.tools), captured["capture"]

    def stored(launch: int) -> TraceRecord:
        folder = store.spool_folder(key) / str(launch)
        trace = store.captured(key, launch)
        if trace is None:
            try:
                if not folder.is_dir():
                    raise WarpmillError("its raw trace is gone from the store")
                trace = store.add_file(*tracer.postprocess(folder, log, site.time_limits.trace))
            except WarpmillError as error:
                # Then the next run traces this launch again, and no other.
                faulty = folder.with_name(f"faulty-{launch}")
                shutil.rmtree(faulty, ignore_errors=True)
                if folder.is_dir():
                    folder.rename(faulty)
                record.unlink(missing_ok=True)
                cause = str(error).replace(str(folder), str(faulty))
                raise WarpmillError(f"launch {launch}: {cause}; run again to retrace it") from error
            store.add_captured(key, launch, trace)
        for spent in (folder, folder.with_name(f"faulty-{launch}")):
            shutil.rmtree(spent, ignore_errors=True)
        return trace

    with ThreadPoolExecutor(threads) as pool:
        records = dict(
            zip(captured["launches"], pool.map(stored, captured["launches"]), strict=True)
        )
    versions = next(iter(records.values()))["facts"]["versions"]
    write_json(traces, {**captured, "tracing": captured["tracing"] | versions, "launches": records})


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
