"""Lining launches up so that alike ones are neighbours, and cutting the line into strata.

Nothing here depends on the seed or on the error.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from warpmill.profiling.table import LaunchTable
from warpmill.sampling.design import Integers, Reals, sizes_of
from warpmill.sampling.grouping import name_codes, paired, shape_codes

# What planning expects of a GPU very unlike the profiled one: the relative variance of the rate
# (value per profiled ns) among names, among the shapes of a name, and among a shape's launches.
# These steer the cuts and size the first round. No estimate is biased if they are wrong.
NAME_VARIANCE = 0.35**2
SHAPE_VARIANCE = 0.25**2
LAUNCH_VARIANCE = 0.1**2

# Cuts are made one at a time, in Python.
MOST_DRAWS = 100_000

_Real = TypeVar("_Real", float, Reals)


def expected_variance(size_ns: _Real, name: _Real, shape: _Real, launch: _Real) -> _Real:
    """Of a stratum's estimate at a mean rate of one, given the chances that two draws differ."""
    return size_ns**2 * (NAME_VARIANCE * name + SHAPE_VARIANCE * shape + LAUNCH_VARIANCE * launch)


class Stratum(NamedTuple):
    """The launches from `start` up to `stop` in the line."""

    start: int
    stop: int
    size_ns: int
    # The chance that two draws differ in name; in name or shape; at all.
    other_name: float
    other_shape: float
    other_launch: float
    draw_ns: float  # the expected duration of a draw

    @property
    def variance(self) -> float:
        size = float(self.size_ns)
        return expected_variance(size, self.other_name, self.other_shape, self.other_launch)

    def least_draws(self, variance: float) -> float:
        """A lower bound on the draws that bring the expected variance down to `variance`."""
        share = variance / float(self.size_ns) ** 2 / LAUNCH_VARIANCE
        return 1 / (share + self.draw_ns / self.size_ns)


class Cut(NamedTuple):
    whole: Stratum
    left: Stratum
    right: Stratum

    @property
    def gain(self) -> float:
        return self.whole.variance - self.left.variance - self.right.variance

    @property
    def cost_ns(self) -> float:
        return self.left.draw_ns + self.right.draw_ns - self.whole.draw_ns


class _Runs:
    """The line as runs of launches with one code, and where in time each run begins."""

    def __init__(self, codes: Integers, elapsed: Integers) -> None:
        begins = np.r_[True, codes[1:] != codes[:-1]]
        self.of_place: Integers = np.cumsum(begins) - 1
        self.edges: Integers = elapsed[np.r_[np.flatnonzero(begins), len(codes)]]

    def mixing(self, start: int, stop: int, begin: int, end: int) -> float:
        """The chance that two draws between these places, and times, are from different runs."""
        first, last = self.of_place[start], self.of_place[stop - 1]
        if first == last:
            return 0.0
        edges: Integers = np.clip(self.edges[first : last + 2], begin, end)
        shares = (edges[1:] - edges[:-1]) / (end - begin)
        return float(np.sum(shares * (1 - shares)))

    def parted(self, places: Integers, times: Integers, begin: int, end: int) -> Reals:
        """For a cut before each place, the product of the two parts of the run that it divides."""
        runs = self.of_place[places]
        before = times - np.maximum(self.edges[runs], begin)
        after = np.minimum(self.edges[runs + 1], end) - times
        products: Reals = before.astype(float) * after
        return products


