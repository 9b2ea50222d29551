"""Accel-Sim behind the simulator interface.

The workflow imports this to build its job graph, so what needs Numba is imported where it runs.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import FileHashes, hash_value, source_hash
from warpmill.models.results import LaunchResult
from warpmill.simulators.accelsim.builds import Build
from warpmill.simulators.accelsim.install import find_install
from warpmill.simulators.accelsim.isa import read_tables
from warpmill.simulators.accelsim.options import Options, read_options
from warpmill.simulators.accelsim.runs import Runner
from warpmill.simulators.accelsim.statistics import launch_cycles
from warpmill.simulators.interface import TraceFile
from warpmill.store import Store

if TYPE_CHECKING:
    from warpmill.models.config import Config
    from warpmill.models.gpu import Gpu
    from warpmill.traces import Trace

_SOURCES = ("simulators/accelsim", "traces/accelsim", "traces/repair.py")


class AccelSim:
    def __init__(self, config: "Config", identity: Mapping[str, str] | None = None) -> None:
        self._config = config
        self._store = Store()
        self._home = self._store.simulator_folder("accelsim")
        self._identity = dict(identity) if identity else None
        self._tested = cache(self._tested_configs)

    def identity(self) -> dict[str, str]:
        if self._identity is None:
            build = self._installed()
            statistics = {name: asdict(each) for name, each in self._config.statistics.items()}
            self._identity = {
                "name": "accelsim",
                "build_hash": build.name(FileHashes(self._store.hashes_folder)),
                **build.versions(),
                "source_hash": source_hash(*_SOURCES),
                "statistics_hash": hash_value(statistics),
            }
        return self._identity

    def prepare(self, example: "Gpu") -> None:
        read_tables(self._build.glob("*.h"))

    def launch_cycles(self, gpu: "Gpu") -> int:
        return launch_cycles(gpu)

    def simulate(self, trace: "Trace", gpu: "Gpu") -> LaunchResult:
        (result,) = self.simulate_sequence([trace], gpu)
        return result

    def simulate_files(self, files: Iterable[TraceFile], gpu: "Gpu") -> Iterator[LaunchResult]:
        return self.simulate_sequence(files, gpu)

    def simulate_sequence(
        self, traces: Iterable["Trace | TraceFile"], gpu: "Gpu"
    ) -> Iterator[LaunchResult]:
        from warpmill.simulators.accelsim.admission import Admission
        from warpmill.simulators.accelsim.sequence import Sequencer

        config, own = self._config, self._config.statistics
        admission = Admission(read_tables(self._build.glob("*.h")), gpu.options, self._tested)
        runner = Runner(
            self._home,
            self._build,
            gpu,
            {name: each.pattern for name, each in own.items()},
            config.time_limits.simulate,
            config.simulation.memory_mb,
        )
        sequencer = Sequencer(admission, runner, {name: each.kind for name, each in own.items()})
        with TemporaryDirectory(prefix="text-", dir=self._home) as scratch:
            yield from sequencer.results(traces, Path(scratch))

    @cached_property
    def _build(self) -> Path:
        folder = self._home / "builds" / self.identity()["build_hash"]
        if not folder.is_dir():
            self._installed().copy_to(folder)
        return folder

    def _installed(self) -> Build:
        return Build.of(find_install(self._config.tools.accelsim))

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
