"""Making one launch table of the pieces that a reader yields."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger
from warpmill._core.plurals import plural
from warpmill.profiling.replay import Dependences
from warpmill.profiling.table import UNKNOWN, Integers, Labels, LaunchTable

MOST_LAUNCHES = 50_000_000

# Arrays and Labels of one length, named as in LaunchTable, and any others that decide the order.
Columns = dict[str, Any]


@dataclass(frozen=True)
class Profile:
    """A launch table, and what else its file tells."""

    kind: str
    table: LaunchTable
    facts: dict[str, Any] = field(default_factory=dict)
    # The highest clock of the GPU behind each process and device of the table.
    hertz: dict[tuple[int, int], int] = field(default_factory=dict)
    dependences: Dependences | None = None

    @property
    def gaps(self) -> list[str]:
        return list(self.facts.get("not_covered", ()))


class NoLaunchesError(WarpmillError):
    """The program's log may tell why."""


def no_launches(path: Path) -> WarpmillError:
    return NoLaunchesError(f"{path}: holds no kernel launches")


def say_gaps(subject: object, gaps: Iterable[str]) -> None:
    for gap in gaps:
        logger.info(f"warning: {subject}: the profile does not cover {gap}")


def without_calls(kernels: int, their_ns: int, whole_ns: int) -> str:
    return (
        f"{plural(kernels, 'kernel')} without a launch call, {time_share(their_ns, whole_ns)}; "
        "profile the whole run, and choose a part of it with a region"
    )


def time_share(part_ns: int, whole_ns: int) -> str:
    return f"with {part_ns / 1e6:,.3f} ms or {part_ns / max(whole_ns, 1):.1%} of the GPU time"


def check_count(path: Path, launches: int) -> None:
    if launches > MOST_LAUNCHES:
        raise WarpmillError(f"{path}: more than {MOST_LAUNCHES:,} launches; profile a shorter run")


def concatenate(path: Path, pieces: Iterable[Columns]) -> Columns:
    gathered: dict[str, list[Any]] = {}
    launches = 0
    for piece in pieces:
        if gathered and piece.keys() != gathered.keys():
            raise WarpmillError(f"{path}: its tables do not all have the same columns")
        launches += len(piece["duration_ns"])
        check_count(path, launches)
        for name, column in piece.items():
            gathered.setdefault(name, []).append(column)
    if not launches:
        raise no_launches(path)
    # A column at a time, so that the pieces and the whole are never both in memory.
    return {name: _join(gathered.pop(name)) for name in list(gathered)}


def _join(pieces: Sequence[Any]) -> Any:
    if not isinstance(pieces[0], Labels):
        return np.concatenate(pieces)
    known: dict[str, int] = {}
    codes = []
    for piece in pieces:
        renumbered = [known.setdefault(text, len(known)) for text in piece.strings]
        codes.append(np.array(renumbered, dtype=np.int32)[piece.codes])
    return Labels(tuple(known), np.concatenate(codes))


def build_table(columns: Columns, order: Integers | None = None) -> LaunchTable:
    """Empty `columns` into a table whose rows are in `order`, or else as they come."""
    ids = np.arange(len(columns["grid"]))
    order = ids if order is None else order
    table: Columns = {"ids": ids}
    for name in (each.name for each in fields(LaunchTable) if each.name in columns):
        column = columns.pop(name)
        if isinstance(column, Labels):
            table[name] = _by_first_use(column.strings, column.codes[order])
        else:
            table[name] = np.asarray(column[order], bool if name == "profiler_on" else np.int64)
    for name in {"duration_ns", "process", "device", "stream"} - table.keys():
        table[name] = np.full(len(ids), UNKNOWN)
    return LaunchTable(**table)


def _by_first_use(strings: Sequence[str], codes: NDArray[Any]) -> Labels:
    """Number the strings by launch order, so that no plan depends on the file's row order."""
    first = np.full(len(strings), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    used = np.argsort(first)[: np.count_nonzero(first < len(codes))]
    known: dict[str, int] = {}
    renumbered = np.zeros(len(strings), dtype=np.int32)
    renumbered[used] = [known.setdefault(strings[code], len(known)) for code in used]
    return Labels(tuple(known), renumbered[codes])


def ordinals(process_ids: Integers) -> Integers:
    """Number the processes 0, 1, ... in order of process id."""
    known = process_ids != UNKNOWN
    return np.where(known, np.searchsorted(np.unique(process_ids[known]), process_ids), UNKNOWN)


def plain_function(name: str) -> str:
    """An API function without the version that CUPTI adds: cudaGraphLaunch_v10000."""
    return re.sub(r"_v\d+$", "", name.strip())
