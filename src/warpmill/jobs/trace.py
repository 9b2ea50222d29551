"""Tracing the planned launches that the store does not have yet."""

import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.hashes import source_hash
from warpmill._core.log import logger
from warpmill._core.plurals import plural
from warpmill.jobs.build import program_on_gpu
from warpmill.models.config import Site
from warpmill.models.requests import Program, TraceRequest
from warpmill.profiling import read_profile
from warpmill.sampling import Plan
from warpmill.store import Store
from warpmill.tracing import build as tool
from warpmill.tracing.capture import Outcome, capture, report_gap
from warpmill.tracing.external import find_tracer
from warpmill.tracing.external.capture import Capture
from warpmill.tracing.preflight import check_external_tracer, check_tracer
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
    job = _Tracing(request, profile, plan)
    spool = Spool(job.spool)
    ids = [launch for launch in job.unstored if launch not in spool]
    outcome, origin = Outcome(), spool.folder / "tracing.json"
    if ids:
        # The raw records of a job that was killed could fill the disk.
        for abandoned in spool.folder.glob("run-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        limit, cuda = site.time_limits.trace, site.tools.cuda
        tracer = Tracer(library, request.block_limit, limit, cuda, site.check_disk)
        folder = record.parent / "runs" / "trace"
        runs = partial(program_on_gpu, program, build, folder, site.devices)
        with runs() as command:
            check_tracer(tracer, command, log)
        _note_tracer(origin, read_json(versions))
        outcome = capture(tracer, runs, read_profile(launches), ids, spool, log)
        noted = read_json(origin)
        caveats = [*noted["caveats"], *outcome.caveats, *filter(None, [outcome.unprofiled])]
        noted |= {"first_difference": outcome.first_difference, "unprofiled": outcome.unprofiled}
        write_json(origin, noted | {"caveats": list(dict.fromkeys(caveats))})
    facts = read_json(origin if origin.exists() else versions)
    if facts.get("unprofiled") and not request.allow_partial:
        raise WarpmillError(
            f"{record.parent.name}: {facts['unprofiled']}. nsys can lose workers that are forked "
            "or killed: have the program spawn and join them, or profile it again (--fresh, or "
            "--forcerun profile_workload). With allow_partial, the estimate leaves them out"
        )
    job.conclude(ids, outcome, facts, record, log)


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
    """With the tracer of another simulator."""
    job, name = _Tracing(request, profile, plan), request.tracer["name"]
    ids = [launch for launch in job.unstored if not (job.spool / str(launch)).is_dir()]
    outcome = Outcome()
    if ids:
        runs, table = record.parent / "runs", read_profile(launches)
        external = Capture(
            find_tracer(name, site.tools),
            partial(program_on_gpu, program, build, runs / f"trace-{name}", site.devices),
            job.spool,
            runs / f"output-{name}",
            log,
            site.time_limits.trace,
            site.tools.cuda,
            program.environment,
            site.check_disk,
        )
        check_external_tracer(external)
        outcome = external.trace(table, ids)
        if unseen := outcome.unseen:
            logger.info(
                f"{external.tracer.title} passed over {len(unseen):,} of the profile's "
                f"{plural(len(table))} ({table.time_share(unseen):.2%} of GPU time)"
            )
    facts = {**request.tracer, "runs": outcome.runs, "first_difference": outcome.first_difference}
    job.conclude(ids, outcome, facts, record, log)


class _Tracing:
    """What is the same whichever tracer runs: the launches to trace, and the record of them."""

    def __init__(self, request: TraceRequest, profile: Path, plan: Path) -> None:
        store = Store()
        self._request, self._plan = request, Plan.read(plan)
        self._report_hash = read_json(profile)["report_hash"]
        self._key = request.capture_key(self._report_hash)
        self.spool = store.spool_folder(self._key)
        self.unstored = [i for i in self._plan.traced if not store.captured(self._key, i)]

    def conclude(
        self, ids: list[int], outcome: Outcome, facts: Mapping[str, object], record: Path, log: Path
    ) -> None:
        """Raise, if more of `ids` are missing than the target can do without."""
        planned, missing = self._plan.traced, outcome.missing
        if missing:
            share = self._plan.extended(len(planned)).time_share
            few_absent = outcome.absent if share(outcome.absent) <= _MOST_ABSENT else set()
            is_excused = missing.keys() <= outcome.untraceable | few_absent
            tolerated = (self._request.allow_partial or is_excused) and len(missing) < len(planned)
            report_gap(missing, share(missing), log, tolerated)
        logger.info(
            f"{record.parent.name}: traced {plural(len(ids) - len(missing))}; "
            f"{plural(len(planned) - len(ids), 'was', 'were')} in the store"
        )
        write_json(
            record,
            {
                "capture": self._key,
                "report_hash": self._report_hash,
                "workload_hash": self._request.workload_hash,
                "tracing": facts,
                "launches": [launch for launch in planned if launch not in missing],
                "missing": missing,
            },
        )


def _note_tracer(origin: Path, versions: dict[str, object]) -> None:
    """A new tracer keeps what older ones traced, so provenance must name those too."""
    known = read_json(origin) if origin.exists() else {}
    tracers = [*known.get("earlier", []), {key: known.get(key) for key in versions}]
    earlier = [each for each in tracers if known and each != versions]
    kept = {"caveats": known.get("caveats", []), **({"earlier": earlier} if earlier else {})}
    write_json(origin, versions | kept)
