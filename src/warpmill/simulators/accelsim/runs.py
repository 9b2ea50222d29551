"""One process of accel-sim.out, in a folder of its own.

It runs whatever files it is given. A run that ends well is kept, under the hash of all that it
read, so that new patterns or a new parser need no new simulation.
"""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.files import compress, is_whole_gzip, log_lines, move_folder
from warpmill._core.hashes import hash_file, hash_value
from warpmill.models.config import Config
from warpmill.models.gpu import Gpu
from warpmill.models.results import LaunchResult
from warpmill.simulators.accelsim.install import CONFIG, PROGRAM
from warpmill.simulators.accelsim.logs import LAUNCHING, Log, read_log, read_power_report
from warpmill.simulators.accelsim.options import format_options
from warpmill.simulators.outside import LaunchClock, diagnose

_LIST = "kernelslist.g"
_LOG, _KEPT_LOG = "output.log", "output.log.gz"
_POWER_REPORT = "accelwattch_power_report.log"
# The path of the list must have a slash.
_ARGUMENTS = ("-config", CONFIG, "-trace", f"./{_LIST}")


@dataclass(frozen=True)
class AccelSimRun:
    log: Log
    log_file: Path
    failure: LaunchResult | None = None


@dataclass(frozen=True)
class Runner:
    home: Path  # holds runs/ and failures/
    build: Path
    gpu: Gpu
    config: Config

    def run(self, kernels: Sequence[Path], options: Mapping[str, str]) -> AccelSimRun:
        hashes = {name: file["sha256"] for name, file in self.gpu.files.items()}
        key = hash_value([self.build.name, options, hashes, [*map(hash_file, kernels)]])[:24]
        kept = self.home / "runs" / key
        if not is_whole_gzip(kept / _KEPT_LOG):
            with TemporaryDirectory(prefix="running-", dir=self.home) as scratch:
                # As deep as the kept folders, so that one relative path leads to the build.
                folder = Path(scratch, key)
                self._fill(folder, kernels, options)
                log, failure = self._start(folder)
                if failure:
                    failed = self.home / "failures" / key
                    move_folder(folder, failed)
                    if not log.started and failure.status == "crashed":
                        raise WarpmillError(
                            f"Accel-Sim does not start as GPU {self.gpu.name}: {failure.message}; "
                            f"see {failed / _LOG}"
                        )
                    return AccelSimRun(log, failed / _LOG, failure)
                # What is kept is the config and whatever the simulator wrote.
                compress(folder / _LOG)
                for name in (_LIST, *self.gpu.files, *(path.name for path in kernels)):
                    (folder / name).unlink(missing_ok=True)
                if not is_whole_gzip(kept / _KEPT_LOG):
                    move_folder(folder, kept)
        return AccelSimRun(self._read(kept / _KEPT_LOG), kept / _KEPT_LOG)

    def keep_for_repeating(self, log_file: Path, kernel: Path) -> str:
        """Leave what it takes to run this one kernel again, and give the command."""
        failed = self.home / "failures" / log_file.parent.name
        with TemporaryDirectory(prefix="running-", dir=self.home) as scratch:
            folder = Path(scratch, failed.name)
            self._fill(folder, [kernel], self.gpu.options)
            (folder / kernel.name).unlink()
            shutil.copyfile(kernel, folder / kernel.name)
            shutil.copyfile(log_file, folder / log_file.name)
            move_folder(folder, failed)
        build = self._build_from(failed)
        return (
            f"cd {shlex.quote(str(failed))} && LD_LIBRARY_PATH={build}:$LD_LIBRARY_PATH "
            + shlex.join([f"{build}/{PROGRAM}", *_ARGUMENTS])
        )

    def _fill(self, folder: Path, kernels: Sequence[Path], options: Mapping[str, str]) -> None:
        folder.mkdir()
        write_config(folder, options, self.gpu)
        # Accel-Sim gives these names to a shell unquoted, so they are links beside the list.
        (folder / _LIST).write_text("".join(f"{path.name}\n" for path in kernels))
        for path in kernels:
            (folder / path.name).symlink_to(path.resolve())

    def _build_from(self, folder: Path) -> str:
        """Relative, because LD_LIBRARY_PATH has no way to quote a colon in the study's path."""
        return os.path.relpath(self.build, folder)

    def _start(self, folder: Path) -> tuple[Log, LaunchResult | None]:
        build = self._build_from(folder)
        search = os.pathsep.join(filter(None, [build, os.environ.get("LD_LIBRARY_PATH")]))
        command = processes.Command(
            [f"{build}/{PROGRAM}", *_ARGUMENTS], folder, {"LD_LIBRARY_PATH": search}
        )
        clock = LaunchClock(folder / _LOG, self.config.time_limits.simulate, LAUNCHING)
        memory_mb, error = self.config.simulation.memory_mb, None
        try:
            processes.run(command, PROGRAM, folder / _LOG, inf, clock.is_overdue, memory_mb)
        except processes.CommandFailedError as failed:
            error = failed
        log = self._read(folder / _LOG)
        if log.ended and log.blocks:
            return log, None
        return log, diagnose(log, error, memory_mb, clock.overdue_after)

    def _read(self, log_file: Path) -> Log:
        patterns = {name: each.pattern for name, each in self.config.statistics.items()}
        return with_power(read_log(log_lines(log_file), patterns), log_file.parent)


def write_config(folder: Path, options: Mapping[str, str], gpu: Gpu) -> None:
    """GPGPU-Sim, alone or within Accel-Sim, opens these files in its working folder."""
    (folder / CONFIG).write_text(format_options(options), encoding="utf-8")
    for name, file in gpu.files.items():
        check_unchanged(file, Path(shutil.copyfile(file["path"], folder / name)))


def check_unchanged(file: Mapping[str, str], copy: Path | None = None) -> None:
    """One of a GPU's files must be as it was when the run was planned."""
    if hash_file(copy or Path(file["path"])) != file["sha256"]:
        raise WarpmillError(f"{file['path']} changed during this run; run it again")


def with_power(log: Log, folder: Path) -> Log:
    if (report := folder / _POWER_REPORT).is_file():
        for block, power in zip(log.blocks, read_power_report(log_lines(report)), strict=False):
            block.statistics |= {name: float(value) for name, value in power.items()}
    return log
