"""`warpmill simulate`: traces in, metrics out."""

import json
import sys
from collections.abc import Iterator
from heapq import nlargest
from pathlib import Path
from typing import Any

import click

from warpmill import traces
from warpmill._core.csv_files import text_cell, write_rows
from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger, printable
from warpmill._core.plurals import plural
from warpmill.models.gpu import Gpu
from warpmill.models.metrics import reported_metrics, with_derived
from warpmill.models.results import LaunchResult
from warpmill.reporting.verdict import verdict
from warpmill.study.interface import Launcher

_STALLS_SHOWN = 5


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
@click.option(
    "--inside",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write instructions.csv and over_time.csv there: the stalls, misses and sectors of each "
    "SASS instruction, and the counters as the kernel runs.",
)
def command(paths: tuple[Path, ...], gpu_name: str, as_json: bool, inside: Path | None) -> None:
    """Simulate each trace (.wmt, .tracez or Accel-Sim's text) alone.

    Caches start cold; or warm, with the overlay WARM; or, with HISTORY, as the traces named before
    leave them. A trace that fails does not stop the others, but makes the exit status 1.
    """
    launcher = click.get_current_context().with_resource(Launcher(gpu_name, inside=bool(inside)))
    gpu = launcher.gpu
    if gpu.ignored:
        ignored = f"{plural(len(gpu.ignored), 'option')} of {gpu.name}: {' '.join(gpu.ignored)}"
        click.echo(f"the built-in model ignores {ignored}", err=True)
    for rounding in gpu.roundings:
        click.echo(rounding, err=True)
    if gpu.untested:
        click.echo(gpu.untested_note, err=True)
    reports = []
    for path in paths:
        report = _simulate(launcher, path)
        reports.append(report)
        if report["cycles"] is None:
            logger.error(report["message"])
        elif not as_json:
            click.echo(_describe(report, gpu))
    if as_json:
        click.echo(json.dumps(reports, indent=1))
    if inside:
        _write_inside(inside, reports)
    if any(report["cycles"] is None for report in reports):
        sys.exit(1)


def _simulate(launcher: Launcher, path: Path) -> dict[str, Any]:
    kernel = None
    try:
        with traces.open_trace(path) as trace:
            kernel = trace.kernel.name
            return launcher.simulate(trace)
    except WarpmillError as error:
        return launcher.report(str(path), kernel, LaunchResult("unsupported", str(error)))


def _write_inside(folder: Path, reports: list[dict[str, Any]]) -> None:
    for name in ("instructions", "over_time"):
        if rows := [{"trace": r["trace"], **row} for r in reports for row in r.get(name, ())]:
            cells = ([_cell(*each) for each in row.items()] for row in rows)
            write_rows(folder / f"{name}.csv", [rows[0], *cells])


def _cell(column: str, value: str | int | None) -> str:
    if isinstance(value, str):
        return text_cell(value)
    return f"{value:#06x}" if column == "pc" else "" if value is None else str(value)


def _most_stalled(instructions: list[dict[str, Any]]) -> Iterator[str]:
    stalls = [
        (slots, name.removeprefix("stall_"), row)
        for row in instructions
        for name, slots in row.items()
        if name.startswith("stall_") and slots
    ]
    total = sum(slots for slots, _, _ in stalls)
    for slots, reason, row in nlargest(_STALLS_SHOWN, stalls, key=lambda stall: stall[0]):
        place = f"{row['pc']:#06x}" + (f", line {row['line']}" if row["line"] else "")
        yield f"  {slots / total:4.0%} of stalls ({reason}) at {place}: {row['sass']}"


def _describe(report: dict[str, Any], gpu: Gpu) -> str:
    note = f" ({report['message']})" if report["message"] else ""
    lines = [f"{report['trace']} on {report['gpu']}{note}"]
    for metric in reported_metrics(with_derived(report["counters"], gpu)):
        value, unit = report[metric.name], metric.unit
        if value is None:
            figure, unit = "none", ""
        elif unit == "fraction":
            figure, unit = f"{100 * value:.1f}", "%"
        else:
            figure = f"{value:,.2f}" if metric.denominator or metric.factor else f"{value:,.0f}"
        lines.append(f"  {metric.name:<22}{figure:>16} {unit}".rstrip())
    if sentence := verdict(report):
        lines.append(f"  {sentence}")
    lines += [f"  {name:<22}{report['counters'][name]:>16,}" for name in gpu.module_counters]
    lines += [f"  {gpu.without_energy}"] if gpu.without_energy else []
    lines += _most_stalled(report.get("instructions", []))
    lines += [
        f"  assumed for {each['what']} ({plural(each['count'], 'time')}): {each['assumed']}"
        for each in report["substitutions"]
    ]
    return printable("\n".join(lines))
