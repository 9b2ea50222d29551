import hashlib
import json
import os
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from checkouts import JOB_LAUNCHING, needs_accelsim_scripts, python
from studies import ScratchStudy
from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill.jobs.build import build_app, program_on_gpu
from warpmill.jobs.rules.capture import CaptureInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.requests import BuildRequest, Program
from warpmill.study.study import Study
from warpmill.study.suites import trace_trees
from warpmill.study.suites.definitions import argument_folder

DEFINITIONS = """\
lab-1.0:
    exec_dir: "$LAB/bin/${CUDA_VERSION}/"
    data_dirs: "$LAB/sets/"
    execs:
        - b+tree:
            - args:  -i ./data/a.txt $SIZE > out.txt
              accel-sim-mem: 6G
            - args: 1.10
              a-forks-key: 1
        - nets/train.py:
            - args:
              accel-sim-mem: 900M
        - nets/train.py:
            - args: ""
              accel-sim-mem: 2gb
            - args: --from=data_dirs/common/x < data/in
"""
TREE = "lab-1.0.b+tree@_i___data_a_txt__SIZE___out_txt"
NUMBER = "lab-1.0.b+tree@1_1"
TRAIN = "lab-1.0.nets_train.py@NO_ARGS"
PIPED = "lab-1.0.nets_train.py@__from_data_dirs_common_x___data_in"
ALL = [TREE, NUMBER, TRAIN, PIPED]
FILES = {
    "bin/12.8/b+tree": 'echo "$CUDA_VERSION $#: $*"; cat "$2"\n',
    "bin/12.8/nets/train.py": (
        "import sys, layers\n"
        "print(layers.NAME, sys.stdin.read(), open(sys.argv[1].removeprefix('--from=')).read())\n"
    ),
    "bin/12.8/nets/layers/__init__.py": "NAME = 'deep'\n",
    "sets/b+tree/data/a.txt": "own data",
    "sets/nets/train.py/data/in": "input",
    "sets/common/x": "shared data",
    "sets/common/y": "not named",
}


@pytest.fixture
def study(tmp_path, monkeypatch):
    study = ScratchStudy(tmp_path / "a study")
    study.write("apps/define-lab.yml", DEFINITIONS)
    for name, text in FILES.items():
        study.write(f"the lab/{name}", text)
    monkeypatch.setenv("LAB", str(study.folder / "the lab"))
    monkeypatch.setenv("CUDA_VERSION", "12.8.1")
    monkeypatch.setenv("SIZE", "4 5")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    return study


def listed(study, *entries, **config):
    return Study(study.folder, {"workloads": list(entries), **config}).listed_workloads()


def hashes(study):
    opened = Study(study.folder)
    return {name: opened.workload(name).hash for name in ALL}


def refusal(action, *arguments, **options):
    with pytest.raises(WarpmillError) as raised:
        action(*arguments, **options)
    assert "\n" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    ("arguments", "folder"),
    [
        ("", "NO_ARGS"),
        ("0", "0"),
        (" 4096 ./data/result-4096.txt ", "4096___data_result_4096_txt"),
        ("2^10  é", "2^10___"),
        ("x" * 256, "x" * 256),
        ("x" * 257, "hashed_args_" + hashlib.md5(b"x" * 257).hexdigest()),
    ],
)
def test_argument_folders(arguments, folder):
    assert argument_folder(arguments) == folder


@pytest.mark.parametrize(
    ("entry", "names"),
    [
        ("lab-1.0", ALL),
        ("lab-1.0.b+tree", [TREE, NUMBER]),
        ("lab-1.0.b+tree@*", [TREE, NUMBER]),
        ("lab-1.0:nets/train.py", [TRAIN, PIPED]),
        ("lab-1.0:b+tree:1", [NUMBER]),
        (f"{TRAIN}, lab-1.0", [TRAIN, TREE, NUMBER, PIPED]),
    ],
)
def test_ways_to_list_runs(study, entry, names):
    assert listed(study, entry) == names


def test_definitions_come_from_a_file_a_folder_or_a_checkout(study):
    (study.folder / "apps/define-lab.yml").unlink()
    file = study.folder / "the lab/util/job_launching/apps/define-lab.yml"
    file.parent.mkdir(parents=True)
    file.write_bytes(f"\ufeff{DEFINITIONS}".replace("\n", "  \r\n").encode())
    for places in ([str(file)], "the lab/util/job_launching/apps", ["$LAB", str(file)]):
        assert listed(study, "lab-1.0", suites={"definitions": places}) == ALL


