import pytest

from studies import ScratchStudy
from warpmill.store import Store

# The slow GPU needs little of the reserve by itself, since launch cost is not sampled.
CONFIG = """\
sampling: {reserve: 1.2}
simulation: {shards: 1}
sweeps:
  slow: {workloads: [cnn_train], baseline: SM90_H100, parameters: {launch_cycles: [100000]}}
"""
FOLDER = "results/sweeps/slow/"


def test_one_target_gives_a_summary_and_plots_from_one_sample(tmp_path):
    study = ScratchStudy(tmp_path, ["apps/cnn_train"])
    study.write("config/config.yaml", CONFIG)
    study.build(FOLDER + "summary.csv", FOLDER + "relative_time.pdf")
    base, slow = study.rows(FOLDER + "summary.csv")
    assert (base["speedup"], slow["launch_cycles"]) == ("1", "100000")
    assert 0 < float(slow["speedup_ci_low"]) < float(slow["speedup_ci_high"]) < 1
    assert (tmp_path / FOLDER / "speedup.pdf").read_bytes().startswith(b"%PDF")
    assert b"/FontFile2" in (tmp_path / FOLDER / "speedup.pdf").read_bytes()  # TrueType, embedded
    assert (tmp_path / FOLDER / "speedup.png").read_bytes().startswith(b"\x89PNG")
    longer = float(study.rows(FOLDER + "relative_time.csv")[1]["value"])
    assert longer == pytest.approx(1 / float(slow["speedup"]), 1e-4)

    # Each GPU's own launches and its extension make up the shared sample.
    samples = []
    for gpu in (base["gpu"], slow["gpu"]):
        own = [row["id"] for row in study.rows(f"results/cnn_train/{gpu}/kernels.csv")]
        extension = study.json(f"{FOLDER}cnn_train/{gpu}/extension-0.json")
        samples.append({*own, *(entry.removeprefix(f"{gpu} ") for entry in extension)})
    assert samples[0] == samples[1]
    assert study.json(f"{FOLDER}cnn_train/{slow['gpu']}/extension-0.json")
    assert base["launches_simulated"] == slow["launches_simulated"] == str(len(samples[0]))

    # Results that the store has lost are simulated again in the same call, and no others.
    summary = (tmp_path / FOLDER / "summary.csv").read_text()
    (tmp_path / FOLDER / "summary.csv").unlink()
    key = min(study.json(f"results/cnn_train/{slow['gpu']}/rounds/1-0.json").items())[1]
    Store(tmp_path).result_path(key).unlink()
    assert len(study.build(FOLDER + "summary.csv").simulated) == 1
    assert (tmp_path / FOLDER / "summary.csv").read_text() == summary

    study.build("sweeps", "--report", "study.html")
    collected = (tmp_path / "study.html").read_text()
    for caption in (
        "Speedup of each GPU",
        "rest on the same",
        "the kernels that make it up",
        "Estimates for",
    ):
        assert caption in collected
