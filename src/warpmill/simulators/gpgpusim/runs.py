"""One run of a stage's command, on the host or on the simulator, and whether it can be trusted."""

import gzip
import os
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from math import inf
from pathlib import Path
from tempfile import mkdtemp
from typing import IO

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.files import GrowingFile, log_lines
from warpmill._core.invocations import Invocation
from warpmill._core.processes import Command, CommandFailedError
from warpmill.models.app import FUNCTIONAL, Stage
from warpmill.models.config import TimeLimits
from warpmill.models.gpu import Gpu
from warpmill.models.results import LaunchResult
from warpmill.simulators.gpgpusim.bypass import (
    PTX_SOURCE,
    Finding,
    Setting,
    examine,
    examine_command,
    is_plain,
)
from warpmill.simulators.gpgpusim.folders import REPLACEMENT, REPLACEMENT_FILE, RunFolder
from warpmill.simulators.gpgpusim.install import SETUP, TOOLKIT, Install
from warpmill.simulators.gpgpusim.linkage import is_elf
from warpmill.simulators.gpgpusim.logs import LAUNCH, Output, read_output
from warpmill.simulators.outside import LaunchClock, diagnose

# In the folder of a run.
FILES, LOG = "files", "output.log.gz"

_FUNCTIONAL = "PTX_SIM_MODE_FUNC"
_LIBRARY_PATH = "LD_LIBRARY_PATH"


def settings_of(stage: Stage, gpu: Gpu | None) -> dict[str, str]:
    """The variables that the study sets. Those that switch the simulator are never inherited."""
    if gpu is None:
        return dict(stage.environment)
    settings = {_FUNCTIONAL: "0", PTX_SOURCE: "", **stage.environment, **gpu.environment}
    if stage.mode == FUNCTIONAL:
        settings[_FUNCTIONAL] = "1"
    if gpu.ptx:
        settings[PTX_SOURCE] = REPLACEMENT_FILE
    return settings


