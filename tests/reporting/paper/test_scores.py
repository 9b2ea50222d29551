import numpy as np
import pandas as pd
import pytest

from sampling.tables import by_id, model_run, on_another_gpu, settle, table_of
from warpmill._core.errors import WarpmillError
from warpmill.models.config import Trials
from warpmill.profiling.wall_times import RUNS, gather_wall_times, read_wall_times, timed
from warpmill.reporting.paper import MEAN, aggregates, read_csv, write_csv
from warpmill.reporting.paper.histograms import cluster_histograms, kernel_histograms
from warpmill.reporting.paper.scores import (
    Truth,
    make_plans,
    planner,
    score_on_profile,
    score_on_simulations,
    settled,
)
from warpmill.sampling import BASIC_BLOCKS, sample
from warpmill.sampling.baselines import PKA_METRICS

WANTED = {"repeats": 2, "error": 0.05, "error_bounds": [0.25], "random_fraction": 0.1}


def alike(table):
    """Features by which no launch differs from another."""
    counters = dict.fromkeys(PKA_METRICS, np.ones(len(table)))
    return {**counters, BASIC_BLOCKS: [(1,)] * len(table)}


@pytest.mark.parametrize("count", [30, 600])
@pytest.mark.parametrize("method", ["ratio", "stem", "sieve", "photon"])
def test_a_planner_gives_what_sample_gives(method, count):
    table = model_run(count, 5)
    settings = {"error": 0.1, "features": alike(table)}
    assert planner(table, method, **settings)(7) == sample(table, method, seed=7, **settings)


def test_several_gpus_share_the_longest_of_their_own_samples():
    table = model_run()
    plan, values = sample(table), [by_id(table, table.duration_ns), on_another_gpu(table, 1)]
    easy, hard = (settle(plan, each) for each in values)
    assert easy.prefix < hard.prefix
    truths = [Truth(np.array(list(each.values()))) for each in values]
    assert settled(plan, table, *truths).launches == hard.launches


@pytest.mark.slow
def test_scores_by_hand():
    # The baselines see one cluster, and take its first launch for all.
    table = table_of([1000] * 50 + [3000] * 50)
    plans = make_plans(table, alike(table), Trials(**WANTED))
    scores = score_on_profile(table, plans).set_index(["method", "error_bound", "seed"])
    assert len(scores) == 2 * (6 + 2)
    measures = ["launches_simulated", "speedup", "estimated_ns", "error_percent"]
    for method in ("pka", "sieve", "photon"):
        assert scores.loc[method, 0.05, 2][measures].tolist() == [1, 200, 100_000, 50]
    assert scores.loc["stem", 0.05, 1][measures].tolist() == [2, 50, 200_000, 0]
    assert scores.loc["random", 0.05, 1]["launches_simulated"] == 10

    truths = {
        "even": Truth(np.full(100, 7.0), known=300),
        "skewed": Truth(np.repeat([1.0, 9.0], 50), known=300),
    }
    scores = score_on_simulations(table, plans[0.05], truths).groupby(["configuration", "method"])
    means = scores[["estimated_cycles", "error_percent"]].mean()
    assert means.loc["skewed", "full"].tolist() == means.loc["skewed", "stem"].tolist() == [800, 0]
    assert means.loc["skewed", "sieve"].tolist() == [400, 50]
    assert means.loc["even", "sieve"].tolist() == [1000, 0]


def test_errors_of_opposite_sign_do_not_cancel_and_workloads_weigh_alike():
    trials = pd.DataFrame(
        [("a", 90, 10, 1), ("a", 110, 10, 3), ("b", 1000, 1, 6)],
        columns=["workload", "estimated_cycles", "error_percent", "speedup"],
    ).assign(group="g", method="stem", configuration="baseline", gpu="G")
    bar = aggregates.by_configuration(trials).iloc[0]
    assert bar[["cycles", "cycles_least", "cycles_most", "error_percent"]].tolist() == [
        100,
        90,
        110,
        10,
    ]
    assert aggregates.means(trials).iloc[-1].tolist() == ["g", MEAN, "stem", pytest.approx(3), 5.5]
    row = aggregates.simulated_error(trials).set_index("method").loc["stem"]
    assert row["baseline.warpmill.error_percent"] == 5.5
    assert row["baseline.paper.error_percent"] == 2.03


