"""GPUs as data: a preset, then overlays, as in SM90_H100-L2_DOUBLE."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError
from warpmill.models.config import Config, Tools
from warpmill.models.gpu import Gpu, OutsideParameters
from warpmill.models.gpu_file import ParameterChanges
from warpmill.models.parameters import Parameters
from warpmill.models.simulators import SIMULATORS
from warpmill.simulators.accelsim.for_builtin import BuiltinOptions
from warpmill.simulators.accelsim.hardware import read_hardware, with_parameters
from warpmill.simulators.accelsim.install import TRACE_CONFIG, find_install
from warpmill.simulators.accelsim.options import Options, limits_of, respelled, whole_number
from warpmill.simulators.gpgpusim.install import tested_configs
from warpmill.simulators.macsim.hardware import PREFIX
from warpmill.simulators.macsim.install import find_install as find_macsim
from warpmill.study.gpus.files import SHIPPED as SHIPPED
from warpmill.study.gpus.files import GpuFiles, Layer, chosen_modules, described
from warpmill.study.gpus.modules import load_modules
from warpmill.study.gpus.outside_simulators import (
    execution_settings,
    for_macsim,
    refuse_execution_settings,
)
from warpmill.traces.kernel import HISTORY_BYTES

# It gives the built-in model what a gpgpusim.config does not say.
_LIKE_ACCELSIM = "SM7_QV100"
# AccelWattch opens these without an option having to name them.
_POWER_FILES = ("*.xml", "*.csv")
_HISTORY_KB = HISTORY_BYTES // 1024
# Accel-Sim's options give the second of each, and the first then takes its default again.
_FOLLOWS = {"l2_clock_mhz": "clock_mhz", "fp64_tensor_fma_per_cycle": "tensor_fma_per_cycle"}


def load_gpu(name: str, folders: Sequence[Path] = (), config: Config | None = None) -> Gpu:
    """Resolve `name` from the files in `folders`, the shipped ones and those of Accel-Sim."""
    config = config or Config(cache_start="cold")  # outside a study
    files = GpuFiles(folders, config.tools)
    layers = files.layers(name, for_accelsim=False)
    simulator = chosen_simulator(layers, config)
    for layer in layers if simulator != "macsim" else ():
        if knob := next((option for option in layer.options if option.startswith(PREFIX)), None):
            raise WarpmillError(f"{layer.source}: {knob} is MacSim's; ask for {name}-MACSIM")
    if simulator != "builtin" and (modules := chosen_modules(layers)):
        names = ", ".join(module for module, _ in modules.values())
        raise WarpmillError(
            f"GPU {name}: {simulator} cannot run the module {names}; ask for {name}-BUILTIN"
        )
    starts = SIMULATORS[simulator].cache_starts
    start = _last([starts[0], config.cache_start, *(layer.keys.cache_start for layer in layers)])
    if start not in starts:
        raise WarpmillError(
            f"GPU {name}: {simulator} cannot honour cache_start: {start}, "
            f"only {' or '.join(starts)}"
        )
    gpu = Gpu(name, simulator, OutsideParameters(), start)
    if gpu.is_executed:
        return _for_gpgpusim(gpu, folders, config.tools)
    refuse_execution_settings(name, layers)
    if simulator == "accelsim":
        return _for_accelsim(gpu, files.layers(name, for_accelsim=True), config)
    if simulator == "macsim":
        return for_macsim(gpu, layers, find_macsim(config.tools.macsim))
    return replace(_for_builtin(gpu, layers), modules=load_modules(layers, folders))


def chosen_simulator(layers: Sequence[Layer], config: Config) -> str:
    return _last([config.simulator, *(layer.keys.simulator for layer in layers)])


def names_model(product: str, preset: str) -> bool:
    """SM7_QV100 is a Quadro GV100 or a Tesla V100, and SM7_TITANV a TITAN V."""
    model = re.sub(r"^SM\d+_|_", "", preset.upper()).replace("QV100", "V100")
    letters = r"[\W_]*".join(map(re.escape, model))
    return bool(re.search(rf"(?<![A-Z0-9])G?{letters}(?![A-Z0-9])", product.upper()))


def preset_of_product(product: str) -> Gpu | None:
    """The shipped one for a card, by the name that the driver gives it."""
    names = (path.stem for path in sorted(SHIPPED.glob("SM[0-9]*.yaml")))
    return next((load_gpu(name) for name in names if names_model(product, name)), None)


def _last(settings: Sequence[str | None]) -> str:
    return [*filter(None, settings)][-1]


def _for_builtin(gpu: Gpu, layers: Sequence[Layer]) -> Gpu:
    values: dict[str, Any] = {}
    options = BuiltinOptions()
    for layer in layers:
        if layer.is_config:
            read = options.start_from(layer.options, layer.source)
            _require_hardware(read, layer)
            values = values or load_gpu(_LIKE_ACCELSIM).parameters.model_dump()
        else:
            read = options.append(layer.options, layer.source) if layer.options else {}
        ParameterChanges.read(read, f"{layer.source}, as parameters")
        if values and read:
            kept = {name: value for name, value in values.items() if _FOLLOWS.get(name) not in read}
            values = _complete(kept | read, layer).model_dump()
        values |= read
        values = _complete(values | layer.keys.changes(values, layer.source), layer).model_dump()
    parameters = Parameters(**values)
    if (largest := max(parameters.shared_carveouts_kb)) > parameters.l1_and_shared_kb:
        raise WarpmillError(
            f"GPU {gpu.name}: shared_carveouts_kb goes up to {largest}, "
            f"but l1_and_shared_kb is {parameters.l1_and_shared_kb}"
        )
    if gpu.cache_start == "history" and parameters.l2_kb > _HISTORY_KB:
        raise WarpmillError(
            f"GPU {gpu.name}: a history fills at most {_HISTORY_KB} KB of L2, and l2_kb is "
            f"{parameters.l2_kb}; ask for {gpu.name}-SEQUENCE, with every launch traced"
        )
    last = max(at for at, layer in enumerate(layers) if layer.keys.kind == "preset")
    preset, cards = layers[last].keys, (layer.keys.energy_fitted_on for layer in layers[last:])
    return replace(
        gpu,
        parameters=parameters,
        ignored=options.ignored,
        model_error=preset.model_error,
        untested=preset.validated_against == "nothing",
        energy_fitted_on=["", *filter(None, cards)][-1],
    )


def _complete(values: Mapping[str, Any], layer: Layer) -> Parameters:
    required = (name for name, field in Parameters.model_fields.items() if field.is_required())
    if missing := [name for name in required if name not in values]:
        raise WarpmillError(
            f"{layer.source}: parameters: {len(missing)} are missing, first {missing[0]}; "
            "give them all, or start from another preset with 'base: SM90_H100'"
        )
    return Parameters.read(values, layer.source, within=["parameters"])


def _require_hardware(parameters: Mapping[str, Any], layer: Layer) -> None:
    if not {"sms", "clock_mhz"} <= parameters.keys():
        raise WarpmillError(
            f"{layer.source}: not a whole GPU: it needs values for -gpgpu_n_clusters, "
            "-gpgpu_n_cores_per_cluster and -gpgpu_clock_domains"
        )


def _for_accelsim(gpu: Gpu, layers: Sequence[Layer], config: Config) -> Gpu:
    tested = find_install(config.tools.accelsim).tested_configs()
    whole, *rest = _from_whole_config(gpu, layers, "Accel-Sim", tested)
    if not any(name.startswith("-trace_opcode") for name in whole.options):
        raise WarpmillError(f"{whole.source}: Accel-Sim needs a {TRACE_CONFIG} beside it")
    return _with_options(gpu, whole, rest)


def _for_gpgpusim(gpu: Gpu, folders: Sequence[Path], tools: Tools) -> Gpu:
    layers = GpuFiles(folders, tools, is_executed=True).layers(gpu.name, for_accelsim=True)
    whole, *rest = _from_whole_config(gpu, layers, "GPGPU-Sim", tested_configs(tools.gpgpusim))
    return replace(_with_options(gpu, whole, rest), **execution_settings(layers))


def _from_whole_config(
    gpu: Gpu, layers: Sequence[Layer], simulator: str, tested: Iterable[str]
) -> Sequence[Layer]:
    """Below a whole config, a base serves the built-in model alone."""
    first = max((at for at, layer in enumerate(layers) if layer.is_config), default=None)
    if first is None:
        raise WarpmillError(
            f"GPU {gpu.name}: {layers[0].source} describes {layers[0].name} for the built-in model "
            f"alone; for {simulator}, start from a gpgpusim.config or one of {', '.join(tested)}"
        )
    return layers[first:]


def _with_options(gpu: Gpu, whole: Layer, rest: Sequence[Layer]) -> Gpu:
    options = _translated(whole, whole.options)
    for layer in rest:
        options = _translated(layer, options)
        options |= respelled(layer.options, options)
    if (limits := limits_of(options)) and gpu.cache_start != "sequence":
        raise WarpmillError(
            f"GPU {gpu.name}: {next(iter(limits))} limits a whole run, so launches must run in "
            f"sequence: ask for {gpu.name}-SEQUENCE, or set cache_start: sequence"
        )
    parameters = read_hardware(options).parameters
    _require_hardware(parameters, whole)
    options, files = _side_files(options, [layer.folder for layer in (*reversed(rest), whole)])
    return replace(gpu, parameters=OutsideParameters(**parameters), options=options, files=files)


def _translated(layer: Layer, options: Options) -> Options:
    changes = layer.keys.changes(read_hardware(options).parameters, layer.source)
    return with_parameters(options, changes, layer.source)


def _side_files(
    options: Options, folders: Sequence[Path]
) -> tuple[Options, dict[str, dict[str, str]]]:
    """Find the files that options name. They will be in Accel-Sim's working folder."""
    found: dict[str, Path] = {}
    if whole_number(options, "-power_simulation_enabled"):
        found = {path.name: path for ending in _POWER_FILES for path in folders[-1].glob(ending)}
    renamed = dict(options)
    for name, value in options.items():
        places = (folder / value for folder in folders if "file" in name)
        if path := next(filter(Path.is_file, places), None):
            renamed[name], found[path.name] = path.name, path
    return renamed, {name: described(path) for name, path in sorted(found.items())}
