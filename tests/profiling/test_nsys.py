"""Finding and running nsys. The real one is used too, where it is installed."""

import json
import os
import sys
import time
from pathlib import Path

import pytest

from profiling.exports import Database, script
from warpmill._core import tools as installs
from warpmill._core.errors import WarpmillError
from warpmill._core.processes import Command
from warpmill.profiling import describe_profile, read_profile
from warpmill.profiling.ncu import find_ncu
from warpmill.profiling.nsys import export, find_nsys, profile

INSIDE_NCU = "host/target-linux-x64/nsys"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """The root of a machine with nothing installed."""
    monkeypatch.setattr(installs, "_ROOT", tmp_path)
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))
    monkeypatch.setenv("PATH", str(tmp_path / "path/bin"))
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "conda"))
    monkeypatch.delenv("CUDA_HOME", raising=False)
    monkeypatch.delenv("CUDA_PATH", raising=False)
    return tmp_path


@pytest.mark.parametrize(
    "place",
    [
        "path/bin/nsys",
        "usr/local/cuda-12.4/bin/nsys",
        "opt/nvidia/nsight-systems/2024.1.1/target-linux-x64/nsys",
        f"opt/nvidia/nsight-compute/2025.3.1/{INSIDE_NCU}",
        f"conda/nsight-compute-2025.3.1/{INSIDE_NCU}",
    ],
)
def test_nsys_is_found(machine, place):
    script(machine / place, "")
    assert find_nsys(None) == machine / place


def test_nsys_is_found_from_a_link_to_ncu(machine):
    (machine / "path/bin").mkdir(parents=True)
    (machine / "path/bin/ncu").symlink_to(script(machine / "elsewhere/ncu", ""))
    expected = script(machine / "elsewhere" / INSIDE_NCU, "")
    assert find_nsys(None) == expected


def test_the_newest_install_is_found(machine):
    found = [script(machine / f"opt/nvidia/nsight-compute/2025.{n}/ncu", "") for n in (10, 9)]
    assert find_ncu(None) == found[0]


def test_the_config_comes_first_and_is_never_passed_over(machine):
    script(machine / "path/bin/nsys", "")
    mine = script(machine / "mine/bin/nsys", "")
    assert find_nsys(str(mine)) == find_nsys(str(machine / "mine")) == mine
    with pytest.raises(WarpmillError, match=r"tools\.nsys: .*absent is not nsys"):
        find_nsys(str(machine / "absent"))


def test_no_nsys(machine, saved):
    with pytest.raises(WarpmillError, match=r"on PATH.*opt/nvidia.*set tools\.nsys"):
        find_nsys(None)
    with pytest.raises(WarpmillError, match=r"profile\.csv: only nsys reads its reports"):
        read_profile(saved("NVIDIA Tegra Profiler Report 1.\n"))


@pytest.fixture(params=["stand_in_nsys", "real_nsys"])
def nsys(request):
    return request.getfixturevalue(request.param)


def python(code, *arguments, **options):
    return Command([sys.executable, "-c", code, *arguments], **options)


