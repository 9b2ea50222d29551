"""Matching another tracer's launches to the profile, when it counts only some of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest

import numpy as np

from warpmill.profiling.signatures import ABSENT, Signature, find_again, signatures
from warpmill.profiling.table import LaunchTable
from warpmill.tracing.external import ExternalTracer, Seen


def among(wanted: Mapping[int, Signature], seen: Sequence[Seen]) -> dict[int, Seen]:
    """Those of `wanted` that ran. What was captured into a graph took a number, but never ran."""
    ran = [launch for launch in seen if launch.ended]
    places = find_again(wanted.values(), (launch.signature for launch in ran)).tolist()
    return {i: ran[place] for i, place in zip(wanted, places, strict=True) if place != ABSENT}


class Reconciler:
    """A whole launch table, in a tracer's spelling."""

    def __init__(self, table: LaunchTable, tracer: ExternalTracer) -> None:
        self.table, self._tracer = table, tracer
        distinct, places = signatures(table)
        spelled = [each._replace(name=tracer.spell(each.name)) for each in distinct]
        self._signatures = [spelled[place] for place in places.tolist()]
        # None of these tracers sees the kernels of a graph as it is replayed.
        self._in_graph = table.made_by("Graph")
        self.counted = ~(self._in_graph | table.made_by(tracer.missed_calls))

    def expected_numbers(self, launches: Sequence[int]) -> dict[int, int]:
        """The tracer's ids, if it counts what its generation does and the order is as profiled."""
        numbers = np.cumsum(self.counted) - 1 + self._tracer.first_number
        return {launch: int(numbers[launch]) for launch in launches if self.counted[launch]}

    def visible(self, seen: Sequence[Seen]) -> dict[int, Signature]:
        """The launches that the tracer sees, by id, given a run that was not stopped early."""
        own = {row: self._signatures[row] for row in np.flatnonzero(~self._in_graph).tolist()}
        made, ran = Counter(own.values()), Counter(each.signature for each in seen if each.ended)
        counted = {signature for row, signature in own.items() if self.counted[row]}
        # The user's tracer may have been taught the calls that its generation misses.
        return {
            row: each
            for row, each in own.items()
            if self.counted[row] or each not in counted or ran[each] == made[each]
        }

    def first_difference(self, seen: Sequence[Seen], pairs: Mapping[int, Seen]) -> str | None:
        expected = sorted({*np.flatnonzero(self.counted).tolist(), *pairs})
        for row, launch in zip_longest(expected, (each for each in seen if each.ended)):
            if row is not None and not (launch and launch.signature == self._signatures[row]):
                traced = f"had {launch.signature}" if launch else "had ended"
                return (
                    f"launch {row} of the profile is {self._signatures[row]}, "
                    f"where the traced run {traced}"
                )
        return None

    def why_unseen(self, launch: int) -> str | None:
        if self.counted[launch] or self.table.api_function is None:
            return None
        return f"{self._tracer.title} does not see launches by {self.table.api_function[launch]}"
