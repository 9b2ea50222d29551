"""Bringing the GPUs of a sweep to one sample."""

from pathlib import Path

from warpmill.comparison import Comparison, read_plan
from warpmill.files import write_json
from warpmill.news import note
from warpmill.simulation import Simulation
from warpmill.stages import site_config
from warpmill.stages.simulate import simulate_share


def share_sample(request: Path, shared: Path) -> None:
    plan = Comparison(request, site_config()).shared_plan()
    note(f"every GPU gets all {plan.prefix} draws")
    write_json(shared, plan.to_json())


def extend_sample(
    request: Path, plan: Path, traces: Path, shared: Path, record: Path, shard: int
) -> None:
    simulation = Simulation(request, plan, traces, site_config())
    own = set(simulation.final_plan().launches)
    added = [launch for launch in read_plan(shared).launches if launch not in own]
    simulate_share(simulation, added, shard, record)
