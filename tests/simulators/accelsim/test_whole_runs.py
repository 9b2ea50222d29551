"""PyTorch's kernels through the workflow and a real build. These take minutes."""

import csv
from pathlib import Path

import pytest

from studies import ScratchStudy

pytestmark = [pytest.mark.accelsim, pytest.mark.slow]

FOLDER = "results/torch/SM7_QV100-ACCELSIM/"


def simulate(accelsim, traces):
    study = ScratchStudy(Path.cwd())
    study.write("apps/torch/app.yaml", f"traces: {traces}")
    study.build(FOLDER + "stats.csv", tools={"accelsim": str(accelsim)})
    listed = study.json(FOLDER + "provenance.json")["substitutions"]
    return study.rows(FOLDER + "kernels.csv"), {each["what"]: each["count"] for each in listed}


def test_torch_mm_as_traced_on_an_h100(accelsim, corpus):
    kernels, substitutions = simulate(accelsim, corpus / "h100-kernels/torch_mm")
    with (corpus / "h100-kernels/kernels.csv").open() as stream:
        known = [row for row in csv.DictReader(stream) if row["file"].startswith("torch_mm/")]
    assert [row["status"] for row in kernels] == 28 * ["ok"]
    assert [row["cycles"] for row in kernels] == [row["accelsim_qv100_cycles"] for row in known]
    assert (substitutions["sm_90"], substitutions["exit_masks"]) == (28, 2)
    assert "LDGSTS" not in substitutions


def test_a_training_run_as_traced_on_a_v100(accelsim, corpus):
    kernels, substitutions = simulate(accelsim, corpus / "public-traces/torch-train-sm70-v3")
    assert [row["status"] for row in kernels] == 131 * ["ok"]
    assert substitutions == {"exit_masks": 20}
