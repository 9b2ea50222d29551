"""provenance.json, and the few lines that tell the user what a result rests on."""

import platform
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from warpmill import __version__
from warpmill._core.plurals import plural
from warpmill._core.privacy import for_sharing
from warpmill.profiling.table import LaunchTable
from warpmill.reporting.elapsed import NO_ELAPSED_TIME
from warpmill.reporting.estimates import Statistic, model_error
from warpmill.reporting.results import Results
from warpmill.reporting.text import duration, percent
from warpmill.sampling.domain import LEAST_FOR_INTERVAL, Domain
from warpmill.sampling.grouping import paired

_VERSION = 1
_WELL_KNOWN = 0.95
_OF_A_FAILURE = ("status", "message", "repeat", "log")

# A kernel may start just before the one before it in its stream ends.
_LEAST_OVERLAP = 0.01


def heading(*libraries: str) -> dict[str, Any]:
    """How every provenance.json starts."""
    software = {"warpmill": __version__, "python": platform.python_version()}
    software |= {name: version(name) for name in ("snakemake", *libraries)}
    return {"version": _VERSION, "software": software}


def provenance(results: Results) -> dict[str, Any]:
    simulation, plan = results.simulation, results.plan
    record = {
        **heading("numpy", "numba", "scipy"),
        "workload": results.workload.model_dump(exclude={"source"}),
        "source": results.profile["source"],
        "traced_on": results.profile["gpus"],
        "profile": {k: v for k, v in results.profile.items() if k not in ("source", "gpus")},
        "tracer": results.tracing,
        "sampling": {
            "method": plan.method,
            **plan.settings.stated(),
            "rounds": plan.round,
            "outcome": results.outcome,
        },
        "gpu": simulation.gpu.to_json(),
        "simulator": simulation.identity,
        "caches_at_launch": simulation.gpu.cache_start,
        "substitutions": results.substitutions,
        "caveats": list(caveats(results)),
        "without_elapsed_time": None if results.dependences else NO_ELAPSED_TIME,
        "without_energy": simulation.gpu.without_energy,
        "untraced": simulation.untraced,
        "failures": {
            launch: {key: getattr(simulation.result(launch), key) for key in _OF_A_FAILURE}
            for launch in results.failed
        },
        "logs": {i: log for i in plan.launches if (log := simulation.result(i).log)},
    }
    digests = {launch: simulation.traces[launch]["digest"] for launch in plan.launches}
    return {**for_sharing(record), "traces": digests, "plan": plan.to_json()}


def summary(results: Results, figures: Sequence[Statistic]) -> str:
    simulation, plan = results.simulation, results.plan
    cycles = next(figure for figure in figures if figure.metric == "cycles")
    interval = ""
    if cycles.low is not None and cycles.low != cycles.high:
        interval = (
            f" ({plan.confidence:.0%} sampling interval {cycles.low:,.0f} to {cycles.high:,.0f})"
        )
    origin = {"live": "a live capture", "recording": "a recording"}.get(results.profile["source"])
    traced_on = " and ".join(results.profile["gpus"])
    return (
        f"{results.workload.name} on {simulation.gpu.name}: {cycles.value:,.0f} cycles"
        f"{interval}; {len(plan.launches):,} of {plural(len(results.table))} simulated by the "
        f"{simulation.gpu.simulator} simulator, from "
        + (f"{origin} made on {traced_on}" if origin else results.profile["source"])
    )


def headline(results: Results, figures: Sequence[Statistic]) -> str:
    """The time, with both kinds of error and the measured time."""
    stats, shown = {figure.metric: figure for figure in figures}, partial(duration, space=" ")
    time, error, measured = stats["time"], stats["model_error"].value, stats["profiled_time"].value
    parts = [f"time {shown(time.value or 0)}"]
    if time.low is not None and time.high is not None and time.low != time.high:
        level = f"{results.plan.confidence:.0%}"
        parts.append(f"{level} sampling interval {shown(time.low)} to {shown(time.high)}")
    parts.append("model error not validated" if error is None else f"model error {percent(error)}")
    if measured:
        card = " and ".join(results.profile["gpus"]) or "the profiled GPU"
        parts.append(f"measured {shown(measured)} on {card}")
    return "; ".join(parts)


