"""correlation.csv, correlation_launches.csv, and their summary in words."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from warpmill._core.csv_files import number_cell, text_cell, write_rows
from warpmill._core.kernel_names import short_name
from warpmill.reporting.correlation import Comparison, Correlation, Pair

_OUTLIERS = 3
# Below this an error rounds to nothing.
_LEAST_ERROR = 0.0005

_short = cache(short_name)


def write_summary(path: Path, result: Correlation) -> None:
    headings = [
        *("workload", "gpu", "simulator", "metric", "unit", "launches"),
        *("mean_absolute_error", "aggregate_error", "pearson_r", "worst_outliers"),
        *("simulated", "measured", "profiler", "measured_on", "different_gpu", "caveats"),
    ]
    subject = [" ".join(result.workloads), result.gpu.name, result.gpu.simulator]
    setting = [result.profiler, text_cell(result.measured_on), str(bool(result.other_gpu)).lower()]
    rows = (
        [
            *(*subject, each.quantity.name, each.quantity.unit, str(len(each.pairs))),
            *map(number_cell, (each.mean_absolute_error, each.aggregate_error, each.pearson_r)),
            text_cell("; ".join(outliers(result, each))),
            *(each.quantity.simulated.text, each.quantity.measured.text),
            *(*setting, text_cell("; ".join(result.caveats))),
        ]
        for each in result.comparisons
    )
    write_rows(path, [headings, *rows])


def write_pairs(path: Path, result: Correlation) -> None:
    """For each metric, the worst launch comes first."""

    def rows() -> Iterator[Sequence[str]]:
        yield "workload", "metric", "id", "kernel", "simulated", "measured", "error", "unit"
        for each in result.comparisons:
            for pair in each.worst_first:
                yield [
                    *(pair.launch.workload, each.quantity.name, str(pair.launch.id)),
                    text_cell(_short(pair.launch.name)),
                    *map(number_cell, (pair.simulated, pair.measured, pair.error)),
                    each.quantity.unit,
                ]

    write_rows(path, rows())


def worst_kernels(comparison: Comparison) -> list[Pair]:
    """The worst launch of each of the worst kernels."""
    worst: dict[str, Pair] = {}
    for pair in comparison.worst_first:
        if abs(pair.error or 0) >= _LEAST_ERROR:
            worst.setdefault(_short(pair.launch.name), pair)
    return list(worst.values())[:_OUTLIERS]


def outliers(result: Correlation, comparison: Comparison) -> Iterator[str]:
    for pair in worst_kernels(comparison):
        owner = pair.launch.workload if len(result.workloads) > 1 else "launch"
        yield f"{_short(pair.launch.name)} ({owner} {pair.launch.id}) {pair.error:+.1%}"


def scores(comparison: Comparison) -> list[str]:
    error, r = comparison.mean_absolute_error, comparison.pearson_r
    return [
        *([] if error is None else [f"mean |error| {error:.1%}"]),
        *([] if r is None else [f"r = {r:.3f}"]),
        f"n = {len(comparison.pairs):,}",
    ]


def summary(result: Correlation) -> str:
    first = result.comparisons[0]
    worst = ", ".join(outliers(result, first))
    return (
        f"{', '.join(result.workloads)} on {result.gpu.name} against {result.profiler} on "
        f"{result.measured_on}: {first.quantity.name}: {', '.join(scores(first))}"
        + (f"; worst: {worst}" if worst else "")
    )
