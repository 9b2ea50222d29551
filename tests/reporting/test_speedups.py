import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sampling.tables import model_run, table_of
from stored_results import LAUNCH_CYCLES, gpu_of, stored, took
from warpmill._core.errors import WarpmillError
from warpmill._core.files import write_json
from warpmill.models.config import Config
from warpmill.models.requests import ComparisonRequest, SweepRequest
from warpmill.models.results import LaunchResult
from warpmill.reporting.speedups import MEAN, mean_of, write_summary
from warpmill.reporting.sweep_metrics import write_metric
from warpmill.sampling.plan import Estimate
from warpmill.study.simulation import Comparison

BASE, OTHER = gpu_of(), gpu_of("SM90_H100")
UNFIT = LaunchResult("unsupported", "too much shared memory")


def summarised(*runs, workloads=("app",), table="summary"):
    """The rows of a table for these stored results, of which the first is the baseline's."""
    names = [run.simulation.gpu.name for run in runs]
    files = {"launches": "launches.csv", "plan": "plan.json", "shared": "shared.json"}
    gpus = {name: {"request": f"{name}.json", "traces": "traces.json"} for name in names}
    write_json(Path("runs.json"), {**files, "gpus": gpus})
    write_json(
        Path("shared.json"),
        Comparison(ComparisonRequest.load(Path("runs.json")), Config().site)
        .shared_plan()
        .to_json(),
    )
    sweep = {
        "name": "s",
        "workloads": workloads,
        "baseline": names[0],
        "axes": ["base"],
        "gpus": [(name, [name]) for name in names],
        "runs": dict.fromkeys(workloads, "runs.json"),
    }
    path, write = Path(f"{table}.csv"), write_summary if table == "summary" else write_metric
    write(path, SweepRequest(**sweep, source=""), Config().site)
    return list(csv.DictReader(path.read_text().splitlines()))


def speedup_of(row):
    return [float(row["speedup" + end]) for end in ("_ci_low", "", "_ci_high")]


def test_speedup_is_in_time_and_counts_the_launch_cost():
    table, faster = table_of([10, 10]), gpu_of("SM90_H100", clock_mhz=2000)
    runs = (
        stored(table, lambda _: took(5000)),
        stored(table, lambda _: took(2000, new_counter=7), faster),
    )
    rows = summarised(*runs, workloads=("a", "b"))
    assert [row["workload"] for row in rows] == ["a", "a", "b", "b", MEAN, MEAN]
    assert [speedup_of(row) for row in rows] == [[1] * 3, [4] * 3] * 3
    assert [(row["time"], row["cycles"]) for row in rows[:2]] == [
        ("12000", "12000"),
        ("3000", "6000"),
    ]
    assert rows[0]["ipc"] == ""
    assert [row["new_counter"] for row in rows[:2]] == ["", "14"]


def test_the_paired_interval_holds_the_truth_and_is_narrower_than_either_estimates():
    table, rng = model_run(kernels=10), np.random.default_rng(2)
    before = table.duration_ns * rng.lognormal(0, 0.35, 10)[table.name.codes]
    after = before * 0.8 * rng.lognormal(0, 0.03, 10)[table.name.codes]
    base, other = summarised(
        stored(table, lambda i: took(before[i]), BASE, method="ratio"),
        stored(table, lambda i: took(after[i]), OTHER, method="ratio"),
    )
    low, value, high = speedup_of(other)
    assert low < (before + LAUNCH_CYCLES).sum() / (after + LAUNCH_CYCLES).sum() < high
    assert value == pytest.approx(float(base["time"]) / float(other["time"]), 1e-5)
    assert high / value - 1 < (float(base["time_ci_high"]) / float(base["time"]) - 1) / 1.5


def uneven_runs(allow_partial, failing):
    """The baseline meets the error in its first round, and the other GPU does not."""
    table = model_run()
    rough = table.duration_ns * np.random.default_rng(2).lognormal(0, 0.5, len(table))
    settings = {"method": "ratio", "allow_partial": allow_partial}
    other = stored(table, lambda i: took(rough[i]), OTHER, **settings)
    added = sorted(set(other.plan.launches) - set(other.simulation.first_plan.launches))
    failed = added[-1:] if failing else []
    base = stored(
        table, lambda i: UNFIT if i in failed else took(int(table.duration_ns[i])), BASE, **settings
    )
    assert base.plan.prefix < other.plan.prefix and not base.failed
    return base, other


