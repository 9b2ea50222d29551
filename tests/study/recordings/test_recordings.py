import json
import lzma
import shutil
from dataclasses import replace

import numpy as np
import pytest

from studies import ScratchStudy
from warpmill._core.errors import WarpmillError
from warpmill._core.files import write_json
from warpmill._core.hashes import hash_file
from warpmill.profiling import read_profile
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.profiling.table import Labels
from warpmill.sampling import sample
from warpmill.sources import PROJECT
from warpmill.store import Store
from warpmill.study.apps import list_apps
from warpmill.study.apps.regions import select_region
from warpmill.study.recordings import LAUNCHES, matching_manifest, read_manifest
from warpmill.study.recordings.packing import pack
from warpmill.study.recordings.unpacking import Recording
from warpmill.study.study import Study

SHIPPED = Study(PROJECT)
WORKLOADS = [
    app + variant
    for app in list_apps(PROJECT)
    if (PROJECT / "apps" / app / "recording").is_dir()
    for variant in ("", *(f"@{name}" for name in SHIPPED.app(app).variants))
]


@pytest.mark.parametrize("name", WORKLOADS)
@pytest.mark.slow
def test_a_shipped_recording_matches_its_app_and_names_no_machine(name):
    workload = SHIPPED.workload(name)
    manifest = matching_manifest(workload)
    assert manifest.complete or "plan.json.xz" in manifest.files
    assert manifest.profile["gpus"] in (["NVIDIA H100 80GB HBM3"], ["NVIDIA H200"])
    texts = [(workload.recording / "manifest.json").read_bytes()]
    for file in manifest.files:
        texts.append(lzma.decompress(manifest.checked_file(workload.recording, file).read_bytes()))
    for text in texts:
        assert not any(root in text for root in (b"/tmp/", b"/home/", b"/usr/", b"/opt/", b"PATH="))


def test_every_example_ships_a_recording_and_all_stay_under_25_mb():
    assert {"torch_mm", "heat", "transformer_decode", "cnn_train"} <= set(WORKLOADS)
    assert sum(path.stat().st_size for path in PROJECT.glob("apps/*/recording/*/*")) < 25e6


@pytest.fixture
def captured(tmp_path):
    """A study as a live capture of some of heat's launches leaves it, and those launches."""
    study = ScratchStudy(tmp_path / "study", ["apps/heat"])
    workload, store = Study(study.folder).workload("heat"), Store(study.folder)
    recording, results = Recording(workload.recording), study.folder / "results/heat"
    recording.extract(LAUNCHES, results / "launches.csv")
    plan = sample(read_profile(results / "launches.csv"), "random", seed=3, fraction=0.3)
    records = recording.unpack_traces(plan.traced, store)
    for launch, record in records.items():
        store.add_captured("key", launch, record)
    profile = recording.manifest.profile
    write_json(results / "plan.json", plan.to_json())
    write_json(results / "profile.json", profile)
    origin = {"workload_hash": workload.hash, "report_hash": profile["report_hash"]}
    write_json(results / "traces.json", {**origin, "capture": "key", "tracing": {}, "missing": {}})
    return study, records


def test_a_partial_recording_serves_its_plan_and_refuses_another(captured, tmp_path):
    study, records = captured
    assert "partial recording of heat" in study.warpmill("pack", "heat", "--force").stdout
    recording = Recording(study.folder / "apps/heat/recording/default")
    assert recording.unpack_traces(list(records), Store(tmp_path / "colleague")) == records
    with pytest.raises(WarpmillError, match=r"partial .* lacks .*method: random.*seed: 3"):
        recording.unpack_traces(range(11), Store(tmp_path / "colleague"))


def test_a_complete_recording_serves_any_sample_of_a_narrower_region():
    workload = replace(SHIPPED.workload("heat"), region={"launches": "3-"})
    assert not matching_manifest(workload).has_region(workload.region)
    whole = read_profile(workload.recording / LAUNCHES)
    assert Recording(workload.recording).plan_for(whole, workload.region) is None


