"""`warpmill run`: from a command line to its simulated performance."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import yaml

from warpmill._core.csv_files import read_rows
from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json
from warpmill._core.log import logger
from warpmill._core.tools import find_nvbit_core
from warpmill.cli import _run_snakemake
from warpmill.study import paths
from warpmill.study.apps import RECORDINGS, load_app
from warpmill.study.apps.registration import CommandLine, register
from warpmill.study.apps.watched_files import watching
from warpmill.study.config import load_config
from warpmill.study.create import (
    OWN_STUDY,
    check_vacant,
    create_study,
    current_study,
    is_study,
    nvbit_setting,
)
from warpmill.study.gpus import load_gpu

# A sample has some tens of launches, so more jobs than this would mostly start and end.
_MOST_SHARDS = 16
_MOST_NAMED = 3
_SHOWN = (
    *("time", "profiled_time", "model_error", "cycles", "ipc", "occupancy", "l1_hit_rate"),
    *("l2_hit_rate", "dram_read_bytes", "dram_write_bytes", "launches", "launches_simulated"),
)
_SCALES = {
    "ns": (("ns", 1), ("us", 1e3), ("ms", 1e6), ("s", 1e9)),
    "bytes": (("B", 1), ("kB", 1e3), ("MB", 1e6), ("GB", 1e9), ("TB", 1e12)),
    "fraction": (("%", 0.01),),
}


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--gpu",
    "gpu_names",
    metavar="GPU",
    required=True,
    multiple=True,
    help="The GPU to simulate, such as SM90_H100 or SM90_H100-L2_DOUBLE. May be repeated.",
)
@click.option("--error", type=float, help="The interval's wanted half-width, as a fraction.")
@click.option("--name", help="The app's name; by default the script's.")
@click.option(
    "--data",
    multiple=True,
    type=Path,
    help="A file or folder that the program reads and no argument names. May be repeated.",
)
@click.option(
    "--study",
    type=Path,
    help=f"Where results go: by default this folder if it is a study, else {OWN_STUDY}.",
)
@click.option(
    "--nvbit", type=Path, help="An NVBit release; by default tools.nvbit, or $WARPMILL_NVBIT."
)
@click.option(
    "--fresh", is_flag=True, help="Capture the program again, even if nothing has changed."
)
@click.option("--cores", type=click.IntRange(min=1), help="At most this many; by default all.")
@click.option("--verbose", is_flag=True, help="Show all of Snakemake's output.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    words: tuple[str, ...],
    gpu_names: tuple[str, ...],
    error: float | None,
    name: str | None,
    data: tuple[Path, ...],
    study: Path | None,
    nvbit: Path | None,
    fresh: bool,
    cores: int | None,
    verbose: bool,
    as_json: bool,
) -> None:
    """Profile, sample, trace and simulate COMMAND, and print the result.

    The program runs twice in this folder, on this machine's GPU. Another call repeats only what
    is stale: it sees changes to the environment, to this folder, and to what the command and its
    scripts name.
    """
    line = CommandLine.parse(words)
    study = study or current_study()
    settings: dict[str, Any] = {} if error is None else {"sampling": {"error": error}}
    config = load_config(study, settings)
    gpus = [load_gpu(gpu, [study / paths.GPUS], config) for gpu in dict.fromkeys(gpu_names)]
    if place := next((gpu.name for gpu in gpus if "/" in gpu.name), None):
        raise WarpmillError(f"--gpu: {place} is a path; give it a name in {study / paths.GPUS}/")
    settings |= nvbit_setting(config, nvbit)
    config = load_config(study, settings)
    if config.tools.nvbit:
        find_nvbit_core(Path(config.tools.nvbit))
    can_capture = config.has_tracer or all(gpu.is_executed for gpu in gpus)
    is_recorded = any((study / paths.APPS).glob(f"{name or line.title + '*'}/{RECORDINGS}"))
    if not (can_capture or (is_recorded and not fresh)):
        raise WarpmillError(
            "tracing a program needs an unpacked NVBit release: name it with --nvbit, "
            f"$WARPMILL_NVBIT, or tools.nvbit in {study / paths.CONFIG}"
        )

    is_new = not is_study(study)
    if is_new:
        check_vacant(study)
    app = register(study, line, name, data)
    if is_new:
        shards = min(len(os.sched_getaffinity(0)), _MOST_SHARDS)
        own = {"tools": settings.get("tools", {}), "simulation": {"shards": shards}}
        create_study(study, yaml.safe_dump(own))
        logger.info(f"results will be kept in {study}")
    targets = [paths.STATS.format(workload=app, gpu=gpu.name) for gpu in gpus]
    options = ["--cores", str(cores or "all")]
    if settings:
        options += ["--config", *(f"{key}={json.dumps(each)}" for key, each in settings.items())]
    log = study / paths.WORKLOAD.format(workload=app) / "logs" / "run.log"
    with watching(load_app(study, app), line, can_capture, fresh) as changed:
        if changed:
            more = f" and {len(changed) - _MOST_NAMED:,} more" if changed[_MOST_NAMED:] else ""
            effect = (
                "it runs again" if can_capture else "with no tracer, its recording still serves"
            )
            logger.info(f"changed around {app}: {', '.join(changed[:_MOST_NAMED])}{more}; {effect}")
        seconds = _run_snakemake.build(study, targets, options, log, verbose, line.concealed()[1])

    results = [_result(gpu.name, study / path) for gpu, path in zip(gpus, targets, strict=True)]
    if not seconds:
        if not changed:
            logger.info(f"{app} is up to date")
        # The job that made each result would have said these.
        for caveat in dict.fromkeys(each for result in results for each in result["caveats"]):
            logger.info(f"note: {caveat}")
    if as_json:
        click.echo(json.dumps({"workload": app, "seconds": seconds, "results": results}, indent=1))
    else:
        click.echo("\n".join(_describe(app, result) for result in results))


def _result(gpu: str, stats: Path) -> dict[str, Any]:
    metrics = {
        row["metric"]: {
            **{key: json.loads(row[key] or "null") for key in ("value", "ci_low", "ci_high")},
            "unit": row["unit"],
        }
        for _, row in read_rows(stats)
    }
    caveats = read_json(stats.with_name(Path(paths.PROVENANCE).name)).get("caveats", [])
    return {"gpu": gpu, "folder": str(stats.parent), "metrics": metrics, "caveats": caveats}


def _describe(app: str, result: Mapping[str, Any]) -> str:
    lines = [f"{f'{app} on ' + result['gpu']:<42} sampling interval"]
    for name in _SHOWN:
        metric = result["metrics"].get(name)
        if metric and metric["value"] is not None:
            unit, (value, *ends) = _in_handy_unit(metric)
            interval = " to ".join(ends) if len(set(ends)) > 1 else ""
            lines.append(f"  {name:<20}{value:>16} {unit:<3} {interval}".rstrip())
    page = Path(result["folder"], "report.html")
    return "\n".join([*lines, f"The intervals leave out the model's own error. More in {page}"])


def _in_handy_unit(metric: Mapping[str, Any]) -> tuple[str, list[str]]:
    """The value, and the interval's ends if it has any."""
    numbers = [metric[key] for key in ("value", "ci_low", "ci_high") if metric[key] is not None]
    scales = _SCALES.get(metric["unit"], (("", 1),))
    unit, size = next((each for each in scales[::-1] if each[1] <= numbers[0]), scales[0])
    digits = 0 if size == 1 and isinstance(numbers[0], int) else 2
    return unit, [f"{number / size:,.{digits}f}" for number in numbers]
