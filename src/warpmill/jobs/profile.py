"""Profiling a workload, and exporting its launches."""

from pathlib import Path

from warpmill._core.files import read_json, write_json
from warpmill._core.hashes import hash_file
from warpmill._core.log import progress
from warpmill.jobs import site_config
from warpmill.jobs.build import program_on_gpu
from warpmill.profiling import nsys
from warpmill.profiling.no_kernels import by_log
from warpmill.profiling.runner import python_libraries
from warpmill.profiling.wall_times import PROFILE, timed


def profile_workload(request: Path, build: Path, report: Path, libraries: Path, log: Path) -> None:
    config = site_config()
    profiler = nsys.find_nsys(config.tools.nsys)
    folder = report.parent / "runs" / PROFILE
    with (
        program_on_gpu(request, build, folder) as command,
        progress(f"profiling {report.parent.name}"),
        timed(folder),
    ):
        nsys.profile(profiler, command, report, log, config.time_limits.profile)
    write_json(libraries, python_libraries(command, log))


def export_profile(report: Path, libraries: Path, launches: Path, profile: Path, log: Path) -> None:
    config = site_config()
    profiler = nsys.find_nsys(config.tools.nsys)
    with (
        progress(f"exporting the profile of {report.parent.name}"),
        by_log(log.with_name("profile.log")),
    ):
        facts = nsys.export(profiler, report, launches, log, config.time_limits.profile)
    origin = {"source": "live", "report_hash": hash_file(report), "libraries": read_json(libraries)}
    write_json(profile, {**origin, **facts})
