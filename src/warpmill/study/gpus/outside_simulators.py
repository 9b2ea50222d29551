"""What MacSim and GPGPU-Sim take from a GPU's layers: knobs, variables and replacement PTX."""

from collections.abc import Sequence
from dataclasses import replace
from os.path import isfile
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError
from warpmill.models.config import Config
from warpmill.models.gpu import Gpu, OutsideParameters
from warpmill.models.simulators import SIMULATORS
from warpmill.simulators.macsim.hardware import (
    FIXED,
    PREFIX,
    QUIET,
    READ,
    TRANSLATED,
    Machine,
    check_knobs,
    read_params,
)
from warpmill.simulators.macsim.install import PARAMS, Install
from warpmill.study.gpus.files import GpuFiles, Layer, described

_NOTHING = "(?!)"


def for_macsim(gpu: Gpu, layers: Sequence[Layer], install: Install) -> Gpu:
    """With the knobs, what they say as parameters, and the preset's untranslated parameters."""
    known, root = install.knobs(), layers[0]
    is_own = root.source.endswith(PARAMS)
    if root.is_config and not is_own:
        raise WarpmillError(
            f"GPU {gpu.name}: {root.source} describes {root.name} for Accel-Sim; for MacSim, "
            f"start from one of warpmill's presets or from a {PARAMS}"
        )
    given = root.options if is_own else read_params(install.params)
    source = root.source if is_own else str(install.params)
    knobs = {option: value for option, value in given.items() if option not in FIXED}
    check_knobs(knobs, known, source)
    knobs |= {k: v for k, v in (FIXED | QUIET).items() if k.removeprefix(PREFIX) in known}
    if knobs.get("--core_type") != "nvbit":
        raise WarpmillError(f"{source}: core_type must be nvbit, for the traces of MacSim's tracer")
    knobs |= {PREFIX + k: known[k][1] for k in READ if k in known and PREFIX + k not in knobs}
    before = Machine(knobs, source).parameters()

    ignored: list[str] = []
    for layer in layers[is_own:]:
        changes = layer.keys.changes(before, layer.source)
        if layer is root:
            ignored = [parameter for parameter in changes if parameter not in TRANSLATED]
            changes = {key: value for key, value in changes.items() if key in TRANSLATED}
        check_knobs(layer.options, known, layer.source)
        knobs = Machine(knobs, layer.source).with_parameters(changes) | layer.options
        before = Machine(knobs, layer.source).parameters()

    if before["sms"] > (most := install.most_cores() or before["sms"]):
        raise WarpmillError(
            f"GPU {gpu.name}: it has {before['sms']} SMs, and this MacSim at most {most}; add an "
            f"overlay with parameters: {{sms: {most}}}, or raise MAX_NUM_CORES in its source"
        )
    is_stated = is_own or any("--max_block_per_core" in layer.options for layer in layers)
    parameters = OutsideParameters(**before, traced_occupancy=not is_stated)
    return replace(gpu, parameters=parameters, options=knobs, ignored=ignored)


def executed_pattern(folders: Sequence[Path], config: Config) -> str:
    """Names in which the last part to choose a simulator, or else the config, chooses GPGPU-Sim.

    Snakemake picks a rule by the target's name alone. A slash follows the name.
    """
    if config.tools.gpgpusim is None:
        return _NOTHING
    chosen = GpuFiles(folders, config.tools).simulators()
    executing = [name for name, kind in SIMULATORS.items() if kind.runs_programs]
    ours = "|".join(name for name in chosen if chosen[name] in executing) or _NOTHING
    others = "|".join(name for name in chosen if chosen[name] not in executing) or _NOTHING
    neutral = f"(?!(?:{others})[-/])[^/-]*"
    start = f"(?:[^/]*-)?(?:{ours})" + (f"|{neutral}" if config.simulator in executing else "")
    return f"(?:{start})(?:-{neutral})*"


def refuse_execution_settings(name: str, layers: Sequence[Layer]) -> None:
    for layer in layers:
        if layer.keys.environment or layer.ptx:
            raise WarpmillError(
                f"{layer.source}: only GPGPU-Sim can honour {'ptx' if layer.ptx else 'environment'}"
                f"; ask for {name}-GPGPUSIM"
            )


def execution_settings(layers: Sequence[Layer]) -> dict[str, Any]:
    """The fields of a `Gpu`. A variable that names a file makes its content count too."""
    environment: dict[str, str] = {}
    named: dict[str, dict[str, str]] = {}
    ptx: Sequence[Path] = ()
    for layer in layers:
        for variable, value in layer.keys.environment.items():
            environment[variable] = value
            named.pop(variable, None)
            path = Path(layer.source).parent / value
            # Unlike Path.is_file, this says no to a value that is too long for a name.
            if isfile(path):  # noqa: PTH113
                named[variable] = described(path)
        ptx = layer.ptx or ptx
    return {"environment": environment, "environment_files": named, "ptx": [*map(described, ptx)]}