def caveats(results: Results) -> Iterator[str]:
    plan = results.plan
    if region := results.workload.region:
        conditions = ", ".join(f"{key}: {value}" for key, value in region.items())
        yield f"the figures cover only the region ({conditions}): {plural(len(results.table))}"
    if isinstance(plan.design, Domain):
        verdict = ""
        if plan.estimate(*results.simulation.counter(plan, "cycles")).low is None:
            why = "are too few for an" if plan.prefix < LEAST_FOR_INTERVAL else "give no"
            verdict = f", which {why} interval, so the figures are rough"
        if verdict or results.outcome != "met":
            verdict += "; a closer estimate needs a GPU, to trace a sample of the region's own"
        yield (
            f"the region has {plan.prefix:,} of the recording's {len(plan.design.whole.ids):,} "
            f"sampled launches{verdict}"
        )
    yield from overlap_notes(results.table, results.whole_ns, results.profile.get("busy_ns"))
    yield from results.communication.caveats()
    if results.outcome == "reserve_ran_out":
        yield (
            f"the reserve ran out before the interval of cycles came within {plan.error:.1%}; "
            "raise sampling.reserve"
        )
    if plan.missing_time_share:
        yield (
            f"launches that stand for {plan.missing_time_share:.1%} of the time have no result, "
            "and were priced at the mean rate of the others"
        )
    if results.stopped:
        first = next(i for i in results.stopped if results.simulation.result(i).counters)
        yield (
            f"the run was {results.simulation.result(first).message} in launch {first}, and the "
            f"figures end there; {plural(len(results.stopped))} did not finish"
        )
    if cut := results.cut:
        yield f"{plural(len(cut), 'launch was', 'launches were')} traced in part, and extrapolated"
    if (known := results.history_known_share) is not None and known < _WELL_KNOWN:
        yield (
            f"only {known:.0%} of what L2 holds as launches start is known; the rest counts as "
            "empty, because some earlier launches were not recorded"
        )
    gpu = results.simulation.gpu
    yield from gpu.roundings
    if gpu.untested and model_error(results) is None:
        yield gpu.untested_note
    if gpu.ignored:
        note = gpu.kind.ignored_note.format(count=len(gpu.ignored), gpu=gpu.name)
        yield f"{note}; provenance.json lists them"
    changes = results.substitutions
    of_generation = [each for each in changes if each["kind"] == "generation"]
    if gpu.kind.is_outside:
        yield from (f"{each['what']} ran on {each['assumed']}" for each in of_generation)
        if any(each["kind"] not in ("generation", "cache start") for each in changes):
            yield "the traces were adapted; provenance.json lists each substitution, with its count"
    elif of_generation:
        yield (
            "the traces have code for another generation than the simulated "
            f"sm_{gpu.parameters.compute_capability}. It ran as traced; a build for this GPU "
            "could use other instructions and kernels"
        )
    for gap in results.profile.get("not_covered", ()):
        yield f"the profile does not cover {gap}"
    yield from results.profile.get("caveats", ())
    yield from results.tracing.get("caveats", ())


def overlap_notes(table: LaunchTable, whole_ns: int, busy_ns: int | None) -> Iterator[str]:
    """`busy_ns` is for how long any kernel of the whole profile ran, if the profile says."""
    # Each process has its own numbers for devices, and each device for streams.
    streams = paired(paired(table.process, table.device), table.stream).max() + 1
    counts = {
        "processes": len(np.unique(table.process)),
        "devices": len(np.unique(table.device)),
        "streams": streams if np.ptp(table.stream) else 1,
    }
    places = [f"{count:,} {what}" for what, count in counts.items() if count > 1]
    overlapped = busy_ns is not None and busy_ns < (1 - _LEAST_OVERLAP) * whole_ns
    if not (overlapped or counts["devices"] > 1 or (places and busy_ns is None)):
        return
    origin = f" of {', '.join(places)}" if places else ""
    text = f"time and cycles add up the launches{origin}, as if they took turns on one GPU"
    if busy_ns is None:
        text += "; any overlap between them is not counted"
    elif overlapped:
        text += (
            f"; in the profile they overlap, and {whole_ns / 1e6:,.3f} ms of kernels "
            f"took {busy_ns / 1e6:,.3f} ms"
        )
    yield text
