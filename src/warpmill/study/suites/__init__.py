"""The Accel-Sim suites of a study: which runs they have, what each is called, where its traces are.

A fault is kept until a name that it touches is asked for, so that it holds up nothing else.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.invocations import expand_path
from warpmill.models.config import Config
from warpmill.study.paths import APPS
from warpmill.study.suites.definitions import (
    DEFINITION_FILES,
    SuiteRun,
    read_definitions,
    read_suite,
)
from warpmill.study.suites.programs import variable
from warpmill.study.suites.trace_trees import TraceTree

# The suite of everything in the trace trees.
TREE_SUITE = "hw_run"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+^-]*@[A-Za-z0-9_.+^-]+")
_IN_A_CHECKOUT = "util/job_launching/apps"


class Suites:
    def __init__(self, study: Path, config: Config) -> None:
        self._study = study
        self._config = config
        self._runs: dict[str, list[SuiteRun]] = {}
        self._faults: dict[str, WarpmillError] = {}  # by suite
        self._unread: list[WarpmillError] = []  # of files, whose suites are not known
        self._by_app: dict[str, list[SuiteRun]] = defaultdict(list)
        self._read_definitions()
        if config.suites.traces and TREE_SUITE not in self._runs:
            try:
                self._runs[TREE_SUITE] = [r for tree in self.trees for r in tree.runs(TREE_SUITE)]
            except WarpmillError as fault:
                self._faults[TREE_SUITE] = fault
        for runs in self._runs.values():
            for run in runs:
                self._by_app[run.app].append(run)

    @cached_property
    def trees(self) -> list[TraceTree]:
        return [TraceTree(self._path(text, "suites.traces")) for text in self._config.suites.traces]

    @property
    def names(self) -> list[str]:
        return [*self._runs, *self._by_app]

    def defines(self, name: str) -> bool:
        """Whether `name` is a suite or one of its executables."""
        return name in self._runs or name in self._by_app

    def explain(self, name: str) -> None:
        """Raise the fault that keeps `name` from being defined, if there may be one."""
        for suite, fault in self._faults.items():
            if name == suite or name.startswith((f"{suite}.", f"{suite}:")):
                raise fault
        if self._unread:
            raise self._unread[0]

    def select(self, entry: str) -> list[str]:
        """The workloads of `<suite>`, `<suite>.<exe>`, `<suite>:<exe>` or `<suite>:<exe>:<n>`."""
        if entry in self._runs and entry in self._by_app:
            raise WarpmillError(f"{self._by_app[entry][0].place}: {entry} is a suite's name too")
        suite, *rest = entry.split(":", 2)
        if not rest:
            runs = self._runs.get(entry) or self._by_app[entry]
        elif suite not in self._runs:
            self.explain(entry)
            raise WarpmillError(unknown("suite", suite, self._runs))
        else:
            runs = _narrowed(self._runs[suite], *rest)
        return [self.run(name).name for name in dict.fromkeys(run.name for run in runs)]

    def runs_of(self, app: str) -> list[SuiteRun]:
        if app not in self._by_app:
            raise WarpmillError(
                f"{app} is a suite; list it under workloads, or name one of its runs, such as "
                f"{self._runs[app][0].name}"
            )
        runs = self._by_app[app]
        for other in runs:
            if (other.suite, other.executable) != (runs[0].suite, runs[0].executable):
                raise WarpmillError(
                    f"{runs[0].place} and {other.place} would both be called {app}; rename one"
                )
        return runs

    def run(self, name: str) -> SuiteRun:
        app, has_arguments, folder = name.partition("@")
        all_runs = self.runs_of(app)
        runs = [run for run in all_runs if run.name == name]
        if not has_arguments:
            raise WarpmillError(f"{app} needs its argument folder, as in {all_runs[0].name}")
        if not runs:
            folders = [run.name.partition("@")[2] for run in all_runs]
            raise WarpmillError(
                f"{all_runs[0].place}: {unknown('argument folder', folder, folders)}"
            )
        return _merged(runs)

    def traces(self, run: SuiteRun) -> Path | None:
        """From the first tree that has them."""
        if TREE_SUITE in self._faults and self._config.suites.traces:
            raise self._faults[TREE_SUITE]
        return next(filter(None, (tree.find(run) for tree in self.trees)), None)

    def traced(self) -> Iterator[str]:
        """The workloads that the trees serve."""
        for runs in self._runs.values():
            for run in runs:
                with suppress(WarpmillError):
                    if self.traces(run):
                        yield run.name

    def _read_definitions(self) -> None:
        bodies: dict[str, tuple[Path, object]] = {}
        for file in self._files():
            try:
                document = read_definitions(file)
            except WarpmillError as fault:
                self._unread.append(fault)
                continue
            if not document:
                self._unread.append(WarpmillError(f"{file}: defines no suite"))
            for key, body in document.items():
                suite = str(key)
                first_file, first_body = bodies.setdefault(suite, (file, body))
                try:
                    if first_body != body:
                        raise WarpmillError(f"{file}: {suite}: {first_file} defines it differently")
                    self._runs[suite] = read_suite(first_file, suite, body)
                except WarpmillError as fault:
                    self._faults[suite] = fault
        self._runs = {suite: r for suite, r in self._runs.items() if suite not in self._faults}

    def _files(self) -> Iterator[Path]:
        yield from sorted((self._study / APPS).glob(DEFINITION_FILES))
        for text in self._config.suites.definitions:
            try:
                yield from _definition_files(self._path(text, "suites.definitions"))
            except WarpmillError as fault:
                self._unread.append(fault)

    def _path(self, text: str, key: str) -> Path:
        return self._study / expand_path(text, partial(variable, place=key))


def _definition_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    for folder in (path / _IN_A_CHECKOUT, path):
        if files := sorted(folder.glob(DEFINITION_FILES)):
            return files
    raise WarpmillError(f"suites.definitions: {path} has no {DEFINITION_FILES}")


def _narrowed(runs: list[SuiteRun], executable: str, index: str | None = None) -> list[SuiteRun]:
    own = [run for run in runs if run.executable == executable]
    if not own:
        known = {run.executable for run in runs}
        raise WarpmillError(
            f"{runs[0].file}: {runs[0].suite}: {unknown('executable', executable, known)}"
        )
    if index is None:
        return own
    if index not in map(str, range(len(own))):
        raise WarpmillError(f"{own[0].place}: no run {index}; they go from 0 to {len(own) - 1}")
    return [own[int(index)]]


def _merged(runs: list[SuiteRun]) -> SuiteRun:
    """Runs of one name. Accel-Sim's own file lists some twice; different ones are refused."""
    first = runs[0]
    for run in runs:
        if run.fault:
            raise WarpmillError(f"{run.place}: {run.fault}")
        if run.arguments.strip() != first.arguments.strip():
            raise WarpmillError(
                f"{run.place}: the arguments {first.arguments!r} and {run.arguments!r} would share "
                f"the folder {run.folder}; spell one differently"
            )
    if not _NAME.fullmatch(first.name):
        raise WarpmillError(
            f"{first.place}: {first.name!r} cannot name a workload, which starts with a letter or "
            "digit and has only those and _ . + ^ -"
        )
    return replace(first, memory_mb=max(run.memory_mb or 0 for run in runs) or None)
