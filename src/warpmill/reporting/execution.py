"""The tables and the page of an execution-driven run. Every launch is simulated: no sample."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from warpmill._core.csv_files import AS_PRINTED, number_cell, text_cell, write_rows
from warpmill._core.files import write_text
from warpmill._core.kernel_names import short_name
from warpmill._core.privacy import for_sharing
from warpmill.models.gpu import Gpu
from warpmill.models.metrics import metrics_of, own_metrics, reported_metrics
from warpmill.reporting.estimates import Statistic
from warpmill.simulators.gpgpusim.logs import FUNCTIONAL_INSTRUCTIONS
from warpmill.study.execution import StageRecord


def statistics_of(stages: Sequence[StageRecord], gpu: Gpu) -> list[Statistic]:
    results = [launch["result"] for stage in stages for launch in stage["launches"]]
    totals: dict[str, float] = defaultdict(int)
    for result in results:
        for name, count in result["counters"].items():
            totals[name] += count
    if is_mixed(stages):
        totals = {}
    metrics, own = reported_metrics(totals), own_metrics(totals)
    values = metrics_of(totals, gpu, [*metrics, *own])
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


def write_kernels(path: Path, stages: Sequence[StageRecord], gpu: Gpu) -> None:
    write_rows(path, _kernel_rows(stages, gpu))


def _kernel_rows(stages: Sequence[StageRecord], gpu: Gpu) -> Iterator[list[str]]:
    launches = [(stage["name"], launch) for stage in stages for launch in stage["launches"]]
    counters, details = (
        dict.fromkeys(name for _, launch in launches for name in launch["result"][kind])
        for kind in ("counters", "details")
    )
    metrics, own = reported_metrics(counters), own_metrics(counters)
    yield [
        *("id", "name", "grid", "block", "weight", "profiled_time"),
        *(metric.name for metric in metrics),
        *("status", "message", "stage"),
        *(metric.name for metric in own),
        *details,
    ]
    for number, (stage, launch) in enumerate(launches):
        result = launch["result"]
        counted = result["counters"]
        values = metrics_of(counted, gpu, metrics)
        # The simulator leaves out some counts while they are zero.
        is_timed = "cycles" in counted
        absent = {m.name: 0 for m in own if is_timed and m.name != FUNCTIONAL_INSTRUCTIONS}
        yield [
            *(str(number), text_cell(launch["name"]), launch["grid"], launch["block"], "1", ""),
            *(number_cell(values[metric.name], metric.unit) for metric in metrics),
            *(result["status"], text_cell(for_sharing(result["message"])), stage),
            *(number_cell(counted.get(metric.name, absent.get(metric.name))) for metric in own),
            *(number_cell(result["details"].get(name)) for name in details),
        ]


def write_page(
    path: Path,
    stages: Sequence[StageRecord],
    figures: Sequence[Statistic],
    provenance: Mapping[str, Any],
) -> None:
    environment = Environment(
        loader=PackageLoader("warpmill.reporting", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["number"] = number_cell
    text = environment.get_template("execution.html.jinja").render(
        provenance=provenance,
        stages=[(stage, _by_kernel(stage)) for stage in stages],
        figures=[figure for figure in figures if figure.value is not None],
    )
    write_text(path, text)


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
