"""hardware.csv: a row for each launch and metric, with the mean and spread of its repeats."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import fmean, stdev

from warpmill._core.csv_files import cell_number, cell_text, read_rows, text_cell, write_rows
from warpmill._core.errors import WarpmillError
from warpmill._core.kernel_names import short_name
from warpmill.profiling.table import LaunchTable

_FIGURES = ("mean", "std", "min", "max", "repeats")
_SETTING = ("gpu", "profiler", "caches")
_HEADINGS = ("workload", "id", "kernel", "metric", *_FIGURES, "unit", *_SETTING)
_NEEDED = ("id", "metric", "mean", *_SETTING)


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
        launch, metric = int(cell_number(row, "id", place, whole=True)), row["metric"]
        if metric in means[launch]:
            raise WarpmillError(f"{place}: launch {launch} has {metric} twice")
        means[launch][metric] = cell_number(row, "mean", place)
        settings.add(tuple(cell_text(row[heading]) for heading in _SETTING))
        if len(settings) > 1:
            raise WarpmillError(f"{place}: another GPU, profiler or cache state than above")
    if not settings:
        raise WarpmillError(f"{path}: no measurements")
    gpu, profiler, caches = settings.pop()
    return Measurement(gpu, profiler.casefold(), caches.casefold(), dict(means))
