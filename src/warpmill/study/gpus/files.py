"""The files that the parts of a GPU's name stand for: warpmill's YAML, and the simulators' own."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.hashes import hash_file
from warpmill.models.config import Tools
from warpmill.models.gpu_file import NO_MODULE, GpuFile
from warpmill.models.parameters import Parameters
from warpmill.models.simulators import SIMULATORS
from warpmill.simulators.accelsim.install import (
    CONFIG,
    TRACE_CONFIG,
    expand_variables,
    find_install,
)
from warpmill.simulators.accelsim.options import Options, parse_options, read_options
from warpmill.simulators.gpgpusim.install import tested_configs
from warpmill.simulators.macsim.hardware import are_knobs, parse_knobs, read_params
from warpmill.simulators.macsim.install import PARAMS
from warpmill.sources import PROJECT
from warpmill.study.yaml_files import read_yaml

SHIPPED = PROJECT / "config" / "gpus"

_PART = re.compile(r"[A-Za-z0-9_]+")
_NUMBER = re.compile(r"(x?)([0-9]{1,20}(?:p[0-9]{1,20})?)")
_GENERATION = re.compile(r"^SM\d+_")


@dataclass(frozen=True)
class Layer:
    """A preset or an overlay."""

    name: str
    source: str  # its file, for messages
    folder: Path  # where the files are that its options name
    keys: GpuFile  # as its YAML file has them, or would
    is_config: bool = False  # whether `options` describe a whole GPU
    options: Options = field(default_factory=dict)
    ptx: tuple[Path, ...] = ()


_Shelf = dict[str, Callable[[], Layer]]


class GpuFiles:
    """Only the files that a name needs are read, so a fault in another one does no harm."""

    def __init__(self, folders: Sequence[Path], tools: Tools, is_executed: bool = False) -> None:
        self._folders = folders
        self._accelsim, self._gpgpusim = tools.accelsim, tools.gpgpusim
        self._is_executed = is_executed  # GPGPU-Sim alone knows no option of a trace.config

    def layers(self, name: str, for_accelsim: bool, derived: Sequence[str] = ()) -> list[Layer]:
        """From the first preset on. `derived` are the files of presets that build on `name`."""
        asker = f"{derived[-1]}: base: " if derived else ""
        layers: list[Layer] = []
        for position, part in enumerate(_split_name(name)):
            layer = self._find(part, for_accelsim, layers, asker)
            if layer.source in derived:
                raise WarpmillError(f"{asker}{part} is built on itself")
            if layer.keys.kind != ("overlay" if position else "preset"):
                raise WarpmillError(
                    f"{asker}GPU {name}: {part} has kind {layer.keys.kind}; a GPU is one preset "
                    "and then any overlays, as in SM90_H100-L2_DOUBLE"
                )
            if layer.keys.base:
                layers += self.layers(layer.keys.base, for_accelsim, (*derived, layer.source))
            layers.append(layer)
        return layers

    def simulators(self) -> dict[str, str]:
        """By each part that chooses one. A broken file is reported when it is asked for."""
        own, shipped = self._own_and_shipped()
        chosen: dict[str, str] = {}
        for name, make in (_aliases(shipped) | _aliases(own) | shipped | own).items():
            with suppress(WarpmillError):
                last = make()
                layers = self.layers(name, for_accelsim=False) if last.keys.base else [last]
                named = (layer.keys.simulator for layer in layers)
                chosen.update((name, simulator) for simulator in named if simulator)
        return chosen

    def _find(self, part: str, for_accelsim: bool, before: Sequence[Layer], asker: str) -> Layer:
        if not _PART.fullmatch(part) and (config := _config_at(Path(part))):
            return self._config_layer(part, config)
        if "/" in part or part.endswith(".config"):
            raise WarpmillError(f"{asker}unknown GPU {part!r}: there is no {CONFIG} at that path")
        known: list[str] = []
        for shelf in self._shelves(for_accelsim):
            if part in shelf:
                return shelf[part]()
            known += shelf
        if keys := _read_inline_overlay(part, before):
            return Layer(part, f"overlay {part}", Path(), keys)
        hint = "" if self._accelsim else " (for Accel-Sim's own names, set tools.accelsim)"
        raise WarpmillError(asker + unknown("GPU overlay" if before else "GPU", part, known) + hint)

    def _shelves(self, for_accelsim: bool) -> Iterator[_Shelf]:
        """In order of precedence. Each simulator's own description of a GPU comes first."""
        own, shipped = self._own_and_shipped()
        yield own
        if not for_accelsim:
            yield from (shipped, _aliases(own), _aliases(shipped))
        for folder in self._folders:
            yield from map(self._defined, sorted(folder.glob("define-*.yml")))
        if for_accelsim:
            yield _aliases(own)
        if self._is_executed:
            yield from self._tested(tested_configs(self._gpgpusim))
        if self._accelsim:
            install = find_install(self._accelsim)
            yield from map(self._defined, install.definitions())
            yield from self._tested(install.tested_configs())
        yield from (shipped, _aliases(shipped))
        if self._gpgpusim:
            yield from self._tested(tested_configs(self._gpgpusim))

    def _tested(self, configs: Mapping[str, Path]) -> tuple[_Shelf, _Shelf]:
        """Those that come with a simulator."""
        shelf: _Shelf = {name: partial(self._config_layer, name, configs[name]) for name in configs}
        return shelf, _aliases(shelf)

    def _own_and_shipped(self) -> tuple[_Shelf, _Shelf]:
        own = [folder for folder in self._folders if folder.resolve() != SHIPPED]
        return self._listed(own), self._listed([SHIPPED])

    def _listed(self, folders: Sequence[Path]) -> _Shelf:
        shelf: _Shelf = {}
        for folder in folders:
            for path in [*sorted(folder.glob("*.yaml")), *sorted(folder.glob("*.yml"))]:
                if folder == SHIPPED or not _is_copy_of_shipped(path):
                    shelf.setdefault(path.stem, partial(self._yaml_layer, path))
            for path in sorted(folder.glob(f"*/{CONFIG}")):
                name = path.parent.name
                shelf.setdefault(name, partial(self._config_layer, name, path))
            for path in sorted(folder.glob(f"*/{PARAMS}")):
                shelf.setdefault(path.parent.name, partial(_params_layer, path))
        return {name: make for name, make in shelf.items() if _PART.fullmatch(name)}

    def _defined(self, path: Path) -> _Shelf:
        """One of Accel-Sim's define-*.yml files. Those of its apps have neither key."""
        return {
            str(name): partial(self._defined_layer, str(name), entry, path)
            for name, entry in read_yaml(path, last_key_wins=True).items()
            if isinstance(entry, dict) and entry.keys() & {"base_file", "extra_params"}
        }

    def _defined_layer(self, name: str, entry: Mapping[str, Any], path: Path) -> Layer:
        source = f"{path}: {name}"
        key = "base_file" if "base_file" in entry else "extra_params"
        text = entry[key] or ""
        if not isinstance(text, str):
            raise WarpmillError(f"{source}.{key}: expected text")
        if key == "base_file":
            return self._config_layer(name, self._named_file(text, path, f"{source}.{key}"))
        options = parse_options(text, f"{source}.{key}", path.parent)
        return Layer(name, source, path.parent, GpuFile(kind="overlay"), options=options)

    def _config_layer(self, name: str, config: Path, trace_config: Path | None = None) -> Layer:
        beside = config.with_name(TRACE_CONFIG)
        if not trace_config and beside.is_file():
            trace_config = beside
        if not trace_config and self._accelsim:
            trace_config = find_install(self._accelsim).trace_config(config.resolve())
        options = read_options(config)
        if trace_config and not self._is_executed:
            options |= read_options(trace_config)
        keys = GpuFile(kind="preset")
        return Layer(name, str(config), config.parent, keys, is_config=True, options=options)

    def _yaml_layer(self, path: Path) -> Layer:
        document = GpuFile.read(read_yaml(path, as_typed=True), path)
        if document.simulator is not None and document.simulator not in SIMULATORS:
            raise WarpmillError(f"{path}: {unknown('simulator', document.simulator, SIMULATORS)}")
        folder, options = path.parent, {}
        named = {"gpgpusim_config": document.gpgpusim_config, "trace_config": document.trace_config}
        files = [
            self._named_file(text, path, f"{path}: {key}") for key, text in named.items() if text
        ]
        if files:
            whole = self._config_layer(path.stem, *files)
            folder, options = whole.folder, whole.options
        text = "\n".join(document.options)
        if are_knobs(text):
            options |= parse_knobs(text, f"{path}: options")
        else:
            options |= parse_options(text, f"{path}: options", path.parent)
        ptx = tuple(self._named_file(text, path, f"{path}: ptx") for text in document.ptx)
        return Layer(path.stem, str(path), folder, document, bool(files), options, ptx)

    def _named_file(self, text: str, within: Path, source: str) -> Path:
        path = within.parent / expand_variables(text, self._accelsim, source)
        if "\0" in text or not path.is_file():
            raise WarpmillError(f"{source}: there is no file {path}")
        return path


