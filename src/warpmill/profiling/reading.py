"""Reading any profiler's export."""

import io
import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from warpmill._core.errors import WarpmillError
from warpmill._core.files import as_text, naming, open_bytes, too_large
from warpmill._core.processes import CommandFailedError
from warpmill.profiling import layouts, nsys
from warpmill.profiling.assembly import Profile, say_gaps, without_calls
from warpmill.profiling.collectives import by_name
from warpmill.profiling.csv_tables import CsvTable, Header
from warpmill.profiling.database import read_database
from warpmill.profiling.kineto import read_kineto
from warpmill.profiling.launch_csv import read_launch_csv
from warpmill.profiling.ncu_pages import read_page
from warpmill.profiling.rows import Rows
from warpmill.profiling.summaries import Summary, by_kernel
from warpmill.profiling.timelines import read_exec_trace, read_gpu_trace

MAX_UNPACKED_BYTES = 64 << 30

_PAGES = struct.Struct(">16xH10xI")  # in SQLite's header: their size and number
_SQLITE = b"SQLite format 3\0"
_NSYS_REPORT = b"NVIDIA Tegra Profiler Report"
_BEFORE_JSON = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # a byte order mark, and spaces
_EXPORT_SECONDS = 3600

_READERS = {
    layouts.WARPMILL: read_launch_csv,
    layouts.EXEC_TRACE: read_exec_trace,
    layouts.GPU_TRACE: read_gpu_trace,
    layouts.NVPROF_TRACE: read_gpu_trace,
    layouts.NCU_DETAILS: read_page,
    layouts.NCU_RAW: read_page,
}


def read_launches(path: Path, with_dependences: bool = False) -> Profile:
    """Warns of GPU work that the export shows its launches to lack."""
    export = read_export(path, with_dependences)
    if isinstance(export, Summary):
        raise WarpmillError(
            f"{path}: a summary ({export.kind}) has no single launches to choose from;"
            f" export them with `{export.instead}`"
        )
    say_gaps(path, export.gaps)
    return export


def read_export(path: Path, with_dependences: bool = False) -> Profile | Summary:
    with open_bytes(path) as stream:
        start = stream.peek(_PAGES.size)
        if start.startswith((_SQLITE, _NSYS_REPORT)):
            return _read_binary(path, stream, start, with_dependences)
        if start.startswith(b"PK\3\4"):
            raise WarpmillError(f"{path}: a workbook or a zip archive; save the table as CSV")
        if start.startswith(b"NVR\0"):
            raise WarpmillError(f"{path}: export it with `ncu --import {path} --csv --page raw`")
        with as_text(stream, path) as text:
            if start.lstrip(_BEFORE_JSON).startswith(b"{"):
                return read_kineto(path, text, with_dependences)
            return _read_text(CsvTable(path, text))


def _read_binary(
    path: Path, stream: io.BufferedReader, start: bytes, with_dependences: bool
) -> Profile:
    with TemporaryDirectory(prefix="warpmill-") as folder:
        scratch, plain = Path(folder), path
        if not isinstance(stream, io.BufferedReader) or not stream.seekable():
            plain = scratch / "unpacked"
            _unpack(path, stream, plain)
        if start.startswith(_SQLITE):
            return read_database(plain, path, with_dependences)
        try:
            program = nsys.find_nsys(None)
        except WarpmillError as error:
            raise WarpmillError(f"{path}: only nsys reads its reports, and {error}") from error
        try:
            database = nsys.to_database(program, plain, scratch, scratch / "log", _EXPORT_SECONDS)
        except CommandFailedError as error:
            raise WarpmillError(f"{path}: nsys export {error.cause}") from error
        return replace(read_database(database, path, with_dependences), kind="nsys report")


def _unpack(path: Path, stream: io.BufferedReader, plain: Path) -> None:
    start = stream.peek(_PAGES.size).ljust(_PAGES.size, b"\0")
    page_bytes, pages = _PAGES.unpack_from(start) if start.startswith(_SQLITE) else (0, 0)
    with naming(plain), plain.open("wb") as copy:
        while chunk := stream.read(1 << 20):
            if max(page_bytes * pages, copy.tell()) > MAX_UNPACKED_BYTES:
                raise WarpmillError(f"{path}: unpacked, it is {too_large(MAX_UNPACKED_BYTES)}")
            copy.write(chunk)


def _read_text(sheet: CsvTable) -> Profile | Summary:
    """Read the best of the tables: one run of `nsys stats` may print several reports."""
    found: dict[layouts.Layout, Profile | Summary] = {}
    for layout, headers in groupby(sheet.headers(), key=lambda header: header.layout):
        if layout in found:
            raise _two_runs(sheet.path, layout)
        pieces = _pieces(sheet, headers)
        if layout in _READERS:
            table = _READERS[layout](sheet.path, pieces)
            if layout is not layouts.WARPMILL:
                table = replace(table, collective=by_name(table.name))
            found[layout] = Profile(layout.kind, table)
        else:
            found[layout] = Summary(sheet.path, layout, pieces)
    best = found[min(found, key=layouts.LAYOUTS.index)]
    if isinstance(best, Profile) and best.kind == layouts.EXEC_TRACE.kind:
        # That report alone drops the kernels that have no launch call.
        totals = map(by_kernel, found.values())
        launches, whole_ns = max((counts.total(), times.total()) for counts, times in totals)
        if dropped := launches - len(best.table):
            gap = without_calls(dropped, whole_ns - best.table.total_ns, whole_ns)
            return replace(best, facts={"not_covered": [gap]})
    return best


def _pieces(sheet: CsvTable, headers: Iterable[Header]) -> Iterator[Rows]:
    """A header may be repeated within a report, and nvprof has a report for each process."""
    reports: dict[int | None, int] = {}
    for header in headers:
        if reports.setdefault(header.process_id, header.report) != header.report:
            raise _two_runs(sheet.path, header.layout)
        yield from sheet.rows(header)


def _two_runs(path: Path, layout: layouts.Layout) -> WarpmillError:
    return WarpmillError(f"{path}: holds two {layout.kind} reports; give each a file of its own")
