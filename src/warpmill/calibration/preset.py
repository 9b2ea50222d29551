"""A whole preset, from what was measured on a card and another preset for the rest."""

import json
from contextlib import suppress
from statistics import median_low

from warpmill._core.errors import WarpmillError
from warpmill.calibration.fit import Measured, Value, fit_energy, rounded, tensor_clocks
from warpmill.models.gpu import Gpu
from warpmill.models.parameters import Parameters
from warpmill.study.gpus import SHIPPED, load_gpu, preset_of_product

# Its energies stand in for types of product that a card's loops lack.
_WITH_EVERY_TYPE = "SM90_H100"
# What their microbenchmarks measure includes more than the parameter stands for.
_NOT_TAKEN = ("fp32_lanes", "block_launch_cycles", "dram_write_wait_ns", "dram_row_miss_cycles")


def nearest_preset(card: str, capability: int) -> Gpu:
    shipped = (load_gpu(path.stem) for path in sorted(SHIPPED.glob("SM[0-9]*.yaml")))
    return preset_of_product(card) or min(
        shipped, key=lambda gpu: abs(gpu.parameters.compute_capability - capability)
    )


def preset_text(measured: Measured, base: Gpu) -> tuple[str, str]:
    """The file, and a line on how well the energies fit."""
    assert isinstance(base.parameters, Parameters)
    values = _measured_directly(measured, base.parameters)
    gpu = base.parameters.changed(**{name: each.value for name, each in values.items()})
    fit = fit_energy(measured, gpu)
    values |= fit.values
    for name in filter(lambda name: name.startswith("fitted_"), Parameters.model_fields):
        values[name] = Value(getattr(gpu, name.removeprefix("fitted_")), "as above")
    other = load_gpu(_WITH_EVERY_TYPE).parameters.model_dump()
    borrowed = [name for name in other if name.endswith("_pj") and name not in values]
    values |= {name: Value(other[name], f"as in {_WITH_EVERY_TYPE}") for name in borrowed}
    gpu = gpu.changed(fixed_clock=False, **{name: each.value for name, each in values.items()})
    notes = {"fixed_clock": "the power limit holds"} | {k: v.spread for k, v in values.items()}

    errors = abs(fit.errors)
    quality = (
        f"The energies give the power of {len(errors)} loops of random data within "
        f"{errors.mean():.1%} on average, and {errors.max():.1%} at worst."
    )
    exceptions = f", with {', '.join(borrowed)} from {_WITH_EVERY_TYPE}" if borrowed else ""
    lines = [
        "# Written by `warpmill calibrate`. A measured value is the median of the range beside it,",
        "# and a fitted one has its standard error.",
        f"# {quality}",
        "kind: preset",
        f"description: {json.dumps(measured.card)}",
        "validated_against: nothing",
        f"energy_fitted_on: {json.dumps(measured.card + exceptions)}",
        "parameters:",
    ]
    for name, value in gpu.model_dump(mode="json").items():
        setting = f"{name}: {json.dumps(value).removesuffix('.0')}"
        lines.append(f"  {setting:<34} # {notes.get(name, f'as in {base.name}')}")
    return "\n".join([*lines, ""]), quality


def _measured_directly(measured: Measured, base: Parameters) -> dict[str, Value]:
    values = {
        "compute_capability": Value(measured.compute_capability, "from the driver"),
        "power_limit_w": Value(measured.power_limit_w, "from the driver"),
        "idle_w": Value(rounded(measured.resting_w), "measured once"),
    }
    for name, runs in (measured.timing | {"tensor_clock_mhz": tensor_clocks(measured)}).items():
        if runs and name not in _NOT_TAKEN:
            # A microbenchmark can give nonsense on a generation that it was not written for.
            with suppress(WarpmillError):
                base.changed(**{name: median_low(runs)})
                values[name] = Value(median_low(runs), f"{min(runs):.10g} to {max(runs):.10g}")
    return values
