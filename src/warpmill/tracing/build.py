"""Compiling the NVBit tool against the user's NVBit release."""

import os
import re
import tempfile
from pathlib import Path

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_text, replacing
from warpmill._core.log import progress
from warpmill._core.processes import Command, CommandFailedError
from warpmill._core.tools import TESTED_NVBIT, find_cuda_program, find_nvbit_core, nvbit_version

SOURCES = Path(__file__).parent / "nvbit"
_TIME_LIMIT = 1200
_NEEDED_CALLS = ("nvbit_at_graph_node_launch", "nvbit_get_func_config", "nvbit_dump_cubin")
_FOLDED_OPERANDS = b"TMA_PARAM_HANDLE"
# Older versions of ptxas do not hold a tool's functions to NVBit's register limit by themselves.
_PTXAS_LIMITS_REGISTERS = (12, 3)


def build_tracer(nvbit: Path, cuda: str | None, library: Path, log: Path) -> dict[str, str]:
    """Write the tool to `library`, and return the versions that it was built with."""
    core = find_nvbit_core(nvbit)
    check_api(core)
    nvcc = find_cuda_program("nvcc", cuda)
    banner = processes.run(Command([nvcc, "--version"]), "nvcc", log, _TIME_LIMIT)
    release = re.search(r"release (\d+)\.(\d+)", banner)
    if not release:
        raise WarpmillError(f"{nvcc} does not say which CUDA release it is; see {log}")

    # Every architecture, because a cluster's login node cannot ask a GPU which it is.
    device = ["-arch=all", "--threads", "0"]
    patch = ["-Xptxas", "-astoolspatch", "--keep-device-functions"]
    if (int(release[1]), int(release[2])) < _PTXAS_LIMITS_REGISTERS:
        patch.append("-maxrregcount=24")
    compiling = ["-std=c++17", "-O3", "-Xcompiler", "-fPIC", "-I", "nvbit"]
    objects = ["callbacks.o", "hooks.o", "inject.o"]
    steps = [
        [*compiling, "-c", "sources/callbacks.cpp"],
        [*compiling, *device, "-dc", "-Xptxas", "-cloning=no", "sources/hooks.cu"],
        [*compiling, *device, *patch, "-c", "sources/inject.cu"],
        [*device, "-shared", *objects, "nvbit/libnvbit.a", "-l:libcuda.so", "-L.", "-o", "tool.so"],
    ]
    with (
        progress("compiling the tracer"),
        tempfile.TemporaryDirectory(prefix="warpmill-") as scratch,
    ):
        # nvcc hands its arguments to a shell, so it is shown no path that the user chose.
        folder = Path(scratch)
        (folder / "nvbit").symlink_to(core)
        (folder / "sources").symlink_to(SOURCES)
        if driver := _driver_library(nvcc):
            (folder / "libcuda.so").symlink_to(driver)
        for step in steps:
            _compile(Command([nvcc, *step], folder), log)
        with replacing(library) as draft:
            draft.write_bytes((folder / "tool.so").read_bytes())
    return {"nvbit": nvbit_version(core), "nvcc": f"{release[1]}.{release[2]}"}


def _compile(command: Command, log: Path) -> None:
    try:
        processes.run(command, "compiling the tracer", log, _TIME_LIMIT)
    except CommandFailedError as error:
        if b"cannot find -l:libcuda.so" not in log.read_bytes():
            raise
        raise WarpmillError(
            "the tracer needs libcuda.so to link against, and this machine has neither the driver "
            f"nor the toolkit's stub of it (conda-forge: cuda-driver-dev); see {log}"
        ) from error


def check_api(core: Path) -> None:
    header = read_text(core / "nvbit.h")
    for call in _NEEDED_CALLS:
        if call not in header:
            raise WarpmillError(
                f"tools.nvbit: NVBit {nvbit_version(core)} in {core} has no {call}; "
                f"use release {TESTED_NVBIT}"
            )
    if _FOLDED_OPERANDS in (core / "instr_types.h").read_bytes():
        raise WarpmillError(
            f"tools.nvbit: NVBit {nvbit_version(core)} in {core} hides the registers of tensor "
            f"copies, as 1.8 and later do, and the tracer needs them; use release {TESTED_NVBIT}"
        )


def _driver_library(nvcc: Path) -> Path | None:
    """Something to link against where the toolkit lacks its stub of the driver."""
    folders = [
        nvcc.parents[1] / "lib" / "stubs",
        *map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))),
        *Path("/usr/lib").glob("*-linux-gnu"),
        Path("/usr/lib64"),
        Path("/usr/local/nvidia/lib64"),
    ]
    found = (path for folder in folders for path in sorted(folder.glob("libcuda.so*")))
    return next((path.absolute() for path in found), None)
