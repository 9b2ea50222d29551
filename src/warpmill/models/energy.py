"""A launch's energy by component, as a function of its counters and its time.

An event costs a fixed energy, and the chip leaks and the board idles at a fixed power. On the chip,
both go with the square of the voltage, which follows the clock.
"""

from collections.abc import Mapping
from math import sqrt
from typing import NamedTuple

from warpmill.models.parameters import Parameters

# As a share of the voltage at `fitted_clock_mhz`. A lower clock saves no more than its cycles.
_LOWEST_VOLTAGE = 0.65

COMPONENTS = {
    "idle": "Idle board",
    "leakage": "Leakage and clock tree",
    "issue": "Fetch and issue",
    "registers": "Registers",
    "fp32": "FP32 and FP16 pipe",
    "int": "Integer pipes",
    "fp64": "FP64 pipe",
    "sfu": "Special functions",
    "tensor": "Tensor cores",
    "shared": "Shared memory",
    "l1": "L1",
    "interconnect": "Interconnect",
    "l2": "L2",
    "dram": "DRAM",
    "modules": "Modules",
}
TENSOR_TYPES = ("fp16", "bf16", "tf32", "fp8", "int8", "fp64")
PIPES = ("fp32", "int", "fp64", "sfu")


class Event(NamedTuple):
    component: str
    parameter: str  # its energy
    # The parameter for the size of the memory that it reads or writes. The energy goes with the
    # square root of that, as the length of the wires does.
    size: str = ""

    @property
    def is_on_chip(self) -> bool:
        return self.component != "dram"


# By their counters.
EVENTS = {
    "issued": Event("issue", "issue_pj"),
    "register_accesses": Event("registers", "register_pj", "registers_per_sm"),
    **{f"{pipe}_operations": Event(pipe, f"{pipe}_pj") for pipe in PIPES},
    **{f"tensor_{kind}_flops": Event("tensor", f"tensor_{kind}_pj") for kind in TENSOR_TYPES},
    "shared_wavefronts": Event("shared", "shared_pj", "l1_and_shared_kb"),
    **{
        f"l1_{kind}_sectors": Event("l1", "l1_pj", "l1_and_shared_kb")
        for kind in ("read", "write", "local")
    },
    "interconnect_requests": Event("interconnect", "request_pj"),
    "interconnect_sectors": Event("interconnect", "interconnect_pj"),
    **{
        f"l2_{kind}_sectors": Event("l2", f"l2_{kind}_pj", "l2_kb")
        for kind in ("read", "write", "atomic")
    },
    "dram_read_sectors": Event("dram", "dram_read_pj"),
    "dram_write_sectors": Event("dram", "dram_write_pj"),
    "dram_row_misses": Event("dram", "dram_activation_pj"),
}


def voltage(slope: float, mhz: float, fitted_mhz: float) -> float:
    """As a share of that at `fitted_mhz`. The timing model compiles this too."""
    return max(1 + slope * (mhz / fitted_mhz - 1), _LOWEST_VOLTAGE)


def picojoules(event: Event, gpu: Parameters) -> float:
    """At `fitted_clock_mhz`."""
    growth = getattr(gpu, event.size) / getattr(gpu, f"fitted_{event.size}") if event.size else 1
    return float(getattr(gpu, event.parameter)) * sqrt(growth)


def sram_mb(gpu: Parameters) -> float:
    """Leakage goes with the number of transistors, for which this stands."""
    return (gpu.sms * (gpu.registers_per_sm * 4 / 1024 + gpu.l1_and_shared_kb) + gpu.l2_kb) / 1024


def energy(
    counters: Mapping[str, float], gpu: Parameters, charges: Mapping[str, float]
) -> dict[str, float]:
    """From the built-in model's counters of one launch. `charges` are the modules', in pJ."""
    ns = counters["time"]
    on_chip = voltage(gpu.voltage_slope, 1000 * counters["cycles"] / ns, gpu.fitted_clock_mhz) ** 2
    nj = dict.fromkeys(COMPONENTS, 0.0)
    nj["idle"] = gpu.idle_w * ns
    nj["leakage"] = gpu.leakage_w_per_mb * sram_mb(gpu) * on_chip * ns
    for name, event in EVENTS.items():
        each = picojoules(event, gpu) * (on_chip if event.is_on_chip else 1)
        nj[event.component] += counters[name] * each / 1000
    nj["modules"] = on_chip * sum(counters[name] * pj for name, pj in charges.items()) / 1000
    return {"energy_nj": sum(nj.values())} | {f"{name}_nj": each for name, each in nj.items()}
