"""Loading an NVBit tool into a program."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from warpmill._core.processes import Command
from warpmill._core.tools import find_cuda_program

_DISASSEMBLER = Path(__file__).parent / "nvbit" / "disassemble.sh"


# Gives the program's command for one run, in a fresh copy of its build where there is one.
ProgramRuns = Callable[[], AbstractContextManager[Command]]


def in_place(command: Command) -> ProgramRuns:
    """Every run is of this very command, and finds what the runs before it have left."""
    return lambda: nullcontext(command)


@contextmanager
def under_tool(program: ProgramRuns, library: Path, cuda: str | None) -> Iterator[ProgramRuns]:
    """The same runs with the NVBit tool `library` loaded. They share what is disassembled."""
    # NVBit gives the library's path to a shell unquoted, so this folder's must be plain.
    with TemporaryDirectory(prefix="warpmill-") as folder:
        scratch = Path(folder)
        for name in ("nvdisasm", "cuobjdump"):
            (scratch / name).symlink_to(find_cuda_program(name, cuda))
        Path(shutil.copyfile(_DISASSEMBLER, scratch / "disassemble")).chmod(0o700)
        loading = {
            # Unlike LD_PRELOAD, this reaches a driver that Python loads late.
            "CUDA_INJECTION64_PATH": str(shutil.copyfile(library, scratch / "tracer.so")),
            "NVDISASM": str(scratch / "disassemble"),
            # NVBit's banner and its standing warning would mix with the program's output.
            "NOBANNER": "1",
            "ACK_CTX_INIT_LIMITATION": "1",
        }

        @contextmanager
        def run() -> Iterator[Command]:
            with program() as command:
                path = command.environment.get("PATH", os.environ.get("PATH", os.defpath))
                search = {"PATH": f"{scratch}{os.pathsep}{path}"}
                yield replace(command, environment={**command.environment, **loading, **search})

        yield run