def test_accelsim_root_is_the_configured_install(study):
    study.edit("apps/define-lab.yml", "$LAB/bin", "$ACCELSIM_ROOT/../bin")
    (study.folder / "the lab/gpu-simulator/ISA_Def").mkdir(parents=True)
    workload = Study(study.folder, {"tools": {"accelsim": "the lab"}}).workload(NUMBER)
    assert Path(workload.program.invocation.arguments[1]).samefile(
        study.folder / "the lab/bin/12.8/b+tree"
    )


def test_memory_is_the_most_that_a_run_asks_for(study):
    study.write("apps/a/app.yaml", "command: a\nmemory: 1.5G")
    opened = Study(study.folder)
    sizes = [opened.workload(name).app.memory_mb for name in [*ALL, "a"]]
    assert sizes == [6144, None, 2048, None, 1536]


@pytest.mark.parametrize(
    ("name", "file", "printed"),
    [
        (TREE, "run/out.txt", "12.8 4: -i ./data/a.txt 4 5\nown data"),
        (PIPED, "log", "deep input shared data\n"),
    ],
)
def test_a_run_finds_its_data_arguments_and_modules(study, monkeypatch, name, file, printed):
    monkeypatch.chdir(study.folder)
    rules = Workflow({})
    workflow = CaptureInputs(rules)
    wildcards = SimpleNamespace(app=name.partition("@")[0], workload=name)
    build, log = study.folder / workflow.build(wildcards), study.folder / "log"
    build_app(
        BuildRequest.load(Path(workflow.build_request(wildcards))), build, log, rules.config.site
    )
    request = Program.load(Path(workflow.program_request(wildcards)))
    with program_on_gpu(request, build, study.folder / "run", ()) as command:
        processes.run(command, "the program", log, 60)
    assert (study.folder / file).read_text().endswith(printed)


@pytest.mark.parametrize(
    ("start", "before"),
    [
        ("#!/usr/bin/env python3.12\r\n", ("python3.12",)),
        ("#!/opt/torch/bin/python -u\n", ("/opt/torch/bin/python", "-u")),
        ("\x7fELF", ()),
    ],
)
def test_what_starts_an_executable(study, start, before):
    path = study.folder / "the lab/bin/12.8/b+tree"
    path.write_bytes(start.encode())
    path.chmod(0o755)
    arguments = Study(study.folder).workload(NUMBER).program.invocation.arguments
    assert arguments == (*before, str(path), "1.1")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
def test_nvcc_gives_the_cuda_version_when_the_environment_does_not(study, monkeypatch):
    monkeypatch.delenv("CUDA_VERSION")
    said = processes.run(processes.Command(["nvcc", "-V"]), "nvcc", study.folder / "log", 60)
    version = re.search(r", V(\d+\.\d+)\.", said)[1]
    study.write(f"the lab/bin/{version}/b+tree", "")
    assert Study(study.folder).workload(NUMBER).program.environment == {"CUDA_VERSION": version}


@pytest.mark.parametrize(
    ("file", "changed"),
    [
        ("bin/12.8/b+tree", [TREE, NUMBER]),
        ("sets/b+tree/data/a.txt", [TREE, NUMBER]),
        ("bin/12.8/nets/layers/__init__.py", [TRAIN, PIPED]),
        ("sets/common/x", [PIPED]),
        ("sets/common/y", []),
    ],
)
def test_which_hashes_a_file_changes(study, file, changed):
    before = hashes(study)
    study.write(f"the lab/{file}", "something else")
    assert [name for name, digest in hashes(study).items() if before[name] != digest] == changed


def test_a_variable_in_the_arguments_is_in_the_hash_and_the_labs_place_is_not(study, monkeypatch):
    before = hashes(study)
    monkeypatch.setenv("LAB", str(shutil.move(study.folder / "the lab", study.folder / "moved")))
    monkeypatch.setenv("SIZE", "6")
    assert [name for name, digest in hashes(study).items() if before[name] != digest] == [TREE]


def test_a_name_too_long_for_a_folder_is_hashed_and_still_finds_its_traces(study):
    study.edit("apps/define-lab.yml", "1.10", "x" * 250)
    study.write(f"tree/b+tree/{'x' * 250}/traces/kernelslist.g", "")
    opened = Study(study.folder, {"suites": {"traces": "tree"}})
    (name,) = opened.spelled_out(["lab-1.0:b+tree:1"])
    assert name == "lab-1.0.b+tree@hashed_args_" + hashlib.md5(b"x" * 250).hexdigest()
    assert opened.workload(name).app.traces.parent.name == "x" * 250


