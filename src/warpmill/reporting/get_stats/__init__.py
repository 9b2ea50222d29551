"""Results in the layout of Accel-Sim's get_stats.py: a stack of tables, one for each statistic."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from math import isnan
from statistics import fmean
from typing import TextIO

from warpmill.reporting.get_stats.results import Result
from warpmill.reporting.get_stats.statistics import AccelSimStatistic, Figures, value_of

Cell = float | str | None
# A title, and by <exe>/<arguments>--<kernel> a cell for each GPU.
Table = tuple[str, Mapping[str, Sequence[Cell]]]

_RULE = "-" * 100
# The titles of the first two tables, and their keys in provenance.json.
_BUILDS = {"Accel-Sim-build": "accelsim_build", "GPGPU-Sim-build": "gpgpusim_build"}


def write_tables(
    stream: TextIO,
    results: Mapping[str, Sequence[Result]],
    gpus: Sequence[str],
    statistics: Sequence[AccelSimStatistic],
    gpus_as_rows: bool,
    averages: bool,
) -> None:
    """`results` has, by each workload's `<exe>/<arguments>`, one for each GPU."""
    writer = csv.writer(stream, lineterminator="\n")
    padding = [""] * (len(results if gpus_as_rows else gpus) + averages)
    for title, rows in _tables(results, statistics):
        headings = ["CFG", *rows] if gpus_as_rows else ["APPS", *gpus]
        if gpus_as_rows:
            rows = {gpu: [row[i] for row in rows.values()] for i, gpu in enumerate(gpus)}
        writer.writerows([[_RULE, *padding], [_not_a_formula(title), *padding]])
        writer.writerow(headings + ["AVG"] * averages)
        for label, cells in rows.items():
            writer.writerow([label, *map(_text, cells), *[_average(cells)] * averages])
        writer.writerow([])


def _tables(
    results: Mapping[str, Sequence[Result]], statistics: Sequence[AccelSimStatistic]
) -> Iterator[Table]:
    for title, key in _BUILDS.items():
        builds = {
            f"{label}--all_kernels": [each.simulator.get(key) for each in own]
            for label, own in results.items()
        }
        yield title, builds
    every = [each for own in results.values() for each in own]
    # A column of kernels.csv that stats.csv lacks may be a running figure, not to be summed.
    counts = {name for each in every for name in each.totals}
    launches = (launch for each in every for group in each.groups.values() for launch in group)
    names = {name for launch in launches for name in launch}
    for statistic in statistics:
        name = statistic.name_among(counts if statistic.adds_up else names)
        rows = {
            f"{label}--{kernel}": [
                _cell(name, statistic.adds_up, each.groups.get(kernel, ())) for each in own
            ]
            for label, own in results.items()
            for kernel in max((each.groups for each in own), key=len)
        }
        yield statistic.pattern, rows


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
