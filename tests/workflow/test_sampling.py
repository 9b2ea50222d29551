"""Sampling in the workflow, on the recorded apps."""

import pytest

from studies import ScratchStudy
from warpmill.sampling import Plan

FOLDER = "results/cnn_train/SM7_QV100/"


def test_rounds_go_on_until_the_interval_meets_the_error(tmp_path):
    study = ScratchStudy(tmp_path, ["apps/cnn_train"])
    run = study.build(FOLDER + "stats.csv", sampling={"error": 0.03}, simulation={"shards": 2})
    rows = {row["metric"]: row for row in study.rows(FOLDER + "stats.csv")}
    value, low, high = (float(rows["cycles"][key]) for key in ("value", "ci_low", "ci_high"))
    assert 0.97 * value <= low < value < high <= 1.03 * value
    assert int(rows["launches"]["value"]) == 1054
    assert len(run.simulated) <= int(rows["launches_simulated"]["value"]) < 100
    assert study.json(FOLDER + "provenance.json")["sampling"]["rounds"] > run.jobs["simulate_shard"]
    assert len(set(run.simulated)) == len(run.simulated)

    study.build("results/cnn_train/traces.json", sampling={"method": "all"})
    traces = study.json("results/cnn_train/traces.json")["launches"].values()
    truth = sum(trace["warp_instructions"] for trace in traces)
    estimate = rows["warp_instructions"]
    assert float(estimate["ci_low"]) < truth < float(estimate["ci_high"])


@pytest.mark.parametrize("method", ["pka", "sieve", "photon"])
def test_a_baseline_takes_its_features_from_the_recording(study, method):
    run = study.build("results/heat/plan.json", sampling={"method": method})
    assert run.jobs["restore_features"] == 1
    plan = Plan.from_json(study.json("results/heat/plan.json"), "plan.json")
    assert sum(plan.weights.values()) == pytest.approx(11)
    # heat has three kernels, and the launches of each are alike. pka may also merge kernels.
    assert len(plan.launches) in ((1, 2, 3) if method == "pka" else (3,))


def test_features_that_were_not_recorded_are_named(study):
    run = study.snakemake("results/heat@large/plan.json", sampling={"method": "sieve"})
    assert run.status == 1
    assert "was made without counters.csv" in run.output
