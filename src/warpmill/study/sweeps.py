"""A sweep of the config: its workloads, and the GPUs of its grid."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from math import isfinite, prod
from typing import NamedTuple

from warpmill._core.errors import WarpmillError, unknown
from warpmill.models import config
from warpmill.models.base import as_number
from warpmill.models.gpu import Gpu
from warpmill.models.gpu_file import ParameterChanges
from warpmill.models.parameters import Parameters
from warpmill.study.gpus.files import inline_overlay
from warpmill.study.paths import CONFIG
from warpmill.study.study import Study, refuse_path, split_list

MOST_GPUS = 256
# The columns of summary.csv on either side of the axes' own.
SUBJECT_COLUMNS = ("sweep", "workload", "gpu", "simulator", "baseline")
FIGURE_COLUMNS = (
    *("speedup", "speedup_ci_low", "speedup_ci_high", "time", "time_ci_low", "time_ci_high"),
    *("cycles", "ipc", "occupancy", "l1_hit_rate", "l2_hit_rate"),
    *("dram_read_bytes", "dram_write_bytes"),
    *("launches", "launches_simulated", "missing_time_share", "cut_time_share"),
)
SCALE_SUFFIX = "_scale"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_NO_OVERLAY = "none"
# It is part of files' names, which may have 255 bytes.
_LONGEST_GPU_NAME = 200


@dataclass(frozen=True)
class Sweep:
    name: str
    workloads: list[str]
    baseline: str
    axes: list[str]
    gpus: dict[str, list[str]]  # each one's value on every axis; the baseline is first


class _Axis(NamedTuple):
    column: str
    parts: dict[str, str]  # for each value, what it adds to a GPU's name
    of_baseline: str
    of_module: bool = False  # a parameter that only the GPUs with that module have


def load_sweep(study: Study, name: str) -> Sweep:
    if name not in study.config.sweeps:
        raise WarpmillError(f"{CONFIG}: {unknown('sweep', name, study.config.sweeps)}")
    try:
        return _sweep(study, name, study.config.sweeps[name])
    except WarpmillError as error:
        raise WarpmillError(f"{CONFIG}: sweeps.{name}: {error}") from error


def _sweep(study: Study, name: str, entry: config.Sweep) -> Sweep:
    _check_name(name)
    listed = study.spelled_out(entry.workloads or study.config.workloads)
    if not (workloads := [study.workload(each).name for each in listed]):
        raise WarpmillError("list its workloads")
    baseline = _gpu(study, entry.baseline)
    axes = list(_axes(entry, baseline))
    columns = [axis.column for axis in axes]
    every = [*SUBJECT_COLUMNS, *columns, *FIGURE_COLUMNS]
    if taken := next((column for column in columns if every.count(column) > 1), None):
        raise WarpmillError(f"overlays: summary.csv has another column {taken}; rename the axis")
    if (size := prod(len(axis.parts) for axis in axes)) > MOST_GPUS:
        raise WarpmillError(f"its grid has {size:,} GPUs, and the limit is {MOST_GPUS}; split it")

    gpus = {baseline.name: [axis.of_baseline for axis in axes]}
    start = [] if entry.gpus else [baseline.name]
    known = {*Parameters.model_fields}
    for values in product(*(axis.parts for axis in axes)):
        parts, cells = [*start], []
        for axis, value in zip(axes, values, strict=True):
            own = _gpu(study, "-".join(parts)).module_parameters if axis.of_module else {}
            known |= own.keys()
            cells.append(value if axis.column in own or not axis.of_module else "")
            parts += filter(None, [axis.parts.get(cells[-1])])
        gpus[_gpu(study, "-".join(parts)).name] = cells
    if stray := next((key for key in entry.parameters if key not in known), None):
        raise WarpmillError(f"parameters: {unknown('parameter', stray, known)}")
    if len(gpus) == 1:
        raise WarpmillError("it has only the baseline; add gpus, overlays, parameters or scale")
    return Sweep(name, workloads, baseline.name, columns, gpus)


def _axes(entry: config.Sweep, baseline: Gpu) -> Iterator[_Axis]:
    """In the order in which they are applied."""
    if entry.gpus:
        yield _Axis("base", {name: name for name in _names(entry.gpus, "gpus")}, baseline.name)
    for column, listed in entry.overlays.items():
        _check_name(column)
        names = _names(listed, "overlays")
        yield _Axis(column, {n: "" if n == _NO_OVERLAY else n for n in names}, _NO_OVERLAY)
    for parameter, values in entry.parameters.items():
        parts, of_module = {}, parameter not in Parameters.model_fields
        for value in (_spelled(as_number(text)) for text in values):
            if not of_module:
                ParameterChanges.read({parameter: value}, "parameters")
            parts[value] = inline_overlay(parameter, value, is_factor=False)
        own = (baseline.module_parameters | baseline.parameters.model_dump()).get(parameter, "")
        of_baseline = _spelled(own if type(own) in (int, float) else str(own))
        yield _Axis(parameter, parts, of_baseline, of_module)
    for parameter, factors in entry.scale.items():
        if parameter not in (known := Parameters.model_fields):
            raise WarpmillError(f"scale: {unknown('parameter', parameter, known)}")
        spelt = (_spelled(as_number(factor)) for factor in factors)
        parts = {f: inline_overlay(parameter, f, is_factor=True) for f in spelt}
        yield _Axis(parameter + SCALE_SUFFIX, parts, "1")


def _spelled(value: float | str) -> str:
    """One spelling for 2, 2.0 and 2e0, and one for `true` and `True`."""
    if isinstance(value, str) or not isfinite(value):
        return str(value).casefold()
    return format(Decimal(str(value)).normalize(), "f")


def _names(entries: Sequence[str], key: str) -> list[str]:
    if not (names := split_list(entries)):
        raise WarpmillError(f"{key}: the list names nothing")
    return names


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise WarpmillError(
            f"{name!r}: a name is a letter or digit, then up to 99 letters, digits, _, . and -"
        )


def _gpu(study: Study, name: str) -> Gpu:
    refuse_path(name)
    if len(name) > _LONGEST_GPU_NAME:
        raise WarpmillError(
            f"the name {name[:40]}... is longer than {_LONGEST_GPU_NAME} characters; "
            "move the parameters that do not vary into an overlay"
        )
    if (gpu := study.gpu(name)).is_executed:
        raise WarpmillError(
            f"a sweep compares sampled traces, and GPGPU-Sim runs none on {name}; "
            "list such GPUs under the config's own gpus"
        )
    return gpu
