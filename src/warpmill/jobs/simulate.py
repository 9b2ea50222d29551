"""Simulating a sample's rounds, or the draws that bring a sweep's GPUs to one sample."""

import heapq
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.log import duration, logger, progress
from warpmill._core.workers import on_cores
from warpmill.models.config import Config, Site
from warpmill.models.requests import ComparisonRequest, SimulateRequest, SimulatorRequest
from warpmill.models.results import LaunchResult
from warpmill.simulators import TraceFile, get_simulator
from warpmill.simulators.builtin import Builtin
from warpmill.simulators.outside import OutsideSimulator
from warpmill.study import paths
from warpmill.study.gpus import load_gpu
from warpmill.study.simulation import Comparison, Simulation, keys_under_limits
from warpmill.study.upkeep.repair import sound_trace

if TYPE_CHECKING:
    from warpmill.traces import Trace

# These may be the machine's doing, so they stand only while the limits stay as they were.
_UNDER_LIMITS = ("crashed", "timeout", "out_of_memory")

# The built-in model simulates this many warp instructions while a worker starts.
_WORKER_COST = 500_000
_WORTH_FORECASTING_SECONDS = 120


def prepare_simulator(request: SimulatorRequest, ready: Path, site: Site) -> None:
    identity, config = request.identity, Config(tools=site.tools)
    with progress(f"preparing the {identity['name']} simulator, once for this version"):
        get_simulator(identity["name"], config, identity).prepare(load_gpu("QV100"))
    write_json(ready, identity)


def simulate_shard(
    request: SimulateRequest,
    plan: Path,
    traces: Path,
    record: Path,
    number: int,
    shard: int,
    cores: int,
    site: Site,
    profile: Path | None = None,
) -> None:
    """An outside simulator's job has a share of one round, and the built-in model's has all rounds.

    Given the `profile`, it simulates what the estimate needs for the model's error too.
    """
    simulation = Simulation(request, plan, traces, site)
    reference = simulation.reference(read_json(profile)) if profile else None
    own_rounds = (number - 1, number) if simulation.gpu.kind.is_outside else (0, None)
    keys: dict[str, str] = {}
    for each in dict.fromkeys(filter(None, [simulation, reference])):
        prefix = "" if each is simulation else f"{each.gpu.name} "
        for added in islice(_additions(each), *own_rounds):
            share = _simulate_share(each, added, shard, cores, record)
            keys |= {f"{prefix}{launch}": key for launch, key in share.items()}
    write_json(record, keys)


def _additions(simulation: Simulation) -> Iterator[list[int]]:
    """The launches that each round adds."""
    earlier: set[int] = set()
    for plan in simulation.rounds():
        yield [launch for launch in plan.launches if launch not in earlier]
        earlier.update(plan.launches)


def _simulate_share(
    simulation: Simulation, launches: list[int], shard: int, cores: int, record: Path
) -> dict[int, str]:
    """Returns the keys of the share's results in the store."""
    own = _share_out(simulation, launches)[shard]
    new = []
    for launch in own:
        if _is_settled(simulation, launch):
            logger.debug(f"launch {launch} is in the store")
        else:
            new.append(launch)
    if new and simulation.in_sequence:
        new = own  # it runs whole, and any launch of it may meet an accident
    _forecast(simulation, new, record)
    what = f"simulating {simulation.folder.name} on {simulation.gpu.name}"
    # An outside simulator gives a sequence's results all at once, so they show no progress.
    is_opaque = simulation.in_sequence and simulation.gpu.kind.is_outside
    costs = {} if is_opaque else simulation.costs(new)
    with progress(what, len(costs), sum(costs.values())) as done:
        whole = new and simulation.in_sequence
        for launch in (
            _simulate(simulation, new) if whole else _simulate_each(simulation, new, cores)
        ):
            done(costs.get(launch, 0))
    if unsettled := [launch for launch in new if not _is_settled(simulation, launch)]:
        # So that the next run repeats this job, and a cluster retries it with more memory.
        raise _accident(simulation, unsettled)
    return {launch: simulation.stored_key(launch) for launch in own}


def _is_settled(simulation: Simulation, launch: int) -> bool:
    """False if it has no result yet, or met an accident that the target cannot do without."""
    result = simulation.stored(launch)
    if result is None:
        return False
    # Where there is no limit to pass, memory ran out on the machine.
    retryable = result.retryable or (result.status == "out_of_memory" and not simulation.limits)
    return simulation.allow_partial or not retryable


