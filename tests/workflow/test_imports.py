"""Apps that name a folder of Accel-Sim traces."""

import csv

from one_warp import one_warp
from profiling.test_kineto import document, launch
from studies import ScratchStudy

FOLDER = "results/theirs/SM90_H100/"


def study_of(folder, app):
    study = ScratchStudy(folder)
    study.write("apps/theirs/app.yaml", app)
    study.write("config/config.yaml", "simulation: {shards: 1}\nsampling: {method: random}")
    return study


def test_without_a_profile_every_launch_is_simulated(tmp_path, corpus):
    traces = corpus / "public-traces/bfs-sm70-v3"
    study = study_of(tmp_path, f"traces: {traces}")
    assert "from imported traces" in study.build(FOLDER + "stats.csv").output
    stats = study.stats(FOLDER + "stats.csv")
    with (traces / "expected.csv").open() as stream:
        expected = list(csv.DictReader(stream))
    assert stats["launches_simulated"] == len(expected) == 16
    assert stats["warp_instructions"] == sum(int(row["warp_instructions"]) for row in expected)
    assert stats["profiled_time"] is None


def test_with_a_profile_a_region_is_sampled(tmp_path, corpus):
    traces, profile = corpus / "h100-kernels/torch_mm", corpus / "gpu-profiles/torch_mm.csv.xz"
    region = "region: {kernels: CatArray, launches: 0-5}"
    study = study_of(tmp_path, f"traces: {traces}\nprofile: {profile}\n{region}")
    assert "cover only the region" in study.build(FOLDER + "stats.csv").output
    stats = study.stats(FOLDER + "stats.csv")
    assert (stats["launches"], stats["launches_simulated"]) == (5, 1)
    assert stats["warp_instructions"] == 5 * 92966
    assert 0.1 < stats["region_time_share"] < 0.2


def test_a_profile_of_another_program_is_refused(tmp_path, corpus):
    traces, profile = corpus / "h100-kernels/torch_mm", corpus / "gpu-profiles/graphs.csv.xz"
    run = study_of(tmp_path, f"traces: {traces}\nprofile: {profile}").snakemake(
        FOLDER + "stats.csv"
    )
    assert run.status == 1
    assert "has 254 launches" in run.complaint


def test_a_rank_from_pytorchs_profiler_needs_no_trace_of_nccl(tmp_path):
    sizes = {"In_msg_nelems": 2**20, "Out_msg_nelems": 2**20, "Group_size": 8, "dtype": "Float"}
    events = launch("ncclDevKernel_Generic()", 10, Collective_name="allreduce", **sizes)
    events += launch("step()", 20)
    events[-1]["args"] |= {"grid": [1, 1, 1], "block": [32, 1, 1]}
    study = study_of(tmp_path, "traces: traces\nprofile: trace.json")
    study.write("apps/theirs/trace.json", document(events))
    study.write("apps/theirs/traces/kernel-1.traceg", one_warp(10))
    study.write("apps/theirs/traces/kernelslist.g", "kernel-1.traceg\n")
    assert "wait for no other rank" in study.build(FOLDER + "stats.csv", FOLDER + "chakra").output
    stats = study.stats(FOLDER + "stats.csv")
    assert (stats["launches"], stats["warp_instructions"]) == (1, 10)
    assert stats["elapsed_time"] > stats["communication_time"] + stats["time"] > 40_000
    assert b"all_reduce" in (tmp_path / FOLDER / "chakra/rank.0.et").read_bytes()