def _split_name(name: str) -> list[str]:
    """The preset, which may be the path of a gpgpusim.config or its folder, and the overlays."""
    parts = name.split("-")
    for count in range(len(parts), 1, -1):
        path = "-".join(parts[:count])
        if ("/" in path or "." in path) and _config_at(Path(path)):
            return [path, *parts[count:]]
    return [name] if any("/" in part for part in parts[1:]) else parts


def chosen_modules(layers: Sequence[Layer]) -> dict[str, tuple[str, list[tuple[str, Any]]]]:
    """For each place, its module's name, and each layer's source and parameters for it."""
    chosen: dict[str, tuple[str, list[tuple[str, Any]]]] = {}
    for layer in layers:
        if "warp_scheduler" in layer.keys.parameters.model_fields_set:
            chosen.pop("warp_scheduler", None)  # as in TWO_LEVEL-LRR
        for place, choice in layer.keys.modules.items():
            if place not in chosen or chosen[place][0] != choice.name:
                chosen[place] = choice.name, []
            chosen[place][1].append((layer.source, choice.model_extra))
    return {place: each for place, each in sorted(chosen.items()) if each[0] != NO_MODULE}


def described(path: Path) -> dict[str, str]:
    """A file that a simulator opens, as a `Gpu` lists it."""
    return {"path": str(path), "sha256": hash_file(path)}


