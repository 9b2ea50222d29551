"""report.html: one result on one page that needs no other file."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from warpmill._core.files import write_text
from warpmill._core.kernel_names import BETWEEN_WORDS, short_name, short_names
from warpmill._core.plurals import plural
from warpmill.models.bounds import RESOURCES, Peaks
from warpmill.models.energy import COMPONENTS
from warpmill.models.parameters import Parameters
from warpmill.models.simulators import SIMULATORS
from warpmill.reporting.breakdown import Breakdown, Part, longest_first
from warpmill.reporting.estimates import Statistic
from warpmill.reporting.histogram import histogram
from warpmill.reporting.results import Results
from warpmill.reporting.roofline import Roofline, roofline
from warpmill.reporting.text import duration, interval, number, percent, quantity
from warpmill.reporting.verdict import bound, bound_shares, host_verdict, verdict
from warpmill.reporting.views import folded

# The CSV files and provenance.json have the rest.
_MOST_LISTED = 12
_LONGEST_NAME = 80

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


def write_page(
    path: Path,
    results: Results,
    breakdown: Breakdown,
    figures: Sequence[Statistic],
    provenance: Mapping[str, Any],
) -> None:
    table, plan, gpu = results.covered, results.plan, results.simulation.gpu
    stats = {figure.metric: figure for figure in figures}
    metrics = {name: figure.value for name, figure in stats.items()}
    views = dict(_views(breakdown))
    kernels = views["kernel"][:_MOST_LISTED]
    failed = results.failed[:_MOST_LISTED]
    failed_names = (short_name(results.table.name[row]) for row in results.table.rows_of(failed))
    peaks = Peaks.of(gpu.parameters) if isinstance(gpu.parameters, Parameters) else None
    render(
        path,
        "report.html.jinja",
        provenance=provenance,
        plan=plan,
        stats=stats,
        metrics=metrics,
        simulator=gpu.kind.title,
        command=shlex.join(results.workload.command or ()),
        caveats=list(_caveats(provenance, stats)),
        failures=list(zip(failed, failed_names, strict=True)),
        steps=len(results.repeated_steps),
        views=views,
        most_listed=_MOST_LISTED,
        kernel_names=short_names((kernel.name for kernel in kernels), _LONGEST_NAME),
        host_verdict=host_verdict(metrics),
        resources=RESOURCES,
        components=COMPONENTS,
        bound_shares=bound_shares(metrics),
        peaks=peaks._asdict() if peaks else {"dram": gpu.parameters.dram_gb_per_s or None},
        rooflines=dict(_rooflines(breakdown.by("run")[0], kernels, peaks)) if peaks else {},
        profiled_ns=table.total_ns if results.is_timed else 0,
        slots=_SLOTS if all(stats[name].value is not None for name in _SLOTS) else {},
        histogram=histogram(table.duration_ns, results.stand_ins.draws)
        if results.is_timed
        else None,
    )


def _views(breakdown: Breakdown) -> Iterator[tuple[str, list[Part]]]:
    """Those that divide the run. Steps, and modules that differ only in their layer, are one."""
    for view, labels in breakdown.views.items():
        parts = breakdown.parts(folded(labels) if view in ("step", "module", "range") else labels)
        if len(parts) > 1 or view in ("kernel", "operator"):
            yield view, parts if view == "step" else longest_first(parts)


def _rooflines(run: Part, kernels: list[Part], peaks: Peaks) -> Iterator[tuple[str, Roofline]]:
    parts = {str(rank): kernel for rank, kernel in enumerate(kernels, 1)} | {"all": run}
    for memory in ("dram", "l2"):
        if drawn := roofline(parts, peaks, memory):
            yield memory.upper(), drawn


def breakable(name: str) -> Markup:
    """A long name as text that a browser wraps between its words."""
    return Markup("<wbr>").join(BETWEEN_WORDS.split(name))


def _caveats(provenance: Mapping[str, Any], stats: Mapping[str, Statistic]) -> Iterator[str]:
    """Those that were printed, and those too common to print after every run."""
    yield from (f"{text[0].upper()}{text[1:]}." for text in provenance["caveats"])
    if share := stats["cut_time_share"].value:
        yield f"Cut launches stand for {percent(share)} of the time."
    if untraced := provenance["untraced"]:
        launch, why = next(iter(untraced.items()))
        yield f"Launches with no trace: {len(untraced):,}. The first is {launch}: {why}"
    for why in filter(None, (provenance["without_elapsed_time"], provenance["without_energy"])):
        yield f"{why[0].upper()}{why[1:]}."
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
    filters = (duration, percent, number, quantity, plural, breakable, bound, verdict)
    environment.filters |= {each.__name__: each for each in filters}
    environment.globals["interval"] = interval
    write_text(path, environment.get_template(template).render(values))
