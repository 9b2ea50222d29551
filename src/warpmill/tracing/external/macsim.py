"""MacSim's tracer, the numbers that it gives launches, and the sample file that it reads.

It counts the calls of cuLaunchKernel and cuLaunchKernelEx from 0, in each process.
"""

import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.files import MAX_DATA_BYTES, read_json, read_text, write_json, write_text
from warpmill._core.kernel_names import demangle
from warpmill._core.plurals import plural
from warpmill.models.config import Tools
from warpmill.profiling.signatures import Signature
from warpmill.profiling.table import LaunchTable
from warpmill.traces.macsim import ENDING, pack_kernel, read_warps
from warpmill.tracing.external import ExternalTracer, Processed, Seen

_IN_CHECKOUT = "tools/CUDA_trace_generator"
_PLACES = ("", "main.so", "tools/main/main.so")
_SELECTOR = "SAMPLED_KERNEL_INFO"
_KEPT, _KERNEL = "launch.json", "kernel"
_NOT_COUNTED = r"Cooperative|^cuLaunchGrid|^cuLaunch$"
_DIM = r"\((\d+), (\d+), (\d+)\)"
_ROW = re.compile(rf"^Kernel(\d+) name: (.*)\n +Grid size: {_DIM}, Block size: {_DIM}", re.M)


class MacSimTracer(ExternalTracer):
    title = "MacSim's tracer"
    selector = _SELECTOR
    first_number = 0
    bulk = 13
    missed_calls = "Cooperative"

    def spell(self, mangled: str) -> str:
        return _without_spaces(demangle(mangled))

    def settings(self, numbers: Sequence[int] | None, output: Path) -> dict[str, str]:
        # One cluster, after two lines that it skips. Without any id it traces everything.
        cluster = f"{len(numbers)} {len(numbers)} {' '.join(map(str, numbers))}" if numbers else ""
        sample = output / "launches.txt"
        sample.write_text(f"warpmill's plan\nwhose weights apply after simulation\n{cluster}\n")
        # Its own compressor would gzip each warp's file, only for post-processing to undo that.
        compressor = output.parent / "compress"
        compressor.symlink_to(shutil.which("true") or "/bin/true")
        return {
            _SELECTOR: str(sample),
            "TRACE_PATH": str(output),
            "COMPRESSOR_PATH": str(compressor),
            "KERNEL_BEGIN": "0",
            "KERNEL_END": str(2**31 - 1),
            "OVERWRITE": "0",
            "DEBUG_TRACE": "0",
        }

    def seen(self, output: Path) -> list[Seen]:
        table = output / "kernel_names.txt"
        text = read_text(table, MAX_DATA_BYTES) if table.is_file() else ""
        launches = []
        for number, name, *sizes in _ROW.findall(text):
            extents = tuple(map(int, sizes))
            signature = Signature(_without_spaces(name), extents[:3], extents[3:])
            launches.append(Seen(int(number), signature, output / f"Kernel{number}"))
        return launches

    def check_early(self, launch: Seen) -> None:
        """Nothing is whole before the program ends."""

    def keep(self, launch: Seen, folder: Path) -> None:
        _, grid, block = launch.signature
        read_warps(launch.output, grid, block)
        write_json(folder / _KEPT, {"grid": grid, "block": block})
        shutil.move(launch.output, folder / _KERNEL)

    def postprocess(self, folder: Path, log: Path, time_limit: float) -> Processed:
        packed = folder / f"{_KERNEL}{ENDING}"
        facts = pack_kernel(folder / _KERNEL, packed, **read_json(folder / _KEPT))
        return Processed(packed, ENDING, facts["warp_instructions"], facts)


def find_tracer(tools: Tools) -> MacSimTracer:
    if tools.macsim_tracer:
        key, folder = "tools.macsim_tracer", Path(tools.macsim_tracer)
    elif tools.macsim:
        key, folder = "tools.macsim", Path(tools.macsim, _IN_CHECKOUT)
    else:
        raise WarpmillError("MacSim's tracer is needed: set tools.macsim or tools.macsim_tracer")
    library = next(filter(Path.is_file, (folder / place for place in _PLACES)), None)
    if library is None:
        raise WarpmillError(
            f"{key}: there is no {folder / _PLACES[-1]}; build MacSim's tracer there, or set "
            "tools.macsim_tracer to where it is"
        )
    if _SELECTOR.encode() not in library.read_bytes():
        raise WarpmillError(f"{key}: {library} is not MacSim's tracer: it reads no {_SELECTOR}")
    return MacSimTracer(library)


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
    if (in_graphs := table.made_by("GraphLaunch")).any():
        # Calls made while a graph is captured are counted, yet run no kernel and so have no row.
        raise WarpmillError(
            f"{path}: {in_graphs.sum()} of {plural(len(table))} came from CUDA graphs, which"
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


def _without_spaces(name: str) -> str:
    """Releases of the C++ runtime differ in these."""
    return name.replace(" ", "")
