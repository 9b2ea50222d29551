"""`warpmill run`. With no GPU here, a recording of the same script stands in for the capture."""

import json
import os
import re
import shutil
import sys
import time
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import yaml
from click.testing import CliRunner

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill.cli import run
from warpmill.jobs.build import build_app, program_on_gpu
from warpmill.jobs.rules.capture import CaptureInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.config import Config
from warpmill.models.requests import BuildRequest, Program
from warpmill.sources import PROJECT
from warpmill.study.apps import watched_files
from warpmill.study.apps.registration import CommandLine, register
from warpmill.study.create import create_study
from warpmill.study.recordings import Manifest, matching_manifest, read_manifest
from warpmill.study.study import Study

STUDY = run.OWN_STUDY


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my $café; 'x'"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.delenv("WARPMILL_NVBIT", raising=False)
    write("train.py", "import torch\n")
    return folder


def write(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def workload(*words, name=None, data=(), region=None):
    app = register(STUDY, CommandLine.parse(words), name, [*map(Path, data)], region)
    return Study(STUDY).workload(app)


def test_a_script_comes_to_a_printed_result_and_a_second_call_runs_nothing(cli):
    example = PROJECT / "apps/torch_mm"
    shutil.copy(example / "torch_mm.py", ".")
    create_study(STUDY, "sampling: {method: random, fraction: 0.1}\nsimulation: {shards: 1}\n")
    registered = workload("python", "torch_mm.py")
    shutil.copytree(example / "recording/default", registered.recording)
    manifest = read_manifest(registered.recording)
    hashes = {"workload_hash": registered.hash, "workload_parts": registered.recorded_parts}
    replace(manifest, **hashes).write(registered.recording)

    command = ["--gpu", "SM90_H100", "--", "python", "torch_mm.py"]
    first = cli("run", "--json", *command)
    assert first.returncode == 0, first.stderr
    assert "warpmill: torch_mm: random chose" in first.stderr and "rule " not in first.stderr
    log = (STUDY / "results/torch_mm/logs/run.log").read_text()
    assert "random chose" in log and "localrule simulate_shard:" in log
    printed = json.loads(first.stdout)
    assert printed["seconds"]["simulate_shard"] > 0
    (result,) = printed["results"]
    assert result["folder"] == f"{STUDY}/results/torch_mm/SM90_H100"
    assert result["metrics"]["launches"]["value"] == 28

    again = cli("run", *command)
    assert again.stderr == "warpmill: torch_mm is up to date\n"
    assert re.search(rf"cycles +{result['metrics']['cycles']['value']:,}", again.stdout)
    assert sorted(map(str, Path().iterdir())) == ["torch_mm.py", "train.py", str(STUDY)]

    part = cli("run", "--region", "launches=1-", "--region", "kernels: at::", *command)
    assert re.search(r"launches +26\n", part.stdout), part.stderr
    assert "cover only the region (kernels: at::, launches: 1-)" in part.stdout


@pytest.mark.parametrize(
    ("driver", "listed", "chosen", "why"),
    [
        ("with 1 x NVIDIA H200 (sm_90), 2 x NVIDIA A100 (sm_80)", ["QV100"], "SM90_H200", "card"),
        ("with 1 x NVIDIA Unheard-of (sm_90)", ["QV100"], "QV100", "config.yaml lists"),
        ("cuInit gave CUDA_ERROR_NO_DEVICE", [], "SM90_H100", "no card"),
    ],
)
def test_with_no_gpu_named_one_is_chosen(driver, listed, chosen, why, monkeypatch, capsys):
    monkeypatch.setattr(processes, "run", lambda *_: driver)
    assert run._default_gpus(Config(gpus=listed)) == (chosen,)
    assert re.search(f"simulating {chosen}, .*{why}", capsys.readouterr().err)


def test_a_region_holds_for_one_call_and_leaves_the_apps_own():
    words = ("python", "train.py")
    whole = workload(*words)
    part = workload(*words, region=run._region(["profiler_range", "nvtx=a=b"]))
    assert (part.region, part.program) == ({"profiler_range": True, "nvtx": "a=b"}, whole.program)
    assert workload(*words).hash == whole.hash
    with whole.app.file.open("a") as stream:
        stream.write("region: {launches: 10-, nvtx: step}\n")
    for span in ("20-", "30"):
        region = workload(*words, region={"launches": span}).region
        assert region == {"launches": span, "nvtx": "step"}
    assert workload(*words).region == {"launches": "10-", "nvtx": "step"}


@pytest.mark.slow
def test_a_failure_names_the_job_and_its_log_as_seen_from_here():
    write(STUDY / "Snakefile", "rule a:\n    output: 'x'\n    log: 'a.log'\n    shell: 'false'\n")
    with pytest.raises(WarpmillError, match=f"^no result: a failed; see {STUDY}/a.log$"):
        run._build(STUDY, ["x", "--cores", "1"], Path("run.log"), {})


def test_the_program_runs_where_it_was_typed_with_its_arguments_unchanged(project):
    odd = ["a b", "$HOME;", "", "010", "no", "null", "~", "é\n'\"", "x" * 300]
    words = ["python", "train.py", *odd]
    create_study(STUDY, "")
    name = workload("SEED=007", *words).name
    os.chdir(STUDY)
    rules, wildcards = (
        CaptureInputs(Workflow({})),
        type("Wildcards", (), {"app": name, "workload": name}),
    )
    build = Path(rules.build(wildcards))
    build_app(
        BuildRequest.load(Path(rules.build_request(wildcards))), build, Path("log"), Config().site
    )
    program = Program.load(Path(rules.program_request(wildcards)))
    with program_on_gpu(program, build, Path("run"), ()) as command:
        assert list(command.arguments) == words
        assert command.environment["SEED"] == "007"
        assert command.folder.resolve() == project


def test_only_what_the_command_names_or_imports_makes_it_stale(tmp_path):
    write("train.py", "import torch, util\ndef f():\n    from net.blocks import attention\n")
    write("net/blocks/attention.py", "from ..norm import Norm\nimport util\n")
    write("util.py", "import train\n")
    read = ["net/__init__.py", "net/norm.py", "net/blocks/attention.py", "util.py", "train.py"]
    read += ["a.yaml", "../other/a.yaml", "../a.yaml", "images/1.png", "app.yaml"]
    for name in read:
        if not Path(name).exists():
            write(name)
    words = ["python", "train.py", "--config=a.yaml", "../other/a.yaml", str(tmp_path / "a.yaml")]

    def current():
        return workload(*words, "app.yaml", "images/1.png", data=["images"]).hash

    hashes = [current()]
    for name in ("notes.py", "net/unused.py", "log.txt"):
        write(name, "1")
    Path("train.py").touch()
    assert current() == hashes[0]
    for name in [*read, "images/2.png"]:
        with Path(name).open("a") as stream:
            stream.write("# edited\n")
        hashes.append(current())
    assert len(set(hashes)) == len(hashes)


def test_a_module_is_followed_like_a_script():
    write("lab/__main__.py", "from . import model\n")
    write("lab/model.py", "this is not Python\n")
    registered = workload("python", "-m", "lab")
    assert (registered.name, [*registered.app.data]) == ("lab", ["lab/__main__.py", "lab/model.py"])


@pytest.fixture
def call(project, monkeypatch):
    """Call `warpmill run`, and say whether the program ran. It does as in Snakemake, bar nsys."""
    monkeypatch.setenv("HOME", str(project.parent))
    monkeypatch.setenv("PATH", os.defpath)
    write("../nvbit/nvbit.h")
    write("../nvbit/libnvbit.a")
    done = {}

    def build(study, arguments, log, environment):
        name = Path(arguments[-1]).parts[1]
        with chdir(study), patch.dict(os.environ, environment):
            rules, wildcards = CaptureInputs(Workflow({})), SimpleNamespace(app=name, workload=name)
            requests = [
                Path(each(wildcards)) for each in (rules.build_request, rules.program_request)
            ]
            if done.get(name) == requests:
                return {}
            built, log = Path(rules.build(wildcards)), Path("program.log")
            build_app(BuildRequest.load(requests[0]), built, log, Config().site)
            folder = Path("results", name, "runs/profile")
            with program_on_gpu(Program.load(requests[1]), built, folder, ()) as it:
                processes.run(it, "the program", log, 10)
            write(f"results/{name}/profile.json")
        done[name] = requests
        during_simulation()
        return {"profile_workload": 1}

    def call(*words, options=(), meanwhile=lambda: None):
        nonlocal during_simulation
        during_simulation = meanwhile
        arguments = ["--gpu", "H100", "--nvbit", "../nvbit", "--json", *options, "--", *words]
        result = CliRunner().invoke(run.command, arguments, catch_exceptions=False)
        call.said = result.stderr
        return bool(json.loads(result.stdout)["seconds"])

    during_simulation = None
    monkeypatch.setattr(run, "_build", build)
    monkeypatch.setattr(run, "read_result", lambda _: {})
    return call


@pytest.mark.slow
def test_whatever_the_program_may_read_makes_it_run_again(call, project, monkeypatch):
    site = "../env/lib/python3.99/site-packages"
    write("run.sh", '. "$(dirname "$0")/../common.sh"\n: python train.py $SETS/a\n')
    write("train.py", f"import tools\nopen('{project.parent}/settings.txt')\n")
    write(f"{site}/lab.pth", f"{project.parent}/lab")
    write("../env/bin/python")
    Path("../env/bin/python").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.parent}/env/bin:{os.defpath}")
    monkeypatch.setenv("SETS", str(project.parent / "sets"))
    read = ["train.py", "../common.sh", "../tools.py", "../settings.txt", "../sets/a", "conf/x.txt"]
    read += ["../images/deep/1.png", "../lab/layers.py", f"{site}/torch-9.dist-info/RECORD"]
    for name in read:
        if not Path(name).exists():
            write(name)
    read += ["papers/a.md", "../images/b.pdf"]
    write("papers/b.md")
    words = ["sh", "run.sh", "--images=../images", "papers"]
    assert call(*words)

    for name in ("notes.md", "run.log", "._run.sh", "../elsewhere/a.txt"):
        write(name, "1")
    Path("conf/x.txt").touch()
    monkeypatch.setenv("SSH_CONNECTION", "another login")
    assert not call(*words) and call.said == "warpmill: run is up to date\n"
    assert not call(*words, options=["--region", "launches=1-"])

    for name in [*read, "../images/2.png"]:
        with Path(name).open("a") as stream:
            stream.write("\n# edited\n")
        assert call(*words) and f"{name.removeprefix('..')}; it runs again" in call.said
    Path("../images/2.png").unlink()
    assert call(*words)
    monkeypatch.setenv("BATCH", "8")
    assert call(*words) and "changed around run: $BATCH; it runs again" in call.said
    assert not call(*words)
    assert call(*words, options=["--fresh"])
    assert [*Study(STUDY).app("run").data] == ["run.sh", "train.py"]


