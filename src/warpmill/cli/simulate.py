"""`warpmill simulate`: traces in, metrics out."""

import gc
import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import click

from warpmill import traces
from warpmill._core.errors import WarpmillError
from warpmill.models.gpu import Gpu
from warpmill.models.metrics import metrics_of, reported_metrics
from warpmill.models.results import LaunchResult
from warpmill.simulators import builtin, get_simulator
from warpmill.study.config import load_config
from warpmill.study.gpus import load_gpu
from warpmill.study.gpus.files import GpuFiles
from warpmill.study.paths import GPUS

# Python's default of 700 makes it search Numba's many objects for cycles again and again.
_ALLOCATIONS_PER_COLLECTION = 200_000

Simulate = Callable[["traces.Trace"], LaunchResult]


@click.command()
@click.argument("paths", metavar="TRACE...", nargs=-1, required=True, type=Path)
@click.option(
    "--gpu",
    "gpu_name",
    metavar="GPU",
    required=True,
    help="A preset and any overlays, such as SM90_H100-L2_DOUBLE (./config/gpus comes first), or "
    "the path of a gpgpusim.config.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a list with an object for each trace.")
def command(paths: tuple[Path, ...], gpu_name: str, as_json: bool) -> None:
    """Simulate each trace (.wmt or Accel-Sim's text) alone.

    Caches start cold; or warm, with the overlay WARM; or, with HISTORY, as the traces named before
    leave them. A trace that fails does not stop the others, but makes the exit status 1.
    """
    config = replace(load_config(Path()), cache_start="cold")
    folders = [Path(GPUS)]
    # Before the GPU is loaded, which would complain of its cache start or of a missing build.
    files = GpuFiles(folders, config.tools.accelsim, config.tools.gpgpusim)
    chosen = [layer.simulator for layer in files.layers(gpu_name, for_accelsim=False)]
    if next(filter(None, reversed(chosen)), config.simulator) == "gpgpusim":
        raise WarpmillError(
            f"GPU {gpu_name}: GPGPU-Sim runs programs, and this command takes traces; end the name "
            f"with -BUILTIN or -ACCELSIM, or ask Snakemake for results/<app>/{gpu_name}/stats.csv"
        )
    gpu = load_gpu(gpu_name, folders, config)
    if gpu.cache_start == "sequence":
        raise WarpmillError(
            f"GPU {gpu.name}: this command runs each trace alone; for cache_start: sequence, name "
            "the traces' folder in an app.yaml"
        )
    if gpu.ignored:
        ignored = f"{len(gpu.ignored)} options of {gpu.name}: {' '.join(gpu.ignored)}"
        click.echo(f"the built-in model ignores {ignored}", err=True)
    for rounding in gpu.roundings:
        click.echo(rounding, err=True)
    alone = partial(get_simulator(gpu.simulator, config).simulate, gpu=gpu)
    simulate = _in_turn(gpu) if gpu.cache_start == "history" else alone
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    reports = []
    for path in paths:
        report = _simulate(simulate, path, gpu)
        reports.append(report)
        if report["cycles"] is None:
            click.echo(f"warpmill: {report['message']}", err=True)
        elif not as_json:
            click.echo(_describe(report))
    if as_json:
        click.echo(json.dumps(reports, indent=1))
    gc.freeze()  # spares the collection at exit
    if any(report["cycles"] is None for report in reports):
        sys.exit(1)


def _in_turn(gpu: Gpu) -> Simulate:
    from warpmill.traces.footprint import Past

    past = Past(click.get_current_context().with_resource(NamedTemporaryFile()))  # noqa: SIM115

    def simulate(trace: "traces.Trace") -> LaunchResult:
        result = builtin.SIMULATOR.simulate_after(past.history(), trace, gpu)
        past.add(trace)
        return result

    return simulate


def _simulate(simulate: Simulate, path: Path, gpu: Gpu) -> dict[str, Any]:
    kernel = None
    try:
        with traces.open_trace(path) as trace:
            kernel = trace.kernel.name
            result = simulate(trace)
        message = result.message if result.counters else f"{path}: {result.message}"
        message += f"; repeat it with: {result.repeat}" if result.repeat else ""
    except WarpmillError as error:
        result, message = LaunchResult("unsupported"), str(error)
    return {
        "trace": str(path),
        "kernel": kernel,
        "gpu": gpu.name,
        "simulator": gpu.simulator,
        "status": result.status,
        "message": message,
        **metrics_of(result.counters, gpu),
        "counters": result.counters,
        "substitutions": result.substitutions,
        "ignored_options": gpu.ignored,
        "details": result.details,
        "repeat": result.repeat,
    }


def _describe(report: dict[str, Any]) -> str:
    note = f" ({report['message']})" if report["message"] else ""
    lines = [f"{report['trace']} on {report['gpu']}{note}"]
    for metric in reported_metrics(report["counters"]):
        value, unit = report[metric.name], metric.unit
        if value is None:
            figure, unit = "none", ""
        elif unit == "fraction":
            figure, unit = f"{100 * value:.1f}", "%"
        else:
            figure = f"{value:,.2f}" if metric.denominator else f"{value:,.0f}"
        lines.append(f"  {metric.name:<22}{figure:>16} {unit}".rstrip())
    lines += [
        f"  assumed for {each['what']} ({each['count']:,} times): {each['assumed']}"
        for each in report["substitutions"]
    ]
    return "\n".join(lines)
