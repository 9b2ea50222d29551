"""The rules, on the H100's measurements in heat's recording."""

import shlex

from studies import ScratchStudy

CONFIG = """\
workloads: [heat@*]
gpus: [SM90_H100]
sampling: {method: random, fraction: 0.4}
simulation: {shards: 1}
"""


def test_a_sample_is_correlated_cold_with_no_gpu_and_a_dry_run_prints_ncus_commands(tmp_path):
    study = ScratchStudy(tmp_path / "a study", ["apps/heat"])
    study.write("config/config.yaml", CONFIG)
    run = study.build("results/heat/SM90_H100/correlation.csv")
    assert "heat on SM90_H100-COLD against ncu on NVIDIA H100 80GB HBM3" in run.output

    sampled = [row["id"] for row in study.rows("results/heat/SM90_H100-COLD/kernels.csv")]
    assert sampled != list(map(str, range(len(sampled))))
    rows = {row["metric"]: row for row in study.rows("results/heat/SM90_H100/correlation.csv")}
    assert rows["warp_instructions"]["mean_absolute_error"] == "0"
    assert float(rows["cycles"]["mean_absolute_error"]) < 0.18
    assert (rows["cycles"]["different_gpu"], rows["cycles"]["caveats"]) == ("false", "")
    pairs = study.rows("results/heat/SM90_H100/correlation_launches.csv")
    assert {row["id"]: row["measured"] for row in pairs if row["metric"] == "cycles"} == {
        row["id"]: row["mean"]
        for row in study.rows("results/heat/hardware.csv")
        if row["metric"] == "sm__cycles_active.max" and row["id"] in sampled
    }

    dry = study.build("--dry-run", "hardware", "correlate", hardware={"device": 2})
    assert "no recorded hardware.csv or no program to run: heat@large" in dry.output
    assert dry.jobs["correlate_workloads"] == 1
    commands = [shlex.split(line) for line in dry.output.splitlines() if "--launch-count" in line]
    assert {(*words[:2], words[-1]) for words in commands} == {
        ("CUDA_VISIBLE_DEVICES=2", "ncu", "./heat")
    }
    assert sum(int(words[words.index("--launch-count") + 1]) for words in commands) == len(sampled)
