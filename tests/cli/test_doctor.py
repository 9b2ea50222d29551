"""Stand-ins that only state a release test what doctor advises; tests/gpu has the real tools."""

import json
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from warpmill._core.errors import WarpmillError
from warpmill._core.files import write_json
from warpmill.cli import doctor, simulate
from warpmill.cli.doctor.checks import examine_machine
from warpmill.study.config import load_config

DRIVER = """
#include <string.h>
int cuInit(int flags) { return STATUS; }
int cuGetErrorName(int status, const char **name) { *name = "CUDA_ERROR_NO_DEVICE"; return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Stand-in"); return 0; }
int cuDeviceGetAttribute(int *value, int key, int device) { *value = 9 * (key == 75); return 0; }
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Sets up a driver for CUDA 12.4 and a toolkit, and returns the config's tools."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.delenv("WARPMILL_NVBIT", raising=False)

    def set_up(status=0, nvcc="12.8", nvdisasm="12.8"):
        compiler = ["gcc", "-shared", "-fPIC", f"-DSTATUS={status}", "-olibcuda.so.1", "-xc", "-"]
        subprocess.run(compiler, input=DRIVER, text=True, check=True)
        (tmp_path / "bin").mkdir()
        releases = {"nvcc": nvcc, "nvdisasm": nvdisasm, "cuobjdump": nvcc, "nsys": "2025.3"}
        for name, release in releases.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho release {release}, V0\n")
            (tmp_path / "bin" / name).chmod(0o755)
        calls = "nvbit_at_graph_node_launch nvbit_get_func_config nvbit_dump_cubin"
        (tmp_path / "nvbit.h").write_text(f'#define NVBIT_VERSION "1.8"\n{calls}')
        (tmp_path / "libnvbit.a").touch()
        (tmp_path / "instr_types.h").touch()
        return dict.fromkeys(("cuda", "nsys", "nvbit"), str(tmp_path))

    return set_up


def check(tools):
    write_json(Path("config/config.yaml"), {"tools": tools})
    done = CliRunner().invoke(doctor.command, ["--quick", "--json"], catch_exceptions=False)
    report = json.loads(done.stdout)
    assert done.exit_code == (0 if report["ok"] else 1)
    failed = {c["part"]: c["detail"] for c in report["checks"] if c["status"] == "failed"}
    return failed, {c["part"]: c["detail"] for c in report["checks"]}


def test_tools_that_fit_are_listed_with_their_releases(machine):
    failed, details = check(machine())
    assert not failed
    assert details["driver"] == "for CUDA 12.4, with 2 x Stand-in (sm_90)"
    assert details["nsys"].startswith("2025.3 at ")
    assert details["NVBit"].startswith("1.8 in ") and "1.7.7.1 is tested" in details["NVBit"]


@pytest.mark.parametrize(
    ("fault", "setting", "part", "advice"),
    [
        ({"status": 100}, {}, "driver", "CUDA_ERROR_NO_DEVICE"),
        ({"nvcc": "13.0", "nvdisasm": "13.0"}, {}, "nvcc", "set tools.cuda to a CUDA 12 toolkit"),
        ({"nvcc": "12.10"}, {}, "nvdisasm", "is older than nvcc 12.10"),
        ({}, {"nvbit": "bin"}, "NVBit", "not an unpacked NVBit release"),
        ({}, {"ncu": "bin"}, "ncu", "tools.ncu"),
        ({}, {"accelsim": "bin"}, "Accel-Sim", "tools.accelsim"),
        ({}, {"macsim": "bin"}, "MacSim", "tools.macsim"),
        ({}, {"gpgpusim": "bin"}, "GPGPU-Sim", "tools.gpgpusim"),
        ({}, {"accelsim_tracer": "bin"}, "accelsim tracer", "tools.accelsim_tracer"),
    ],
)
def test_the_one_part_to_change_is_named(machine, fault, setting, part, advice):
    failed, _ = check(machine(**fault) | setting)
    assert list(failed) == [part] and advice in failed[part]


def test_with_no_gpu_the_trials_are_skipped_and_the_model_still_runs(machine, tmp_path):
    machine(status=100)
    findings = examine_machine(load_config(tmp_path), tmp_path / "log")
    status = {finding.part: finding.status for finding in findings}
    assert "failed" not in status.values()
    assert (status["driver"], status["tracing"]) == ("missing", "skipped")
    assert status["built-in model"] == "ok"


def test_simulate_says_that_gpgpusim_takes_no_traces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(WarpmillError, match="GPGPU-Sim runs programs, and not traces"):
        CliRunner().invoke(
            simulate.command, ["a.wmt", "--gpu", "H100-GPGPUSIM"], catch_exceptions=False
        )
