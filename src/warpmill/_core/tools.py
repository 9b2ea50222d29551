"""Finding outside tools: NVIDIA's profilers, the CUDA toolkit, NVBit and Accel-Sim's checkout."""

import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_text

# Folders that hold bin/ and the Nsight tools' own folders, as a CUDA or conda install does.
_PREFIX_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")
_SYSTEM_PREFIXES = ("usr/local/cuda", "usr/local/cuda-*", "opt/cuda", "opt/nvidia", "usr/lib")
_ROOT = Path("/")

_TARGET = "target-linux-x64" if platform.machine() == "x86_64" else "target-linux-*"
# Within a prefix, or within the tool's own folder. Nsight Compute carries a whole nsys.
_PLACES = {
    "nsys": (
        "bin/nsys",
        f"{_TARGET}/nsys",
        f"nsight-systems*/{_TARGET}/nsys",
        f"nsight-systems*/*/{_TARGET}/nsys",
        f"host/{_TARGET}/nsys",
        f"nsight-compute*/host/{_TARGET}/nsys",
        f"nsight-compute*/*/host/{_TARGET}/nsys",
    ),
    "ncu": ("bin/ncu", "ncu", "nsight-compute*/ncu", "nsight-compute*/*/ncu"),
}
_PRODUCTS = {"nsys": "Nsight Systems or Nsight Compute", "ncu": "Nsight Compute"}

# The first release with nvbit_at_graph_node_launch, nvbit_get_func_config and nvbit_dump_cubin
# that the tracer has been run on.
TESTED_NVBIT = "1.7.7.1"


def find_profiler(name: str, configured: str | Path | None) -> Path:
    """The program that the config names, or else the first on PATH or in a usual place."""
    if configured:
        place = Path(configured).expanduser()
        if named := _within(place, name) if place.is_dir() else shutil.which(place):
            return Path(named).absolute()
        raise WarpmillError(f"tools.{name}: {configured} is not {name}, nor a folder that holds it")
    if on_path := shutil.which(name):
        return Path(on_path).absolute()
    for prefix in _prefixes():
        if found := _within(prefix, name):
            return found
    variables = ", ".join(f"${variable}" for variable in _PREFIX_VARIABLES)
    folders = ", ".join(str(_ROOT / pattern) for pattern in _SYSTEM_PREFIXES)
    raise WarpmillError(
        f"{name} was not found on PATH, beside ncu or nvcc, or under {variables}, {folders};"
        f" install {_PRODUCTS[name]}, or set tools.{name} in the config"
    )


def _prefixes() -> Iterator[Path]:
    for neighbour in filter(None, map(shutil.which, ("ncu", "nvcc"))):
        real = Path(neighbour).resolve()
        yield from (real.parent, real.parent.parent, Path(neighbour).absolute().parent.parent)
    yield from map(Path, filter(None, map(os.environ.get, _PREFIX_VARIABLES)))
    yield Path(sys.prefix)
    for pattern in _SYSTEM_PREFIXES:
        yield from _newest_first(_ROOT, pattern)


def _within(prefix: Path, name: str) -> Path | None:
    paths = (path for pattern in _PLACES[name] for path in _newest_first(prefix, pattern))
    return next((path.absolute() for path in paths if shutil.which(path.absolute())), None)


def _newest_first(folder: Path, pattern: str) -> list[Path]:
    def version(path: Path) -> list[int]:
        return [int(number) for number in re.findall(r"[0-9]+", str(path))]

    return sorted(folder.glob(pattern), key=version, reverse=True)


def find_cuda_program(name: str, cuda: str | None) -> Path:
    """Find nvcc, nvdisasm or cuobjdump: in the toolkit that `tools.cuda` names, or as usual."""
    roots = [cuda, os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    configured, *usual = [str(Path(root) / "bin") if root else "" for root in roots]
    folders = [configured, os.environ.get("PATH", ""), *usual]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    if not found:
        raise WarpmillError(
            f"{name} is not on PATH or in a CUDA toolkit; install it (conda-forge: cuda-{name}), "
            "or set tools.cuda to the toolkit's folder"
        )
    return Path(found).absolute()


def find_nvbit_core(nvbit: Path) -> Path:
    """The folder with NVBit's header and library, given a release or that folder itself."""
    for folder in (nvbit / "core", nvbit):
        if (folder / "nvbit.h").is_file() and (folder / "libnvbit.a").is_file():
            return folder.absolute()
    raise WarpmillError(
        f"tools.nvbit: {nvbit} is not an unpacked NVBit release: "
        "it has no core/nvbit.h and core/libnvbit.a"
    )


def nvbit_version(core: Path) -> str:
    header = read_text(core / "nvbit.h")
    found = re.search(r'#define\s+NVBIT_VERSION\s+"([^"]+)"', header)
    return found[1] if found else "unknown"


def find_accelsim_root(place: str | None) -> Path:
    """Its gpu-simulator folder, given the checkout, that folder, or one accel-sim.out within."""
    if place is None:
        raise WarpmillError("Accel-Sim is needed: set tools.accelsim to its checkout, once built")
    path = Path(place)
    for root in path.resolve().parents if path.is_file() else (path / "gpu-simulator", path):
        if (root / "ISA_Def").is_dir():
            return root
    raise WarpmillError(
        f"tools.accelsim: {place} is no checkout of Accel-Sim: it has no gpu-simulator/ISA_Def"
    )