OTHER = "{suite}: {{exec_dir: ., data_dirs: '', execs: [{executable}: [args: ]]}}"


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("apps/define-x.yml", OTHER.format(suite="lab-1.0", executable="a"), "defines it differ"),
        ("apps/define-x.yml", OTHER.format(suite="lab-1", executable="0.b+tree"), "both be called"),
        ("apps/lab-1.0.b+tree/app.yaml", "command: a", "suite defines lab-1.0.b+tree too"),
        ("apps/lab-1.0/app.yaml", "command: a", "suite defines lab-1.0 too"),
    ],
)
def test_names_that_collide_are_refused(study, file, text, cause):
    study.write(file, text)
    assert cause in refusal(listed, study, "lab-1.0")


def test_arguments_that_share_a_folder_are_refused_and_hold_up_no_others(study):
    study.edit("apps/define-lab.yml", "- args: 1.10", "- args: 1 1\n            - args: 1.10")
    assert "'1 1' and '1.1' would share the folder 1_1" in refusal(listed, study, "lab-1.0")
    assert listed(study, TREE, "lab-1.0:nets/train.py") == [TREE, TRAIN, PIPED]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("exec_dir", "exe_dir", "lab-1.0: unknown key 'exe_dir'; did you mean exec_dir?"),
        ("- args: 1.10", "- arg: 1", "b+tree: unknown key 'arg'; did you mean args?"),
        ("- args: 1.10", "- args: [1]", "b+tree: args: expected a line of text"),
        ("- args: 1.10", "- args: a | b", "b+tree: args: the shell operator '|'"),
        ("- args: 1.10", "- args: ${N:-1}", "b+tree: args: ${N:-1} is not supported"),
        ("a-forks-key", "kernel-name-filter", "kernel-name-filter is not supported"),
        ("6G", "lots", "accel-sim-mem: 'lots' is not a size such as 4G"),
        ("$LAB/bin", "$LABS/bin", "exec_dir: $LABS is not set. To use existing traces, set"),
        ("$SIZE", "$SIZES", "args: $SIZES is not set"),
        ("/bin/", "/sbin/", "sbin/12.8/b+tree does not exist"),
        ("/sets/", "/seats/", "./data/a.txt needs the folder"),
        ("- b+tree", "- b tree", "cannot name a workload"),
        ("1.10", "2024-13-01", "month must be in 1..12"),
        (DEFINITIONS, "", "defines no suite"),
        ("exec_dir:", "# exec_dir:", "no exec_dir"),
        ("    execs:", "\texecs:", "line 4: not valid YAML"),
    ],
)
def test_a_bad_definition_is_named_and_holds_up_no_app(study, old, new, cause):
    study.edit("apps/define-lab.yml", old, new)
    study.write("apps/a/app.yaml", "command: a")
    complaint = refusal(listed, study, "lab-1.0")
    assert cause in complaint
    assert "apps/define-lab.yml" in complaint
    assert listed(study, "a") == ["a"]


def test_what_accel_sims_scripts_let_pass_is_read_as_they_read_it(study):
    study.edit("apps/define-lab.yml", "a-forks-key: 1", "args: 2.50\n          accel-sim-mem: 1G")
    assert listed(study, "lab-1.0:b+tree") == [TREE, "lab-1.0.b+tree@2_5"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("lab-1.1", "did you mean lab-1.0"),
        ("lab-1.0", "is a suite; list it under workloads"),
        ("lab-1.0.b+tree", f"needs its argument folder, as in {TREE}"),
        ("lab-1.0.b+tree@1_10", "unknown argument folder '1_10'; did you mean 1_1?"),
    ],
)
def test_a_wrong_target_gets_the_near_name(study, name, cause):
    assert cause in refusal(Study(study.folder).workload, name)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("lab:b+tree", "unknown suite 'lab'"),
        ("lab-1.0:btree", "did you mean b+tree?"),
        ("lab-1.0:b+tree:2", "no run 2; they go from 0 to 1"),
    ],
)
def test_a_wrong_selection_gets_the_near_name(study, entry, cause):
    assert cause in refusal(listed, study, entry)


def served(study, name, *trees, **config):
    opened = Study(study.folder, {"suites": {"traces": list(trees)}, **config})
    traces = opened.workload(name).app.traces
    assert (name in opened.imported_workloads()) == bool(traces)
    return traces and str(traces.relative_to(study.folder))


