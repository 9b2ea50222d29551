"""Tracing a tiny kernel first, since tools that do not fit each other hang or assert much later."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger
from warpmill._core.processes import Command, CommandFailedError
from warpmill._core.tools import TESTED_NVBIT, find_cuda_program
from warpmill.profiling.table import Labels, LaunchTable
from warpmill.tracing.capture import capture
from warpmill.tracing.external.capture import Capture
from warpmill.tracing.injection import in_place
from warpmill.tracing.spool import Spool
from warpmill.tracing.traced_run import Tracer

_SOURCE = Path(__file__).with_name("tiny_kernel.cu")
_TIME_LIMIT = 120


class TinyProgram(NamedTuple):
    command: Command
    folder: Path
    machine: str  # the GPU and the driver, in words


@contextmanager
def tiny_program(
    cuda: str | None, environment: Mapping[str, str], log: Path
) -> Iterator[TinyProgram]:
    """A program of one empty kernel, which has been seen to run."""
    with tempfile.TemporaryDirectory(prefix="warpmill-") as scratch:
        folder = Path(scratch)
        shutil.copy(_SOURCE, folder)
        nvcc = find_cuda_program("nvcc", cuda)
        build = Command([nvcc, "-arch=native", "-o", "tiny", _SOURCE.name], folder)
        processes.run(build, "compiling a test kernel", log, _TIME_LIMIT)
        command = Command(["./tiny"], folder, environment)
        try:
            machine = processes.run(command, "a test kernel", log, _TIME_LIMIT).strip()
        except CommandFailedError as error:
            raise WarpmillError(
                f"a test kernel {error.cause}, even untraced: tracing needs a GPU, and a CUDA "
                f"toolkit (tools.cuda) that is no newer than its driver; see {log}"
            ) from error
        yield TinyProgram(command, folder, machine)


def check_tracer(tracer: Tracer, command: Command, log: Path) -> None:
    """Raise unless the tracer works on the GPU that `command` would get."""
    with tiny_program(tracer.cuda, command.environment, log) as tiny:
        quick = replace(tracer, time_limit=_TIME_LIMIT, count_only=True)
        spool = Spool(tiny.folder / "spool")
        missing = capture(quick, in_place(tiny.command), _its_profile(), [0], spool, log).missing
    if missing:
        raise _misfit(tiny, missing[0], "Set tools.nvbit to a release", tracer.cuda, log)


def check_external_tracer(real: Capture) -> None:
    """Raise if the tracer fails on the GPU that the program of `real` would get.

    It was built elsewhere, so it may work where this machine's toolkit makes no test kernel.
    """
    with real.program() as command, ExitStack() as stack:
        try:
            tiny = stack.enter_context(tiny_program(real.cuda, command.environment, real.log))
        except WarpmillError:
            logger.info(
                f"no test kernel can be built and run, so {real.tracer.title} is not tried first"
            )
            return
        trial = replace(
            real,
            program=in_place(tiny.command),
            output=tiny.folder / "output",
            time_limit=_TIME_LIMIT,
        )
        fault = trial.fault(_its_profile())
    if fault:
        remedy = f"Build {real.tracer.library} with an NVBit release"
        raise _misfit(tiny, fault, remedy, real.cuda, real.log)


def _misfit(
    tiny: TinyProgram, fault: str, remedy: str, cuda: str | None, log: Path
) -> WarpmillError:
    return WarpmillError(
        f"a test kernel runs on {tiny.machine}, but cannot be traced: {fault}. {remedy} "
        f"that lists this GPU and driver ({TESTED_NVBIT} is tested), and see that "
        f"nvdisasm ({_release('nvdisasm', cuda, log)}) is as new as nvcc "
        f"({_release('nvcc', cuda, log)}); see {log}"
    )


def _its_profile() -> LaunchTable:
    zero = np.zeros(1, np.int64)
    name = Labels(("tiny",), np.zeros(1, np.int32))
    grid, block = np.array([[1, 1, 1]]), np.array([[32, 1, 1]])
    return LaunchTable(zero, name, grid, block, zero, zero, zero, zero, mangled_name=name)


def _release(program: str, cuda: str | None, log: Path) -> str:
    command = Command([find_cuda_program(program, cuda), "--version"])
    found = re.search(r"release ([\d.]+)", processes.run(command, program, log, _TIME_LIMIT))
    return found[1] if found else "of unknown release"
