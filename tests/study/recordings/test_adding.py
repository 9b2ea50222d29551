"""Giving a recording more files, with no new capture."""

import lzma
from dataclasses import replace

import numpy as np
import pytest

from studies import ScratchStudy
from warpmill._core.errors import WarpmillError
from warpmill.profiling import read_profile
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.profiling.table import Labels
from warpmill.study.recordings import LAUNCHES, read_manifest
from warpmill.study.recordings.packing import add_measurements, pack
from warpmill.study.recordings.unpacking import Recording
from warpmill.study.study import Study


@pytest.fixture
def study(tmp_path):
    study = ScratchStudy(tmp_path, ["apps/heat"])
    study.workload = Study(tmp_path).workload("heat")
    Recording(study.workload.recording).extract(LAUNCHES, tmp_path / "results/heat/launches.csv")
    return study


def test_added_files_replace_their_like_and_the_rest_stays(study):
    folder = study.workload.recording
    before = read_manifest(folder)
    study.write("results/heat/hardware.csv", "measured")
    study.write("results/heat/wall_times.json", "timed")
    assert add_measurements(study.folder, study.workload) == ["hardware.csv", "wall_times.json"]
    after, new = read_manifest(folder), {"hardware.csv.xz", "wall_times.json.xz"}
    assert {name for name in after.files if after.files[name] != before.files.get(name)} == new
    contents = {
        n: lzma.decompress(after.checked_file(folder, n).read_bytes())
        for n in before.files | after.files
    }
    assert (contents["hardware.csv.xz"], contents["wall_times.json.xz"]) == (b"measured", b"timed")


def test_a_recording_takes_a_later_profiles_dependences_and_marks_but_not_its_times(study):
    folder, launches = study.workload.recording, study.folder / "results/heat/launches.csv"
    old = read_manifest(folder)
    replace(old, files={n: h for n, h in old.files.items() if "dependences" not in n}).write(folder)
    (folder / "dependences.csv.xz").unlink(missing_ok=True)
    table = read_profile(launches)
    operators = Labels(("aten::mm",), np.zeros(len(table), np.int32))
    write_launch_table(
        replace(table, duration_ns=table.duration_ns + 1, operator=operators), launches
    )
    study.write("results/heat/dependences.csv", "later")
    study.write("results/heat/profile.json", '{"gpus": ["NVIDIA H200"]}')
    assert add_measurements(study.folder, study.workload) == ["dependences.csv"]
    new = read_manifest(folder)
    recorded = read_profile(new.checked_file(folder, LAUNCHES))
    assert (recorded.total_ns, recorded.operator[0]) == (table.total_ns, "aten::mm")
    assert lzma.decompress(new.checked_file(folder, "dependences.csv.xz").read_bytes()) == b"later"
    assert new.profile["dependences_from"]["gpus"] == ["NVIDIA H200"] != new.profile["gpus"]


def test_files_about_other_launches_are_not_added(study):
    before = read_manifest(study.workload.recording)
    with pytest.raises(WarpmillError, match="nothing to add"):
        add_measurements(study.folder, study.workload)
    study.edit("results/heat/launches.csv", '"_Z', '"_Zother')
    study.write("results/heat/hardware.csv", "measured")
    with pytest.raises(WarpmillError, match="these launches are not those of"):
        add_measurements(study.folder, study.workload)
    assert read_manifest(study.workload.recording) == before


def test_packing_what_was_never_traced_says_so(study):
    with pytest.raises(WarpmillError, match="heat has not been traced in this study"):
        pack(study.folder, study.workload, study.workload.recording)
    staged = Study(ScratchStudy(study.folder, ["apps/mlp"]).folder).workload("mlp")
    with pytest.raises(WarpmillError, match="nothing to pack: GPGPU-Sim runs this app's stages"):
        pack(study.folder, staged, staged.recording)
