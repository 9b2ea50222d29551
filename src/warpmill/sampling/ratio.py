"""The method `ratio`: estimate the value per profiled nanosecond, stratum by stratum."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill.models.sampling import Sampling
from warpmill.profiling.table import LaunchTable
from warpmill.sampling.budget import cuts_within
from warpmill.sampling.design import Census, Design
from warpmill.sampling.strata import STOPPING_ALLOWANCE, Strata
from warpmill.sampling.tree import MOST_DRAWS, Cut, Line

# Fewer draws say too little about their own spread.
LEAST_DRAWS = 20
# The first round is one part in this many of what a very different GPU would need: the default
# reserve is then enough for such a GPU, and a similar one costs little.
_PARTS = 4
# All of so small a run would be traced anyway, and so it is simulated whole.
SMALL_RUN = _PARTS * LEAST_DRAWS


def ratio(table: LaunchTable, settings: Sampling) -> Design | tuple[Design, int]:
    """The design and, if it has rounds, how many of its draws make the first."""
    if settings.budget_ns or settings.budget_bytes:
        line = Line(table)
        allowed = cuts_within(table, line, settings.budget_ns, settings.budget_bytes)
        return Census.of(table) if allowed is None else draw(table, line, allowed, settings.seed)
    if len(table) <= SMALL_RUN:
        return Census.of(table)
    line = Line(table)
    cuts, first = choose_cuts(line, settings)
    return draw(table, line, cuts, settings.seed), first


def choose_cuts(line: Line, settings: Sampling) -> tuple[list[Cut], int]:
    """The cuts for the first round and the reserve, and the size of the first round."""
    allowed = float(line.whole.size_ns) ** 2 / settings.precision / STOPPING_ALLOWANCE
    _check_size(line.whole.least_draws(allowed), settings)
    upcoming = line.cuts()
    cuts: list[Cut] = []
    variance = line.whole.variance
    while variance > allowed and (cut := next(upcoming, None)):
        cuts.append(cut)
        variance -= cut.gain
        _check_size(len(cuts) + 1, settings)
    first = max(LEAST_DRAWS, math.ceil((len(cuts) + 1) / _PARTS))
    traced = math.ceil(min(first * (1 + settings.reserve), len(line.rows)))
    _check_size(traced, settings)
    cuts += islice(upcoming, max(traced - 1 - len(cuts), 0))
    return cuts[: traced - 1], first


def draw(table: LaunchTable, line: Line, cuts: Sequence[Cut], seed: int) -> Strata:
    """Draw once from the whole line, and after each cut from the half that has no draw.

    Given the half that it fell in, the earlier draw is a fair draw from that half.
    """
    fractions = np.random.default_rng(seed).random(len(cuts) + 1).tolist()
    places = [line.place_at(line.whole, fractions[0])]
    draw_of = {line.whole: 0}
    for (whole, left, right), fraction in zip(cuts, fractions[1:], strict=True):
        earlier = draw_of[whole]
        taken, empty = (left, right) if places[earlier] < left.stop else (right, left)
        draw_of[taken], draw_of[empty] = earlier, len(places)
        places.append(line.place_at(empty, fraction))
    rows = line.rows[places]
    return Strata(
        ids=table.ids[rows],
        duration_ns=table.duration_ns[rows],
        size_ns=line.size_ns[places],
        place=np.array(places),
        name=line.names.of_place[places],
        shape=line.shapes.of_place[places],
        draw=np.array(list(draw_of.values())),
        stratum_ns=np.array([stratum.size_ns for stratum in draw_of]),
        other_name=np.array([stratum.other_name for stratum in draw_of]),
        other_shape=np.array([stratum.other_shape for stratum in draw_of]),
        other_launch=np.array([stratum.other_launch for stratum in draw_of]),
    )


def _check_size(draws: float, settings: Sampling) -> None:
    if draws > MOST_DRAWS:
        raise WarpmillError(
            f"sampling: error {settings.error:g} with reserve {settings.reserve:g} takes more than "
            f"{MOST_DRAWS:,} draws, the limit of ratio; ask for less, or use the method all"
        )
