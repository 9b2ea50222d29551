"""Turning the cells of a CSV table, as locales and spreadsheets write them, into columns."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill._core.errors import WarpmillError
from warpmill.profiling.layouts import NANOSECONDS
from warpmill.profiling.table import UNKNOWN, Integers, Labels

Cells = NDArray[np.object_]
Mask = NDArray[np.bool_]

# 11 days: a sum of thousands such durations still fits in 64 bits.
_LONGEST_NS = 10**15
_LARGEST_COUNT = 2**53
_LARGEST_DIMENSION = 2**32 - 1
_SHAPE = re.compile(r"['(\s]*(\d{1,10})[,;x\s]+(\d{1,10})[,;x\s]+(\d{1,10})[)\s]*", re.ASCII)

_OTHER_MARK = {".": ",", ",": "."}
# Some locales group digits with a space or an apostrophe.
_PADDING = re.compile(r"^['\s]+|\s+$|(?<=\d)['\u2019\s](?=\d{3}(?!\d))")
# A thousand times more in one locale than in another.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")


def _number_pattern(point: str) -> re.Pattern[str]:
    point, group = re.escape(point), re.escape(_OTHER_MARK[point])
    digits = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    return re.compile(rf"[+-]?(?:{digits}(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_NUMBER = {point: _number_pattern(point) for point in _OTHER_MARK}


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, still as text, with the columns named by role."""

    path: Path
    lines: Integers
    cells: Mapping[str, Cells]
    headings: Mapping[str, str]
    units: Mapping[str, str]
    point: str | None  # the decimal mark that the table as a whole points to
    process_id: int | None  # nvprof prints a table for each process

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, role: str) -> bool:
        return role in self.cells

    def select(self, rows: Mask | Integers) -> "Rows":
        cells = {role: column[rows] for role, column in self.cells.items()}
        return replace(self, lines=self.lines[rows], cells=cells)

    def refuse(self, bad: Mask, role: str, cause: str) -> None:
        """Complain of the first of the `bad` rows, if there is one."""
        if bad.any():
            row = int(bad.argmax())
            cell = self.cells[role][row]
            raise WarpmillError(
                f"{self.path}, line {self.lines[row]}: {self.headings[role]} is "
                + (f"{cell[:60]!r}, {cause}" if cell.strip() else "empty")
            )

    def test(self, role: str, holds: Callable[[str], Any]) -> Mask:
        codes, distinct = _factorize(self.cells[role])
        return np.array([bool(holds(cell)) for cell in distinct], dtype=bool)[codes]

    def labels(self, role: str, clean: Callable[[str], str] = str.strip) -> Labels:
        codes, distinct = _factorize(self.cells[role])
        return Labels(tuple(map(clean, distinct)), codes)

    def numbers(self, role: str, whole: bool) -> NDArray[Any]:
        """Integers where every cell is plain digits, and floats otherwise."""
        with suppress(ValueError, OverflowError):
            return self.cells[role].astype(np.int64)
        codes, distinct = _factorize(self.cells[role])
        cells = [_unpadded(cell) for cell in distinct]
        point = _choose_point(cells, whole, self.point)
        if point is None:
            self.refuse(
                self.test(role, lambda cell: "." in cell or "," in cell),
                role,
                "and nothing shows whether that mark groups thousands; export the times in ns",
            )
        values = np.array([_parse(cell, point or ".") for cell in cells], dtype=float)
        self.refuse(~np.isfinite(values)[codes], role, "not a number")
        return values[codes]

    def counts(self, role: str) -> Integers:
        values = self.numbers(role, whole=True)
        bad = (values < 0) | (values > _LARGEST_COUNT) | (values % 1 != 0)
        self.refuse(bad, role, "not a whole number from 0 to 2^53")
        return values.astype(np.int64)

    def identifiers(self, role: str) -> Integers:
        """Numbers such as a stream's, which may be left out or follow a name: `TITAN Xp (0)`."""
        values = np.full(len(self), UNKNOWN, dtype=np.int64)
        if role in self:
            column = self.labels(role, lambda cell: cell.rpartition("(")[2].strip(") "))
            bare = replace(self, cells={role: np.array(column.strings, object)[column.codes]})
            present = np.array([*map(is_number, column.strings)], bool)[column.codes]
            values[present] = bare.select(present).counts(role)
        return values

    def times(self, role: str, whole_ns: bool = True) -> NDArray[Any]:
        """A column in nanoseconds, not rounded. Its unit is in the header, or else on each row.

        A measured time is a whole number of nanoseconds, but a mean is not.
        """
        if "unit" not in self:
            unit = self.units.get(role, "")
            if unit not in NANOSECONDS:
                told = f"the unit {unit!r}" if unit else "no unit"
                heading = self.headings[role]
                raise WarpmillError(f"{self.path}: {heading} has {told}; ns, us, ms and s are read")
            return self._scaled(role, NANOSECONDS[unit], whole_ns)
        units = self.labels("unit", lambda cell: cell.strip().casefold())
        values = np.zeros(len(self))
        for code, unit in enumerate(units.strings):
            rows = units.codes == code
            if unit not in NANOSECONDS:
                self.refuse(rows, "unit", "not a unit of time")
            values[rows] = self.select(rows)._scaled(role, NANOSECONDS[unit], whole_ns)
        return values

    def unit_ns(self, role: str) -> int:
        """The nanoseconds in the unit that the header gives a column; 1 if it gives none."""
        return NANOSECONDS.get(self.units.get(role, ""), 1)

    def _scaled(self, role: str, scale: int, whole_ns: bool) -> NDArray[Any]:
        values = self.numbers(role, whole=whole_ns and scale == 1)
        return values if scale == 1 else values * float(scale)

    def durations(self, role: str) -> Integers:
        values = self.times(role)
        self.refuse((values < 0) | (values > _LONGEST_NS), role, "not a time from 0 to 11 days")
        if self.unit_ns(role) > 1:
            # nsys prints four decimals, even of seconds.
            self.refuse(values == 0, role, "rounded to nothing; export the times in ns")
        return np.asarray(np.rint(values), dtype=np.int64)

    def shapes(self, role: str) -> NDArray[np.uint32]:
        """A grid or a block, from one cell or from a column for each axis."""
        if role not in self:
            return np.column_stack([self.dimensions(f"{role}_{axis}") for axis in "xyz"])
        codes, distinct = _factorize(self.cells[role])
        matches = [_SHAPE.fullmatch(cell) for cell in distinct]
        shapes = np.array([m.groups() if m else (0, 0, 0) for m in matches], dtype=np.int64)
        shapes = shapes.reshape(-1, 3)
        bad = (shapes.min(axis=1) < 1) | (shapes.max(axis=1) > _LARGEST_DIMENSION)
        self.refuse(bad[codes], role, "not three positive whole numbers")
        return shapes.astype(np.uint32)[codes]

    def dimensions(self, role: str) -> NDArray[np.uint32]:
        values = self.counts(role)
        self.refuse((values < 1) | (values > _LARGEST_DIMENSION), role, "not a launch dimension")
        return values.astype(np.uint32)


