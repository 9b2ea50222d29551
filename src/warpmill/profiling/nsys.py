"""Running Nsight Systems."""

import os
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError
from warpmill._core.files import replacing
from warpmill._core.log import logger
from warpmill._core.processes import Command, CommandFailedError, run
from warpmill._core.tools import find_profiler
from warpmill.profiling.assembly import Profile, no_launches, say_gaps
from warpmill.profiling.database import read_database
from warpmill.profiling.no_kernels import note_environment
from warpmill.profiling.replay import write_beside
from warpmill.profiling.runner import scratch_beside, sheltered
from warpmill.profiling.twins import with_marks

PROFILE_OPTIONS = (
    "--trace=cuda,nvtx",
    "--cuda-graph-trace=node",
    # nsys follows other child processes unasked.
    "--trace-fork-before-exec=true",
    "--sample=none",
    "--cpuctxsw=none",
    # A daemon that the program leaves behind must not hold the profile open.
    "--wait=primary",
)
_SHUTDOWN_SECONDS = 10
_HELP_SECONDS = 60
_HEADER_BYTES = 4096
_PYTHON_HOOK = Path(__file__).with_name("python_hook")


class LostEventsError(WarpmillError):
    """The report lacks an unknown part of the run."""


def find_nsys(configured: str | Path | None) -> Path:
    """`configured` is the config's `tools.nsys`."""
    return find_profiler("nsys", configured)


def profile(
    nsys: Path,
    command: Command,
    report: Path,
    log: Path,
    time_limit: float,
    options: Sequence[str] = (),
) -> None:
    """Run `command` under nsys. `report` appears only if the program ends well.

    `options` replace warpmill's own of the same name.
    """
    replaced = {option.partition("=")[0] for option in options}
    usual = [option for option in PROFILE_OPTIONS if option.partition("=")[0] not in replaced]
    with scratch_beside(report) as scratch:
        draft, progress = scratch / "report.nsys-rep", scratch / "progress"
        session = f"warpmill-{secrets.token_hex(8)}"
        places = [f"--session-new={session}", "--output=" + str(draft).replace("%", "%%")]
        with sheltered(command, scratch, log) as program:
            note_environment(command, log)
            arguments = [nsys.absolute(), "profile", *usual, *places, *options, *program]
            # nsys's progress is kept apart, so that the log's last words are the program's.
            profiled = Command(arguments, command.folder, _hooked(command), stdout=progress)
            try:
                run(profiled, f"{command}, run under nsys,", log, time_limit)
            except BaseException:
                _shut_down(nsys, session, scratch)
                raise
            finally:
                _append(progress, log)
        if draft.is_file() and any(scratch.glob("*.qdstrm")):
            raise LostEventsError(f"nsys could not read all that it recorded; see {log}")
        if draft.is_file():
            draft.replace(report)
        elif any(scratch.glob("*.qdstrm")) or b".qdstrm" in progress.read_bytes():
            raise WarpmillError(
                "nsys left a .qdstrm and no report: its importer did not run, most often for want"
                f" of libdw.so.1 (libdw1 in Debian, elfutils in conda-forge); see {log}"
            )
        else:
            raise WarpmillError(f"nsys wrote no report for {command}; see {log}")


def _hooked(command: Command) -> dict[str, str]:
    own = command.environment.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
    path = os.pathsep.join(filter(None, [str(_PYTHON_HOOK), own]))
    return {**command.environment, "PYTHONPATH": path}


def _shut_down(nsys: Path, session: str, scratch: Path) -> None:
    """A session has a daemon, which stays when nsys is killed."""
    command = Command([nsys.absolute(), "shutdown", f"--session={session}", "--kill=sigkill"])
    with suppress(CommandFailedError):  # it has mostly ended by itself
        run(command, "nsys shutdown", scratch / "shutdown.log", _SHUTDOWN_SECONDS)


def _append(progress: Path, log: Path) -> None:
    if progress.exists():
        with log.open("ab") as stream:
            # Of a progress bar, only its last state.
            stream.writelines(
                line.rpartition(b"\r")[2] + b"\n" for line in progress.read_bytes().split(b"\n")
            )


def to_database(nsys: Path, report: Path, scratch: Path, log: Path, time_limit: float) -> Path:
    """Export `report` afresh into `scratch`: an old export beside it may be of another run."""
    if not report.is_file():
        raise WarpmillError(f"{report}: no such file")
    # nsys goes by the ending of a name.
    (scratch / "report.nsys-rep").symlink_to(report.absolute())
    database = scratch / "report.sqlite"
    options = [
        "--type=sqlite",
        "--quiet=true",
        *_payload_options(nsys, scratch),
        "--force-overwrite=true",
        f"--output={database.name}",
    ]
    command = Command([nsys.absolute(), "export", *options, "report.nsys-rep"], scratch)
    what = f"{report}: nsys export"
    run(command, what, log, time_limit)
    if not database.is_file():
        raise CommandFailedError(what, "wrote nothing", log)
    return database


def _payload_options(nsys: Path, scratch: Path) -> list[str]:
    """For the sizes of NCCL's calls. An old nsys lacks the option, and would refuse it."""
    text = scratch / "help"
    with suppress(CommandFailedError):
        command = Command([nsys.absolute(), "export", "--help"], scratch, stdout=text)
        run(command, "nsys export --help", scratch / "help.log", _HELP_SECONDS)
        if b"--include-json" in text.read_bytes():
            return ["--include-json=true"]
    return []


def read_report(
    nsys: Path, report: Path, log: Path, time_limit: float, with_dependences: bool = False
) -> Profile:
    with scratch_beside(log) as scratch:
        database = to_database(nsys, report, scratch, log, time_limit)
        return read_database(database, report, with_dependences)


def write_stats(
    nsys: Path, report: Path, csv_paths: Mapping[str, Path], log: Path, time_limit: float
) -> None:
    """Write reports of `nsys stats`, such as cuda_kern_exec_trace, each to its path."""
    with scratch_beside(log) as scratch:
        database = to_database(nsys, report, scratch, log, time_limit)
        # The reports leave these out with no sign of it.
        say_gaps(report, read_database(database, report).gaps)
        for name, path in csv_paths.items():
            options = ["--quiet", "--format=csv", f"--report={name}"]
            with replacing(path) as draft:
                command = Command(
                    [nsys.absolute(), "stats", *options, database.name], scratch, stdout=draft
                )
                run(command, f"{report}: nsys stats", log, time_limit)
                with draft.open("rb") as stream:
                    # With no kernels, nsys still ends well.
                    if b"Name" not in stream.read(_HEADER_BYTES):
                        raise no_launches(report)


def export(
    nsys: Path,
    report: Path,
    csv_path: Path,
    log: Path,
    time_limit: float,
    marked: Path | None = None,
) -> dict[str, Any]:
    """Write the launches of `report` as warpmill's CSV, and return facts for provenance.

    `marked`, if it exists, is the report of another run, which has the launches' marks.
    """
    # Imported late: the profile stage needs no pandas.
    from warpmill.profiling.launch_csv import write_launch_table

    exported = read_report(nsys, report, log, time_limit, with_dependences=True)
    table, facts = exported.table, exported.facts
    if marked and marked.exists():
        try:
            twins = read_report(nsys, marked, log, time_limit).table
            table, facts["unmarked_time_share"] = with_marks(table, twins)
        except WarpmillError as error:
            logger.info(f"warning: the launches get no marks: {error}")
            facts["without_marks"] = True
    write_launch_table(table, csv_path)
    write_beside(csv_path, exported.dependences)
    return facts
