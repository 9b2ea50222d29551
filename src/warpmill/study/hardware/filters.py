"""Telling ncu which launches to profile.

ncu takes one filter for a run of the program: some kernels, and some invocation numbers, which
apply to each of those kernels. So a sample in general takes several runs.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.table import Integers, LaunchTable

# Linux allows one argument 128 kB.
_MOST_CHARACTERS = 50_000
_MOST_INVOCATIONS = 5000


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
    invocation, launched = _invocations(names.codes), np.bincount(names.codes)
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


def _invocations(kernels: NDArray[np.int32]) -> Integers:
    order = np.argsort(kernels, kind="stable")
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.arange(1, len(order) + 1) - np.searchsorted(kernels[order], kernels[order])
    return numbers


def _any_of(choices: Sequence[str]) -> str:
    return f"^({'|'.join(choices)})$" if choices else ""
