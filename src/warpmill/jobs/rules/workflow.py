"""What the rules ask of a study: their inputs, given their wildcards.

A job's settings reach it as a *request*: a small file that is named by its content, and holds
only what can change the job's result. Any such change gives the job a new, newer input, which
Snakemake sees even in a results folder that was copied without `.snakemake/`. A `touch` or a
checkout changes no request, and so starts nothing.
"""

import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

from warpmill._core.errors import WarpmillError
from warpmill._core.exits import plain_errors
from warpmill._core.files import read_json, write_json
from warpmill._core.hashes import hash_value, source_hash
from warpmill._core.tools import find_nvbit_core
from warpmill.jobs.rules.targets import EXTERNAL, convertible_tracer, shards, stage_files
from warpmill.sampling import BASIC_BLOCKS, features_needed
from warpmill.simulators import get_simulator
from warpmill.store import STORE
from warpmill.study import paths
from warpmill.study.apps import files_below
from warpmill.study.apps.workloads import Workload
from warpmill.study.recordings.manifest import matching_manifest
from warpmill.study.study import Study
from warpmill.study.upkeep.backups import tell_what_is_forced
from warpmill.tracing.external import find_tracer

# How rules start a stage. Neither the interpreter's path nor the site's settings appear in the
# command, because Snakemake reruns a job whose command has changed.
STAGE = '"$WARPMILL_PYTHON" -m warpmill.jobs '

# The most that the built-in model takes.
_BUILTIN_MB = 1000

Method = TypeVar("Method", bound=Callable[..., Any])


class Wildcards(Protocol):
    app: str
    workload: str
    gpu: str
    simulator: str
    tracer: str
    round: str


def _ends_on_error(method: Method) -> Method:
    """Snakemake would wrap an error in a traceback, or hide it behind an output that exists."""

    @wraps(method)
    def guarded(*arguments: Any, **named: Any) -> Any:
        with plain_errors():
            return method(*arguments, **named)

    return cast(Method, guarded)


