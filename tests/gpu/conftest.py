"""These tests run programs on a GPU of compute capability 9.0, under the real nsys and NVBit."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

from warpmill._core.processes import Command
from warpmill.profiling import LaunchTable, ncu, nsys, read_profile
from warpmill.profiling.counters import read_counters
from warpmill.traces import open_trace
from warpmill.traces.touches import recall
from warpmill.tracing.build import build_tracer
from warpmill.tracing.capture import Outcome, capture
from warpmill.tracing.injection import in_place
from warpmill.tracing.postprocess import postprocess
from warpmill.tracing.spool import Spool
from warpmill.tracing.traced_run import Tracer

APPS = Path(__file__).parent / "apps"


@pytest.fixture(scope="session")
def nvbit():
    if not os.environ.get("WARPMILL_NVBIT"):
        pytest.skip("needs a GPU, and an NVBit release named by WARPMILL_NVBIT")
    return Path(os.environ["WARPMILL_NVBIT"]).absolute()


@pytest.fixture(scope="session")
def binaries(nvbit, tmp_path_factory):
    """The tracer and launch_kinds, built once for all of pytest-xdist's workers."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if os.environ.get("PYTEST_XDIST_WORKER") else folder
    with FileLock(folder / "binaries.lock"):
        if not (folder / "tracer.so").exists():
            source = APPS / "launch_kinds" / "launch_kinds.cu"
            arguments = ["nvcc", "-O3", "-arch=sm_90", "-o", "launch_kinds", source, "-ldl"]
            with subprocess.Popen(arguments, cwd=folder) as compiler:
                build_tracer(nvbit, None, folder / "tracer.so", folder / "tracer.log")
            assert compiler.returncode == 0
    return folder


@dataclass
class Traced:
    command: Command
    folder: Path
    table: LaunchTable
    outcome: Outcome
    traces: dict  # by launch id

    def history(self, launch):
        return recall(*Spool(self.folder / "spool").touches(launch))

    def counters(self):
        """Each launch's warp and thread instructions, by ncu."""
        metrics = ["smsp__inst_executed.sum", "smsp__thread_inst_executed_pred_on.sum"]
        path = self.folder / "counters.csv"
        ncu.collect(ncu.find_ncu(None), self.command, metrics, path, self.folder / "ncu.log", 300)
        columns = read_counters(path, self.table)
        return [columns[metric].tolist() for metric in metrics]


@pytest.fixture
def trace(binaries, tmp_path):
    """Profile a command, then trace the launches `ids`, or all of them."""
    opened = []

    def run(*arguments, ids=None, block_limit=10**9, time_limit=120, cuda=None):
        command, log = Command(arguments, binaries), tmp_path / "log"
        profiler = nsys.find_nsys(None)
        nsys.profile(profiler, command, tmp_path / "profile.nsys-rep", log, 300)
        nsys.export(profiler, tmp_path / "profile.nsys-rep", tmp_path / "launches.csv", log, 300)
        table = read_profile(tmp_path / "launches.csv")
        ids = table.ids.tolist() if ids is None else ids
        spool = Spool(tmp_path / "spool")
        tracer = Tracer(binaries / "tracer.so", block_limit, time_limit, cuda)
        outcome = capture(tracer, in_place(command), table, ids, spool, log)
        traces = {}
        for launch in sorted(set(ids) - set(outcome.missing)):
            with (tmp_path / f"{launch}.wmt").open("wb") as stream:
                postprocess(spool, launch, stream)
            traces[launch] = open_trace(tmp_path / f"{launch}.wmt")
        opened.extend(traces.values())
        return Traced(command, tmp_path, table, outcome, traces)

    yield run
    for each in opened:
        each.close()
