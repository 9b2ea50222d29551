"""Grouping the rows of a launch table, in an order that depends on its content alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.table import LaunchTable
from warpmill.sampling.design import Integers, Reals

_WARP_SIZE = 32


def name_codes(table: LaunchTable) -> Integers:
    """Number each launch's kernel name by its place in the alphabet."""
    place = {name: index for index, name in enumerate(sorted(set(table.name.strings)))}
    return _dense(np.array([place[name] for name in table.name.strings])[table.name.codes])


def shape_codes(table: LaunchTable) -> Integers:
    """Number each distinct name, grid and block; a name's numbers are consecutive."""
    codes = name_codes(table)
    for column in (*table.grid.T, *table.block.T):
        if column.min() < column.max():
            codes = paired(codes, column)
    return codes


def paired(codes: Integers, column: Integers) -> Integers:
    """Number each distinct pair of a code and a value, in order."""
    values = _dense(column)
    return _dense(codes * (values.max() + 1) + values)


def threads(table: LaunchTable) -> Reals:
    return _volume(table.grid) * _volume(table.block)


def warps(table: LaunchTable) -> Reals:
    return _volume(table.grid) * np.ceil(_volume(table.block) / _WARP_SIZE)


def groups(codes: Integers, by: NDArray[Any] | None = None) -> list[Integers]:
    """The rows that share each code, sorted by `by` and then in launch order."""
    order = np.argsort(codes, kind="stable") if by is None else np.lexsort((by, codes))
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def two_means(ascending: Reals) -> int:
    """Where k-means with k = 2 cuts values that are sorted and not all equal.

    In one dimension every cut can be tried, which finds the optimum and needs no seed.
    """
    count = len(ascending)
    left = np.arange(1.0, count)
    between = np.cumsum(ascending - ascending.mean())[:-1] ** 2 / (left * (count - left))
    return int(np.argmax(np.where(np.diff(ascending) > 0, between, -1))) + 1


def _dense(values: Integers) -> Integers:
    """Replace each value with its rank among the distinct ones."""
    shifted = values - values.min()
    if shifted.max() > 8 * len(values):
        return np.searchsorted(np.unique(values), values)
    ranks: Integers = (np.cumsum(np.bincount(shifted) > 0) - 1)[shifted]
    return ranks


def _volume(dimensions: Integers) -> Reals:
    """A dimension that the profile does not give counts as one."""
    product: Reals = np.maximum(dimensions, 1).prod(axis=1, dtype=float)
    return product
