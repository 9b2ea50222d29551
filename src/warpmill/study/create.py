"""Making a study folder, and recognising one."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError
from warpmill._core.files import replacing
from warpmill._core.privacy import from_home
from warpmill.models.config import Config
from warpmill.sources import PROJECT
from warpmill.study import paths
from warpmill.study.apps import files_below
from warpmill.study.yaml_files import read_yaml

OWN_STUDY = Path("warpmill-study")

_SNAKEFILE = """\
# The rules come from the installed warpmill, so this study follows its upgrades.
from warpmill.sources import SNAKEFILE


include: SNAKEFILE


# Your own rules can go below. `snakemake` with no target builds the inputs of this one.
rule study:
    default_target: True
    input:
        rules.all.input,
"""
_GITIGNORE = "/.snakemake/\n/results/\n"
_GPUS_README = """\
A `<NAME>.yaml` here is a GPU preset or overlay of this study, as in `SM90_H100-<NAME>`.
warpmill's own presets and overlays need no copy here.
"""
_MODULES_README = """\
A `<name>.py` here is a hardware policy, which a file in config/gpus/ names under `modules`.
It is code that runs. warpmill's docs/modules.md explains how to write one.
"""


def create_study(folder: Path, config: str | None = None) -> tuple[list[Path], list[Path]]:
    """Write what `folder` lacks of a study. Returns the files written, and the others' that differ.

    Given the text of a `config`, the study has that in place of the example's, and no apps.
    """
    check_vacant(folder)
    written, kept = [], []
    for name, content in list(_contents(folder, config)):
        path = folder / name
        if not (path.exists() or path.is_symlink()):
            # By content alone: the installed files may be read-only, and the copies must not be.
            with replacing(path) as draft:
                draft.write_bytes(content)
            written.append(path)
        elif not (path.is_file() and path.read_bytes() == content):
            kept.append(path)
    return written, kept


def check_vacant(folder: Path) -> None:
    """Raise if a study here would take over what is something else's."""
    for place in (folder, *folder.parents):
        if place.exists() and not place.is_dir():
            raise WarpmillError(f"{place} is a file, and a study needs a folder")
    snakefiles = (folder / "Snakefile", folder / "workflow" / "Snakefile")
    if (other := next(filter(Path.exists, snakefiles), None)) and not _has_our_rules(folder):
        raise WarpmillError(
            f"{other} is another workflow's; choose another folder, or use warpmill as a module"
        )
    own = folder / paths.CONFIG
    known = Config.model_fields.keys()
    if own.exists() and not is_study(folder) and read_yaml(own).keys() - known:
        raise WarpmillError(f"{own} is another program's; choose another folder")


def current_study() -> Path:
    """The current folder if it is a study, or else the one that `warpmill run` makes in it."""
    return Path() if is_study(Path()) else OWN_STUDY


def nvbit_setting(config: Config, named: Path | None = None) -> dict[str, Any]:
    """An override for the `named` release or, if the config has no tracer, $WARPMILL_NVBIT."""
    place = named or (None if config.has_tracer else os.environ.get("WARPMILL_NVBIT"))
    return {"tools": {"nvbit": from_home(Path(place).expanduser().absolute())}} if place else {}


def is_study(folder: Path) -> bool:
    """Many projects have a config/config.yaml, so it counts only if its keys are warpmill's."""
    with suppress(WarpmillError):
        keys = read_yaml(folder / paths.CONFIG).keys()
        if keys <= Config.model_fields.keys() and keys & {"tools", "workloads", "tracer"}:
            return True
    return _has_our_rules(folder)


def _has_our_rules(folder: Path) -> bool:
    files = (folder / "Snakefile", folder / "workflow" / "rules" / "common.smk")
    return any(path.is_file() and b"warpmill" in path.read_bytes() for path in files)


def _contents(folder: Path, config: str | None) -> Iterator[tuple[str | Path, bytes]]:
    yield "Snakefile", _SNAKEFILE.encode()
    yield ".gitignore", _GITIGNORE.encode()
    yield Path(paths.GPUS, "README.md"), _GPUS_README.encode()
    yield Path(paths.MODULES, "README.md"), _MODULES_README.encode()
    shipped = [PROJECT / "profiles"]
    if config is None:
        shipped.append(PROJECT / paths.CONFIG)
        # An app of the user's that has an example's name must not gain its files.
        for app in sorted((PROJECT / paths.APPS).iterdir()):
            own = folder / paths.APPS / app.name / "app.yaml"
            if own.is_file() and own.read_bytes() != (app / "app.yaml").read_bytes():
                shipped.append(app / "app.yaml")
            else:
                shipped.append(app)
    else:
        yield paths.CONFIG, config.encode()
    for root in shipped:
        for path in files_below(root):
            yield path.relative_to(PROJECT), path.read_bytes()
