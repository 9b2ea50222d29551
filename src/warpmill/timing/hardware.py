"""What every unit is built from: the GPU's parameters, the time, and a place for its counters."""

from collections.abc import Mapping
from functools import lru_cache
from typing import cast

import numpy as np

from warpmill.models.parameters import FLAGS, NUMBERS, Parameters
from warpmill.timing.counters import CounterSet
from warpmill.timing.hooks import Module, Socket
from warpmill.timing.servers import Time
from warpmill.timing.tables import record_type, row

LINE_BITS = 7
LINE_BYTES = 1 << LINE_BITS
SECTOR_BITS = 5
SECTOR_BYTES = 1 << SECTOR_BITS
ALL_SECTORS = 0b1111

# To compiled code, the parameters are a record that has every number and flag under its name.
Hardware = Parameters
_FIELDS = {**NUMBERS, **dict.fromkeys(FLAGS, bool)}
_RECORD = record_type(_FIELDS)
# By their places, such as `l2_replacement`.
Modules = Mapping[str, Module]


class Setup:
    """The units of one simulation share it."""

    def __init__(self, parameters: Parameters, modules: Modules | None = None) -> None:
        self.parameters = parameters
        self.modules = modules or {}
        self.gpu = _as_record(parameters)
        self.time = row(Time)
        self.counters = CounterSet()

    def socket(self, place: str) -> Socket:
        return self.modules[place].socket if place in self.modules else row(Socket)

    def plug_in(self, place: str, instances: int, rows_each: int = 0) -> Socket:
        """Give the module in that place, if there is one, its memory and its counters."""
        if place in self.modules:
            self.modules[place].plug_in(self.counters, instances, rows_each)
        return self.socket(place)


@lru_cache
def _as_record(parameters: Parameters) -> Hardware:
    values = tuple(getattr(parameters, name) for name in _FIELDS)
    return cast(Hardware, np.array([values], _RECORD)[0])
