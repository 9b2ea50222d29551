"""Entries that are damaged or deleted, runs that share a store, and studies that move."""

import json
import shutil
from pathlib import Path

import pytest

from faults.scenes import DISTINCT, STATS, entries, flip_a_bit, new_study
from faults.watching import Watched, exhaustive
from warpmill._core import hashes as file_hashes
from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import hash_file, hash_value
from warpmill.jobs.simulate import simulate_shard
from warpmill.models.config import Config
from warpmill.models.requests import SimulateRequest
from warpmill.models.results import LaunchResult
from warpmill.store import LostTraceError, Store
from warpmill.study.upkeep.repair import sound_trace, withdraw_broken_lists

DAMAGES = {
    "deleted": Path.unlink,
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "flipped": flip_a_bit,
}


def test_damaged_and_deleted_results_and_traces_are_rebuilt_in_one_run(finished, expected):
    results, traces = entries(finished, "results"), entries(finished, "traces")
    before = {path: path.read_bytes() for path in results + traces}
    for damage, result, trace in zip(DAMAGES.values(), results, traces, strict=True):
        damage(result)
        # A deleted one has the workload's list made again, and is tested below.
        (flip_a_bit if damage is Path.unlink else damage)(trace)
    # Still valid JSON, and a plausible result.
    entry = json.loads(before[results[3]])
    entry["counters"]["cycles"] += 1
    results[3].write_text(json.dumps(entry))
    (finished.folder / STATS).unlink()

    run = finished.build(STATS)
    assert len(run.simulated) == len(results)
    assert (finished.folder / STATS).read_text() == expected
    assert {path: path.read_bytes() for path in before} == before
    assert all(f"{path.name} is damaged" in run.output for path in results[1:] + traces)


def test_a_damaged_history_is_refused_and_then_made_again(finished):
    target, damaged = "results/heat/QV100-HISTORY/stats.csv", entries(finished, "histories")[-1]
    sound = damaged.read_bytes()
    flip_a_bit(damaged)
    assert "run snakemake to make it again" in finished.snakemake(target).complaint
    finished.build(target)
    assert damaged.read_bytes() == sound
    assert finished.stats(target)["history_known_share"] == 1


@exhaustive
def test_a_deleted_trace_is_made_again_once_a_target_needs_it(finished):
    lost = entries(finished, "traces")[0]
    lost.unlink()
    run = finished.build("results/heat/QV100-L2_HALF/stats.csv")
    assert "1 trace is gone from the store" in run.output
    assert run.jobs["restore_traces"] and lost.is_file()


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_lost_trace_of_a_live_capture_sends_the_next_run_back_to_tracing(finished, damage):
    results, store = finished.folder / "results/heat", Store(finished.folder)
    shutil.rmtree(results / "requests/recording")
    (results / "capture.json").write_text("{}")
    listed = finished.json(results / "traces.json")["launches"]
    records = {int(launch): record for launch, record in listed.items()}
    for launch in (0, 1, 5):
        store.add_captured("key", launch, records[launch])
    withdraw_broken_lists(store)
    assert (results / "traces.json").exists()

    for launch in (0, 5):
        DAMAGES[damage](store.record_path(records[launch]))
    with pytest.raises(LostTraceError, match="of 3 launches; run again to retrace them"):
        sound_trace(store, results / "traces.json", records, 0)
    assert [store.captured("key", launch) for launch in (0, 1, 5)] == [None, records[1], None]
    withdraw_broken_lists(store)
    assert not (results / "traces.json").exists() and not (results / "capture.json").exists()


def test_a_sound_trace_under_anothers_name_is_damaged(finished):
    one, other, *_ = entries(finished, "traces")
    shutil.copy(other, one)
    store = Store(finished.folder)
    assert (store.has_trace(one.stem), store.has_trace(other.stem)) == (False, True)


def test_another_tracers_file_is_checked_by_its_hash(tmp_path):
    store = Store(tmp_path)
    (tmp_path / "theirs").write_text("a trace")
    record = store.add_file(tmp_path / "theirs", ".traceg", 1, {})
    assert store.has_trace(record["digest"], ".traceg")
    flip_a_bit(store.record_path(record))
    assert not Store(tmp_path).has_trace(record["digest"], ".traceg")


