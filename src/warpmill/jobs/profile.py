"""Profiling a workload, and exporting its launches."""

from pathlib import Path

from warpmill._core.files import read_json, write_json
from warpmill._core.hashes import hash_file
from warpmill._core.log import progress
from warpmill._core.privacy import shown
from warpmill.jobs.build import program_on_gpu
from warpmill.models.config import Site
from warpmill.models.requests import Program
from warpmill.profiling import nsys
from warpmill.profiling.no_kernels import by_log
from warpmill.profiling.runner import python_libraries
from warpmill.profiling.wall_times import PROFILE, timed


def profile_workload(
    program: Program, build: Path, report: Path, libraries: Path, log: Path, site: Site
) -> None:
    profiler = nsys.find_nsys(site.tools.nsys)
    folder = report.parent / "runs" / PROFILE
    with (
        program_on_gpu(program, build, folder, site.devices) as command,
        progress(f"profiling {report.parent.name}"),
        timed(folder),
    ):
        nsys.profile(profiler, command, report, log, site.time_limits.profile, program.nsys_options)
    write_json(libraries, python_libraries(command, log))


def export_profile(
    program: Program,
    report: Path,
    libraries: Path,
    launches: Path,
    profile: Path,
    log: Path,
    site: Site,
) -> None:
    profiler = nsys.find_nsys(site.tools.nsys)
    with (
        progress(f"exporting the profile of {report.parent.name}"),
        by_log(log.with_name("profile.log")),
    ):
        facts = nsys.export(profiler, report, launches, log, site.time_limits.profile)
    if program.nsys_options:
        facts["nsys_options"] = shown(program.nsys_options)
    origin = {"source": "live", "report_hash": hash_file(report), "libraries": read_json(libraries)}
    write_json(profile, {**origin, **facts})
