"""One workload's results on one GPU, read back from its folder and grouped by kernel."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from warpmill._core.csv_files import read_rows
from warpmill._core.files import read_json
from warpmill.reporting.get_stats.statistics import Figures
from warpmill.study import paths

Grouping = Literal["run", "kernel", "launch"]
# A row of get_stats.py, and the figures of the launches behind it. Empty unless all have them.
Groups = dict[str, list[Figures]]

WHOLE_RUN = "final_kernel"

_NOT_FIGURES = ("id", "name", "grid", "block", "weight", "status", "message")
_COMPLETE = ("ok", "cut")


@dataclass(frozen=True)
class Job:
    study: Path
    workload: str
    gpu: str

    def file(self, pattern: str) -> Path:
        return self.study / pattern.format(workload=self.workload, gpu=self.gpu)

    def totals(self) -> Figures:
        rows = read_rows(self.file(paths.STATS), ("metric", "value"))
        return _numbers({row["metric"]: row["value"] for _, row in rows})

    def launches(self) -> dict[int, Figures]:
        """Those that were simulated to their end."""
        launches: dict[int, Figures] = {}
        for _, row in read_rows(self.file(paths.KERNELS), ("id", "status")):
            if row["status"] in _COMPLETE and row["id"].isdecimal():
                cells = {key: cell for key, cell in row.items() if key not in _NOT_FIGURES}
                launches[int(row["id"])] = {**_numbers(cells), "launches": 1}
        return launches

    def simulator(self) -> dict[str, Any]:
        return dict(read_json(self.file(paths.PROVENANCE))["simulator"])


def kernel_rows(launch_table: Path, grouping: Grouping) -> dict[str, list[int]]:
    """Launch ids by row, in order of first launch.

    Every launch has its place, simulated or not, because plot-correlation.py pairs the columns
    with the hardware's launches by position.
    """
    from warpmill.profiling import read_profile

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


def grouped(launches: Mapping[int, Figures], rows: Mapping[str, Sequence[int]]) -> Groups:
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
