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
from warpmill.jobs.rules.targets import EXTERNAL, stage_files
from warpmill.models.requests import Request
from warpmill.simulators import get_simulator
from warpmill.store import STORE
from warpmill.study import paths
from warpmill.study.apps.workloads import Workload
from warpmill.study.study import Study


@input_functions
class Workflow:
    def __init__(self, overrides: Mapping[str, Any], snakemake: Any = None) -> None:
        self.snakemake = snakemake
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
        self._requests: dict[tuple[Path | str, str], str] = {}
        self.simulator = cache(partial(get_simulator, config=self.config))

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

        @plain_errors()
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

    def traced(self, wildcards: Wildcards) -> Workload:
        """The workload, unless it is one that only GPGPU-Sim runs."""
        workload = self.study.workload(wildcards.workload)
        if workload.stages:
            if hasattr(wildcards, "gpu"):
                self.study.gpu(wildcards.gpu)  # its own fault would say more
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
