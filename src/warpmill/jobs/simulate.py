"""Simulating one shard of one round, or of the draws that bring a sweep's GPUs to one sample."""

import heapq
from collections.abc import Iterator
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.log import duration, logger, progress
from warpmill.jobs import site_config
from warpmill.models.results import LaunchResult
from warpmill.simulators import get_simulator, seconds_to_allow
from warpmill.store import Store
from warpmill.study import paths
from warpmill.study.gpus import load_gpu
from warpmill.study.simulation import Comparison, Simulation, read_plan
from warpmill.study.upkeep.repair import discard_damaged_build

# What a launch costs however short it is, in warp instructions' worth of time.
_LAUNCH_COST = 50_000
# The built-in model simulates this many in a shard's start-up, so less is not split further.
_SHARD_COST = 3_000_000
_WORTH_FORECASTING_SECONDS = 120


def prepare_simulator(request: Path, ready: Path) -> None:
    identity = read_json(request)
    if build := identity.get("build_hash"):
        discard_damaged_build(Store(), identity["name"], build)
    with progress(f"preparing the {identity['name']} simulator, once for this version"):
        get_simulator(identity["name"], site_config(), identity).prepare(load_gpu("QV100"))
    write_json(ready, identity)


def simulate_shard(
    request: Path, plan: Path, traces: Path, record: Path, number: int, shard: int
) -> None:
    simulation = Simulation(request, plan, traces, site_config())
    earlier = set(simulation.plan_of_round(number - 1).launches if number > 1 else ())
    added = [i for i in simulation.plan_of_round(number).launches if i not in earlier]
    simulate_share(simulation, added, shard, record)


def simulate_share(simulation: Simulation, launches: list[int], shard: int, record: Path) -> None:
    own = _share_out(simulation, launches)[shard]
    new = []
    for launch in own:
        if simulation.is_settled(launch):
            logger.debug(f"launch {launch} is in the store")
        else:
            new.append(launch)
    if new and simulation.in_sequence:
        new = own  # it runs whole, and any launch of it may meet an accident
    _forecast(simulation, new, record)
    what = f"simulating {simulation.folder.name} on {simulation.gpu.name}"
    if new and simulation.in_sequence:
        # An outside simulator gives a sequence's results all at once, so they show no progress.
        costs = _costs(simulation, new) if simulation.gpu.simulator == "builtin" else {}
        _follow(simulation.simulate_sequence(), costs, what)
    else:
        _follow(((i, simulation.simulate(i)) for i in new), _costs(simulation, new), what)
    if unsettled := [launch for launch in new if not simulation.is_settled(launch)]:
        # So that the next run repeats this job, and a cluster retries it with more memory.
        raise _accident(simulation, unsettled)
    write_json(record, {launch: simulation.key(launch) for launch in own})


def _forecast(simulation: Simulation, launches: list[int], record: Path) -> None:
    """Progress can tell the time left only once a launch has ended, which may take hours."""
    sizes = [simulation.traces[launch]["warp_instructions"] for launch in launches]
    seconds = sum(seconds_to_allow(simulation.gpu.simulator, size) for size in sizes)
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


def _follow(results: Iterator[tuple[int, LaunchResult]], costs: dict[int, int], what: str) -> None:
    with progress(what, len(costs), sum(costs.values())) as done:
        for launch, result in results:
            logger.debug(f"simulated launch {launch}: {result.status} {result.message}".rstrip())
            done(costs.get(launch, 0))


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
    if simulation.gpu.simulator == "builtin":
        used = min(used, 1 + sum(costs.values()) // _SHARD_COST)
    loads = [(0, shard) for shard in range(used)]
    for launch in sorted(costs, key=lambda launch: (-costs[launch], launch)):
        load, shard = loads[0]
        shares[shard].append(launch)
        heapq.heapreplace(loads, (load + costs[launch], shard))
    return shares


def share_sample(request: Path, shared: Path) -> None:
    plan = Comparison(request, site_config()).shared_plan()
    logger.debug(f"every GPU gets all {plan.prefix} draws")
    write_json(shared, plan.to_json())


def extend_sample(
    request: Path, plan: Path, traces: Path, shared: Path, record: Path, shard: int
) -> None:
    simulation = Simulation(request, plan, traces, site_config())
    own = set(simulation.final_plan().launches)
    added = [launch for launch in read_plan(shared).launches if launch not in own]
    simulate_share(simulation, added, shard, record)
