"""Running a program under the tracer, until the wanted launches are in the spool."""

import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from math import prod
from pathlib import Path

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger
from warpmill._core.processes import Command, CommandFailedError
from warpmill.profiling.signatures import Signature
from warpmill.profiling.table import LaunchTable, predecessors
from warpmill.traces.kernel import Cut, joined
from warpmill.tracing.cuts import better_cut, choose_cut
from warpmill.tracing.injection import injection
from warpmill.tracing.journal import Event, Journal
from warpmill.tracing.matching import Identity, Profile
from warpmill.tracing.packing import Packer, packing
from warpmill.tracing.spool import Spool, expected_peak_bytes

_PROGRESS_SECONDS = 10
_NOT_LOADED = (
    "the tracer saw no kernel launch. Either the program launched none this time, it clears "
    "CUDA_INJECTION64_PATH, or this NVBit release does not support the driver"
)


@dataclass(frozen=True)
class Tracer:
    library: Path
    block_limit: int
    time_limit: float
    cuda: str | None = None  # the toolkit's folder, if it is configured
    check_disk: bool = True
    count_only: bool = False  # how often each segment ran, in place of the records
    remembers: bool = True  # the memory that the launches before each traced one touch


@dataclass(frozen=True)
class Outcome:
    missing: dict[int, str] = field(default_factory=dict)  # launch id: why it has no trace
    # Where the launch order first differed from the profile's, if it did.
    first_difference: str | None = None


def capture(
    tracer: Tracer,
    command: Command,
    table: LaunchTable,
    ids: Sequence[int],
    spool: Spool,
    log: Path,
) -> Outcome:
    """Trace these launches of the whole profile `table`. Whatever finishes is kept."""
    if table.mangled_name is None:
        raise WarpmillError("tracing needs a profile with mangled names: use the .nsys-rep file")
    spool.folder.mkdir(parents=True, exist_ok=True)
    if not tracer.count_only:
        _announce(tracer, table, ids, spool.folder)
    profile = Profile(table)
    blocks = {launch: prod(profile.identify(launch).signature.grid) for launch in ids}
    cuts = {launch: choose_cut(count, tracer.block_limit) for launch, count in blocks.items()}
    outcome = _trace(tracer, command, profile, cuts, spool, log)
    counted = {i: spool.read(i)[0].cut for i, cut in cuts.items() if cut and i in spool}
    better = {
        launch: choice
        for launch, cut in counted.items()
        if cut and (choice := better_cut(cut, blocks[launch], tracer.block_limit))
    }
    if better and not tracer.count_only:
        logger.info(
            f"{len(better)} of the launches have blocks of unequal work; tracing their heavy ones"
        )
        # Whatever this run misses keeps its first trace.
        _trace(tracer, command, profile, better, spool, log)
    return outcome


def _trace(
    tracer: Tracer,
    command: Command,
    profile: Profile,
    cuts: Mapping[int, Cut | None],
    spool: Spool,
    log: Path,
) -> Outcome:
    wanted = {launch: profile.identify(launch) for launch in cuts}
    with tempfile.TemporaryDirectory(prefix="run-", dir=spool.folder) as folder:
        run = _Run(Path(folder).absolute(), profile, wanted)
        remembers = tracer.remembers and not tracer.count_only
        failure = None
        try:
            run.execute(tracer, command, write_tracer_plan(profile, cuts, remembers), log)
        except CommandFailedError as error:
            failure = error.cause + run.last_kernel()
        finally:
            pairs = profile.pair(run.journals())
            for launch, identity in wanted.items():
                event = _event_of(pairs.get(identity.process), identity)
                if event and event.state == "finished":
                    spool.add(launch, pairs[identity.process], event, cuts[launch])
        return _explain(run, pairs, spool, failure)


def describe_gap(table: LaunchTable, missing: dict[int, str]) -> str:
    """One line on the launches that have no trace."""
    first = min(missing)
    share = table.duration_ns[table.rows_of(list(missing))].sum() / max(table.total_ns, 1)
    count = "1 launch has" if len(missing) == 1 else f"{len(missing)} launches have"
    return f"{count} no trace ({share:.2%} of GPU time). Launch {first}: {missing[first]}"


def report_gap(
    table: LaunchTable, missing: dict[int, str], log: Path, tolerated: bool = False
) -> None:
    """Raise if any launch has no trace; or only say so, if that is `tolerated`."""
    if not missing:
        return
    gap = f"{describe_gap(table, missing)}; see {log}"
    if not tolerated:
        raise WarpmillError(gap)
    logger.info(gap)


