"""The hook that marks PyTorch programs. No GPU is needed, but PyTorch must be a build for CUDA."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.metadata import distributions

import pytest

from warpmill._core.processes import Command
from warpmill.profiling import nsys
from warpmill.profiling.python_hook.warpmill_marks import MARKS, MODULE, TORCH_NOTE

PROGRAM = """
import threading, torch
from torch import nn
from torch._dynamo.utils import counters

def model():
    return nn.Sequential(nn.Linear(4, 6), nn.Sequential(nn.ReLU()))

x = torch.ones(3, 4)
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as own:
    x.sin()
assert [event.name for event in own.events()][0] == "aten::sin"
model()(x)
thread = threading.Thread(target=x.cos)
thread.start()
thread.join()
torch.compile(model(), backend="eager", fullgraph=True)(x)
assert counters["stats"]["unique_graphs"] == 1 and not torch.cuda.is_initialized()
"""


@pytest.mark.parametrize(("code", "is_noted"), [("import torch", True), ("import json", False)])
def test_an_import_of_torch_is_noted(tmp_path, code, is_noted):
    (tmp_path / "torch.py").touch()
    variables = {"PYTHONPATH": str(tmp_path), TORCH_NOTE: str(tmp_path / "note")}
    hooked = nsys._hooked(Command([], environment=variables))
    subprocess.run([sys.executable, "-c", code], env=os.environ | hooked, check=True)
    assert (tmp_path / "note").exists() == is_noted


@pytest.mark.slow
def test_operators_and_modules_get_ranges_and_the_program_is_not_upset(real_nsys, tmp_path):
    if not any(each.name.startswith("nvidia-nvtx") for each in distributions()):
        pytest.skip("PyTorch for CUDA is not installed")
    report, log = tmp_path / "marked.nsys-rep", tmp_path / "log"
    command = Command([sys.executable, "-c", PROGRAM], environment={MARKS: "1"})
    nsys.profile(real_nsys, command, report, log, 300)
    with closing(sqlite3.connect(nsys.to_database(real_nsys, report, tmp_path, log, 60))) as export:
        texts = [text for (text,) in export.execute("SELECT text FROM NVTX_EVENTS ORDER BY start")]
    paths = [text.removeprefix(MODULE) for text in texts if text.startswith(MODULE)]
    assert paths[:4] == ["Sequential", "Sequential.0", "Sequential.1", "Sequential.1.0"]
    for operator, sizes in (("aten::addmm", "[[6], [3, 4], [4, 6]"), ("aten::cos", "[[3, 4]]")):
        assert any(text.startswith(operator) and f"sizes = {sizes}" in text for text in texts)
