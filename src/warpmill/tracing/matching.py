"""Matching the launches that the tracer saw to the rows of the profile."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.signatures import (
    ABSENT,
    Signature,
    count_earlier,
    find_numbers_again,
    signatures,
)
from warpmill.profiling.table import Integers, LaunchTable
from warpmill.tracing.journal import Journal

_ANY_SHAPE = (0, 0, 0)
# A launch stands in for another only if their profiled times differ by less than this share.
_ALIKE = 0.1


class Identity(NamedTuple):
    """A launch, in terms that hold from one run to the next."""

    process: int
    signature: Signature
    occurrence: int


class Profile:
    """A whole launch table, seen as the tracer sees launches.

    The kernels named in `varying` have other grids in each run, and are matched by name alone. A
    sample of places in their order is as fair for the traced run as for the profiled one.
    """

    def __init__(self, table: LaunchTable, varying: frozenset[str] = frozenset()) -> None:
        self.table, self.varying = table, varying
        self.processes = int(table.process.max()) + 1
        self._exact, self._exact_places = signatures(table)
        self._signatures = list(dict.fromkeys(map(self.loosened, self._exact)))
        self._numbers = {signature: number for number, signature in enumerate(self._signatures)}
        self._places = self._places_of(self._exact, self._exact_places)
        self._occurrences = count_earlier(table.process * len(self._signatures) + self._places)

    def loosened(self, signature: Signature) -> Signature:
        return any_shape(signature.name) if signature.name in self.varying else signature

    def identify(self, launch: int) -> Identity:
        signature = self._signatures[self._places[launch]]
        return Identity(int(self.table.process[launch]), signature, int(self._occurrences[launch]))

    def pair(self, journals: Sequence[Journal]) -> dict[int, Journal]:
        """Which traced process is which profiled one.

        `journals` come in order of process id, as the profile's processes do. That order can
        change between runs, so the launches decide and the order only breaks ties.
        """
        seen = [self._tally(journal.signatures, journal.launches()) for journal in journals]
        scores = []
        for process in range(self.processes):
            expected = self._tally(self._signatures, self._places[self.table.process == process])
            for place, tally in enumerate(seen):
                differences = (expected - tally).total() + (tally - expected).total()
                scores.append((differences, abs(process - place), process, place))
        pairs: dict[int, Journal] = {}
        for _, _, process, place in sorted(scores):
            if process not in pairs and journals[place] not in pairs.values():
                pairs[process] = journals[place]
        return pairs

    def following(self, journals: Sequence[Journal]) -> "Profile":
        """This profile, with the kernels whose grids were replaced in that whole run as varying."""
        traced = {journal.signatures[i] for journal in journals for i in set(journal.launches())}
        new, gone = traced - set(self._exact), set(self._exact) - traced
        varying = self.varying | {each.name for each in new} & {each.name for each in gone}
        return self if varying == self.varying else Profile(self.table, varying)

    def ordinals(self, pairs: Mapping[int, Journal]) -> Integers:
        """For each launch, its match's number among its process's launches, or ABSENT."""
        found = np.full(len(self.table), ABSENT)
        for process, journal in pairs.items():
            traced = self._places_of(journal.signatures, journal.launches())
            rows = np.flatnonzero(self.table.process == process)
            found[rows] = find_numbers_again(self._places[rows], traced)
        return found

    def stand_ins(
        self, lacking: Iterable[int], present: NDArray[np.bool_], random: np.random.Generator
    ) -> dict[int, int]:
        """For each launch, a fair draw from the `present` ones that are like it, if any is."""
        table, drawn = self.table, {}
        for launch in lacking:
            alike = present & (self._places == self._places[launch])
            alike &= table.process == table.process[launch]
            own_ns = table.duration_ns[launch]
            alike &= np.abs(table.duration_ns - own_ns) <= _ALIKE * own_ns
            if alike.any():
                drawn[launch] = int(random.choice(np.flatnonzero(alike)))
        return drawn

    def first_difference(self, process: int, journal: Journal | None, whole: bool) -> str | None:
        """Where the traced run first leaves the profiled one; `whole` if it ran to its end."""
        ids = np.flatnonzero(self.table.process == process)
        if journal is None:
            return f"the process of launch {ids[0]} launched nothing under the tracer"
        launches = journal.launches()
        shared = min(len(ids), len(launches))
        traced_places = self._places_of(journal.signatures, launches[:shared])
        differing = np.flatnonzero(traced_places != self._places[ids[:shared]])
        if len(differing) == 0 and not (whole and shared < len(ids)):
            return None
        at = int(differing[0]) if len(differing) else shared
        traced = f"had {journal.signatures[launches[at]]}" if at < shared else "had ended"
        profiled = self._exact[self._exact_places[ids[at]]]
        return f"launch {ids[at]} of the profile is {profiled}, where the traced run {traced}"

    def _places_of(self, distinct: Sequence[Signature], places: Integers) -> Integers:
        own = [self._numbers.get(self.loosened(each), ABSENT) for each in distinct]
        return np.array(own, np.int64)[places]

    @staticmethod
    def _tally(distinct: Sequence[Signature], places: Integers) -> Counter[object]:
        """By name too, which tells processes apart when their grids vary."""
        tally: Counter[object] = Counter()
        for signature, count in zip(distinct, np.bincount(places).tolist(), strict=False):
            tally.update({signature: count, signature.name: count})
        return tally


def any_shape(name: str) -> Signature:
    return Signature(name, _ANY_SHAPE, _ANY_SHAPE)