class _Run:
    """One execution of the program, and its progress."""

    def __init__(self, folder: Path, profile: Profile, wanted: dict[int, Identity]) -> None:
        self.folder = folder
        self.profile = profile
        self.wanted = wanted
        self._journals: dict[int, Journal] = {}
        self._reported_at = time.monotonic()

    def execute(self, tracer: Tracer, command: Command, orders: str, log: Path) -> None:
        plan = self.folder / "plan"
        plan.write_text(orders, encoding="utf-8")
        with tempfile.TemporaryDirectory(prefix="warpmill-") as scratch:
            environment = {
                **command.environment,
                **injection(command, tracer.library, Path(scratch), tracer.cuda),
                "WARPMILL_TRACE_FOLDER": str(self.folder),
                "WARPMILL_TRACE_PLAN": str(plan),
                **({"WARPMILL_COUNT_ONLY": "1"} if tracer.count_only else {}),
            }
            traced = replace(command, environment=environment)
            with packing(self.folder) as packer:
                poll = partial(self._report_progress, packer)
                processes.run(traced, "the program", log, tracer.time_limit, poll)

    def journals(self) -> list[Journal]:
        for folder in self.folder.iterdir():
            if folder.name.isdigit():
                self._journals.setdefault(int(folder.name), Journal(folder)).update()
        return [self._journals[pid] for pid in sorted(self._journals)]

    def last_kernel(self) -> str:
        journals = self.journals()
        for journal in journals:
            for event in journal.events.values():
                if event.state == "started":
                    return f" while tracing {event.signature}"
        for journal in journals:
            if len(launches := journal.launches()):
                return f" after launching {journal.signatures[launches[-1]]}"
        return " before its first kernel launch"

    def _report_progress(self, packer: Packer) -> bool:
        """The program always runs to its end, so that the files which it writes are whole."""
        packer.check()
        if time.monotonic() - self._reported_at > _PROGRESS_SECONDS:
            self._reported_at = time.monotonic()
            events = [event for journal in self.journals() for event in journal.events.values()]
            done = min(sum(event.state == "finished" for event in events), len(self.wanted))
            size = packer.packed_bytes
            logger.info(f"traced {done} of {len(self.wanted)} launches, {_size(size)} so far")
        return False


def _event_of(journal: Journal | None, identity: Identity) -> Event | None:
    return journal.events.get((identity.signature, identity.occurrence)) if journal else None


def _explain(run: _Run, pairs: dict[int, Journal], spool: Spool, failure: str | None) -> Outcome:
    differences = {
        process: run.profile.first_difference(process, pairs.get(process), not failure)
        for process in range(run.profile.processes)
    }
    missing = {}
    for launch, identity in run.wanted.items():
        if launch in spool:
            continue
        event = _event_of(pairs.get(identity.process), identity)
        if event and event.state == "failed":
            missing[launch] = f"{event.details[0]} in {identity.signature}"
        elif failure:
            missing[launch] = f"the program {failure}"
        elif not pairs:
            missing[launch] = _NOT_LOADED
        else:
            missing[launch] = f"the traced run has no such launch: {differences[identity.process]}"
    return Outcome(missing, next(filter(None, differences.values()), None))


def _announce(tracer: Tracer, table: LaunchTable, ids: Sequence[int], folder: Path) -> None:
    expected = expected_peak_bytes(table, ids, tracer.block_limit)
    free = shutil.disk_usage(folder).free
    if tracer.check_disk and expected > free:
        raise WarpmillError(
            f"{folder}: tracing {len(ids)} launches should take about {_size(expected)}, and "
            f"{_size(free)} is free; make room, lower tracing.block_limit or sampling.reserve, "
            "or set tracing.check_disk to false"
        )
    logger.info(f"tracing {len(ids)} launches: about {_size(expected)} on disk, {_size(free)} free")


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def write_tracer_plan(profile: Profile, cuts: Mapping[int, Cut | None], remembers: bool) -> str:
    """Trace the launches of `cuts`, and perhaps remember those that come before them.

    A process cannot know its ordinal until all have run, so each does what any is wanted for, and
    `Profile.pair` picks afterwards.
    """
    lines = set()
    for launch, cut in cuts.items():
        _, signature, occurrence = profile.identify(launch)
        runs = cut.runs(prod(signature.grid)) if cut else ()
        lines.add(_line(signature, "trace", occurrence, len(runs), *chain(*runs)))
    earlier = predecessors(profile.table, list(cuts)).tolist() if remembers else []
    return "".join(sorted(lines)) + "".join(_remembering(profile, earlier))


def _remembering(profile: Profile, launches: list[int]) -> Iterator[str]:
    occurrences = defaultdict(list)
    for _, signature, occurrence in map(profile.identify, launches):
        occurrences[signature].append((occurrence, 1))
    for signature, each in occurrences.items():
        for first, count in joined(tuple(each)):
            yield _line(signature, "remember", first, first + count)


def _line(signature: Signature, *fields: object) -> str:
    name, grid, block = signature
    return "\t".join(map(str, (*fields, *grid, *block, name))) + "\n"
