"""Simulated against measured, launch by launch."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from statistics import StatisticsError, correlation, fmean
from typing import NamedTuple

from warpmill._core.csv_files import cell_number, cell_text, read_rows
from warpmill._core.errors import WarpmillError
from warpmill._core.kernel_names import demangle
from warpmill._core.plurals import plural
from warpmill.models.gpu import Gpu
from warpmill.models.metrics import METRICS
from warpmill.models.requests import CorrelatedFiles, CorrelateRequest
from warpmill.profiling import read_profile
from warpmill.profiling.signatures import Signature, find_again, launch_keys
from warpmill.reporting.correlation.quantities import Figures, Quantity, quantities
from warpmill.study.gpus import names_model
from warpmill.study.hardware.hardware_csv import Measurement, read_table
from warpmill.study.hardware.metrics import SMS

_FINISHED = ("ok", "cut")
_MOST_CHANGES_NAMED = 4


class Launch(NamedTuple):
    workload: str
    id: int
    name: str
    status: str
    figures: Figures  # the simulator's


class Pair(NamedTuple):
    launch: Launch
    simulated: float
    measured: float

    @property
    def error(self) -> float | None:
        """As a fraction of the measured value, if that is not zero."""
        return self.simulated / self.measured - 1 if self.measured else None


@dataclass(frozen=True)
class Comparison:
    quantity: Quantity
    pairs: Sequence[Pair]

    @property
    def worst_first(self) -> list[Pair]:
        return sorted(self.pairs, key=lambda pair: 1 if pair.error is None else -abs(pair.error))

    @property
    def mean_absolute_error(self) -> float | None:
        errors = [abs(pair.error) for pair in self.pairs if pair.error is not None]
        return fmean(errors) if errors else None

    @property
    def aggregate_error(self) -> float | None:
        """Launches count by their size here, and errors still do not cancel."""
        total = sum(pair.measured for pair in self.pairs)
        differences = sum(abs(pair.simulated - pair.measured) for pair in self.pairs)
        return differences / total if total else None

    @property
    def pearson_r(self) -> float | None:
        simulated, measured = [p.simulated for p in self.pairs], [p.measured for p in self.pairs]
        # Rounding would give a constant column a variance, and so an arbitrary r.
        if len(set(simulated)) > 1 and len(set(measured)) > 1:
            with suppress(StatisticsError):
                return correlation(simulated, measured)
        return None


@dataclass(frozen=True)
class Correlation:
    workloads: Sequence[str]
    gpu: Gpu
    measured_on: str
    profiler: str
    comparisons: Sequence[Comparison]
    other_gpu: str | None  # how the measured GPU differs from the simulated one
    caveats: Sequence[str]


def correlate(request: CorrelateRequest) -> Correlation:
    gpu, files = request.gpu, request.workloads
    tables = {name: read_table(files[name].hardware) for name in files}
    first, *_ = tables.values()
    for name, table in tables.items():
        if _setting(table) != _setting(first):
            raise WarpmillError(
                f"{files[name].hardware}: measured {_setting(table)}, but "
                f"{next(iter(tables))} {_setting(first)}; correlate each workload alone"
            )
    simulated = [launch for name in files for launch in _launches(name, files[name], gpu)]
    finished = [launch for launch in simulated if launch.status in _FINISHED]
    joined = [(each, m) for each in finished if (m := tables[each.workload].means.get(each.id))]
    comparisons = [
        Comparison(quantity, pairs)
        for quantity in quantities([*tables.values()], gpu.parameters.sms)
        if (pairs := list(_pairs(quantity, joined)))
    ]
    if not comparisons:
        places = next(iter(files.values()))
        raise WarpmillError(
            f"{places.kernels} and {places.hardware} have no figure of any launch in "
            "common; measure the launches of this plan, or hardware: {launches: all}"
        )
    other_gpu = _difference(gpu, request.changed, first)
    counts = {
        "gave no result, and are left out": len(simulated) - len(finished),
        "were not measured, and are left out": len(finished) - len(joined),
        "were traced in part, and extrapolated": sum(each.status == "cut" for each, _ in joined),
    }
    launches = plural(len(simulated), "simulated launch")
    caveats = [
        *([f"DIFFERENT GPU: {other_gpu}"] if other_gpu else []),
        *_unlike(gpu, first),
        *(f"{n:,} of {launches} {what}" for what, n in counts.items() if n),
    ]
    return Correlation(list(files), gpu, first.gpu, first.profiler, comparisons, other_gpu, caveats)


def _setting(table: Measurement) -> str:
    return f"by {table.profiler} on {table.gpu} with {table.caches} caches"


def _pairs(quantity: Quantity, joined: Sequence[tuple[Launch, Figures]]) -> Iterator[Pair]:
    for launch, measured in joined:
        with suppress(KeyError, ZeroDivisionError):
            yield Pair(
                launch, quantity.simulated.of(launch.figures), quantity.measured.of(measured)
            )


def _launches(workload: str, files: CorrelatedFiles, gpu: Gpu) -> Iterator[Launch]:
    """The rows of kernels.csv. GPGPU-Sim numbers its own, and they get the profile's ids."""
    rows = [*read_rows(files.kernels, ("id", "name", "grid", "block", "status"))]
    ids = [int(cell_number(row, "id", place, whole=True)) for place, row in rows]
    if gpu.is_executed:
        keys, title = launch_keys(read_profile(files.launches)), cache(demangle)
        profiled = ((process, each._replace(name=title(each.name))) for process, each in keys)
        ids = find_again(((0, _signature(row)) for _, row in rows), profiled).tolist()
    for launch, (place, row) in zip(ids, rows, strict=True):
        figures = {m.name: cell_number(row, m.name, place) for m in METRICS if row.get(m.name)}
        yield Launch(workload, launch, cell_text(row["name"]), row["status"], figures)


def _signature(row: Mapping[str, str]) -> Signature:
    shapes = (tuple(map(int, re.findall(r"\d+", row[key]))) for key in ("grid", "block"))
    return Signature(cell_text(row["name"]), *shapes)


def _difference(gpu: Gpu, changed: Sequence[str], table: Measurement) -> str | None:
    preset = gpu.name.partition("-")[0]
    stated = f"measured on {table.gpu or 'an unnamed GPU'}, but simulated as {gpu.name}"
    if not names_model(table.gpu, preset):
        return stated
    if changed:
        more = ", ..." if len(changed) > _MOST_CHANGES_NAMED else ""
        return f"{stated}, which changes {', '.join(changed[:_MOST_CHANGES_NAMED])}{more}"
    sms = next((figures[SMS] for figures in table.means.values() if SMS in figures), None)
    if sms and gpu.parameters.sms != sms:
        return f"{stated}; they have {sms:g} and {gpu.parameters.sms} SMs"
    return None


def _unlike(gpu: Gpu, table: Measurement) -> Iterator[str]:
    if (gpu.cache_start == "cold") != (table.caches == "cold"):
        can_follow = table.caches in gpu.kind.cache_starts
        yield (
            f"DIFFERENT CACHE STATE: {table.caches} under {table.profiler}, but "
            f"{gpu.cache_start} in the simulation"
            + (f"; end the GPU's name with -{table.caches.upper()}" if can_follow else "")
        )
    if gpu.is_executed:
        yield "GPGPU-Sim counts PTX instructions, and the GPU counts SASS"
