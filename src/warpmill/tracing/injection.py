"""Loading an NVBit tool into a program."""

import os
import shutil
from pathlib import Path

from warpmill._core.processes import Command
from warpmill._core.tools import find_cuda_program

_DISASSEMBLER = Path(__file__).parent / "nvbit" / "disassemble.sh"


def injection(command: Command, library: Path, scratch: Path, cuda: str | None) -> dict[str, str]:
    """The variables that load an NVBit tool, by way of `scratch`.

    NVBit gives the library's path to a shell unquoted, so that folder's must be plain.
    """
    for name in ("nvdisasm", "cuobjdump"):
        (scratch / name).unlink(missing_ok=True)
        (scratch / name).symlink_to(find_cuda_program(name, cuda))
    Path(shutil.copyfile(_DISASSEMBLER, scratch / "disassemble")).chmod(0o700)
    path = command.environment.get("PATH", os.environ.get("PATH", os.defpath))
    return {
        # Unlike LD_PRELOAD, this reaches a driver that Python loads late.
        "CUDA_INJECTION64_PATH": str(shutil.copyfile(library, scratch / "tracer.so")),
        "PATH": f"{scratch}{os.pathsep}{path}",
        "NVDISASM": str(scratch / "disassemble"),
        # NVBit's banner and its standing warning would mix with the program's output.
        "NOBANNER": "1",
        "ACK_CTX_INIT_LIMITATION": "1",
    }
