"""Fitting the energy of each event to the power of the microbenchmarks' loops."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from warpmill.models.base import Model
from warpmill.models.energy import EVENTS, sram_mb, voltage
from warpmill.models.parameters import Parameters

# A loop that draws this share of the limit may have been slowed by it.
_NEAR_LIMIT = 0.95


class Loop(Model):
    name: str
    watts: float
    mhz: float
    rates: dict[str, float]  # of the model's counters, a second


class Measured(Model):
    card: str
    compute_capability: int
    power_limit_w: float
    resting_w: float  # with no program on it, and so at its lowest clock
    timing: dict[str, list[float]]  # each parameter, in each run
    loops: list[Loop]


class Value(NamedTuple):
    value: float
    spread: str


class Fit(NamedTuple):
    values: dict[str, Value]  # of the parameters that some loop shows
    errors: NDArray[np.float64]  # of each loop's power, as a share of it


def fit_energy(measured: Measured, gpu: Parameters) -> Fit:
    """`gpu` has the card's sizes and clock."""
    loops = measured.loops
    watts = np.array([loop.watts for loop in loops])
    used = [EVENTS[name] for name in EVENTS if any(name in loop.rates for loop in loops)]
    on_chip = {"leakage_w_per_mb": True} | {event.parameter: event.is_on_chip for event in used}
    names = list(on_chip)
    # Watts for a value of 1, at the highest clock.
    amounts = np.zeros((len(loops), len(names)))
    amounts[:, 0] = sram_mb(gpu)
    for row, loop in zip(amounts, loops, strict=True):
        for counter, rate in loop.rates.items():
            row[names.index(EVENTS[counter].parameter)] += rate / 1e12

    def errors(values: NDArray[np.float64]) -> NDArray[np.float64]:
        squares = [[voltage(values[-1], loop.mhz, gpu.clock_mhz) ** 2] for loop in loops]
        scaled = amounts * np.where([*on_chip.values()], squares, 1)
        return np.asarray((measured.resting_w + scaled @ values[:-1]) / watts - 1)

    # Only loops that the limit slows show the voltage's slope, which is otherwise held at 1.
    freedom = 1 if watts.max() >= _NEAR_LIMIT * measured.power_limit_w else 1e-6
    bounds = [0] * len(names) + [1 - freedom], [np.inf] * len(names) + [1 + freedom]
    start = np.append(10 / amounts.max(axis=0), 1)
    found = least_squares(errors, start, bounds=bounds, x_scale=start)
    variance = np.sum(found.fun**2) / max(len(loops) - len(start), 1)
    jacobian = found.jac * start
    deviations = start * np.sqrt(variance * np.diag(np.linalg.pinv(jacobian.T @ jacobian)))
    values = {
        name: Value(rounded(value), f"± {rounded(deviation, 2):g}")
        for name, value, deviation in zip(
            [*names, "voltage_slope"], found.x, deviations, strict=True
        )
    }
    return Fit(values, found.fun)


def rounded(value: float, digits: int = 3) -> float:
    return float(f"{round(value, 6):.{digits}g}")


def tensor_clocks(measured: Measured) -> list[float]:
    """Of the loops of products that the power limit did not slow."""
    return [
        loop.mhz
        for loop in measured.loops
        if any(name.startswith("tensor") and "fp64" not in name for name in loop.rates)
        and loop.watts < _NEAR_LIMIT * measured.power_limit_w
    ]
