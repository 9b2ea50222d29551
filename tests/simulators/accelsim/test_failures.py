"""How a run's ending is handled. The made-up program replays real logs, or misbehaves."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from simulators.accelsim.installs import EXIT, LOGS, Site, copy_kernel, write_traces
from studies import ScratchStudy
from timing.handmade import make_trace, sass
from warpmill._core.errors import WarpmillError
from warpmill.models.config import PrintedStatistic, Simulation, TimeLimits
from warpmill.models.metrics import metrics_of, with_derived
from warpmill.simulators import get_simulator
from warpmill.study.gpus import load_gpu
from warpmill.traces.kernel import Cut

FOLDER = "results/three/QV100-ACCELSIM/"
STARTS = "echo Processing kernel; "
ENDS = f"tail -3 '{LOGS}/normal.log'"
SECOND_IS_KILLED = "if grep -q 'grid dim = (2' kernel-1.traceg; then kill -KILL $$; fi; "
GREEDY = f"{STARTS}exec '{sys.executable}' -c 'import time; a = b\"a\" * 10**8; time.sleep(60)'"


def replay(name):
    return f"cat '{LOGS / name}.log'; "


def behave(site, script):
    (site.install / "behaviour").write_text(script)


@pytest.mark.parametrize(
    ("script", "settings", "status", "message"),
    [
        (replay("version"), {}, "crashed", "unsupported binary version"),
        (replay("crash") + "kill -ABRT $$", {}, "crashed", "deallocate_barrier"),
        (STARTS + "kill -SEGV $$", {}, "crashed", "killed by signal 11"),
        (STARTS, {}, "crashed", "status 0, but with no result"),
        (STARTS + f"tail -5 '{LOGS}/deadlock.log'; exit 134", {}, "deadlock", "last writeback"),
        (replay("limit"), {}, "limit", "stopped at a limit"),
        (STARTS + "kill -KILL $$", {}, "out_of_memory", "killed from outside"),
        (STARTS + "kill -TERM $$", {}, "crashed", "signal 15"),
        (STARTS + "echo std::bad_alloc; kill -ABRT $$", {}, "out_of_memory", "refused it"),
        (GREEDY, {"simulation": Simulation(memory_mb=50)}, "out_of_memory", "over 50 MB"),
        (STARTS + "sleep 60", {"time_limits": TimeLimits(simulate=0.2)}, "timeout", "0.2 s"),
    ],
)
def test_failures_are_told_apart_and_can_be_repeated(made_up, script, settings, status, message):
    behave(made_up, script)
    result = made_up.simulate(copy_kernel(), **settings)
    assert (result.status, result.counters) == (status, {})
    assert message in result.message
    assert result.retryable == (message in ("killed from outside", "signal 15", "refused it"))

    behave(made_up, 'cat $2 $4 $(cat $4) | grep -e n_clusters -e "grid dim"')
    again = subprocess.run(result.repeat, shell=True, capture_output=True, text=True)
    assert again.stdout == "-gpgpu_n_clusters 1\n-grid dim = (2,1,1)\n"


def test_a_normal_end_counts_whatever_the_exit_status(made_up):
    behave(made_up, replay("normal") + "exit 1")  # as release 1.2 ends
    results = made_up.sequence([copy_kernel(stream=stream) for stream in (1, 2, 1)])
    assert [each.counters["cycles"] for each in results] == [647, 498, 656]


@pytest.mark.parametrize(
    ("work", "scale"),
    [
        ((), 8),
        (((64, 8), (448, 8)), 8),
        (((64, 56), (448, 8)), 2),  # the traced blocks are the heavy ones
        (((64, 8), (448, 24)), 22),
    ],
)
def test_a_cut_launch_is_scaled_by_its_work(made_up, work, scale):
    behave(made_up, replay("normal").replace("; ", " | sed '/gpgpu_simulation_time/q'; ") + ENDS)
    counters = made_up.simulate(copy_kernel(blocks=512, cut=Cut(64, 512, work=work))).counters
    assert counters["warp_instructions"] == pytest.approx(16 * scale)
    assert counters["cycles"] == 100 + 547 * scale


def test_a_config_that_is_refused_is_no_fault_of_a_launch(made_up):
    behave(made_up, replay("option") + "exit 1")
    with pytest.raises(WarpmillError, match=r"not start as GPU QV100-QUICK: .*Unknown Option"):
        made_up.simulate(copy_kernel())


def test_power_is_reported_with_its_energy(made_up):
    behave(made_up, f"cp '{LOGS}/power_report.log' accelwattch_power_report.log; {replay('power')}")
    _, result = made_up.sequence([copy_kernel(), copy_kernel()], "QV100-POWER")
    metrics = metrics_of(with_derived(result.counters, made_up.gpu("QV100")))
    assert metrics["power"] == pytest.approx(62.1215)
    assert metrics["energy"] == pytest.approx(62.1215 * 675)
    assert metrics["occupancy"] == pytest.approx(0.113029)


def test_a_new_pattern_is_read_from_the_kept_log(made_up):
    behave(made_up, replay("normal"))
    made_up.simulate(copy_kernel())
    behave(made_up, "exit 1")
    mine = {"stream": PrintedStatistic(pattern=r"cuda_stream_id: (\d+)", kind="value")}
    assert made_up.simulate(copy_kernel(), statistics=mine).details["stream"] == 1


def test_a_sequence_goes_on_after_a_failure_with_what_is_left_of_its_limit(made_up):
    first_time = f"if grep -q kernel-1 $4; then {replay('deadlock')} exit 134; fi; "
    behave(made_up, first_time + f"grep max_insn $2 > '{Path.cwd()}/left'; {replay('normal')}")
    unknown = make_trace([sass("NOVEL"), EXIT])
    traces = [copy_kernel(), unknown, copy_kernel(), copy_kernel()]
    results = made_up.sequence(traces, options="-gpgpu_max_insn 9000")
    assert [each.status for each in results] == ["ok", "unsupported", "deadlock", "ok"]
    assert [len(each.substitutions) for each in results] == [0, 0, 0, 1]
    assert Path("left").read_text() == f"-gpgpu_max_insn {9000 - 64}\n"
    assert Path(results[2].log).with_name("kernelslist.g").read_text() == "kernel-3.traceg\n"


def test_the_time_limit_of_a_sequence_is_for_each_launch(made_up):
    slow = "for n in 1 2 3 4 5 6 7 8 9 10 11 12; do echo launching kernel name; sleep 0.2; done; "
    behave(made_up, slow + replay("normal"))
    assert made_up.simulate(copy_kernel(), time_limits=TimeLimits(simulate=2)).status == "ok"


def test_no_text_is_written_far_beyond_a_limit(made_up):
    behave(made_up, f"wc -l < $4 > '{Path.cwd()}/listed'; {replay('limit')}")
    results = made_up.sequence([copy_kernel() for _ in range(9)], options="-gpgpu_max_insn 800")
    assert [each.status for each in results] == ["ok"] + 8 * ["limit"]
    assert [each.counters.get("cycles") for each in results] == [647, 307] + 7 * [None]
    assert int(Path("listed").read_text()) == 4


def test_a_rebuild_is_another_simulator_and_leaves_a_planned_job_alone(made_up):
    behave(made_up, replay("normal"))
    planned, late = made_up.simulator(), made_up.simulator()
    program = made_up.install / "gpu-simulator/bin/release/accel-sim.out"
    planned.prepare(load_gpu("QV100"))
    program.touch()
    assert late.identity() == planned.identity()

    program.write_text("#!/bin/sh\nexit 1")
    assert made_up.simulator().identity() != planned.identity()
    job = get_simulator("accelsim", made_up.config, planned.identity())
    assert job.simulate(copy_kernel(), made_up.gpu("QV100")).status == "ok"

    shutil.rmtree("results")
    with pytest.raises(WarpmillError, match="was rebuilt as this run started"):
        late.prepare(load_gpu("QV100"))
    program.unlink()
    with pytest.raises(WarpmillError, match="build it first"):
        made_up.simulator().identity()


def study_of_three(site, sizes=(1, 2, 3)):
    study = ScratchStudy(Path.cwd())
    write_traces([copy_kernel(blocks=blocks) for blocks in sizes], Path("traces"))
    study.write("apps/three/app.yaml", "traces: ../../traces")
    study.write("config/config.yaml", f"tools: {{accelsim: '{site.install}'}}")
    return study


def test_a_time_out_fails_the_target_keeps_the_rest_and_is_tried_again(made_up):
    study = study_of_three(made_up)
    settings = {"simulation": {"shards": 1}, "sampling": {"method": "all"}}
    hangs = "if grep -q 'grid dim = (2' kernel-1.traceg; then sleep 60; fi; "
    behave(made_up, STARTS + hangs + replay("normal"))
    short = {**settings, "time_limits": {"simulate": 3}}

    run = study.snakemake(FOLDER + "stats.csv", **short)
    assert (run.status, len(run.simulated)) == (1, 3)
    assert "1 of 3 launches gave no result" in run.complaint
    assert "timeout: it passed time_limits.simulate, 3 s. Repeat it with `cd " in run.complaint

    assert not study.build(FOLDER + "stats.csv", **short, allow_partial=True).simulated
    assert study.stats(FOLDER + "stats.csv")["missing_time_share"] == pytest.approx(1 / 3)
    assert [row["status"] for row in study.rows(FOLDER + "kernels.csv")] == ["ok", "timeout", "ok"]

    behave(made_up, replay("normal"))
    assert [each[2] for each in study.build(FOLDER + "stats.csv", **settings).simulated] == [1]
    assert study.stats(FOLDER + "stats.csv")["missing_time_share"] == 0


def test_a_killed_launch_alone_is_tried_again_by_the_same_command(made_up):
    study = study_of_three(made_up)
    settings = {"simulation": {"shards": 1}, "sampling": {"method": "all"}}
    behave(made_up, STARTS + SECOND_IS_KILLED + replay("normal"))

    run = study.snakemake(FOLDER + "stats.csv", **settings)
    assert (run.status, len(run.simulated)) == (1, 3)
    assert f"Launch 1, {copy_kernel().name}: out_of_memory: it was killed" in run.complaint
    assert "warp instructions; allow" not in run.output
    assert "Error in rule simulate_shard" in run.output  # which is what a cluster retries

    behave(made_up, replay("normal"))
    assert [each[2] for each in study.build(FOLDER + "stats.csv", **settings).simulated] == [1]
    assert study.stats(FOLDER + "stats.csv")["missing_time_share"] == 0


def test_a_sequence_that_is_killed_again_at_another_launch_is_still_tried_again(made_up):
    study = study_of_three(made_up)
    target = "results/three/QV100-ACCELSIM-SEQUENCE/stats.csv"
    for launch, before in enumerate([STARTS, f"head -66 '{LOGS}/normal.log'; "]):
        dies = f"if grep -q kernel-1 $4; then {before} kill -KILL $$; fi; "
        behave(made_up, dies + replay("normal"))
        run = study.snakemake(target)
        assert f"Launch {launch}, {copy_kernel().name}: out_of_memory" in run.complaint
        assert "Error in rule simulate_shard" in run.output

    behave(made_up, replay("normal"))
    study.build(target)
    assert study.stats(target)["missing_time_share"] == 0


def test_a_long_job_is_forecast_and_allow_partial_does_without_a_killed_launch(made_up):
    study = study_of_three(made_up, sizes=range(1, 13))
    behave(made_up, STARTS + SECOND_IS_KILLED + replay("normal"))
    run = study.build(FOLDER + "stats.csv", simulation={"shards": 1}, allow_partial=True)
    # 78 blocks of 8 instructions, and 10 s for each launch.
    assert "1-0.json: 624 warp instructions; allow 2 min" in run.output
    statuses = [row["status"] for row in study.rows(FOLDER + "kernels.csv")]
    assert statuses == ["ok", "out_of_memory"] + 10 * ["ok"]


def test_jobs_wait_for_each_other_where_memory_would_not_hold_both(made_up):
    study = study_of_three(made_up)
    # The second of two simulators that ran at once would find the folder there.
    alone = f"mkdir '{Path.cwd()}/busy' || exit; sleep 2; rmdir '{Path.cwd()}/busy'; "
    behave(made_up, STARTS + alone + replay("normal"))
    study.build(FOLDER + "stats.csv", simulation={"shards": 2, "memory_mb": 10**9})
    assert study.stats(FOLDER + "stats.csv")["launches_simulated"] == 3


def test_a_sequence_of_a_sampled_workload_is_refused_before_any_job():
    study = ScratchStudy(Path.cwd(), ["apps/torch_mm"])
    run = study.snakemake("results/torch_mm/QV100-SEQUENCE/stats.csv")
    assert (run.status, run.jobs) == (1, {})
    assert run.complaint.endswith("every launch of torch_mm: set sampling: {method: all}")


def test_an_install_can_be_named_by_a_program_with_gpgpu_sim_elsewhere(made_up, monkeypatch):
    root, options = made_up.install / "gpu-simulator", made_up.gpu("QV100").options
    debug = shutil.copytree(root / "bin/release", root / "bin/debug") / "accel-sim.out"
    debug.write_text(f"#!/bin/sh\n{replay('power')}")
    monkeypatch.setenv("GPGPUSIM_ROOT", str((root / "gpgpu-sim").rename(Path.cwd() / "apart")))
    site = Site(debug)
    assert site.gpu("QV100").options == options
    assert site.simulate(copy_kernel()).status == "ok"
