import json

import pytest
from click.testing import CliRunner

from sampling.tables import model_run
from warpmill import read_profile, sample
from warpmill._core.files import read_json
from warpmill.cli.sample import command
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.sampling import Plan


@pytest.fixture
def profile(tmp_path):
    write_launch_table(model_run(500), path := tmp_path / "my run.csv")
    return path


def test_the_command_gives_the_plan_that_python_gives(cli, profile, tmp_path):
    done = cli("sample", profile, "--error", 0.02, "--seed", 4, "--json", "-o", tmp_path / "p.json")
    plan, printed = sample(read_profile(profile), error=0.02, seed=4), json.loads(done.stdout)
    assert printed["method"] == "ratio"
    assert (printed["launches"], printed["speedup"]) == (plan.launches, plan.speedup)
    assert Plan.from_json(read_json(tmp_path / "p.json")) == plan


def test_a_method_takes_its_options(cli, profile):
    done = cli("sample", profile, "--method", "random", "--fraction", 0.1)
    assert "simulate  50 launches" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--error", "5"], "0.05 means 5%"),
        (["--method", "stme"], "did you mean stem"),
        (["--method", "pka"], "pka needs more than a profile"),
        (["-o", "my run.csv"], "would overwrite the profile"),
    ],
)
def test_bad_arguments_give_one_line(cli, profile, arguments, message):
    done = cli("sample", profile, "--json", *arguments, cwd=profile.parent)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert message in line


def test_only_a_plan_is_overwritten(profile, tmp_path):
    output = tmp_path / "p.json"
    for seed in "12":
        CliRunner().invoke(command, [str(profile), "--seed", seed, "-o", str(output)])
    assert Plan.from_json(read_json(output)).seed == 2
    output.write_text("my notes")
    done = CliRunner().invoke(command, [str(profile), "-o", str(output)])
    assert "exists, and is no plan" in str(done.exception)
    assert output.read_text() == "my notes"