def test_no_flipped_bit_changes_a_result(tmp_path):
    store, result = Store(tmp_path), LaunchResult("cut", "half", {"cycles": 1234, "issued": 0.5})
    store.add_result("key", result)
    content = store.result_path("key").read_bytes()
    for place in range(len(content)):
        for bit in (1, 4, 128):
            changed = content[:place] + bytes([content[place] ^ bit]) + content[place + 1 :]
            store.result_path("key").write_bytes(changed)
            assert store.result("key") in (None, result)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_remembered_hash_and_a_copy_of_a_simulator_are_checked(tmp_path, monkeypatch, damage):
    monkeypatch.setattr(file_hashes, "_SETTLED_NS", 0)
    store, program = Store(tmp_path), tmp_path / "program"
    program.write_bytes(bytes(1 << 16))
    hashes = file_hashes.FileHashes(store.hashes_folder)
    name = hash_value({"program": hashes.of(program)})[:16]
    DAMAGES[damage](*store.hashes_folder.iterdir())
    assert hashes.of(program) == hash_file(program)

    copy = store.simulator_folder("accelsim") / "builds" / name
    copy.mkdir(parents=True)
    shutil.copy(program, copy)
    assert store.build_folder("accelsim", name).is_dir()
    DAMAGES[damage](copy / "program")
    assert not store.build_folder("accelsim", name).exists()


@exhaustive
def test_two_studies_fill_one_store_at_once(finished, tmp_path, expected):
    first, second = finished, new_study(tmp_path / "second")
    for name in ("_store/results", "heat/QV100"):
        shutil.rmtree(first.folder / "results" / name)
    shutil.copytree(first.folder / "results", second.folder / "results")
    shutil.rmtree(second.folder / "results/_store")
    (second.folder / "results/_store").symlink_to(first.folder / "results/_store")
    with Watched(first, STATS) as one, Watched(second, STATS) as other:
        assert (one.wait(), other.wait()) == (0, 0), one.output + other.output
    assert (first.folder / STATS).read_text() == (second.folder / STATS).read_text() == expected
    assert len(entries(first, "results")) == len(entries(first, "traces")) == DISTINCT

    # Neither's garbage collection takes what the other needs.
    shutil.rmtree(first.folder / "results/heat")
    assert "Nothing is unreferenced" in first.warpmill("gc", "--delete").stdout
    second.folder.rename(tmp_path / "moved")
    assert "used this store, and is gone" in first.warpmill("gc", "--delete").stdout
    assert len(entries(first, "results")) == DISTINCT


@exhaustive
def test_a_second_run_in_one_study_is_refused_its_targets_but_not_others(finished):
    target, other = (f"results/heat/{gpu}/stats.csv" for gpu in ("H100", "A100"))
    with Watched(finished, target, hold=("simulate_shard", "_store/results", 1)) as first:
        first.held_job()
        assert "Directory cannot be locked" in finished.snakemake(target).output
        assert len(finished.build(other).simulated) == DISTINCT


def test_a_moved_study_is_fresh_even_without_snakemakes_own_notes(finished, tmp_path):
    shutil.rmtree(finished.folder / ".snakemake")
    finished.folder = finished.folder.rename(tmp_path / "elsewhere")
    assert "Nothing to be done" in finished.build(STATS).output
    for path in filter(Path.is_file, (finished.folder / "results").rglob("*")):
        assert b"touch x" not in path.read_bytes(), f"{path} holds the study's old path"


@exhaustive
def test_results_alone_can_move_or_be_copied_with_new_times(finished, tmp_path, expected):
    (finished.folder / "results").rename(tmp_path / "scratch")
    (finished.folder / "results").symlink_to(tmp_path / "scratch")
    assert not finished.build(STATS).jobs

    other = new_study(tmp_path / "other")
    shutil.copytree(tmp_path / "scratch", other.folder / "results", copy_function=shutil.copy)
    assert not other.build(STATS).simulated
    assert (other.folder / STATS).read_text() == expected


def test_the_model_is_tried_again_after_the_machine_refused_it_memory(finished, monkeypatch):
    def refuse(*_, **__):
        raise MemoryError

    monkeypatch.chdir(finished.folder)
    (request,) = Path("results/heat").glob("requests/simulate-*/*.json")
    shard = (
        SimulateRequest.load(request),
        Path("results/heat/plan.json"),
        Path("results/heat/traces.json"),
    )
    lost = entries(finished, "results")[0]
    before = lost.read_bytes()
    lost.unlink()
    with monkeypatch.context() as short_of_memory:
        short_of_memory.setattr("warpmill.timing.engine.run", refuse)
        with pytest.raises(WarpmillError, match=r"was interrupted; run again.*out_of_memory"):
            simulate_shard(*shard, Path("record.json"), 1, 0, 1, Config().site)
    assert not Path("record.json").exists()
    simulate_shard(*shard, Path("record.json"), 1, 0, 1, Config().site)
    assert lost.read_bytes() == before
