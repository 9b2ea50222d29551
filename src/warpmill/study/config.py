"""A study's config: config/config.yaml, under whatever the command line sets."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError, unknown
from warpmill.models.config import (
    Config,
)
from warpmill.models.metrics import RESERVED_NAMES
from warpmill.models.simulators import SIMULATORS
from warpmill.sampling import check_settings
from warpmill.study.paths import CONFIG
from warpmill.study.yaml_files import read_yaml, validate

_SHARED_SETTINGS = ("error", "confidence", "seed", "reserve")


def load_config(
    study: Path, overrides: Mapping[str, Any] | None = None, *, alone: bool = False
) -> Config:
    """With `alone`, the overrides are a module's whole config, and the file is its host's."""
    path = study / CONFIG
    if not (alone or path.exists()):
        for near in path.parent.glob("*"):
            if re.fullmatch(r"config\.ya?ml(\.txt)?", near.name, re.IGNORECASE):
                raise WarpmillError(f"{near}: rename it to {path.name}")
    layers = {str(path): read_yaml(path, as_typed=True)} if path.exists() and not alone else {}
    layers["the module's config" if alone else "--config"] = dict(overrides or {})

    merged: dict[str, Any] = {"sampling": Config().sampling}
    for source, layer in layers.items():
        keys = validate(layer, "config", source)
        for key, value in keys.items():
            if key == "sampling":
                merged[key] = overlay_sampling(merged[key], value, source)
            elif key == "simulator" and value not in SIMULATORS:
                raise WarpmillError(f"{source}: {unknown('simulator', value, SIMULATORS)}")
            else:
                merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
            if key == "statistics":
                _check_statistics(value, source)
        # On the command line, this is how a tool that the file names is taken away.
        for tool, place in keys.get("tools", {}).items():
            merged["tools"][tool] = _tool_path(study, place)
    return Config.from_json(merged)


def overlay_sampling(
    below: Mapping[str, Any], above: Mapping[str, Any], source: Path | str
) -> dict[str, Any]:
    """Settings over settings. One method's options do not carry over to another."""
    above = {key: value for key, value in above.items() if value is not None}
    if "method" in above:
        above["method"] = str(above["method"]).casefold()
    same_method = above.get("method", below["method"]) == below["method"]
    kept = {key: value for key, value in below.items() if same_method or key in _SHARED_SETTINGS}
    settings = kept | above
    try:
        check_settings(**settings)
    except WarpmillError as error:
        raise WarpmillError(f"{source}: {error}") from error
    return settings


def _check_statistics(statistics: Mapping[str, Any], source: str) -> None:
    for name, statistic in statistics.items():
        check_pattern(name, statistic["pattern"], f"{source}: statistics.{name}", ".pattern")


def check_pattern(name: str, pattern: str, place: str, key: str = "") -> None:
    """A figure that is read from a log. `key` leads from `place` to its pattern."""
    if not re.fullmatch(r"[A-Za-z_]\w*", str(name), re.ASCII):
        raise WarpmillError(f"{place}: a name is a letter, then letters, digits and _")
    if name in RESERVED_NAMES:
        raise WarpmillError(f"{place}: warpmill's own tables use that name; choose another")
    try:
        groups = re.compile(pattern).groups
    except (re.error, OverflowError) as error:
        raise WarpmillError(f"{place}{key}: not a regular expression: {error}") from error
    if groups != 1:
        raise WarpmillError(f"{place}{key}: it needs one (group), around the number")


def _tool_path(study: Path, place: str | None) -> str | None:
    if place is None or place.casefold() in ("", "null", "none", "~"):
        return None
    path = Path(place).expanduser()
    # A bare name that is not in the study is a program on PATH.
    is_program = len(path.parts) == 1 and not (study / path).exists()
    return place if is_program else str((study / path).absolute())
