"""How one launch is recognised in another run of the same program."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from warpmill.profiling.table import Integers, LaunchTable

ABSENT = -1


class Signature(NamedTuple):
    name: str  # mangled, where the profile has that
    grid: tuple[int, ...]
    block: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.name} with grid {self.grid} and block {self.block}"


def find_again(wanted: Iterable[Hashable], seen: Iterable[Hashable]) -> Integers:
    """For each of `wanted`, the place in `seen` of the same occurrence of that key, or ABSENT.

    Threads and processes interleave otherwise in each run, so a launch's position tells nothing.
    """
    numbers: dict[Hashable, int] = {}
    own, theirs = (
        np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
        for keys in (wanted, seen)
    )
    return find_numbers_again(own, theirs)


def find_numbers_again(wanted: Integers, seen: Integers) -> Integers:
    """As `find_again`, for keys that are numbers already."""
    order = np.argsort(seen, kind="stable")
    at = np.searchsorted(seen[order], wanted) + count_earlier(wanted)
    exists = at < np.searchsorted(seen[order], wanted, side="right")
    found = np.full(len(wanted), ABSENT)
    found[exists] = order[at[exists]]
    return found


def launch_keys(table: LaunchTable) -> list[tuple[int, Signature]]:
    """Each row's process and signature."""
    distinct, places = signatures(table)
    return list(zip(table.process.tolist(), (distinct[i] for i in places.tolist()), strict=True))


def signatures(table: LaunchTable) -> tuple[list[Signature], Integers]:
    """The distinct signatures, and each row's place among them."""
    names = table.mangled_name or table.name
    key = names.codes.astype(np.int64)
    # A column at a time: sorting integers is many times faster than sorting rows.
    for column in (*table.grid.T, *table.block.T):
        extents, ranks = np.unique(column, return_inverse=True)
        key = np.unique(key * len(extents) + ranks, return_inverse=True)[1]
    rows = np.unique(key, return_index=True)[1]
    distinct = [
        Signature(names[row], tuple(table.grid[row].tolist()), tuple(table.block[row].tolist()))
        for row in rows
    ]
    return distinct, key


def count_earlier(keys: Integers) -> Integers:
    """For each key, how many equal ones come before it."""
    order = np.argsort(keys, kind="stable")
    result = np.empty(len(keys), np.int64)
    result[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return result
