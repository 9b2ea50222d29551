"""`warpmill kernel-sample`: a stand-in for the kernel_sample.py of MacSim's tracer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.invocations import parse_arguments
from warpmill._core.log import logger
from warpmill._core.plurals import plural
from warpmill._core.processes import Command
from warpmill.profiling import LaunchTable, describe_profile, nsys, read_profile
from warpmill.profiling.no_kernels import by_log
from warpmill.sampling import Plan, check_settings, sample
from warpmill.study.config import load_config
from warpmill.tracing.external.macsim import counted_launches, write_sample_file

_PERCENT = click.FloatRange(0, 100, min_open=True, max_open=True)
_FOLDER = click.Path(file_okay=False, path_type=Path)


@dataclass(frozen=True)
class _Run:
    """The program, and the files that are named after it."""

    name: str
    cmd: str | None
    device_id: str | None
    time_limit: float

    def file(self, ending: str) -> Path:
        return Path(self.name + ending)

    def program(self, purpose: str) -> Command:
        invocation = parse_arguments(self.cmd or "", "--cmd")
        if not invocation.arguments:
            raise WarpmillError(f"--cmd is needed {purpose}")
        devices = {} if self.device_id is None else {"CUDA_VISIBLE_DEVICES": self.device_id}
        return invocation.command(Path.cwd(), devices)


@click.command(context_settings={"show_default": True})
@click.option("--cmd", help="The program and its arguments. Not needed if NAME.csv exists.")
@click.option("--device_id", help="CUDA_VISIBLE_DEVICES for the program.")
@click.option("--name", default="nsys", help="How the names of the files written begin.")
@click.option("--overwrite", is_flag=True, help="Profile again, even if those files exist.")
@click.option("--threshold", default=50.0, help="Most draws from a cluster.")
@click.option("--min_n", default=30, help="Fewest draws from a cluster whose times vary.")
@click.option("--error", default=5.0, type=_PERCENT, help="Error bound, in percent.")
@click.option("--confidence", default=95.0, type=_PERCENT, help="Its level, in percent.")
@click.option("--seed", default=1, help="The same seed gives the same sample.")
@click.option("--process", type=click.IntRange(0), help="Which, if several launch kernels.")
@click.option("--print_samples", is_flag=True, help="Print the numbers of the launches to run.")
@click.option("--trace_generate", is_flag=True, help="Trace the sample with warpmill's tracer.")
@click.option("--trace_path", default=".", type=_FOLDER, help="Where the traces go.")
@click.option("--nvbit", type=_FOLDER, help="An NVBit release.  [default: tools.nvbit]")
@click.option("--time_limit", default=86400.0, type=click.FloatRange(1), help="In seconds.")
def command(**options: Any) -> None:
    """Profile a program, and write a sample of its launches for MacSim's tracer.

    Writes NAME.nsys-rep, NAME.csv, NAME_summary.csv and NAME_sampled_kernels_info.txt.
    """
    run = _Run(*(options[key] for key in ("name", "cmd", "device_id", "time_limit")))
    settings = {key: options[key] for key in ("seed", "threshold", "min_n")}
    settings |= {key: options[key] / 100 for key in ("error", "confidence")}
    check_settings("threshold", **settings)
    # Before the profile, which may take hours.
    nvbit = _check_tracing(run, options["nvbit"]) if options["trace_generate"] else None

    _make_exports(run, options["overwrite"])
    table = read_profile(run.file(".csv"))
    counted = counted_launches(table, options["process"], run.file(".csv"))
    _warn_of_gaps(run, table, counted)
    plan = sample(counted, "threshold", **settings)
    _write_sample(run, counted, plan, options)
    if nvbit:
        _trace(run, table, plan, options["trace_path"], nvbit)


def _nsys() -> Path:
    return nsys.find_nsys(load_config(Path.cwd()).tools.nsys)


def _warn(text: str) -> None:
    logger.warning(f"warning: {text}")


def _check_tracing(run: _Run, nvbit: Path | str | None) -> Path:
    run.program("for --trace_generate")
    if not (nvbit := nvbit or load_config(Path.cwd()).tools.nvbit):
        raise WarpmillError("--trace_generate needs an NVBit release: give --nvbit, or tools.nvbit")
    if not Path(nvbit).is_dir():
        raise WarpmillError(f"{nvbit}: no such folder; it should be an unpacked NVBit release")
    return Path(nvbit)


def _make_exports(run: _Run, overwrite: bool) -> None:
    """Make what is missing. An export never outlives the report that it came from."""
    report, trace, summary = map(run.file, (".nsys-rep", ".csv", "_summary.csv"))
    log = run.file(".log")
    if overwrite or not (report.exists() or trace.exists()):
        program = run.program(f"to make {report}")
        nsys.profile(_nsys(), program, report, log, run.time_limit)
        for stale in (trace, summary, run.file("_sampled_kernels_info.txt")):
            stale.unlink(missing_ok=True)
    wanted = {"cuda_kern_exec_trace": trace, "cuda_gpu_kern_gb_sum": summary}
    missing = {name: path for name, path in wanted.items() if not path.exists()}
    if missing and report.exists():
        try:
            with by_log(log):
                nsys.write_stats(_nsys(), report, missing, log, run.time_limit)
        except WarpmillError as error:
            if not trace.exists():
                raise
            _warn(f"{summary} was not written: {error}")


def _warn_of_gaps(run: _Run, table: LaunchTable, counted: LaunchTable) -> None:
    trace, summary = run.file(".csv"), run.file("_summary.csv")
    if table.api_function is None:
        _warn(
            f"{trace} does not name the launch calls; the numbers are those of MacSim's tracer"
            " only for one process that makes no graph or cooperative launch"
        )
    if len(counted) < len(table):
        _warn(
            f"the sample stands for {len(counted)} of {len(table)} launches and {counted.total_ns}"
            f" of {table.total_ns} ns; the rest are of other processes, or are cooperative"
            " launches, which MacSim's tracer misses"
        )
    if summary.exists():
        try:
            totals = describe_profile(summary)
        except WarpmillError as error:
            _warn(f"not compared with {trace}: {error}")
            return
        if (totals["launches"], totals["total_ns"]) != (len(table), table.total_ns):
            _warn(
                f"{summary} has {plural(totals['launches'])} in {totals['total_ns']} ns, but"
                f" {trace}, which is used, has {len(table)} in {table.total_ns} ns"
            )


def _write_sample(run: _Run, counted: LaunchTable, plan: Plan, options: dict[str, Any]) -> None:
    path = run.file("_sampled_kernels_info.txt")
    process = "" if options["process"] is None else f" of process {options['process']}"
    write_sample_file(
        path,
        f"a sample of {plural(len(counted))}{process} in {run.file('.csv').name}",
        "threshold {threshold:g}, min_n {min_n}, error {error:g}% at {confidence:g}% confidence,"
        " seed {seed}".format(**options),
        [(size, counted.rows_of(ids).tolist()) for size, ids in plan.clusters],
    )
    click.echo(f"Sample file: {path}")
    click.echo(f"Original number of kernels: {len(counted)}")
    click.echo(f"Total number of kernels to run: {len(plan.launches)}")
    click.echo(f"Speedup: {plan.speedup:.3f}")
    if options["print_samples"]:
        click.echo(f"Sampled kernels: {counted.rows_of(plan.launches).tolist()}")


def _trace(run: _Run, table: LaunchTable, plan: Plan, folder: Path, nvbit: Path) -> None:
    from warpmill.tracing.standalone import trace_into

    report = run.file(".nsys-rep")
    if not report.exists():
        raise WarpmillError(f"{report}: tracing needs the report too; make it with --overwrite")
    named = nsys.read_report(_nsys(), report, run.file(".log"), run.time_limit).table
    if not np.array_equal(named.duration_ns, table.duration_ns):
        raise WarpmillError(f"{run.file('.csv')} is not the export of {report}; delete it")
    traces = trace_into(folder, run.program("for --trace_generate"), named, plan.launches, nvbit)
    click.echo(f"Traces: {len(traces)} in {folder}")
