"""Running a program under the tracer, as often as it takes to get the wanted launches."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from pathlib import Path

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger
from warpmill._core.plurals import plural
from warpmill.profiling.compiler_caches import cached_files
from warpmill.profiling.signatures import ABSENT, Signature
from warpmill.profiling.table import LaunchTable, predecessors
from warpmill.traces.kernel import Cut
from warpmill.tracing.cuts import better_cut, choose_cut
from warpmill.tracing.injection import ProgramRuns, under_tool
from warpmill.tracing.journal import Event, Journal
from warpmill.tracing.matching import Profile, any_shape
from warpmill.tracing.packing import has_records
from warpmill.tracing.spool import Spool, expected_peak_bytes
from warpmill.tracing.traced_run import TracedRun, Tracer
from warpmill.tracing.tracer_plan import tracer_plan
from warpmill.tracing.watchdog import Culprit, Watchdog

_MOST_RUNS = 8
_UNPROFILED_SHARE = 0.01  # of the launches
NOT_LOADED = (
    "saw no kernel launch. Either the program launched none this time, it clears "
    "CUDA_INJECTION64_PATH, or its NVBit release does not support the driver"
)


@dataclass
class Outcome:
    missing: dict[int, str] = field(default_factory=dict)  # launch id: why it has no trace
    # Of those, the ones whose kernel cannot be traced, and the ones that whole runs did not make.
    untraceable: set[int] = field(default_factory=set)
    absent: set[int] = field(default_factory=set)
    # Where the launch order first differed from the profile's, if it did.
    first_difference: str | None = None
    unprofiled: str | None = None  # what the traced run has beyond the profile
    caveats: list[str] = field(default_factory=list)
    # Of another simulator's tracer: the launches that it passed over, wanted or not, and its runs.
    unseen: list[int] = field(default_factory=list)
    runs: int = 0


def capture(
    tracer: Tracer,
    program: ProgramRuns,
    table: LaunchTable,
    ids: Sequence[int],
    spool: Spool,
    log: Path,
) -> Outcome:
    """Trace these launches of the whole profile `table`. Whatever finishes is kept."""
    check_profile(table)
    spool.folder.mkdir(parents=True, exist_ok=True)
    if not tracer.count_only:
        expected = expected_peak_bytes(table, ids, tracer.block_limit)
        settings = "tracing.block_limit or sampling.reserve"
        announce(len(ids), expected, spool.folder, tracer.check_disk, settings)
    with under_tool(program, tracer.library, tracer.cuda) as traced:
        return _Capture(tracer, traced, table, spool, log).trace(ids)


class _Capture:
    def __init__(
        self,
        tracer: Tracer,
        program: ProgramRuns,
        table: LaunchTable,
        spool: Spool,
        log: Path,
    ) -> None:
        self._tracer, self._program = tracer, program
        self._table, self._spool, self._log = table, spool, log
        self._profile, self._outcome = Profile(table), Outcome()
        self._left_alone: dict[Signature, str] = {}  # and why
        self._unlogged: set[str] = set()
        self._suspects: set[Culprit] = set()
        self._stand_ins: dict[int, int] = {}
        self._present = np.ones(len(table), bool)  # in every whole run so far
        self._has_warmed = False

    def trace(self, ids: Sequence[int]) -> Outcome:
        outcome, random = self._outcome, np.random.default_rng(list(ids))
        wanted: dict[int, Cut | None] = dict.fromkeys(ids)
        for _ in range(_MOST_RUNS):
            varying, run = self._profile.varying, self._run(wanted)
            left = [launch for launch in wanted if launch not in self._spool]
            absent = [launch for launch in left if launch in outcome.absent]
            drawn = self._profile.stand_ins(absent, self._present, random)
            self._stand_ins |= drawn
            if run.culprits:
                self._leave_alone(run.culprits)
            elif run.failure or not (drawn or (left and varying != self._profile.varying)):
                break
            else:
                logger.info("the run lacked some of the planned launches; tracing it again")
            wanted = dict.fromkeys(left)
        if heavy := self._better_cuts(ids):
            logger.info(f"unequal blocks in {plural(len(heavy))}; tracing the heavy ones")
            self._run(heavy)  # Whatever this run misses keeps its first trace.
        for launch in ids:
            if launch in self._spool:
                outcome.missing.pop(launch, None)
            # If the program fails without that kernel too, it was not the kernel's doing.
            elif run.is_whole and (cause := self._why_left_alone(launch)):
                outcome.missing[launch] = f"{self._table.name[launch]} ran untraced: {cause}"
                outcome.untraceable.add(launch)
        outcome.absent &= outcome.missing.keys() - outcome.untraceable
        outcome.caveats = self._caveats()
        return outcome

    def _run(self, wanted: Mapping[int, Cut | None]) -> TracedRun:
        """`wanted` has the cut of each launch that is not to get the usual one."""
        tracer, profile = self._tracer, self._profile
        wanted = {i: cut for i, cut in wanted.items() if not self._why_left_alone(i)}
        cuts = {
            self._source(i): cut or self._usual_cut(profile.identify(i).signature)
            for i, cut in wanted.items()
        }
        earlier = self._to_remember(list(cuts))
        plan = tracer_plan(profile, cuts, earlier, tracer.block_limit)
        with (
            self._program() as command,
            tempfile.TemporaryDirectory(prefix="run-", dir=self._spool.folder) as folder,
        ):
            watchdog = Watchdog(self._table, [*cuts, *earlier])
            run = TracedRun(Path(folder).absolute(), watchdog, len(cuts))
            cached, is_void = cached_files(command), False
            try:
                run.execute(tracer, command, plan, self._log)
                # If the profile's caches were lost, trials have passed for the planned launches.
                if run.is_whole and not self._has_warmed and cached_files(command) - cached:
                    self._has_warmed = is_void = True
                elif run.is_whole and not any(wanted.values()):
                    self._profile = profile.following(run.journals())
            finally:
                if not is_void:
                    self._collect(run, wanted)
        return self._run(wanted) if is_void else run

    def _collect(self, run: TracedRun, wanted: Mapping[int, Cut | None]) -> None:
        profile, outcome, journals = self._profile, self._outcome, run.journals()
        pairs, is_whole = profile.pair(journals), run.is_whole
        ordinals = profile.ordinals(pairs)
        differences = [
            profile.first_difference(process, pairs.get(process), is_whole)
            for process in range(profile.processes)
        ]
        outcome.first_difference = outcome.first_difference or next(filter(None, differences), None)
        if is_whole:
            self._present &= ordinals != ABSENT
            # A pool may also share the same work out among more of its workers.
            more = sum(len(each.launches()) for each in journals) - len(self._table)
            if len(journals) > len(pairs) and more > _UNPROFILED_SHARE * len(self._table):
                outcome.unprofiled = (
                    f"the profile lacks {len(journals) - len(pairs):,} of the processes that "
                    f"launch kernels, with about {plural(more)}"
                )
        holders: dict[int, int] = {}
        for launch, cut in wanted.items():
            source, process = self._source(launch), int(self._table.process[launch])
            journal: Journal | None = pairs.get(process)
            event = journal and journal.events.get(int(ordinals[source]))
            outcome.absent.discard(launch)
            if source in holders:
                self._spool.copy(holders[source], launch)
            elif journal and event and _is_traced(journal, event):
                cut = (cut or self._usual_cut(event.signature)) if event.is_cut else None
                self._spool.add(launch, journal, event, cut)
                holders[source] = launch
            elif event and event.state != "started":
                cause = "NVBit recorded nothing" if event.state == "finished" else event.details[0]
                outcome.missing[launch] = f"{cause} in {event.signature}"
                # As if the run had lacked it: other launches of the same kernel do get records.
                if is_whole and event.state == "finished":
                    outcome.absent.add(launch)
                    self._present[source] = False
            elif run.failure:
                outcome.missing[launch] = f"the program {run.failure}"
            elif not pairs:
                outcome.missing[launch] = f"the tracer {NOT_LOADED}"
            else:
                difference = differences[process] or "its grids differ from run to run"
                outcome.missing[launch] = f"the traced run has no such launch: {difference}"
                if is_whole and ordinals[source] == ABSENT:
                    outcome.absent.add(launch)

    def _to_remember(self, traced: Sequence[int]) -> list[int]:
        if self._tracer.count_only or not self._tracer.remembers:
            return []
        return [
            launch
            for launch in predecessors(self._table, traced).tolist()
            if self._profile.identify(launch).signature.name not in self._unlogged
            and not self._why_left_alone(launch)
        ]

    def _source(self, launch: int) -> int:
        return self._stand_ins.get(launch, launch)

    def _usual_cut(self, signature: Signature) -> Cut | None:
        return choose_cut(prod(signature.grid), self._tracer.block_limit)

    def _better_cuts(self, ids: Sequence[int]) -> dict[int, Cut | None]:
        """Not for grids that vary, whose heavy blocks would be others in the next run."""
        kernels = {i: self._spool.read(i)[0] for i in ids if i in self._spool}
        return {
            launch: better
            for launch, kernel in kernels.items()
            if kernel.cut and kernel.name not in self._profile.varying
            if (better := better_cut(kernel.cut, kernel.grid_blocks, self._tracer.block_limit))
        }

    def _leave_alone(self, culprits: Sequence[Culprit]) -> None:
        # When one process dies, its parent may end the others at innocent kernels.
        sure = set(culprits) if len(set(culprits)) == 1 else self._suspects & set(culprits)
        self._suspects |= set(culprits)
        for signature, cause, can_be_traced in sure:
            what = "logging the memory of" if can_be_traced else "tracing"
            logger.info(f"running again without {what} {signature.name}: {cause}")
            if can_be_traced:
                self._unlogged.add(signature.name)
            else:
                self._left_alone[signature] = cause

    def _why_left_alone(self, launch: int) -> str | None:
        if not self._left_alone:
            return None
        own = self._profile.identify(launch).signature
        for signature, cause in self._left_alone.items():
            if signature == any_shape(own.name) or self._profile.loosened(signature) == own:
                return cause
        return None

    def _caveats(self) -> list[str]:
        replaced = sum(launch in self._spool for launch in self._stand_ins)
        caveats = {
            f"the grids of {len(self._profile.varying):,} of the kernels change from run to run, "
            "so their results are those of the traced run": self._profile.varying,
            f"the traced run lacked {replaced:,} of the planned launches; each was replaced by a "
            "draw from those of the same kernel and duration": replaced,
        }
        return [caveat for caveat, applies in caveats.items() if applies]


def _is_traced(journal: Journal, event: Event) -> bool:
    return event.state == "finished" and has_records(journal.launch_folder(event))


def report_gap(
    missing: Mapping[int, str], share: float, log: Path, tolerated: bool = False
) -> None:
    """Raise if any launch has no trace; or only say so, if that is `tolerated`.

    `share` is of the time that these launches stand for, which in a sample is far above their own.
    """
    if not missing:
        return
    first = min(missing)
    count = plural(len(missing), "launch has", "launches have")
    gap = f"{count} no trace ({share:.2%} of GPU time). Launch {first}: {missing[first]}; see {log}"
    if not tolerated:
        raise WarpmillError(gap)
    logger.info(gap)


def check_profile(table: LaunchTable) -> None:
    if table.mangled_name is None:
        raise WarpmillError("tracing needs a profile with mangled names: use the .nsys-rep file")


def announce(launches: int, expected: float, folder: Path, check_disk: bool, settings: str) -> None:
    """`expected` is the most bytes on disk, which the `settings` that are named can lower."""
    free = shutil.disk_usage(folder).free
    if check_disk and expected > free:
        raise WarpmillError(
            f"{folder}: tracing {plural(launches)} should take about {_size(expected)}, and "
            f"{_size(free)} is free; make room, lower {settings}, "
            "or set tracing.check_disk to false"
        )
    logger.info(f"tracing {plural(launches)}: about {_size(expected)} on disk, {_size(free)} free")


def _size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
