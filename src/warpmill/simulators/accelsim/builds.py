"""Private copies of Accel-Sim's builds, so that a rebuild cannot change a job as it runs."""

import mmap
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import FileHashes, hash_file, hash_value
from warpmill.simulators.accelsim.install import Install

PROGRAM = "accel-sim.out"

_DIGITS = 16


@dataclass(frozen=True)
class Build:
    """The files that make up a build, the program first, by the names that their copies get."""

    files: dict[str, Path]

    @classmethod
    def of(cls, install: Install) -> "Build":
        program = install.program
        if not (program.is_file() and program.stat().st_size and os.access(program, os.X_OK)):
            raise WarpmillError(f"tools.accelsim: there is no program {program}; build it first")
        files = {PROGRAM: program, **{path.name: path for path in install.opcode_tables()}}
        # A build made with CMake has GPGPU-Sim inside the program, and asks for no library.
        if needed := _string_in(program, b"\0libcudart"):
            library = install.library()
            if library is None:
                raise WarpmillError(
                    f"tools.accelsim: {program} needs GPGPU-Sim's libcudart.so, which is not under "
                    f"{install.gpgpusim / 'lib'}; build it, or set GPGPUSIM_ROOT"
                )
            files[needed] = library
        return cls(files)

    def name(self, hashes: FileHashes) -> str:
        return hash_value({name: hashes.of(path) for name, path in self.files.items()})[:_DIGITS]

    def versions(self) -> dict[str, str]:
        """As the simulator prints them when it starts."""
        starts = {"accelsim_build": b"accelsim-commit", "gpgpusim_build": b"gpgpu-sim_git-commit"}
        return {
            key: next(filter(None, (_string_in(path, start) for path in self.files.values())), "")
            for key, start in starts.items()
        }

    def copy_to(self, folder: Path) -> None:
        """`folder` bears the name that the build had when the run was planned."""
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            draft = Path(scratch, "build")
            draft.mkdir()
            copies = {name: shutil.copy(path, draft / name) for name, path in self.files.items()}
            hashes = {name: hash_file(Path(copy)) for name, copy in copies.items()}
            if hash_value(hashes)[:_DIGITS] != folder.name:
                program = next(iter(self.files.values()))
                raise WarpmillError(f"{program} was rebuilt as this run started; run it again")
            try:
                draft.rename(folder)
            except OSError:
                if not folder.is_dir():  # or else another job was quicker
                    raise


def _string_in(path: Path, start: bytes) -> str:
    """The first string of a binary file that starts so."""
    # An empty file, as a linker leaves it for a moment, cannot be mapped.
    with (
        suppress(ValueError),
        path.open("rb") as stream,
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        at = content.find(start)
        if at >= 0 and (found := re.search(rb"[\w.+-]+", content[at : at + 200])):
            return found[0].decode()
    return ""
