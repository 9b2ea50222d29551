"""Collecting what the baseline sampling methods need beyond the profile, and what that costs."""

import sys
import tempfile
from pathlib import Path

from warpmill._core import processes
from warpmill._core.log import progress
from warpmill.jobs.build import program_on_gpu
from warpmill.models.config import Site
from warpmill.models.requests import Program
from warpmill.profiling import ncu, read_profile
from warpmill.profiling.wall_times import COUNTERS, PLAIN, VECTORS, gather_wall_times, timed
from warpmill.sampling import BASIC_BLOCKS, METHODS, features_needed
from warpmill.tracing.basic_blocks import counted_vector, write_vectors
from warpmill.tracing.capture import capture, report_gap
from warpmill.tracing.injection import in_place
from warpmill.tracing.preflight import check_tracer
from warpmill.tracing.spool import Spool
from warpmill.tracing.traced_run import Tracer


def collect_counters(program: Program, build: Path, counters: Path, log: Path, site: Site) -> None:
    """One pass serves every method, as ncu takes far longer than anything else here."""
    metrics = sorted({name for each in METHODS for name in features_needed(each)} - {BASIC_BLOCKS})
    profiler = ncu.find_ncu(site.tools.ncu)
    folder = counters.parent / "runs" / COUNTERS
    with (
        program_on_gpu(program, build, folder, site.devices) as command,
        progress(f"collecting the counters of {counters.parent.name}"),
        timed(folder),
    ):
        ncu.collect(profiler, command, metrics, counters, log, site.time_limits.trace)


def count_basic_blocks(
    program: Program,
    build: Path,
    library: Path,
    launches: Path,
    vectors: Path,
    log: Path,
    site: Site,
) -> None:
    table = read_profile(launches)
    ids = table.ids.tolist()
    counter = Tracer(library, sys.maxsize, site.time_limits.trace, site.tools.cuda, count_only=True)
    folder = vectors.parent / "runs" / VECTORS
    with (
        tempfile.TemporaryDirectory(prefix=".counting-", dir=vectors.parent) as scratch,
        program_on_gpu(program, build, folder, site.devices) as command,
    ):
        check_tracer(counter, command, log)
        spool = Spool(Path(scratch))
        # Neither the wait for a GPU nor the copy of the build belongs in its time.
        with timed(folder):
            missing = capture(counter, in_place(command), table, ids, spool, log).missing
        report_gap(missing, table.time_share(missing), log)
        write_vectors(vectors, [counted_vector(spool, launch) for launch in ids])


def time_workload(program: Program, build: Path, times: Path, log: Path, site: Site) -> None:
    folder = times.parent / "runs" / PLAIN
    with (
        program_on_gpu(program, build, folder, site.devices) as command,
        progress(f"timing {times.parent.name}"),
        timed(folder),
    ):
        processes.run(command, str(command), log, site.time_limits.profile)
    gather_wall_times(folder.parent, times)
