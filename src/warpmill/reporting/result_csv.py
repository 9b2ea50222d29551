"""stats.csv, kernels.csv and breakdown.csv."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from warpmill._core.csv_files import number_cell, text_cell, write_rows
from warpmill._core.privacy import for_sharing
from warpmill.models.gpu import Gpu
from warpmill.models.metrics import metrics_of, own_metrics, reported_metrics, with_derived
from warpmill.models.results import LaunchResult
from warpmill.profiling.launch_csv import shape_cells
from warpmill.reporting.breakdown import Breakdown, Part
from warpmill.reporting.estimates import Statistic
from warpmill.reporting.results import Results
from warpmill.reporting.verdict import bound, verdict
from warpmill.simulators.gpgpusim.logs import FUNCTIONAL_INSTRUCTIONS


class KernelRow(NamedTuple):
    id: int
    name: str
    grid: str
    block: str
    result: LaunchResult
    weight: float = 1
    profiled_ns: int | None = None
    stage: str = ""  # of an execution-driven run


def write_statistics(path: Path, workload: str, gpu: Gpu, figures: Sequence[Statistic]) -> None:
    subject = [workload, gpu.name, gpu.simulator]
    headings = ["workload", "gpu", "simulator", "metric", "value", "ci_low", "ci_high", "unit"]
    rows = (
        [*subject, metric, *(number_cell(each, unit) for each in (value, low, high)), unit]
        for metric, value, low, high, unit in figures
    )
    write_rows(path, [headings, *rows])


def kernel_rows(results: Results) -> Iterator[KernelRow]:
    weights = results.plan.weights
    launches = sorted({*weights, *results.failed, *results.stopped})
    table = results.table
    for launch, row in zip(launches, table.rows_of(launches).tolist(), strict=True):
        grid, block = shape_cells(np.stack([table.grid[row], table.block[row]]))
        ns = int(table.duration_ns[row]) if results.is_timed else None
        result = results.simulation.result(launch)
        yield KernelRow(launch, table.name[row], grid, block, result, weights.get(launch, 0), ns)


def write_kernels(path: Path, gpu: Gpu, rows: Sequence[KernelRow]) -> None:
    counters = dict.fromkeys(name for row in rows for name in row.result.counters)
    details = dict.fromkeys(name for row in rows for name in row.result.details)
    metrics, own = reported_metrics(counters), own_metrics(counters)

    def cells(row: KernelRow) -> Iterator[str]:
        result = row.result
        values = metrics_of(with_derived(result.counters, gpu), metrics)
        yield from (str(row.id), text_cell(row.name), row.grid, row.block)
        yield from (number_cell(row.weight), number_cell(row.profiled_ns))
        yield from (number_cell(values[metric.name], metric.unit) for metric in metrics)
        yield from (result.status, text_cell(for_sharing(result.message)))
        yield from [row.stage] * gpu.is_executed
        for metric in own:
            # Accel-Sim and GPGPU-Sim leave out some counts of a timed launch while they are zero.
            is_zero = "cycles" in result.counters and metric.name != FUNCTIONAL_INSTRUCTIONS
            yield number_cell(result.counters.get(metric.counter, 0 if is_zero else None))
        yield from (number_cell(result.details.get(name)) for name in details)

    headings = [
        *("id", "name", "grid", "block", "weight", "profiled_time"),
        *(metric.name for metric in metrics),
        *("status", "message", *["stage"] * gpu.is_executed),
        *(metric.name for metric in own),
        *details,
    ]
    write_rows(path, [headings, *map(cells, rows)])


def write_breakdown(path: Path, breakdown: Breakdown) -> None:
    metrics = [metric for metric in breakdown.metrics if metric.name != "time"]

    def cells(view: str, part: Part) -> Iterator[str]:
        times = *part.time, part.elapsed_ns, part.profiled_ns
        # In full, so that many short parts still add up.
        yield from (view, text_cell(part.name), *map(number_cell, times))
        yield from (str(part.launches), str(part.simulated))
        yield from (bound(part.metrics), verdict(part.metrics))
        yield from (number_cell(part.metrics[metric.name], metric.unit) for metric in metrics)

    headings = [
        *("by", "name", "time", "time_ci_low", "time_ci_high", "elapsed_time", "profiled_time"),
        *("launches", "launches_simulated", "bound", "verdict"),
        *(metric.name for metric in metrics),
    ]
    rows = (cells(view, part) for view in breakdown.views for part in breakdown.by(view))
    priced = (cells("communication", part) for part in breakdown.communication())
    write_rows(path, chain([headings], rows, priced))


def write_tables(
    results: Results, figures: Sequence[Statistic], stats: Path, kernels: Path
) -> None:
    gpu = results.simulation.gpu
    write_statistics(stats, results.workload.name, gpu, figures)
    write_kernels(kernels, gpu, [*kernel_rows(results)])
