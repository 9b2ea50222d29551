"""Finding a profiler's tables in a text file, among notices and the program's own output."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from warpmill._core.errors import WarpmillError
from warpmill.profiling.layouts import EXPORT_WITH_NSYS, LAYOUTS, Layout, split_heading
from warpmill.profiling.rows import Rows, is_number, proven_point

# Limits, in characters.
LONGEST_LINE = 2**20
LONGEST_PREAMBLE = 2**26
_BLOCK = 2**23
_SAMPLE = 2**16

_DELIMITERS = ",;\t|"
_NSYS_REPORT = r'"?Processing \['
_NVPROF_REPORT = r'"?==(\d+)== Profiling result'
_NOTICE = re.compile(r"\n==\w+==.*")


@dataclass(frozen=True)
class Header:
    layout: Layout
    text: str
    delimiter: str
    headings: Sequence[str]
    columns: Mapping[str, int]
    report: int = 0  # how many reports nsys or nvprof has announced so far
    process_id: int | None = None  # nvprof prints a table for each process


class CsvTable:
    """A text file that is read once: `headers` finds each table, and `rows` reads it."""

    def __init__(self, path: Path, stream: TextIO, layouts: Sequence[Layout] = LAYOUTS) -> None:
        self.path = path
        self._stream = stream
        self._layouts = layouts
        self._unread = io.StringIO()
        self._lines_read = 0
        self._hint = ""
        self._units_row: list[str] = []

    def headers(self) -> Iterator[Header]:
        report, process_id, skipped, found = 0, None, 0, False
        while line := self._read_line():
            self._lines_read += 1
            skipped += len(line)
            if skipped > LONGEST_PREAMBLE:
                raise self._error("no table of kernels in the 64 MB before this line")
            if announced := re.match(f"{_NSYS_REPORT}|{_NVPROF_REPORT}", line):
                report, process_id = report + 1, int(announced[1]) if announced[1] else None
            elif header := self._as_header(line):
                skipped, found = 0, True
                yield replace(header, report=report, process_id=process_id)
            elif re.match(r'"?(SKIPPED:|==ERROR==|==\w+== .*No kernels|No kernels)', line):
                self._hint = f"line {self._lines_read} says: {line.strip()[:200]}"
        if not found:
            hint = self._hint or f"export one with `{EXPORT_WITH_NSYS}`"
            raise WarpmillError(f"{self.path}: no table of kernel launches; {hint}")

    def rows(self, header: Header) -> Iterator[Rows]:
        """The table under the header just found, in pieces, without the lines that are no rows."""
        headings = {role: header.headings[at].strip() for role, at in header.columns.items()}
        units = {role: split_heading(heading)[1] for role, heading in headings.items()}
        if header.layout.has_units_row:
            units |= self._read_units(header)
        for number, block in enumerate(self._blocks(header)):
            if number == 0:
                point = _point_of(block, header)
            frame = self._parse(block, header)
            lines = self._lines_read + 1 + np.arange(len(frame))
            cells = {role: frame[at].to_numpy() for role, at in header.columns.items()}
            rows = Rows(self.path, lines, cells, headings, units, point, header.process_id)
            if len(frame) != (line_count := block.count("\n")):
                self._refuse_swallowed_lines(frame)
            self._lines_read += line_count
            yield _without_stray_lines(rows, frame, header)

    def _error(self, cause: str, lines_on: int = 0) -> WarpmillError:
        return WarpmillError(f"{self.path}, line {self._lines_read + lines_on}: {cause}")

    def _read_line(self) -> str:
        line = self._unread.readline() or self._stream.readline(LONGEST_LINE)
        if len(line) >= LONGEST_LINE:
            raise self._error("a line from here on is longer than 1 MB", 1)
        return line

    def _put_back(self, text: str) -> None:
        self._unread = io.StringIO(text + self._unread.read())

    def _as_header(self, line: str) -> Header | None:
        if not re.search("name|dur", line, re.IGNORECASE):
            return None
        delimiter = max(_DELIMITERS, key=line.count)
        headings = _split(line, delimiter)
        if len(headings) < 3:
            return None
        names = [split_heading(heading)[0] for heading in headings]
        for layout in self._layouts:
            columns = layout.locate(names)
            missing = [text for role, text in layout.required.items() if role not in columns]
            if not missing:
                if twice := [headings[at] for at in columns.values() if names.count(names[at]) > 1]:
                    raise self._error(f"two columns are headed {twice[0].strip()}")
                return Header(layout, line.rstrip("\n"), delimiter, headings, columns)
            if len(missing) == 1 and len(columns) > 4 and not self._hint:
                self._hint = f"the header on line {self._lines_read} has no {missing[0]} column"
        return None

    def _read_units(self, header: Header) -> dict[str, str]:
        """The row of units, or the last one where only the header is repeated."""
        while (line := self._read_line()) and not line.strip(f'{_DELIMITERS}" \n'):
            self._lines_read += 1
        cells = _split(line, header.delimiter)
        if any(map(is_number, cells)):
            self._put_back(line)
        else:
            self._lines_read += 1
            self._units_row = [cell.strip().casefold() for cell in cells]
        row = dict(enumerate(self._units_row))
        return {role: row[at] for role, at in header.columns.items() if row.get(at)}

    def _blocks(self, header: Header) -> Iterator[str]:
        """Whole lines, some megabytes at a time, up to the next report or header."""
        end = re.compile(
            rf"\n(?:{_NSYS_REPORT}|{_NVPROF_REPORT}|\ufeff?{re.escape(header.text)}\n)"
        )
        while block := self._unread.read() or self._stream.read(_BLOCK):
            block = f"\n{block}{'' if block.endswith(chr(10)) else self._read_line()}"
            if following := end.search(block):
                self._put_back(block[following.start() + 1 :])
                block = block[: following.start() + 1]
            block = _NOTICE.sub("\n", block)[1:]
            if block:
                yield block if block.endswith("\n") else block + "\n"
            if following:
                return

    def _parse(self, block: str, header: Header) -> pd.DataFrame:
        if "\0" in block:
            raise self._error("binary data", block.count("\n", 0, block.index("\0")) + 1)
        # One column more than the header has, to notice rows that spill over.
        width = len(header.headings) + 1
        wanted = sorted({0, 1, *header.columns.values(), width - 1})
        numbered = header.delimiter.join(map(str, range(width)))
        try:
            frame: pd.DataFrame = pd.read_csv(
                io.BytesIO(f"{numbered}\n{block}".encode()),
                sep=header.delimiter,
                usecols=wanted,
                index_col=False,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            row = re.search(r"row (\d+)", str(error))
            cause = "a quoted cell never ends; is the file cut short?"
            raise self._error(cause, int(row[1]) if row else 1) from error
        return frame.set_axis(wanted, axis="columns")

    def _refuse_swallowed_lines(self, frame: pd.DataFrame) -> None:
        """A lost quotation mark makes the rows after it part of one cell."""
        broken = frame.map(lambda cell: "\n" in cell).any(axis="columns").to_numpy()
        if broken.any():
            raise self._error("a quoted cell runs on into the next line", int(broken.argmax()) + 1)


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _point_of(block: str, header: Header) -> str | None:
    """The decimal mark that the first rows prove, in any column that the locale has formatted."""
    versions = [at for at, text in enumerate(header.headings) if split_heading(text)[0] == "cc"]
    rows = (_split(line, header.delimiter) for line in block[:_SAMPLE].split("\n")[:-1])
    proven = proven_point(
        cell.strip()
        for row in rows
        if len(row) >= len(header.columns)
        for at, cell in enumerate(row)
        if at not in versions
    )
    # The profilers write commas and points. Any other delimiter comes with either mark.
    return proven or ("." if header.delimiter == "," else None)


def _without_stray_lines(rows: Rows, frame: pd.DataFrame, header: Header) -> Rows:
    """Drop empty lines, program output and a spreadsheet's totals; refuse a damaged row."""
    named = rows.test("name", str.strip)
    if header.columns["name"] == 0:
        named &= frame[1].to_numpy() != ""
    spilled = named & (frame[len(header.headings)].to_numpy() != "")
    if spilled.any():
        line = rows.lines[spilled.argmax()]
        raise WarpmillError(f"{rows.path}, line {line}: more cells than the header has")
    if named.all():
        return rows
    for line, first, second in zip(
        rows.lines[~named], frame[0][~named], frame[1][~named], strict=True
    ):
        if is_number(first) and is_number(second):
            raise WarpmillError(f"{rows.path}, line {line}: no kernel name; is the row cut short?")
    return rows.select(named)
