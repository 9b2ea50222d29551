"""Why a program's kernels would not reach GPGPU-Sim. It prints no error when they do not."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from warpmill._core.local_modules import module_files, walk_imports
from warpmill.simulators.gpgpusim.install import Install
from warpmill.simulators.gpgpusim.linkage import (
    Dependency,
    Linkage,
    dependencies,
    is_elf,
    read_linkage,
)

# Names the file that GPGPU-Sim takes PTX from, in place of the program.
PTX_SOURCE = "PYTORCH_BIN"

_RUNTIME, _DRIVER = "libcudart", "libcuda.so"
_TRACE_MODE = "use trace mode (the built-in model or Accel-Sim)"
# Each carries a runtime of its own, and launches its kernels through the driver.
_LIBRARIES = {
    "libcublas": ("cuBLAS", "-lcublas_static -lcublasLt_static -lculibos"),
    "libcudnn": ("cuDNN", "-lcudnn_static"),
    "libcufft": ("cuFFT", "-lcufft_static -lculibos"),
    "libcurand": ("cuRAND", "-lcurand_static -lculibos"),
    "libcusolver": ("cuSOLVER", "-lcusolver_static -lculibos"),
    "libcusparse": ("cuSPARSE", "-lcusparse_static -lculibos"),
    "libcutensor": ("cuTENSOR", "-lcutensor_static"),
    "libnccl": ("NCCL", "-lnccl_static"),
    "libnpp": ("NPP", "its _static archives"),
}
_TORCH_LIBRARIES = ("libtorch", "libc10")
_CUDA_LIBRARIES = (_RUNTIME, _DRIVER, *_LIBRARIES, *_TORCH_LIBRARIES)
_FRAMEWORKS = {
    "torch": "PyTorch",
    "tensorflow": "TensorFlow",
    "jax": "JAX",
    "cupy": "CuPy",
    "triton": "Triton",
    "pycuda": "PyCUDA",
}
_PYTHON = re.compile(r"python[\d.]*")
# GPGPU-Sim gives the program's path to a shell, unquoted.
_PLAIN_PATH = re.compile(r"[\w/.,@%+=-]+")


@dataclass(frozen=True)
class Finding:
    kind: str
    file: Path
    cause: str
    cure: str

    @property
    def is_partial(self) -> bool:
        """Whether the program's own kernels are still simulated."""
        return self.kind == "shared_library"

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}; {self.cure}"


@dataclass(frozen=True)
class Setting:
    """Where and how a program would run."""

    folder: Path
    environment: Mapping[str, str]  # on top of this process's
    install: Install | None

    def variable(self, name: str) -> str:
        return {**os.environ, **self.environment}.get(name, "")


def is_plain(path: Path) -> bool:
    return bool(_PLAIN_PATH.fullmatch(str(path.resolve())))


def examine_command(arguments: Sequence[str], setting: Setting) -> list[Finding]:
    """The program and, since it may be an interpreter or a launcher, what its arguments name."""
    first, *rest = arguments
    program = setting.folder / first
    if os.sep not in first:
        program = Path(shutil.which(first, path=setting.variable("PATH")) or first)
    files = [program]
    if not (is_elf(program) and uses_cuda(read_linkage(program))):
        # os.path takes a word that is too long for a name as no file, where pathlib raises.
        named = (setting.folder / word for word in rest)
        files += [path for path in named if os.path.isfile(path)]  # noqa: PTH113
        if _PYTHON.fullmatch(program.name) and "-m" in rest[:-1]:
            module = rest[rest.index("-m") + 1]
            files += module_files(f"{module}.__main__", [setting.folder])
    return [finding for file in files for finding in examine(file, setting)]


def examine(file: Path, setting: Setting) -> list[Finding]:
    if is_elf(file):
        return list(_of_binary(read_linkage(file), setting))
    framework = _framework(file) if is_python(file) else None
    if framework is None or (framework == "PyTorch" and setting.variable(PTX_SOURCE)):
        return []
    return [_framework_finding(file, framework)]


def uses_cuda(linkage: Linkage) -> bool:
    return linkage.has_device_code or any(n.startswith(_CUDA_LIBRARIES) for n in linkage.needed)


