"""Between warpmill's hardware parameters and MacSim's knobs."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite, lcm, prod
from typing import Any

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill.simulators.macsim.knobs import PREFIX, Knobs

TRANSLATED = ("sms", "clock_mhz", "max_warps_per_sm", "max_blocks_per_sm", "l2_kb", "dram_gb_per_s")

_CLOCKS = ("clock_gpu", "clock_llc", "clock_noc", "clock_mc", "clock_cpu")
_L2 = ("num_llc", "llc_num_set", "llc_assoc", "llc_line_size")
_DRAM = ("dram_num_mc", "dram_num_channel", "dram_bus_width")
# The knobs that the parameters are read from.
READ = (*_CLOCKS, *_L2, *_DRAM, "num_sim_cores", "max_threads_per_core", "max_block_per_core")
_MOST_WAYS = 48
# How far the nearest size that MacSim can have may be from the one asked for.
_TOLERANCE = 0.05


@dataclass(frozen=True)
class Machine:
    knobs: Mapping[str, str]
    source: str

    def parameters(self) -> dict[str, Any]:
        llc, lanes = (prod(map(self.number, names)) for names in (_L2, _DRAM))
        clocks = self._effective_clocks()
        return {
            "sms": int(self.number("num_sim_cores")),
            "clock_mhz": round(1000 * clocks["clock_gpu"], 3),
            "max_warps_per_sm": int(self.number("max_threads_per_core")),
            "max_blocks_per_sm": int(self.number("max_block_per_core")),
            "l2_kb": round(llc / 1024),
            "dram_gb_per_s": round(lanes * clocks["clock_mc"], 3),
        }

    def ticks_per_cycle(self) -> int:
        """MacSim counts time in steps that all its clocks fall on."""
        steps = self._steps()
        return lcm(*(steps[name] for name in _CLOCKS[:-1])) // steps["clock_gpu"]

    def with_parameters(self, changes: Mapping[str, Any]) -> Knobs:
        if other := next((name for name in changes if name not in TRANSLATED), None):
            raise WarpmillError(
                f"{self.source}: MacSim cannot honour {other}, only {', '.join(TRANSLATED)}; "
                "set its own knobs under options"
            )
        machine = self
        # A new clock must leave DRAM's bandwidth as it was.
        if "clock_mhz" in changes:
            changes = {"dram_gb_per_s": self.parameters()["dram_gb_per_s"], **changes}
        for name in (name for name in TRANSLATED if name in changes):
            new = {PREFIX + knob: str(n) for knob, n in machine._set(name, changes[name]).items()}
            machine = Machine({**machine.knobs, **new}, self.source)
            if abs((got := machine.parameters()[name]) / changes[name] - 1) > _TOLERANCE:
                raise WarpmillError(
                    f"{self.source}: MacSim cannot honour {name}: {changes[name]:g}; "
                    f"the nearest that it can have is {got:g}"
                )
        return dict(machine.knobs)

    def number(self, name: str) -> float:
        text = self.knobs.get(PREFIX + name)
        try:
            if isfinite(value := float(text or "")) and value > 0:
                return value
        except ValueError:
            pass
        raise WarpmillError(f"{self.source}: {name} needs a positive number, and has {text!r}")

    def _set(self, name: str, value: float) -> Mapping[str, float]:
        now = self.parameters()[name]
        if name == "sms":
            return dict.fromkeys(("num_sim_cores", "num_sim_small_cores"), value)
        if name == "clock_mhz":
            return {each: round(self.number(each) * value / now, 6) for each in _CLOCKS}
        if name == "dram_gb_per_s":
            return {"dram_bus_width": max(round(self.number("dram_bus_width") * value / now), 1)}
        if name == "l2_kb":
            # The number of sets must stay a power of two.
            sets, ways = int(self.number("llc_num_set")), self.number("llc_assoc") * value / now
            while ways > _MOST_WAYS:
                sets, ways = sets * 2, ways / 2
            while ways < _MOST_WAYS / 4 and sets > 1:
                sets, ways = sets // 2, ways * 2
            return {"llc_num_set": sets, "llc_assoc": max(round(ways), 1)}
        return {
            "max_threads_per_core" if name == "max_warps_per_sm" else "max_block_per_core": value
        }

    def _steps(self) -> dict[str, int]:
        """MacSim cuts its clocks down to whole tenths of a GHz, in single precision."""
        clocks = np.array([self.number(name) for name in _CLOCKS], np.float32)
        steps = (clocks if (clocks % 1 == 0).all() else clocks * np.float32(10)).astype(int)
        if not steps.all():
            raise WarpmillError(f"{self.source}: MacSim has no clock below 0.1 GHz")
        return dict(zip(_CLOCKS, steps.tolist(), strict=True))

    def _effective_clocks(self) -> dict[str, float]:
        """Only their ratios reach the simulation, so the cores' clock is taken as it stands."""
        steps = self._steps()
        return {
            name: self.number("clock_gpu") * n / steps["clock_gpu"] for name, n in steps.items()
        }
