"""Running profilers and reading their exports into one launch table."""

from os import PathLike
from pathlib import Path
from typing import Any

from warpmill.profiling.table import LaunchTable

__all__ = ["LaunchTable", "describe_profile", "read_profile"]

# The readers are imported on first use: most users of the launch table need no pandas.


def read_profile(path: str | PathLike[str]) -> LaunchTable:
    """Read the kernel launches that nsys, ncu, nvprof or PyTorch's profiler saved, in order."""
    from warpmill.profiling.reading import read_launches

    return read_launches(Path(path)).table


def describe_profile(path: str | PathLike[str]) -> dict[str, Any]:
    """The kind, launch count, total time and longest kernels of an export, summaries included."""
    from warpmill.profiling.reading import read_export
    from warpmill.profiling.summaries import describe

    return describe(read_export(Path(path)))
