"""Real-size programs from their recordings, with default settings."""

import shutil

import pytest

from studies import ScratchStudy


def test_llama_comes_out_as_measured_and_bound_by_memory(tmp_path):
    study = ScratchStudy(tmp_path / "study", ["apps/llama8b_decode"])
    target = "results/llama8b_decode/SM90_H100/stats.csv"
    run, stats = study.build(target), study.stats(target)
    assert stats["time"] == pytest.approx(stats["profiled_time"], rel=0.04)
    assert stats["model_error"] >= abs(stats["time"] / stats["profiled_time"] - 1)
    assert stats["dram_read_bytes"] > 720e9
    assert stats["history_known_share"] == 1
    assert stats["slots_memory"] > 5 * stats["slots_barrier"]
    slots = [value for name, value in stats.items() if name.startswith("slots_")]
    assert sum(slots) == pytest.approx(1, abs=1e-4)
    assert "model error" in run.output and "measured 492.8 ms on NVIDIA H100" in run.output
    assumed = study.json("results/llama8b_decode/SM90_H100/provenance.json")["substitutions"]
    assert "no_address" not in {each["kind"] for each in assumed}

    # Without the random initialisation, from the same recording.
    study.edit("apps/llama8b_decode/app.yaml", "command:", "region: {launches: 595-}\ncommand:")
    run, region = study.build(target), study.stats(target)
    assert "the region has 77 of the recording's 80 sampled launches\n" in run.output
    assert (region["launches"], region["launches_simulated"]) == (74_045 - 595, 77)
    assert region["time"] == pytest.approx(region["profiled_time"], rel=0.04)
    assert region["profiled_time"] == pytest.approx(0.933 * stats["profiled_time"], rel=0.001)
    kernels = study.rows("results/llama8b_decode/SM90_H100/kernels.csv")
    assert len(kernels) == 77 and not any("distribution" in str(row) for row in kernels)


def test_a_partial_recording_of_format_1_gives_a_result_and_says_what_it_lacks(corpus, tmp_path):
    study = ScratchStudy(tmp_path / "study", [])
    shutil.copytree(corpus / "whole-runs" / "cupy_solver", study.folder / "apps" / "solver")
    target = "results/solver/SM90_H100/stats.csv"
    run, stats = study.build(target), study.stats(target)
    assert stats["time"] == pytest.approx(46.4e6, rel=0.1)
    assert stats["history_known_share"] < 0.5
    assert "of what L2 holds as launches start is known" in run.output
