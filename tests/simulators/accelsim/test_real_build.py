"""Against the build that WARPMILL_ACCELSIM names, in seconds. test_whole_runs.py takes minutes."""

import lzma
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from faults.watching import Watched
from simulators.accelsim.installs import EXIT, QUICK, copy_kernel, stuck_kernel, write_traces
from studies import ScratchStudy
from timing.handmade import USE, make_trace
from warpmill._core.errors import WarpmillError
from warpmill.models.config import Simulation, TimeLimits
from warpmill.simulators.accelsim.install import PROGRAM
from warpmill.study.gpus import load_gpu
from warpmill.study.yaml_files import read_yaml
from warpmill.traces import open_trace
from warpmill.traces.kernel import Cut

pytestmark = pytest.mark.accelsim

AS_QUICK = ("-gpgpu_n_clusters", "2", "-gpgpu_kernel_launch_latency", "100")


def printed(output, name):
    return [int(value) for value in re.findall(rf"^{name} = (\d+)", output, re.MULTILINE)]


def unpack(files):
    for number, path in enumerate(files, 1):
        Path(f"kernel-{number}.traceg").write_bytes(lzma.decompress(path.read_bytes()))
    Path("list").write_text("".join(f"kernel-{n + 1}.traceg\n" for n in range(len(files))))


@pytest.mark.parametrize("folder", ["bfs-sm70-v3", "torch-train-sm70-v3", "vecadd-sm61-v4"])
def test_cycles_equal_those_of_a_run_by_hand(real, corpus, folder):
    path = corpus / "public-traces" / folder / "kernel-1.traceg.xz"
    unpack([path])
    with open_trace(path) as trace:
        counters = real.simulate(trace).counters
        assert counters["warp_instructions"] == trace.counts.warp_instructions
        assert counters["thread_instructions"] == trace.counts.thread_instructions
    assert [counters["cycles"]] == printed(real.by_hand("list", *AS_QUICK), "gpu_sim_cycle")


def test_a_sequence_equals_a_run_by_hand(real, corpus):
    files = [corpus / f"public-traces/bfs-sm70-v3/kernel-{n}.traceg.xz" for n in (1, 2, 3)]
    unpack(files)
    results, by_hand = real.sequence(map(open_trace, files)), real.by_hand("list", *AS_QUICK)
    assert [each.counters["cycles"] for each in results] == printed(by_hand, "gpu_sim_cycle")
    sectors = sum(each.counters["dram_read_sectors"] for each in results)
    assert sectors == printed(by_hand, "total dram reads")[-1]


def test_overlapping_streams_add_up_to_a_run_by_hand(real):
    def traces():
        shapes = [(1, 12), (2, 1), (3, 1), (2, 2)]
        return [copy_kernel(n << 16, stream, blocks) for n, (stream, blocks) in enumerate(shapes)]

    write_traces(traces())
    by_hand = real.by_hand("list", *AS_QUICK, "-gpgpu_concurrent_kernel_sm", "1")
    results = real.sequence(traces(), "QV100-QUICK-MULTI_KERNEL")
    assert {each.status for each in results} == {"ok"}
    for ours, theirs in (
        ("cycles", "gpu_tot_sim_cycle"),
        ("thread_instructions", "gpu_tot_sim_insn"),
    ):
        assert sum(each.counters[ours] for each in results) == printed(by_hand, theirs)[-1]


@pytest.mark.parametrize("streams", [[0, 0, 0, 0, 0], [0, 1, 2, 3], [0, 1, 0, 1, 0, 1]])
def test_no_launch_is_lost_among_concurrent_kernels(real, streams):
    """By hand, this build passes some of these over, and merges the statistics of others."""
    traces = [make_trace([USE] * 3 + [EXIT], extras={"cuda stream id": str(n)}) for n in streams]
    results = real.sequence(traces, "QV100-QUICK-MULTI_KERNEL")
    assert {each.status for each in results} == {"ok"}
    assert sum(each.counters["warp_instructions"] for each in results) == 4 * len(streams)


