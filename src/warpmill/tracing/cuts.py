"""Which thread blocks of a large launch to trace."""

from itertools import groupby

import numpy as np

from warpmill.traces.geometry import Integers, stretches
from warpmill.traces.kernel import Cut, Runs, joined

# A prime, so that the runs do not all fall on the same column of a grid.
_RUNS = 31
# Runs start and end on multiples of the largest portable cluster.
_ALIGNMENT = 8
# The tracer numbers a cut launch's blocks in 32 bits.
_MAX_BLOCKS = 0xFFFF_FFFF
# A launch is traced again for heavy blocks that have this share of its work, or of which one has
# this many times the work of any that was traced.
_HEAVY_SHARE = 0.02
_HEAVIER = 1.5


def choose_cut(blocks: int, limit: int) -> Cut | None:
    """Runs of blocks that are spread over the grid, and one at its end: at most `limit` in all.

    The block that ends last may have work of its own, such as adding up the others' results.
    """
    if blocks <= limit or blocks > _MAX_BLOCKS:
        return None
    if limit <= _RUNS:
        return Cut(1, -(-blocks // limit))
    run = limit // (_RUNS + 1)
    step = _ALIGNMENT if run >= _ALIGNMENT else 1
    run = run // step * step
    last = -(-(blocks - run) // step) * step
    return Cut(run, -(-blocks // (_RUNS * step)) * step, ((last, blocks - last),))


def with_work(cut: Cut, cells: Integers) -> Cut:
    """Add what the tracer counted."""
    return cut._replace(work=tuple((len([*same]), work) for work, same in groupby(cells.tolist())))


def better_cut(cut: Cut, blocks: int, limit: int) -> Cut | None:
    """One that has the heavy blocks, if this one's counts show that it lacks some that matter.

    A block is heavy if a sample in proportion to work would be sure to draw it.
    """
    first, length, work, traced = stretches(cut, blocks)
    total = float(work @ length)
    order = np.argsort(-work, kind="stable")
    heavy = order[(work[order] * limit >= 2 * total) & (np.cumsum(length[order]) <= limit // 2)]
    lacking = heavy[~traced[heavy]]
    if not len(lacking):
        return None
    is_small = work[lacking] @ length[lacking] < _HEAVY_SHARE * total
    if is_small and work[lacking].max() < _HEAVIER * work[traced].max():
        return None
    spread = choose_cut(blocks, limit - int(length[heavy].sum()))
    assert spread
    extra: Runs = (*zip(first[heavy].tolist(), length[heavy].tolist(), strict=True), *spread.extra)
    return spread._replace(extra=joined(extra))
