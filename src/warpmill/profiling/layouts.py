"""The tables that profilers print, told apart by their headings."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

NANOSECONDS = {
    **dict.fromkeys(("ns", "nsec", "nsecond", "nanoseconds"), 1),
    # Greek mu, and what is left of a micro sign that was saved in a Windows code page.
    **dict.fromkeys(("us", "usec", "usecond", "microseconds", "\u03bcs", "\ufffds"), 10**3),
    **dict.fromkeys(("ms", "msec", "msecond", "milliseconds"), 10**6),
    **dict.fromkeys(("s", "sec", "second", "seconds"), 10**9),
}

_UNIT_IN_BRACKETS = re.compile(r"(.+?)\s*[(\[]([^%]*)[)\]]")
_UNIT_AT_END = re.compile(rf"(.+)[ _-]({'|'.join(NANOSECONDS)})")


def split_heading(heading: str) -> tuple[str, str]:
    """A heading's name, free of case and punctuation, and its unit."""
    name, unit = unicodedata.normalize("NFKC", heading).strip().casefold(), ""
    if match := _UNIT_IN_BRACKETS.fullmatch(name) or _UNIT_AT_END.fullmatch(name):
        name, unit = match.groups()
    return re.sub(r"[^a-z0-9%]", "", name), unit.strip()


@dataclass(frozen=True, eq=False)
class Layout:
    """The headings of one kind of table, by the role of the column. `|` parts other spellings."""

    kind: str
    required: Mapping[str, str]
    optional: Mapping[str, str] = field(default_factory=dict)
    has_units_row: bool = False
    # For a summary, which has no launches to choose from: how to get the table that has.
    instead: str = ""

    def locate(self, names: Sequence[str]) -> dict[str, int]:
        """The column of each role that these names from `split_heading` fill."""
        columns = {}
        for role, spellings in {**self.required, **self.optional}.items():
            for spelling in spellings.split("|"):
                if (name := split_heading(spelling)[0]) in names:
                    columns[role] = names.index(name)
                    break
        return columns


def _axes(role: str, stem: str) -> dict[str, str]:
    return {f"{role}_{axis}": f"{stem}{axis.upper()}" for axis in "xyz"}


# Metrics are columns of ncu's raw page and rows of its details page.
NCU_METRICS = {
    "duration": "gpu__time_duration.sum|gpu__time_duration|Duration|gpu__time_active.avg",
    "grid_size": "launch__grid_size|Grid Size",
    "block_size": "launch__block_size|Block Size",
    **_axes("grid", "launch__grid_dim_"),
    **_axes("block", "launch__block_dim_"),
}
_NCU_LAUNCH = {"id": "ID", "process": "Process ID", "name": "Kernel Name"}
_NCU_PLACE = {"grid": "Grid Size", "block": "Block Size", "device": "Device", "stream": "Stream"}
_NCU_METRIC_ROW = {"metric": "Metric Name", "unit": "Metric Unit"}
SHAPES = {"grid": "GridXYZ", "block": "BlockXYZ"}
EXPORT_WITH_NSYS = "nsys stats --report cuda_kern_exec_trace --format csv"

WARPMILL = Layout(
    "warpmill launch table",
    {"id": "Launch", "duration": "Kernel Dur", **SHAPES, "name": "Kernel Name"},
    {
        "process": "Process",
        "device": "DevId",
        "stream": "Strm",
        "function": "API Function",
        "profiler_on": "Profiler On",
        "tuning": "Tuning",
        "nvtx_ranges": "NVTX Ranges",
        "operator": "Operator",
        "shapes": "Shapes",
        "module": "Module",
        "phase": "Phase",
        "collective": "Collective",
        "mangled_name": "Mangled Name",
    },
)
EXEC_TRACE = Layout(
    "nsys cuda_kern_exec_trace",
    {"duration": "Kernel Dur", **SHAPES, "name": "Kernel Name"},
    {
        "call": "API Start",
        "start": "Kernel Start",
        "function": "API Function",
        "process": "PID",
        "device": "DevId",
    },
)
GPU_TRACE = Layout(
    "nsys cuda_gpu_trace",
    {"duration": "Duration", **_axes("grid", "Grd"), **_axes("block", "Blk"), "name": "Name"},
    {"start": "Start", "call": "CorrId", "device": "Device", "stream": "Strm"},
)
NVPROF_TRACE = Layout(
    "nvprof gpu-trace",
    {"duration": "Duration", **_axes("grid", "Grid "), **_axes("block", "Block "), "name": "Name"},
    {"start": "Start", "call": "Correlation_ID", "device": "Device", "stream": "Stream"},
    has_units_row=True,
)
NCU_DETAILS = Layout(
    "ncu details", {**_NCU_LAUNCH, **_NCU_METRIC_ROW, "value": "Metric Value"}, _NCU_PLACE
)
NCU_RAW = Layout("ncu raw", _NCU_LAUNCH, {**NCU_METRICS, **_NCU_PLACE}, has_units_row=True)
KERNEL_SUMMARY = Layout(
    "nsys cuda_gpu_kern_sum",
    {"total": "Total Time", "count": "Instances", "name": "Name"},
    instead=EXPORT_WITH_NSYS,
)
SHAPE_SUMMARY = Layout(
    "nsys cuda_gpu_kern_gb_sum", {**KERNEL_SUMMARY.required, **SHAPES}, instead=EXPORT_WITH_NSYS
)
EXEC_SUMMARY = Layout(
    "nsys cuda_kern_exec_sum",
    {"mean": "KAvg", "count": "Count", "name": "Kernel Name"},
    instead=EXPORT_WITH_NSYS,
)
NVPROF_SUMMARY = Layout(
    "nvprof summary",
    {"share": "Time(%)", "total": "Time", "count": "Calls", "name": "Name"},
    {"type": "Type"},
    has_units_row=True,
    instead="nvprof --csv --print-gpu-trace",
)
NCU_SUMMARY = Layout(
    "ncu per-kernel summary",
    {"count": "Invocations", **_NCU_METRIC_ROW, "value": "Average", "name": "Kernel Name"},
    {"process": "Process ID", **_NCU_PLACE},
    instead="ncu --csv --page raw, without --print-summary",
)

# A header is of the first layout that it fits, and of several tables in a file the first is read.
LAYOUTS = (
    WARPMILL,
    EXEC_TRACE,
    GPU_TRACE,
    NVPROF_TRACE,
    NCU_DETAILS,
    NCU_RAW,
    SHAPE_SUMMARY,
    KERNEL_SUMMARY,
    EXEC_SUMMARY,
    NVPROF_SUMMARY,
    NCU_SUMMARY,
)
