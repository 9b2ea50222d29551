"""Simulating one shard of one round, or of the draws that bring a sweep's GPUs to one sample."""

import heapq
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.log import duration, logger, progress
from warpmill.models.config import Config, Site
from warpmill.models.requests import ComparisonRequest, SimulateRequest, SimulatorRequest
from warpmill.models.results import LaunchResult
from warpmill.sampling import Plan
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

# What a launch costs however short it is, in warp instructions' worth of time.
_LAUNCH_COST = 50_000
# The built-in model simulates this many in a shard's start-up, so less is not split further.
_SHARD_COST = 3_000_000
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
    site: Site,
    profile: Path | None = None,
) -> None:
    """Given the `profile`, it simulates what the estimate needs for the model's error too."""
    simulation = Simulation(request, plan, traces, site)
    reference = simulation.reference(read_json(profile)) if profile else None
    keys: dict[str, str] = {}
    for each in dict.fromkeys(filter(None, [simulation, reference])):
        earlier = set(each.plan_of_round(number - 1).launches if number > 1 else ())
        added = [i for i in each.plan_of_round(number).launches if i not in earlier]
        prefix = "" if each is simulation else f"{each.gpu.name} "
        share = _simulate_share(each, added, shard, record)
        keys |= {f"{prefix}{launch}": key for launch, key in share.items()}
    write_json(record, keys)


def _simulate_share(
    simulation: Simulation, launches: list[int], shard: int, record: Path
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
    costs = {} if is_opaque else _costs(simulation, new)
    with progress(what, len(costs), sum(costs.values())) as done:
        for launch, result in _simulate(simulation, new):
            logger.debug(f"simulated launch {launch}: {result.status} {result.message}".rstrip())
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


def _simulate(simulation: Simulation, launches: list[int]) -> Iterator[tuple[int, LaunchResult]]:
    """Each result is stored as soon as it exists."""
    runs = [launches] if launches and simulation.in_sequence else [[i] for i in launches]
    for run in runs:
        after_failure = False
        for launch, result in zip(run, _results(simulation, run), strict=True):
            # Later launches would have met other caches, had this one run to its end.
            after_failure |= result.status in _UNDER_LIMITS
            lasting, limited = keys_under_limits(simulation.key(launch), simulation.limits)
            simulation.store.add_result(limited if after_failure else lasting, result)
            yield launch, result


def _results(simulation: Simulation, launches: list[int]) -> Iterator[LaunchResult]:
    """Of one launch alone, or of a whole sequence."""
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


def _costs(simulation: Simulation, launches: list[int]) -> dict[int, int]:
    return {i: simulation.traces[i]["warp_instructions"] + _LAUNCH_COST for i in launches}


def _share_out(simulation: Simulation, launches: list[int]) -> list[list[int]]:
    """Longest first, each to the shard with the least work; those with one result count once."""
    shares: list[list[int]] = [[] for _ in range(simulation.shards)]
    if simulation.in_sequence:
        return [launches, *shares[1:]]
    distinct = {simulation.key(launch): launch for launch in reversed(launches)}
    costs = _costs(simulation, list(distinct.values()))
    used = simulation.shards
    if not simulation.gpu.kind.is_outside:
        used = min(used, 1 + sum(costs.values()) // _SHARD_COST)
    loads = [(0, shard) for shard in range(used)]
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
    shared: Path,
    record: Path,
    shard: int,
    site: Site,
) -> None:
    simulation = Simulation(request, plan, traces, site)
    own = set(simulation.final_plan().launches)
    added = [launch for launch in Plan.read(shared).launches if launch not in own]
    write_json(record, _simulate_share(simulation, added, shard, record))
