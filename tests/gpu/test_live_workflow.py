import re

import pytest

from studies import ScratchStudy


@pytest.fixture
def live_study(nvbit, tmp_path):
    def make(app):
        study = ScratchStudy(tmp_path / "a study", [app])
        study.write("config/config.yaml", f"tools: {{nvbit: {nvbit}}}\nsimulation: {{shards: 1}}")
        return study

    return make


def test_torch_mm_from_start_to_end_counts_what_ncu_counts(live_study):
    study = live_study("apps/torch_mm")
    run = study.build("results/torch_mm/SM7_QV100/stats.csv", "results/torch_mm/counters.csv")
    assert "from a live capture" in run.output
    stats = study.stats("results/torch_mm/SM7_QV100/stats.csv")
    assert stats["launches_simulated"] == stats["launches"] > 20
    kernels = study.rows("results/torch_mm/SM7_QV100/kernels.csv")
    for kernel, counters in zip(kernels, study.rows("results/torch_mm/counters.csv"), strict=True):
        counted = float(counters["smsp__inst_executed.sum"])
        assert float(kernel["warp_instructions"]) == pytest.approx(counted, rel=0.01)


def test_only_what_is_missing_is_traced_and_a_recording_gives_the_same_traces(live_study):
    study = live_study("apps/heat")
    target = "results/heat/traces.json"
    study.build(target, sampling={"method": "random", "fraction": 0.2})
    first = study.json(target)["launches"]
    assert "partial" in study.warpmill("pack", "heat").stdout

    run = study.build(target, sampling={"method": "all"})
    assert re.search(rf"traced {11 - len(first)} \w+; {len(first)} \w+ in the store", run.output)
    assert not run.jobs["profile_workload"]
    live = study.json(target)["launches"]

    for path in (study.folder / "apps").rglob("*"):
        path.touch()
    assert not study.build(target, sampling={"method": "all"}).jobs

    assert "complete" in study.warpmill("pack", "heat").stdout
    run = study.build(target, sampling={"method": "all"}, tools={"nvbit": "null"})
    assert run.jobs["restore_traces"]
    assert study.json(target)["launches"] == live


def test_a_failed_stage_gives_the_cause_and_its_log(live_study):
    study = live_study("tests/gpu/apps/launch_kinds")
    variants = ("failing", "idle", "vanishing")
    run = study.snakemake(
        "--keep-going", *(f"results/launch_kinds@{v}/traces.json" for v in variants)
    )
    assert run.status == 1
    for variant, stage, cause in (
        ("failing", "profile", "failed with status 3 (last output: giving up)"),
        ("idle", "export", "no kernel"),
        ("vanishing", "trace", "the traced run has no such launch"),
    ):
        logs = f"results/launch_kinds@{variant}/logs"
        last_line = (study.folder / logs / f"{stage}.log").read_text().splitlines()[-1]
        assert cause in last_line
        assert logs in last_line
        assert last_line.removeprefix("warpmill: error: ") in run.output


def test_cut_launches_regions_and_gaps_reach_the_results(live_study):
    study = live_study("tests/gpu/apps/launch_kinds")
    wide, step, gap = (
        f"results/launch_kinds@{v}/SM90_H100/" for v in ("wide", "step", "vanishing")
    )
    run = study.build(*(each + "stats.csv" for each in (wide, step, gap)), allow_partial=True)
    assert study.rows(wide + "kernels.csv")[0]["status"] == "cut"
    assert study.stats(wide + "stats.csv")["cut_time_share"] == 1
    assert [row["id"] for row in study.rows(step + "kernels.csv")] == ["1", "2"]
    assert "cover only the region (nvtx: step)" in run.output
    assert 0.2 < study.stats(gap + "stats.csv")["missing_time_share"] < 0.8


def test_features_for_the_baselines_are_collected(live_study):
    study = live_study("apps/heat")
    for method in ("photon", "sieve"):
        run = study.build("results/heat/plan.json", sampling={"method": method})
        assert f"{method} chose 3 of 11 launches" in run.output


def test_a_new_tracer_keeps_the_traces_and_an_edited_source_does_not(live_study):
    study = live_study("apps/heat")
    target = "results/heat/traces.json"
    study.build(target)
    first = study.json(target)
    assert "traced 0 launches" in study.build(target, "--forcerun", "build_tracer").output
    assert study.json(target) == first

    study.edit("apps/heat/heat.cu", ": 8;", ": 4;")
    assert "traced 6 launches" in study.build(target).output
