"""What live capture needs: each tool found, their versions compared, and a tiny kernel tried."""

import re
import sys
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from warpmill._core import processes
from warpmill._core.devices import exclusive_device
from warpmill._core.errors import WarpmillError
from warpmill._core.processes import Command
from warpmill._core.tools import (
    TESTED_NVBIT,
    find_cuda_program,
    find_nvbit_core,
    find_profiler,
    nvbit_version,
)
from warpmill.models.config import Config
from warpmill.profiling import ncu, nsys
from warpmill.tracing.build import build_tracer, check_api
from warpmill.tracing.external import find_tracer
from warpmill.tracing.external.capture import Capture
from warpmill.tracing.injection import in_place
from warpmill.tracing.preflight import (
    TinyProgram,
    check_external_tracer,
    check_tracer,
    tiny_program,
)
from warpmill.tracing.traced_run import Tracer

_TIME_LIMIT = 120
_COUNTER = "smsp__inst_executed.sum"


class CaptureChecks:
    """Each method says what it found, or raises with what to change."""

    def __init__(self, config: Config, scratch: Path, log: Path, stack: ExitStack) -> None:
        self._config, self._tools = config, config.tools
        self._scratch, self._log, self._stack = scratch, log, stack
        self._releases: dict[str, tuple[int, ...]] = {}

    def driver(self) -> str:
        query = Command([sys.executable, "-I", Path(__file__).with_name("driver.py")])
        found = processes.run(query, "asking the driver", self._log, _TIME_LIMIT).splitlines()[-1]
        if not self._note_release("driver", found):
            raise WarpmillError(
                f"{found}; use a machine with an NVIDIA GPU and its driver, and see that "
                "CUDA_VISIBLE_DEVICES does not hide the GPU"
            )
        return found

    def nvcc(self) -> str:
        found = self._version(find_cuda_program("nvcc", self._tools.cuda), "nvcc")
        # Within one major release, a driver runs what a later toolkit has compiled to SASS.
        if (driver := self._releases.get("driver")) and driver[0] < self._releases["nvcc"][0]:
            raise WarpmillError(
                f"{found} is too new for a driver for CUDA {_dotted(driver)}; set tools.cuda to a "
                f"CUDA {driver[0]} toolkit, or update the driver"
            )
        return found

    def reader(self, name: str) -> str:
        """nvdisasm or cuobjdump, which NVBit calls on what nvcc has compiled."""
        found = self._version(find_cuda_program(name, self._tools.cuda), name)
        if self._releases[name] < (nvcc := self._releases.get("nvcc", ())):
            raise WarpmillError(
                f"{found} is older than nvcc {_dotted(nvcc)}; install that release's {name} "
                f"(conda-forge: cuda-{name}), or set tools.cuda to a toolkit that has both"
            )
        return found

    def profiler(self, name: str) -> str:
        return self._version(find_profiler(name, getattr(self._tools, name)), name)

    def nvbit(self) -> str:
        if not self._tools.nvbit:
            raise WarpmillError(
                f"unpack a release ({TESTED_NVBIT} is tested) and set tools.nvbit to its folder"
            )
        core = find_nvbit_core(Path(self._tools.nvbit))
        check_api(core)
        version = nvbit_version(core)
        return f"{version} in {core}" + f"; {TESTED_NVBIT} is tested" * (version != TESTED_NVBIT)

    def external_tracer(self, name: str) -> str:
        return str(find_tracer(name, self._tools).library)

    def run_kernel(self) -> str:
        return f"compiled, and ran on {self._tiny.machine}"

    def profile_kernel(self) -> str:
        profiler, report = nsys.find_nsys(self._tools.nsys), self._scratch / "tiny.nsys-rep"
        nsys.profile(profiler, self._tiny.command, report, self._log, _TIME_LIMIT)
        table = nsys.read_report(profiler, report, self._log, _TIME_LIMIT).table
        return f"nsys timed the test kernel at {table.total_ns:,} ns"

    def count_kernel(self) -> str:
        profiler, counters = ncu.find_ncu(self._tools.ncu), self._scratch / "counters.csv"
        ncu.collect(profiler, self._tiny.command, [_COUNTER], counters, self._log, _TIME_LIMIT)
        return f"ncu read the test kernel's {_COUNTER}"

    def trace_kernel(self) -> str:
        library, cuda = self._scratch / "tracer.so", self._tools.cuda
        build_tracer(Path(self._tools.nvbit or ""), cuda, library, self._log)
        tracer = Tracer(library, self._config.tracing.block_limit, _TIME_LIMIT, cuda)
        check_tracer(tracer, self._tiny.command, self._log)
        return "the tracer compiled, and traced the test kernel"

    def trace_kernel_with(self, name: str) -> str:
        tracer, folder = find_tracer(name, self._tools), self._scratch / name
        program = in_place(self._tiny.command)
        trial = Capture(tracer, program, folder, folder, self._log, _TIME_LIMIT, self._tools.cuda)
        check_external_tracer(trial)
        return f"{tracer.title} traced the test kernel"

    @cached_property
    def _tiny(self) -> TinyProgram:
        device = self._stack.enter_context(exclusive_device(self._config.devices))
        return self._stack.enter_context(tiny_program(self._tools.cuda, device, self._log))

    def _version(self, program: Path, name: str) -> str:
        query = Command([program, "--version"])
        banner = processes.run(query, str(program), self._log, _TIME_LIMIT)
        if not self._note_release(name, banner):
            raise WarpmillError(f"{program} does not say which release it is; is it {name}?")
        return f"{_dotted(self._releases[name])} at {program}"

    def _note_release(self, name: str, banner: str) -> bool:
        if found := re.search(r"(?:release|[Vv]ersion|for CUDA) (\d+(?:\.\d+){1,2})", banner):
            self._releases[name] = tuple(map(int, found[1].split(".")))
        return bool(found)


def _dotted(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))
