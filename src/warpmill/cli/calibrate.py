"""`warpmill calibrate`: a preset of this machine's card."""

import os
import re
from pathlib import Path

import click

from warpmill._core.devices import exclusive_device
from warpmill._core.errors import WarpmillError
from warpmill._core.files import write_json, write_text
from warpmill._core.tools import find_cuda_program
from warpmill.calibration.microbenchmarks import measure
from warpmill.calibration.nvml import Card
from warpmill.calibration.preset import nearest_preset, preset_text
from warpmill.study import paths
from warpmill.study.create import is_study
from warpmill.study.study import Study


@click.command()
@click.argument("name")
@click.option("--base", help="The GPU for what is not measured; by default the nearest preset.")
@click.option("--force", is_flag=True, help="Replace a GPU's file of that name.")
def command(name: str, base: str | None, force: bool) -> None:
    """Measure this machine's card, and write it as the preset NAME.

    Run it in a study's folder, while nothing else uses the card. It needs nvcc, takes about two
    minutes, and changes none of the card's settings. CUDA_VISIBLE_DEVICES chooses among cards.
    """
    if not re.fullmatch(r"[A-Za-z0-9_]+", name):
        raise WarpmillError(f"a GPU's name has only letters, digits and _, unlike {name!r}")
    if not is_study(Path()):
        raise WarpmillError("run this in a study's folder; `warpmill init DIR` makes one")
    path, kept = Path(paths.GPUS, f"{name}.yaml"), Path(paths.CALIBRATION.format(gpu=name))
    if path.exists() and not force:
        raise WarpmillError(f"{path} exists; choose another name, or add --force")
    study = Study(Path())
    start = study.gpu(base, simulator="builtin") if base else None
    if start and start.simulator != "builtin":
        raise WarpmillError(f"--base: {base} is not a GPU of the built-in model")
    nvcc = find_cuda_program("nvcc", study.config.tools.cuda)
    with exclusive_device(()) as environment:
        os.environ.update(environment)
        measured = measure(Card(), nvcc, kept / "calibrate.log")
    write_json(kept / "measured.json", measured.model_dump())
    start = start or nearest_preset(measured.card, measured.compute_capability)
    text, quality = preset_text(measured, start)
    write_text(path, text)
    click.echo(f"{path} is the {measured.card}; what was not measured is as in {start.name}.")
    click.echo(quality)
