"""summary.csv: each GPU of a sweep against the baseline."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, product
from pathlib import Path
from statistics import geometric_mean
from typing import Protocol

from warpmill._core.csv_files import number_cell, write_rows
from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger
from warpmill.models.config import Site
from warpmill.models.requests import ComparisonRequest, SweepRequest
from warpmill.profiling import read_profile
from warpmill.reporting.communication import Communication
from warpmill.reporting.estimates import estimate_metrics
from warpmill.reporting.results import refusal
from warpmill.sampling import Plan
from warpmill.sampling.plan import Estimate
from warpmill.study.simulation import Comparison, Simulation
from warpmill.study.sweeps import FIGURE_COLUMNS, SUBJECT_COLUMNS

# In the place of a workload's name, which can have no parentheses.
MEAN = "(geometric mean)"

# By workload, and then by GPU.
Estimates = dict[str, dict[str, Estimate | None]]


def write_summary(path: Path, sweep: SweepRequest, site: Site) -> Estimates:
    """Returns the speedups."""
    speedups: Estimates = {}
    figures: dict[tuple[str, str], dict[str, str]] = {}
    for workload, plan, simulations in compared(sweep, site):
        baseline = simulations[sweep.baseline]
        priced = _communication_times(ComparisonRequest.load(sweep.runs[workload]), simulations)
        speedups[workload] = {
            gpu: paired_ratio(plan, baseline, other, "time", (priced[sweep.baseline], priced[gpu]))
            for gpu, other in simulations.items()
        }
        for gpu, each in simulations.items():
            figures[workload, gpu] = _figures(each, plan)
            if priced[gpu]:
                figures[workload, gpu]["communication_time"] = number_cell(priced[gpu], "ns")
        if plan.missing_time_share:
            logger.info(
                f"note: {workload}: launches that stand for {plan.missing_time_share:.1%} of the "
                "time have no result on some GPU, and were left out on all"
            )
    speedups = with_mean(speedups)
    # A parameter such as launch_cycles is a metric too, and its axis has the column.
    further = (name for cells in figures.values() for name in cells if name not in sweep.axes)
    columns = dict.fromkeys([*FIGURE_COLUMNS, *further])
    rows = [[*SUBJECT_COLUMNS, *sweep.axes, *columns]]
    for workload, (gpu, values) in product(speedups, sweep.gpus):
        subject = [sweep.name, workload, gpu, simulations[gpu].gpu.simulator, sweep.baseline]
        cells = dict(_cells("speedup", speedups[workload][gpu]), **figures.get((workload, gpu), {}))
        rows.append([*subject, *values, *(cells.get(name, "") for name in columns)])
    write_rows(path, rows)
    return speedups


def compared(sweep: SweepRequest, site: Site) -> Iterator[tuple[str, Plan, dict[str, Simulation]]]:
    """Each workload, with its sample and its simulation on every GPU."""
    for workload in sweep.workloads:
        comparison = Comparison(ComparisonRequest.load(sweep.runs[workload]), site)
        simulations = {gpu: comparison.simulations[gpu] for gpu, _ in sweep.gpus}
        yield workload, _common_plan(comparison), simulations


def _communication_times(
    request: ComparisonRequest, simulations: dict[str, Simulation]
) -> dict[str, float]:
    whole = read_profile(request.launches)
    return {
        gpu: Communication.of(whole, each.gpu, request.region).total_ns
        for gpu, each in simulations.items()
    }


class Run(Protocol):
    """A `Simulation`, or its results as a folder has them."""

    @property
    def setting(self) -> object: ...

    def counter(self, plan: Plan, name: str) -> tuple[dict[int, float], float]: ...


def paired_ratio(
    plan: Plan, above: Run, below: Run, counter: str, added: tuple[float, float] = (0, 0)
) -> Estimate | None:
    """Of a counter's totals on two GPUs, each with its `added`. Error that they share cancels."""
    values, known = above.counter(plan, counter)
    wholes, known_whole = below.counter(plan, counter)
    ratio = plan.estimate_ratio(values, wholes, known + added[0], known_whole + added[1])
    is_same = (above.setting, added[0]) == (below.setting, added[1])
    return Estimate(1, 1, 1) if ratio and is_same else ratio


def with_mean(estimates: Estimates) -> Estimates:
    """Add the row `MEAN`, if there are several workloads."""
    first, *others = rows = estimates.values()
    if not others:
        return estimates
    return {**estimates, MEAN: {gpu: mean_of([row[gpu] for row in rows]) for gpu in first}}


def mean_of(estimates: Sequence[Estimate | None]) -> Estimate | None:
    """The limits are the means of the limits, which holds however the errors are correlated."""
    if None in estimates:
        return None
    columns = zip(*filter(None, estimates), strict=True)
    value, low, high = (
        None if None in column else geometric_mean(column) if min(column) > 0 else 0.0
        for column in columns
    )
    return Estimate(value or 0.0, low, high)


def _common_plan(comparison: Comparison) -> Plan:
    """The shared plan, less the added launches that gave no result on some GPU."""
    plan = Plan.read(comparison.shared_file)
    for simulation in comparison.simulations.values():
        failed = simulation.failed(plan.launches)
        if failed and not simulation.allow_partial:
            raise refusal(simulation, plan, failed, read_profile(comparison.launches_file))
        plan = plan.without(failed)
    if not plan.launches:
        raise WarpmillError(f"{comparison.shared_file.parent}: no launch has a result on every GPU")
    return plan


def _figures(simulation: Simulation, plan: Plan) -> dict[str, str]:
    cells = {
        "launches": str(plan.total_launches),
        "launches_simulated": str(len(plan.launches)),
        "missing_time_share": number_cell(plan.missing_time_share),
        "cut_time_share": number_cell(plan.time_share(simulation.cut(plan.launches))),
    }
    with_interval = {"time", "energy", "power", "energy_delay", *simulation.gpu.module_counters}
    for name, *estimate, unit in chain(*estimate_metrics(simulation, plan)):
        cells.update(islice(_cells(name, estimate, unit), None if name in with_interval else 1))
    return cells


def _cells(
    name: str, estimate: Sequence[float | None] | None, unit: str = ""
) -> Iterator[tuple[str, str]]:
    for suffix, value in zip(("", "_ci_low", "_ci_high"), estimate or (None,) * 3, strict=True):
        yield name + suffix, number_cell(value, unit)
