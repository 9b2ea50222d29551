"""Giving a profile the marks of another run of its program, which may launch a little otherwise."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

import numpy as np

from warpmill.profiling.signatures import ABSENT, find_again, launch_keys
from warpmill.profiling.table import MARKS, Integers, Labels, LaunchTable

# Aligning names takes quadratic time, so longer stretches are taken in pieces.
_MOST_ALIGNED = 500
_Edit = tuple[str, int, int, int, int]  # as difflib gives it


def with_marks(table: LaunchTable, marked: LaunchTable) -> tuple[LaunchTable, float]:
    """Also returns the share of time left without marks."""
    twins, has_same_shapes = np.full(len(table), ABSENT), np.ones(len(table), bool)
    for process in np.unique(table.process):
        rows, others = (
            np.flatnonzero(~each.is_trial & (each.process == process)) for each in (table, marked)
        )
        found, has_same_shapes[rows] = _find_twins(table.select(rows), marked.select(others))
        twins[rows[found != ABSENT]] = others[found[found != ABSENT]]
    columns: dict[str, Any] = {}
    for name in MARKS:
        if labels := getattr(marked, name):
            strings = tuple(dict.fromkeys([*labels.strings, ""]))
            is_known = (twins != ABSENT) & (has_same_shapes | (name != "shapes"))
            codes = np.where(is_known, labels.codes[twins], strings.index(""))
            columns[name] = Labels(strings, codes.astype(np.int32))
    unmarked = table.ids[(twins == ABSENT) & ~table.is_trial]
    return replace(table, **columns), table.time_share(unmarked)


def _find_twins(table: LaunchTable, marked: LaunchTable) -> tuple[Integers, list[bool]]:
    """A kernel with the same launches in both runs is paired in order, and the rest between those.

    A twin on another grid worked on other shapes.
    """
    ours, theirs = ([signature for _, signature in launch_keys(each)] for each in (table, marked))
    counts, other_counts = Counter(ours), Counter(theirs)
    unsteady = {each.name for each in (counts - other_counts) + (other_counts - counts)}
    twins = np.where([each.name in unsteady for each in ours], ABSENT, find_again(ours, theirs))
    loose = np.flatnonzero([each.name in unsteady for each in theirs])
    bounds = np.r_[-1, twins, len(theirs)]
    for first, end in np.flatnonzero(np.diff(np.r_[0, twins == ABSENT, 0])).reshape(-1, 2):
        between = loose[slice(*loose.searchsorted([bounds[first], bounds[end + 1]]))]
        pieces = (end - first) // _MOST_ALIGNED + 1
        for rows, others in zip(
            np.array_split(np.arange(first, end), pieces),
            np.array_split(between, pieces),
            strict=True,
        ):
            names = tuple(ours[i].name for i in rows), tuple(theirs[i].name for i in others)
            for own, other in _pairs(_align(*names), others, marked):
                twins[rows[own]] = other
    return twins, [
        twin == ABSENT or own == theirs[twin] or own.name != theirs[twin].name
        for own, twin in zip(ours, twins, strict=True)
    ]


@lru_cache
def _align(ours: tuple[str, ...], theirs: tuple[str, ...]) -> list[_Edit]:
    if ours == theirs:
        return [("equal", 0, len(ours), 0, len(theirs))]
    return [*SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()]


def _pairs(
    edits: list[_Edit], others: Integers, marked: LaunchTable
) -> Iterator[tuple[slice, Integers]]:
    """Where an autotuner chose other kernels, they get the marks only if those all agree."""
    columns = [labels.codes for name in MARKS if (labels := getattr(marked, name))]
    for edit, first, end, other_first, other_end in edits:
        rows = others[other_first:other_end]
        if edit == "equal":
            yield slice(first, end), rows
        elif edit == "replace" and len({tuple(c[row] for c in columns) for row in rows}) == 1:
            yield slice(first, end), rows[:1]