@pytest.mark.slow
def test_what_the_program_writes_is_no_change_but_an_edit_during_simulation_is(call):
    write("run.sh", "mkdir -p out; date +%N | tee out/weights metrics.csv > $1")
    write("metrics.csv", "of a run by hand")
    write("input.txt")
    words = ["sh", "run.sh", "loss.csv"]
    assert call(*words) and not call(*words)
    shutil.rmtree("out")
    assert not call(*words)

    def edit():
        time.sleep(0.02)
        write("input.txt", "edited")

    assert call(*words, options=["--fresh"], meanwhile=edit)
    assert call(*words) and "input.txt" in call.said


@pytest.mark.slow
def test_after_a_failed_capture_or_an_edit_taken_back_the_earlier_capture_is_asked_for(call):
    write("run.sh", "date +%N > metrics.csv; test ! -e ../no-$(echo gpu)")
    assert call("sh", "run.sh")
    captured = Study(STUDY).workload("run").program

    write("../no-gpu")
    write("train.py", "# a comment")
    for options in ([], ["--fresh"]):
        with pytest.raises(WarpmillError, match="the program"):
            call("sh", "run.sh", options=options)
        assert Study(STUDY).workload("run").program != captured
        write("train.py", "import torch\n")
        assert not call("sh", "run.sh")
        assert Study(STUDY).workload("run").program == captured

    Path("../no-gpu").unlink()
    write("metrics.csv", "which the program may also read")
    assert call("sh", "run.sh")


