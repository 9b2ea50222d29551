"""`warpmill run`: from a command line to its simulated performance."""

import json
import math
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import click
import yaml

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger
from warpmill._core.processes import Command, CommandFailedError
from warpmill._core.tools import find_nvbit_core
from warpmill.models.app import RegionKeys
from warpmill.models.config import Config
from warpmill.reporting.terminal import describe_results, read_result
from warpmill.sources import SNAKEFILE
from warpmill.study import paths
from warpmill.study.apps import RECORDINGS, load_app
from warpmill.study.apps.regions import Region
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
from warpmill.study.gpus import load_gpu, preset_of_product
from warpmill.study.study import split_list

# A sample has some tens of launches, so more jobs than this would mostly start and end.
_MOST_SHARDS = 16
_MOST_NAMED = 3
_DEFAULT_GPU = "SM90_H100"
_DRIVER_SECONDS = 30


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--gpu",
    "gpu_names",
    metavar="GPU",
    multiple=True,
    help="The GPU to simulate, such as SM90_H100-L2_DOUBLE; by default this machine's card. "
    "May be repeated.",
)
@click.option(
    "--region",
    "conditions",
    metavar="CONDITION",
    multiple=True,
    help="Estimate only the launches that meet kernels=REGEX, launches=100-499, nvtx=NAME or "
    "profiler_range. If repeated, they must meet all.",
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
    conditions: tuple[str, ...],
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

    The program runs at least twice here, on this machine's GPU. Another call repeats only what
    is stale: it sees changes to the environment, to this folder, and to what the command and its
    scripts name.
    """
    line, region = CommandLine.parse(words), _region(conditions)
    study = study or current_study()
    settings: dict[str, Any] = {} if error is None else {"sampling": {"error": error}}
    config = load_config(study, settings)
    gpu_names = gpu_names or _default_gpus(config)
    gpus = [load_gpu(gpu, [study / paths.GPUS], config) for gpu in dict.fromkeys(gpu_names)]
    if place := next((gpu.name for gpu in gpus if "/" in gpu.name), None):
        raise WarpmillError(f"--gpu: {place} is a path; give it a name in {study / paths.GPUS}/")
    settings |= nvbit_setting(config, nvbit)
    config = load_config(study, settings)
    if config.tools.nvbit:
        find_nvbit_core(Path(config.tools.nvbit))
    can_capture = config.has_tracer or all(gpu.is_executed for gpu in gpus)
    apps = [study / paths.APPS / name] if name else (study / paths.APPS).glob(f"{line.title}*")
    is_recorded = any((folder / RECORDINGS).exists() for folder in apps)
    if not (can_capture or (is_recorded and not fresh)):
        raise WarpmillError(
            "tracing a program needs an unpacked NVBit release: name it with --nvbit, "
            f"$WARPMILL_NVBIT, or tools.nvbit in {study / paths.CONFIG}"
        )

    is_new = not is_study(study)
    if is_new:
        check_vacant(study)
    app = register(study, line, name, data, region)
    if is_new:
        shards = min(len(os.sched_getaffinity(0)), _MOST_SHARDS)
        own = {"tools": settings.get("tools", {}), "simulation": {"shards": shards}}
        create_study(study, yaml.safe_dump(own))
        logger.info(f"results will be kept in {study}")
    targets = [paths.STATS.format(workload=app, gpu=gpu.name) for gpu in gpus]
    options = ["--cores", str(cores or "all"), *["--logger-warpmill-full"] * verbose]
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
        seconds = _build(study, [*options, "--", *targets], log, line.concealed()[1])

    if not (seconds or changed):
        logger.info(f"{app} is up to date")
    folders = [(study / target).parent for target in targets]
    if as_json:
        results = [read_result(folder) for folder in folders]
        click.echo(json.dumps({"workload": app, "seconds": seconds, "results": results}, indent=1))
    else:
        click.echo(describe_results(folders))


def _region(conditions: Sequence[str]) -> Region:
    keys: dict[str, str] = {}
    for condition in conditions:
        key, *value = re.split(r"=|: ?", condition, maxsplit=1)
        if key in keys:
            raise WarpmillError(f"--region: {key} is given twice")
        if not (any(value) or key == "profiler_range"):
            raise WarpmillError(f"--region: {condition!r} is not KEY=VALUE, as in launches=100-")
        keys[key] = "".join(value) or "true"
    return RegionKeys.read(keys, "--region").model_dump(exclude_unset=True)


def _default_gpus(config: Config) -> tuple[str, ...]:
    query = Command([sys.executable, "-I", Path(__file__).parent / "doctor" / "driver.py"])
    cards = ""
    with suppress(CommandFailedError), NamedTemporaryFile() as log:
        cards = processes.run(query, "asking the driver", Path(log.name), _DRIVER_SECONDS)
    # A program takes the first card, and the others follow a comma.
    if preset := preset_of_product(cards.partition(" x ")[2].partition(",")[0]):
        names, why = [preset.name], "the preset of this machine's card"
    elif names := split_list(config.gpus):
        why = f"as {paths.CONFIG} lists"
    else:
        names, why = [_DEFAULT_GPU], "since this machine has no card with a preset"
    logger.info(f"simulating {' and '.join(names)}, {why}; --gpu chooses another")
    return tuple(names)


def _build(
    study: Path, arguments: list[str], log: Path, environment: Mapping[str, str]
) -> dict[str, float]:
    """Run Snakemake. Returns, by rule, the seconds for which any job of it ran."""
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(b"")
    rules = [] if (study / "Snakefile").is_file() else ["--snakefile", SNAKEFILE]
    with NamedTemporaryFile() as outcome:
        plugin = ["--logger=warpmill", f"--logger-warpmill-outcome={outcome.name}"]
        snakemake = [sys.executable, "-m", "snakemake", *rules, *plugin, *arguments]
        try:
            shown = Command(snakemake, study, environment, is_shown=True)
            processes.run(shown, "Snakemake", log, math.inf)
        except CommandFailedError as error:
            if not (written := outcome.read()):
                raise
            for rule, logs in json.loads(written)["failures"]:
                place = study / logs[0] if logs else log
                raise WarpmillError(f"no result: {rule} failed; see {place}") from error
            raise WarpmillError(f"no result; see {log}") from error
        return dict(json.load(outcome)["seconds"])