@pytest.mark.parametrize("root", ["hw_run", "hw_run/traces", "hw_run/traces/device-0/11.0"])
@pytest.mark.parametrize(
    "below",
    [
        "nets/train.py/NO_ARGS/traces",
        "nets_train.py/NO_ARGS/traces",
        "nets/train.py/NO_ARGS/traces/traces",
    ],
)
def test_traces_are_found_from_any_level_with_nothing_built(study, monkeypatch, root, below):
    monkeypatch.delenv("LAB")
    folder = f"hw_run/traces/device-0/11.0/{below}"
    study.write(f"{folder}/kernelslist.g", "")
    (study.folder / "hw_run/traces/device-0/latest").symlink_to("11.0")
    (study.folder / "hw_run/traces/device-1/11.0/nets/train.py/NO_ARGS/traces").mkdir(parents=True)
    assert served(study, TRAIN, root) == folder


def test_two_copies_of_a_runs_traces_are_refused_unless_something_decides(study):
    first, second, own = (f"t/{top}/b+tree/1_1/traces" for top in ("9.1", "11.0", "lab-1.0/9.1"))
    for folder in (first, second):
        study.write(f"{folder}/kernelslist.g", "")
    assert "has traces in both" in refusal(served, study, NUMBER, "t")
    assert served(study, NUMBER, "t/9.1", "t/11.0") == first
    study.write(f"{own}/kernelslist.g", "")
    assert served(study, NUMBER, "t") == own


def test_a_run_that_the_tree_lacks_needs_a_tracer(study):
    study.write("t/b+tree/1_1/traces/kernelslist.g", "")
    assert "has no nets_train.py/NO_ARGS/traces" in refusal(served, study, TRAIN, "t")
    assert served(study, TRAIN, "t", tools={"nvbit": "somewhere"}) is None


def test_a_wrong_tree_is_refused_and_never_replaced_by_a_capture(study, monkeypatch):
    live = {"tools": {"nvbit": "somewhere"}}
    assert "typo is not a folder" in refusal(served, study, TRAIN, "typo", **live)
    assert "holds no <executable>" in refusal(served, study, TRAIN, "the lab", **live)
    monkeypatch.setattr(trace_trees, "_MOST_FOLDERS", 3)
    assert "has over 3 folders" in refusal(served, study, TRAIN, "the lab", **live)


def test_a_tree_is_a_suite_of_its_own(study):
    for run in ("bfs/NO_ARGS", "bfs/7", "nw/2^3"):
        study.write(f"t/device-0/11.0/{run}/traces/kernel-1.traceg", "")
    names = listed(study, "hw_run", suites={"traces": "t"})
    assert names == ["hw_run.bfs@7", "hw_run.bfs@NO_ARGS", "hw_run.nw@2^3"]


THEIR_READING = """
import common, json
common.load_defined_yamls()
print(json.dumps({
    suite: [[exe, common.get_argfoldername(run["args"]), run["args"], run["accel-sim-mem"]]
            for _, _, exe, runs in entries for run in runs]
    for suite, entries in common.defined_apps.items() if ":" not in suite
}))
"""


@needs_accelsim_scripts
def test_every_run_of_accelsims_own_files_is_read_as_accelsim_reads_it(tmp_path, monkeypatch):
    theirs = json.loads(python("-c", THEIR_READING, cwd=JOB_LAUNCHING))
    assert len(theirs["rodinia_2.0-ft"]) >= 10
    for name in ("GPUAPPS_ROOT", "ACCELSIM_ROOT"):
        monkeypatch.setenv(name, str(tmp_path / name / "root"))
    monkeypatch.setenv("CUDA_VERSION", "11.0")
    study = Study(tmp_path, {"suites": {"definitions": str(JOB_LAUNCHING.parents[1])}})
    for suite, runs in theirs.items():
        expected = {
            f"{suite}.{executable.replace('/', '_')}@{folder}": (arguments, memory)
            for executable, folder, arguments, memory in runs
        }
        assert study.spelled_out([suite]) == list(expected)
        for name, (arguments, memory) in expected.items():
            run = study.suite_run(name)
            assert run.arguments == ("" if arguments is None else str(arguments))
            assert f"{(run.memory_mb or 4096) // 1024}G" == memory
            # With its files in place, each has a command.
            executable = os.path.expandvars(f"{run.exec_dir}/{run.executable}")
            ScratchStudy(tmp_path).write(executable, "")
            if "data/" in run.arguments:
                data = os.path.expandvars(f"{run.data_dirs}/{run.executable}/data")
                Path(data).mkdir(parents=True, exist_ok=True)
            assert study.workload(name).program.invocation.arguments[1].endswith(run.executable)