def _simulate_each(simulation: Simulation, launches: list[int], cores: int) -> Iterator[int]:
    """Gives each launch when it is done. Those that another job is simulating are left for last.

    All GPUs that derive from one preset need that preset's results, for the model's error.
    """

    def attempt(launch: int, wait: bool = False) -> bool:
        with simulation.store.claim(simulation.key(launch), wait) as is_granted:
            if is_granted and not _is_settled(simulation, launch):
                list(_simulate(simulation, [launch]))
            return is_granted

    worth = 1 + sum(simulation.costs(launches).values()) // _WORKER_COST
    if (workers := min(cores, len(launches), worth)) > 1:
        simulation.simulator.prepare(simulation.gpu)  # or each worker would load the model
    claimed = []
    for launch, is_done in on_cores(attempt, launches, workers):
        if is_done:
            yield launch
        else:
            claimed.append(launch)
    yield from (launch for launch in claimed if attempt(launch, wait=True))


def _simulate(simulation: Simulation, launches: list[int]) -> Iterator[int]:
    """One launch alone, or a whole sequence. Gives each as soon as its result is stored."""
    after_failure = False
    for launch, result in zip(launches, _results(simulation, launches), strict=True):
        # Later launches would have met other caches, had this one run to its end.
        after_failure |= result.status in _UNDER_LIMITS
        lasting, limited = keys_under_limits(simulation.key(launch), simulation.limits)
        simulation.store.add_result(limited if after_failure else lasting, result)
        logger.debug(f"simulated launch {launch}: {result.status} {result.message}".rstrip())
        yield launch


def _results(simulation: Simulation, launches: list[int]) -> Iterator[LaunchResult]:
    simulator, gpu, records = simulation.simulator, simulation.gpu, simulation.traces
    path = partial(sound_trace, simulation.store, simulation.listing, records)

    def traces() -> Iterator["Trace"]:
        from warpmill.traces import open_trace

        for launch in launches:
            with open_trace(path(launch)) as trace:
                yield trace

    if "ending" in records[launches[0]]:
        assert isinstance(simulator, OutsideSimulator)
        files = (TraceFile(path(i), records[i]["ending"], records[i]["facts"]) for i in launches)
        return simulator.simulate_sequence(files, gpu)
    if gpu.cache_start == "history":
        assert isinstance(simulator, Builtin)
        history = simulation.store.history(records[launches[0]].get("history"))
        return (simulator.simulate_after(history, trace, gpu) for trace in traces())
    if simulation.in_sequence:
        return simulator.simulate_sequence(traces(), gpu)
    return (simulator.simulate(trace, gpu) for trace in traces())


def _forecast(simulation: Simulation, launches: list[int], record: Path) -> None:
    """Progress can tell the time left only once a launch has ended, which may take hours."""
    sizes = [simulation.traces[launch]["warp_instructions"] for launch in launches]
    seconds = sum(simulation.gpu.kind.seconds_to_allow(size) for size in sizes)
    if seconds >= _WORTH_FORECASTING_SECONDS:
        logger.info(
            f"simulating {record}: {sum(sizes):,} warp instructions; allow {duration(seconds)}, "
            "if the simulator is near its slowest"
        )


def _accident(simulation: Simulation, launches: list[int]) -> WarpmillError:
    from warpmill.profiling import read_profile
    from warpmill.reporting.results import describe_failure

    table = read_profile(simulation.folder / Path(paths.LAUNCHES).name)
    for launch in launches[1:]:
        logger.info(describe_failure(simulation, launch, table))
    return WarpmillError(
        f"{simulation.gpu.name} was interrupted; run again, or set allow_partial to do without. "
        + describe_failure(simulation, launches[0], table)
    )


def _share_out(simulation: Simulation, launches: list[int]) -> list[list[int]]:
    """Longest first, each to the shard with the least work; those with one result count once."""
    shares: list[list[int]] = [[] for _ in range(simulation.shards)]
    if simulation.in_sequence:
        return [launches, *shares[1:]]
    distinct = {simulation.key(launch): launch for launch in reversed(launches)}
    costs = simulation.costs(distinct.values())
    loads = [(0, shard) for shard in range(simulation.shards)]
    for launch in sorted(costs, key=lambda launch: (-costs[launch], launch)):
        load, shard = loads[0]
        shares[shard].append(launch)
        heapq.heapreplace(loads, (load + costs[launch], shard))
    return shares


def share_sample(request: ComparisonRequest, shared: Path, site: Site) -> None:
    plan = Comparison(request, site).shared_plan()
    logger.debug(f"every GPU gets all {plan.prefix} draws")
    write_json(shared, plan.to_json())


def extend_sample(
    request: SimulateRequest,
    plan: Path,
    traces: Path,
    record: Path,
    shard: int,
    cores: int,
    site: Site,
) -> None:
    simulation = Simulation(request, plan, traces, site)
    own = simulation.final_plan()
    added = sorted({*own.traced} - {*own.launches, *own.failed})
    write_json(record, _simulate_share(simulation, added, shard, cores, record))
