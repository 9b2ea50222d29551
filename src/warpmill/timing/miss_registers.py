"""A cache's miss registers (MSHRs). They fall free in order, and a miss that finds none waits.

The accesses behind that miss wait too, even if they hit.
"""

from typing import NamedTuple

import numpy as np

from warpmill._core.jit import inlined
from warpmill.timing.tables import Ints


class MissRegisters(NamedTuple):
    """Of alike units side by side, such as every SM's L1."""

    each: int
    free_at: Ints
    # Of each unit.
    latest: Ints  # the place in `free_at` of the one that was taken last
    held_until: Ints


def build(units: int, each: int) -> MissRegisters:
    free_at, held_until = np.zeros(units * each, np.int64), np.zeros(units, np.int64)
    return MissRegisters(each, free_at, np.arange(units) * each, held_until)


@inlined
def take(registers: MissRegisters, unit: int) -> None:
    """Hold the unit until its oldest register is free."""
    place = registers.latest[unit] + 1
    if place == (unit + 1) * registers.each:
        place -= registers.each
    registers.latest[unit] = place
    registers.held_until[unit] = max(registers.held_until[unit], registers.free_at[place])


@inlined
def keep_until(registers: MissRegisters, unit: int, cycle: int) -> None:
    """The one that was taken last."""
    place = registers.latest[unit]
    registers.free_at[place] = max(registers.free_at[place], cycle)
