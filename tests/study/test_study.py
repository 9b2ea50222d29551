import os
import re
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from studies import ScratchStudy
from warpmill._core import hashes as file_hashes
from warpmill._core.errors import WarpmillError
from warpmill.jobs.build import build_app, program_on_gpu
from warpmill.jobs.rules.capture import CaptureInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.config import Config
from warpmill.models.requests import BuildRequest, Program
from warpmill.sources import PROJECT
from warpmill.study.config import load_config
from warpmill.study.study import Study

APP = """\
command: ./run 010 < input.txt
build: cp run.sh run
environment: {THREADS: 08, FAST: off, EMPTY: }
data: [sets, ../../shared data]
variants:
  big: 1.10
  2048: {args: [a b], environment: {FAST: on}, region: {launches: 5-}}
"""


@pytest.fixture
def study(tmp_path):
    study = ScratchStudy(tmp_path / "study")
    study.write("apps/a/app.yaml", APP)
    for name in ("apps/a/run.sh", "apps/a/input.txt", "apps/a/sets/x", "shared data/y"):
        study.write(name, name)
    return study


def hashes(study, **overrides):
    opened = Study(study.folder, overrides)
    return {name: opened.workload(name).hash for name in ("a", "a@big", "a@2048")}


def test_arguments_and_environment_stay_as_typed(study):
    opened = Study(study.folder)
    big, other = opened.workload("a@big"), opened.workload("a@2048")
    assert big.program.invocation.arguments == ("./run", "010", "1.10")
    assert big.program.environment == {"THREADS": "08", "FAST": "off", "EMPTY": ""}
    assert other.program.invocation.arguments == ("./run", "010", "a b")
    assert (other.program.environment["FAST"], other.region) == ("on", {"launches": "5-"})


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("apps/a/app.yaml", "010", "011"),
        ("apps/a/app.yaml", "< input.txt", "< run.sh"),
        ("apps/a/app.yaml", "cp run.sh", "cp -p run.sh"),
        ("apps/a/app.yaml", "08", "8"),
        ("apps/a/app.yaml", "data:", "block_limit: 9\ndata:"),
        ("apps/a/run.sh", "run", "walk"),
        ("apps/a/sets/x", "x", "z"),
        ("shared data/y", "y", "z"),
    ],
)
def test_what_changes_every_variants_hash(study, name, old, new):
    before = hashes(study)
    study.edit(name, old, new)
    assert not set(before.values()) & set(hashes(study).values())


def test_what_changes_no_hash(study, tmp_path):
    before = hashes(study)
    for name in ("recording/default/manifest.json", "__pycache__/x.pyc", ".run.sh.swp"):
        study.write(f"apps/a/{name}", "")
    resaved = f"\ufeff# A remark\n{APP}sampling: {{method: all}}\n".replace("\n", "\r\n")
    (study.folder / "apps/a/app.yaml").write_bytes(resaved.encode())
    moved = ScratchStudy(shutil.move(study.folder, tmp_path / "elsewhere"))
    assert hashes(moved, sampling={"seed": "2"}) == before


def test_the_hash_stays_what_existing_recordings_were_made_with(study):
    study.edit("apps/a/app.yaml", "data:", "memory: 2G\ndata:")
    assert hashes(study)["a@2048"] == (
        "f812fb69deb2612759ef25f2362c2f0b6058723da89342348e6cc46abfdc4098"
    )


def test_editing_one_variant_changes_its_hash_alone(study):
    before = hashes(study)
    study.edit("apps/a/app.yaml", "5-", "6-")
    assert [name for name, digest in hashes(study).items() if before[name] != digest] == ["a@2048"]


def test_sources_narrows_the_hash(study):
    study.edit("apps/a/app.yaml", "data:", "sources: '*.sh'\ndata:")
    before = hashes(study)
    study.write("apps/a/notes.md", "")
    assert hashes(study) == before


