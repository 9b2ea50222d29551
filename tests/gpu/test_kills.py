"""kill -9 in each stage that runs the program or its tools."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from faults.scenes import STATS, entries, flip_a_bit, new_study
from faults.watching import Watched

# Each job is caught with one of its programs running, or else held as it writes a file.
MOMENTS = [
    ("build.build_app", "nvcc"),
    ("profile.profile_workload", "heat"),
    ("export_profile", "profile.json", 0),
    ("trace.trace_launches", "heat"),
    ("postprocess_traces", "_store/traces", 2),
]
EXACT = ("launches", "warp_instructions", "thread_instructions", "l1_read_sectors")


def kill_at(study, moment, victim):
    is_held = len(moment) == 3
    with Watched(study, STATS, "--cores=4", hold=moment if is_held else ("", "", 0)) as run:
        job = run.held_job() if is_held else run.frozen_program(*moment)
        run.kill(job if victim == "job" else run.snakemake)
    if victim == "snakemake":
        study.build("--unlock", STATS)


@pytest.fixture(scope="module")
def studies(nvbit, tmp_path_factory):
    """Side by side: a study left alone, and one for each victim that is killed in every stage."""

    def run(victim):
        study = new_study(root / victim)
        study.edit("config/config.yaml", "sampling", f"tools: {{nvbit: {nvbit}}}\nsampling")
        for moment in MOMENTS if victim != "nobody" else ():
            kill_at(study, moment, victim)
        return study, study.build(STATS)

    root, victims = tmp_path_factory.mktemp("kills"), ("nobody", "job", "snakemake")
    with ThreadPoolExecutor() as pool:
        return {victim: pool.submit(run, victim) for victim in victims}


@pytest.mark.parametrize("victim", ["job", "snakemake"])
def test_the_last_rerun_gives_the_same_stats_and_needs_no_gpu(studies, victim):
    study, last_run = studies[victim].result()
    assert not {"build_app", "profile_workload", "trace_launches"} & set(last_run.jobs)
    assert not list(study.folder.glob("results/_store/captures/*/spool/run-*"))
    undisturbed, _ = studies["nobody"].result()
    stats, expected = study.stats(STATS), undisturbed.stats(STATS)
    assert [stats[name] for name in EXACT] == [expected[name] for name in EXACT]
    # Each capture has its own device addresses, and so its own cache sets.
    assert stats["cycles"] == pytest.approx(expected["cycles"], rel=0.05)


def test_a_damaged_trace_is_traced_again_and_no_other(studies, tmp_path):
    undisturbed, _ = studies["nobody"].result()
    study = new_study(tmp_path)
    shutil.copytree(undisturbed.folder, study.folder, symlinks=True, dirs_exist_ok=True)
    first = study.json("results/heat/traces.json")["launches"]["0"]["digest"]
    flip_a_bit(next(path for path in entries(study, "traces") if path.stem == first))
    target = "results/heat/H100/stats.csv"
    assert "run again to retrace them" in study.snakemake(target).complaint
    run = study.build(target)
    assert "traced 1 launch; 10 were in the store" in run.output
    assert not run.jobs["profile_workload"]
