"""A study: a folder with a config, apps, suites and GPUs. Each is read when first asked for."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import FileHashes
from warpmill._core.invocations import Invocation
from warpmill.models.gpu import Gpu
from warpmill.models.requests import BuildRequest
from warpmill.models.sampling import Sampling
from warpmill.models.simulators import SIMULATORS
from warpmill.store import Store
from warpmill.study import paths
from warpmill.study.apps import APP_FILE, LITTER_OF_TOOLS, RECORDINGS, App, list_apps, load_app
from warpmill.study.apps.workloads import Workload, app_workload, build_parts, make_workload
from warpmill.study.config import load_config
from warpmill.study.gpus import load_gpu
from warpmill.study.gpus.outside_simulators import executed_pattern
from warpmill.study.suites import Suites
from warpmill.study.suites.definitions import SuiteRun
from warpmill.study.suites.lists import read_lists
from warpmill.study.suites.programs import SuitePrograms


class Study:
    def __init__(
        self, folder: Path, overrides: Mapping[str, Any] | None = None, *, alone: bool = False
    ) -> None:
        self.folder = folder
        self.config = load_config(folder, overrides, alone=alone)
        self.file_hashes = FileHashes(Store(folder).hashes_folder)
        self.app = cache(self._app)
        self.build_parts = cache(self._build_parts)
        self.workload = cache(self._workload)
        self.gpu = cache(self._gpu)
        self._programs = SuitePrograms(folder, self.config.tools, self.file_hashes)

    @property
    def is_live(self) -> bool:
        """The config decides and not the host, since a cluster's login node has no GPU."""
        return self.config.has_tracer

    @property
    def has_own_tracer(self) -> bool:
        is_replaced = SIMULATORS[self.config.tracer].tracer_serves_others
        return bool(self.config.tools.nvbit) and not is_replaced

    @cached_property
    def suites(self) -> Suites:
        return Suites(self.folder, self.config)

    @cached_property
    def executed_gpus(self) -> str:
        """A regular expression for the names of the GPUs whose simulator is GPGPU-Sim."""
        return executed_pattern([self.folder / paths.GPUS], self.config)

    def listed_workloads(self) -> list[str]:
        return [self.workload(name).name for name in self.spelled_out(self.config.workloads)]

    def spelled_out(self, entries: Iterable[str]) -> list[str]:
        """The workloads' names, given any of `<app>@*`, a suite and a suite's executable."""
        names: list[str] = []
        listed = (self._members(entry) or [entry] for entry in split_list(entries))
        for entry in split_list(chain(*listed)):
            app = entry.removesuffix("@*")
            if ":" in app or ("@" not in app and self._is_of_a_suite(app)):
                names += self.suites.select(app)
            else:
                variants = self.app(app).variants if app != entry else ()
                names += [app, *(f"{app}@{variant}" for variant in variants)]
        return list(dict.fromkeys(names))

    def imported_workloads(self) -> list[str]:
        """Those that are existing traces. A broken one is reported when it is asked for."""
        names = []
        for name in list_apps(self.folder):
            with suppress(WarpmillError):
                if self.app(name).traces:
                    names.append(name)
        return list(dict.fromkeys([*names, *self.suites.traced()]))

    def listed_gpus(self) -> list[str]:
        return [self.gpu(name).name for name in split_list(self.config.gpus)]

    def suite_run(self, workload: str) -> SuiteRun | None:
        return self.suites.run(workload) if self._is_of_a_suite(workload) else None

    @cached_property
    def _lists(self) -> dict[str, tuple[str, ...]]:
        return read_lists(self.folder)

    def _members(self, name: str) -> tuple[str, ...]:
        """Those of a suite in apps/suites.yaml. An app or an Accel-Sim suite hides it."""
        if name not in self._lists or name in list_apps(self.folder) or self.suites.defines(name):
            return ()
        return self._lists[name]

    def _is_of_a_suite(self, name: str) -> bool:
        app = name.partition("@")[0]
        own_file = self.folder / paths.APPS / app / APP_FILE
        if not self.suites.defines(app):
            if not own_file.is_file():
                self.suites.explain(app)
            return False
        if own_file.is_file():
            raise WarpmillError(f"{own_file}: an Accel-Sim suite defines {app} too; rename one")
        return True

    def _app(self, name: str) -> App:
        if members := self._members(name):
            raise WarpmillError(
                f"{name} is a suite; list it under workloads, or name one of its workloads, such "
                f"as {members[0]}"
            )
        if not self._is_of_a_suite(name):
            return load_app(self.folder, name, [*self.suites.names, *self._lists])
        run = self.suites.runs_of(name)[0]
        command = Invocation((str(self._programs.executable(run)),))
        return replace(self._bare_app(run), command=command, data=self._programs.links(run))

    def _build_parts(self, app: str) -> dict[str, str]:
        if self._is_of_a_suite(app):
            return self._programs.build_parts(self.suites.runs_of(app)[0])
        if not self.app(app).command:
            return {}
        parts = build_parts(self.app(app))
        requests = (self.folder / paths.BUILD.format(app=app)).parent.glob("requests/*/[!.]*")
        known = [BuildRequest.load(request).parts for request in requests]
        if not known or parts in known:
            return parts
        # A capture whose hash took in junk stands for as long as nothing at all has changed.
        with_junk = build_parts(self.app(app), LITTER_OF_TOOLS)
        return with_junk if with_junk in known else parts

    def _workload(self, name: str) -> Workload:
        if run := self.suite_run(name):
            return self._suite_workload(run)
        app = name.partition("@")[0]
        return make_workload(name, self.app(app), self.build_parts(app), self.config)

    def _suite_workload(self, run: SuiteRun) -> Workload:
        app = self._bare_app(run)
        if traces := self.suites.traces(run):
            app = replace(app, traces=traces, sampling=Sampling(method="all"))
            return app_workload(run.name, app, None, self.config)
        can_run = self.is_live or (app.folder / RECORDINGS).is_dir()
        if not can_run and self.suites.trees:
            raise WarpmillError(
                f"{run.name}: {self.suites.trees[0].root} has no {run.label}/traces with kernels, "
                "and no tracer is configured; leave it out of workloads, or set tools.nvbit"
            )
        try:
            program = self._programs.program(run)
        except WarpmillError as error:
            advice = "" if can_run else ". To use existing traces, set suites.traces"
            raise WarpmillError(f"{error}{advice}") from error
        app = replace(self.app(run.app), memory_mb=run.memory_mb)
        return app_workload(run.name, app, program, self.config)

    def _bare_app(self, run: SuiteRun) -> App:
        return App(run.app, self.folder / paths.APPS / run.app, run.file, memory_mb=run.memory_mb)

    def _gpu(self, name: str, **settings: str | None) -> Gpu:
        """`settings` take the place of the config's."""
        return load_gpu(name, [self.folder / paths.GPUS], self.config.model_copy(update=settings))


def refuse_path(gpu: str) -> None:
    """For a GPU whose name is to be that of a folder of results."""
    if "/" in gpu:
        raise WarpmillError(f"{gpu} is a path; give it a name in {paths.GPUS}/")


def split_list(entries: Iterable[str]) -> list[str]:
    """Distinct names, from entries that may each list several, as Accel-Sim's -B and -C do."""
    names = (name.strip() for entry in entries for name in entry.split(","))
    return list(dict.fromkeys(filter(None, names)))
