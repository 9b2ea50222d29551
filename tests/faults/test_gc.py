import json
import shutil

import pytest
from click.testing import CliRunner

from faults.scenes import DISTINCT, STATS, entries
from faults.watching import Watched, exhaustive
from studies import ScratchStudy
from warpmill._core.files import write_json
from warpmill.cli.gc import command
from warpmill.models.requests import TraceRequest
from warpmill.models.results import LaunchResult
from warpmill.store import Store

STORE = "results/_store"


@pytest.fixture
def gc(finished, monkeypatch):
    monkeypatch.chdir(finished.folder)
    return lambda *flags: CliRunner().invoke(command, flags, catch_exceptions=False).stdout


def listed(gc):
    return {kind: set(paths) for kind, paths in json.loads(gc("--json")).items()}


def test_it_shows_and_deletes_only_when_asked_and_only_what_it_showed(finished, gc):
    assert gc() == "Nothing is unreferenced.\n"
    garbage = {
        "traces": {f"{STORE}/traces/aa/{'a' * 64}.wmt"},
        "results": {f"{STORE}/results/bb/{'b' * 64}.json"},
        "captures": {f"{STORE}/captures/{'c' * 64}"},
        "simulator runs": {f"{STORE}/accelsim/runs/{'d' * 24}", f"{STORE}/gpgpusim/{'e' * 24}"},
        "simulator builds": {f"{STORE}/macsim/builds/{'f' * 16}"},
        "leftovers": {f"{STORE}/accelsim/running-x_1y2z34", "results/heat/.0123456789ab.plan.json"},
    }
    before = set(finished.folder.rglob("*.*"))
    for path in set().union(*garbage.values()):
        finished.write(path if "." in path else f"{path}/file.txt", "x" * 1000)
    assert listed(gc) == garbage
    shown = gc("--list")
    assert "simulator runs 2 0.002 MB" in " ".join(shown.split())
    assert gc("--list", "--delete").splitlines() == [*shown.splitlines()[:-1], "Deleted."]
    assert set(finished.folder.rglob("*.*")) == before


def test_in_a_shared_scratch_folder_it_deletes_only_what_warpmill_made(tmp_path, monkeypatch):
    scratch, study = ScratchStudy(tmp_path / "scratch/_store"), ScratchStudy(tmp_path / "study")
    theirs = [
        *("traces/bfs/kernel-1.traceg", "traces/ab/kernel-1.wmt", "traces/.gitignore"),
        *("results/exp1/table.csv", "results/01/run.json", "results/exp1/.0123456789ab.csv"),
        *("captures/monday/0.json", "captures/imported/list.json", "damaged/disk.img"),
        *("accelsim/runs/bfs/log", "accelsim/builds/release/a.out", "accelsim/text-dumps/a"),
        *("mysim/runs/" + "d" * 24, "gpgpusim/src/main.cc", "studies/thesis.txt"),
        *("../exp2/traces.json", "../exp2/.0123456789ab.notes"),
    ]
    named = [f"traces/{digit * 2}/{digit * 64}.history" for digit in "12"]
    capture = f"captures/{'c' * 64}/7.json"
    garbage = [f"traces/33/{'3' * 64}.{ending}" for ending in ("history", "wmt", "tar.xz")]
    for name in (*theirs, *named, *garbage, f"captures/imported/{'4' * 64}.json"):
        scratch.write(name, "[]")
    scratch.write(capture, json.dumps({"digest": "2" * 64}))
    study.write("results/a/histories.json", json.dumps({"0": "1" * 64, "capture": "c" * 64}))
    (study.folder / STORE).symlink_to(scratch.folder)
    monkeypatch.chdir(study.folder)

    CliRunner().invoke(command, ["--delete"], catch_exceptions=False)
    left = {path for path in scratch.folder.parent.rglob("*") if path.is_file()}
    assert left == {(scratch.folder / n).resolve() for n in (*theirs, *named, capture, "locks/use")}


def test_deleting_a_gpus_folder_frees_its_results_and_a_workloads_its_traces(finished, gc):
    shutil.rmtree(finished.folder / "results/heat/QV100")
    assert {kind: len(paths) for kind, paths in listed(gc).items()} == {"results": DISTINCT}
    shutil.rmtree(finished.folder / "results/heat")
    gc("--delete")
    assert not any(entries(finished, kind) for kind in ("traces", "histories", "results"))


def test_it_keeps_what_a_kept_entry_names_and_what_a_killed_job_began(finished, gc):
    store, run = Store(), f"{STORE}/accelsim/runs/{'d' * 24}"
    finished.write(f"{run}/output.log.gz", "")
    store.add_result(entries(finished, "results")[0].stem, LaunchResult("ok", log=f"{run}/log"))

    request = TraceRequest(workload_hash="", allow_partial=False, block_limit=5)
    write_json(finished.folder / "results/heat/requests/trace/1.json", request.model_dump())
    key = request.capture_key(finished.json("results/heat/profile.json")["report_hash"])
    finished.write(store.spool_folder(key) / "3.records", "")
    finished.write("theirs", "of an earlier plan")
    store.add_captured(key, 4, store.add_file(finished.folder / "theirs", ".traceg", 1, {}))

    finished.write(f"{STORE}/gpgpusim/{'e' * 24}/5/run.json", "{}")
    finished.write("results/heat/G/logs/run-train.log", f"using {STORE}/gpgpusim/{'e' * 24}")
    assert listed(gc) == {}


@exhaustive
def test_beside_a_running_workflow_it_shows_and_deletes_nothing(finished):
    (finished.folder / STATS).unlink()
    finished.write(f"{STORE}/results/bb/{'b' * 64}.json", "")
    with Watched(finished, STATS, hold=("estimate_stats", "stats.csv", 0)) as run:
        run.held_job()
        assert "results" in finished.warpmill("gc").stdout
        refused = finished.warpmill("gc", "--delete")
    assert (refused.returncode, len(entries(finished, "results"))) == (1, DISTINCT + 1)
    assert f"a workflow is using {STORE}, so nothing was deleted" in refused.stdout