def test_a_hopper_reduction_fails_by_hand_and_finishes_here(real, corpus):
    path = corpus / "h100-kernels/torch_mm/kernel-21.traceg.xz"
    unpack([path])
    assert "unsupported binary version: 90" in real.by_hand("list", *AS_QUICK)
    with open_trace(path) as trace:
        result = real.simulate(trace)
    assert result.status == "ok"
    kinds = {each["kind"] for each in result.substitutions}
    assert kinds == {"binary version", "generation", "opcode", "trace repair"}


def test_warpgroup_products_are_refused_by_name(real, corpus):
    with open_trace(corpus / "h100-kernels/half_gemm/kernel-5.traceg.xz") as trace:
        result = real.simulate(trace)
    assert result.status == "unsupported"
    assert re.search("bytes of shared memory.*HGMMA.*SYNCS.*UTMALDG", result.message)


def test_every_tested_config_runs_in_both_simulators(real):
    for folder in real.install.glob("gpu-simulator/configs/tested-cfgs/*"):
        if "KEPLER" not in folder.name:  # it has an option that the build does not know
            theirs = real.simulate(copy_kernel(), f"{folder.name}-QUICK")
            assert theirs.counters["l2_read_sectors"] > 0, folder.name
        ours = load_gpu(f"{folder.name}-BUILTIN", config=real.config)
        assert ours.parameters.sms == real.gpu(folder.name).parameters.sms


def test_the_standard_extras_and_the_shipped_overlays_run(real):
    defined = read_yaml(real.install / "util/job_launching/configs/define-standard-cfgs.yml")
    extras = [name for name, entry in defined.items() if "extra_params" in entry]
    shipped = ["L1_DOUBLE", "L2_DOUBLE-L2_DOUBLE", "L2_HALF", "DRAM_DOUBLE", "SMS_DOUBLE"]
    # Two of AccelWattch's modes need measurements of the kernel. The build lacks the other two.
    names = [
        name
        for name in extras + shipped
        if not name.endswith(("_HW", "_HYBRID", "PLUS_SM6", "PAE"))
    ]
    results = {name: real.sequence([copy_kernel()], f"QV100-QUICK-{name}")[0] for name in names}
    assert {name: each.message for name, each in results.items() if each.status != "ok"} == {}
    assert results["L1OFF"].counters["l1_read_sectors"] == 0
    assert results["L1ON"].counters["l1_read_sectors"] == 16


def test_a_cut_launch_comes_near_the_whole_one(real):
    whole = real.simulate(copy_kernel(blocks=2048))
    cut = real.simulate(copy_kernel(blocks=2048, cut=Cut(64, 256)))
    assert cut.status == "cut"
    assert cut.counters["warp_instructions"] == whole.counters["warp_instructions"]
    assert cut.counters["cycles"] == pytest.approx(whole.counters["cycles"], rel=0.15)


def test_a_crash_spares_the_other_launches_and_repeats(real):
    results = real.sequence([copy_kernel(), stuck_kernel(), copy_kernel()])
    assert [each.status for each in results] == ["ok", "crashed", "ok"]
    again = subprocess.run(results[1].repeat, shell=True, capture_output=True, text=True)
    assert again.returncode in (139, -11)
    assert again.stdout.count("launching kernel") == 1


def test_a_deadlock_a_time_out_and_a_memory_kill(real):
    stuck = "-gpgpu_l2_rop_latency 1000000 -gpgpu_n_mem 8"
    results = real.sequence([make_trace([USE, EXIT]), copy_kernel()], options=stuck)
    assert [each.status for each in results] == ["ok", "deadlock"]
    for status, settings in (
        ("timeout", {"time_limits": TimeLimits(simulate=0.3)}),
        ("out_of_memory", {"simulation": Simulation(memory_mb=100)}),
    ):
        assert real.simulate(copy_kernel(), "QV100", **settings).status == status


def test_a_misspelt_option_is_named(real):
    with pytest.raises(WarpmillError, match="Unknown Option: '-gpgpu_n_cluster'"):
        real.sequence([copy_kernel()], options="-gpgpu_n_cluster 2")


