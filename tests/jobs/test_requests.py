"""What a GPU made is found again by these names, so a released one must never change."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from studies import ScratchStudy
from warpmill._core.errors import WarpmillError
from warpmill.jobs.rules.capture import CaptureInputs
from warpmill.jobs.rules.hardware import HardwareInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.requests import BuildRequest, Program, TraceRequest
from warpmill.study.study import Study
from warpmill.study.upkeep.backups import run_or_restore

APP = """\
command: ./run 010 < input.txt
build: cp run.sh run
environment: {THREADS: 08}
data: sets
variants: {big: {args: [a b], region: {launches: 5-, profiler_range: yes}}}
"""
OTHER = "command: [python, b.py]\ndirectory: /\n"


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = ScratchStudy(tmp_path)
    files = {"a/app.yaml": APP, "a/run.sh": "run", "a/sets/x": "x", "b/app.yaml": OTHER}
    for name, text in files.items():
        study.write(f"apps/{name}", text)
    return study


def requests(name, **config):
    """To build, to run, to trace and to measure."""
    workflow = Workflow({"tools": {"nvbit": "nvbit"}, "hardware": {"repeats": "2"}, **config})
    capture = CaptureInputs(workflow)
    wildcards = SimpleNamespace(app=name.partition("@")[0], workload=name)
    own = (capture.build_request, capture.program_request, capture.trace_request)
    paths = [Path(ask(wildcards)) for ask in own]
    workflow.snakemake = SimpleNamespace(dryrun=False)
    return [*paths, Path(HardwareInputs(workflow).measure_request(wildcards))]


@pytest.mark.parametrize(
    ("name", "digest", "names"),
    [
        (
            "a@big",
            "0fb86afb25f965d49655fcc6d5a9ad0698b211e492656ecd1a02a99ea6825d2e",
            ["d7674cd857123918", "f53d9dbc3d9d8931", "77b55d9f604cea2a", "69a8abcaa9aba69a"],
        ),
        (
            "b",
            "7e8686e9349eef5ca0f3f602bb9f5f4365ce7db47c904c544e3e3e403b3ee6db",
            ["c49dea39dc6696e3", "35c94d53b6dc09e3", "cca7a9f333c90936", "b712ae83e8053080"],
        ),
    ],
)
def test_hashes_and_requests_are_those_of_the_first_release(name, digest, names):
    assert Study(Path()).workload(name).hash == digest
    assert [path.stem for path in requests(name)] == names


def test_so_are_the_keys_of_captures_and_of_a_profiles_copy(study):
    _, program, trace, _ = requests("b")
    own = TraceRequest.load(trace)
    theirs = own.model_copy(update={"tracer": {"name": "accelsim", "selector": "range"}})
    assert [each.capture_key("report") for each in (own, theirs)] == [
        "5f44652583b7a32734106a3f9dfa26c46e6693b5220e13f9eb4950ff80647c33",
        "e15abac5632ce9f39e85d683af52b08dce37144000f110a48b89429d429b8860",
    ]

    def profile():
        for name in ("profile.nsys-rep", "libraries.json", "runs/profile.json"):
            study.write(f"results/b/{name}", "")

    run_or_restore("profile_workload", [program, Path("results/b/profile.nsys-rep")], profile)
    (note,) = Path("results/b/kept").glob("*/*/kept.json")
    key = "1fd43d243c9afcf8826968a51459aafcaf9a6b435e0c364ce48904b741c25f16"
    assert study.json(note)["key"] == key


def test_the_sites_settings_are_in_no_request():
    site = {
        "tools": {"nvbit": "elsewhere", "nsys": "other"},
        "time_limits": {"build": 1, "profile": 2, "trace": 3},
        "devices": [1],
        "tracing": {"check_disk": False},
        "hardware": {"repeats": 2, "time_limit": 4, "spare_launches": 5, "live": True},
    }
    assert requests("a", **site) == requests("a")


def test_nsys_options_count_only_when_there_are_some(study):
    before = requests("b")
    study.write("apps/b/app.yaml", OTHER + "nsys_options: []")
    assert requests("b") == before
    study.write("apps/b/app.yaml", OTHER + "nsys_options: --trace=cuda")
    after = requests("b")
    assert [old == new for old, new in zip(before, after, strict=True)] == [1, 0, 0, 1]
    assert Program.load(after[1]).nsys_options == ("--trace=cuda",)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("[-t, cuda]", "write '-t' as one long option"),
        ("--trace cuda", "write '--trace cuda' as one long option"),
        ("[--trace=cuda,nvtx]", "write 'nvtx' as one long option"),
        ("--output=mine", "warpmill sets --output itself"),
    ],
)
def test_an_nsys_option_that_would_mislead_nsys_is_refused(study, options, cause):
    study.write("apps/b/app.yaml", f"{OTHER}nsys_options: {options}")
    with pytest.raises(WarpmillError, match=rf"app.yaml: nsys_options.\d: {cause}"):
        Study(Path()).workload("b")


def test_names_that_are_not_utf_8_reach_the_job(study):
    name = os.fsdecode(b"caf\xe9")
    for file in (f"{name}.c", name):
        study.write(f"apps/a/{file}", "")
    study.edit("apps/a/app.yaml", "data: sets", r'data: "caf\udce9"')
    study.edit("apps/a/app.yaml", "{THREADS: 08}", r'{WORD: "caf\udce9"}')
    study.edit("apps/a/app.yaml", "[a b]", r'["caf\udce9"]')
    build, program, *_ = requests("a@big")
    built = BuildRequest.load(build)
    assert Path(f"{name}.c") in built.sources
    assert built.data == {name: Path("apps/a", name)}
    loaded = Program.load(program)
    assert loaded.invocation.arguments[-1] == loaded.environment["WORD"] == name
    study.build("results/_builds/a/build.json", tools={"nvbit": name})
    assert Path("results/_builds/a/files", name).is_symlink()