def test_overhead_is_the_mean_of_each_workloads_own_ratio():
    seconds = pd.DataFrame([(1, 2, 100, 5), (10, 40, 200, 70)], columns=RUNS).assign(group="g")
    ours = aggregates.overhead(seconds).set_index("method")["g.warpmill.overhead"]
    assert ours.to_dict() == {"pka": 60, "sieve": 60, "photon": 6, "stem": 3, "ratio": 3}


@pytest.mark.slow
def test_kernels_are_taken_from_each_workload_in_turn_and_rare_ones_last():
    names = np.repeat(list("abcdefg"), [25] * 6 + [1])
    bins = kernel_histograms(table_of(np.repeat(320 * np.arange(1, 8) ** 4, [25] * 6 + [1]), names))
    assert list(bins["kernel"]) == list("fedcba")
    both = pd.concat(bins.assign(group="g", workload=name) for name in ("x", "y"))
    shown = aggregates.kernels(both)
    assert list(shown["workload"] + shown["kernel"]) == ["xf", "xe", "xd", "yf", "ye", "yd"]


def test_a_histogram_of_evenly_spread_ticks_is_flat():
    jitter = np.tile([-1, 0, 1], 100)
    bins = kernel_histograms(table_of(np.repeat(32 * np.arange(100, 200), 3) + jitter))
    assert set(bins["launches"][:-1]) == {9}
    assert bins["launches"].sum() == 300


def test_a_clusters_histogram_has_its_own_members_and_representative():
    table = table_of([1000, 9000, 3000, 5000, 64], names=list("ababc"))
    bins = cluster_histograms(table, alike(table), 0.05).groupby(["method", "rank"])
    seen = bins.agg({"clusters": "first", "representative_us": "first", "mean_us": "first"})
    assert seen.loc["sieve"].to_numpy().tolist() == [[3, 9, 7], [3, 1, 2]]
    assert bins["launches"].sum().loc["photon"].tolist() == [5]


def test_names_stay_text_in_a_sheet(tmp_path):
    names = {"workload": ["007", "NA"], "kernel": ['=cmd|"x", y', "nan"], "launches": [1, 2]}
    write_csv(tmp_path / "t.csv", pd.DataFrame(names))
    assert "\"'=cmd" in (tmp_path / "t.csv").read_text()
    assert read_csv(tmp_path / "t.csv").to_dict("list") == names


def test_each_run_notes_its_own_time_and_a_failed_one_none(tmp_path, monkeypatch):
    monkeypatch.setattr("time.monotonic", iter([0, 1, 10, 12, 20, 23, 30, 34, 40]).__next__)
    for run in RUNS:
        with timed(tmp_path / run):
            pass
    with pytest.raises(WarpmillError), timed(tmp_path / "failed"):
        raise WarpmillError("it failed")
    assert not (tmp_path / "failed.json").exists()
    gather_wall_times(tmp_path, tmp_path / "times.json")
    assert read_wall_times(tmp_path / "times.json") == dict(zip(RUNS, (1, 2, 3, 4), strict=True))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "not a file of wall times"),
        ('{"version": 2, "seconds": {}}', "format 2, but this warpmill reads 1"),
        ('{"version": 1, "seconds": {"plain": 0}}', "seconds.plain must be a number above 0"),
        ('{"version": 1, "seconds": {"plain": 1}}', "seconds.profile must be a number"),
    ],
)
def test_damaged_wall_times_are_refused(tmp_path, text, cause):
    (tmp_path / "times.json").write_text(text)
    with pytest.raises(WarpmillError, match=cause):
        read_wall_times(tmp_path / "times.json")
