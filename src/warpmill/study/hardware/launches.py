"""Which launches are measured, and finding them in another run of the program."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json
from warpmill.models.config import Hardware
from warpmill.profiling.assembly import ordinals
from warpmill.profiling.counters import launch_keys
from warpmill.profiling.table import UNKNOWN, Integers, LaunchTable
from warpmill.sampling import Plan
from warpmill.study.apps.regions import Region, select_region


def chosen_launches(
    settings: Hardware, table: LaunchTable, region: Region, plan: Path | None
) -> Integers:
    """With a plan, its reserve too: how much of that a simulation uses depends on the GPU."""
    if plan is None:
        return select_region(table, region).ids[: settings.limit]
    sample = Plan.from_json(read_json(plan), plan)
    # Under a limit, those that every simulation has come first.
    ordered = list(dict.fromkeys([*sample.launches, *sample.traced]))
    return np.sort(ordered[: settings.limit])


def find_launches(expected: LaunchTable, seen: LaunchTable, ids: Integers, where: str) -> Integers:
    """The rows of `seen` that are the launches `ids` of `expected`.

    Threads and processes may have interleaved otherwise, so a launch is found by its process,
    signature and occurrence. `expected` is what `seen` should hold, and `where` describes it.
    """
    expected = replace(expected, process=ordinals(expected.process))
    if (seen.grid == UNKNOWN).all():
        unknown = np.full(expected.grid.shape, UNKNOWN)
        expected = replace(expected, grid=unknown, block=unknown)
    row_of = {key: row for row, key in enumerate(launch_keys(seen))}
    keys = launch_keys(expected)
    wanted = [keys[row] for row in expected.rows_of(ids).tolist()]
    for launch, key in zip(ids.tolist(), wanted, strict=True):
        if key not in row_of:
            signature = key[1].name if UNKNOWN in key[1].grid else key[1]
            raise WarpmillError(
                f"launch {launch}, {signature}, did not occur {where}: the program's launches "
                "differ from those in its profile"
            )
    return np.array([row_of[key] for key in wanted], dtype=np.int64)
