"""`warpmill run`, with no option, on the kinds of program that research code is made of."""

import json
import shutil
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
TUNED = "autotuning took"


@pytest.fixture
def run(nvbit, cli, tmp_path, monkeypatch):
    """Gives the number of launches, and the caveats."""
    # So that tests can share the GPU.
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    folder = shutil.copytree(PROGRAMS, tmp_path / "programs")

    def run(command):
        done = cli("run", "--json", "--", *command.split(), cwd=folder)
        assert done.returncode == 0, done.stderr
        (result,) = json.loads(done.stdout)["results"]
        values = {name: metric["value"] for name, metric in result["metrics"].items()}
        assert values["missing_time_share"] <= 0.01
        assert values["time"] == pytest.approx(values["profiled_time"], rel=0.5)
        provenance = json.loads(Path(folder, result["folder"], "provenance.json").read_text())
        caveats = "\n".join(result["caveats"])
        if "random" not in command:
            assert provenance["tracer"]["first_difference"] is None
            assert "lacked" not in caveats
        return values["launches"], caveats

    return run


@pytest.mark.parametrize("mode", ["default", "reduce-overhead", "max-autotune"])
def test_torch_compile(run, mode):
    launches, caveats = run(f"python compiled.py {mode}")
    assert 240 < launches < 500
    assert TUNED in caveats


def test_tritons_autotuner(run):
    launches, caveats = run("python triton_tuned.py")
    assert launches == 202
    assert TUNED in caveats


def test_cudnns_autotuner(run):
    launches, caveats = run("python cudnn_tuned.py")
    assert 500 < launches < 1000
    assert TUNED in caveats


def test_jax_with_flax_and_optax(run):
    launches, caveats = run("python flax_train.py")
    assert 500 < launches < 2000
    assert TUNED in caveats


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers(run, start):
    assert run(f"python workers.py {start}")[0] == 101 + 201 + 301 + 51


def test_torchrun_from_a_shell_script(run):
    assert run("sh one_rank.sh")[0] > 200


def test_generate_with_a_static_cache(run):
    assert run("python static_generate.py")[0] > 1000


def test_sizes_that_are_drawn_anew(run):
    assert "change from run to run" in run("python random_sizes.py")[1]
