"""Accel-Sim behind the simulator interface.

The workflow imports this to build its job graph, so what needs Numba is imported where it runs.
"""

import mmap
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import hash_value, source_hash
from warpmill.models.gpu import Gpu
from warpmill.models.results import LaunchResult
from warpmill.simulators import TraceFile
from warpmill.simulators.accelsim.install import PROGRAM, find_install
from warpmill.simulators.accelsim.isa import read_tables
from warpmill.simulators.accelsim.options import Options, read_options
from warpmill.simulators.accelsim.runs import Runner
from warpmill.simulators.accelsim.statistics import launch_cycles
from warpmill.simulators.outside import Build, OutsideSimulator, is_built

if TYPE_CHECKING:
    from warpmill.traces import Trace

_SOURCES = ("simulators/accelsim", "traces/accelsim", "traces/repair.py")


class AccelSim(OutsideSimulator):
    name = "accelsim"

    def prepare(self, example: Gpu) -> None:
        read_tables(self._build.glob("*.h"))

    def launch_cycles(self, gpu: Gpu) -> int:
        return launch_cycles(gpu)

    def simulate_sequence(
        self, traces: Iterable["Trace | TraceFile"], gpu: Gpu
    ) -> Iterator[LaunchResult]:
        from warpmill.simulators.accelsim.admission import Admission
        from warpmill.simulators.accelsim.sequence import Sequencer

        tables = read_tables(self._build.glob("*.h"))
        admission = Admission(tables, gpu.options, lambda: self._tested_configs)
        sequencer = Sequencer(admission, Runner(self._home, self._build, gpu, self._config))
        with TemporaryDirectory(prefix="text-", dir=self._home) as scratch:
            yield from sequencer.results(traces, Path(scratch))

    def _installed(self) -> Build:
        install = find_install(self._config.tools.accelsim)
        program = install.program
        if not is_built(program):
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
        return files

    def _versions(self, build: Build) -> dict[str, str]:
        # As the simulator prints them when it starts.
        starts = {"accelsim_build": b"accelsim-commit", "gpgpusim_build": b"gpgpu-sim_git-commit"}
        versions = {
            key: next(filter(None, (_string_in(path, start) for path in build.values())), "")
            for key, start in starts.items()
        }
        statistics = {name: each.model_dump() for name, each in self._config.statistics.items()}
        return versions | {
            "source_hash": source_hash(*_SOURCES),
            "statistics_hash": hash_value(statistics),
        }

    @cached_property
    def _tested_configs(self) -> dict[str, Options]:
        """They serve for advice alone, so one that is broken or gone is passed over."""
        configs = {}
        with suppress(WarpmillError):
            install = find_install(self._config.tools.accelsim)
            for name, path in install.tested_configs().items():
                with suppress(WarpmillError):
                    timing = install.trace_config(path) or path
                    configs[name] = read_options(path) | read_options(timing)
        return configs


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
