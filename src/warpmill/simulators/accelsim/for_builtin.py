"""A gpgpusim.config, and the options that overlays add to it, as the built-in model takes them."""

from typing import Any

from warpmill._core.errors import WarpmillError
from warpmill.simulators.accelsim.hardware import options_behind, read_hardware
from warpmill.simulators.accelsim.install import TRACE_CONFIG
from warpmill.simulators.accelsim.options import TRACE_TIMING, Options, defaults_for, respelled

# All that a preset of warpmill's own says in Accel-Sim's terms: its SMs form no clusters.
_PRESET = {"-gpgpu_n_cores_per_cluster": "1"}
# Its default, 8192, is passed over: no GPU that can be traced has so few registers.
_REGISTERS = "-gpgpu_shader_registers"


class BuiltinOptions:
    """Takes a GPU's layers in order. Each method gives the parameters that its layer sets."""

    def __init__(self) -> None:
        self._config: Options | None = None
        self.ignored: list[str] = []

    def start_from(self, config: Options, source: str) -> dict[str, Any]:
        return self._read(config, source, f" of its {TRACE_CONFIG}")

    def append(self, extra: Options, source: str) -> dict[str, Any]:
        """The last value of an option wins, as when Accel-Sim's scripts append `extra_params`."""
        if self._config is None:
            return _over_preset(extra, source)
        extra = respelled(extra, defaults_for(self._config) | self._config)
        config = self._config | extra
        return _set_by(extra, config, self._read(config, source))

    def _read(self, config: Options, source: str, place_of_timing: str = "") -> dict[str, Any]:
        parameters, self.ignored, unreadable = read_hardware(config)
        for name in unreadable:
            place = place_of_timing if name.startswith(TRACE_TIMING) else ""
            raise WarpmillError(_refusal(source, name, config) + place)
        if _REGISTERS not in config:
            self.ignored.append(f"{_REGISTERS}(default={parameters.pop('registers_per_sm', '')})")
        self._config = config
        return parameters


def _over_preset(extra: Options, source: str) -> dict[str, Any]:
    """With no config around it, an option is honoured only if it settles its parameters alone."""
    stated = _PRESET | extra
    reading = read_hardware(stated)
    left_out = {each.partition("(")[0] for each in (*reading.ignored, *reading.unreadable)}
    for name in extra:
        moved = _set_by({name: extra[name]}, stated, reading.parameters)
        needed = {each for parameter in moved for each in options_behind(parameter, stated)}
        if name in left_out or needed - stated.keys():
            raise WarpmillError(
                f"{_refusal(source, name, extra)} over a preset; set parameters, start from a "
                "gpgpusim.config, or add the overlay ACCELSIM"
            )
    return _set_by(extra, stated, reading.parameters)


def _set_by(extra: Options, options: Options, parameters: dict[str, Any]) -> dict[str, Any]:
    """The others stay as the layers before have left them."""
    return {
        parameter: value
        for parameter, value in parameters.items()
        if extra.keys() & options_behind(parameter, options)
    }


def _refusal(source: str, name: str, options: Options) -> str:
    return f"{source}: the built-in model cannot honour {name} {options.get(name, 'left out')}"
