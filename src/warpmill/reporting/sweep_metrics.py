"""Any metric across a sweep: as it is, or relative to the baseline's."""

from pathlib import Path

from warpmill._core.csv_files import number_cell, write_rows
from warpmill._core.errors import WarpmillError, unknown
from warpmill.models.config import Site
from warpmill.models.metrics import Metric, own_metrics, reported_metrics
from warpmill.models.requests import SweepRequest
from warpmill.reporting.estimates import estimate_metric, product
from warpmill.reporting.speedups import Estimates, compared, paired_ratio, with_mean
from warpmill.sampling import Plan
from warpmill.sampling.plan import Estimate
from warpmill.study.simulation import Simulation

RELATIVE = "relative_"


def write_metric(path: Path, sweep: SweepRequest, site: Site) -> tuple[Estimates, str | None]:
    """Tabulate the metric that `path` is named after. Returns its unit too, unless relative."""
    runs = list(compared(sweep, site))
    counters = {
        name
        for _, plan, simulations in runs
        for simulation in simulations.values()
        for launch in plan.launches
        for name in simulation.result(launch).counters
    }
    metrics = {each.name: each for each in (*reported_metrics(counters), *own_metrics(counters))}
    name = path.stem if path.stem in metrics else path.stem.removeprefix(RELATIVE)
    if name not in metrics:
        raise WarpmillError(f"{path}: {unknown('metric', name, metrics)}")
    metric, is_relative = metrics[name], name != path.stem

    estimates: Estimates = {}
    for workload, plan, simulations in runs:
        own = {gpu: _absolute(plan, each, metric) for gpu, each in simulations.items()}
        baseline = simulations[sweep.baseline]
        estimates[workload] = {
            gpu: own[gpu] and _relative(plan, each, baseline, metric) if is_relative else own[gpu]
            for gpu, each in simulations.items()
        }
    if not any(any(row.values()) for row in estimates.values()):
        cause = f"the baseline has no {name} to divide by" if is_relative else f"no GPU has {name}"
        raise WarpmillError(f"{path}: {cause}")
    estimates = with_mean(estimates)
    unit = None if is_relative else metric.unit
    rows = (
        [workload, gpu, *(number_cell(each, unit or "") for each in estimate or (None,) * 3)]
        for workload, row in estimates.items()
        for gpu, estimate in row.items()
    )
    write_rows(path, [["workload", "gpu", "value", "ci_low", "ci_high"], *rows])
    return estimates, unit


def _absolute(plan: Plan, simulation: Simulation, metric: Metric) -> Estimate | None:
    _, value, low, high, _ = estimate_metric(simulation, plan, metric)
    return None if value is None else Estimate(value, low, high)


def _relative(plan: Plan, own: Simulation, baseline: Simulation, metric: Metric) -> Estimate | None:
    ratio = paired_ratio(plan, own, baseline, metric.counter)
    if metric.denominator:
        other = paired_ratio(plan, baseline, own, metric.denominator)
    elif metric.factor:
        other = paired_ratio(plan, own, baseline, metric.factor)
    else:
        return ratio
    return ratio and other and product(ratio, other)
