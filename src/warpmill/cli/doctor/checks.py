"""The order of the checks, which failures matter under a config, and trying the simulators."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.log import progress
from warpmill.cli.doctor.capture import CaptureChecks
from warpmill.models.config import Config
from warpmill.simulators import get_simulator
from warpmill.simulators.gpgpusim.install import set_up
from warpmill.study.gpus import load_gpu
from warpmill.tracing.external import EXTERNAL_TRACERS

# What is "missing" does not work either, but the config does not ask for it.
Status = Literal["ok", "failed", "missing", "skipped"]

_GPU = "SM7_QV100"


class Finding(NamedTuple):
    part: str
    status: Status
    detail: str


class _Check(NamedTuple):
    part: str
    run: Callable[[], str]
    is_needed: object
    after: Sequence[str] = ()  # the parts without which it could only repeat their failure
    is_trial: bool = False


def examine_machine(config: Config, log: Path, trials: bool = True) -> Iterator[Finding]:
    """Without `trials`, tools are found and their versions compared, but no kernel is run."""
    with TemporaryDirectory(prefix="warpmill-") as scratch, ExitStack() as stack:
        working: set[str] = set()
        for check in _checks(config, Path(scratch), log, stack):
            if check.is_trial and not trials:
                continue
            if lacking := [part for part in check.after if part not in working]:
                yield Finding(check.part, "skipped", f"it needs: {', '.join(lacking)}")
                continue
            try:
                detail = check.run()
            except (WarpmillError, OSError, ImportError) as error:
                yield Finding(check.part, "failed" if check.is_needed else "missing", str(error))
            else:
                working.add(check.part)
                yield Finding(check.part, "ok", detail)


def _checks(config: Config, scratch: Path, log: Path, stack: ExitStack) -> Iterator[_Check]:
    tools, gpu = config.tools, CaptureChecks(config, scratch, log, stack)
    is_live = config.has_tracer
    readers = ("nvdisasm", "cuobjdump")
    yield _Check("driver", gpu.driver, is_live)
    yield _Check("nvcc", gpu.nvcc, tools.nvbit or tools.cuda)
    for name in readers:
        yield _Check(name, partial(gpu.reader, name), is_live)
    yield _Check("nsys", partial(gpu.profiler, "nsys"), is_live or tools.nsys)
    yield _Check("ncu", partial(gpu.profiler, "ncu"), tools.ncu)
    yield _Check("NVBit", gpu.nvbit, tools.nvbit)

    trial = partial(_Check, is_trial=True)
    yield trial("test kernel", gpu.run_kernel, tools.nvbit, ["driver", "nvcc"])
    yield trial("profiling", gpu.profile_kernel, is_live, ["test kernel", "nsys"])
    yield trial("counters", gpu.count_kernel, tools.ncu, ["test kernel", "ncu"])
    yield trial("tracing", gpu.trace_kernel, tools.nvbit, ["test kernel", "NVBit", *readers])
    for name in EXTERNAL_TRACERS:
        if config.tracer == name or getattr(tools, f"{name}_tracer"):
            yield _Check(f"{name} tracer", partial(gpu.external_tracer, name), True)
            after = ["test kernel", f"{name} tracer", *readers]
            yield trial(f"{name} tracing", partial(gpu.trace_kernel_with, name), True, after)

    yield trial("built-in model", partial(_simulate_one_warp, "builtin", config, scratch), True)
    for part, name, find in (
        ("Accel-Sim", "accelsim", partial(_find_build, "accelsim", config, scratch)),
        ("MacSim", "macsim", partial(_find_build, "macsim", config, scratch)),
        ("GPGPU-Sim", "gpgpusim", partial(_find_gpgpusim, config)),
    ):
        if getattr(tools, name) or config.simulator == name:
            yield _Check(part, find, True)
        else:
            yield _Check(part, partial(_unset, name), False)
        if name == "accelsim" and tools.accelsim:
            run = partial(_simulate_one_warp, name, config, scratch)
            yield trial(f"{part} run", run, True, [part])


def _unset(tool: str) -> str:
    raise WarpmillError(f"to use it, set tools.{tool} to a checkout that you have built")


def _simulate_one_warp(name: str, config: Config, scratch: Path) -> str:
    # Imported late, so that a broken Numba leaves the checks before this one their say.
    from warpmill.traces import Trace, TraceWriter
    from warpmill.traces.kernel import Instruction, Kernel
    from warpmill.traces.stream import FULL_MASK, Pieces

    # An outside simulator's build is copied to the store of the current folder.
    with chdir(scratch), progress(f"trying the {name} simulator, whose code is compiled once"):
        stream = BytesIO()
        writer = TraceWriter(stream, Kernel("tiny", (1, 1, 1), (32, 1, 1), 16, 0, 70))
        writer.add(Pieces(np.array([0]), np.array([0, 1]), np.array([FULL_MASK])))
        writer.finish([Instruction(0, "EXIT")])
        stream.seek(0)
        simulator = get_simulator(name, config)
        simulator.prepare(load_gpu(_GPU))
        gpu = load_gpu(f"{_GPU}-{name.upper()}-COLD", [], config)
        with Trace(stream, "the test kernel") as trace:
            result = simulator.simulate(trace, gpu)
    if not result.counters:
        raise WarpmillError(f"a one-warp kernel on {_GPU}: {result.status}: {result.message}")
    return f"simulated a one-warp kernel on {_GPU} in {result.counters['cycles']:,.0f} cycles"


def _find_build(name: str, config: Config, scratch: Path) -> str:
    with chdir(scratch):
        simulator = get_simulator(name, config)
        simulator.prepare(load_gpu(_GPU))
        build = simulator.identity()["build_hash"]
    return f"build {build} in {getattr(config.tools, name)}"


def _find_gpgpusim(config: Config) -> str:
    install = set_up(config.tools)
    return f"{install.library}, for CUDA {install.cuda_version}; `doctor BINARY` checks a program"
