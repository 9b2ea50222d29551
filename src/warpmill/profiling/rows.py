"""Turning the cells of a CSV table into columns of numbers and labels."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill._core.errors import WarpmillError
from warpmill.profiling import numerals
from warpmill.profiling.layouts import NANOSECONDS
from warpmill.profiling.table import UNKNOWN, Integers, Labels

Cells = NDArray[np.object_]
Mask = NDArray[np.bool_]

# 11 days: a sum of thousands such durations still fits in 64 bits.
_LONGEST_NS = 10**15
_LARGEST_COUNT = 2**53
_LARGEST_DIMENSION = 2**32 - 1
_SHAPE = re.compile(r"['(\s]*(\d{1,10})[,;x\s]+(\d{1,10})[,;x\s]+(\d{1,10})[)\s]*", re.ASCII)


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, still as text, with the columns named by role."""

    path: Path
    lines: Integers
    cells: Mapping[str, Cells]
    headings: Mapping[str, str]
    units: Mapping[str, str]
    point: str | None  # the decimal mark that the table as a whole points to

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
        cells = [numerals.unpadded(cell) for cell in distinct]
        point = numerals.choose_point(cells, whole, self.point)
        if point is None:
            self.refuse(
                self.test(role, lambda cell: "." in cell or "," in cell),
                role,
                "and nothing shows whether that mark groups thousands; export the times in ns",
            )
        values = np.array([numerals.parse(cell, point or ".") for cell in cells], dtype=float)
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
            known = np.array([numerals.is_number(text) for text in column.strings], dtype=bool)
            cells = np.array(column.strings, dtype=object)[column.codes]
            present = known[column.codes]
            values[present] = replace(self, cells={role: cells}).select(present).counts(role)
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
