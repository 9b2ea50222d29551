"""A built checkout of GPGPU-Sim, and the environment that its set-up script makes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import FileHashes
from warpmill._core.tools import find_cuda_program
from warpmill.models.config import Tools
from warpmill.simulators.accelsim.install import CONFIG

SETUP = "setup_environment"
TOOLKIT = "CUDA_INSTALL_PATH"

_SUCCEEDED = "GPGPUSIM_SETUP_ENVIRONMENT_WAS_RUN"
# The script's path is an argument, so the shell never takes it for code.
_SOURCING = 'source "$1" release >&2; env -0'
_SETUP_SECONDS = 120
_SHELLS_OWN = ("_", "SHLVL", "PWD", "OLDPWD")


@dataclass(frozen=True)
class Install:
    root: Path
    toolkit: Path
    environment: Mapping[str, str]  # what the set-up script sets

    @property
    def library(self) -> Path:
        return self.root / "lib" / self.environment["GPGPUSIM_CONFIG"] / "libcudart.so"

    @property
    def cuda_version(self) -> str:
        """The script numbers CUDA 11.8 as 11080."""
        major, rest = divmod(int(self.environment["CUDA_VERSION_NUMBER"]), 1000)
        return f"{major}.{rest // 10}"

    def identity(self, hashes: FileHashes) -> dict[str, str]:
        """ptxas counts each kernel's registers, so the toolkit can change a result too."""
        build = hashes.of(self.library)[:16]
        return {"name": "gpgpusim", "build_hash": build, "cuda": self.cuda_version}


def find_root(place: str | None) -> Path:
    """`place` is the checkout, or one of Accel-Sim with GPGPU-Sim inside."""
    if place is None:
        raise WarpmillError("GPGPU-Sim is needed: set tools.gpgpusim to its checkout, once built")
    for root in (Path(place), Path(place, "gpu-simulator", "gpgpu-sim")):
        if (root / SETUP).is_file():
            return root.absolute()
    raise WarpmillError(f"tools.gpgpusim: {place} is no checkout of GPGPU-Sim: it has no {SETUP}")


def tested_configs(place: str | None) -> dict[str, Path]:
    configs = sorted(find_root(place).glob(f"configs/tested-cfgs/*/{CONFIG}"))
    return {path.parent.name: path for path in configs}


def set_up(tools: Tools) -> Install:
    root, toolkit = find_root(tools.gpgpusim), _toolkit(tools)
    for name in ("cuobjdump", "ptxas"):
        if not os.access(toolkit / "bin" / name, os.X_OK):
            raise WarpmillError(
                f"GPGPU-Sim needs {toolkit / 'bin' / name}; set tools.gpgpusim_cuda to the CUDA "
                "toolkit that it was built with"
            )
    install = Install(root, toolkit, _source(root / SETUP, toolkit))
    if not install.library.is_file():
        built = [str(path.parent.relative_to(root)) for path in root.glob("lib/**/libcudart.so")]
        advice = f"it was built as {min(built)}, so use that gcc and CUDA" if built else "build it"
        raise WarpmillError(f"tools.gpgpusim: there is no {install.library}; {advice}")
    return install


def _toolkit(tools: Tools) -> Path:
    if stated := tools.gpgpusim_cuda or os.environ.get(TOOLKIT):
        return Path(stated).absolute()
    return find_cuda_program("nvcc", tools.cuda).resolve().parents[1]


def _source(script: Path, toolkit: Path) -> dict[str, str]:
    """The script reports failure only by leaving a variable unset."""
    given = {TOOLKIT: str(toolkit), _SUCCEEDED: ""}
    with TemporaryDirectory(prefix="warpmill-") as scratch:
        log, listing = Path(scratch, "log"), Path(scratch, "environment")
        arguments = ["bash", "-c", _SOURCING, "bash", str(script)]
        command = processes.Command(arguments, Path(scratch), given, stdout=listing)
        try:
            said = processes.run(command, script.name, log, _SETUP_SECONDS)
        except processes.CommandFailedError as error:
            raise WarpmillError(f"{script}: sourcing it {error.cause}") from error
        entries = (os.fsdecode(entry).partition("=") for entry in listing.read_bytes().split(b"\0"))
        after = {name: value for name, _, value in entries if name and name not in _SHELLS_OWN}
    needed = ("GPGPUSIM_CONFIG", "CUDA_VERSION_NUMBER", TOOLKIT)
    if after.get(_SUCCEEDED) != "1" or not all(map(after.get, needed)):
        lines = said.strip().splitlines() or ["it printed nothing"]
        cause = next((line[line.index("ERROR") :] for line in lines if "ERROR" in line), lines[-1])
        raise WarpmillError(
            f"{script} failed with the CUDA toolkit in {toolkit}: {cause.strip()[:300]}; "
            "tools.gpgpusim_cuda names the toolkit that GPGPU-Sim was built with"
        )
    return {
        name: value
        for name, value in after.items()
        if name in needed or os.environ.get(name) != value
    }
