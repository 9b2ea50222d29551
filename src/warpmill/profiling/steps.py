"""Finding a program's repeated steps from the order of its launches alone.

A kernel that runs once in each step is an *anchor*: the stretches from one of its launches to the
next hold the same kernels. A layer has anchors too, so the loops must be told from each other.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.signatures import signatures
from warpmill.profiling.table import Integers, Labels, LaunchTable

SET_UP, PREFILL, STEP, END = "set-up", "prefill", "step", "end"

# The least share of the launches that must repeat, and of those that the widest loop repeats.
_OF_ALL, _OF_WIDEST = 1 / 4, 1 / 2
# A token has this many times the signatures of one of its layers; an epoch has those of its steps.
_MORE_VARIED = 1.15
# The least share of a prompt's launches that its tokens have.
_OF_PROMPT = 3 / 4


def find_steps(table: LaunchTable) -> Labels:
    """Each launch's part of the run, or "" if nothing repeats. Each process counts its own."""
    known: dict[str, int] = {}
    codes = np.zeros(len(table), np.int32)
    for process in np.unique(table.process):
        rows = np.flatnonzero(table.process == process)
        for name, part in _Sequence(table.select(rows)).parts():
            if part.start < part.stop:
                codes[rows[part]] = known.setdefault(name, len(known))
    return Labels(tuple(known), codes)


class _Loop(NamedTuple):
    anchors: Integers
    repeats: Integers  # the stretches, by number, that hold the same kernels as a neighbour

    def stretch(self, number: int) -> slice:
        return slice(*self.anchors[number : number + 2].tolist())

    @property
    def typical(self) -> slice:
        """The repeat that holds the middle one of the repeated launches."""
        launches = np.cumsum(np.diff(self.anchors)[self.repeats])
        return self.stretch(self.repeats[launches.searchsorted(launches[-1] / 2)])

    @property
    def repeated_launches(self) -> int:
        return int(np.diff(self.anchors)[self.repeats].sum())


class _Sequence:
    """Steps are compared by their kernels' names, since grids grow with a cache of keys."""

    def __init__(self, table: LaunchTable) -> None:
        self.names, self.signatures = table.name.codes, signatures(table)[1]
        self.durations = table.duration_ns.clip(min=1)
        # Stretches of the same kernels have the same sum of these random numbers.
        numbers = np.random.default_rng(0).integers(2**63, size=len(table.name.strings))
        self.sums = np.cumsum(np.r_[0, numbers[self.names]])

    def parts(self) -> Iterator[tuple[str, slice]]:
        if not (loop := self._main_loop()):
            yield "", slice(0, len(self.names))
            return
        start, ends = self._end_of_set_up(loop), self._ends(loop)
        edges = np.r_[start, ends[ends > start]]
        is_odd, numbers = ~self._repeats(edges), count(1)
        # A prefill may also have the steps' own kernels, on larger grids.
        is_odd[0] |= self.durations[start : edges[1]].sum() > 2 * self.durations[loop.typical].sum()
        later = loop.anchors[loop.repeats].searchsorted(edges[1:]).clip(max=len(loop.repeats) - 1)
        yield SET_UP, slice(0, start)
        for number, (first, end) in enumerate(pairwise(edges.tolist())):
            part, step = slice(first, end), loop.repeats[later[number]]
            is_prefill = is_odd[number] and self._lacks(part, loop.stretch(step))
            yield PREFILL if is_prefill else f"{STEP} {next(numbers)}", part
        yield END, slice(edges[-1], len(self.names))

    def _main_loop(self) -> _Loop | None:
        """Go outwards from the shortest loop, while the longer one does more than repeat it."""
        loops = list(self._loops())
        widest = max((loop.repeated_launches for loop in loops), default=0)
        if widest < _OF_ALL * len(self.names):
            return None
        by_length = defaultdict(list)
        for loop in loops:
            if loop.repeated_launches >= _OF_WIDEST * widest:
                by_length[len(self.names[loop.typical])].append(loop)
        main, *longer = (self._best_anchored(by_length[length]) for length in sorted(by_length))
        for loop in longer:
            inner, outer = (len(np.unique(self.signatures[x.typical])) for x in (main, loop))
            if outer > _MORE_VARIED * inner and not self._has_prefill(main, loop.typical):
                main = loop
        return main

    def _loops(self) -> Iterator[_Loop]:
        for kinds in (self.names, self.signatures):
            order = np.argsort(kinds, kind="stable")
            for anchors in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
                if len(anchors) > 2 and (repeats := self._repeats(anchors)).any():
                    yield _Loop(anchors, np.flatnonzero(repeats))

    def _repeats(self, edges: Integers) -> NDArray[np.bool_]:
        as_next = np.diff(self.sums[edges], 2) == 0
        return np.array(np.r_[as_next, False] | np.r_[False, as_next])

    def _best_anchored(self, loops: list[_Loop]) -> _Loop:
        """Of anchors that are as frequent as most, the one nearest to an edge of a step."""
        usual = np.bincount([len(loop.anchors) for loop in loops]).argmax()
        loops = [loop for loop in loops if len(loop.anchors) == usual]
        return min(loops, key=lambda loop: min(self._margins(loop)))

    def _ends(self, loop: _Loop) -> Integers:
        """Each from the nearer anchor, since steps may differ in length."""
        anchors, (before, after) = loop.anchors[: loop.repeats[-1] + 2], self._margins(loop)
        ends = anchors + after
        if before < after:
            ends[:-1] = np.maximum(anchors[1:] - before, anchors[:-1] + 1)
        return ends

    def _margins(self, loop: _Loop) -> tuple[int, int]:
        """A step's launches before its anchor, and from it on. The first step would mislead."""
        last = loop.stretch(loop.repeats[-1])
        following = self.names[last.stop : 2 * last.stop - last.start]
        after = int(np.r_[following != self.names[last][: len(following)], True].argmax())
        return last.stop - last.start - after, after

    def _end_of_set_up(self, loop: _Loop) -> int:
        """The cut with most of the steps' kernels after it, and most others before it."""
        first = loop.anchors[loop.repeats[0]]
        is_shared = np.isin(self.names[:first], self.names[loop.typical])
        return int(np.cumsum(np.r_[0, 2 * is_shared - 1]).argmin())

    def _has_prefill(self, loop: _Loop, part: slice) -> bool:
        """Then `part` is one prompt of several, and its tokens are the steps."""
        first, end = loop.anchors.searchsorted([part.start, part.stop])
        numbers = np.arange(max(first - 1, 0), min(end, len(loop.anchors) - 1))
        repeats = np.intersect1d(numbers, loop.repeats)
        others = map(loop.stretch, np.setdiff1d(numbers, repeats))
        are_tokens = np.diff(loop.anchors)[repeats].sum() > _OF_PROMPT * (part.stop - part.start)
        return are_tokens and any(self._lacks(x, loop.stretch(repeats[-1])) for x in others)

    def _lacks(self, part: slice, step: slice) -> bool:
        """Whether most of the step's time goes to signatures that `part` does not have."""
        is_absent = ~np.isin(self.signatures[step], self.signatures[part])
        return bool(np.average(is_absent, weights=self.durations[step]) > 1 / 2)