def _of_binary(program: Linkage, setting: Setting) -> Iterator[Finding]:
    file, has_other_ptx = program.path, bool(setting.variable(PTX_SOURCE))
    search = [Path(each) for each in setting.variable("LD_LIBRARY_PATH").split(":") if each]
    loaded = list(dependencies(program, search, setting.folder, _CUDA_LIBRARIES))
    names = [dependency.name for dependency, _ in loaded]
    if any(name.startswith(_TORCH_LIBRARIES) for name in names) and not has_other_ptx:
        yield _framework_finding(file, "PyTorch")
        return

    for each in (program, *(linkage for _, linkage in loaded if linkage)):
        if each.has_device_code and "__cudaRegisterFatBinary" not in each.imports:
            cause = "the CUDA runtime is linked statically, so GPGPU-Sim cannot take its place"
            yield Finding("static_runtime", each.path, cause, "link with nvcc -cudart shared")
        if each.has_device_code and each is not program and not has_other_ptx:
            cause = f"GPGPU-Sim reads PTX from {file.name} alone, and not from this library"
            cure = "link its object files into the program"
            yield Finding("kernels_in_library", each.path, cause, cure)
    for dependency, _ in loaded:
        if dependency.name.startswith(_RUNTIME):
            yield from _of_runtime(dependency, setting.install)
    for start, (library, archives) in _LIBRARIES.items():
        if name := next((name for name in names if name.startswith(start)), None):
            cause = f"it loads {name}, and the kernels of shared {library} bypass GPGPU-Sim"
            yield Finding("shared_library", file, cause, f"{_TRACE_MODE}, or link {archives}")

    has_runtime = any(name.startswith(_RUNTIME) for name in names)
    if not (has_runtime or program.has_device_code) and any(n.startswith(_DRIVER) for n in names):
        cause = "it calls the CUDA driver and not the runtime, which is what GPGPU-Sim replaces"
        yield Finding("driver_api", file, cause, _TRACE_MODE)
    if program.has_device_code and not (program.ptx or has_other_ptx):
        only = ", ".join(f"sm_{each}" for each in program.sass)
        cause = "it has no PTX" + (f", only machine code for {only}" if only else "")
        arch = min(program.sass, default=70)
        cure = f"compile with -gencode arch=compute_{arch},code=compute_{arch}, or {_TRACE_MODE}"
        yield Finding("no_ptx", file, cause, cure)


def _of_runtime(runtime: Dependency, install: Install | None) -> Iterator[Finding]:
    file, name, path = runtime.needed_by, runtime.name, runtime.path
    is_simulator = install and path and path.resolve() == install.library.resolve()
    if path and runtime.by_rpath and not is_simulator:
        cause = f"an RPATH finds {path} before GPGPU-Sim's runtime"
        cure = "link without -rpath, or with -Xlinker --enable-new-dtags"
        yield Finding("rpath", file, cause, cure)
    if install is None:
        return
    major = re.search(r"\.so\.(\d+)", name)
    if (major and major[1] != install.cuda_version.partition(".")[0]) or not (
        install.library.with_name(name).exists()
    ):
        cause = f"it needs {name}, and GPGPU-Sim was built for CUDA {install.cuda_version}"
        cure = f"compile it with {install.toolkit / 'bin' / 'nvcc'}, or {_TRACE_MODE}"
        yield Finding("cuda_version", file, cause, cure)


def _framework_finding(file: Path, framework: str) -> Finding:
    cause = f"it uses {framework}, whose kernels bypass GPGPU-Sim"
    return Finding("framework", file, cause, f"{_TRACE_MODE}, which simulates it as it is")


def is_python(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return file.suffix == ".py" or bool(re.match(rb"#!.*python", stream.readline(200)))


def _framework(script: Path) -> str | None:
    """The first that it imports, itself or through the modules beside it."""
    script = script.resolve()
    imported = walk_imports([script], [script.parent])
    libraries = (name.partition(".")[0] for name, files in imported if not files)
    return next(filter(None, map(_FRAMEWORKS.get, libraries)), None)
