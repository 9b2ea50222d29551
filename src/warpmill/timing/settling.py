"""Looks at a running launch, and whether they show that it has settled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill.timing.chip import Chip
from warpmill.timing.hardware import LINE_BYTES, SECTOR_BYTES, Setup
from warpmill.timing.tables import Floats

_TOLERANCE = 0.03
# Traffic below this share of the largest kind is compared as if it had that size.
_SMALL_TRAFFIC = 0.1
_TRAFFIC = (
    *("l1_read_sectors", "l2_read_sectors", "l2_write_sectors"),
    *("dram_read_sectors", "dram_write_sectors"),
)


class Look(NamedTuple):
    """The totals by some cycle."""

    cycle: int
    issued: int
    counters: dict[str, int]
    lines_used: int  # of L2, by this launch
    mean_start: float  # of the resident blocks
    backlog: int  # the cycles until L2 has taken the stores so far

    def since(self, earlier: "Look", *names: str) -> Floats:
        return np.array([self.counters[name] - earlier.counters[name] for name in names], float)


def look_at(setup: Setup, chip: Chip) -> Look:
    now, counters = int(setup.time.quantum), setup.counters.read()
    warps, started_at = np.asarray(chip.cores.warps), np.asarray(chip.cores.blocks)["started_at"]
    # A warp's cycles are otherwise counted only when it ends.
    counters["warp_cycles"] += int((now - started_at[warps["block"][live_warps(chip)]]).sum())
    return Look(
        now,
        int(warps["issued"].sum()),
        counters,
        int(np.count_nonzero(np.asarray(chip.memory.links.l2.cache.lines)["used"] > 0)),
        float(started_at.mean()),
        max(int(warps["drained_at"].max()) - now, 0),
    )


def live_warps(chip: Chip) -> NDArray[np.bool_]:
    warps = np.asarray(chip.cores.warps)
    has_more = warps["fetched"] | (warps["chunks_left"] > 0) | (warps["at"] < warps["end"])
    return np.array(has_more & (warps["issued"] != warps["last"]))


def has_settled(looks: Sequence[Look], times: Sequence[float], total: int, l2_kb: int) -> bool:
    """Whether the stretches between three looks are alike, as the rest of `total` will be."""
    first, middle, now = looks
    if not (first.issued < middle.issued < now.issued and times[0] < times[1] < times[2]):
        return False
    early, late = np.diff([look.issued for look in looks]) / np.diff(times)
    return bool(
        abs(late / early - 1) <= _TOLERANCE
        and are_alike(first, middle, now)
        # Warps wait for their stores only as they end, so until then they can outrun the memory.
        and now.backlog - first.backlog <= _TOLERANCE * (now.cycle - first.cycle)
        and _l2_is_steady(first, now, total, l2_kb * 1024)
    )


def are_alike(first: Look, middle: Look, last: Look, slack: float = 0) -> bool:
    """Whether an instruction causes the same traffic before `middle` and after it."""
    early, late = (
        b.since(a, *_TRAFFIC) / (b.issued - a.issued) for a, b in ((first, middle), (middle, last))
    )
    size = np.maximum(early, _SMALL_TRAFFIC * early.max())
    return bool((np.abs(late - early) <= (_TOLERANCE + slack) * size).all())


def _l2_is_steady(first: Look, now: Look, total: int, size: int) -> bool:
    """It has turned over, or stores alone pass through it, or few more lines will be used."""
    entered = now.counters["dram_read_sectors"] + now.counters["l2_dirtied_sectors"]
    read = now.since(first, "l2_read_sectors", "l2_atomic_sectors").sum()
    dirtied, written = now.since(first, "l2_dirtied_sectors", "dram_write_sectors")
    to_come = (total - now.issued) / (now.issued - first.issued)
    return bool(
        entered * SECTOR_BYTES >= size
        or read + abs(dirtied - written) < _TOLERANCE * dirtied
        or (now.lines_used - first.lines_used) * to_come * LINE_BYTES <= _TOLERANCE * size
    )
