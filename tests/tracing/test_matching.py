"""An estimate stays unbiased when the traced run is not the profiled one."""

import numpy as np
import pytest

from warpmill import sample
from warpmill.profiling.signatures import ABSENT, signatures
from warpmill.profiling.table import TRIAL, WINNING_TRIAL, Labels, LaunchTable
from warpmill.tracing.matching import Profile
from warpmill.tracing.tracer_plan import tracer_plan

SEEDS = range(200)


def table_of(kernels, blocks, duration_ns, **columns):
    names, zeros = Labels(("a", "b"), np.asarray(kernels, np.int32)), np.zeros(len(kernels), int)
    grid, block = np.column_stack([blocks, zeros + 1, zeros + 1]), np.outer(zeros + 1, [32, 1, 1])
    ids = np.arange(len(kernels))
    return LaunchTable(ids, names, grid, block, duration_ns, zeros, zeros, zeros, names, **columns)


class Seen:
    """The journal of a run that made a table's launches."""

    def __init__(self, table):
        self.signatures, places = signatures(table)
        self.launches = lambda: places


def assert_unbiased(estimates, truth):
    error = np.std(estimates) / np.sqrt(len(estimates))
    assert error < 0.01 * truth
    assert np.mean(estimates) == pytest.approx(truth, abs=3 * error)


@pytest.mark.slow
@pytest.mark.slow
def test_with_other_grids_the_estimate_is_that_of_the_traced_run():
    random, kernels = np.random.default_rng(0), np.arange(400) % 2
    # The first kernel's grids are drawn anew, and are larger in the traced run.
    grids = [np.where(kernels, 50, random.integers(10, most, 400)) for most in (200, 400)]
    profiled, traced = (table_of(kernels, blocks, 2000 + 40 * blocks) for blocks in grids)
    profile = Profile(profiled).following([Seen(traced)])
    assert profile.varying == {"a"}
    cycles = 3 * traced.duration_ns[profile.ordinals({0: Seen(traced)})]
    estimates = [sample(profiled, seed=seed).estimate(cycles).value for seed in SEEDS]
    assert_unbiased(estimates, 3 * traced.total_ns)


@pytest.mark.slow
@pytest.mark.slow
def test_stand_ins_keep_the_estimate_that_of_the_profiled_run():
    random, kernels = np.random.default_rng(0), np.arange(600) % 2
    # One grid, with short and long launches; the later ones are mostly long, and cost more.
    is_long = random.random(600) < np.linspace(0, 1, 600)
    duration_ns = (np.where(is_long, 20_000, 2000) * random.normal(1, 0.02, 600)).astype(int)
    cycles = duration_ns * np.where(is_long, 3, 1) * (1 + kernels)
    table = table_of(kernels, np.ones(600, int), duration_ns)
    profile = Profile(table)
    present = profile.ordinals({0: Seen(table.select(table.ids < 300))}) != ABSENT
    assert present.sum() == 300
    estimates = []
    for seed in SEEDS:
        plan = sample(table, seed=seed)
        lacking = [launch for launch in plan.launches if not present[launch]]
        drawn = profile.stand_ins(lacking, present, np.random.default_rng(seed))
        assert list(drawn) == lacking
        estimates.append(plan.estimate({i: cycles[drawn.get(i, i)] for i in plan.launches}).value)
    assert np.mean(estimates) == pytest.approx(cycles.sum(), rel=0.005)


def test_the_tracer_is_told_which_trials_won():
    tuning = np.array([TRIAL, TRIAL, TRIAL, WINNING_TRIAL, 0])
    table = table_of([0, 0, 1, 1, 1], [1] * 5, np.ones(5, int), tuning=tuning)
    orders = [line.split() for line in tracer_plan(Profile(table), {4: None}, [], 9).splitlines()]
    assert [(*each[:3], each[-1]) for each in orders] == [
        ("trace", "2", "0", "b"),
        ("win", "1", "2", "b"),
    ]
