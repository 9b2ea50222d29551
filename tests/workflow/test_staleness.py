"""Only what is stale is rebuilt."""

import shutil
import subprocess

from one_warp import one_warp
from studies import ScratchStudy
from warpmill.sources import PROJECT

SIMULATION = {"simulate_shard", "estimate_stats"}
HEAT = "results/heat/SM7_QV100/"


def written(study):
    paths = study.folder.glob("results/*/*/stats.csv")
    return {path.parts[-3:-1]: path.stat().st_mtime_ns for path in paths}


def rewritten(study, before):
    return {key for key, time in written(study).items() if before.get(key) != time}


def test_no_target_builds_the_matrix_and_a_repeat_does_nothing(finished):
    workloads, gpus = ("heat", "heat@large", "torch_mm"), ("SM7_QV100", "MINE")
    assert set(written(finished)) == {(workload, gpu) for workload in workloads for gpu in gpus}
    run = finished.build()
    assert "Nothing to be done" in run.output
    assert not run.jobs


def test_a_new_gpu_runs_simulation_alone(finished):
    run = finished.build("results/heat/SM90_H100-L2_HALF/stats.csv")
    assert set(run.jobs) == SIMULATION
    assert {gpu for _, gpu, _ in run.simulated} == {"SM90_H100-L2_HALF"}


def test_an_alias_reuses_the_results_of_its_gpu(finished):
    assert not finished.build("results/heat/QV100/stats.csv").simulated
    assert finished.stats("results/heat/QV100/stats.csv") == finished.stats(HEAT + "stats.csv")


def test_editing_one_gpu_leaves_the_others_alone_and_going_back_costs_nothing(finished):
    before, stats = written(finished), finished.stats("results/heat/MINE/stats.csv")
    finished.edit("config/gpus/MINE.yaml", "40", "20")
    run = finished.build()
    assert set(run.jobs) == {*SIMULATION, "all"}
    assert {gpu for _, gpu in rewritten(finished, before)} == {"MINE"}
    assert finished.stats("results/heat/MINE/stats.csv")["cycles"] > stats["cycles"]

    # Without its metadata, Snakemake has only the files' times to go by.
    shutil.rmtree(finished.folder / ".snakemake")
    finished.edit("config/gpus/MINE.yaml", "20", "40")
    assert not finished.build().simulated
    assert finished.stats("results/heat/MINE/stats.csv") == stats


def test_editing_one_variant_leaves_the_others_alone(finished):
    finished.edit("apps/heat/app.yaml", "large: 2048", "large: 2049")
    assert not finished.build(HEAT + "stats.csv", "results/torch_mm/MINE/stats.csv").jobs
    run = finished.snakemake("results/heat@large/MINE/stats.csv")
    assert run.status == 1
    assert "(changed: command)" in run.complaint


def test_editing_one_app_leaves_the_others_alone(finished):
    before = written(finished)
    finished.edit("apps/torch_mm/app.yaml", "variants:", "sampling: {seed: 2}\nvariants:")
    finished.build()
    assert {workload for workload, _ in rewritten(finished, before)} == {"torch_mm"}


def test_an_edited_app_is_never_served_from_its_old_recording(finished):
    finished.edit("apps/heat/heat.cu", "0.2f", "0.1f")
    for target in (HEAT + "stats.csv", "results/heat/SM90_H100/stats.csv", "all"):
        run = finished.snakemake(target)
        assert (run.status, run.jobs) == (1, {})
        assert "heat no longer matches its recording" in run.complaint
        assert "(changed: sources)" in run.complaint
        assert "tools.nvbit" in run.complaint
    assert not finished.build("results/torch_mm/MINE/stats.csv").jobs


def test_touch_and_checkout_cost_nothing(finished):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=finished.folder, check=True)

    git("init", "--quiet")
    git("add", "apps", "config")
    git("commit", "--quiet", "--message=study")
    for folder in ("apps", "config"):
        shutil.rmtree(finished.folder / folder)
    git("checkout", "--quiet", ".")
    assert not finished.build().jobs

    for path in (finished.folder / "results").rglob("*"):
        path.touch()
    assert not finished.build().simulated


def test_a_larger_sample_simulates_only_the_new_launches(finished):
    folder = "results/torch_mm/SM7_QV100/"
    first = finished.json(folder + "provenance.json")["traces"]
    run = finished.build(folder + "stats.csv", sampling={"method": "all"})
    every = finished.json(folder + "provenance.json")["traces"]
    assert 0 < len(first) < len(every) == 28
    simulated = [every[str(launch)] for *_, launch in run.simulated]
    assert sorted(simulated) == sorted(set(every.values()) - set(first.values()))


def test_an_edit_under_timing_simulates_again_and_a_touch_does_not(tmp_path, monkeypatch):
    # One short warp in plain Python spares the test a minute of compiling the edited model.
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    project = tmp_path / "project"
    for name in ("src", "workflow", "config", "profiles"):
        shutil.copytree(PROJECT / name, project / name, copy_function=shutil.copy)
    for name in ("Snakefile", "environment.yml"):
        shutil.copy(PROJECT / name, project)
    study = ScratchStudy(tmp_path / "study", project=project)
    study.write("config/config.yaml", "simulation: {shards: 1}")
    study.write("config/gpus/SMALL.yaml", "kind: overlay\nparameters: {sms: 1}")
    study.write("apps/tiny/app.yaml", "traces: traces")
    study.write("apps/tiny/traces/kernel-1.traceg", one_warp(2))
    target, source = "results/tiny/QV100-SMALL/stats.csv", project / "src/warpmill/timing/l2.py"
    first = study.build(target)

    source.touch()
    assert not study.build(target).jobs

    source.write_text(source.read_text() + "# edited\n")
    run = study.build(target)
    assert set(run.jobs) == {*SIMULATION, "prepare_simulator"}
    assert run.simulated == first.simulated == [("tiny", "QV100-SMALL", 0)]


def test_an_edited_intermediate_file_is_refused_until_it_is_deleted(finished):
    before, launches = (
        finished.stats(HEAT + "stats.csv"),
        finished.folder / "results/heat/launches.csv",
    )
    launches.write_text("".join(launches.read_text().splitlines(keepends=True)[:6]))
    run = finished.snakemake(HEAT + "stats.csv")
    assert run.status == 1
    assert "launches.csv was changed after warpmill made it; delete it" in run.complaint

    launches.unlink()
    (request,) = finished.folder.glob("results/heat/requests/sample/*")
    finished.edit(request, "0.2", "0.9")
    assert not finished.build(HEAT + "stats.csv").simulated
    assert finished.stats(HEAT + "stats.csv") == before