def test_power_limits_and_a_rebuild_in_the_workflow(real, tmp_path):
    not_needed = shutil.ignore_patterns("build", "src", ".git", "tracer_nvbit")
    copy = shutil.copytree(real.install, tmp_path / "copy", symlinks=True, ignore=not_needed)
    study = ScratchStudy(Path.cwd())
    write_traces([copy_kernel(), copy_kernel(blocks=8), copy_kernel(4096)], Path("traces"))
    study.write("apps/three/app.yaml", "traces: ../../traces")
    study.write("config/gpus/QUICK.yaml", QUICK + "\noptions: -gpgpu_runtime_stat 100")
    study.write("config/gpus/define-mine.yml", "800_INSN: {extra_params: -gpgpu_max_insn 800}")
    power, limited = "QV100-QUICK-Accelwattch_SASS_SIM", "QV100-QUICK-SEQUENCE-800_INSN"
    study.write(
        "config/config.yaml",
        f"tools: {{accelsim: {copy}}}\nsimulator: accelsim\nsimulation: {{shards: 2}}\n"
        f"workloads: [three]\ngpus: [{power}, {limited}]\nsampling: {{method: all}}\n"
        r"statistics: {sm_0_accesses: {pattern: 'L1D_cache_core\[0\]: Access = (\d+)'}}",
    )
    assert "stopped at -gpgpu_max_insn 800 in launch 1" in study.build().output

    stats = study.stats(f"results/three/{power}/stats.csv")
    kernels = study.rows(f"results/three/{power}/kernels.csv")
    watts = [float(row["kernel_avg_power"]) for row in kernels]
    assert min(watts) < stats["power"] < max(watts)
    assert stats["energy"] == pytest.approx(stats["power"] * stats["time"], rel=1e-3)
    assert stats["total dram reads"] * 32 == stats["dram_read_bytes"] == 12 * 2 * 128
    assert stats["sm_0_accesses"] == (stats["l1_read_sectors"] + stats["l1_write_sectors"]) / 2

    stats = study.stats(f"results/three/{limited}/stats.csv")
    kernels = study.rows(f"results/three/{limited}/kernels.csv")
    assert [row["status"] for row in kernels] == ["ok", "limit", "limit"]
    assert stats["cycles"] == int(kernels[0]["cycles"]) + int(kernels[1]["cycles"])
    assert 800 <= stats["thread_instructions"] < 900
    assert (stats["launches"], stats["launches_simulated"]) == (3, 2)
    assert stats["missing_time_share"] == pytest.approx(2 / 3)
    assert "power" not in stats

    (library,) = copy.glob("gpu-simulator/gpgpu-sim/lib/*/*/release/libcudart.so")
    with library.open("ab") as stream:
        stream.write(b"rebuilt")
    run = study.build()
    assert len(run.simulated) == 6
    assert set(run.jobs) == {"prepare_simulator", "simulate_shard", "estimate_stats", "all"}


def test_a_rerun_after_a_kill_of_the_simulator_ends_as_an_undisturbed_run(real):
    target = "results/three/QV100-ACCELSIM/stats.csv"
    calm, hit = ScratchStudy(Path.cwd() / "calm"), ScratchStudy(Path.cwd() / "hit")
    write_traces([copy_kernel(blocks=blocks) for blocks in (1, 2, 3)], Path("traces"))
    for study in (calm, hit):
        study.write("apps/three/app.yaml", "traces: ../../../traces")
        study.write("config/config.yaml", f"tools: {{accelsim: '{real.install}'}}")
    calm.build(target)

    with Watched(hit, target) as run:
        job = run.frozen_program("simulate.simulate_shard", PROGRAM)
        run.kill(next(each for each in job.children(recursive=True) if each.name() == PROGRAM))
        assert run.wait() == 1
        assert "out_of_memory: it was killed from outside" in run.output
    assert len(hit.build(target).simulated) == 1
    assert (hit.folder / target).read_text() == (calm.folder / target).read_text()
