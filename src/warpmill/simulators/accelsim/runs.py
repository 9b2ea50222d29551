"""One process of accel-sim.out, in a folder of its own.

It runs whatever files it is given. A run that ends well is kept, under the hash of all that it
read, so that new patterns or a new parser need no new simulation.
"""

import os
import shlex
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.files import GrowingFile, compress, is_whole_gzip, log_lines, move_folder
from warpmill._core.hashes import hash_file, hash_value
from warpmill.models.results import Status
from warpmill.simulators.accelsim.install import CONFIG, PROGRAM
from warpmill.simulators.accelsim.logs import LAUNCHING, Log, read_log, read_power_report
from warpmill.simulators.accelsim.options import format_options
from warpmill.simulators.outside import describe_failure, is_retryable

if TYPE_CHECKING:
    from warpmill.models.gpu import Gpu

_LIST = "kernelslist.g"
_LOG, _KEPT_LOG = "output.log", "output.log.gz"
_POWER_REPORT = "accelwattch_power_report.log"
# The path of the list must have a slash.
_ARGUMENTS = ("-config", CONFIG, "-trace", f"./{_LIST}")


@dataclass(frozen=True)
class AccelSimRun:
    log: Log
    log_file: Path
    failure: Status | None = None
    cause: str = ""
    retryable: bool = False


@dataclass(frozen=True)
class Runner:
    home: Path  # holds runs/ and failures/
    build: Path
    gpu: "Gpu"
    patterns: Mapping[str, str]
    seconds: float  # for each launch
    memory_mb: int

    def run(self, kernels: Sequence[Path], options: Mapping[str, str]) -> AccelSimRun:
        hashes = {name: file["sha256"] for name, file in self.gpu.files.items()}
        key = hash_value([self.build.name, options, hashes, [*map(hash_file, kernels)]])[:24]
        kept = self.home / "runs" / key
        if not is_whole_gzip(kept / _KEPT_LOG):
            with TemporaryDirectory(prefix="running-", dir=self.home) as scratch:
                # As deep as the kept folders, so that one relative path leads to the build.
                folder = Path(scratch, key)
                self._fill(folder, kernels, options)
                run = self._start(folder)
                if run.failure:
                    failed = self.home / "failures" / key
                    move_folder(folder, failed)
                    if not run.log.started and run.failure == "crashed":
                        raise WarpmillError(
                            f"Accel-Sim does not start as GPU {self.gpu.name}: {run.cause}; "
                            f"see {failed / _LOG}"
                        )
                    return replace(run, log_file=failed / _LOG)
                _tidy(folder, [_LIST, *self.gpu.files, *(path.name for path in kernels)])
                if not is_whole_gzip(kept / _KEPT_LOG):
                    move_folder(folder, kept)
        log = read_log(log_lines(kept / _KEPT_LOG), self.patterns)
        return AccelSimRun(with_power(log, kept), kept / _KEPT_LOG)

    def keep_for_repeating(self, run: AccelSimRun, kernel: Path, options: Mapping[str, str]) -> str:
        """Leave what it takes to run this one kernel again, and give the command."""
        failed = self.home / "failures" / run.log_file.parent.name
        with TemporaryDirectory(prefix="running-", dir=self.home) as scratch:
            folder = Path(scratch, failed.name)
            self._fill(folder, [kernel], options)
            (folder / kernel.name).unlink()
            shutil.copyfile(kernel, folder / kernel.name)
            shutil.copyfile(run.log_file, folder / run.log_file.name)
            move_folder(folder, failed)
        build = self._build_from(failed)
        return (
            f"cd {shlex.quote(str(failed))} && LD_LIBRARY_PATH={build}:$LD_LIBRARY_PATH "
            + shlex.join([f"{build}/{PROGRAM}", *_ARGUMENTS])
        )

    def _fill(self, folder: Path, kernels: Sequence[Path], options: Mapping[str, str]) -> None:
        folder.mkdir()
        (folder / CONFIG).write_text(format_options(options), encoding="utf-8")
        # Accel-Sim gives these names to a shell unquoted, so they are links beside the list.
        (folder / _LIST).write_text("".join(f"{path.name}\n" for path in kernels))
        for path in kernels:
            (folder / path.name).symlink_to(path.resolve())
        for name, file in self.gpu.files.items():
            if hash_file(Path(shutil.copyfile(file["path"], folder / name))) != file["sha256"]:
                raise WarpmillError(f"{file['path']} changed during this run; run it again")

    def _build_from(self, folder: Path) -> str:
        """Relative, because LD_LIBRARY_PATH has no way to quote a colon in the study's path."""
        return os.path.relpath(self.build, folder)

    def _start(self, folder: Path) -> AccelSimRun:
        build = self._build_from(folder)
        search = os.pathsep.join(filter(None, [build, os.environ.get("LD_LIBRARY_PATH")]))
        command = processes.Command(
            [f"{build}/{PROGRAM}", *_ARGUMENTS], folder, {"LD_LIBRARY_PATH": search}
        )
        clock, error = LaunchClock(folder / _LOG, self.seconds), None
        try:
            processes.run(command, PROGRAM, folder / _LOG, inf, clock.is_overdue, self.memory_mb)
        except processes.CommandFailedError as failed:
            error = failed
        log = with_power(read_log(log_lines(folder / _LOG), self.patterns), folder)
        if log.ended and log.blocks:
            return AccelSimRun(log, folder / _LOG)
        failure, cause = diagnosis(log, error, clock, self.memory_mb)
        return AccelSimRun(log, folder / _LOG, failure, cause, is_retryable(log, error))


class LaunchClock:
    """The time limit, which starts again with each launch that the log announces."""

    def __init__(self, log: Path, seconds: float, announcement: str = LAUNCHING) -> None:
        self._log = GrowingFile(log)
        self.seconds, self._announcement = seconds, announcement.encode()
        self._since = time.monotonic()
        self.ran_out = False

    def is_overdue(self) -> bool:
        for lines in self._log.new_lines():
            if self._announcement in lines:
                self._since = time.monotonic()
        self.ran_out = time.monotonic() - self._since > self.seconds
        return self.ran_out


def diagnosis(
    log: Log, error: processes.CommandFailedError | None, clock: LaunchClock, memory_mb: int
) -> tuple[Status, str]:
    return describe_failure(log, error, memory_mb, clock.seconds if clock.ran_out else None)


def with_power(log: Log, folder: Path) -> Log:
    if (report := folder / _POWER_REPORT).is_file():
        for block, power in zip(log.blocks, read_power_report(log_lines(report)), strict=False):
            block.statistics |= {name: float(value) for name, value in power.items()}
    return log


def _tidy(folder: Path, inputs: Sequence[str]) -> None:
    """Leave the config and whatever the simulator wrote."""
    compress(folder / _LOG)
    for name in inputs:
        (folder / name).unlink(missing_ok=True)