def test_the_program_runs_as_it_would_alone(nsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Path("50%p of $HOME")
    folder.mkdir()
    (folder / "in").write_text("input")
    (folder / "out").write_text("an earlier run's output")
    arguments = ["two words", "%p %q{HOME} %%", "$HOME", "", "'\"\\", "--help", "*"]
    code = """import json, os, sys
json.dump([sys.argv[1:], os.getcwd(), os.environ["SETTING"], input()], sys.stdout)"""
    options = {"folder": folder, "environment": {"SETTING": "a,b=c"}}
    command = python(code, *arguments, **options, stdin=folder / "in", stdout=folder / "out")
    profile(nsys, command, folder / "run.nsys-rep", folder / "log", 60)
    seen = json.loads((folder / "out").read_text())
    assert seen == [arguments, str(folder.resolve()), "a,b=c", "input"]
    assert sorted(path.name for path in folder.iterdir()) == ["in", "log", "out", "run.nsys-rep"]


def test_an_apps_options_come_last_and_replace_those_of_the_same_name(stand_in_nsys, tmp_path):
    noting = tmp_path / "noting"
    noting.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/words\nexec {stand_in_nsys} "$@"')
    noting.chmod(0o755)
    options = ["--trace=cuda", "--duration=5"]
    profile(noting, Command(["true"]), tmp_path / "a.nsys-rep", tmp_path / "log", 60, options)
    given = [word for word in (tmp_path / "words").read_text().split() if word.startswith("--")]
    assert given[-2:] == options
    assert "--sample=none" in given
    assert len({word.partition("=")[0] for word in given}) == len(given)


def test_a_failing_program_leaves_no_report(nsys, tmp_path):
    cause = r"status 1 \(last output: ZeroDivisionError: division by zero\); see .*log"
    with pytest.raises(WarpmillError, match=cause):
        profile(nsys, python("1 / 0"), tmp_path / "a.nsys-rep", tmp_path / "log", 60)
    assert not (tmp_path / "a.nsys-rep").exists()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


@pytest.mark.parametrize("ending", ["exit 0", "wait"])
def test_nothing_is_left_running(stand_in_nsys, tmp_path, ending):
    command = Command(["sh", "-c", f"sleep 60 & echo $!; {ending}"], stdout=tmp_path / "pid")
    try:
        profile(stand_in_nsys, command, tmp_path / "a.nsys-rep", tmp_path / "log", 3)
    except WarpmillError as error:
        assert ending == "wait" and "time limit of 3 s" in str(error)
    pid, deadline = int((tmp_path / "pid").read_text()), time.monotonic() + 10
    while is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running(pid)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (Command(["no-such-program"]), "could not start: no-such-program: no such program"),
        (Command(["true"], stdin=Path("no-such-input")), "no-such-input: no such file"),
        (Command(["true"], environment={"NO_IMPORTER": "1"}), r"\.qdstrm and no report.*libdw1"),
    ],
)
def test_failures_are_explained(stand_in_nsys, tmp_path, command, cause):
    with pytest.raises(WarpmillError, match=cause):
        profile(stand_in_nsys, command, tmp_path / "a.nsys-rep", tmp_path / "log", 60)


def test_export_and_reading_a_report(stand_in_nsys, tmp_path, saved, monkeypatch):
    database = Database()
    database.launch(10, "fresh")
    monkeypatch.setenv("DATABASE", str(database.save(tmp_path / "database")))
    report = saved("NVIDIA Tegra Profiler Report 1.\n", "run.nsys-rep")
    saved("the export of an older run", "run.sqlite")
    facts = export(stand_in_nsys, report, tmp_path / "run.csv", tmp_path / "log", 60)
    assert facts == {
        "nsys_version": "2025.3.2.0",
        "gpus": ["NVIDIA H100"],
        "driver_version": "580",
        "not_covered": [],
        "busy_ns": 100,
        "span_ns": 100,
    }
    assert read_profile(tmp_path / "run.csv").mangled_name[0] == "_Zfresh"
    monkeypatch.setenv("PATH", str(stand_in_nsys.parent), prepend=os.pathsep)
    assert describe_profile(report)["kind"] == "nsys report"


def test_a_program_without_kernels_and_a_cut_report(real_nsys, tmp_path, saved):
    report, log = tmp_path / "a.nsys-rep", tmp_path / "log"
    profile(real_nsys, Command(["true"]), report, log, 60)
    with pytest.raises(WarpmillError, match=r"a\.nsys-rep: no kernel launches"):
        export(real_nsys, report, tmp_path / "a.csv", log, 60)
    assert not (tmp_path / "a.csv").exists()
    with pytest.raises(WarpmillError, match=r"cut\.nsys-rep: nsys export"):
        read_profile(saved(report.read_bytes()[:500], "cut.nsys-rep"))
