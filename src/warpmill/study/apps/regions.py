"""A region of interest: the launches of a profile that an estimate is to cover."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.hashes import hash_value
from warpmill._core.privacy import without_folders
from warpmill.profiling.table import Labels, LaunchTable

Region = Mapping[str, Any]


def select_region(table: LaunchTable, region: Region) -> LaunchTable:
    """The region's launches to simulate, which NCCL's are not."""
    return table.select(in_region(table, region)).without_collectives()


def in_region(table: LaunchTable, region: Region) -> NDArray[np.bool_]:
    """The launches that meet every condition of `region`. An autotuner's trials never do."""
    inside = ~table.is_trial
    for key, value in region.items():
        inside &= _CONDITIONS[key](table, value)
        if not inside.any():
            raise WarpmillError(f"region: no launch is left after '{key}: {value}'")
    return inside


def without_paths(table: LaunchTable, region: Region) -> LaunchTable:
    """For a recording. NVTX texts lose their secrets and folders, and `region` stays as it is."""

    @cache
    def public(name: str) -> str:
        short = without_folders(name)
        return _stand_in(name) if name == region.get("nvtx") and short != name else short

    columns: dict[str, Any] = {}
    # A range of `record_function` counts as an operator.
    for column in ("nvtx_ranges", "operator"):
        if labels := getattr(table, column):
            texts = ["\n".join(map(public, text.split("\n"))) for text in labels.strings]
            columns[column] = Labels(tuple(texts), labels.codes)
    return replace(table, **columns)


def _stand_in(name: str) -> str:
    """Unlike the name without its folders, this is no other range's."""
    return f"range {hash_value(name)[:12]}"


def _where(labels: Labels, test: Callable[[str], object]) -> NDArray[np.bool_]:
    return np.array([bool(test(text)) for text in labels.strings])[labels.codes]


def _kernels(table: LaunchTable, pattern: str) -> NDArray[np.bool_]:
    return _where(table.name, re.compile(pattern).search)


def _launches(table: LaunchTable, span: str) -> NDArray[np.bool_]:
    first, dash, last = (part.strip() for part in span.partition("-"))
    end = int(last) if last else np.inf if dash else int(first)
    return (table.ids >= int(first)) & (table.ids <= end)


def _nvtx(table: LaunchTable, name: str) -> NDArray[np.bool_]:
    ranges = table.nvtx_ranges
    names = {each for text in (ranges.strings if ranges else ()) for each in text.splitlines()}
    name = _stand_in(name) if _stand_in(name) in names else name
    if ranges is None or name not in names:
        raise WarpmillError(f"region: {unknown('NVTX range', name, names)}")
    return _where(ranges, lambda text: name in text.splitlines())


def _profiler_range(table: LaunchTable, wanted: bool) -> NDArray[np.bool_]:
    if wanted and table.profiler_on is not None:
        return table.profiler_on
    return np.full(len(table), not wanted)


_CONDITIONS: dict[str, Callable[[LaunchTable, Any], NDArray[np.bool_]]] = {
    "kernels": _kernels,
    "launches": _launches,
    "nvtx": _nvtx,
    "profiler_range": _profiler_range,
}