def _params_layer(path: Path) -> Layer:
    keys, knobs = GpuFile(kind="preset", simulator="macsim"), read_params(path)
    return Layer(path.parent.name, str(path), path.parent, keys, is_config=True, options=knobs)


def _config_at(path: Path) -> Path | None:
    candidates = [path / CONFIG, path] if path.suffix == ".config" else [path / CONFIG]
    return next((each for each in candidates if path.name and each.is_file()), None)


def _aliases(shelf: _Shelf) -> _Shelf:
    """SM7_QV100 also answers to QV100."""
    return {_GENERATION.sub("", name): shelf[name] for name in reversed(shelf)}


def _is_copy_of_shipped(path: Path) -> bool:
    original = SHIPPED / path.name
    return original.is_file() and path.is_file() and path.read_bytes() == original.read_bytes()


def inline_overlay(parameter: str, value: str, is_factor: bool) -> str:
    """One that needs no file, such as `sms_66` or `l2_kb_x0p5`. `p` is the decimal point."""
    return f"{parameter}_{'x' if is_factor else ''}{value.replace('.', 'p')}"


def _read_inline_overlay(name: str, before: Sequence[Layer]) -> GpuFile | None:
    """What an overlay's file would hold; None if the name does not begin with a parameter."""
    parameter, _, text = name.rpartition("_")
    number = _NUMBER.fullmatch(text)
    if parameter not in Parameters.model_fields:
        value = text.replace("p", ".") if number else text
        names = {place: module for place, (module, _) in chosen_modules(before).items()}
        fitting = [module for module in names.values() if parameter.startswith(f"{module}_")]
        if not (module := max(fitting, key=len, default=None)):
            return None
        choice = {parameter.removeprefix(f"{module}_"): value, "name": module}
        modules = {place: choice for place in names if names[place] == module}
        return GpuFile.read({"kind": "overlay", "modules": modules}, f"overlay {name}")
    section = "scale" if number and number[1] else "parameters"
    changes = {parameter: number[2].replace("p", ".") if number else text}
    return GpuFile.read({"kind": "overlay", section: changes}, f"overlay {name}")