def test_a_partial_recording_serves_what_lies_within_its_region_and_has_a_draw(captured, tmp_path):
    study, _ = captured
    results, store = study.folder / "results/heat", Store(study.folder)
    workload = replace(Study(study.folder).workload("heat"), region={"launches": "1-"})
    whole = read_profile(results / "launches.csv")
    plan = sample(select_region(whole, workload.region), "random", fraction=0.2)
    for launch, record in Recording(workload.recording).unpack_traces(plan.traced, store).items():
        store.add_captured("region", launch, record)
    write_json(results / "plan.json", plan.to_json())
    origin = {"workload_hash": workload.hash, "capture": "region"}
    write_json(results / "traces.json", study.json(results / "traces.json") | origin)
    pack(study.folder, workload, tmp_path / "packed")
    recording, (first, second) = Recording(tmp_path / "packed"), plan.traced

    narrower = recording.plan_for(whole, {"launches": f"1-{second - 1}"})
    assert (narrower.launches, narrower.total_launches) == ([first], second - 1)
    for wider in ({}, {"launches": "0-9"}):
        with pytest.raises(WarpmillError, match=r"not within the one .* on a GPU"):
            recording.plan_for(whole, wider)
    undrawn = min({*range(1, 11)} - {first, second})
    with pytest.raises(
        WarpmillError, match=r"none of its launches \(1\) is among the 2 .* on a GPU"
    ):
        recording.plan_for(whole, {"launches": str(undrawn)})

    # An earlier release did not list the region's launches, so only a further condition serves.
    del recording._index["region"]
    assert recording.plan_for(whole, {"launches": "1-", "kernels": "."}) == plan
    with pytest.raises(WarpmillError, match="not within"):
        recording.plan_for(whole, {"launches": "2-"})


def test_a_region_with_few_draws_gives_a_result_and_a_sweep_with_no_interval(captured):
    study, records = captured
    study.warpmill("pack", "heat", "--force")
    shutil.rmtree(study.folder / "results")
    first = min(records)
    study.edit(
        "apps/heat/app.yaml", "\ncommand:", f"\nregion: {{launches: {first + 1}-}}\ncommand:"
    )
    sweep = {"workloads": ["heat"], "baseline": "QV100", "parameters": {"sms": [40]}}
    targets = ("results/heat/QV100/stats.csv", "results/sweeps/sms/summary.csv")
    sampling = {"method": "random", "seed": 3, "fraction": 0.3}
    run = study.build(*targets, sampling=sampling, simulation={"shards": 1}, sweeps={"sms": sweep})
    assert "has 3 of the recording's 4 sampled launches, which are too few" in run.output
    stats = {row["metric"]: row for row in study.rows(targets[0])}
    assert (stats["launches"]["value"], stats["cycles"]["ci_low"]) == (str(10 - first), "")
    base, fewer_sms = study.rows(targets[1])
    assert float(base["cycles"]) == pytest.approx(float(stats["cycles"]["value"]), rel=1e-4)
    assert float(fewer_sms["speedup"]) < 1 and fewer_sms["speedup_ci_low"] == ""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_pack_gives_up_nothing_unasked_and_leaves_other_files_alone(captured, tmp_path):
    study, records = captured
    workload = Study(study.folder).workload("heat")
    workload.recording.symlink_to(workload.recording.rename(tmp_path / "on scratch"))
    for name in ("README.md", "plots/a.pdf"):
        study.write(workload.recording / name, "mine")
    before, measured = contents(tmp_path), read_manifest(workload.recording).files
    with pytest.raises(WarpmillError, match=r"complete recording with 11 .* partial.*--force"):
        pack(study.folder, workload, workload.recording)
    assert contents(tmp_path) == before

    files = pack(study.folder, workload, workload.recording, force=True).files
    assert files["counters.csv.xz"] == measured["counters.csv.xz"]
    assert matching_manifest(workload).workload_parts["sources/heat.cu"]
    assert Recording(workload.recording).launches == set(records)
    left = {path.relative_to(workload.recording) for path in contents(workload.recording)}
    assert set(map(str, left)) == {*files, "manifest.json", "README.md", "plots/a.pdf"}
    assert workload.recording.is_symlink() and not list(tmp_path.glob(".*"))

    study.edit("results/heat/launches.csv", '"_Z', '"_Zother')
    with pytest.raises(WarpmillError, match=r"has counters\.csv\.xz.*do not fit the new profile"):
        pack(study.folder, workload, workload.recording)
    (workload.recording / "manifest.json").unlink()
    with pytest.raises(WarpmillError, match=r"index\.json\.xz is no part of a recording"):
        pack(study.folder, workload, workload.recording)


