"""A study's config: config/config.yaml, under whatever the command line sets."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from warpmill._core.errors import WarpmillError
from warpmill.models.base import Model
from warpmill.models.config import Config, Hardware
from warpmill.models.sampling import Sampling
from warpmill.sampling import check_settings, options_of
from warpmill.study.paths import CONFIG
from warpmill.study.yaml_files import read_yaml

Keys = TypeVar("Keys", bound=Model)

# The profilers that can honour a key of `hardware`.
_ONLY_FOR = {
    "metrics": ("ncu", "nvprof"),
    "events": ("nvprof",),
    "caches": ("ncu",),
    "spare_launches": ("ncu",),
}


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

    config = Config()
    for source, document in layers.items():
        layer = Config.read(document, source)
        sampling = overlay_sampling(config.sampling, layer.sampling, source)
        config = overlaid(config, layer).model_copy(update={"sampling": sampling})
    _check_hardware(config.hardware)
    places = {tool: _tool_path(study, place) for tool, place in config.tools if place}
    return config.model_copy(update={"tools": config.tools.model_copy(update=places)})


def overlaid(below: Keys, above: Keys) -> Keys:
    """A section changes key by key, and anything else is replaced whole."""
    changes = _stated(above)
    for key, new in changes.items():
        if isinstance(old := getattr(below, key), Model):
            changes[key] = old.model_copy(update=_stated(new))
        elif isinstance(old, dict):
            changes[key] = old | new
    return below.model_copy(update=changes)


def overlay_sampling(below: Sampling, above: Sampling, source: Path | str) -> Sampling:
    """One method's options do not carry over to another."""
    method = above.stated().get("method", below.method)
    dropped = options_of(below.method) if method != below.method else ()
    kept = {key: value for key, value in below.stated().items() if key not in dropped}
    try:
        return check_settings(**kept | above.stated())
    except WarpmillError as error:
        raise WarpmillError(f"{source}: {error}") from error


def _stated(keys: Model) -> dict[str, Any]:
    return {key: getattr(keys, key) for key in keys.model_fields_set}


def _check_hardware(settings: Hardware) -> None:
    """Once the layers are merged, since one may name the profiler and another the key."""
    stated = _stated(settings)
    for key, profilers in _ONLY_FOR.items():
        goes_without_saying = stated.get(key) in (None, (), ("cycles",), settings.cache_state)
        if settings.profiler not in profilers and not goes_without_saying:
            raise WarpmillError(
                f"config: hardware: {settings.profiler} cannot honour {key}; that needs profiler: "
                + " or ".join(profilers)
            )


def _tool_path(study: Path, place: str) -> str:
    path = Path(place).expanduser()
    # A bare name that is not in the study is a program on PATH.
    is_program = len(path.parts) == 1 and not (study / path).exists()
    return place if is_program else str((study / path).absolute())
