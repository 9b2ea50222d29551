"""summary.csv: each GPU of a sweep against the baseline."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import geometric_mean

from warpmill._core.csv_files import number_cell, write_rows
from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger
from warpmill.models.config import Site
from warpmill.models.requests import ComparisonRequest, SweepRequest
from warpmill.profiling import read_profile
from warpmill.reporting.estimates import estimate_metrics
from warpmill.reporting.results import refusal
from warpmill.sampling import Plan
from warpmill.sampling.plan import Estimate
from warpmill.study.simulation import Comparison, Simulation
from warpmill.study.sweeps import FIGURE_COLUMNS, SUBJECT_COLUMNS

# In the place of a workload's name, which can have no parentheses.
MEAN = "(geometric mean)"


def write_summary(path: Path, sweep: SweepRequest, site: Site) -> None:
    rows: list[tuple[list[str], Mapping[str, str]]] = []
    speedups: dict[str, list[Estimate | None]] = {gpu: [] for gpu, _ in sweep.gpus}
    simulators: dict[str, str] = {}

    def add(workload: str, gpu: str, values: Sequence[str], cells: Mapping[str, str]) -> None:
        subject = [sweep.name, workload, gpu, simulators[gpu], sweep.baseline]
        rows.append(([*subject, *values], cells))

    for workload in sweep.workloads:
        comparison = Comparison(ComparisonRequest.load(sweep.runs[workload]), site)
        plan, baseline = _common_plan(comparison), comparison.simulations[sweep.baseline]
        for gpu, values in sweep.gpus:
            simulation = comparison.simulations[gpu]
            simulators[gpu] = simulation.gpu.simulator
            speedups[gpu].append(gain := speedup(plan, baseline, simulation))
            add(workload, gpu, values, dict(_cells("speedup", gain), **_figures(simulation, plan)))
        if plan.missing_time_share:
            logger.info(
                f"note: {workload}: launches that stand for {plan.missing_time_share:.1%} of the "
                "time have no result on some GPU, and were left out on all"
            )
    if len(sweep.workloads) > 1:
        for gpu, values in sweep.gpus:
            add(MEAN, gpu, values, dict(_cells("speedup", mean_speedup(speedups[gpu]))))
    # A parameter such as launch_cycles is a metric too, and its axis has the column.
    further = (name for _, cells in rows for name in cells if name not in sweep.axes)
    columns = dict.fromkeys([*FIGURE_COLUMNS, *further])
    lines = ([*subject, *(cells.get(name, "") for name in columns)] for subject, cells in rows)
    write_rows(path, [[*SUBJECT_COLUMNS, *sweep.axes, *columns], *lines])


def speedup(plan: Plan, baseline: Simulation, other: Simulation) -> Estimate | None:
    """In time, since clocks may differ. The error that the two totals share cancels."""
    if (other.gpu.setting, other.identity) == (baseline.gpu.setting, baseline.identity):
        return Estimate(1, 1, 1)
    before, known_before = baseline.counter(plan, "time")
    after, known_after = other.counter(plan, "time")
    return plan.estimate_ratio(before, after, known_before, known_after)


def mean_speedup(speedups: Sequence[Estimate | None]) -> Estimate | None:
    """The limits are the means of the limits, which holds however the errors are correlated."""
    if None in speedups:
        return None
    columns = zip(*filter(None, speedups), strict=True)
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
    with_interval = {"time", *simulation.gpu.module_counters}
    for name, *estimate, unit in chain(*estimate_metrics(simulation, plan)):
        cells.update(islice(_cells(name, estimate, unit), None if name in with_interval else 1))
    return cells


def _cells(
    name: str, estimate: Sequence[float | None] | None, unit: str = ""
) -> Iterator[tuple[str, str]]:
    for suffix, value in zip(("", "_ci_low", "_ci_high"), estimate or (None,) * 3, strict=True):
        yield name + suffix, number_cell(value, unit)
