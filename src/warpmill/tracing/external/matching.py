"""Matching another tracer's launches to the profile, when it counts only some of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.signatures import Signature, signatures
from warpmill.profiling.table import LaunchTable
from warpmill.tracing.external.interface import ExternalTracer, Seen

# A signature, and how many launches with it the tracer had seen before.
Identity = tuple[Signature, int]

# None of these tracers sees the kernels of a graph as it is replayed.
_GRAPH_CALLS = ("Graph",)


def by_identity(seen: Sequence[Seen]) -> dict[Identity, Seen]:
    """Leaves out what was captured into a graph: it took a number, but never ran."""
    earlier: Counter[Signature] = Counter()
    found = {}
    for launch in seen:
        if launch.ended:
            found[launch.signature, earlier[launch.signature]] = launch
            earlier[launch.signature] += 1
    return found


class Reconciler:
    """A whole launch table, in a tracer's spelling."""

    def __init__(self, table: LaunchTable, tracer: ExternalTracer) -> None:
        self.table, self._tracer = table, tracer
        distinct, places = signatures(table)
        spelled = [each._replace(name=tracer.spell(each.name)) for each in distinct]
        self._signatures = [spelled[place] for place in places.tolist()]
        self._in_graph = self._made_by(_GRAPH_CALLS)
        self.counted = ~(self._in_graph | self._made_by(tracer.missed_calls))

    def expected_numbers(self, launches: Sequence[int]) -> dict[int, int]:
        """The tracer's ids, if it counts what its generation does and the order is as profiled."""
        numbers = np.cumsum(self.counted) - 1 + self._tracer.first_number
        return {launch: int(numbers[launch]) for launch in launches if self.counted[launch]}

    def pair(self, seen: Sequence[Seen]) -> dict[int, Identity]:
        """By launch id, given a run that was not stopped early."""
        rows: defaultdict[Signature, list[int]] = defaultdict(list)
        for row in np.flatnonzero(~self._in_graph).tolist():
            rows[self._signatures[row]].append(row)
        pairs: dict[int, Identity] = {}
        for signature, count in Counter(each.signature for each in seen if each.ended).items():
            counted = [row for row in rows[signature] if self.counted[row]]
            # The user's tracer may have been taught the calls that its generation misses.
            matching = counted if counted and count != len(rows[signature]) else rows[signature]
            pairs |= {row: (signature, place) for place, row in enumerate(matching[:count])}
        return pairs

    def first_difference(self, seen: Sequence[Seen], pairs: dict[int, Identity]) -> str | None:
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

    def _made_by(self, calls: Sequence[str]) -> NDArray[np.bool_]:
        functions = self.table.api_function
        if functions is None:
            return np.zeros(len(self.table), np.bool_)
        is_one = [any(call in name for call in calls) for name in functions.strings]
        return np.array(is_one, np.bool_)[functions.codes]
