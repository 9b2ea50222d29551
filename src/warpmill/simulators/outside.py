"""What the outside simulators share: private copies of their builds, and how their runs fail."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import FileHashes, hash_file, hash_value
from warpmill._core.processes import CommandFailedError, MemoryLimitError
from warpmill.models.config import Config
from warpmill.models.results import Status
from warpmill.store import Store

_DIGITS = 16


@dataclass(frozen=True)
class Build:
    """The files that make up a build, the program first, by the names that their copies get."""

    files: dict[str, Path]

    def name(self, hashes: FileHashes) -> str:
        return hash_value({name: hashes.of(path) for name, path in self.files.items()})[:_DIGITS]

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
            build_hash = build.name(FileHashes(self._store.hashes_folder))
            self._identity = {"name": self.name, "build_hash": build_hash, **self._versions(build)}
        return self._identity

    @cached_property
    def _build(self) -> Path:
        folder = self._store.build_folder(self.name, self.identity()["build_hash"])
        if not folder.is_dir():
            self._installed().copy_to(folder)
        return folder

    @abstractmethod
    def _installed(self) -> Build: ...

    @abstractmethod
    def _versions(self, build: Build) -> dict[str, str]:
        """All else that can change a result."""


class LogSigns(Protocol):
    """What a simulator's log shows. Its exit status alone does not tell why it gave no result."""

    deadlocked: bool
    out_of_memory: bool
    complaint: str


def describe_failure(
    log: LogSigns, error: CommandFailedError | None, memory_mb: int, overdue_after: float | None
) -> tuple[Status, str]:
    """`overdue_after` is the time limit, if the simulator reached it."""
    if log.deadlocked:
        return "deadlock", log.complaint or "deadlock detected"
    if overdue_after is not None:
        return "timeout", f"it passed time_limits.simulate, {overdue_after:g} s"
    if isinstance(error, MemoryLimitError):
        return "out_of_memory", (
            f"it took over {memory_mb} MB; raise the app's memory or accel-sim-mem, "
            "or else simulation.memory_mb"
        )
    if log.out_of_memory:
        return "out_of_memory", "the system refused it memory"
    if error and error.was_killed:
        return "out_of_memory", "it was killed from outside, as happens when memory runs out"
    ending = f"it {error.cause}" if error else "it ended with status 0, but with no result"
    return "crashed", log.complaint or ending


def is_retryable(log: LogSigns, error: CommandFailedError | None) -> bool:
    """Whether the machine or a person ended it, so that another try may end otherwise."""
    return not log.deadlocked and (log.out_of_memory or bool(error and error.was_ended_by_others))
