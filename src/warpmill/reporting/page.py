"""report.html: one result on one page that needs no other file."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from math import ceil, log10
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from warpmill._core.files import write_text
from warpmill._core.kernel_names import short_name, short_names
from warpmill.models.simulators import SIMULATORS
from warpmill.profiling.table import Integers
from warpmill.reporting.breakdown import by_kernel
from warpmill.reporting.estimates import Statistic
from warpmill.reporting.results import Results
from warpmill.reporting.text import duration, number, percent

# kernels.csv and provenance.json have the rest.
_MOST_LISTED = 20

_SLOTS = {
    "slots_issued": ("Issued", "an instruction was issued"),
    "slots_memory": ("Memory", "waiting for memory"),
    "slots_dependence": ("Dependence", "waiting for an earlier instruction's result"),
    "slots_pipe": ("Pipe", "waiting for a busy execution pipe"),
    "slots_barrier": ("Barrier", "waiting at a barrier"),
    "slots_fetch": ("Fetch", "waiting for instructions"),
    "slots_idle": ("Idle", "the scheduler had no warp"),
}
_CACHE_STARTS = {
    "cold": "Each launch met empty caches, so reuse between launches is not counted.",
    "warm": "Each launch found its own data in L2, as far as that fits.",
}

_BINS = 40
# Their labels must fit side by side on a phone.
_MOST_TICKS = 5
_ROUND_DURATIONS = [step * 10**power for power in range(19) for step in (1, 2, 5)]


def write_page(
    path: Path, results: Results, figures: Sequence[Statistic], provenance: Mapping[str, Any]
) -> None:
    table, plan, gpu = results.covered, results.plan, results.simulation.gpu
    stats = {figure.metric: figure for figure in figures}
    kernels = by_kernel(results)
    listed = kernels[:_MOST_LISTED]
    simulated_rows = table.rows_of(plan.launches)
    failed = results.failed[:_MOST_LISTED]
    failed_names = (short_name(results.table.name[row]) for row in results.table.rows_of(failed))
    render(
        path,
        "report.html.jinja",
        provenance=provenance,
        plan=plan,
        stats=stats,
        simulator=gpu.kind.title,
        command=shlex.join(results.workload.command or ()),
        caveats=list(_caveats(provenance, stats)),
        failures=list(zip(failed, failed_names, strict=True)),
        kernels=list(zip(short_names(kernel.name for kernel in listed), listed, strict=True)),
        others=kernels[_MOST_LISTED:],
        profiled_ns=table.total_ns if results.is_timed else 0,
        slots=_SLOTS if all(stats[name].value is not None for name in _SLOTS) else {},
        histogram=histogram(table.duration_ns, simulated_rows) if results.is_timed else None,
    )


def _caveats(provenance: Mapping[str, Any], stats: Mapping[str, Statistic]) -> Iterator[str]:
    """Those that were printed, and those too common to print after every run."""
    yield from (f"{text[0].upper()}{text[1:]}." for text in provenance["caveats"])
    if share := stats["cut_time_share"].value:
        yield f"Cut launches stand for {percent(share)} of the time."
    if untraced := provenance["untraced"]:
        launch, why = next(iter(untraced.items()))
        yield f"Launches with no trace: {len(untraced):,}. The first is {launch}: {why}"
    if provenance["source"] == "recording":
        yield "The program was not run here: its profile and traces come from a recording."
    others = sum(each["kind"] != "generation" for each in provenance["substitutions"])
    if others and not SIMULATORS[provenance["gpu"]["simulator"]].is_outside:
        yield f"Other substitutions and repairs: {others}, listed under “What ran”."
    if start := _CACHE_STARTS.get(provenance["caches_at_launch"]):
        yield start


def render(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("warpmill.reporting", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"duration": duration, "percent": percent, "number": number}
    write_text(path, environment.get_template(template).render(values))


class Bin(NamedTuple):
    from_ns: float
    to_ns: float
    launches: int
    simulated: int
    launch_share: float
    time_share: float


class Histogram(NamedTuple):
    """A place runs from 0 to 1 along the logarithmic axis of durations."""

    bins: list[Bin]  # of equal width on that axis
    ticks: list[tuple[int, float]]  # a duration, and its place
    shares: list[float]  # the ticks of the other axis, whose end is the last
    marks: list[float]  # the simulated launches' places, those too near to tell apart as one
    simulated_share: float  # of the profiled time


def histogram(duration_ns: Integers, simulated_rows: Integers) -> Histogram | None:
    """None if no launch has a duration. A zero is a failed timing, and is left out."""
    timed, sample = duration_ns[duration_ns > 0], duration_ns[simulated_rows]
    if not len(timed):
        return None
    first = max(ns for ns in _ROUND_DURATIONS if ns <= timed.min())
    last = min(ns for ns in _ROUND_DURATIONS if ns > timed.max())
    decades = log10(last / first)

    edges = np.geomspace(first, last, _BINS + 1)
    launches, simulated = np.histogram(timed, edges)[0], np.histogram(sample, edges)[0]
    time = np.histogram(timed, edges, weights=timed / timed.sum())[0]
    columns = (edges[:-1], edges[1:], launches, simulated, launches / len(timed), time)
    highest = round(100 * max(launches.max() / len(timed), time.max()), 6)
    step = next(step for step in (1, 2, 5, 10, 20) if highest <= 5 * step)
    return Histogram(
        bins=[Bin(*row) for row in zip(*(column.tolist() for column in columns), strict=True)],
        ticks=[(ns, log10(ns / first) / decades) for ns in _ticks(first, last)],
        shares=[step * n / 100 for n in range(ceil(highest / step) + 1)],
        marks=np.unique((np.log10(sample[sample > 0] / first) / decades).round(3)).tolist(),
        simulated_share=float(sample.sum() / timed.sum()),
    )


def _ticks(first: int, last: int) -> list[int]:
    ticks = [ns for ns in _ROUND_DURATIONS if first <= ns <= last]
    if len(ticks) > _MOST_TICKS:
        ticks = [ns for ns in ticks if str(ns).startswith("1")]
    return ticks[:: ceil(len(ticks) / _MOST_TICKS)]
