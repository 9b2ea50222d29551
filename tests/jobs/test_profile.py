"""When a program is profiled again, and what is said of it. nsys is a stand-in."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.invocations import Invocation
from warpmill.jobs.profile import export_profile, profile_workload
from warpmill.models.config import Config
from warpmill.models.requests import Program
from warpmill.profiling import nsys
from warpmill.profiling.python_hook.warpmill_marks import MARKS, TORCH_NOTE


@pytest.fixture
def profile(tmp_path, monkeypatch):
    """Gives the options of each run of nsys, and the caveats."""
    (tmp_path / "files").mkdir()
    write_json(build := tmp_path / "build.json", {"data": {}})
    report, libraries, facts, log = (tmp_path / name for name in ("report", "a", "b", "log"))

    def run(tunes, has_bad_ranges=False, torch=None):
        runs = []

        def record(_, command, report, log, limit, options):
            runs.append([*options, *{MARKS} & {*command.environment}])
            if torch and TORCH_NOTE in command.environment:
                Path(command.environment[TORCH_NOTE]).touch()
            if torch == "breaks" and MARKS in command.environment:
                raise WarpmillError("the program failed")
            cache = Path(command.environment["TRITON_CACHE_DIR"])
            report.write_text("5000000" if tunes and not cache.exists() else "2000000")
            if tunes:
                cache.mkdir(exist_ok=True)
                (cache / "winner").touch()
            if has_bad_ranges and "--trace=cuda" not in options:
                raise nsys.LostEventsError

        def export(_, report, *rest):
            return {"busy_ns": int(report.read_text())}

        monkeypatch.delenv("TRITON_CACHE_DIR", raising=False)
        monkeypatch.setattr(nsys, "find_nsys", lambda _: None)
        monkeypatch.setattr(nsys, "profile", record)
        monkeypatch.setattr(nsys, "export", export)
        monkeypatch.setattr(nsys, "read_report", lambda *a: SimpleNamespace(facts=export(*a)))
        program = Program(invocation=Invocation(("./program",)), environment={}, parts={})
        profile_workload(program, build, report, libraries, log, Config().site)
        export_profile(program, report, libraries, tmp_path / "c", facts, log, Config().site)
        assert read_json(facts)["libraries"] == {}
        return runs, read_json(facts).get("caveats", [])

    return run


def test_a_program_that_compiles_nothing_is_profiled_once(profile):
    assert profile(tunes=False) == ([[]], [])


def test_tuning_is_left_out_each_time_and_its_size_is_said(profile):
    said = ["autotuning took 3.00 ms of GPU time, which is left out"]
    assert profile(tunes=True) == profile(tunes=True) == ([[], []], said)


def test_ranges_that_nsys_cannot_read_are_given_up(profile):
    runs, caveats = profile(tunes=True, has_bad_ranges=True)
    assert runs == [[], ["--trace=cuda"], ["--trace=cuda"]]
    assert "3.00 ms" in caveats[0]
    assert "no NVTX ranges" in caveats[1]


def test_only_a_pytorch_program_runs_again_for_its_marks(profile, tmp_path):
    assert profile(tunes=False, torch="works") == ([[], [MARKS]], [])
    assert (tmp_path / "marked.nsys-rep").exists()
    assert profile(tunes=False) == ([[]], [])


def test_a_program_that_fails_with_marks_keeps_its_profile(profile):
    runs, (caveat,) = profile(tunes=False, torch="breaks")
    assert runs == [[], [MARKS]]
    assert "no operators or modules" in caveat
