"""A workload's results, read back from its folder and grouped by kernel."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from warpmill._core.csv_files import read_rows
from warpmill._core.files import read_json
from warpmill._core.log import logger
from warpmill.profiling import read_profile
from warpmill.reporting.get_stats.statistics import Figures
from warpmill.study import paths

Grouping = Literal["run", "kernel", "launch"]

_WHOLE_RUN = "final_kernel"
_NOT_FIGURES = ("id", "name", "grid", "block", "weight", "status", "message")
_COMPLETE = ("ok", "cut")


class Result(NamedTuple):
    """Of one workload on one GPU."""

    totals: Figures
    simulator: Mapping[str, str]
    # A row of get_stats.py, and the figures of the launches behind it. Empty unless all have them.
    groups: Mapping[str, Sequence[Figures]]


_NO_RESULT = Result({}, {}, {})


def read_workload(
    study: Path, workload: str, gpus: Sequence[str], grouping: Grouping, take_partial: bool
) -> list[Result]:
    """Its result on each GPU."""
    rows_in = cache(_kernel_rows)

    def read(gpu: str) -> Result:
        stats, kernels, provenance, launch_table = (
            study / pattern.format(workload=workload, gpu=gpu)
            for pattern in (paths.STATS, paths.KERNELS, paths.PROVENANCE, paths.LAUNCHES)
        )
        if not stats.is_file():
            logger.info(f"{stats} is not there; its cells are NA")
            return _NO_RESULT
        rows = read_rows(stats, ("metric", "value"))
        totals = _numbers({row["metric"]: row["value"] for _, row in rows})
        if (missing := totals.get("missing_time_share")) and not take_partial:
            logger.info(
                f"{stats}: {missing:.1%} of the time has no result; its cells are NA without -I"
            )
            return _NO_RESULT
        simulator = read_json(provenance)["simulator"]
        if grouping == "run":
            return Result(totals, simulator, {_WHOLE_RUN: [totals]})
        groups = _grouped(rows_in(launch_table, grouping), _complete_launches(kernels))
        if gaps := sum(not group for group in groups.values()):
            logger.info(
                f"{workload} on {gpu}: {gaps:,} of {len(groups):,} kernels are NA, since not "
                "all their launches were simulated; the sampling method `all` leaves none out"
            )
        return Result(totals, simulator, groups)

    return [*map(read, gpus)]


def _complete_launches(kernels: Path) -> dict[int, Figures]:
    launches: dict[int, Figures] = {}
    for _, row in read_rows(kernels, ("id", "status")):
        if row["status"] in _COMPLETE and row["id"].isdecimal():
            cells = {key: cell for key, cell in row.items() if key not in _NOT_FIGURES}
            launches[int(row["id"])] = {**_numbers(cells), "launches": 1}
    return launches


def _kernel_rows(launch_table: Path, grouping: Grouping) -> dict[str, list[int]]:
    """Launch ids by row, in order of first launch.

    Every launch has its place, simulated or not, because plot-correlation.py pairs the columns
    with the hardware's launches by position.
    """
    table = read_profile(launch_table)
    mangled = table.mangled_name
    names = [_plain(name) for name in table.name.strings]
    rows: dict[str, list[int]] = defaultdict(list)
    seen: Counter[str] = Counter()
    for row, launch in enumerate(table.ids.tolist()):
        name = _plain(mangled[row]) if mangled and mangled[row] else names[table.name.codes[row]]
        rows[f"{name}--{seen[name]}" if grouping == "launch" else name].append(launch)
        seen[name] += 1
    return rows


def _grouped(rows: dict[str, list[int]], launches: dict[int, Figures]) -> dict[str, list[Figures]]:
    """A sample is drawn for the whole run's figures, and gives none for a single kernel."""
    known = dict(_with_running_ipc(launches))
    return {
        name: [known[launch] for launch in ids] if known.keys() >= set(ids) else []
        for name, ids in rows.items()
    }


def _with_running_ipc(launches: Mapping[int, Figures]) -> Iterator[tuple[int, Figures]]:
    """gpu_tot_ipc covers the run so far, so it is known only up to the first gap."""
    instructions = cycles = 0.0
    for position, (launch, figures) in enumerate(sorted(launches.items())):
        instructions += figures.get("thread_instructions", 0)
        cycles += figures.get("cycles", 0)
        ipc = instructions / cycles if launch == position and cycles else float("nan")
        yield launch, {**figures, "gpu_tot_ipc": ipc}


def _plain(name: str) -> str:
    """Accel-Sim's scripts split a label at `--`, and write it again without quoting it."""
    return re.sub(r'[,"\x00-\x1f]|(?<=-)-|^-|-$', "_", name)


def _numbers(cells: Mapping[str, str]) -> dict[str, float]:
    numbers = {}
    for name, cell in cells.items():
        with suppress(ValueError):
            numbers[name] = float(cell)
    return numbers
