"""What a GPU made outlives the jobs that fail to make it again. The tools are stand-ins."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from filelock import FileLock

from profiling.exports import NSYS_STAND_IN, Database, script
from studies import ScratchStudy
from tracing.external.scenes import Scene, make_toolkit, make_tracer
from warpmill._core.errors import WarpmillError
from warpmill.cli import gc
from warpmill.profiling import read_profile
from warpmill.study.upkeep import backups

WORKLOAD, PROGRAM = Path("results/app"), "requests/program/one.json"
TRACES = "results/app/traces-accelsim.json"
LAUNCH = {"mangled": "_Zk", "demangled": "k()", "call": "cudaLaunchKernel", "blocks": 2}
SOURCE = "apps/app/main.cu"


class Bench(ScratchStudy):
    def __init__(self, root, monkeypatch):
        super().__init__(root / "study")
        self.scene, self.database = Scene(self.folder), root / "database"
        self.nsys = self.folder / "bin/nsys"
        monkeypatch.setenv("DATABASE", str(self.database))
        monkeypatch.setenv("LAUNCHES", str(self.scene.script))

    def found(self):
        tools = {
            "cuda": make_toolkit(self.folder / "cuda"),
            "accelsim_tracer": make_tracer(self.folder / "tool", "range"),
            "nsys": script(self.nsys, NSYS_STAND_IN),
        }
        tools = {name: str(path.relative_to(self.folder)) for name, path in tools.items()}
        config = {"tracer": "accelsim", "tools": tools, "sampling": {"method": "all"}}
        self.write("config/config.yaml", json.dumps(config))
        self.write("apps/app/app.yaml", "command: sh run.sh")
        program = " ".join(self.scene.command[:-1])
        run = f'test -z "$CUDA_INJECTION64_PATH" || exec {program} "$LAUNCHES"'
        self.write("apps/app/run.sh", run)
        self.write(SOURCE, "")
        self.scene.set([LAUNCH] * 2)
        self.profile_gives(100, 200)

    def profile_gives(self, *durations):
        database = Database()
        for place, duration in enumerate(durations, 1):
            database.launch(1000 * place, "k", duration)
        database.connection.execute("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET gridY = 1, blockX = 64")
        self.database.unlink(missing_ok=True)
        database.save(self.database)

    def durations(self):
        return read_profile(self.folder / WORKLOAD / "launches.csv").duration_ns.tolist()


@pytest.fixture
def study(tmp_path, tmp_path_factory, monkeypatch):
    """Captured once, and copied for each test."""
    root = tmp_path_factory.getbasetemp()
    root = (root.parent if root.name.startswith("popen-") else root) / "captured"
    with FileLock(f"{root}.lock"):
        if not (root / "study" / TRACES).exists():
            original = Bench(root, monkeypatch)
            original.found()
            original.build(TRACES)
            assert original.scene.traced() == [0, 1]
    study = Bench(shutil.copytree(root, tmp_path / "copy"), monkeypatch)
    monkeypatch.chdir(study.folder)
    return study


def garbage(*flags):
    found = CliRunner().invoke(gc.command, ["--json", *flags], catch_exceptions=False).stdout
    return {kind: len(paths) for kind, paths in json.loads(found).items()}


def test_failed_runs_and_deleted_outputs_lose_nothing_even_in_a_study_with_no_copies_yet(study):
    shutil.rmtree(study.folder / "results/app/kept")
    study.nsys.unlink()
    study.write(SOURCE, "// a comment")
    assert "tools.nsys" in study.snakemake(TRACES).complaint
    study.write(SOURCE, "")
    assert "tools.nsys" in study.snakemake(TRACES, "--forceall").complaint
    study.build(TRACES, "--delete-all-output")
    assert not (study.folder / TRACES).exists()
    assert garbage("--delete") == {}
    study.build(TRACES)
    assert (study.durations(), study.scene.traced()) == ([100, 200], [])


def test_a_forced_run_profiles_anew_and_the_earlier_capture_goes_only_when_asked(study):
    study.profile_gives(300, 400)
    study.build(TRACES, "--forcerun", "profile_workload")
    assert (study.durations(), study.scene.traced()) == ([300, 400], [0, 1])
    assert garbage() == {}
    assert garbage("--earlier", "--delete") == {"captures": 1, "earlier profiles": 2}
    assert garbage("--earlier") == {}
    shutil.rmtree(study.folder / "results/app")
    assert garbage() == {"captures": 1, "traces": 2}


def job(rule, files, made):
    """Run it as Snakemake would, and give what its first output then holds."""
    outputs = [WORKLOAD / name for name in backups._RULES[rule].outputs]
    for path in outputs:
        path.unlink(missing_ok=True)

    def run():
        if not made:
            raise WarpmillError("it failed")
        for path in outputs:
            path.write_text(made)

    backups.run_or_restore(rule, [*outputs, *(WORKLOAD / name for name in files)], run)
    return outputs[0].read_text()


def test_a_profile_that_cannot_be_exported_does_not_hide_the_one_before(study, monkeypatch):
    assert job("profile_workload", [PROGRAM], "good") == "good"
    with monkeypatch.context() as patch:
        patch.setenv("WARPMILL_FORCED", "results/app/profile.nsys-rep")
        assert job("profile_workload", [PROGRAM], "no kernels") == "no kernels"
    with pytest.raises(WarpmillError, match="it failed"):
        job("export_profile", [], None)
    assert not (WORKLOAD / "profile.nsys-rep").exists()
    assert job("profile_workload", [PROGRAM], None) == "good"


@pytest.mark.parametrize("rule", ["collect_counters", "count_basic_blocks", "measure_hardware"])
def test_a_measurement_serves_again_for_its_program_and_profile_while_it_is_sound(study, rule):
    assert job(rule, [PROGRAM], "first") == "first"
    assert job(rule, ["requests/program/another.json"], "second") == "second"
    assert job(rule, [PROGRAM], None) == "first"
    for copy in WORKLOAD.glob(f"kept/{rule}/*/{backups._RULES[rule].outputs[0]}"):
        copy.write_text("damaged")
    assert job(rule, [PROGRAM], "third") == "third"
    (WORKLOAD / "launches.csv").write_text("of another profile")
    assert job(rule, [PROGRAM], "fourth") == "fourth"
