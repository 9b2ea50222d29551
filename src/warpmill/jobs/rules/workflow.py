"""A study as Snakemake sees it: its wildcards, its named targets and its requests on disk."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError
from warpmill._core.exits import plain_errors
from warpmill._core.files import read_json, write_json
from warpmill._core.hashes import hash_value
from warpmill.jobs.rules import Wildcards, input_functions
from warpmill.models.requests import Request
from warpmill.models.simulators import SIMULATORS
from warpmill.simulators import get_simulator
from warpmill.store import STORE
from warpmill.study import paths
from warpmill.study.apps.workloads import Workload
from warpmill.study.simulation import OUTSIDE_ROUNDS
from warpmill.study.study import Study

_EXTERNAL = {paths.CAPTURE: paths.EXTERNAL_CAPTURE, paths.TRACES: paths.EXTERNAL_TRACES}
# A workload that is not run stops at the next file that it has.
_WITHOUT_A_RUN = {paths.REPORT: paths.LAUNCHES, paths.CAPTURE: paths.TRACES}


@input_functions
class Workflow(Study):
    def __init__(self, overrides: Mapping[str, Any], snakemake: Any = None) -> None:
        self.snakemake = snakemake
        module = snakemake and snakemake.modifier  # how the Snakefile was included
        if module and module.modify_path(STORE, "output") != STORE:
            raise WarpmillError(
                "a module's prefix cannot move warpmill's results; leave it out, and use "
                "workdir: to put the whole study elsewhere"
            )
        # As with `configfile:`, a module that is given a config leaves the file to its host.
        super().__init__(Path(), overrides, alone=bool(module and module.skip_configfile))
        self._requests: dict[tuple[Path | str, str], str] = {}
        self.simulator = cache(partial(get_simulator, config=self.config))

    def workload_pattern(self, imported: bool) -> str:
        """A wildcard constraint: the workloads that are existing traces, or those that are not."""
        names = [re.escape(name) for name in self.imported_workloads()]
        any_of_them = "|".join(names) or "(?!)"
        return f"(?:{any_of_them})" if imported else f"(?!_|(?:{any_of_them})/)[^/]+"

    def gpu_pattern(self, executed: bool) -> str:
        """A wildcard constraint: the GPUs that run programs on GPGPU-Sim, or those that do not."""
        names = self.executed_gpus
        return f"(?:{names})" if executed else f"(?!(?:{names})/)[^/]+"

    def listed(self, pattern: str) -> Callable[[Wildcards], list[str]]:
        """The inputs of a named target: `pattern` for the config's workloads and GPUs."""

        @plain_errors()
        def inputs(_: Wildcards) -> list[str]:
            gpus = self.listed_gpus() if "{gpu}" in pattern else [""]
            if pattern in _EXTERNAL and self.is_live:
                gpus = self.listed_gpus() or gpus
            if place := next((gpu for gpu in gpus if "/" in gpu), None):
                raise WarpmillError(
                    f"{paths.CONFIG}: gpus: {place} is a path; give it a name in {paths.GPUS}/"
                )
            names = self.listed_workloads()
            if not (names and gpus):
                raise WarpmillError(f"{paths.CONFIG}: list workloads and gpus, or name a target")
            return [
                path
                for name in names
                for gpu in gpus
                for path in self.stage_files(pattern, name, gpu)
            ]

        return inputs

    def traced(self, wildcards: Wildcards) -> Workload:
        """The workload, unless it is one that only GPGPU-Sim runs."""
        workload = self.workload(wildcards.workload)
        if workload.stages:
            if hasattr(wildcards, "gpu"):
                self.gpu(wildcards.gpu)  # its own fault would say more
            raise WarpmillError(
                f"{workload.app.file}: only GPGPU-Sim runs an app with stages; ask for a GPU "
                "such as SM7_QV100-GPGPUSIM"
            )
        return workload

    def request_of(self, workload: Workload, kind: str, request: Request) -> str:
        return self.request(paths.WORKLOAD.format(workload=workload.name), kind, request)

    def request(self, folder: Path | str, kind: str, request: Request) -> str:
        """Write it, and give its path."""
        if (folder, kind) not in self._requests:
            content = request.content()
            path = Path(folder, "requests", kind, hash_value(content)[:16] + ".json")
            # One that was edited is written again.
            if not path.exists() or read_json(path) != content:
                write_json(path, content)
            elif (
                max(other.stat().st_mtime for other in path.parent.iterdir()) > path.stat().st_mtime
            ):
                # Back to earlier settings, whose outputs have been overwritten since.
                path.touch()
            self._requests[folder, kind] = str(path)
        return self._requests[folder, kind]

    def stage_files(self, pattern: str, name: str, gpu: str) -> list[str]:
        """What stands for one of `paths`, by the tracer and simulator. `gpu` may be empty."""
        workload = self.workload(name)
        if self.gpu(gpu).is_executed if gpu else workload.stages:
            # Nothing is profiled or traced for GPGPU-Sim.
            wanted = paths.STATS if pattern == paths.SHARD else pattern
            return [wanted.format(workload=name, gpu=gpu)] if "{gpu}" in wanted else []
        if pattern == paths.SHARD:
            in_rounds = workload.sampling.method == "ratio" and self.gpu(gpu).kind.is_outside
            return self.shards(name, gpu, OUTSIDE_ROUNDS if in_rounds else 1)
        if pattern in _EXTERNAL and (tracer := self._external_tracer(workload, gpu, pattern)):
            return [_EXTERNAL[pattern].format(workload=name, tracer=tracer)]
        if not (self.is_live and workload.program):
            pattern = _WITHOUT_A_RUN.get(pattern, pattern)
        return [pattern.format(workload=name, gpu=gpu)]

    def shard_count(self, gpu: str) -> int:
        """The built-in model is too quick for many jobs, so its shards are the cores of one."""
        return self.config.simulation.shards if self.gpu(gpu).kind.is_outside else 1

    def shards(self, workload: str, gpu: str, number: int) -> list[str]:
        """The records of a round; round 0 has none."""
        count = self.shard_count(gpu) if number else 0
        place = {"workload": workload, "gpu": gpu, "round": number}
        return [paths.SHARD.format(**place, shard=shard) for shard in range(count)]

    def convertible_tracer(self, workload: str) -> str:
        if not SIMULATORS[self.config.tracer].tracer_serves_others:
            raise WarpmillError(
                f"{workload}: only MacSim reads what MacSim's tracer writes; for other "
                "simulators, set tools.nvbit too"
            )
        return self.config.tracer

    def _external_tracer(self, workload: Workload, gpu: str, pattern: str) -> str | None:
        """Whose files of that kind serve `gpu`, unless they are warpmill's own."""
        kind = self.gpu(gpu).kind if gpu else SIMULATORS[self.config.simulator]
        is_run = self.is_live and workload.program
        if kind.needs_its_tracer and not is_run:
            fault = f"{workload.name}: {kind.title} reads only what its own tracer writes on a GPU"
            if workload.program:
                raise WarpmillError(f"{fault}; set tracer: {kind.tracer}")
            raise WarpmillError(f"{fault}; that needs the program itself")
        if kind.needs_its_tracer:
            return kind.tracer
        # For another simulator, Accel-Sim's files are converted after their capture.
        wants_theirs = kind.tracer or pattern == paths.CAPTURE
        if is_run and not self.has_own_tracer and wants_theirs:
            return self.convertible_tracer(workload.name)
        return None
