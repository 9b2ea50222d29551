"""Every interval that is given holds the truth, for one workload over many seeds."""

import json
import lzma
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sampling.tables import model_run, plans, settle, table_of
from warpmill import read_profile, sample
from warpmill.sampling import Plan
from warpmill.sources import PROJECT

SEEDS = 150
# Every launch of apps/cnn_train on SM90_H100, by the built-in model and without its launch cost.
LAUNCHES = pd.read_csv(Path(__file__).with_name("cnn_train.csv.xz"))
CNN = table_of(LAUNCHES["duration_ns"], LAUNCHES["name"], 1 + LAUNCHES["shape"])
SIMULATED = {name: column.to_numpy(float) for name, column in LAUNCHES.items()}
RUN = model_run()


@cache
def cnn_plans(cycles):
    return [settle(plan, SIMULATED[cycles]) for plan in plans(CNN, SEEDS)]


def coverage(estimates, truth):
    """A missing interval counts as a miss."""
    _, lows, highs = np.array(estimates, float).T
    return np.mean((lows <= truth) & (truth <= highs))


@pytest.mark.parametrize("cycles", ["cycles", "cycles_on_4_sms"])
@pytest.mark.parametrize("counter", [None, "thread_instructions", "l2_write_sectors"])
@pytest.mark.slow
def test_a_real_programs_totals_and_rates(cycles, counter):
    values, time = SIMULATED[counter or cycles], SIMULATED[cycles]
    assert coverage([plan.estimate(values) for plan in cnn_plans(cycles)], values.sum()) >= 0.93
    rates = [plan.estimate_ratio(values, time) for plan in cnn_plans(cycles)]
    assert coverage(rates, values.sum() / time.sum()) >= 0.93


def test_a_stall_that_few_kernels_have_gets_no_interval():
    stalls, time = SIMULATED["stall_barrier"], 528 * SIMULATED["cycles"]
    shares = [plan.estimate_ratio(stalls, time, at_most=1) for plan in cnn_plans("cycles")]
    assert {share.low for share in shares} == {None}


@pytest.mark.parametrize("factor", [2, 0.5])
@pytest.mark.parametrize("share", [0.01, 0.03, 0.05])
@pytest.mark.slow
def test_a_twofold_change_to_a_few_percent_of_the_time(factor, share):
    """The shortest kernels change, since they are the ones that share strata."""
    before, shapes = RUN.duration_ns.astype(float), RUN.grid[:, 0]
    times = np.bincount(shapes, before)
    order = np.argsort(times)
    changed = np.isin(shapes, order[times[order].cumsum() <= share * before.sum()])
    after = before * np.where(changed, factor, 1)
    firsts = plans(RUN, 100)
    assert coverage([settle(plan, after).estimate(after) for plan in firsts], after.sum()) >= 0.93
    speedups = [plan.extended(len(plan.traced)).estimate_ratio(before, after) for plan in firsts]
    assert coverage(speedups, before.sum() / after.sum()) >= 0.93


def test_the_error_is_not_met_until_most_shapes_are_drawn():
    first, values = sample(CNN), CNN.duration_ns
    assert first.outcome(values) == "unfinished"
    assert settle(first, values).outcome(values) == "met"
    one_shape = table_of([1000] * 500)
    assert sample(one_shape).outcome(one_shape.duration_ns) == "met"


def test_a_counter_that_was_never_or_hardly_seen_has_no_interval():
    plan, writes = sample(RUN), np.zeros(len(RUN))
    assert plan.estimate(writes) == (0, None, None)
    assert plan.estimate(writes, known=7) == (7, 7, 7)
    assert sample(RUN, "all").estimate(writes) == (0, 0, 0)
    writes[plan.launches[3]] = 4096
    assert plan.estimate(writes)[1:] == plan.estimate_ratio(writes, RUN.duration_ns)[1:]
    assert plan.estimate(writes)[1:] == (None, None)


def test_a_small_random_sample_gives_no_interval():
    assert sample(CNN, "random", fraction=0.1).estimate(SIMULATED["cycles"]).low is None


@pytest.mark.parametrize(("method", "options"), [("random", {"fraction": 0.3}), ("stem", {})])
def test_the_other_methods_intervals_hold(method, options):
    cycles = SIMULATED["cycles"]
    estimates = [plan.estimate(cycles) for plan in plans(CNN, 60, method, **options)]
    given = [each for each in estimates if each.low is not None]
    assert len(given) > 40
    assert coverage(given, cycles.sum()) >= 0.93


@pytest.mark.parametrize("app", ["llama1b_train", "cupy_solver"])
def test_the_default_plan_is_the_one_that_recordings_were_made_for(corpus, app):
    folder = corpus / "whole-runs" / app / "recording" / "default"
    stored = json.loads(lzma.decompress((folder / "plan.json.xz").read_bytes()))
    assert sample(read_profile(folder / "launches.csv.xz")) == Plan.from_json(stored)


@pytest.mark.slow
def test_sampling_goes_on_until_each_large_kernel_has_a_draw():
    """Prefill's products have 7% of the time, and share a stratum with other long launches."""
    table = read_profile(PROJECT / "apps/llama8b_decode/recording/default/launches.csv.xz")
    is_prefill = np.array(["tst_256x128" in name for name in table.name.strings])[table.name.codes]
    values = table.duration_ns * np.where(is_prefill, 2, 1)
    estimates = [settle(plan, values).estimate(values) for plan in plans(table, 30)]
    assert coverage(estimates, values.sum()) >= 0.93
