"""The runs of a program that each profiler needs for one measurement of some launches."""

import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from warpmill._core.devices import VISIBLE
from warpmill._core.errors import WarpmillError
from warpmill._core.tools import find_profiler
from warpmill.models.config import Hardware, Tools
from warpmill.profiling import ncu, nsys, nvprof, read_profile
from warpmill.profiling.counters import Counted, read_raw_page
from warpmill.profiling.database import read_database
from warpmill.profiling.no_kernels import by_log
from warpmill.profiling.runner import Profiling
from warpmill.profiling.table import Integers, LaunchTable
from warpmill.study import paths
from warpmill.study.apps.workloads import Workload
from warpmill.study.hardware.launches import chosen_launches, filters_for
from warpmill.study.hardware.metrics import CYCLES, DURATION, NVPROF_CYCLES, spelled_out


class ProfilerRun(NamedTuple):
    options: Sequence[str]  # all but where the profiler writes
    measure: Callable[[Profiling], Counted]
    rows: Integers | None = None  # the launches that the profiler will see, if not all


def find_program(settings: Hardware, tools: Tools) -> Path:
    if settings.profiler != "nvprof":
        return find_profiler(settings.profiler, getattr(tools, settings.profiler))
    name = tools.nvprof or "nvprof"
    if found := shutil.which(name):
        return Path(found).absolute()
    raise WarpmillError(
        f"{name} was not found; CUDA 12 is the last to have nvprof. Put it on PATH, or name the "
        "program as tools.nvprof in the config"
    )


def asked_for(settings: Hardware) -> list[str]:
    """The metrics and events by name."""
    if settings.profiler == "nsys":
        return [DURATION, CYCLES]
    metrics = spelled_out(settings.profiler, settings.metrics)
    if settings.profiler == "ncu":
        return metrics
    return [name for name in (DURATION, *_events(settings), *metrics) if name != "all"]


def _whole_runs(settings: Hardware) -> list[ProfilerRun]:
    """nsys and nvprof see every launch."""
    if settings.profiler == "nsys":
        return [ProfilerRun(["profile", *nsys.PROFILE_OPTIONS], _by_nsys)]
    counters = ["--events", ",".join(_events(settings))]
    if named := spelled_out("nvprof", settings.metrics):
        counters += ["--metrics", "all" if "all" in named else ",".join(named)]
    # Counting slows kernels down, so their times take a run of their own.
    return [
        ProfilerRun([*nvprof.OPTIONS, *options], partial(_by_nvprof, options))
        for options in ([], counters)
    ]


def plan_runs(
    settings: Hardware, metrics: Sequence[str], table: LaunchTable, wanted: Integers
) -> list[ProfilerRun]:
    if settings.profiler != "ncu":
        return _whole_runs(settings)
    runs = []
    for each in filters_for(table, wanted, settings.spare_launches):
        options = [*_ncu_options(settings, metrics), *each.options()]
        if each.rows[-1] < len(table) - 1 and not table.process.any():
            options += ["--launch-count", str(len(each.rows)), "--kill", "yes"]
        measure = partial(_by_ncu, options, metrics)
        runs.append(ProfilerRun([*ncu.OPTIONS, *options], measure, each.rows))
    return runs


def _ncu_options(settings: Hardware, metrics: Sequence[str]) -> list[str]:
    flushed = "all" if settings.caches == "cold" else "none"
    return ["--cache-control", flushed, "--metrics", ",".join(metrics)]


def _events(settings: Hardware) -> list[str]:
    events = list(dict.fromkeys([NVPROF_CYCLES, *settings.events]))
    return ["all"] if "all" in events else events


def _by_ncu(options: Sequence[str], metrics: Sequence[str], profiling: Profiling) -> Counted:
    return read_raw_page(ncu.profile(profiling, options), metrics)


def _by_nvprof(options: Sequence[str], profiling: Profiling) -> Counted:
    trace = nvprof.profile(profiling, options)
    return nvprof.read_counts(trace) if options else nvprof.read_times(trace, DURATION)


def _by_nsys(profiling: Profiling) -> Counted:
    program, command, scratch, log, seconds = profiling
    report = scratch / "run.nsys-rep"
    nsys.profile(program, command, report, log, seconds)
    database = nsys.to_database(program, report, scratch, log, seconds)
    with by_log(log):
        profile = read_database(database, log)
    table = profile.table
    values = {DURATION: table.duration_ns.astype(float)}
    if profile.hertz:  # nsys counts no cycles
        places = zip(table.process.tolist(), table.device.tolist(), strict=True)
        rates = np.array([profile.hertz.get(place, np.nan) for place in places])
        values[CYCLES] = values[DURATION] * rates / 1e9
    return Counted(table, profile.facts["gpus"], values, {DURATION: "ns", CYCLES: "cycle"})


def commands(settings: Hardware, tools: Tools, workload: Workload) -> Iterator[str]:
    """A comment, then a line for each run of one repeat, less where the profiler writes."""
    assert workload.program
    command = workload.program.invocation.command(Path(), workload.program.environment)
    environment = {**({VISIBLE: settings.device} if settings.device else {}), **command.environment}
    start = [f"{name}={shlex.quote(value)}" for name, value in environment.items()]
    start.append(shlex.quote(getattr(tools, settings.profiler) or settings.profiler))
    end = [str(command), *([f"< {shlex.quote(str(command.stdin))}"] if command.stdin else [])]

    options, remark = _options(settings, workload)
    yield (
        f"# {workload.name}, in a copy of its build; repeats: {settings.repeats}, each within "
        f"{settings.time_limit:g} s{remark}"
    )
    yield from (" ".join([*start, shlex.join(each), *end]) for each in options)


def _options(settings: Hardware, workload: Workload) -> tuple[list[list[str]], str]:
    launches, plan = (Path(p.format(workload=workload.name)) for p in (paths.LAUNCHES, paths.PLAN))
    is_sampled, metrics = settings.launches == "sampled", asked_for(settings)
    if settings.profiler != "ncu":
        return [list(run.options) for run in _whole_runs(settings)], ""
    if not launches.exists() or (is_sampled and not plan.exists()):
        options = [*ncu.OPTIONS, *_ncu_options(settings, metrics), "--kernel-id", "FILTER"]
        return [options], "; a run for each FILTER, which `snakemake sample` determines"
    table = read_profile(launches)
    wanted = chosen_launches(settings, table, workload.region, plan if is_sampled else None)
    return [list(run.options) for run in plan_runs(settings, metrics, table, wanted)], ""
