from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from sampling.tables import by_id, model_run, on_another_gpu, plans, settle, table_of
from warpmill import read_profile, sample
from warpmill._core.errors import WarpmillError
from warpmill.sampling import ROUNDS
from warpmill.sampling.tree import Line

RUN = model_run()


def test_a_small_run_is_simulated_whole_and_a_thousand_launches_are_not():
    assert sample(model_run(80)).launches == list(range(80))
    assert len(sample(model_run(1000)).traced) < 150


def test_every_prefix_gives_the_profiled_total_exactly():
    plan, durations = sample(RUN), by_id(RUN, RUN.duration_ns)
    for prefix in range(plan.prefix, len(plan.traced) + 1):
        assert plan.extended(prefix).estimate(durations).value == pytest.approx(RUN.total_ns)


@pytest.mark.slow
def test_each_launch_has_an_expected_weight_of_one():
    """That makes the estimate unbiased for any values at all, whatever the launches cost."""
    table = model_run(120, kernels=4)
    costs = by_id(table, np.random.default_rng(0).lognormal(0, 2, len(table)))
    weights = np.zeros((2, 1500, len(table)))
    for seed, plan in enumerate(plans(table, 1500)):
        for stage, extended in enumerate((plan, plan.by_cost(costs).extended(45))):
            weights[stage, seed, extended.launches] = list(extended.weights.values())
    standard_errors = weights.std(axis=1) / np.sqrt(1500)
    assert np.all(np.abs(weights.mean(axis=1) - 1) <= 4.5 * standard_errors + 1e-9)


@pytest.mark.parametrize("sigma", [0.08, 0.35])
@pytest.mark.slow
def test_the_error_is_met_and_intervals_cover(sigma):
    within, covered, rate_covered = [], [], []
    for seed, first in enumerate(plans(RUN, 300)):
        cycles, work = on_another_gpu(RUN, seed, sigma), on_another_gpu(RUN, seed + 300, 0.5)
        plan, truth = settle(first, cycles), sum(cycles.values())
        value, low, high = plan.estimate(cycles)
        within.append(abs(value / truth - 1) <= 0.05)
        covered.append(low <= truth <= high)
        _, low, high = plan.estimate_ratio(work, cycles)
        rate_covered += [] if low is None else [low <= sum(work.values()) / truth <= high]
    assert len(rate_covered) > 150
    assert min(np.mean(within), np.mean(covered), np.mean(rate_covered)) >= 0.93


def test_rounds_grow_inside_the_reserve_until_the_error_is_met():
    values = on_another_gpu(RUN, 1, sigma=0.2)
    first = sample(RUN)
    last = settle(first, values)
    value, _, high = last.estimate(values)
    assert len(first.traced) == 4 * len(first.launches)
    assert set(first.launches) < set(last.launches) < set(first.traced)
    assert (first.outcome(values), last.outcome(values)) == ("unfinished", "met")
    assert high <= 1.05 * value
    assert first.extended(last.prefix).launches == last.launches


def test_a_costly_kernel_is_left_for_last():
    plan, durations = sample(RUN), by_id(RUN, RUN.duration_ns)
    is_costly = RUN.name.codes % 5 == 0
    costs = by_id(RUN, RUN.duration_ns * np.where(is_costly, 100, 1))
    thrifty = plan.by_cost(costs)
    assert (thrifty.launches, thrifty.traced) == (plan.launches, plan.traced)
    assert thrifty.extended(80).weights == plan.extended(80).weights
    assert thrifty.extended(50).estimate(durations).value == pytest.approx(RUN.total_ns)
    added, usual = (
        is_costly[each.extended(50).launches].sum() - is_costly[plan.launches].sum()
        for each in (thrifty, plan)
    )
    assert added < usual / 2
    with pytest.raises(WarpmillError, match=f"launch {plan.traced[3]} has no cost"):
        plan.by_cost(costs | {plan.traced[3]: 0})


def test_the_last_round_takes_the_whole_reserve():
    values = on_another_gpu(RUN, 1, sigma=0.2)
    plan = replace(sample(RUN, reserve=20), round=ROUNDS - 1).refine(values)
    assert plan.launches == plan.traced


@pytest.mark.parametrize("reserve", [0, 3])
def test_a_reserve_that_runs_out_is_reported(reserve):
    noise = by_id(RUN, np.random.default_rng(0).lognormal(0, 2, len(RUN)))
    plan = settle(sample(RUN, reserve=reserve), noise)
    assert plan.launches == plan.traced
    assert plan.outcome(noise) == "reserve_ran_out"


def test_a_smaller_error_or_a_larger_reserve_keeps_the_launches_paid_for():
    loose, tight = sample(RUN, error=0.05), sample(RUN, error=0.01)
    assert set(loose.launches) < set(tight.launches)
    assert set(loose.traced) < set(tight.traced)
    assert set(loose.traced) < set(sample(RUN, reserve=9).traced)


def test_a_higher_confidence_widens_the_interval():
    values = on_another_gpu(RUN, 0)
    usual, sure = (sample(RUN, confidence=level, error=0.5) for level in (0.95, 0.99))
    usual, sure = usual.extended(60), sure.extended(60)
    assert usual.launches == sure.launches
    assert sure.estimate(values).high > usual.estimate(values).high


def test_a_dominant_launch_stands_for_itself():
    table = table_of([10**9] + [2000] * 2000)
    assert sample(table).weights[0] == 1


def test_launches_timed_at_zero_are_still_counted():
    table = table_of([0, 3000] * 500)
    plan = sample(table)
    assert plan.estimate(dict.fromkeys(plan.launches, 1)).value == pytest.approx(1000)
    assert {launch % 2 for launch in plan.launches} == {0, 1}


def test_three_hundred_rare_kernels_share_a_few_strata():
    table = table_of([50_000] * 1000 + [1500] * 300, ["main"] * 1000 + list(range(300)))
    assert sum(launch >= 1000 for launch in sample(table).launches) < 10


def test_the_first_cut_falls_between_two_names():
    line = Line(table_of([1000] * 40 + [1001] * 60, ["a"] * 40 + ["b"] * 60))
    (cut,) = islice(line.cuts(), 1)
    assert (cut.left.stop, cut.left.other_name, cut.right.other_name) == (40, 0, 0)
    assert cut.whole.other_name == pytest.approx(2 * 0.4 * 0.6, rel=1e-3)


def test_too_many_draws_are_refused():
    with pytest.raises(WarpmillError, match="more than 100,000 draws"):
        sample(table_of(np.full(200_000, 1000)), error=1e-6)


@pytest.mark.parametrize("name", ["resnet50_train", "gauss"])
def test_a_plan_from_an_h100_predicts_an_h200(corpus, name):
    table = read_profile(corpus / "gpu-profiles" / f"{name}.csv.xz")
    h200 = pd.read_csv(corpus / "gpu-profiles" / f"{name}.h200.csv.xz")["h200_ns"]
    values = by_id(table, h200)
    settled = [settle(plan, values) for plan in plans(table, 100)]
    _, lows, highs = np.transpose([plan.estimate(values) for plan in settled])
    assert np.mean((lows <= h200.sum()) & (h200.sum() <= highs)) >= 0.93
    assert np.median([plan.speedup for plan in settled]) > 200
