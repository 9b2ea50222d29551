"""The strata that give the narrowest interval within caps on simulated work and trace size."""

import warnings
from collections.abc import Sequence

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill.profiling.table import LaunchTable
from warpmill.sampling.design import Integers, Reals
from warpmill.sampling.grouping import warps
from warpmill.sampling.tree import MOST_DRAWS, Cut, Line, Stratum

# A profile cannot tell how well a kernel's addresses compress, so these describe the worst ones:
# a trace grows with the time that each warp runs, until there are enough warps to fill the GPU.
_BYTES_PER_LAUNCH = 2048
_BYTES_PER_WARP_NS = 0.2
_WARPS_TO_FILL = 640

# The solver decides on this many cuts to either side of where taking them in order would stop.
_WINDOW = 500
# It stops within this share of the least variance, or after so many nodes: a limit on its time
# would make plans differ between machines.
_GAP = 0.001
_MOST_NODES = 2000


def trace_bytes(warps: Reals, duration_ns: Integers) -> Reals:
    """A high estimate of the size of each launch's `.wmt` file."""
    return _BYTES_PER_LAUNCH + _BYTES_PER_WARP_NS * np.minimum(warps, _WARPS_TO_FILL) * duration_ns


def cuts_within(
    table: LaunchTable, line: Line, budget_ns: float | None, budget_bytes: float | None
) -> list[Cut] | None:
    """The best cuts that the budgets allow, or None if they allow every launch.

    A stratum is charged for its costliest launch. The caps then hold whatever is drawn, and no
    draw is ever rejected for its cost, which would bias the estimate.
    """
    shares = _budget_shares(table, budget_ns, budget_bytes)[:, line.rows]
    if np.all(shares.sum(axis=1) <= 1):
        return None

    def charge(stratum: Stratum) -> Reals:
        costliest: Reals = shares[:, stratum.start : stratum.stop].max(axis=1)
        return costliest

    cuts: list[Cut] = []
    costs: list[Reals] = []
    spent, affordable = charge(line.whole), 0
    for cut in line.cuts():
        cuts.append(cut)
        costs.append(np.minimum(charge(cut.left), charge(cut.right)))
        spent = spent + costs[-1]
        if np.all(spent <= 1):
            affordable += 1
        if affordable >= MOST_DRAWS:
            raise WarpmillError(
                f"sampling: the budget buys more than {MOST_DRAWS:,} draws, the limit of ratio; "
                "lower it, or use the method all"
            )
        if len(cuts) == affordable + _WINDOW:
            break
    settled = max(affordable - _WINDOW, 0)
    room = 1 - charge(line.whole) - sum(costs[:settled])
    variance = line.whole.variance - sum(cut.gain for cut in cuts[:affordable])
    chosen = _solve(cuts[settled:], np.array(costs[settled:]), room, variance)
    # A solver that stopped early may have found nothing better than the cuts in order.
    return max(cuts[:settled] + chosen, cuts[:affordable], key=lambda c: sum(x.gain for x in c))


def _budget_shares(
    table: LaunchTable, budget_ns: float | None, budget_bytes: float | None
) -> Reals:
    """The share of each budget (rows) that each launch (columns) would take."""
    shares = []
    for name, budget, costs in (
        ("budget_ns", budget_ns, table.duration_ns),
        ("budget_bytes", budget_bytes, trace_bytes(warps(table), table.duration_ns)),
    ):
        if budget is None:
            continue
        if costs.max() > budget:
            raise WarpmillError(
                f"sampling: {name} is {budget:.0f}, but launch {table.ids[costs.argmax()]} alone "
                f"takes {np.ceil(costs.max()):.0f}, and every launch must have a chance"
            )
        shares.append(costs / budget)
    return np.array(shares)


def _solve(cuts: Sequence[Cut], costs: Reals, room: Reals, variance: float) -> list[Cut]:
    """A knapsack in which a stratum can be cut only if the cut that made it is taken."""
    import pulp

    with warnings.catch_warnings():
        # PuLP 3.3 announces the interface of 4.0, which Snakemake does not allow yet.
        warnings.simplefilter("ignore", DeprecationWarning)
        problem = pulp.LpProblem("allocation", pulp.LpMaximize)
        taken = [pulp.LpVariable(f"cut{index}", cat=pulp.LpBinary) for index in range(len(cuts))]
        problem += pulp.lpDot([cut.gain / variance for cut in cuts], taken)
        for cost, left in zip(costs.T, room, strict=True):
            problem += pulp.lpDot(cost.tolist(), taken) <= float(left)
        maker = {half: x for cut, x in zip(cuts, taken, strict=True) for half in cut[1:]}
        for cut, variable in zip(cuts, taken, strict=True):
            if cut.whole in maker:
                problem += variable <= maker[cut.whole]
        # PyPI's PuLP carries its own CBC; conda-forge's uses the one on PATH.
        path = getattr(pulp.LpSolverDefault, "path", None)
        try:
            problem.solve(pulp.COIN_CMD(path=path, msg=False, gapAbs=_GAP, maxNodes=_MOST_NODES))
        except pulp.PulpSolverError as error:
            raise WarpmillError(f"sampling: a budget needs PuLP's solver CBC: {error}") from error
    chosen = np.array([(variable.value() or 0) > 0.5 for variable in taken])
    solved = problem.status == pulp.LpStatusOptimal and np.all(chosen @ costs <= room)
    return [cut for cut, take in zip(cuts, chosen, strict=True) if take and solved]
