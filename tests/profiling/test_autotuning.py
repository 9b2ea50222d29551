import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from warpmill import read_profile
from warpmill._core.processes import Command
from warpmill.profiling import autotuning, nsys
from warpmill.profiling.compiler_caches import cached_files, with_caches
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.profiling.table import Labels, LaunchTable
from warpmill.study.apps.regions import select_region


def marked(calls):
    """Small letters are kernels, and capitals the calls of `autotuning.LETTERS`."""
    times = np.array([at for at, call in enumerate(calls) if call.islower()])
    others = [(at, 7, call) for at, call in enumerate(calls) if call.isupper()]
    names = Labels(tuple("abcd"), np.array(["abcd".index(calls[at]) for at in times], np.int32))
    ones, shapes = np.ones(len(times), int), np.ones((len(times), 3), int)
    table = LaunchTable(ones.cumsum() - 1, names, shapes, shapes, ones, ones, ones, ones)
    tuning = autotuning.find_trials(table, 7 * ones, times, np.array(others, autotuning.CALL))
    return replace(table, tuning=tuning)


@pytest.mark.parametrize(
    ("calls", "marks"),
    [
        ("d CCS aSRaRW bcSRbcRW XX bcd", "0 11 1122 000"),
        # The winner is the longest trial that the program goes on with.
        ("CCS aSRaRW abSRabRW XX ab", "11 1122 00"),
        ("CCS aSRaRW abSRabRW XX ac", "12 1111 00"),
        ("CCS aSRaRW bSRbRW XX a CCS cSRcRW dSRdRW XX d", "12 11 0 11 12 0"),
    ],
)
def test_cudnns_trials_and_their_winner_are_found(calls, marks):
    assert "".join(map(str, marked(calls.replace(" ", "")).tuning)) == marks.replace(" ", "")


@pytest.mark.parametrize(
    "calls",
    [
        "CCS aSRaRW bSRbRW XX",
        "CCS aSRaRW bSRbRW XX c",
        "CCS aSRaRW XX a",
        "CCS aSRaRW bSRbRW XX CCS aSRaRW bSRbRW XX",
        "CC RaRW RbRW XX a",
    ],
)
def test_a_program_that_times_its_own_work_is_left_whole(calls):
    assert marked(calls.replace(" ", "")).tuning is None


def test_trials_survive_the_launch_table_and_are_in_no_region(tmp_path):
    write_launch_table(marked("dCCSaSRaRWbSRbRWXXb"), tmp_path / "launches.csv")
    table = read_profile(tmp_path / "launches.csv")
    assert table.tuning.tolist() == [0, 1, 1, 1, 2, 0]
    assert select_region(table, {}).ids.tolist() == [0, 5]
    assert select_region(table, {"kernels": "b"}).ids.tolist() == [5]


def test_the_users_own_caches_are_kept_and_watched(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "theirs"))
    monkeypatch.delenv("TORCHINDUCTOR_CACHE_DIR", raising=False)
    own = Command([], environment={"TRITON_CACHE_AUTOTUNING": "0"})
    command = with_caches(own, tmp_path / "ours")
    assert "TRITON_CACHE_DIR" not in command.environment
    assert command.environment["TRITON_CACHE_AUTOTUNING"] == "0"
    files = {tmp_path / "theirs/key/kernel", tmp_path / "ours/inductor/graph"}
    for path in files:
        path.parent.mkdir(parents=True)
        path.touch()
    assert cached_files(command) == files


@pytest.mark.parametrize(
    ("ending", "status"), [("os._exit(3)", 3), ("os.kill(os.getpid(), 15)", -signal.SIGTERM)]
)
def test_the_hook_changes_neither_an_ending_nor_the_users_own_hook(tmp_path, ending, status):
    (tmp_path / "sitecustomize.py").write_text("WHOSE = 'theirs'")
    hooked = nsys._hooked(Command([], environment={"PYTHONPATH": str(tmp_path)}))
    code = f"import os, sitecustomize; print(sitecustomize.WHOSE, flush=True); {ending}"
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | hooked, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (status, b"theirs\n", b"")


def test_the_hook_lets_another_thread_finish_saving():
    code = """
import ctypes, hashlib, os, threading, types
def save():
    hashlib.pbkdf2_hmac("sha256", b"", b"", 100_000)
    print("saved", flush=True)
stop = threading.Thread(target=save).start
ctypes.CDLL = lambda *_: types.SimpleNamespace(cuCtxSynchronize=int, cuProfilerStop=stop)
os._exit(0)
"""
    environment = os.environ | nsys._hooked(Command([]))
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"saved\n"
