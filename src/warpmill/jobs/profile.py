"""Profiling a workload, and exporting its launches."""

import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.hashes import hash_file
from warpmill._core.log import logger, progress
from warpmill._core.privacy import shown
from warpmill._core.processes import Command
from warpmill.jobs.build import CACHES, program_on_gpu
from warpmill.models.config import Site
from warpmill.models.requests import Program
from warpmill.profiling import nsys
from warpmill.profiling.assembly import NoLaunchesError
from warpmill.profiling.compiler_caches import cached_files
from warpmill.profiling.no_kernels import by_log
from warpmill.profiling.python_hook.warpmill_marks import MARKS, TORCH_NOTE
from warpmill.profiling.runner import python_libraries
from warpmill.profiling.wall_times import PROFILE, timed
from warpmill.study.paths import MARKED

# In the file of libraries: what the profile job tells the export about how it went.
_NOTES = "(notes)"
# By how much two runs of the same launches may differ in GPU time.
_NOISE = 0.02


def profile_workload(
    program: Program, build: Path, report: Path, libraries: Path, log: Path, site: Site
) -> None:
    profiler, limit = nsys.find_nsys(site.tools.nsys), site.time_limits.profile
    folder = report.parent / "runs" / PROFILE
    notes: dict[str, Any] = {}
    torch_note, deadline = folder.with_name("imports-torch").absolute(), time.monotonic() + limit
    torch_note.unlink(missing_ok=True)

    def run(options: Sequence[str]) -> tuple[Command, bool]:
        """Also says whether the program compiled or tuned anything."""
        with (
            program_on_gpu(program, build, folder, site.devices) as command,
            progress(f"profiling {report.parent.name}"),
            timed(folder),
        ):
            before = cached_files(command)
            noting = _with_variable(command, TORCH_NOTE, str(torch_note))
            nsys.profile(profiler, noting, report, log, limit, options)
        return command, not cached_files(command) <= before

    def run_until_warm(options: Sequence[str]) -> Command:
        shutil.rmtree(folder.with_name(CACHES), ignore_errors=True)
        folder.with_name(CACHES).mkdir(parents=True, exist_ok=True)
        command, has_compiled = run(options)
        if has_compiled:
            logger.info(f"{report.parent.name} compiled or tuned its kernels; profiling it again")
            with suppress(NoLaunchesError):
                notes["cold_ns"] = nsys.read_report(profiler, report, log, limit).facts["busy_ns"]
            run(options)
        return command

    options = list(program.nsys_options)
    try:
        command = run_until_warm(options)
    except nsys.LostEventsError:
        # nsys 2025.3 cannot read the NVTX ranges of JAX.
        logger.info(f"nsys lost events of {report.parent.name}; profiling it again without NVTX")
        options = [*(each for each in options if not each.startswith("--trace=")), "--trace=cuda"]
        command, notes["without_nvtx"] = run_until_warm(options), True
    has_nvtx = all("nvtx" in each for each in options if each.startswith("--trace="))
    if torch_note.exists() and has_nvtx:
        try:
            _mark(program, build, report, log, site, deadline - time.monotonic())
        except WarpmillError as error:
            logger.info(f"warning: {report.parent.name} gets no marks: {error}")
            notes["without_marks"] = True
    write_json(libraries, python_libraries(command, log) | {_NOTES: notes})


def _mark(program: Program, build: Path, report: Path, log: Path, site: Site, limit: float) -> None:
    """In a run of its own, since marks slow the host and so would change the profile's times."""
    profiler, folder = nsys.find_nsys(site.tools.nsys), report.parent / "runs" / "marks"
    with (
        program_on_gpu(program, build, folder, site.devices) as command,
        progress(f"marking the operators of {report.parent.name}"),
    ):
        marking, marked = _with_variable(command, MARKS, "1"), report.with_name(MARKED)
        own_log = log.with_name("marks.log")
        nsys.profile(profiler, marking, marked, own_log, max(limit, 1), program.nsys_options)


def _with_variable(command: Command, name: str, value: str) -> Command:
    return replace(command, environment={**command.environment, name: value})


def export_profile(
    program: Program,
    report: Path,
    libraries: Path,
    launches: Path,
    profile: Path,
    log: Path,
    site: Site,
) -> None:
    profiler, limit = nsys.find_nsys(site.tools.nsys), site.time_limits.profile
    with (
        progress(f"exporting the profile of {report.parent.name}"),
        by_log(log.with_name("profile.log")),
    ):
        facts = nsys.export(profiler, report, launches, log, limit, report.with_name(MARKED))
    if program.nsys_options:
        facts["nsys_options"] = shown(program.nsys_options)
    versions = read_json(libraries)
    if caveats := list(_caveats(facts | versions.pop(_NOTES, {}))):
        facts["caveats"] = caveats
    origin = {"source": "live", "report_hash": hash_file(report), "libraries": versions}
    write_json(profile, {**origin, **facts})


def _caveats(facts: Mapping[str, Any]) -> Iterator[str]:
    tuning_ns = facts.get("tuning_ns", 0)
    if (extra_ns := facts.get("cold_ns", 0) - facts["busy_ns"]) > _NOISE * facts["busy_ns"]:
        tuning_ns += extra_ns
    if tuning_ns:
        yield f"autotuning took {tuning_ns / 1e6:,.2f} ms of GPU time, which is left out"
    if facts.get("without_nvtx"):
        yield "the profile has no NVTX ranges, because this nsys could not read the program's"
    if facts.get("without_marks"):
        yield "launches have no operators or modules, since the run that marks them failed"
    if share := facts.get("unmarked_time_share"):
        yield (
            f"launches with {share:.1%} of the GPU time have no operator or module, since the "
            "program launched otherwise in the run that marks them"
        )
