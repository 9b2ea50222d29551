"""Results in the layout of Accel-Sim's get_stats.py: a stack of tables, one for each statistic."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isnan
from pathlib import Path
from statistics import fmean
from typing import TextIO

from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger
from warpmill.reporting.get_stats.results import (
    WHOLE_RUN,
    Grouping,
    Groups,
    Job,
    grouped,
    kernel_rows,
)
from warpmill.reporting.get_stats.statistics import AccelSimStatistic, Figures, value_of
from warpmill.study import paths

Cell = float | str | None

_RULE = "-" * 100
# The titles of the first two tables, and their keys in provenance.json.
_BUILDS = {"Accel-Sim-build": "accelsim_build", "GPGPU-Sim-build": "gpgpusim_build"}


@dataclass(frozen=True)
class Table:
    title: str
    rows: Mapping[str, Sequence[Cell]]  # by <exe>/<arguments>--<kernel>; a cell for each GPU


class Export:
    """`labels` gives each workload its `<exe>/<arguments>`."""

    def __init__(
        self,
        study: Path,
        labels: Mapping[str, str],
        gpus: Sequence[str],
        grouping: Grouping,
        take_partial: bool,
    ) -> None:
        self.gpus = gpus
        self._labels = labels
        self._groups: dict[str, list[Groups]] = {}
        self._simulators: dict[str, list[Mapping[str, str]]] = {}
        # A column of kernels.csv that stats.csv lacks may be a running figure, not to be summed.
        self._counts: set[str] = set()
        jobs = {name: [Job(study, name, gpu) for gpu in gpus] for name in labels}
        every = [job for own in jobs.values() for job in own]
        if not any(job.file(paths.STATS).is_file() for job in every):
            raise WarpmillError(f"{every[0].file(paths.STATS)} is not there; run snakemake first")
        for name, own in jobs.items():
            usable = [_is_usable(job, take_partial) for job in own]
            by_kernel = any(usable) and grouping != "run"
            rows = kernel_rows(own[0].file(paths.LAUNCHES), grouping) if by_kernel else None
            pairs = list(zip(own, usable, strict=True))
            self._counts.update(metric for job, ok in pairs if ok for metric in job.totals())
            self._groups[name] = [_groups(job, rows) if ok else {} for job, ok in pairs]
            self._simulators[name] = [job.simulator() if ok else {} for job, ok in pairs]

    def tables(self, statistics: Sequence[AccelSimStatistic]) -> Iterator[Table]:
        for title, key in _BUILDS.items():
            builds = {
                f"{self._labels[workload]}--all_kernels": [each.get(key) for each in simulators]
                for workload, simulators in self._simulators.items()
            }
            yield Table(title, builds)
        every = (groups for own in self._groups.values() for groups in own)
        names = {n for groups in every for group in groups.values() for each in group for n in each}
        for statistic in statistics:
            name = statistic.name_among(self._counts if statistic.adds_up else names)
            rows = {
                f"{self._labels[workload]}--{kernel}": [
                    _cell(name, statistic.adds_up, groups.get(kernel, ())) for groups in own
                ]
                for workload, own in self._groups.items()
                for kernel in max(own, key=len)
            }
            yield Table(statistic.pattern, rows)

    def write(
        self,
        stream: TextIO,
        statistics: Sequence[AccelSimStatistic],
        gpus_as_rows: bool,
        averages: bool,
    ) -> None:
        writer = csv.writer(stream, lineterminator="\n")
        padding = [""] * (len(self._labels if gpus_as_rows else self.gpus) + averages)
        for table in self.tables(statistics):
            headings, rows = ["APPS", *self.gpus], table.rows
            if gpus_as_rows:
                headings = ["CFG", *rows]
                rows = {gpu: [row[i] for row in rows.values()] for i, gpu in enumerate(self.gpus)}
            writer.writerows([[_RULE, *padding], [_not_a_formula(table.title), *padding]])
            writer.writerow(headings + ["AVG"] * averages)
            for label, cells in rows.items():
                writer.writerow([label, *map(_text, cells), *[_average(cells)] * averages])
            writer.writerow([])


def _is_usable(job: Job, take_partial: bool) -> bool:
    stats = job.file(paths.STATS)
    if not stats.is_file():
        logger.info(f"{stats} is not there; its cells are NA")
        return False
    if (missing := job.totals().get("missing_time_share")) and not take_partial:
        logger.info(
            f"{stats}: {missing:.1%} of the time has no result; its cells are NA without -I"
        )
        return False
    return True


def _groups(job: Job, rows: Mapping[str, Sequence[int]] | None) -> Groups:
    if rows is None:
        return {WHOLE_RUN: [job.totals()]}
    groups = grouped(job.launches(), rows)
    if gaps := sum(not group for group in groups.values()):
        logger.info(
            f"{job.workload} on {job.gpu}: {gaps:,} of {len(groups):,} kernels are NA, since not "
            "all their launches were simulated; the sampling method `all` leaves none out"
        )
    return groups


def _cell(name: str | None, adds_up: bool, launches: Sequence[Figures]) -> float | None:
    if name is None or not launches:
        return None
    values = [value_of(name, figures) for figures in (launches if adds_up else launches[-1:])]
    known = [value for value in values if value is not None and not isnan(value)]
    return sum(known) if len(known) == len(values) else None


def _text(cell: Cell) -> str:
    if cell is None:
        return "NA"
    return _not_a_formula(cell) if isinstance(cell, str) else f"{cell:.4f}".rstrip("0").rstrip(".")


def _average(cells: Sequence[Cell]) -> str:
    numbers = [cell for cell in cells if isinstance(cell, int | float)]
    return f"{fmean(numbers):.1f}" if numbers else "NA"


def _not_a_formula(text: str) -> str:
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
