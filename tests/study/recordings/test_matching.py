"""What counts as a change to a recorded app."""

from dataclasses import replace

import pytest

from studies import ScratchStudy
from warpmill._core.errors import WarpmillError
from warpmill._core.files import write_json
from warpmill._core.hashes import hash_file, hash_value
from warpmill.study.apps import LITTER_OF_TOOLS
from warpmill.study.apps.workloads import build_parts
from warpmill.study.recordings import matching_manifest, read_manifest
from warpmill.study.study import Study

SOURCE = "apps/heat/heat.cu"
JUNK = ("._heat.cu", ".DS_Store", "heat.cu:Zone.Identifier", "Thumbs.db", "__MACOSX/a", ".vscode/a")


@pytest.fixture
def study(tmp_path):
    return ScratchStudy(tmp_path, ["apps/heat"])


def heat(study):
    return Study(study.folder).workload("heat")


def record(study, each_file=True, **changes):
    workload = heat(study)
    parts = workload.parts | changes
    replace(
        read_manifest(workload.recording),
        workload_hash=hash_value(parts),
        workload_parts=(workload.recorded_parts if each_file else {}) | parts,
    ).write(workload.recording)


def refusal(study):
    with pytest.raises(WarpmillError, match="no longer matches") as caught:
        matching_manifest(heat(study))
    return str(caught.value)


@pytest.mark.parametrize("each_file", [False, True])
def test_junk_and_line_ends_are_no_change_and_a_change_is_named(study, each_file):
    record(study, each_file)
    before = heat(study).hash
    for name in JUNK:
        study.write(f"apps/heat/{name}", "junk")
    assert heat(study).hash == before
    study.write(SOURCE, "\ufeff" + (study.folder / SOURCE).read_text().replace("\n", "\r\n"))
    assert matching_manifest(heat(study)).workload_hash == before

    study.write("apps/heat/notes.txt", "")
    assert "(changed: sources): notes.txt is new," in refusal(study)
    (study.folder / "apps/heat/notes.txt").unlink()
    study.edit(SOURCE, "0.2f", "0.1f")
    assert ("heat.cu was edited" if each_file else "see heat.cu") in refusal(study)


def test_a_recording_from_windows_serves_here_but_binary_files_go_by_their_bytes(study):
    study.write("apps/heat/a.h", "1\r\n" * 500_000)
    study.write("apps/heat/b.bin", "\0\r\n")
    record(study)
    study.write("apps/heat/a.h", "1\n" * 500_000)
    assert matching_manifest(heat(study)).workload_hash != heat(study).hash
    study.write("apps/heat/b.bin", "\0\n")
    (study.folder / SOURCE).unlink()
    assert "(changed: sources): b.bin was edited, heat.cu is gone," in refusal(study)


def test_a_recording_whose_hash_took_in_junk_and_a_secret_still_serves(study):
    study.write("apps/heat/._heat.cu", "junk")
    study.edit("apps/heat/app.yaml", "command: ./heat", "command: ./heat --token abc")
    files = {
        name: hash_file(study.folder / "apps/heat" / name) for name in ("._heat.cu", "heat.cu")
    }
    command = hash_value({"arguments": ["./heat", "--token", "abc"]})
    record(study, each_file=False, sources=hash_value(files), command=command)
    assert matching_manifest(heat(study)).workload_parts["command"] == command


def test_a_live_capture_whose_hash_took_in_junk_stands_until_something_changes(study):
    study.write("apps/heat/.gitignore", "heat")
    known = Study(study.folder)
    parts = build_parts(known.app("heat"), LITTER_OF_TOOLS)
    assert parts != known.build_parts("heat")
    request = {"folder": ".", "sources": [], "data": {}, "environment": {}, "parts": parts}
    write_json(study.folder / "results/_builds/heat/requests/build/a.json", request)
    assert heat(study).program.parts["sources"] == parts["sources"]
    study.edit(SOURCE, "0.2f", "0.1f")
    assert heat(study).program.parts["sources"] != parts["sources"]
