"""The units' counters.

Each unit has a class `Counters`. A field that is added there reaches stats.csv under its name.
In a cut launch, a traced block stands for some number of blocks, and counts so many times.
"""

from collections.abc import Iterable
from typing import NamedTuple, cast

import numpy as np

from warpmill._core.jit import inlined, not_inlined
from warpmill.timing.tables import Floats, Ints, Row, row, table

_MOST_COUNTERS = 1024


class Weight:
    blocks: float  # for how many the block stands whose work is being counted


class Counts(NamedTuple):
    """Every unit's counters as one array."""

    weight: Weight
    recent: Ints  # since the weight last changed
    earlier: Floats  # weighted
    unweighted: Ints  # the same, as it was counted


class CounterSet:
    """Gives each unit its counters, side by side in memory so that all are weighted at once."""

    def __init__(self) -> None:
        self.weight = row(Weight)
        self.weight.blocks = 1
        self.names: list[str] = []
        self._recent, self._earlier = np.zeros(_MOST_COUNTERS, np.int64), np.zeros(_MOST_COUNTERS)

    def add(self, kind: type[Row]) -> Row:
        """`kind` has only fields of type `int`."""
        dtype = np.asarray(table(kind, 0)).dtype
        return cast(Row, self.add_array(kind.__annotations__).view(dtype)[0])

    def add_array(self, names: Iterable[str]) -> Ints:
        first = len(self.names)
        self.names += names
        return self._recent[first : len(self.names)]

    def counts(self) -> Counts:
        """Of the counters that have been added."""
        size = len(self.names)
        return Counts(
            self.weight, self._recent[:size], self._earlier[:size], np.zeros(size, np.int64)
        )

    def read(self) -> dict[str, int]:
        counts = self.counts()
        totals = np.round(counts.earlier + counts.recent * self.weight.blocks)
        return dict(zip(self.names, map(int, totals.tolist()), strict=True))


@inlined
def set_weight(counts: Counts, blocks: float) -> None:
    """Of what is counted from now on."""
    if blocks != counts.weight.blocks:
        _carry_over(counts)
        counts.weight.blocks = blocks


@not_inlined
def _carry_over(counts: Counts) -> None:
    for place in range(len(counts.recent)):
        counts.earlier[place] += counts.recent[place] * counts.weight.blocks
        counts.unweighted[place] += counts.recent[place]
        counts.recent[place] = 0
