"""What every unit is built from: the GPU's parameters, the time, and a place for its counters."""

from functools import lru_cache
from typing import cast

import numpy as np

from warpmill.models.parameters import FLAGS, NUMBERS, Parameters
from warpmill.timing.counters import CounterSet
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


class Setup:
    """The units of one simulation share it."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.gpu = _as_record(parameters)
        self.time = row(Time)
        self.counters = CounterSet()


@lru_cache
def _as_record(parameters: Parameters) -> Hardware:
    values = tuple(getattr(parameters, name) for name in _FIELDS)
    return cast(Hardware, np.array([values], _RECORD)[0])
