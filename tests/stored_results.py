"""Results made up launch by launch and put in a store, as the simulation jobs would leave them."""

from dataclasses import replace
from pathlib import Path

from warpmill._core.files import write_json
from warpmill.models.config import Config
from warpmill.models.requests import EstimateRequest, SimulateRequest
from warpmill.models.results import LaunchResult
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.reporting.results import load_results
from warpmill.sampling import sample
from warpmill.simulators import get_simulator
from warpmill.study.gpus import load_gpu
from warpmill.study.simulation import Simulation

LAUNCH_CYCLES = 1000
WORKLOAD = EstimateRequest(
    name="app", hash="", parts={}, command=["./app", "a <b>"], region={}, block_limit=1, source=""
)


def took(cycles, **counters):
    """The result of a launch that ran for `cycles` after its launch cost."""
    fixed = {"cycles": cycles + LAUNCH_CYCLES, "launch_cycles": LAUNCH_CYCLES}
    return LaunchResult("ok", counters=fixed | counters)


def gpu_of(name="SM7_QV100", cache_start="cold", **parameters):
    gpu = load_gpu(name)
    changes = {"clock_mhz": 1000, "launch_cycles": LAUNCH_CYCLES, **parameters}
    parameters = gpu.parameters.changed(**changes | {"l2_clock_mhz": changes["clock_mhz"]})
    return replace(gpu, parameters=parameters, cache_start=cache_start)


def stored(table, result_of, gpu=None, profile=(), method="all", allow_partial=True, **settings):
    """`Results` in the current folder, `result_of` giving each launch's by its id."""
    gpu, plan = gpu or gpu_of(), sample(table.without_collectives(), method, **settings)
    documents = {
        "request": {
            "gpu": gpu.to_json(),
            "simulator": get_simulator("builtin").identity(),
            "limits": {},
            "allow_partial": allow_partial,
            "shards": 1,
        },
        "profile": {"source": "live", "gpus": ["NVIDIA H100"], **dict(profile)},
        "plan": plan.to_json(),
        "traces": {
            "tracing": {},
            "launches": {
                i: {"digest": f"{i:064}", "warp_instructions": 1, "repairs": {}}
                for i in plan.traced
            },
            "missing": {},
        },
    }
    files = {name: Path(f"{name}.json") for name in documents}
    files["request"] = Path(f"{gpu.name}.json")
    for name, document in documents.items():
        write_json(files[name], document)
    write_launch_table(table, Path("launches.csv"))
    request, site = SimulateRequest.load(files.pop("request")), Config().site
    simulation = Simulation(request, files["plan"], files["traces"], site)
    for launch in plan.traced:
        simulation.store.add_result(simulation.key(launch), result_of(launch))
    reference = simulation.reference(documents["profile"])
    for launch in plan.traced if reference else ():
        if not reference.stored(launch):
            reference.store.add_result(reference.key(launch), result_of(launch))
    return load_results(site, WORKLOAD, request, launches=Path("launches.csv"), **files)
