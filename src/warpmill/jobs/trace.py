"""Tracing the planned launches that the store does not have yet."""

import shutil
from pathlib import Path

from warpmill._core.files import read_json, write_json
from warpmill._core.hashes import source_hash
from warpmill._core.log import logger
from warpmill.jobs.build import program_on_gpu
from warpmill.models.config import Site
from warpmill.models.requests import Program, TraceRequest
from warpmill.profiling import read_profile
from warpmill.sampling import Plan
from warpmill.store import Store
from warpmill.tracing import build as tool
from warpmill.tracing.capture import Outcome, capture, report_gap
from warpmill.tracing.preflight import check_tracer
from warpmill.tracing.spool import Spool
from warpmill.tracing.traced_run import Tracer

# A traced run that lacks more of the profile's time than this is another workload.
_MOST_ABSENT = 0.05


def build_tracer(library: Path, versions: Path, log: Path, site: Site) -> None:
    tools = site.tools
    built_with = tool.build_tracer(Path(tools.nvbit or ""), tools.cuda, library, log)
    write_json(versions, {**built_with, "source_hash": source_hash("tracing/nvbit")})


def trace_launches(
    request: TraceRequest,
    program: Program,
    build: Path,
    library: Path,
    versions: Path,
    launches: Path,
    profile: Path,
    plan: Path,
    record: Path,
    log: Path,
    site: Site,
) -> None:
    store = Store()
    report_hash = read_json(profile)["report_hash"]
    key = request.capture_key(report_hash)
    spool = Spool(store.spool_folder(key))
    sample = Plan.from_json(read_json(plan), plan)
    planned = sample.traced
    ids = [launch for launch in planned if not (store.captured(key, launch) or launch in spool)]

    outcome, origin = Outcome(), spool.folder / "tracing.json"
    if ids:
        # The raw records of a job that was killed could fill the disk.
        for abandoned in spool.folder.glob("run-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        table = read_profile(launches)
        tracer = Tracer(
            library,
            request.block_limit,
            site.time_limits.trace,
            site.tools.cuda,
            site.check_disk,
        )
        with program_on_gpu(
            program, build, record.parent / "runs" / "trace", site.devices
        ) as command:
            check_tracer(tracer, command, log)
            _note_tracer(origin, read_json(versions))
            outcome = capture(tracer, command, table, ids, spool, log)
        noted = read_json(origin)
        caveats = list(dict.fromkeys(noted["caveats"] + outcome.caveats))
        write_json(
            origin, noted | {"first_difference": outcome.first_difference, "caveats": caveats}
        )
        share = sample.extended(len(planned)).time_share
        excused = outcome.untraceable | (
            outcome.absent if share(outcome.absent) <= _MOST_ABSENT else set()
        )
        tolerated = request.allow_partial or outcome.missing.keys() <= excused
        is_any_left = len(outcome.missing) < len(planned)
        report_gap(outcome.missing, share(outcome.missing), log, tolerated and is_any_left)
    logger.info(
        f"{record.parent.name}: traced {len(ids) - len(outcome.missing):,} launches; "
        f"{len(planned) - len(ids):,} were in the store"
    )
    write_json(
        record,
        {
            "capture": key,
            "report_hash": report_hash,
            "workload_hash": request.workload_hash,
            "tracing": read_json(origin if origin.exists() else versions),
            "launches": [launch for launch in planned if launch not in outcome.missing],
            "missing": outcome.missing,
        },
    )


def _note_tracer(origin: Path, versions: dict[str, object]) -> None:
    """A new tracer keeps what older ones traced, so provenance must name those too."""
    known = read_json(origin) if origin.exists() else {}
    tracers = [*known.get("earlier", []), {key: known.get(key) for key in versions}]
    earlier = [each for each in tracers if known and each != versions]
    kept = {"caveats": known.get("caveats", []), **({"earlier": earlier} if earlier else {})}
    write_json(origin, versions | kept)