def test_a_folder_too_large_to_look_through_is_never_up_to_date(call, monkeypatch):
    monkeypatch.setattr(watched_files, "_MOST_FILES", 1)
    write("data.bin")
    assert call("true") and call("true")


def test_secrets_and_homes_reach_the_program_and_no_file_of_the_study(call, project, monkeypatch):
    home = project.parent
    write("run.sh", 'echo "$HF_TOKEN $CACHE $*" > seen')
    write("../sets/a.bin", "data")
    words = [f"CACHE={home}/cache", "sh", "run.sh", f"{home}/sets/a.bin", "/home/bob/x"]
    assert call("HF_TOKEN=s3cret1", *words, "--api-key", "s3cret2")
    assert Path("seen").read_text().split() == [
        *("s3cret1", f"{home}/cache", f"{home}/sets/a.bin", "/home/bob/x", "--api-key", "s3cret2")
    ]
    for path in filter(Path.is_file, STUDY.rglob("*")):
        assert "s3cret" not in path.read_text()
        if {"apps", "config"} & {*path.parts}:
            assert str(home) not in path.read_text() and "bob" not in path.read_text()

    mine = Study(STUDY).workload("run")
    mine.recording.mkdir(parents=True)
    Manifest("run", mine.hash, mine.recorded_parts, True, {"gpus": []}, {}, {}).write(
        mine.recording
    )
    assert str(home) not in (mine.recording / "manifest.json").read_text()
    monkeypatch.setenv("HOME", str(home / "of/a/colleague"))
    words = [word.replace(str(home), os.environ["HOME"]) for word in words]
    assert register(STUDY, CommandLine.parse(words), None, []) == "run"
    no_tracer = {"tools": {"nvbit": None}}
    assert matching_manifest(Study(STUDY, no_tracer).workload("run")).workload_hash == mine.hash
    with pytest.raises(WarpmillError, match=r"data: .*sets/a\.bin does not exist"):
        Study(STUDY).workload("run")
    write("run.sh", "edited")
    with pytest.raises(WarpmillError, match=r"\(changed: data\): run\.sh was edited"):
        matching_manifest(Study(STUDY, no_tracer).workload("run"))


