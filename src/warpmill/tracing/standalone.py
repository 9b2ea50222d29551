"""Tracing outside the workflow, straight into a folder of .wmt files."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from warpmill._core.files import replacing
from warpmill._core.processes import Command
from warpmill.models.config import Config
from warpmill.profiling.table import LaunchTable
from warpmill.tracing.build import build_tracer
from warpmill.tracing.capture import capture, report_gap
from warpmill.tracing.injection import in_place
from warpmill.tracing.packing import usable_threads
from warpmill.tracing.postprocess import postprocess
from warpmill.tracing.preflight import check_tracer
from warpmill.tracing.spool import Spool
from warpmill.tracing.traced_run import Tracer


def trace_into(
    folder: Path, command: Command, table: LaunchTable, ids: Sequence[int], nvbit: Path
) -> list[Path]:
    """Write `kernel-<id>.wmt` for each of these launches of the whole profile `table`."""
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "trace.log"
    paths = {launch: folder / f"kernel-{launch}.wmt" for launch in sorted(set(ids))}
    defaults = Config()
    with tempfile.TemporaryDirectory(prefix=".tracing-", dir=folder) as scratch:
        library, spool = Path(scratch) / "tracer.so", Spool(Path(scratch) / "spool")
        build_tracer(nvbit, None, library, log)
        tracer = Tracer(library, defaults.tracing.block_limit, defaults.time_limits.trace)
        check_tracer(tracer, command, log)
        missing = capture(tracer, in_place(command), table, list(paths), spool, log).missing
        for launch in paths.keys() - missing.keys():
            with replacing(paths[launch]) as draft, draft.open("wb") as stream:
                postprocess(spool, launch, stream, usable_threads())
            spool.remove(launch)
    report_gap(missing, table.time_share(missing), log)
    return list(paths.values())
