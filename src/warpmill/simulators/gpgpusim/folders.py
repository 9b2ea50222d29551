"""The folder that a run works in: what is put there first, and what is left afterwards."""

import re
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_text
from warpmill.models.app import EVERYTHING, SNAKEMAKE_MARK
from warpmill.models.gpu import Gpu
from warpmill.simulators.accelsim.install import CONFIG
from warpmill.simulators.accelsim.runs import check_unchanged, write_config

REPLACEMENT = "warpmill_replacement"
REPLACEMENT_FILE = f"{REPLACEMENT}.fatbin"

_LITTER = re.compile(
    r"_(app_cuda_version|cuobjdump_\w+|ptx2?|ptxplus|temp_ptx)_\w{6}(info)?|gpgpu_inst_stats\.txt"
)
_TARGET = re.compile(r"^\s*\.target\s+sm_(\d+)", re.MULTILINE)
_PACKING_SECONDS = 600


@dataclass
class RunFolder:
    path: Path
    _given: dict[Path, tuple[int, int]] = field(default_factory=dict)
    _links: list[Path] = field(default_factory=list)

    def fill(self, copied: Mapping[str, Path], linked: Mapping[str, Path]) -> None:
        """Inputs are copies, so that no program can change an earlier stage's result."""
        self.path.mkdir(parents=True, exist_ok=True)
        for name, source in copied.items():
            copy(source, self.path / name)
        self._given = {path: _state(path) for path in self.path.rglob("*") if path.is_file()}
        # A folder comes before what it holds, which then needs no link of its own.
        for name, target in sorted(linked.items()):
            link = self.path / name
            if not any(link.is_relative_to(other) for other in self._links):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(target.absolute())
                self._links.append(link)

    def configure(self, gpu: Gpu, toolkit: Path, log: Path) -> None:
        for name in (CONFIG, *gpu.files):
            (self.path / name).unlink(missing_ok=True)
        write_config(self.path, gpu.options, gpu)
        for file in (*gpu.environment_files.values(), *gpu.ptx):
            check_unchanged(file)
        if gpu.ptx:
            self._pack([Path(file["path"]) for file in gpu.ptx], toolkit, log)

    def _pack(self, files: Iterable[Path], toolkit: Path, log: Path) -> None:
        """GPGPU-Sim takes PTX only out of a binary, since it ignores PTX_SIM_KERNELFILE."""
        images, copies = [], []
        for number, file in enumerate(files):
            text = read_text(file)
            if not (target := _TARGET.search(text)):
                raise WarpmillError(f"{file}: not PTX: it has no line such as .target sm_70")
            copies.append(self.path / f"{REPLACEMENT}_{number}.ptx")
            copies[-1].write_text(text, encoding="ascii", errors="replace")
            images.append(f"--image3=kind=ptx,sm={target[1]},file={copies[-1].name}")
        packer = [str(toolkit / "bin/fatbinary"), "-64", f"--create={REPLACEMENT_FILE}", *images]
        what = "packing the replacement PTX"
        processes.run(processes.Command(packer, self.path), what, log, _PACKING_SECONDS)
        for path in copies:
            path.unlink()

    def tidy(self, outputs: Collection[str], extracted: Iterable[str]) -> None:
        """Leave the config and what the program wrote. `extracted` is the simulator's PTX."""
        for link in filter(Path.is_symlink, self._links):
            link.unlink()
        ptx = {name + ending for name in extracted for ending in ("", "as")}
        litter = [
            path
            for path in self.path.iterdir()
            if _LITTER.fullmatch(path.name) or path.name in {*ptx, REPLACEMENT_FILE}
        ]
        given = [p for p, state in self._given.items() if p.is_file() and _state(p) == state]
        kept = [self.path / name for name in outputs]
        for path in {*litter, *given}:
            if EVERYTHING not in outputs and not any(map(path.is_relative_to, kept)):
                path.unlink()
        emptied = {self.path / "checkpoint_files"}
        emptied.update(above for path in (*given, *self._links) for above in path.parents)
        for folder in sorted(emptied, reverse=True):
            if self.path in folder.parents and not any(map(folder.is_relative_to, kept)):
                with suppress(OSError):
                    folder.rmdir()


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        marks = shutil.ignore_patterns(SNAKEMAKE_MARK)
        shutil.copytree(source, target, symlinks=True, ignore=marks, dirs_exist_ok=True)
    else:
        target.unlink(missing_ok=True)
        shutil.copy(source, target)


def _state(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ctime_ns, status.st_size
