from itertools import combinations

import numpy as np
import pytest

from sampling.tables import model_run, on_another_gpu, table_of
from warpmill import sample
from warpmill._core.errors import WarpmillError
from warpmill.sampling.budget import cuts_within, trace_bytes
from warpmill.sampling.grouping import warps
from warpmill.sampling.tree import Line

RUN = model_run(600)
BYTES = trace_bytes(warps(RUN), RUN.duration_ns)


@pytest.mark.parametrize(("time_share", "size_share"), [(0.08, 0.5), (0.5, 0.08)])
def test_both_caps_hold_and_the_tighter_is_mostly_used(time_share, size_share):
    caps = time_share * RUN.total_ns, size_share * BYTES.sum()
    plan = sample(RUN, budget_ns=caps[0], budget_bytes=caps[1])
    used = RUN.duration_ns[plan.traced].sum() / caps[0], BYTES[plan.traced].sum() / caps[1]
    assert 0.6 < max(used) <= 1
    assert plan.launches == plan.traced
    assert plan.refine(on_another_gpu(RUN, 0)) is plan


@pytest.mark.parametrize("budget", [11_000, 14_500, 18_000, 23_000])
def test_the_allocation_is_the_best_of_all_that_fit(budget):
    table = table_of([900, 1000, 1100, 2000, 2500, 4000, 4100, 7000, 8000], list("aaabbccdd"))
    line = Line(table)
    every = list(line.cuts())

    def variance_if_allowed(cuts):
        strata = {line.whole}
        for cut in cuts:
            if cut.whole not in strata:
                return np.inf
            strata ^= set(cut)
        cost = sum(line.size_ns[stratum.start : stratum.stop].max() for stratum in strata)
        return sum(stratum.variance for stratum in strata) if cost <= budget else np.inf

    best = min(variance_if_allowed(cuts) for n in range(9) for cuts in combinations(every, n))
    assert variance_if_allowed(cuts_within(table, line, budget, None)) == pytest.approx(best)


def test_a_budget_that_covers_the_run_simulates_it_whole():
    assert len(sample(RUN, budget_ns=RUN.total_ns).launches) == len(RUN)


def test_a_budget_of_one_draw_gives_no_interval():
    plan = sample(table_of([1000] * 10), budget_ns=1500)
    assert plan.estimate(dict.fromkeys(plan.launches, 3)) == (30, None, None)


def test_a_budget_below_one_launch_is_refused():
    with pytest.raises(WarpmillError, match="budget_ns is 500, but launch 1 alone takes 900"):
        sample(table_of([100, 900]), budget_ns=500)
