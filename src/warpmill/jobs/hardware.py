"""Measuring a workload's launches on the GPU."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from warpmill._core.devices import VISIBLE
from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger, progress
from warpmill._core.plurals import plural
from warpmill._core.processes import Command, TimeLimitError
from warpmill.jobs.build import program_on_gpu
from warpmill.models.config import Hardware, Site
from warpmill.models.requests import HardwareRequest, Program
from warpmill.profiling import ncu, read_profile
from warpmill.profiling.runner import Profiling, scratch_beside
from warpmill.profiling.table import Integers
from warpmill.study.hardware.hardware_csv import Readings, write_table
from warpmill.study.hardware.launches import chosen_launches, find_launches
from warpmill.study.hardware.metrics import newer_name
from warpmill.study.hardware.profilers import ProfilerRun, asked_for, find_program, plan_runs

_MANY_RUNS = 5


def measure_hardware(
    request: HardwareRequest,
    program: Program,
    build: Path,
    launches: Path,
    hardware: Path,
    log: Path,
    site: Site,
    plan: Path | None = None,
) -> None:
    settings = Hardware(
        **dict(request.settings),
        time_limit=site.hardware_time_limit,
        spare_launches=site.spare_launches,
    )
    session = _Session(settings, site, program, build, launches, hardware, log)
    name = hardware.parent.name
    wanted = chosen_launches(settings, session.table, request.region, plan)
    metrics = session.offered(asked_for(settings))
    runs = plan_runs(settings, metrics, session.table, wanted)
    if len(runs) > _MANY_RUNS and not settings.spare_launches:
        logger.info(
            f"{name}: if the program is slow to start, hardware.spare_launches would save runs"
        )
    for repeat in range(1, settings.repeats + 1):
        logger.info(
            f"{name}: measuring {len(wanted):,} of {plural(len(session.table))} with "
            f"{settings.profiler}, repeat {repeat} of {settings.repeats}; runs of the program: "
            f"{len(runs)}"
        )
        with progress(f"measuring {name}"):
            session.repeat(runs, wanted)
    session.name_lacking([metric for metric in metrics if metric not in session.measured])
    write_table(hardware, name, session.table, session.readings)


class _Session:
    def __init__(
        self,
        settings: Hardware,
        site: Site,
        program: Program,
        build: Path,
        launches: Path,
        hardware: Path,
        log: Path,
    ) -> None:
        self.settings = settings
        self.table = read_profile(launches)
        self.readings = Readings(self.settings.profiler, self.settings.cache_state)
        self._profiler = find_program(self.settings, site.tools)
        self._program, self._build, self._hardware, self._log = program, build, hardware, log
        self._devices = (settings.device,) if settings.device else site.devices
        # ncu's metric on this GPU for each name in the table, which is the same for every GPU.
        self._sources: dict[str, str] = {}
        self.measured: set[str] = set()  # by the profiler's names

    def offered(self, metrics: list[str]) -> list[str]:
        """ncu may refuse a whole run for one name that it does not know. nvprof only warns."""
        if self.settings.profiler != "ncu":
            return metrics
        candidates = [*metrics, *map(newer_name, metrics)]
        with self._fresh_program() as (command, scratch):
            found = ncu.offered_metrics(
                self._profiler, candidates, command.environment, scratch, self._log
            )
        for name in metrics:
            for theirs in found[name] or found[newer_name(name)]:
                _, dot, suffix = theirs.partition(".")
                self._sources[name.partition(".")[0] + dot + suffix] = theirs
        self.name_lacking([n for n in metrics if not found[n] and not found[newer_name(n)]])
        return list(dict.fromkeys(self._sources.values()))

    def name_lacking(self, metrics: Sequence[str]) -> None:
        if metrics:
            logger.info(
                f"{self._hardware.parent.name}: skipped, as {self.settings.profiler} has no such "
                f"figure for this GPU: {', '.join(metrics)}"
            )

    def repeat(self, runs: Sequence[ProfilerRun], wanted: Integers) -> None:
        left, readings = self.settings.time_limit, self.readings
        taken: set[tuple[int, str]] = set()
        for run in runs:
            with self._fresh_program() as (command, scratch):
                profiling = Profiling(self._profiler, command, scratch, self._log, left)
                start = time.monotonic()
                try:
                    counted = run.measure(profiling)
                except TimeLimitError as error:
                    raise WarpmillError(
                        f"{self.settings.profiler} passed hardware.time_limit of "
                        f"{self.settings.time_limit:g} s; raise it, or ask for fewer launches or "
                        f"metrics; see {self._log}"
                    ) from error
                left -= time.monotonic() - start
            expected = self.table if run.rows is None else self.table.select(run.rows)
            ids = np.intersect1d(wanted, expected.ids)
            where = f"under {self.settings.profiler} (see {self._log})"
            rows = find_launches(expected, counted.launches, ids, where)
            readings.gpus.update(counted.gpus)
            sources = self._sources or {name: name for name in counted.values}
            for metric, theirs in sources.items():
                if theirs not in counted.values:
                    continue
                column = counted.values[theirs][rows]
                for launch, value in zip(ids.tolist(), column.tolist(), strict=True):
                    if not np.isnan(value) and (launch, metric) not in taken:
                        taken.add((launch, metric))
                        readings.values[launch][metric].append(value)
                        readings.units[metric] = counted.units[theirs]
                        self.measured.add(theirs)

    @contextmanager
    def _fresh_program(self) -> Iterator[tuple[Command, Path]]:
        """Every run is on the device that the first one had."""
        folder = self._hardware.parent / "runs" / "hardware"
        with (
            program_on_gpu(self._program, self._build, folder, self._devices) as command,
            scratch_beside(self._hardware) as scratch,
        ):
            if device := command.environment.get(VISIBLE):
                self._devices = (device,)
            yield command, scratch
