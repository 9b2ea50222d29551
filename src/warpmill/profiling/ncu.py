"""Running Nsight Compute for hardware counters."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import MAX_DATA_BYTES, log_lines, read_text
from warpmill._core.processes import Command, CommandFailedError, run
from warpmill._core.tools import find_profiler
from warpmill.profiling.counters import tidy_counters
from warpmill.profiling.runner import Profiling, scratch_beside

OPTIONS = (
    # The default would change the clocks of a GPU that others may share.
    *("--clock-control", "none"),
    *("--target-processes", "all"),
    # Or else it would miss the launches after a cudaProfilerStop, which nsys has.
    "--disable-profiler-start-stop",
    *("--csv", "--page", "raw"),
    *("--print-units", "base"),
    *("--print-kernel-base", "mangled"),
)
_METRIC = re.compile(r"\w+__\w+(\.\w+)*", re.ASCII)
# ncu computes these itself, and lists them apart from the GPU's counters.
_NOT_COUNTERS = ("launch__", "device__", "profiler__", "derived__", "sass__", "numa__", "nvlink__")
_QUERY = ("--query-metrics-mode", "suffix", "--devices", "0")
_QUERY_SECONDS = 300
NO_PERMISSION = (
    "may not read the GPU's counters (ERR_NVGPUCTRPERM): run it as root, give a container"
    " CAP_SYS_ADMIN, or load the driver with NVreg_RestrictProfilingToAdminUsers=0"
)
_EXPLANATIONS: Mapping[str, str] = {
    "ERR_NVGPUCTRPERM": f"ncu {NO_PERMISSION}",
    "driver resource was unavailable": (
        "ncu could not take the GPU's counters: another profiler, or DCGM, holds them"
    ),
    "No kernels were profiled": "ncu saw no launch to profile; did the program use the GPU?",
}


def find_ncu(configured: str | Path | None) -> Path:
    """`configured` is the config's `tools.ncu`."""
    return find_profiler("ncu", configured)


def collect(
    ncu: Path,
    command: Command,
    metrics: Sequence[str],
    csv_path: Path,
    log: Path,
    time_limit: float,
) -> None:
    """Run `command` under ncu, and write `metrics` of every launch for `read_counters`."""
    metrics = list(dict.fromkeys(metrics))
    if not metrics or not all(map(_METRIC.fullmatch, metrics)):
        raise WarpmillError(f"ncu needs metrics such as smsp__inst_executed.sum, not {metrics}")
    with scratch_beside(csv_path) as scratch:
        profiling = Profiling(ncu, command, scratch, log, time_limit)
        tidy_counters(profile(profiling, ["--metrics", ",".join(metrics)]), metrics, csv_path)


def profile(profiling: Profiling, options: Sequence[str]) -> Path:
    """Run the program under ncu with these further options, and return its raw page."""
    page = profiling.scratch / "ncu.csv"
    check = partial(_raise_from_notices, page, profiling.log)
    options = [*OPTIONS, *options, "--log-file", str(page)]
    profiling.run("ncu", options, lambda: check(program_failed=True))
    check()
    return page


def offered_metrics(
    ncu: Path, metrics: Sequence[str], environment: Mapping[str, str], scratch: Path, log: Path
) -> dict[str, list[str]]:
    """What the first visible GPU has for each name: itself, its roll-ups, or nothing."""
    counters = [name for name in metrics if not name.startswith(_NOT_COUNTERS)]
    stems = ",".join(dict.fromkeys(name.partition(".")[0] for name in counters))
    listing = scratch / "metrics.txt"
    query = [str(ncu.absolute()), *_QUERY, "--metrics", stems]
    try:
        run(Command(query, environment=environment, stdout=listing), "ncu", log, _QUERY_SECONDS)
    except CommandFailedError:
        _raise_from_notices(listing, log)
        raise
    text = read_text(listing, MAX_DATA_BYTES)
    if not (known := re.findall(r"^\w+__\w+\.[\w.]+", text, re.MULTILINE)):
        _raise_from_notices(listing, log)
        raise WarpmillError(f"ncu lists no counters for this GPU; see {log}")
    return {
        name: [name]
        if name in known or name not in counters
        else [each for each in known if "." not in name and each.rpartition(".")[0] == name]
        for name in metrics
    }


def _raise_from_notices(page: Path, log: Path, program_failed: bool = False) -> None:
    """Move ncu's notices from its table to the log, and report one that tells of a failure."""
    page.touch()
    notices = [line.strip() for line in log_lines(page) if line[0] != '"' and line.strip()]
    with log.open("a", encoding="utf-8") as stream:
        stream.writelines(f"{notice}\n" for notice in notices)
    if program_failed:
        # These only follow from the program's own failure, which has better last words.
        notices = [n for n in notices if not re.search("returned an error code|No kernels", n)]
    for sign, explanation in _EXPLANATIONS.items():
        if any(sign in notice for notice in notices):
            raise WarpmillError(f"{explanation}; see {log}")
    errors = [n.removeprefix("==ERROR==").strip(" .") for n in notices if n.startswith("==ERROR==")]
    if errors:
        # One that ends in a colon has its cause on the next line.
        cause = " ".join(errors[: 2 if errors[0].endswith(":") else 1])
        raise WarpmillError(f"ncu failed: {cause}; see {log}")
