"""Which launches are measured, telling ncu so, and finding them in that run of the program.

ncu takes one filter for a run of the program: some kernels, and some invocation numbers, which
apply to each of those kernels. So a sample in general takes several runs.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill.models.config import Hardware
from warpmill.profiling.assembly import ordinals
from warpmill.profiling.signatures import ABSENT, count_earlier, find_again, launch_keys
from warpmill.profiling.table import UNKNOWN, Integers, LaunchTable
from warpmill.sampling import Plan
from warpmill.study.apps.regions import Region, select_region

# Linux allows one argument 128 kB.
_MOST_CHARACTERS = 50_000
_MOST_INVOCATIONS = 5000


def chosen_launches(
    settings: Hardware, table: LaunchTable, region: Region, plan: Path | None
) -> Integers:
    """With a plan, its reserve too: how much of that a simulation uses depends on the GPU."""
    if plan is None:
        return select_region(table, region).ids[: settings.limit]
    sample = Plan.read(plan)
    # Under a limit, those that every simulation has come first.
    ordered = list(dict.fromkeys([*sample.launches, *sample.traced]))
    return np.sort(ordered[: settings.limit])


def find_launches(expected: LaunchTable, seen: LaunchTable, ids: Integers, where: str) -> Integers:
    """The rows of `seen` that are the launches `ids` of `expected`.

    `expected` is what `seen` should hold, and `where` describes it.
    """
    expected = replace(expected, process=ordinals(expected.process))
    if (seen.grid == UNKNOWN).all():
        unknown = np.full(expected.grid.shape, UNKNOWN)
        expected = replace(expected, grid=unknown, block=unknown)
    keys, rows = launch_keys(expected), expected.rows_of(ids)
    found: Integers = find_again(keys, launch_keys(seen))[rows]
    for row in rows[found == ABSENT].tolist():
        _, signature = keys[row]
        name = signature.name if UNKNOWN in signature.grid else signature
        raise WarpmillError(
            f"launch {expected.ids[row]}, {name}, did not occur {where}: the program's launches "
            "differ from those in its profile"
        )
    return found


@dataclass(frozen=True)
class Filter:
    kernels: Sequence[str]  # mangled; none for every launch
    invocations: Sequence[int]  # from 1; none for all
    rows: Integers  # of the launches that pass

    def options(self) -> list[str]:
        if not self.kernels:
            return []
        names = _any_of([re.escape(name) for name in self.kernels])
        numbers = _any_of([str(number) for number in self.invocations])
        return ["--kernel-name-base", "mangled", "--kernel-id", f"::regex:{names}:{numbers}"]


def filters_for(table: LaunchTable, wanted: Integers, spare: int) -> list[Filter]:
    """Filters that pass the `wanted` rows between them, and each at most `spare` others.

    ncu counts a kernel's invocations over all processes, which may interleave otherwise in each
    run. So a kernel that several processes launch is passed whole.
    """
    if len(table) - len(wanted) <= spare:
        return [Filter((), (), np.arange(len(table)))]
    names = table.mangled_name or table.name
    invocation, launched = count_earlier(names.codes.astype(np.int64)) + 1, np.bincount(names.codes)
    shared = [
        kernel
        for kernel in np.unique(names.codes[wanted]).tolist()
        if np.ptp(table.process[names.codes == kernel])
    ]

    def passing(kernels: list[int], numbers: Integers) -> int:
        return int(np.searchsorted(numbers, launched[kernels], side="right").sum())

    def fit(kernels: list[int]) -> bool:
        return sum(len(names.strings[kernel]) for kernel in kernels) <= _MOST_CHARACTERS

    # Each has its kernels, its invocations, and how many wanted launches those are.
    groups: list[tuple[list[int], Integers, int]] = []
    for kernel in np.setdiff1d(names.codes[wanted], shared).tolist():
        own = invocation[wanted[names.codes[wanted] == kernel]]
        for numbers in np.array_split(own, -(-len(own) // _MOST_INVOCATIONS)):
            for place, (others, theirs, count) in enumerate(groups):
                kernels, joined = [*others, kernel], np.union1d(theirs, numbers)
                unwanted = passing(kernels, joined) - count - len(numbers)
                if unwanted <= spare and len(joined) <= _MOST_INVOCATIONS and fit(kernels):
                    groups[place] = kernels, joined, count + len(numbers)
                    break
            else:
                groups.append(([kernel], numbers, len(numbers)))

    def filter_of(kernels: list[int], numbers: list[int]) -> Filter:
        passes = np.isin(names.codes, kernels) & (np.isin(invocation, numbers) | (not numbers))
        return Filter([names.strings[each] for each in kernels], numbers, np.flatnonzero(passes))

    if not fit(shared):
        return [Filter((), (), np.arange(len(table)))]
    filters = [filter_of(kernels, numbers.tolist()) for kernels, numbers, _ in groups]
    return [*filters, filter_of(shared, [])] if shared else filters


def _any_of(choices: Sequence[str]) -> str:
    return f"^({'|'.join(choices)})$" if choices else ""
