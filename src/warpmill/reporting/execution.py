"""The tables and the page of an execution-driven run. Every launch is simulated: no sample."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from warpmill._core.csv_files import AS_PRINTED
from warpmill._core.kernel_names import short_name
from warpmill.models.gpu import Gpu
from warpmill.models.metrics import metrics_of, own_metrics, reported_metrics, with_derived
from warpmill.models.results import LaunchResult
from warpmill.reporting.estimates import Statistic
from warpmill.reporting.page import render
from warpmill.reporting.result_csv import KernelRow, write_kernels, write_statistics
from warpmill.simulators.gpgpusim.logs import FUNCTIONAL_INSTRUCTIONS
from warpmill.study.execution import StageRecord


def _statistics(stages: Sequence[StageRecord], gpu: Gpu) -> list[Statistic]:
    results = [launch["result"] for stage in stages for launch in stage["launches"]]
    totals: dict[str, float] = defaultdict(int)
    for result in results:
        for name, count in result["counters"].items():
            totals[name] += count
    if is_mixed(stages):
        totals = {}
    metrics, own = reported_metrics(totals), own_metrics(totals)
    values = metrics_of(with_derived(totals, gpu), [*metrics, *own])
    is_whole = all(result["status"] == "ok" for result in results) and not any(
        run["partial"] for stage in stages for run in stage["runs"]
    )
    printed = {name: value for stage in stages for name, value in stage["metrics"].items()}
    rows = [
        *((metric.name, values[metric.name], metric.unit) for metric in metrics),
        ("profiled_time", None, "ns"),
        ("launches", len(results), "launches"),
        ("launches_simulated", sum(bool(result["counters"]) for result in results), "launches"),
        # With no profile, the time of what did not run is unknown.
        ("missing_time_share", 0 if is_whole else None, "fraction"),
        ("cut_time_share", 0, "fraction"),
        ("region_time_share", 1, "fraction"),
        *((name, value, AS_PRINTED) for name, value in printed.items()),
        *((each.name, values[each.name], each.unit) for each in own if each.name not in printed),
    ]
    return [Statistic(name, value, value, value, unit) for name, value, unit in rows]


def is_mixed(stages: Sequence[StageRecord]) -> bool:
    """Whether some launches were timed and some not, so that no total covers them all."""
    counters = (launch["result"]["counters"] for stage in stages for launch in stage["launches"])
    return len({FUNCTIONAL_INSTRUCTIONS in each for each in counters if each}) > 1


def write_tables(
    workload: str, gpu: Gpu, stages: Sequence[StageRecord], stats: Path, kernels: Path
) -> list[Statistic]:
    figures = _statistics(stages, gpu)
    write_statistics(stats, workload, gpu, figures)
    rows: list[KernelRow] = []
    for stage in stages:
        for launch in stage["launches"]:
            subject = len(rows), launch["name"], launch["grid"], launch["block"]
            result = LaunchResult.from_json(launch["result"])
            rows.append(KernelRow(*subject, result, stage=stage["name"]))
    write_kernels(kernels, gpu, rows)
    return figures


def write_page(
    path: Path,
    stages: Sequence[StageRecord],
    figures: Sequence[Statistic],
    provenance: Mapping[str, Any],
) -> None:
    render(
        path,
        "execution.html.jinja",
        provenance=provenance,
        stages=[(stage, _by_kernel(stage)) for stage in stages],
        figures=[figure for figure in figures if figure.value is not None],
    )


def _by_kernel(stage: StageRecord) -> list[tuple[str, int, float | None, float]]:
    """Each kernel's name, launches, cycles and thread instructions; the longest first."""
    counters = defaultdict(list)
    for launch in stage["launches"]:
        counters[launch["name"]].append(launch["result"]["counters"])

    def total(name: str, *counted: str) -> float:
        return float(sum(each.get(key, 0) for each in counters[name] for key in counted))

    instructions = ("thread_instructions", FUNCTIONAL_INSTRUCTIONS)
    rows = [
        (short_name(name), len(own), total(name, "cycles") or None, total(name, *instructions))
        for name, own in counters.items()
    ]
    return sorted(rows, key=lambda row: (row[2] or 0, row[3]), reverse=True)