def _factorize(cells: Cells) -> tuple[NDArray[np.int32], list[str]]:
    """Equal cells are one object with a cached hash, so a dict beats pandas on long names."""
    texts = cells.tolist()
    known = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return np.fromiter(map(known.__getitem__, texts), np.int32, len(texts)), list(known)


def join_rows(pieces: Sequence[Rows]) -> Rows:
    """The pieces of one table as a whole."""
    first = pieces[0]
    cells = {role: np.concatenate([piece.cells[role] for piece in pieces]) for role in first.cells}
    return replace(first, lines=np.concatenate([piece.lines for piece in pieces]), cells=cells)


def _unpadded(cell: str) -> str:
    return _PADDING.sub("", cell)


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_unpadded(cell)) for pattern in _NUMBER.values())


def _parse(cell: str, point: str) -> float | None:
    """The value of an unpadded cell whose decimal mark is `point`."""
    if not _NUMBER[point].fullmatch(cell):
        return None
    return float(cell.replace(_OTHER_MARK[point], "").replace(point, "."))


def proven_point(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first unpadded cell that can be read in one way only."""
    for cell in cells:
        if not cell.isdigit():
            points = [point for point, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
            if len(points) == 1:
                return points[0]
    return None


def _choose_point(cells: Sequence[str], whole: bool, elsewhere: str | None) -> str | None:
    """The decimal mark of a column of unpadded cells, or None if that would be a guess.

    `whole` says that the column counts something, as nanoseconds do, and `elsewhere` is the
    decimal mark that the rest of the file points to.
    """
    if point := proven_point(cells):
        return point
    doubtful = [cell for cell in cells if _AMBIGUOUS.fullmatch(cell)]
    if not doubtful:
        return "."
    # "1.000" beside "256.000" may be a count that a spreadsheet gave three decimals.
    if whole and not (len(doubtful) == len(cells) and all(c.endswith("000") for c in cells)):
        return _OTHER_MARK[doubtful[0][-4]]
    return elsewhere