@dataclass(frozen=True)
class Runner:
    stage: Stage
    gpu: Gpu | None  # None on the host
    install: Install
    time_limits: TimeLimits
    memory_mb: int
    allow_partial: bool
    followed: IO[bytes]  # the stage's log

    def run(
        self,
        invocation: Invocation,
        home: Path,
        copied: Mapping[str, Path],
        linked: Mapping[str, Path],
    ) -> tuple[list[str], list[str]]:
        """Leave the run's files and log in `home`.

        Returns the bypasses that `allow_partial` let through, and those that cannot be ruled out.
        """
        home.mkdir(parents=True)
        if self.gpu is None:
            folder = RunFolder(home.absolute() / FILES)
            folder.fill(copied, linked)
            self._on_host(invocation, folder, home)
            return [], []
        with _plain_folder(home.absolute() / FILES) as path:
            folder = RunFolder(path)
            folder.fill(copied, linked)
            folder.configure(self.gpu, self.install.toolkit, Path(self.followed.name))
            return self._simulated(invocation, folder, home, self.gpu)

    def _on_host(self, invocation: Invocation, folder: RunFolder, home: Path) -> None:
        """With the simulator's toolkit, since it runs only what that CUDA version compiled."""
        search = os.pathsep.join([str(self.install.toolkit / "bin"), os.environ.get("PATH", "")])
        environment = {"PATH": search, TOOLKIT: str(self.install.toolkit), **self.stage.environment}
        command = invocation.command(folder.path, environment)
        if error := self._start(command, home, self.time_limits.build, None):
            raise WarpmillError(f"`{command}` {error.cause}; see {self.followed.name}")
        folder.tidy(self.stage.outputs, ())

    def _simulated(
        self, invocation: Invocation, folder: RunFolder, home: Path, gpu: Gpu
    ) -> tuple[list[str], list[str]]:
        settings = settings_of(self.stage, gpu) | {
            name: str(Path(file["path"]).absolute()) for name, file in gpu.environment_files.items()
        }
        if _LIBRARY_PATH in settings:
            settings[_LIBRARY_PATH] = f"{self.install.library.parent}:{settings[_LIBRARY_PATH]}"
        command = invocation.command(folder.path, {**self.install.environment, **settings})
        setting = Setting(folder.path, command.environment, self.install)
        partial = self._weighed(examine_command(invocation.arguments, setting), folder.path)

        stdout = command.stdout or home / "stdout"
        clock = LaunchClock(stdout, self.time_limits.simulate, LAUNCH)
        error = self._start(command, home, inf, clock)
        output = read_output(log_lines(home / LOG), {}, {})
        # A script may have started programs that its command does not name.
        loaded = [each for path in sorted(output.programs) for each in examine(path, setting)]
        partial += self._weighed(loaded, folder.path)
        if cause := self._failure(output, error, clock, setting, gpu):
            raise WarpmillError(
                f"{cause.rstrip('.')}. See {self.followed.name}; repeat it with "
                f"`{self._repeat(invocation, folder.path, settings)}`"
            )
        is_direct = (folder.path / invocation.arguments[0]).resolve() in output.programs
        unseen = () if is_direct else _bystanders(setting, output)
        doubts = [f"a program beside the command may bypass the simulator: {it}" for it in unseen]
        if output.unsupported:
            # It gives up on the rest of a PTX file that it cannot parse, and goes on.
            doubts.append(f"the run went on after this: {output.unsupported}")
        folder.tidy(self.stage.outputs, output.ptx_files)
        return partial, doubts

    def _weighed(self, findings: list[Finding], folder: Path) -> list[str]:
        """Raise, unless each is one that `allow_partial` lets through."""
        said = [_worded(finding, folder) for finding in findings]
        is_partial = all(each.is_partial for each in findings)
        if findings and not (self.allow_partial and is_partial):
            advice = ["Set allow_partial to simulate the other kernels"] if is_partial else []
            raise WarpmillError(". ".join([*said, *advice]))
        return said

    def _start(
        self, command: Command, home: Path, seconds: float, clock: LaunchClock | None
    ) -> CommandFailedError | None:
        stdout, stderr = command.stdout or home / "stdout", home / "stderr"
        # What a host's command redirects is its product, and no log.
        logs = [stderr] if command.stdout and not clock else [stderr, stdout]
        # They are kept apart at the source, since their half-written lines would mix.
        streams = [GrowingFile(path) for path in logs]
        command = replace(command, stdout=stdout)
        with gzip.open(home / LOG, "wb", 6) as kept:

            def pass_on(to_the_end: bool = False) -> None:
                for lines in chain.from_iterable(each.new_lines(to_the_end) for each in streams):
                    for log in (kept, self.followed):
                        log.write(lines if lines.endswith(b"\n") else lines + b"\n")
                        log.flush()

            def is_overdue() -> bool:
                pass_on()
                return bool(clock and clock.is_overdue())

            try:
                memory_mb = self.memory_mb if clock else inf
                processes.run(command, "it", stderr, seconds, is_overdue, memory_mb)
            except CommandFailedError as error:
                return error
            finally:
                pass_on(to_the_end=True)
                for name in ("stdout", "stderr"):
                    (home / name).unlink(missing_ok=True)
        return None

    def _failure(
        self,
        output: Output,
        error: CommandFailedError | None,
        clock: LaunchClock,
        setting: Setting,
        gpu: Gpu,
    ) -> str | None:
        """The exit status is the program's own, and the simulator can give up with 0."""
        if awkward := [path for path in output.programs if not is_plain(path)]:
            return f"GPGPU-Sim gives {awkward[0]} to a shell unquoted; move it to a plainer path"
        if gpu.ptx and (own := [n for n in output.ptx_files if not n.startswith(REPLACEMENT)]):
            return f"this GPGPU-Sim ignores {PTX_SOURCE}, and read {min(own)} for the replacement"
        if output.at_limit and output.log.blocks:
            return None
        waiting = (each for each in enumerate(output.launches) if not each[1].is_finished)
        unfinished = next((f"launch {at}, {launch.title[:120]}" for at, launch in waiting), "")
        if error or clock.overdue_after is not None or output.log.deadlocked:
            failure = diagnose(output.log, error, self.memory_mb, clock.overdue_after)
            if failure.status == "crashed":
                failure = _crash(output, error) or failure
            cause = f"{failure.status}: {failure.message}"
            if unfinished:
                return f"{unfinished}: {cause}"
            if not output.version and (found := list(_bystanders(setting, output))):
                return f"{cause}. {found[0]}"
            return cause
        if not output.launches:
            return f"no kernel was simulated: {_no_kernels(output, setting)}"
        if unfinished:
            advice = output.log.complaint or "call cudaDeviceSynchronize before it exits"
            return f"the program ended before {unfinished}, had its result; {advice}"
        return None

    def _repeat(self, invocation: Invocation, folder: Path, settings: Mapping[str, str]) -> str:
        words = [f"{name}={value}" for name, value in settings.items() if value]
        stdin = f" < {shlex.quote(invocation.stdin)}" if invocation.stdin else ""
        return (
            f"cd {shlex.quote(str(folder))} && "
            f"export {TOOLKIT}={shlex.quote(str(self.install.toolkit))} && "
            f"source {shlex.quote(str(self.install.root / SETUP))} && "
            f"env {shlex.join([*words, *invocation.arguments])}{stdin}"
        )


