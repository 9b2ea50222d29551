"""The numbers that MacSim's tracer gives launches, and the sample file that it reads.

That tracer counts the calls of cuLaunchKernel and cuLaunchKernelEx from 0, in each process.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.files import write_text
from warpmill.profiling.table import LaunchTable

_GRAPH = "GraphLaunch"
_NOT_COUNTED = r"Cooperative|^cuLaunchGrid|^cuLaunch$"


def counted_launches(table: LaunchTable, process: int | None, path: Path) -> LaunchTable:
    """The launches of one process that the tracer sees. A launch's row is its number there."""
    processes = np.unique(table.process).tolist()
    if process is None and len(processes) > 1:
        raise WarpmillError(
            f"{path}: {len(processes)} processes launch kernels, and MacSim's tracer numbers each"
            f" one's from 0; choose one with --process (0 to {processes[-1]}, by process id)"
        )
    if process is not None:
        if process not in processes:
            raise WarpmillError(f"{path}: no launch is known to be from process {process}")
        table = table.select(table.process == process)
    if (in_graphs := table.made_by(_GRAPH)).any():
        # Calls made while a graph is captured are counted, yet run no kernel and so have no row.
        raise WarpmillError(
            f"{path}: {in_graphs.sum()} of {len(table)} launches come from CUDA graphs, which"
            " MacSim's tracer misses and miscounts; turn graphs off, or use `warpmill sample`"
        )
    counted = table.select(~table.made_by(_NOT_COUNTED))
    if not len(counted):
        raise WarpmillError(
            f"{path}: every launch is cooperative, and MacSim's tracer misses those"
        )
    return counted


def write_sample_file(
    path: Path, title: str, settings: str, clusters: Iterable[tuple[int, Sequence[int]]]
) -> None:
    """Two lines that the tracer only prints, then each cluster's size, draws and their numbers."""
    lines = [" ".join(text.split()) for text in (title, settings)]
    lines += [" ".join(map(str, [size, len(drawn), *drawn])) for size, drawn in clusters]
    write_text(path, "\n".join(lines) + "\n")
