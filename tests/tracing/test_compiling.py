"""The tracer compiles with each CUDA toolkit at hand. No GPU is needed."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from warpmill._core.tools import find_cuda_program
from warpmill.tracing.build import SOURCES, build_tracer

OTHER_TOOLKITS = [*filter(None, os.environ.get("WARPMILL_OTHER_CUDA", "").split(os.pathsep))]


@pytest.fixture(params=[None, *OTHER_TOOLKITS], ids=lambda folder: folder or "PATH")
def cuda(request):
    if request.param:
        # Without this, a wrong folder would quietly test the nvcc on PATH twice.
        assert (Path(request.param) / "bin" / "nvcc").is_file()
    elif not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    return request.param


def functions(path):
    with path.open("rb") as stream:
        symbols = ELFFile(stream).get_section_by_name(".symtab").iter_symbols()
        return {each.name for each in symbols if each["st_shndx"] != "SHN_UNDEF"}


@pytest.mark.parametrize("end", [min, max], ids=["oldest", "newest"])
@pytest.mark.slow
def test_the_injected_code_compiles_for_the_toolkits_gpus(cuda, end, tmp_path):
    """The tracer is built for all of them, and CUDA 12's oldest lacks much that Hopper has."""
    nvcc = find_cuda_program("nvcc", cuda)
    listed = subprocess.check_output([nvcc, "--list-gpu-code"], text=True).split()
    code = end(listed, key=lambda name: int(name.removeprefix("sm_")))
    options = ["-std=c++17", f"-arch={code}", "-Xptxas", "-astoolspatch", "--keep-device-functions"]
    cubin = tmp_path / "inject.cubin"
    subprocess.run([nvcc, *options, "-cubin", SOURCES / "inject.cu", "-o", cubin], check=True)
    assert {"warpmill_step", "warpmill_access"} <= functions(cubin)


def test_the_whole_tracer_compiles_and_links(cuda, tmp_path):
    if not (nvbit := os.environ.get("WARPMILL_NVBIT")):
        pytest.skip("needs an NVBit release named by WARPMILL_NVBIT")
    build_tracer(Path(nvbit), cuda, tmp_path / "tracer.so", tmp_path / "log")
    assert any("nvbit_at_cuda_event" in name for name in functions(tmp_path / "tracer.so"))
