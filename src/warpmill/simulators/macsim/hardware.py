"""MacSim's knobs, as params.in and its command line give them, and as warpmill's parameters."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite, lcm, prod
from pathlib import Path
from typing import Any

import numpy as np

from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.files import read_text

# By name, with the two hyphens of MacSim's command line, which tell them from Accel-Sim's options.
Knobs = dict[str, str]

PREFIX = "--"
# What warpmill sets itself. Left to its defaults, MacSim stops after 1,000 instructions of each
# warp or a million cycles, and reports a normal end.
FIXED = {
    "--max_insts": str(2**32 - 1),
    "--max_insts1": str(2**63 - 1),
    "--sim_cycle_count": "0",
    "--blocks_to_simulate": "0",
    "--max_blocks_to_simulate": "0",
    "--enable_trace_max_thread": "0",
    "--repeat_trace": "0",
    "--trace_name_file": "trace_file_list",
    "--out": ".",
}
# The shipped params.in turns these on, for tens of megabytes of text from each run.
QUIET = {"--debug_trace_read": "0", "--debug_print_trace": "0"}

_OPTION = re.compile(r"(--\w+)=([^=\s]+)")
# By the start of a knob's type. Its other types are unsigned.
_FORMS = {
    "string": ".*",
    "bool": "[01]",
    "float": r"-?(\d+\.?\d*|\.\d+)",
    **dict.fromkeys(["int", "long"], r"-?\d+"),
}

TRANSLATED = ("sms", "clock_mhz", "max_warps_per_sm", "max_blocks_per_sm", "l2_kb", "dram_gb_per_s")

_CLOCKS = ("clock_gpu", "clock_llc", "clock_noc", "clock_mc", "clock_cpu")
_L2 = ("num_llc", "llc_num_set", "llc_assoc", "llc_line_size")
_DRAM = ("dram_num_mc", "dram_num_channel", "dram_bus_width")
# The knobs that the parameters are read from.
READ = (*_CLOCKS, *_L2, *_DRAM, "num_sim_cores", "max_threads_per_core", "max_block_per_core")
_MOST_WAYS = 48
# How far the nearest size that MacSim can have may be from the one asked for.
_TOLERANCE = 0.05


def read_params(path: Path) -> Knobs:
    """As in MacSim, the first value of a knob wins."""
    knobs: Knobs = {}
    for line in read_text(path).splitlines():
        name, value, *_ = *line.split(), "", ""
        if value and not name.startswith("#"):
            knobs.setdefault(PREFIX + name, value)
    return knobs


def format_params(knobs: Mapping[str, str]) -> str:
    return "".join(f"{name.removeprefix(PREFIX)} {value}\n" for name, value in knobs.items())


def are_knobs(text: str) -> bool:
    return _without_remarks(text).lstrip().startswith(PREFIX)


def parse_knobs(text: str, source: str) -> Knobs:
    knobs = {}
    for word in _without_remarks(text).split():
        if not (option := _OPTION.fullmatch(word)):
            raise WarpmillError(f"{source}: expected --knob=value, at {word[:40]!r}")
        knobs[option[1]] = option[2]
    return knobs


def check_knobs(
    knobs: Mapping[str, str], known: Mapping[str, tuple[str, str]], source: str
) -> None:
    """MacSim crashes on a name that it does not know, and reads a bad number as 0."""
    for option, value in knobs.items():
        name = option.removeprefix(PREFIX)
        if not option.startswith(PREFIX):
            raise WarpmillError(f"{source}: MacSim cannot honour {option}; it takes --knob=value")
        if option in FIXED:
            raise WarpmillError(f"{source}: warpmill sets {option}, so that each launch runs whole")
        if name not in known:
            raise WarpmillError(f"{source}: {unknown('knob of MacSim', name, known)}")
        kind = known[name][0]
        form = next((form for start, form in _FORMS.items() if kind.startswith(start)), r"\d+")
        if not re.fullmatch(form, value, re.ASCII):
            raise WarpmillError(f"{source}: {option} is of type {kind}, and cannot be {value!r}")


def _without_remarks(text: str) -> str:
    return re.sub("#.*", "", text)


@dataclass(frozen=True)
class Machine:
    knobs: Mapping[str, str]
    source: str

    def parameters(self) -> dict[str, Any]:
        llc, lanes = (prod(map(self.number, names)) for names in (_L2, _DRAM))
        # Only the clocks' ratios reach the simulation, so that of the cores is taken as it stands.
        steps, ghz = self._steps(), self.number("clock_gpu")
        clocks = {name: ghz * n / steps["clock_gpu"] for name, n in steps.items()}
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
        with suppress(ValueError):
            if isfinite(value := float(text or "")) and value > 0:
                return value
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
        knob = "max_threads_per_core" if name == "max_warps_per_sm" else "max_block_per_core"
        return {knob: value}

    def _steps(self) -> dict[str, int]:
        """MacSim cuts its clocks down to whole tenths of a GHz, in single precision."""
        clocks = np.array([self.number(name) for name in _CLOCKS], np.float32)
        steps = (clocks if (clocks % 1 == 0).all() else clocks * np.float32(10)).astype(int)
        if not steps.all():
            raise WarpmillError(f"{self.source}: MacSim has no clock below 0.1 GHz")
        return dict(zip(_CLOCKS, steps.tolist(), strict=True))
