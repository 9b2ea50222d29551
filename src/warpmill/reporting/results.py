"""A finished simulation of a workload, as the tables and the provenance need it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json
from warpmill._core.log import logger
from warpmill._core.plurals import plural
from warpmill.models.config import Site
from warpmill.models.requests import EstimateRequest, SimulateRequest
from warpmill.profiling import LaunchTable, read_profile
from warpmill.profiling.replay import Dependences, read_beside
from warpmill.profiling.steps import STEP, find_steps
from warpmill.profiling.table import Labels
from warpmill.reporting.communication import Communication
from warpmill.reporting.elapsed import Replayed
from warpmill.reporting.stand_ins import StandIns
from warpmill.sampling import Plan, sample
from warpmill.sampling.design import Reals
from warpmill.simulators.builtin import KNOWN_SHARE
from warpmill.study.apps.regions import select_region
from warpmill.study.simulation import Simulation

# Failures beyond this many are in the log alone.
_MOST_SAID = 10


@dataclass(frozen=True)
class Results:
    workload: EstimateRequest
    profile: dict[str, Any]
    tracing: dict[str, Any]
    table: LaunchTable  # the region's launches
    whole: LaunchTable  # all launches, inside the region or not
    dependences: Dependences | None
    simulation: Simulation
    plan: Plan  # of the last round, without the launches that gave no result
    failed: list[int]
    stopped: list[int]  # by a limit on the whole run; the figures end with the first of them
    missing_time_share: float

    @property
    def whole_ns(self) -> int:
        return self.whole.total_ns

    @property
    def is_timed(self) -> bool:
        """False for imported traces that came with no profile."""
        return bool(self.profile.get("timed", True))

    @cached_property
    def covered(self) -> LaunchTable:
        """What the figures stand for: the region, less what a limit kept from running."""
        table = self.table
        return table.select(table.rows_of(self.plan.traced)) if self.stopped else table

    @cached_property
    def stand_ins(self) -> StandIns:
        return StandIns.of(self.covered, self.plan, *self.simulation.counter(self.plan, "time"))

    @property
    def durations(self) -> Reals:
        """The estimated time of each covered launch. They add up to the run's."""
        return self.stand_ins.durations

    @cached_property
    def replayed(self) -> Replayed | None:
        return self.replay(self.durations)

    def replay(self, durations: Reals) -> Replayed | None:
        """The run if the covered launches take these times. None if the profile cannot tell."""
        if not self.dependences:
            return None
        ids = self.covered.ids
        return Replayed.of(self.dependences, self.whole, ids, durations, self.communication)

    @cached_property
    def communication(self) -> Communication:
        end = {"launches": f"0-{self.covered.ids[-1]}"} if self.stopped else {}
        return Communication.of(self.whole, self.simulation.gpu, self.workload.region, end)

    @cached_property
    def steps(self) -> Labels:
        return find_steps(self.covered)

    @cached_property
    def repeated_steps(self) -> list[int]:
        """Their codes among `steps`, which also has parts such as the set-up."""
        return [code for code, name in enumerate(self.steps.strings) if name.startswith(STEP)]

    @cached_property
    def cut(self) -> list[int]:
        return self.simulation.cut(self.plan.launches)

    @cached_property
    def substitutions(self) -> list[dict[str, Any]]:
        """Summed over the simulated launches, unweighted."""
        counts: Counter[tuple[str, str, str]] = Counter()
        for launch in self.plan.launches:
            for each in self.simulation.result(launch).substitutions:
                counts[each["kind"], each["what"], each["assumed"]] += each["count"]
            for what, count in self.simulation.traces[launch]["repairs"].items():
                counts["trace repair", what, ""] += count
        keys = ("kind", "what", "assumed")
        return [
            {**dict(zip(keys, key, strict=True)), "count": n} for key, n in sorted(counts.items())
        ]

    @cached_property
    def history_known_share(self) -> float | None:
        """Of L2 as the launches start, weighted by the time that they stand for."""
        simulation, plan = self.simulation, self.plan
        if simulation.gpu.cache_start != "history":
            return None
        shares = {i: simulation.result(i).details.get(KNOWN_SHARE, 0) for i in plan.launches}
        return 1 - sum((1 - x) * plan.time_share([i]) for i, x in shares.items() if x < 1)

    @property
    def outcome(self) -> str:
        return self.plan.outcome(*self.simulation.counter(self.plan, "cycles"))


def load_results(
    site: Site,
    workload: EstimateRequest,
    request: SimulateRequest,
    launches: Path,
    profile: Path,
    plan: Path,
    traces: Path,
) -> Results:
    whole = read_profile(launches)
    simulation = Simulation(request, plan, traces, site)
    final = simulation.final_plan()
    newly_failed = simulation.failed(final.launches)
    refused = newly_failed and (not simulation.allow_partial or newly_failed == final.launches)
    # The refusal itself names the first.
    for place, launch in enumerate(newly_failed[1:] if refused else newly_failed):
        (logger.info if place < _MOST_SAID else logger.debug)(
            describe_failure(simulation, launch, whole)
        )
    if refused:
        raise refusal(simulation, final, newly_failed, whole)
    final = final.without(newly_failed)
    stopped = simulation.stopped(final.launches)
    missing = final.time_share([*final.failed, *stopped])
    failed = [launch for launch in final.failed if launch not in simulation.untraced]
    if not_run := {launch for launch in stopped if not simulation.result(launch).counters}:
        reached = [launch for launch in final.traced if launch not in not_run]
        final = sample(whole.select(whole.rows_of(reached)), "all").without(final.failed)
    return Results(
        workload=workload,
        profile=read_json(profile),
        tracing=read_json(traces)["tracing"],
        table=select_region(whole, workload.region),
        whole=whole,
        dependences=read_beside(launches, len(whole)),
        simulation=simulation,
        plan=final,
        failed=failed,
        stopped=stopped,
        missing_time_share=missing,
    )


def refusal(
    simulation: Simulation, plan: Plan, failed: list[int], table: LaunchTable
) -> WarpmillError:
    can_do_without = not simulation.allow_partial and len(failed) < len(plan.launches)
    advice = " Set allow_partial to estimate without them." if can_do_without else ""
    return WarpmillError(
        f"{len(failed)} of {plural(len(plan.launches))} gave no result on "
        f"{simulation.gpu.name} ({plan.time_share(failed):.1%} of GPU time). "
        f"{describe_failure(simulation, failed[0], table)}{advice}"
    )


def describe_failure(simulation: Simulation, launch: int, table: LaunchTable) -> str:
    result = simulation.result(launch)
    record, command = simulation.traces[launch], result.repeat
    if not command and "ending" not in record:
        trace = simulation.store.trace_path(record["digest"])
        command = f"warpmill simulate {trace} --gpu {simulation.gpu.name}"
    return (
        f"Launch {launch}, {table.name[launch][:120]}: {result.status}: "
        f"{result.message.rstrip('.')}." + (f" Repeat it with `{command}`." if command else "")
    )
