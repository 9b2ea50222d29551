"""Launches in order, in as few processes as their failures allow. One launch is the least case."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

from warpmill.models.results import LaunchResult
from warpmill.simulators import TraceFile
from warpmill.simulators.accelsim.admission import STREAM, Admission, Admitted, UnsupportedError
from warpmill.simulators.accelsim.options import limits_of
from warpmill.simulators.accelsim.runs import AccelSimRun, Runner
from warpmill.simulators.accelsim.statistics import (
    LaunchStatistics,
    attribute,
    counters_of,
    per_launch,
)
from warpmill.traces import Trace
from warpmill.traces.geometry import traced_share

# What each limit counts, where it counts through a whole run.
_COUNTED = {
    "-gpgpu_max_insn": "gpu_sim_insn",
    "-gpgpu_max_cycle": "gpu_sim_cycle",
    "-gpgpu_max_cta": "gpu_tot_issued_cta",
}
_RESTART = {
    "kind": "cache start",
    "what": "sequence",
    "assumed": "cold, in a new process",
    "count": 1,
}
_NOT_RUN = LaunchResult("limit", "not run: an earlier launch reached the limit")
_SILENT = LaunchResult("crashed", "Accel-Sim ended without statistics for it")


@dataclass
class _Launch:
    admitted: Admitted | None = None
    result: LaunchResult | None = None


class Sequencer:
    def __init__(self, admission: Admission, runner: Runner) -> None:
        self._admission, self._runner, self._gpu = admission, runner, runner.gpu
        self._kinds = {name: each.kind for name, each in runner.config.statistics.items()}
        self._limits = limits_of(self._gpu.options)  # what is left of them
        self._has_run = False

    def results(self, traces: Iterable[Trace | TraceFile], scratch: Path) -> Iterator[LaunchResult]:
        numbered = enumerate(traces, 1)
        queue: deque[_Launch] = deque()
        stopped = False
        while not stopped:
            self._admit(numbered, queue, scratch)
            if not queue:
                return
            if waiting := [launch for launch in queue if launch.result is None]:
                stopped = self._run(waiting)
            while queue and (stopped or queue[0].result):
                launch = queue.popleft()
                if launch.admitted:
                    launch.admitted.file.unlink()
                yield launch.result or _NOT_RUN
        yield from (_NOT_RUN for _ in numbered)

    def _admit(
        self,
        numbered: Iterator[tuple[int, Trace | TraceFile]],
        queue: deque[_Launch],
        scratch: Path,
    ) -> None:
        """Text is large, so none is written for launches far beyond a limit on instructions."""
        room = 2 * self._limits.get("-gpgpu_max_insn", inf)
        for number, trace in numbered:
            try:
                if isinstance(trace, TraceFile):
                    admitted = self._admission.admit_native(trace, scratch / f"kernel-{number}")
                else:
                    admitted = self._admission.admit(trace, scratch / f"kernel-{number}.traceg")
            except UnsupportedError as refusal:
                message = f"on {self._gpu.name}, {refusal}"
                queue.append(_Launch(result=LaunchResult("unsupported", message)))
                continue
            queue.append(_Launch(admitted))
            if (room := room - admitted.thread_instructions) < 0:
                return

    def _run(self, launches: Sequence[_Launch]) -> bool:
        """Give a result to one launch at least. Says whether a limit has ended the sequence."""
        options = {**self._gpu.options, **{name: str(n) for name, n in self._limits.items()}}
        waiting = [(launch, launch.admitted) for launch in launches if launch.admitted]
        run = self._runner.run([admitted.file for _, admitted in waiting], options)
        streams = [admitted.kernel.extras[STREAM] for _, admitted in waiting]
        found = attribute(run.log, per_launch(run.log.blocks, self._kinds), streams)
        for place, figures in found.items():
            launch, admitted = waiting[place]
            launch.result = self._result(admitted, figures, run)
            for name in self._limits.keys() & _COUNTED.keys():
                used = int(figures.counts.get(_COUNTED[name], 0))
                self._limits[name] = max(self._limits[name] - used, 1)

        stopped = bool(found) and run.log.at_limit and self._gpu.cache_start == "sequence"
        if found and run.log.at_limit:
            launch, admitted = waiting[[*found][-1]]
            limits = [f"{name} {n}" for name, n in limits_of(self._gpu.options).items()]
            message = f"stopped at {' or '.join(limits) or 'a limit of the build'}"
            launch.result = (
                replace(launch.result, status="limit", message=message)
                if stopped and launch.result
                else self._failure(admitted, run, LaunchResult("limit", message))
            )
        elif run.failure or not found:
            for launch, admitted in [each for each in waiting if not each[0].result][:1]:
                launch.result = self._failure(admitted, run, run.failure or _SILENT)

        if self._has_run and (first := launches[0].result):
            launches[0].result = replace(first, substitutions=[*first.substitutions, _RESTART])
        self._has_run = True
        return stopped

    def _result(
        self, admitted: Admitted, figures: LaunchStatistics, run: AccelSimRun
    ) -> LaunchResult:
        traced, grid = admitted.kernel.traced_blocks, admitted.kernel.grid_blocks
        is_cut = traced < grid
        return LaunchResult(
            "cut" if is_cut else "ok",
            f"extrapolated from {traced} of {grid} blocks" if is_cut else "",
            counters_of(figures, self._gpu, 1 / traced_share(admitted.kernel)),
            admitted.substitutions,
            figures.others,
            log=str(run.log_file),
        )

    def _failure(self, admitted: Admitted, run: AccelSimRun, cause: LaunchResult) -> LaunchResult:
        return replace(
            cause,
            substitutions=admitted.substitutions,
            repeat=self._runner.keep_for_repeating(run.log_file, admitted.file),
            log=str(run.log_file),
        )
