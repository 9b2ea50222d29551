"""breakdown.csv, and `warpmill diff`, which reads it."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import warpmill
from sampling.tables import labels, model_run, table_of
from stored_results import LAUNCH_CYCLES, gpu_of, stored, took
from warpmill._core.files import write_json
from warpmill.cli.diff import command
from warpmill.reporting.breakdown import Breakdown
from warpmill.reporting.estimates import estimate_statistics
from warpmill.reporting.provenance import provenance
from warpmill.reporting.result_csv import write_breakdown, write_tables
from warpmill.reporting.speedups import paired_ratio
from warpmill.reporting.stand_ins import StandIns


def written(results, gpu="A"):
    folder = Path("results/app", gpu)
    folder.mkdir(parents=True)
    write_tables(
        results, estimate_statistics(results), folder / "stats.csv", folder / "kernels.csv"
    )
    write_breakdown(folder / "breakdown.csv", Breakdown(results))
    write_json(folder / "provenance.json", provenance(results))
    return folder


def training(product_cycles=3000, gpu=None):
    """A fill, then four steps through two layers and an optimiser."""
    step = [
        ("gemm", "aten::mm", "Net.layers.0.up", "forward", "=step\nlayers"),
        ("gemm", "aten::mm", "Net.layers.1.up", "forward", "=step\nlayers"),
        ("grad", "aten::mul", "Net.layers.1.up", "backward", "=step"),
        ("adam", "aten::add_", "", "optimizer", "=step"),
    ]
    names, *marks = zip(("fill", "", "", "", "load /home/alice/set"), *step * 4, strict=True)
    columns = zip(("operator", "module", "phase", "nvtx_ranges"), map(labels, marks), strict=True)
    shapes = labels(["[[4, 8]]" * (name == "gemm") for name in names])
    table = replace(table_of([1000] * len(names), names), shapes=shapes, **dict(columns))

    def result(launch):
        cycles, cause = (product_cycles, "memory") if names[launch] == "gemm" else (1000, "pipe")
        stalls = {"stall_memory": 0, "stall_pipe": 0, f"stall_{cause}": cycles}
        return took(
            cycles, dram_read_sectors=250 * (cause == "memory"), issue_slots=cycles, **stalls
        )

    return stored(table, result, gpu)


def sampled(factor, gpu=None):
    """Every other kernel is faster by `factor`."""
    table = model_run(kernels=90)
    rates = np.random.default_rng(1).lognormal(0, 0.1, 90) / np.resize([1, factor], 90)
    cycles = table.duration_ns * rates[table.name.codes]
    return stored(table, lambda i: took(cycles[i]), gpu, method="ratio"), cycles + LAUNCH_CYCLES


def test_every_view_of_a_run_that_can_be_added_up_by_hand():
    written(training())
    rows = warpmill.read_breakdown()
    times = {by: dict(zip(x.name, x.time / 1000, strict=True)) for by, x in rows.groupby("by")}
    assert times == {
        "run": {"all": 50},
        "step": {"set-up": 2, "step 1": 12, "step 2": 12, "step 3": 12, "step 4": 12},
        "phase": {"forward": 32, "backward": 8, "optimizer": 8, "(none)": 2},
        "operator": {"aten::mm": 32, "aten::mul": 8, "aten::add_": 8, "(none)": 2},
        "shapes": {"aten::mm [[4, 8]]": 32, "aten::mul": 8, "aten::add_": 8, "(none)": 2},
        "module": {"Net.layers.1.up": 24, "Net.layers.0.up": 16, "(none)": 10},
        "layer": {"Net.layers.1": 24, "Net.layers.0": 16, "(none)": 10},
        "range": {"=step > layers": 32, "=step": 16, "load ~/set": 2},
        "kernel": {"gemm": 32, "grad": 8, "adam": 8, "fill": 2},
        "device": {"0": 50},
    }
    assert (rows.time == rows.time_ci_low).all() and (rows.time == rows.time_ci_high).all()
    product = rows.set_index("name").loc["aten::mm"]
    assert (product.launches, product.dram_read_bytes, product.dram_throughput) == (8, 64_000, 2)
    assert "\nrange,'=step," in Path("results/app/A/breakdown.csv").read_text()
    assert warpmill.read_results().set_index("metric").value["step_time"] == 12_000


def test_a_sample_gives_each_launch_a_time_and_kernels_an_interval():
    results, true = sampled(2)
    written(results)
    rows, time = warpmill.read_breakdown(), warpmill.read_results().set_index("metric").loc["time"]
    assert set(rows.by) == {"run", "step", "kernel", "device"}
    assert rows.groupby("by").time.sum().to_numpy() == pytest.approx(time.value)
    assert results.durations.sum() == pytest.approx(time.value)
    draws = results.plan.launches
    assert results.durations[draws] == pytest.approx(true[draws])
    run = rows.iloc[0]
    assert run.cycles == warpmill.read_results().set_index("metric").value["cycles"]
    assert (run.time_ci_low, run.time_ci_high) == pytest.approx((time.ci_low, time.ci_high))

    names = results.table.name
    kernels = rows[rows.by == "kernel"].set_index("name").loc[list(names.strings)]
    kernels["true"] = np.bincount(names.codes, true)
    drawn, guessed = (kernels[(kernels.launches_simulated > 0) == x] for x in (True, False))
    drawn = drawn[drawn.time_ci_low.notna()]
    assert drawn.time.sum() > 0.8 * time.value
    assert drawn.true.between(drawn.time_ci_low - 1e-3, drawn.time_ci_high + 1e-3).all()
    assert len(guessed) and guessed[["time_ci_low", "cycles"]].isna().all(axis=None)


def test_a_launch_takes_no_counts_from_another_kernel_or_a_far_longer_launch():
    table = table_of([1000, 1000, 1000, 50_000, 1000], ["gemm", "add", "neg", "pow", "pow"])
    plan = warpmill.sample(table, "all").without([2, 4])
    stand_ins = StandIns.of(table, plan, {0: 1000, 1: 1000, 3: 50_000}, 0)
    assert stand_ins.is_guess.tolist() == [False, False, True, False, True]
    # By draws: products, and additions.
    counts = np.array([[8, 0], [0, 5], [0, 0]])
    elementwise = stand_ins.totals(np.array([0, 1, 1, 2, 2]), 3, counts)[1]
    assert elementwise.tolist() == pytest.approx([0, 10])


def test_each_process_has_its_own_devices():
    table = replace(table_of([10] * 3), process=np.array([0, 0, 1]), device=np.array([0, 1, 0]))
    devices = Breakdown(stored(table, lambda _: took(5))).by("device")
    assert [each.name for each in devices] == ["0 of process 0", "0 of process 1", "1 of process 0"]


def test_the_changes_in_every_view_add_up_to_the_difference():
    a, b = written(training()), written(training(1000, gpu_of(sms=9)), "B")
    diff = warpmill.diff_results(a, b)
    assert diff["speedup"] == diff["speedup_ci_low"] == diff["speedup_ci_high"] == 50 / 34
    changed = {(x["by"], x["name"]): x["change"] for x in diff["changes"] if abs(x["change"]) > 1}
    for part in (("operator", "aten::mm"), ("kernel", "gemm"), ("stall", "memory")):
        assert changed.pop(part) == pytest.approx(-16_000, abs=1)
    assert not {"operator", "kernel", "stall"} & {by for by, _ in changed}

    lines = CliRunner().invoke(command, [str(a), str(b)]).output.splitlines()
    assert "speedup 1.471; no sampling error" in lines
    assert ["Net.layers.*.up", "40", "µs", "24", "µs", "-16", "µs"] in [
        line.split() for line in lines
    ]


def test_the_interval_is_a_sweeps_and_wider_for_an_earlier_releases_result():
    (first, before), (second, after) = sampled(1), sampled(1.05, gpu_of(sms=9))
    a, b = written(first), written(second, "B")
    paired = json.loads(CliRunner().invoke(command, [str(a), str(b), "--json"]).output)
    shared = min(first.plan, second.plan, key=lambda plan: plan.prefix)
    _, *ends = paired_ratio(shared, first.simulation, second.simulation, "time")
    assert [paired["speedup_ci_low"], paired["speedup_ci_high"]] == pytest.approx(ends, 1e-4)
    assert ends[0] < before.sum() / after.sum() < ends[1]
    assert warpmill.diff_results(a, a)["speedup_ci_high"] == 1

    # As an earlier release left it.
    (a / "breakdown.csv").unlink()
    write_json(a / "provenance.json", {k: v for k, v in provenance(first).items() if k != "plan"})
    alone = warpmill.diff_results(a, b / "stats.csv")
    assert alone["paired_launches"] == 0 and alone["speedup"] == paired["speedup"]
    assert alone["speedup_ci_low"] < ends[0] and ends[1] < alone["speedup_ci_high"]
    difference = alone["b"]["time"] - alone["a"]["time"]
    assert sum(each["change"] for each in alone["changes"]) == pytest.approx(difference)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("stats.csv", "metric,value,ci_low,ci_high,unit\ntime,,,,ns\n", "no time to compare"),
        ("provenance.json", "[]", "not a result's record"),
        ("kernels.csv", "id,name,weight,time\n", "no time for launch 0"),
        ("breakdown.csv", "by,name,time\nkernel,k,soon\n", "line 2: time is 'soon'"),
    ],
)
def test_a_damaged_result_is_refused(name, text, cause):
    folder = written(stored(table_of([10]), lambda _: took(5)))
    with pytest.raises(warpmill.WarpmillError, match=r"results: it has no stats\.csv"):
        warpmill.diff_results(folder, "results")
    (folder / name).write_text(text)
    with pytest.raises(warpmill.WarpmillError, match=cause):
        warpmill.diff_results(folder, folder)
