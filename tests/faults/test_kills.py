"""kill -9, of a job or of Snakemake. tests/gpu/test_kills.py has the stages that need a GPU."""

import shutil

import pytest

from faults.scenes import DISTINCT, STATS, entries
from faults.watching import Watched, exhaustive
from warpmill._core.errors import WarpmillError
from warpmill.profiling.nsys import find_nsys
from warpmill.store import Store
from warpmill.traces import export_text, open_trace

MOMENTS = {
    "restore_profile": ("restore_profile", "profile.json", 0),  # after launches.csv
    "sample": ("sample_launches", "plan.json", 0),
    "restore_traces": ("restore_traces", "_store/traces", 2),
    "prepare": ("prepare_simulator", "builtin.ready", 0),
    "simulate": ("simulate_shard", "_store/results", 2),
    "estimate": ("estimate_stats", "kernels.csv", 0),  # after stats.csv
}
ALWAYS = {("simulate", "snakemake")}


def kill_and_rerun(study, moment, victim):
    """Every result that either run put in the store."""
    with Watched(study, STATS, hold=moment) as first:
        job = first.held_job()
        assert "a workflow is using" in study.warpmill("gc", "--delete").stdout
        first.kill(job if victim == "job" else first.snakemake)
        simulated = first.simulated
    if victim == "snakemake":
        study.build("--unlock", STATS)
    # What the killed run finished is not garbage.
    assert study.warpmill("gc", "--delete").returncode == 0
    with Watched(study, STATS) as second:
        assert second.wait() == 0, second.output
        return simulated + second.simulated


@pytest.mark.parametrize(
    ("stage", "victim"),
    [
        pytest.param(stage, victim, marks=() if (stage, victim) in ALWAYS else exhaustive)
        for stage in MOMENTS
        for victim in ("job", "snakemake")
    ],
)
def test_a_rerun_gives_the_same_stats_and_repeats_no_simulation(study, expected, stage, victim):
    simulated = kill_and_rerun(study, MOMENTS[stage], victim)
    assert (study.folder / STATS).read_text() == expected
    assert len(simulated) == len(set(simulated)) == DISTINCT
    assert not list(study.folder.glob("results/**/.[0-9a-f]*"))


@exhaustive
@pytest.mark.parametrize("victim", ["job", "snakemake"])
@pytest.mark.parametrize(
    "moment", [("list_traces", "_store/traces", 1), ("import_traces", "traces.json", 0)]
)
def test_so_does_a_rerun_of_an_import(study, undisturbed, moment, victim):
    shutil.rmtree(study.folder / "apps/heat")
    study.write("apps/heat/app.yaml", "traces: theirs")
    (study.folder / "apps/heat/theirs").mkdir()
    for launch, record in undisturbed.json("results/heat/traces.json")["launches"].items():
        with (
            open_trace(Store(undisturbed.folder).record_path(record)) as trace,
            (study.folder / f"apps/heat/theirs/kernel-{launch}.traceg").open("wb") as text,
        ):
            export_text(trace, text)
    study.build(STATS)
    expected = (study.folder / STATS).read_text()
    shutil.rmtree(study.folder / "results")

    assert len(kill_and_rerun(study, moment, victim)) == len(entries(study, "results")) == DISTINCT
    assert (study.folder / STATS).read_text() == expected


@exhaustive
@pytest.mark.parametrize("victim", ["job", "snakemake"])
@pytest.mark.parametrize(
    ("stage", "app"),
    [
        ("build.build_app", "build: sleep 600\ncommand: 'true'"),
        ("profile.profile_workload", "command: sleep 600"),
    ],
)
def test_no_program_is_left_running(study, stage, app, victim):
    if stage.startswith("profile"):
        try:
            find_nsys(None)
        except WarpmillError:
            pytest.skip("nsys is not installed")
    study.write("apps/mine/app.yaml", app)
    study.write("config/config.yaml", "tools: {nvbit: nvbit}")
    with Watched(study, "results/mine/profile.nsys-rep") as run:
        job = run.frozen_program(stage, "sleep")
        run.kill(job if victim == "job" else run.snakemake)
