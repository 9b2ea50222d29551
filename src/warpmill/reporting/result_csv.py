"""stats.csv and kernels.csv."""

from collections.abc import Sequence
from pathlib import Path

from warpmill._core.csv_files import number_cell, text_cell, write_rows
from warpmill._core.privacy import for_sharing
from warpmill.models.metrics import metrics_of
from warpmill.profiling.launch_csv import shape_cells
from warpmill.reporting.estimates import Statistic
from warpmill.reporting.results import Results


def write_stats(path: Path, results: Results, figures: Sequence[Statistic]) -> None:
    gpu = results.simulation.gpu
    write_statistics(path, [results.workload["name"], gpu.name, gpu.simulator], figures)


def write_statistics(path: Path, subject: Sequence[str], figures: Sequence[Statistic]) -> None:
    """`subject` is the workload, the GPU and the simulator."""
    headings = ["workload", "gpu", "simulator", "metric", "value", "ci_low", "ci_high", "unit"]
    rows = (
        [*subject, metric, *(number_cell(each, unit) for each in (value, low, high)), unit]
        for metric, value, low, high, unit in figures
    )
    write_rows(path, [headings, *rows])


def write_kernels(path: Path, results: Results) -> None:
    table, simulation, weights = results.table, results.simulation, results.plan.weights
    launches = sorted({*weights, *results.failed, *results.stopped})
    metrics, own = results.metrics, results.own_metrics
    details = dict.fromkeys(name for i in launches for name in simulation.result(i).details)
    lines = [
        [
            *("id", "name", "grid", "block", "weight", "profiled_time"),
            *(metric.name for metric in metrics),
            *("status", "message"),
            *(metric.name for metric in own),
            *details,
        ]
    ]
    for launch, row in zip(launches, table.rows_of(launches).tolist(), strict=True):
        result = simulation.result(launch)
        values = metrics_of(result.counters, simulation.gpu, metrics)
        absent = 0 if result.counters else None
        lines.append(
            [
                str(launch),
                text_cell(table.name[row]),
                *shape_cells(table.grid[row : row + 1]),
                *shape_cells(table.block[row : row + 1]),
                number_cell(weights.get(launch, 0)),
                str(table.duration_ns[row]) if results.is_timed else "",
                *(number_cell(values[metric.name], metric.unit) for metric in metrics),
                result.status,
                text_cell(for_sharing(result.message)),
                *(number_cell(result.counters.get(metric.counter, absent)) for metric in own),
                *(number_cell(result.details.get(name)) for name in details),
            ]
        )
    write_rows(path, lines)