class Workflow:
    @_ends_on_error
    def __init__(self, overrides: Mapping[str, Any], snakemake: Any = None) -> None:
        self._snakemake = snakemake
        module = snakemake and snakemake.modifier  # how the Snakefile was included
        if module and module.modify_path(STORE, "output") != STORE:
            raise WarpmillError(
                "a module's prefix cannot move warpmill's results; leave it out, and use "
                "workdir: to put the whole study elsewhere"
            )
        # As with `configfile:`, a module that is given a config leaves the file to its host.
        self.study = Study(Path(), overrides, alone=bool(module and module.skip_configfile))
        self.config = self.study.config
        self.is_live = self.study.is_live
        self.has_own_tracer = self.study.has_own_tracer
        self._requests: dict[tuple[str, str], str] = {}
        self._tracer = cache(partial(find_tracer, tools=self.config.tools))
        self._simulator = cache(partial(get_simulator, config=self.config))
        os.environ["WARPMILL_PYTHON"] = sys.executable
        os.environ["WARPMILL_CONFIG"] = json.dumps(asdict(self.config))

    @_ends_on_error
    def workload_pattern(self, imported: bool) -> str:
        """A wildcard constraint: the workloads that are existing traces, or those that are not."""
        names = [re.escape(name) for name in self.study.imported_workloads()]
        any_of_them = "|".join(names) or "(?!)"
        return f"(?:{any_of_them})" if imported else f"(?!_|(?:{any_of_them})/)[^/]+"

    def gpu_pattern(self, executed: bool) -> str:
        """A wildcard constraint: the GPUs that run programs on GPGPU-Sim, or those that do not."""
        names = self.study.executed_gpus
        return f"(?:{names})" if executed else f"(?!(?:{names})/)[^/]+"

    def listed(self, pattern: str) -> Callable[[Wildcards], list[str]]:
        """The inputs of a named target: `pattern` for the config's workloads and GPUs."""

        @_ends_on_error
        def inputs(_: Wildcards) -> list[str]:
            gpus = self.study.listed_gpus() if "{gpu}" in pattern else [""]
            if pattern in EXTERNAL and self.is_live:
                gpus = self.study.listed_gpus() or gpus
            if place := next((gpu for gpu in gpus if "/" in gpu), None):
                raise WarpmillError(
                    f"{paths.CONFIG}: gpus: {place} is a path; give it a name in {paths.GPUS}/"
                )
            names = self.study.listed_workloads()
            if not (names and gpus):
                raise WarpmillError(f"{paths.CONFIG}: list workloads and gpus, or name a target")
            return [
                path
                for name in names
                for gpu in gpus
                for path in stage_files(self.study, pattern, name, gpu)
            ]

        return inputs

    @_ends_on_error
    def tracer_request(self, _: Wildcards) -> str:
        core = find_nvbit_core(Path(self.config.tools.nvbit or ""))
        nvbit = self.study.file_hashes.of(core / "libnvbit.a")
        content = {"nvbit": nvbit, "source": source_hash("tracing/nvbit", "tracing/build.py")}
        return self.request(paths.TOOLS, "tracer", content)

    @_ends_on_error
    def build_request(self, wildcards: Wildcards) -> str:
        app = self.study.app(wildcards.app)
        content = {
            "folder": str(app.folder),
            "sources": [str(path.relative_to(app.folder)) for path in app.sources()],
            "data": {name: str(path) for name, path in app.data.items()},
            "build": app.build and asdict(app.build),
            "environment": app.environment if app.build else {},
            "parts": self.study.build_parts(app.name),
            **({"directory": str(app.directory)} if app.directory else {}),
        }
        return self.request(str(Path(paths.BUILD.format(app=app.name)).parent), "build", content)

    @_ends_on_error
    def build(self, wildcards: Wildcards) -> str:
        return paths.BUILD.format(app=self._workload(wildcards).app.name)

    @_ends_on_error
    def program_request(self, wildcards: Wildcards) -> str:
        workload = self._workload(wildcards)
        assert workload.program
        if self._snakemake:
            tell_what_is_forced(self._snakemake)
        return self._workload_request(workload, "program", asdict(workload.program))

    @_ends_on_error
    def recording_request(self, wildcards: Wildcards) -> str:
        workload = self._workload(wildcards)
        manifest = hash_value(asdict(matching_manifest(workload)))
        content = {"workload": workload.name, "folder": str(workload.recording), "hash": manifest}
        return self._workload_request(workload, "recording", content)

    @_ends_on_error
    def import_request(self, wildcards: Wildcards) -> str:
        workload = self._workload(wildcards)
        traces, profile = workload.app.traces, workload.app.profile
        assert traces
        files = [*files_below(traces, set()), *filter(None, [profile])]
        content = {
            "traces": str(traces),
            "profile": profile and str(profile),
            "hash": hash_value({str(path): self.study.file_hashes.of(path) for path in files}),
        }
        return self._workload_request(workload, "import", content)

    @_ends_on_error
    def sample_request(self, wildcards: Wildcards) -> str:
        workload = self._workload(wildcards)
        content = {
            "settings": workload.sampling,
            "region": workload.region,
            "source": source_hash("sampling"),
        }
        return self._workload_request(workload, "sample", content)

    @_ends_on_error
    def features(self, wildcards: Wildcards) -> list[str]:
        workload = self._workload(wildcards)
        method = workload.sampling["method"]
        needed = features_needed(method)
        if needed and workload.app.traces:
            raise WarpmillError(f"{workload.app.file}: {method} needs to run the program")
        pattern = paths.BASIC_BLOCKS if BASIC_BLOCKS in needed else paths.COUNTERS
        return [pattern.format(workload=workload.name)] if needed else []

    @_ends_on_error
    def trace_request(self, wildcards: Wildcards) -> str:
        workload = self._workload(wildcards)
        content = {
            "workload_hash": workload.hash,
            "block_limit": workload.block_limit,
            "allow_partial": self.config.allow_partial,
        }
        return self._workload_request(workload, "trace", content)

    @_ends_on_error
    def external_request(self, wildcards: Wildcards) -> str:
        workload, tracer = self._workload(wildcards), self._tracer(wildcards.tracer)
        hashes = {
            f"{role}_hash": self.study.file_hashes.of(p) for role, p in tracer.programs.items()
        }
        content = {
            "workload_hash": workload.hash,
            "tracer": {"name": wildcards.tracer, "selector": tracer.selector, **hashes},
            "allow_partial": self.config.allow_partial,
        }
        return self._workload_request(workload, f"trace-{wildcards.tracer}", content)

    @_ends_on_error
    def convertible_traces(self, wildcards: Wildcards) -> str:
        tracer = convertible_tracer(self.study, wildcards.workload)
        return paths.EXTERNAL_TRACES.format(workload=wildcards.workload, tracer=tracer)

    @_ends_on_error
    def traces(self, wildcards: Wildcards) -> str:
        return stage_files(self.study, paths.TRACES, wildcards.workload, wildcards.gpu)[0]

    @_ends_on_error
    def simulator_request(self, wildcards: Wildcards) -> str:
        identity = self._simulator(wildcards.simulator).identity()
        return self.request(paths.TOOLS, wildcards.simulator, identity)

    @_ends_on_error
    def prepared_simulator(self, wildcards: Wildcards) -> str:
        return paths.SIMULATOR.format(simulator=self.study.gpu(wildcards.gpu).simulator)

    @_ends_on_error
    def simulate_request(self, wildcards: Wildcards) -> str:
        workload, gpu = self._workload(wildcards), self.study.gpu(wildcards.gpu)
        folder, kind = paths.WORKLOAD.format(workload=workload.name), f"simulate-{gpu.name}"
        # Every shard of every round asks.
        if known := self._requests.get((folder, kind)):
            return known
        is_sampled = workload.app.profile or not workload.app.traces
        if gpu.cache_start == "sequence" and is_sampled and workload.sampling["method"] != "all":
            raise WarpmillError(
                f"{gpu.name} runs launches in sequence, which needs every launch of "
                f"{workload.name}: set sampling: {{method: all}}"
            )
        limits = {
            "seconds": self.config.time_limits.simulate,
            "memory_mb": self.simulation_memory(wildcards),
        }
        content = {
            "gpu": gpu.to_json(),
            "simulator": self._simulator(gpu.simulator).identity(),
            # A change of these gives the launches that they ended another try.
            "limits": limits if gpu.kind.is_outside else {},
            "allow_partial": self.config.allow_partial,
            "shards": self.config.simulation.shards,
        }
        return self.request(folder, kind, content)

    @_ends_on_error
    def simulation_memory(self, wildcards: Wildcards) -> int:
        """What one simulation may take, in MB."""
        if not self.study.gpu(wildcards.gpu).kind.is_outside:
            return _BUILTIN_MB
        stated = self.study.workload(wildcards.workload).memory_mb
        return stated or self.config.simulation.memory_mb

    @_ends_on_error
    def estimate_request(self, wildcards: Wildcards) -> str:
        workload = self._workload(wildcards)
        content = {
            "name": workload.name,
            "hash": workload.hash,
            "parts": workload.parts,
            "command": workload.shown_command,
            "region": workload.region,
            "block_limit": workload.block_limit,
            "source": source_hash("reporting"),
        }
        return self._workload_request(workload, "estimate", content)

    @_ends_on_error
    def shard_inputs(self, wildcards: Wildcards) -> dict[str, str | list[str]]:
        """In one function, since most jobs are shards and Snakemake pays dearly for each call."""
        workload, gpu, number = wildcards.workload, wildcards.gpu, int(wildcards.round)
        return {
            "request": self.simulate_request(wildcards),
            # Not ancient(): Snakemake would then overlook this job whenever that one reruns.
            "simulator": self.prepared_simulator(wildcards),
            "traces": self.traces(wildcards),
            "previous_round": shards(self.study, workload, gpu, number - 1),
        }

    @_ends_on_error
    def last_round(self, wildcards: Wildcards) -> list[str]:
        return stage_files(self.study, paths.SHARD, wildcards.workload, wildcards.gpu)

    def _workload(self, wildcards: Wildcards) -> Workload:
        """One that is traced."""
        workload = self.study.workload(wildcards.workload)
        if workload.stages:
            if hasattr(wildcards, "gpu"):
                self.study.gpu(wildcards.gpu)  # its own fault would say more
            raise WarpmillError(
                f"{workload.app.file}: only GPGPU-Sim runs an app with stages; ask for a GPU "
                "such as SM7_QV100-GPGPUSIM"
            )
        return workload

    def _workload_request(self, workload: Workload, kind: str, content: Any) -> str:
        return self.request(paths.WORKLOAD.format(workload=workload.name), kind, content)

    def request(self, folder: str, kind: str, content: Any) -> str:
        if (folder, kind) not in self._requests:
            path = Path(folder, "requests", kind, hash_value(content)[:16] + ".json")
            # One that was edited is written again.
            if not path.exists() or read_json(path) != json.loads(json.dumps(content)):
                write_json(path, content)
            elif (
                max(other.stat().st_mtime for other in path.parent.iterdir()) > path.stat().st_mtime
            ):
                # Back to earlier settings, whose outputs have been overwritten since.
                path.touch()
            self._requests[folder, kind] = str(path)
        return self._requests[folder, kind]