class Line:
    """All launches by name, then shape, then duration; names and shapes with short ones first."""

    def __init__(self, table: LaunchTable) -> None:
        sizes = sizes_of(table.duration_ns)
        names, shapes = name_codes(table), _shapes_by_octave(table)
        self.rows: Integers = np.lexsort((sizes, _shape_ranks(names, shapes, sizes)[shapes]))
        self.size_ns: Integers = sizes[self.rows]
        self._elapsed: Integers = np.r_[0, np.cumsum(self.size_ns)]
        self.names = _Runs(names[self.rows], self._elapsed)
        self.shapes = _Runs(shapes[self.rows], self._elapsed)
        self.whole = self._stratum(0, len(table))

    def cuts(self) -> Iterator[Cut]:
        """Cut until every launch is alone, always where variance falls most for its cost."""
        waiting: list[tuple[float, Cut]] = []
        fresh: tuple[Stratum, ...] = (self.whole,)
        while True:
            for stratum in fresh:
                if stratum.stop - stratum.start > 1:
                    cut = self._best_cut(stratum)
                    heapq.heappush(waiting, (-cut.gain / cut.cost_ns, cut))
            if not waiting:
                return
            _, cut = heapq.heappop(waiting)
            yield cut
            fresh = (cut.left, cut.right)

    def place_at(self, stratum: Stratum, fraction: float) -> int:
        """The launch that runs when this fraction of the stratum's time has passed."""
        time = self._elapsed[stratum.start] + int(fraction * stratum.size_ns)
        return min(int(self._elapsed.searchsorted(time, side="right")), stratum.stop) - 1

    def _stratum(self, start: int, stop: int) -> Stratum:
        begin, end = int(self._elapsed[start]), int(self._elapsed[stop])
        draw_ns = float(np.square(self.size_ns[start:stop], dtype=float).sum()) / (end - begin)
        return Stratum(
            start,
            stop,
            size_ns=end - begin,
            other_name=self.names.mixing(start, stop, begin, end),
            other_shape=self.shapes.mixing(start, stop, begin, end),
            other_launch=max(1 - draw_ns / (end - begin), 0.0) if stop - start > 1 else 0.0,
            draw_ns=draw_ns,
        )

    def _best_cut(self, stratum: Stratum) -> Cut:
        start, stop = stratum.start, stratum.stop
        begin, end = int(self._elapsed[start]), int(self._elapsed[stop])
        # The best cut is between two shapes, or beside the launch in the middle.
        borders = self.shapes.edges[
            self.shapes.of_place[start] + 1 : self.shapes.of_place[stop - 1] + 1
        ]
        middle = self.place_at(stratum, 0.5)
        beside = [max(middle, start + 1), min(middle + 1, stop - 1)]
        places = np.concatenate((self._elapsed.searchsorted(borders), beside))
        times = self._elapsed[places]
        # A cut gains by every pair of launches that it separates, less what the pair has in common.
        pairs = (times - begin).astype(float) * (end - times)
        gains = (
            NAME_VARIANCE * (pairs - self.names.parted(places, times, begin, end))
            + SHAPE_VARIANCE * (pairs - self.shapes.parted(places, times, begin, end))
            + LAUNCH_VARIANCE * pairs
        )
        place = int(places[np.argmax(gains)])
        return Cut(stratum, self._stratum(start, place), self._stratum(place, stop))


def _shapes_by_octave(table: LaunchTable) -> Integers:
    """Number each name, grid, block and octave of duration.

    Launches of one shape whose durations differ severalfold are doing different work. Octaves are
    centred on the shape's typical duration, so that a narrow peak stays in one piece.
    """
    shapes = shape_codes(table)
    logs = np.log2(np.maximum(table.duration_ns, 1))
    typical = np.bincount(shapes, logs) / np.bincount(shapes)
    return paired(shapes, np.rint(logs - typical[shapes]).astype(np.int64))


def _shape_ranks(names: Integers, shapes: Integers, sizes: Integers) -> Integers:
    """Each shape's rank in the line. A pool of rare kernels then holds ones of similar cost."""

    def draw_ns(codes: Integers) -> Reals:
        return np.bincount(codes, np.square(sizes, dtype=float)) / np.bincount(codes, sizes)

    name_of = np.empty(shapes.max() + 1, np.int64)
    name_of[shapes] = names
    return np.argsort(np.lexsort((draw_ns(shapes), name_of, draw_ns(names)[name_of])))
