"""Running nvprof, for GPUs up to Turing, and reading its times, events and metrics."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.files import MAX_DATA_BYTES, log_lines, open_text, read_text
from warpmill.profiling import read_profile
from warpmill.profiling.assembly import build_table, no_launches, ordinals
from warpmill.profiling.counters import Counted
from warpmill.profiling.ncu import NO_PERMISSION
from warpmill.profiling.runner import Profiling
from warpmill.profiling.table import UNKNOWN, Labels

OPTIONS = (
    "--profile-child-processes",
    *("--concurrent-kernels", "off"),
    *("--unified-memory-profiling", "off"),
    *("--demangling", "off"),
    *("--normalized-time-unit", "ns"),
    *("--print-gpu-trace", "--csv"),
)
_EXPLANATIONS = {
    "ERR_NVGPUCTRPERM": f"nvprof {NO_PERMISSION}",
    "not supported on devices with compute capability": (
        "nvprof does not support this GPU; set hardware.profiler to ncu or nsys"
    ),
}
_NOTICE = re.compile(r"==(\d+)== (.*)|======== (.*)")
_DEVICE = re.compile(r'"([^"]+) \(\d+\)"')
_LABELS = ("Device", "Context", "Stream", "Kernel", "Correlation_ID")
# A level of utilisation reads `Low (2)`.
_NUMBER = re.compile(r"(?:[A-Za-z]+ \()?(-?\d+\.?\d*(?:e[-+]?\d+)?)\)?")


def profile(profiling: Profiling, options: Sequence[str]) -> Path:
    """Run the program under nvprof with these further options, and return all that it wrote."""
    scratch, log = profiling.scratch, profiling.log
    pattern = f"{str(scratch).replace('%', '%%')}/nvprof-%p.csv"
    profiling.run(
        "nvprof", [*OPTIONS, *options, "--log-file", pattern], lambda: _gather(scratch, log)
    )
    text, whole = _gather(scratch, log), scratch / "nvprof.csv"
    if not _DEVICE.search(text):
        raise WarpmillError(f"nvprof saw no kernel launches; see {log}")
    whole.write_text(text, encoding="utf-8")
    return whole


def _gather(scratch: Path, log: Path) -> str:
    """Join the processes' files, and report a notice that tells of a failure."""
    parts = sorted(scratch.glob("nvprof-*.csv"))
    text = "".join(read_text(part, MAX_DATA_BYTES) + "\n" for part in parts)
    with log.open("a", encoding="utf-8") as stream:
        stream.writelines(f"{line}\n" for line in text.splitlines() if _NOTICE.match(line))
    # What concerns no one process is in the log already.
    notices = [line.strip() for line in log_lines(log) if _NOTICE.match(line)]
    for sign, explanation in _EXPLANATIONS.items():
        if any(sign in notice for notice in notices):
            raise WarpmillError(f"{explanation}; see {log}")
    for notice in notices:
        # The program's own failure has better last words.
        if (cause := notice.partition("== Error: ")[2]) and "Application re" not in cause:
            raise WarpmillError(f"nvprof failed: {cause.rstrip('.')}; see {log}")
    return text


def read_times(path: Path, metric: str) -> Counted:
    """The durations in a trace, as `metric`."""
    table = read_profile(path)
    gpus = {name for line in _lines(path) for name in _DEVICE.findall(line)[:1]}
    return Counted(table, sorted(gpus), {metric: table.duration_ns.astype(float)}, {metric: "ns"})


def read_counts(path: Path) -> Counted:
    """A trace of events or metrics. It gives no launch's shape."""
    process, headings = 0, list[str]()
    rows: list[dict[str, str]] = []
    process_ids = []
    units: dict[str, str] = {}
    for number, line in enumerate(_lines(path), 1):
        if notice := _NOTICE.match(line):
            process = int(notice[1] or process)
            continue
        cells = [cell.strip() for cell in next(csv.reader([line]), [])]
        if cells[:1] == ["Device"] and "Kernel" in cells:
            headings = cells
        elif headings and len(cells) > 1:  # and not a line such as "No kernels were profiled."
            if len(cells) != len(headings):
                raise WarpmillError(f"{path}, line {number}: not as many cells as the header has")
            row = dict(zip(headings, cells, strict=True))
            if row["Kernel"]:
                rows.append(row)
                process_ids.append(process)
            else:
                units |= row
    if not rows:
        raise no_launches(path)
    metrics = dict.fromkeys(name for row in rows for name in row if name not in _LABELS)
    columns = {name: np.array([_number(row.get(name, "")) for row in rows]) for name in metrics}
    values = {name: column for name, column in columns.items() if not np.isnan(column).all()}
    gpus = sorted({row["Device"].rpartition(" (")[0] or row["Device"] for row in rows})
    names = Labels(tuple(row["Kernel"] for row in rows), np.arange(len(rows), dtype=np.int32))
    shapes, processes = np.full((len(rows), 3), UNKNOWN), ordinals(np.array(process_ids))
    table = build_table({"name": names, "grid": shapes, "block": shapes, "process": processes})
    return Counted(table, gpus, values, {name: units.get(name, "") for name in values})


def _lines(path: Path) -> Iterator[str]:
    with open_text(path) as text:
        yield from text


def _number(cell: str) -> float:
    return float(match[1]) if (match := _NUMBER.fullmatch(cell)) else np.nan