def test_nvtx_texts_are_recorded_without_paths_and_secrets_and_the_region_stays(captured, tmp_path):
    study, _ = captured
    texts = (
        f"load {tmp_path}/alice/train/a.pt\n/encoder/layer1/Conv",
        f"load {tmp_path}/alice/test/a.pt",
        'File "/home/alice/lab/net.py", line 3: token=s3cret /Users/alice',
    )
    launches = study.folder / "results/heat/launches.csv"
    ranges = Labels(texts, np.arange(11, dtype=np.int32) % 3)
    write_launch_table(replace(read_profile(launches), nvtx_ranges=ranges), launches)
    region = {"nvtx": texts[1]}
    workload = replace(Study(study.folder).workload("heat"), region=region)
    listing = study.json("results/heat/traces.json") | {"workload_hash": workload.hash}
    write_json(study.folder / "results/heat/traces.json", listing)

    pack(study.folder, workload, tmp_path / "packed")
    table = read_profile(tmp_path / "packed" / LAUNCHES)
    assert table.nvtx_ranges[0] == "load .../a.pt\n/encoder/layer1/Conv"
    assert table.nvtx_ranges[2] == 'File ".../net.py", line 3: token=${WARPMILL_SECRET_TOKEN} ~'
    assert "alice" not in table.nvtx_ranges[1]
    assert select_region(table, region).ids.tolist() == [1, 4, 7, 10]


def test_a_capture_of_an_earlier_form_of_the_app_is_not_packed(captured):
    study, _ = captured
    study.edit("apps/heat/heat.cu", "0.2f", "0.1f")
    workload = Study(study.folder).workload("heat")
    with pytest.raises(WarpmillError, match="heat has changed since it was traced"):
        pack(study.folder, workload, workload.recording)
    assert read_manifest(workload.recording).complete


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(PROJECT / "apps/heat/recording/default", tmp_path / "recording")


def amend(folder, **changes):
    write_json(
        folder / "manifest.json", json.loads((folder / "manifest.json").read_text()) | changes
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 3}, "recording format 3, but this warpmill reads up to format 2"),
        ({"format": "other"}, "not the manifest of a warpmill recording"),
        ({"profile": None}, "profile is missing or damaged"),
        ({"files": {"../outside.xz": ""}}, "is not a file of the recording"),
    ],
)
def test_a_bad_manifest_is_refused(folder, changes, cause):
    amend(folder, **changes)
    with pytest.raises(WarpmillError, match=cause):
        Recording(folder)


def test_a_damaged_pack_is_named(folder, tmp_path):
    path = folder / "traces-0.wmt.xz"
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(WarpmillError, match=r"traces-0\.wmt\.xz: damaged"):
        Recording(folder).unpack_traces(range(11), Store(tmp_path))
    amend(folder, files=read_manifest(folder).files | {path.name: hash_file(path)})
    with pytest.raises(WarpmillError, match=r"traces-0\.wmt\.xz: "):
        Recording(folder).unpack_traces(range(11), Store(tmp_path))
