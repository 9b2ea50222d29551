"""Running a program under another simulator's tracer, until the wanted launches are spooled.

These tracers choose launches by number, and each counts in its own way. The first run takes the
numbers that the profile suggests, and goes to the end. The table that the tracer writes meanwhile
then says which launch is which, and further runs trace any that were numbered otherwise.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger
from warpmill._core.processes import CommandFailedError
from warpmill.profiling.table import LaunchTable
from warpmill.tracing.capture import NOT_LOADED, Outcome, announce, check_profile
from warpmill.tracing.external import ExternalTracer, Pass, Seen
from warpmill.tracing.external.matching import Reconciler, among
from warpmill.tracing.injection import ProgramRuns, under_tool
from warpmill.tracing.spool import expected_raw_bytes

_PROGRESS_SECONDS = 10
# A list of more might not fit in one environment variable.
_MOST_LISTED = 5000
# A tracer that takes one interval traces all that lies between two wanted launches. Where that
# took longer than this on the GPU, starting the program again is the cheaper way.
_LONGEST_GAP_NS = 100_000
_NO_LAUNCH = 2**31 - 1
_SURVEY = "survey"


@dataclass(frozen=True)
class Capture:
    tracer: ExternalTracer
    program: ProgramRuns
    spool: Path  # gets a folder for each launch, named by its id
    output: Path  # the tracer's own, which stays if something went wrong in it
    log: Path
    time_limit: float
    cuda: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)  # the app's own
    check_disk: bool = True

    def trace(self, table: LaunchTable, ids: Sequence[int]) -> Outcome:
        """Trace these launches of the whole profile `table`. Whatever finishes is kept."""
        self._refuse_unfit(table)
        self.spool.mkdir(parents=True, exist_ok=True)
        size = expected_raw_bytes(table, ids, sys.maxsize) * self.tracer.bulk
        announce(len(ids), size, self.spool, self.check_disk, "sampling.reserve")
        self._survey(table, ids)
        profile, outcome = Reconciler(table, self.tracer), Outcome()
        expected = next(self._batches(profile, profile.expected_numbers(ids)), {})
        numbers = None if len(ids) == len(table) else [*expected.values()] or [_NO_LAUNCH]
        seen, failure = self._run(numbers, outcome)

        visible = profile.visible(seen)
        pairs = among(visible, seen)
        outcome.first_difference = profile.first_difference(seen, pairs)
        outcome.unseen = [i for i in np.flatnonzero(~profile.counted).tolist() if i not in pairs]
        self._keep(ids, pairs, outcome, failure)

        left = {i: pairs[i].number for i in self._left(ids, outcome) if i in pairs}
        for batch in self._batches(profile, left):
            if not failure:
                again, failure = self._run([*batch.values()], outcome)
                self._keep(batch, among(visible, again), outcome, failure)

        is_faulty = bool(outcome.missing or failure or not seen)
        for launch in self._left(ids, outcome):
            if launch not in pairs and (unseen := profile.why_unseen(launch)):
                cause = unseen
            elif failure:
                cause = f"the program {failure}"
            elif not seen:
                cause = f"{self.tracer.title} {NOT_LOADED}"
            elif launch in pairs:
                cause = "the program's launches change in order from run to run"
            else:
                cause = f"the traced run has no such launch: {outcome.first_difference}"
            outcome.missing[launch] = cause
        if not (is_faulty and outcome.missing):
            shutil.rmtree(self.output)
        return outcome

    def fault(self, table: LaunchTable) -> str | None:
        """Trace the whole program, and say if it failed or the tracer saw nothing of it."""
        self._survey(table, table.ids.tolist())
        seen, failure = self._run(None, Outcome())
        if failure:
            return f"the program {failure}"
        return None if seen else f"{self.tracer.title} saw no kernel launch"

    def _refuse_unfit(self, table: LaunchTable) -> None:
        check_profile(table)
        for what, column in (("processes", table.process), ("GPUs", table.device)):
            if (count := len(np.unique(column))) > 1:
                raise WarpmillError(
                    f"the program launches kernels in {count} {what}, whose traces "
                    f"{self.tracer.title} would mix up; run it in one, or use warpmill's tracer"
                )

    def _left(self, ids: Sequence[int], outcome: Outcome) -> list[int]:
        return [i for i in ids if i not in outcome.missing and not (self.spool / str(i)).is_dir()]

    def _batches(self, profile: Reconciler, numbers: Mapping[int, int]) -> Iterator[dict[int, int]]:
        """The launches of each run, with their numbers."""
        elapsed = np.concatenate([[0], np.cumsum(profile.table.duration_ns * profile.counted)])
        batch: dict[int, int] = {}
        for launch in sorted(numbers):
            gap = elapsed[launch] - elapsed[next(reversed(batch)) + 1] if batch else 0
            if len(batch) == _MOST_LISTED if self.tracer.takes_lists else gap > _LONGEST_GAP_NS:
                yield batch
                batch = {}
            batch[launch] = numbers[launch]
        if batch:
            yield batch

    def _survey(self, table: LaunchTable, ids: Sequence[int]) -> None:
        shutil.rmtree(self.output, ignore_errors=True)
        assert table.mangled_name
        names = {table.mangled_name[launch] for launch in ids}
        with _plain_path_to(self.output / _SURVEY) as plain:
            for each in self.tracer.surveys(names, {**os.environ, **self.environment}, plain):
                self._execute(each, f"the program under {each.library.name}")

    def _run(
        self, numbers: Sequence[int] | None, outcome: Outcome
    ) -> tuple[list[Seen], str | None]:
        """What the tracer saw, and how the program failed if it did."""
        outcome.runs += 1
        output = self.output / f"run-{outcome.runs}"
        shutil.copytree(self.output / _SURVEY, output)
        try:
            with _plain_path_to(output) as plain:
                settings = self.tracer.settings(numbers, plain)
                traced = Pass(self.tracer.library, settings)
                self._execute(traced, "the program", self._watcher(output))
        except CommandFailedError as error:
            seen = self.tracer.seen(output)
            last = f"after launching {seen[-1].signature}" if seen else "before its first launch"
            return seen, f"{error.cause} {last}"
        return self.tracer.seen(output), None

    def _execute(self, tool: Pass, what: str, watch: Callable[[], bool] | None = None) -> None:
        processes.allow_many_open_files()
        with under_tool(self.program, tool.library, self.cuda) as run, run() as command:
            traced = replace(command, environment={**command.environment, **tool.settings})
            processes.run(traced, what, self.log, self.time_limit, watch)

    def _watcher(self, output: Path) -> Callable[[], bool]:
        reported_at = time.monotonic()

        def watch() -> bool:
            nonlocal reported_at
            if time.monotonic() - reported_at > _PROGRESS_SECONDS:
                seen = self.tracer.seen(output)
                traced = [launch for launch in seen[:-1] if launch.ended and launch.output.exists()]
                if traced:
                    self.tracer.check_early(traced[0])
                logger.info(
                    f"{self.tracer.title} is at launch {len(seen):,}; {len(traced):,} are traced"
                )
                reported_at = time.monotonic()
            return False

        return watch

    def _keep(
        self, ids: Iterable[int], found: Mapping[int, Seen], outcome: Outcome, failure: str | None
    ) -> None:
        for launch in (i for i in ids if i in found and found[i].output.exists()):
            with tempfile.TemporaryDirectory(prefix=".", dir=self.spool) as scratch:
                draft = Path(scratch, "launch")
                draft.mkdir()
                try:
                    self.tracer.keep(found[launch], draft)
                except WarpmillError as error:
                    because = f", as the program {failure}" if failure else ""
                    outcome.missing[launch] = f"{error}{because}"
                else:
                    draft.rename(self.spool / str(launch))


@contextmanager
def _plain_path_to(folder: Path) -> Iterator[Path]:
    """The tracers give their paths to a shell unquoted. This link is in a temporary folder."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="warpmill-") as scratch:
        link = Path(scratch, "output")
        link.symlink_to(folder.absolute())
        yield link
