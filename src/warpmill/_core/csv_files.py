"""Writing and reading warpmill's own CSV tables."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import open_text, replacing

MOST_ROWS = 50_000_000
_LONGEST_LINE = 1 << 24
_WHOLE_UNITS = ("cycles", "instructions", "bytes", "sectors", "launches")
_DIGITS = 6
# The unit of a figure that the program printed, which may be far below one millionth.
AS_PRINTED = "printed"


def write_rows(path: Path, rows: Iterable[Iterable[str]]) -> None:
    """Free text must have been through `text_cell`."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows(rows)


def read_rows(path: Path, needed: Sequence[str] = ()) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place, for messages, and its cells by heading. A spreadsheet may save it."""
    spelled = {heading.casefold(): heading for heading in needed}
    with open_text(path) as text:
        lines = iter(partial(text.readline, _LONGEST_LINE), "")
        first = next(lines, "")
        delimiter = max(",;\t", key=first.count)
        reader = csv.reader(
            chain([first], lines), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        filled = (cells for row in reader if any(cells := [cell.strip(" ") for cell in row]))
        try:
            headings = [spelled.get(each.casefold(), each) for each in next(filled, [])]
            if missing := [heading for heading in needed if heading not in headings]:
                raise WarpmillError(f"{path}: its first line names no column {missing[0]}")
            for cells in filled:
                place = f"{path}, line {reader.line_num}"
                if len(cells) != len(headings):
                    raise WarpmillError(f"{place}: not as many cells as the header has")
                if reader.line_num > MOST_ROWS:
                    raise WarpmillError(f"{path}: more than {MOST_ROWS:,} rows")
                yield place, dict(zip(headings, cells, strict=True))
        except csv.Error as error:
            raise WarpmillError(f"{path}, line {reader.line_num}: {error}") from error


def text_cell(text: str) -> str:
    """Text on one line, which no spreadsheet takes for a formula."""
    text = re.sub(r"[\\\x00-\x1f]", lambda match: repr(match[0])[1:-1], text)
    text = re.sub(r" $", r"\\x20", text)
    return f"'{text}" if re.match(r"[-=+@'\s]", text) else text


def cell_text(cell: str) -> str:
    """Undo `text_cell`."""
    escape = r"\\(?:[\\nrt]|x[0-2][0-9a-f])"
    cell = cell.strip(" ")
    return re.sub(escape, lambda m: m[0].encode().decode("unicode_escape"), cell.removeprefix("'"))


def number_cell(value: float | None, unit: str = "") -> str:
    if value is None:
        return ""
    if unit == AS_PRINTED:
        return f"{value:.15g}"
    digits = 0 if unit in _WHOLE_UNITS else 1 if unit in ("ns", "nJ") else _DIGITS
    rounded = round(value, digits)
    return str(int(rounded)) if rounded == int(rounded) else f"{rounded:.{digits}f}".rstrip("0")


def cell_number(row: Mapping[str, str], heading: str, place: str, whole: bool = False) -> float:
    try:
        value = float(row[heading])
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or (whole and (value < 0 or value % 1)):
        kind = "a whole number" if whole else "a number"
        raise WarpmillError(f"{place}: {heading} is {row[heading][:60]!r}, not {kind}")
    return value
