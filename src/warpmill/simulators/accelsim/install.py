"""Where things are in a checkout of Accel-Sim."""

import os
from dataclasses import dataclass
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.invocations import expand_path
from warpmill._core.tools import find_accelsim_root

CONFIG, TRACE_CONFIG = "gpgpusim.config", "trace.config"

PROGRAM = "accel-sim.out"
_TESTED = Path("configs", "tested-cfgs")


@dataclass(frozen=True)
class Install:
    root: Path  # gpu-simulator/, which Accel-Sim calls ACCELSIM_ROOT
    program: Path  # which need not exist, for the configs to be of use

    @property
    def gpgpusim(self) -> Path:
        inside, outside = self.root / "gpgpu-sim", os.environ.get("GPGPUSIM_ROOT")
        return Path(outside) if outside and not inside.is_dir() else inside

    def tested_configs(self) -> dict[str, Path]:
        """Those that can run traces, by name."""
        configs = sorted((self.gpgpusim / _TESTED).glob(f"*/{CONFIG}"))
        return {path.parent.name: path for path in configs if self.trace_config(path)}

    def trace_config(self, config: Path) -> Path | None:
        """Accel-Sim keeps it in a tree of its own, under the same folder name."""
        path = self.root.joinpath("configs", *config.parts[-3:-1], TRACE_CONFIG)
        return path if path.is_file() else None

    def definitions(self) -> list[Path]:
        return sorted((self.root.parent / "util/job_launching/configs").glob("define-*.yml"))

    def opcode_tables(self) -> list[Path]:
        return sorted((self.root / "ISA_Def").glob("*_opcode.h"))

    def library(self) -> Path | None:
        """GPGPU-Sim's libcudart.so, which holds most of the model. The newest, of several."""
        flavour = self.program.parent.name
        built = [*self.gpgpusim.glob(f"lib/*/*/{flavour}/libcudart.so")]
        built = built or [*self.gpgpusim.glob("lib/**/libcudart.so")]
        return max(built, key=lambda path: path.stat().st_mtime, default=None)


def find_install(place: str | None) -> Install:
    """`place` is the checkout, its gpu-simulator folder, or one accel-sim.out within that."""
    root = find_accelsim_root(place)
    given = Path(place or "")
    return Install(root, given if given.is_file() else root / "bin" / "release" / PROGRAM)


def expand_variables(text: str, place: str | None, source: str) -> Path:
    """A path as Accel-Sim's files give it, without its set-up script having been run."""

    def value(name: str) -> str:
        if place and name in ("GPGPUSIM_ROOT", "ACCELSIM_ROOT"):
            install = find_install(place)
            return str(install.gpgpusim if name == "GPGPUSIM_ROOT" else install.root)
        if name not in os.environ:
            advice = "; set tools.accelsim" if name.endswith("SIM_ROOT") else ""
            raise WarpmillError(f"{source}: ${name} is not set{advice}")
        return os.environ[name]

    return expand_path(text, value)