def _crash(output: Output, error: CommandFailedError | None) -> LaunchResult | None:
    if output.unsupported:
        return LaunchResult("unsupported", output.unsupported)
    if output.absent_kernels and error and (error.status or 0) < 0:
        absent = output.absent_kernels[0][:120]
        return LaunchResult("crashed", f"it {error.cause}; the PTX lacks {absent}")
    # What the program said on standard error is more to the point than any line of statistics.
    if error and "(last output" in error.cause and "GPGPU-Sim" not in output.log.complaint:
        return LaunchResult("crashed", f"it {error.cause}")
    return None


def _no_kernels(output: Output, setting: Setting) -> str:
    if found := list(_bystanders(setting, output)):
        return found[0]
    if output.version:
        return output.unsupported or output.log.complaint or "the program launched none"
    return (
        "no process loaded GPGPU-Sim, or a script hid its output; check the program with "
        "`warpmill doctor BINARY`. PyTorch and cuDNN need trace mode, and a stage that needs no "
        "GPU needs `mode: host`"
    )


def _bystanders(setting: Setting, output: Output) -> Iterator[str]:
    """The faults of the folder's binaries that the simulator never saw."""
    for path in sorted(setting.folder.rglob("*")):
        is_program = not path.is_symlink() and os.access(path, os.X_OK) and ".so" not in path.name
        if is_program and is_elf(path) and path.resolve() not in output.programs:
            with suppress(WarpmillError):  # a damaged file, which cannot have run
                yield from (_worded(each, setting.folder) for each in examine(path, setting))


def _worded(finding: Finding, folder: Path) -> str:
    return str(finding).replace(f"{folder}{os.sep}", "")


@contextmanager
def _plain_folder(target: Path) -> Iterator[Path]:
    """`target`, or a stand-in whose path a shell leaves whole. After a failure it stays there."""
    if is_plain(target):
        yield target
        return
    scratch = Path(mkdtemp(prefix="warpmill-"))
    try:
        yield scratch / FILES
        shutil.move(scratch / FILES, target)
    except BaseException as error:
        if not (isinstance(error, WarpmillError) and str(scratch) in str(error)):
            shutil.rmtree(scratch, ignore_errors=True)
        raise
    scratch.rmdir()