def test_apps_keep_their_names_and_their_owners_keys():
    plain, longer = workload("python", "train.py"), workload("python", "train.py", "--steps=9")
    assert plain.name == "train" and longer.name.startswith("train-")
    with plain.app.file.open("a") as stream:
        stream.write("region: {launches: 10-}\nblock_limit: 500\n")
    write("train.py", "import util")
    write("util.py")
    assert workload("python", "train.py", "--steps=9").name == longer.name
    renewed = workload("python", "train.py")
    assert (renewed.name, renewed.region, renewed.block_limit) == (
        "train",
        {"launches": "10-"},
        500,
    )
    assert yaml.safe_load(renewed.app.file.read_text())["data"] == ["train.py", "util.py"]

    write(STUDY / "apps/util/app.yaml", "command: mine\n")
    assert workload("python", "util.py").name.startswith("util-")
    with pytest.raises(WarpmillError, match="was not made by `warpmill run`"):
        workload("python", "util.py", name="util")
    assert (STUDY / "apps/util/app.yaml").read_text() == "command: mine\n"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--"], "name the program after --"),
        (["--", "python train.py"], "do not quote the whole command"),
        (["--", "train.py"], "run it as: python train.py"),
        (["--", "python", "trian.py"], "trian.py: no such file"),
        (["--gpu", "SM90_H101", "--", "python", "train.py"], "did you mean SM90_H100"),
        (["--region", "100-", "--", "python", "train.py"], "is not KEY=VALUE"),
        (["--region", "kernel=a", "--", "python", "train.py"], "did you mean kernels"),
        (["--region", "kernels=(", "--", "python", "train.py"], "--region: kernels: "),
        (["--region=nvtx=a", "--region=nvtx=b", "--", "python", "train.py"], "given twice"),
        (["--error", "5", "--", "python", "train.py"], "error"),
        (["--", "python", "train.py"], "name it with --nvbit"),
        (["--nvbit", ".", "--", "python", "train.py"], "is not an unpacked NVBit release"),
        (["--nvbit", "../nvbit", "--name", "../x", "--", "python", "train.py"], "an app's name"),
        (["--nvbit", "../nvbit", "--name", "/x", "--", "python", "train.py"], "an app's name"),
        (["--nvbit", "../nvbit", "--data", ".", "--", "python", "train.py"], "holds the study"),
    ],
)
def test_a_bad_call_is_refused_and_leaves_nothing(arguments, complaint):
    write("../nvbit/nvbit.h")
    write("../nvbit/libnvbit.a")
    with pytest.raises(WarpmillError, match=complaint):
        CliRunner().invoke(run.command, ["--gpu", "H100", *arguments], catch_exceptions=False)
    assert [*Path().iterdir()] == [Path("train.py")]
