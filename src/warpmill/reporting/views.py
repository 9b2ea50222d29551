"""The ways to divide a run's launches: by kernel, operator, module, step and so on."""

import re
from collections.abc import Iterable

import numpy as np

from warpmill._core.privacy import for_sharing
from warpmill.profiling.collectives import calls_of
from warpmill.profiling.table import UNKNOWN, Integers, Labels, LaunchTable
from warpmill.sampling.grouping import paired

NO_LABEL = "(none)"

_LAYER = re.compile(r".*?\.\d+(?=\.|$)")
_INDEX = re.compile(r"(?<=[. ])\d+(?=\.|$| >)")


def views_of(table: LaunchTable, steps: Labels) -> dict[str, Labels]:
    """By the names of breakdown.csv. Marks and ranges give a view only where a launch has one."""
    marked = {"phase": table.phase, "operator": table.operator, "module": table.module}
    if table.operator and table.shapes:
        marked["shapes"] = _joined(table.operator, table.shapes)
    if modules := table.module:
        layers = (found[0] if (found := _LAYER.match(x)) else "" for x in modules.strings)
        marked["layer"] = _renamed(modules, layers)
    if ranges := table.nvtx_ranges:
        nested = (for_sharing(each).replace("\n", " > ") for each in ranges.strings)
        marked["range"] = _renamed(ranges, nested)
    return {
        "run": Labels(("all",), np.zeros(len(table), np.int32)),
        "step": steps,
        **{by: labels for by, labels in marked.items() if labels and _is_used(labels)},
        "kernel": table.name,
        "device": _devices(table),
    }


def _devices(table: LaunchTable) -> Labels:
    devices = _numbered(table.device)
    if len(np.unique(table.process)) > 1:  # Each has its own numbers for devices.
        return _joined(devices, _numbered(table.process, "of process "))
    return devices


def collective_view(table: LaunchTable) -> Labels:
    """Of NCCL's launches: by kind, and by device where there are several."""
    kinds = (" and ".join(sorted({call.kind for call in calls})) for _, calls in calls_of(table))
    view, devices = _renamed(_numbered(table.ids), kinds), _devices(table)
    on = _renamed(devices, (f"on device {name}" for name in devices.strings))
    return _joined(view, on) if len(devices.strings) > 1 else view


def _is_used(labels: Labels) -> bool:
    return any(labels.strings[code] for code in np.unique(labels.codes))


def folded(labels: Labels) -> Labels:
    """With one label for all that differ only in a number."""
    return _renamed(labels, map(without_numbers, labels.strings))


def without_numbers(name: str) -> str:
    """Such as `layers.*.mlp` or `step *`."""
    return _INDEX.sub("*", name)


def _renamed(labels: Labels, names: Iterable[str]) -> Labels:
    known: dict[str, int] = {}
    codes = np.array([known.setdefault(name, len(known)) for name in names], np.int32)
    return Labels(tuple(known), codes[labels.codes])


def _joined(first: Labels, second: Labels) -> Labels:
    codes = paired(first.codes.astype(np.int64), second.codes.astype(np.int64))
    _, rows = np.unique(codes, return_index=True)
    names = tuple(f"{first[row]} {second[row]}".strip() for row in rows.tolist())
    return Labels(names, codes.astype(np.int32))


def _numbered(column: Integers, prefix: str = "") -> Labels:
    numbers, codes = np.unique(column, return_inverse=True)
    names = tuple("" if number == UNKNOWN else f"{prefix}{number}" for number in numbers)
    return Labels(names, codes.astype(np.int32))
