"""What the outside simulators share: private copies of their builds, and how their runs fail."""

import os
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from warpmill._core.errors import WarpmillError
from warpmill._core.files import GrowingFile
from warpmill._core.hashes import FileHashes, hash_file, hash_value
from warpmill._core.processes import CommandFailedError, MemoryLimitError
from warpmill.models.config import Config
from warpmill.models.gpu import Gpu
from warpmill.models.results import LaunchResult, Status
from warpmill.simulators import TraceFile
from warpmill.store import Store

if TYPE_CHECKING:
    from warpmill.traces import Trace

# The files that make up a build, the program first, by the names that their copies get.
Build = dict[str, Path]

_DIGITS = 16


class OutsideSimulator(ABC):
    """It runs a copy of its build, so that a rebuild cannot change a job as it runs."""

    name: str

    def __init__(self, config: Config | None, identity: Mapping[str, str] | None = None) -> None:
        self._config = config or Config()
        self._store = Store()
        self._home = self._store.simulator_folder(self.name)
        self._identity = dict(identity) if identity else None

    def identity(self) -> dict[str, str]:
        if self._identity is None:
            build = self._installed()
            hashes = FileHashes(self._store.hashes_folder)
            build_hash = _name({name: hashes.of(path) for name, path in build.items()})
            self._identity = {"name": self.name, "build_hash": build_hash, **self._versions(build)}
        return self._identity

    def simulate(self, trace: "Trace", gpu: Gpu) -> LaunchResult:
        (result,) = self.simulate_sequence([trace], gpu)
        return result

    @abstractmethod
    def simulate_sequence(
        self, traces: Iterable["Trace | TraceFile"], gpu: Gpu
    ) -> Iterator[LaunchResult]:
        """As that of any `Simulator`, but it takes the files of its own tracer too."""

    @cached_property
    def _build(self) -> Path:
        folder = self._store.build_folder(self.name, self.identity()["build_hash"])
        if not folder.is_dir():
            _copy(self._installed(), folder)
        return folder

    @abstractmethod
    def _installed(self) -> Build: ...

    @abstractmethod
    def _versions(self, build: Build) -> dict[str, str]:
        """All else that can change a result."""


def _name(hashes: Mapping[str, str]) -> str:
    return hash_value(hashes)[:_DIGITS]


def _copy(build: Build, folder: Path) -> None:
    """`folder` bears the name that the build had when the run was planned."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch, "build")
        draft.mkdir()
        copies = {name: shutil.copy(path, draft / name) for name, path in build.items()}
        if _name({name: hash_file(Path(copy)) for name, copy in copies.items()}) != folder.name:
            program = next(iter(build.values()))
            raise WarpmillError(f"{program} was rebuilt as this run started; run it again")
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # or else another job was quicker
                raise


def is_built(program: Path) -> bool:
    return program.is_file() and program.stat().st_size > 0 and os.access(program, os.X_OK)


class LaunchClock:
    """The time limit, which starts again with each launch that the log announces."""

    def __init__(self, log: Path, seconds: float, announcement: str) -> None:
        self._log = GrowingFile(log)
        self._seconds, self._announcement = seconds, announcement.encode()
        self._since = time.monotonic()
        self.overdue_after: float | None = None  # the limit, once it has been reached

    def is_overdue(self) -> bool:
        for lines in self._log.new_lines():
            if self._announcement in lines:
                self._since = time.monotonic()
        if time.monotonic() - self._since > self._seconds:
            self.overdue_after = self._seconds
        return self.overdue_after is not None


@dataclass(kw_only=True)
class LogSigns:
    """What a simulator's log shows. Its exit status alone does not tell why it gave no result."""

    ended: bool = False
    deadlocked: bool = False
    out_of_memory: bool = False
    complaint: str = ""  # the likeliest cause of a failure


def diagnose(
    log: LogSigns, error: CommandFailedError | None, memory_mb: int, overdue_after: float | None
) -> LaunchResult:
    """Of a run that gave no result. `overdue_after` is the time limit, if it was reached."""
    if log.deadlocked:
        return LaunchResult("deadlock", log.complaint or "deadlock detected")
    status: Status = "out_of_memory"
    if overdue_after is not None:
        status, cause = "timeout", f"it passed time_limits.simulate, {overdue_after:g} s"
    elif isinstance(error, MemoryLimitError):
        cause = (
            f"it took over {memory_mb} MB; raise the app's memory or accel-sim-mem, "
            "or else simulation.memory_mb"
        )
    elif log.out_of_memory:
        cause = "the system refused it memory"
    elif error and error.was_killed:
        cause = "it was killed from outside, as happens when memory runs out"
    else:
        ending = f"it {error.cause}" if error else "it ended with status 0, but with no result"
        status, cause = "crashed", log.complaint or ending
    # If the machine or a person ended it, another try may end otherwise.
    retryable = log.out_of_memory or bool(error and error.was_ended_by_others)
    return LaunchResult(status, cause, retryable=retryable)
