"""How far the model itself may be off, which no sampling interval covers."""

from dataclasses import replace

from warpmill.reporting.results import Results
from warpmill.simulators.builtin import KNOWN_SHARE
from warpmill.study.gpus import preset_of_product


def model_error(results: Results) -> float | None:
    """The preset's validated error, or this workload's own on the traced GPU if that is larger."""
    validated = results.simulation.gpu.model_error
    errors = [error for error in (validated, _own_error(results)) if error is not None]
    return max(errors, default=None)


def _own_error(results: Results) -> float | None:
    """For a GPU that is not the traced one, this simulates the sample on that one too, once."""
    simulation, gpu, products = results.simulation, results.simulation.gpu, results.profile["gpus"]
    is_comparable = results.is_timed and results.table.total_ns and not results.stopped
    if not (is_comparable and gpu.simulator == "builtin" and len(products) == 1):
        return None
    traced_on = preset_of_product(products[0])
    if traced_on is None:
        return None
    plan = results.plan
    if traced_on.parameters != gpu.parameters:
        if gpu.model_error is None:
            return None
        simulation = simulation.on(replace(traced_on, cache_start=gpu.cache_start))
        plan = simulation.final_plan()
    if (failed := simulation.failed(plan.launches)) == plan.launches:
        return None
    plan = plan.without(failed)
    time = plan.estimate(*simulation.counter(plan, "time")).value
    return abs(time / results.table.total_ns - 1)


def history_known_share(results: Results) -> float | None:
    """Of L2 as the launches start, weighted by the time that they stand for."""
    simulation, plan = results.simulation, results.plan
    if simulation.gpu.cache_start != "history":
        return None
    shares = {i: simulation.result(i).details.get(KNOWN_SHARE, 0) for i in plan.launches}
    return 1 - sum((1 - share) * plan.time_share([i]) for i, share in shares.items() if share < 1)