def test_every_gpu_gets_all_that_was_traced():
    base, other = uneven_runs(allow_partial=False, failing=False)
    assert {row["launches_simulated"] for row in summarised(base, other)} == {
        str(len(other.plan.traced))
    }


def test_a_failure_among_the_added_launches_is_refused():
    with pytest.raises(WarpmillError, match=r"1 of \d+ launches gave no result on SM7_QV100"):
        summarised(*uneven_runs(allow_partial=False, failing=True))


def test_with_allow_partial_it_is_left_out_on_every_gpu():
    base, other = uneven_runs(allow_partial=True, failing=True)
    rows = summarised(base, other)
    assert {row["launches_simulated"] for row in rows} == {str(len(other.plan.traced) - 1)}
    assert rows[0]["missing_time_share"] == rows[1]["missing_time_share"] != "0"


def test_gpus_with_no_result_in_common_are_refused():
    table = table_of([10, 10])
    base = stored(table, [took(1), UNFIT].__getitem__, BASE)
    with pytest.raises(WarpmillError, match="no launch has a result on every GPU"):
        summarised(base, stored(table, [UNFIT, took(1)].__getitem__, OTHER))


def test_a_run_that_a_limit_stopped_is_refused():
    table, limited = table_of([10]), replace(OTHER, cache_start="sequence")
    other = stored(table, lambda _: replace(took(1), status="limit"), limited)
    with pytest.raises(WarpmillError, match="a limit stopped the run on SM90_H100 in launch 0"):
        summarised(stored(table, lambda _: took(1)), other)


def test_the_mean_has_an_interval_only_if_every_workload_has():
    assert mean_of([Estimate(2, 1, 4), Estimate(8, 0, 9)]) == pytest.approx((4, 0, 6))
    assert mean_of([Estimate(2, None, None), Estimate(2, 1, 3)]) == (2, None, None)


def two_caches():
    table, first = table_of([10, 10]), {"l2_read_sectors": 100, "l2_read_hits": 20}
    second = {"l2_read_sectors": 50, "l2_read_hits": 30, "bypassed": 3}
    return stored(table, lambda _: took(9, **first)), stored(
        table, lambda _: took(9, **second), OTHER
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("l2_hit_rate", ["0.2", "0.6"]),
        ("relative_l2_hit_rate", ["1", "3"]),
        ("l2_read_sectors", ["200", "100"]),
        ("relative_l2_read_sectors", ["1", "0.5"]),
        ("bypassed", ["", "6"]),
    ],
)
def test_a_metric_as_it_is_or_relative_to_the_baselines(name, values):
    rows = summarised(*two_caches(), workloads=("a", "b"), table=name)
    assert [row["workload"] for row in rows] == ["a", "a", "b", "b", MEAN, MEAN]
    for column in ("value", "ci_low", "ci_high"):
        assert [row[column] for row in rows] == values * 3


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("relative_l2_hits", "unknown metric 'l2_hits'; did you mean l2_hit_rate"),
        ("relative_bypassed", "the baseline has no bypassed to divide by"),
        ("occupancy", "no GPU has occupancy"),
    ],
)
def test_a_metric_that_cannot_be_drawn_is_refused(name, cause):
    with pytest.raises(WarpmillError, match=cause):
        summarised(*two_caches(), table=name)


def test_a_sample_in_which_nothing_changed_is_no_proof():
    table = model_run()
    settings = {"method": "ratio"}
    runs = [
        stored(table, lambda i: took(int(table.duration_ns[i])), gpu, **settings)
        for gpu in (BASE, OTHER)
    ]
    base, other = map(speedup_of, summarised(*runs))
    assert base == [1, 1, 1]
    assert 0.95 < other[0] < 0.99 < other[1] < 1.01 < other[2] < 1.05


def test_the_energy_delay_product_is_of_the_whole_run():
    table = table_of([10, 10])
    runs = (
        stored(table, lambda _: took(4000, energy_nj=3e6), BASE),
        stored(table, lambda _: took(1000, energy_nj=6e6), OTHER),
    )
    assert [row["energy_delay"] for row in summarised(*runs)] == ["60", "48"]
    rows = summarised(*runs, table="relative_energy_delay")
    assert [row["value"] for row in rows] == ["1", "0.8"]