def test_a_remembered_hash_does_not_hide_an_edit_that_keeps_size_and_mtime(tmp_path, monkeypatch):
    monkeypatch.setattr(file_hashes, "_SETTLED_NS", 0)
    remembered, path = file_hashes.FileHashes(tmp_path / "notes"), tmp_path / "data"
    seen = []
    for byte in (b"a", b"b"):
        time.sleep(0.02)
        path.write_bytes(byte * 100_000)
        os.utime(path, (1, 1))
        seen += [remembered.of(path), remembered.of(path)]
    assert seen[0] == seen[1] != seen[2] == seen[3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("comand: a", "unknown key 'comand'; did you mean command?"),
        ("", "give either 'command' or 'traces'"),
        ("command: a\ncommand: b", "line 2: not valid YAML: the key 'command' appears twice"),
        ("command: a\n\tbuild: b", "line 2: not valid YAML"),
        ("command: a\ndata: [absent]", "absent does not exist"),
        ("command: a\nsources: [absent]", "no file matches 'absent'"),
        ("command: a\nsources: [../x]", "outside the app's folder"),
        ("command: a\nregion: {kernels: '('}", "region.kernels: not a regular expression"),
        ("command: a\nregion: {launch: 1}", "did you mean launches?"),
        ("command: a\nvariants: {default: 1}", "stands for the app without a variant"),
        (
            "command: a\nvariants: {v: {arg: 1}}",
            "variants.v: unknown key 'arg'; did you mean args?",
        ),
        ("command: a\nsampling: {error: 5}", "0.05 means 5%"),
        ("traces: sets\nbuild: make", "build: only an app with 'command' can have this"),
    ],
)
def test_a_bad_app_file_is_named_with_the_cause(study, text, cause):
    study.write("apps/a/app.yaml", text)
    with pytest.raises(WarpmillError, match=r"apps/a/app\.yaml") as refusal:
        Study(study.folder).workload("a")
    assert cause in str(refusal.value)


def test_the_shipped_configs_examples_are_valid(study):
    text = (PROJECT / "config/config.yaml").read_text()
    study.write("config/config.yaml", re.sub(r"(?m)^  # (?=[a-z_]+: )", "  ", text))
    config = load_config(study.folder)
    assert (config.sampling.error, config.cluster.account) == (0.02, "my_lab")


def test_the_command_line_and_the_app_overlay_the_config(study):
    config = "sampling: {method: Threshold, min_n: 5, error: 1e-2}\ntools: {nvbit: a/b, nsys: nsys}"
    study.write("config/config.yaml", config)
    opened = Study(study.folder, {"sampling": {"seed": "7"}, "allow_partial": "True"})
    assert opened.config.sampling.stated() == {
        "method": "threshold",
        "min_n": 5,
        "error": 0.01,
        "seed": 7,
    }
    assert opened.config.allow_partial is True
    assert (opened.config.tools.nvbit, opened.config.tools.nsys) == (
        str(study.folder / "a/b"),
        "nsys",
    )
    assert not Study(study.folder, {"tools": {"nvbit": "null"}}).is_live

    study.edit("apps/a/app.yaml", "data:", "sampling: {method: stem}\ndata:")
    assert Study(study.folder).workload("a").sampling.stated() == {"method": "stem", "error": 0.01}


def test_each_run_gets_a_fresh_copy_of_the_build(study, monkeypatch):
    monkeypatch.chdir(study.folder)
    workflow, wildcards = CaptureInputs(Workflow({})), SimpleNamespace(app="a", workload="a@big")
    build, folder = study.folder / workflow.build(wildcards), study.folder / "run"
    request = BuildRequest.load(Path(workflow.build_request(wildcards)))
    build_app(request, build, study.folder / "log", Config().site)
    program = Program.load(Path(workflow.program_request(wildcards)))
    for _ in range(2):
        with program_on_gpu(program, build, folder, ()) as it:
            names = sorted(path.name for path in it.folder.iterdir())
            assert names == ["input.txt", "run", "run.sh", "sets", "shared data"]
            assert (it.folder / "shared data/y").read_text() == "shared data/y"
            assert it.stdin == folder / "input.txt"
            (it.folder / "checkpoint").touch()
    assert not (study.folder / "apps/a/run").exists()
