"""hardware.csv: a row for each launch and metric, with the mean and spread of its repeats."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import fmean, stdev

from warpmill._core.errors import WarpmillError
from warpmill._core.files import log_lines, write_rows
from warpmill._core.kernel_names import short_name
from warpmill.profiling.decompression import as_text, head, open_content
from warpmill.profiling.launch_csv import cell_text, text_cell
from warpmill.profiling.table import LaunchTable

_FIGURES = ("mean", "std", "min", "max", "repeats")
_SETTING = ("gpu", "profiler", "caches")
_HEADINGS = ("workload", "id", "kernel", "metric", *_FIGURES, "unit", *_SETTING)
_NEEDED = ("id", "metric", "mean", *_SETTING)
MOST_ROWS = 50_000_000


@dataclass
class Readings:
    """What the runs of a profiler have given so far."""

    profiler: str
    caches: str
    gpus: set[str] = field(default_factory=set)
    units: dict[str, str] = field(default_factory=dict)
    # By launch id and metric, a value from each repeat.
    values: dict[int, dict[str, list[float]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )


@dataclass(frozen=True)
class Measurement:
    gpu: str
    profiler: str
    caches: str
    means: Mapping[int, Mapping[str, float]]  # by launch id and metric


def write_table(path: Path, workload: str, table: LaunchTable, readings: Readings) -> None:
    setting = [text_cell(" and ".join(sorted(readings.gpus))), readings.profiler, readings.caches]
    kernel_cell = cache(lambda name: text_cell(short_name(name)))

    def rows() -> Iterator[Sequence[str]]:
        yield _HEADINGS
        for launch, metrics in sorted(readings.values.items()):
            subject = [workload, str(launch), kernel_cell(table.name[launch])]
            for metric, values in metrics.items():
                spread = f"{stdev(values):.6g}" if len(values) > 1 else ""
                mean, least, most = (f"{pick(values):.15g}" for pick in (_mean, min, max))
                figures = [mean, spread, least, most, str(len(values))]
                yield [*subject, metric, *figures, readings.units[metric], *setting]

    write_rows(path, rows())


def _mean(values: Sequence[float]) -> float:
    return round(fmean(values), 6)


def read_table(path: Path) -> Measurement:
    means: dict[int, dict[str, float]] = defaultdict(dict)
    settings: set[tuple[str, ...]] = set()
    for place, row in read_rows(path, _NEEDED):
        launch, metric = int(number(row, "id", place, whole=True)), row["metric"]
        if metric in means[launch]:
            raise WarpmillError(f"{place}: launch {launch} has {metric} twice")
        means[launch][metric] = number(row, "mean", place)
        settings.add(tuple(cell_text(row[heading]) for heading in _SETTING))
        if len(settings) > 1:
            raise WarpmillError(f"{place}: another GPU, profiler or cache state than above")
    if not settings:
        raise WarpmillError(f"{path}: no measurements")
    gpu, profiler, caches = settings.pop()
    return Measurement(gpu, profiler.casefold(), caches.casefold(), dict(means))


def read_rows(path: Path, needed: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row of one of warpmill's tables by its headings, and its place for a message."""
    with open_content(path) as stream:
        delimiter = max(",;\t", key=lambda mark: head(stream).count(mark.encode()))
        text = as_text(path, stream)
        lines = csv.reader(log_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        filled = (cells for cells in lines if any(map(str.strip, cells)))
        try:
            headings = [heading.strip().casefold() for heading in next(filled, [])]
            if missing := [heading for heading in needed if heading not in headings]:
                raise WarpmillError(f"{path}: its first line names no column {missing[0]}")
            for cells in filled:
                place = f"{path}, line {lines.line_num}"
                if len(cells) != len(headings):
                    raise WarpmillError(f"{place}: not as many cells as the header has")
                if lines.line_num > MOST_ROWS:
                    raise WarpmillError(f"{path}: more than {MOST_ROWS:,} rows")
                yield place, dict(zip(headings, map(str.strip, cells), strict=True))
        except csv.Error as error:
            raise WarpmillError(f"{path}, line {lines.line_num}: {error}") from error


def number(row: Mapping[str, str], heading: str, place: str, whole: bool = False) -> float:
    try:
        value = float(row[heading])
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or (whole and (value < 0 or value % 1)):
        kind = "a whole number" if whole else "a number"
        raise WarpmillError(f"{place}: {heading} is {row[heading][:60]!r}, not {kind}")
    return value
