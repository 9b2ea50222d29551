"""A region's estimate from the draws of a plan for the whole run. benchmarks/ has more seeds."""

import numpy as np
import pytest

from sampling.tables import model_run, on_another_gpu, plans, table_of
from warpmill import sample
from warpmill._core.errors import WarpmillError
from warpmill.sampling import Plan

RUN = model_run()
# The start of the run is three times as slow, which no estimate for the rest may show.
VALUES = np.array([*on_another_gpu(RUN, 0).values()]) * np.where(RUN.ids < 1500, 3, 1)
REST = RUN.select(RUN.ids >= 1500)


@pytest.mark.parametrize(
    ("settings", "seeds"),
    [({}, 150), ({"method": "stem"}, 20), ({"method": "random", "fraction": 0.1}, 150)],
)
@pytest.mark.slow
def test_the_estimate_is_unbiased_and_its_interval_holds_the_truth(settings, seeds):
    estimates = [plan.within(REST).estimate(VALUES) for plan in plans(RUN, seeds, **settings)]
    value, low, high = np.array(estimates, float).T / VALUES[REST.ids].sum()
    assert abs(value.mean() - 1) < 3 * value.std() / seeds**0.5
    given = ~np.isnan(low)
    assert given.mean() > 0.5 and np.mean(((low <= 1) & (high >= 1))[given]) >= 0.93


def test_the_regions_time_and_launches_are_known_exactly():
    plan = Plan.from_json(sample(RUN).within(REST).to_json())
    assert plan.launches == [launch for launch in sample(RUN).traced if launch >= 1500]
    assert (plan.total_launches, plan.total_ns) == (1500, REST.total_ns)
    assert plan.estimate(RUN.duration_ns).value == pytest.approx(REST.total_ns)
    assert plan.estimate(VALUES) == sample(RUN).within(REST).estimate(VALUES)


def test_few_draws_give_no_interval_and_none_no_plan():
    whole = sample(RUN)
    first, fourth = whole.traced[0], whole.traced[3]
    assert whole.within(RUN.select(RUN.ids <= fourth)).estimate(VALUES).low is None
    with pytest.raises(WarpmillError, match="no draw"):
        whole.within(RUN.select(RUN.ids < first))


def test_a_region_of_drawn_launches_is_counted_exactly():
    whole = sample(RUN)
    drawn = whole.traced[:3]
    total = pytest.approx(VALUES[drawn].sum())
    assert whole.within(RUN.select(RUN.rows_of(drawn))).estimate(VALUES) == (total, total, total)


def test_representatives_give_a_region_no_interval():
    table = table_of([1000] * 60, [*range(30)] * 2)
    whole = sample(table, "sieve", features={"smsp__inst_executed.sum": [5] * 60})
    assert whole.within(table.select(table.ids >= 10)).estimate([7] * 60) == (350, None, None)
