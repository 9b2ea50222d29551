from pathlib import Path

import pytest
from click.testing import CliRunner

from warpmill._core.errors import WarpmillError
from warpmill.cli import init
from warpmill.sources import PROJECT
from warpmill.study.create import OWN_STUDY, create_study, current_study, is_study
from warpmill.study.recordings import matching_manifest
from warpmill.study.study import Study


def test_a_new_study_has_the_examples_with_recordings_that_match(tmp_path):
    create_study(tmp_path / "a study")
    study = Study(tmp_path / "a study")
    assert all(matching_manifest(study.workload(name)) for name in study.listed_workloads())
    assert (study.folder / "profiles/default/config.yaml").is_file()
    assert is_study(study.folder) and is_study(PROJECT)


def test_a_second_call_adds_what_is_missing_and_changes_nothing(tmp_path):
    own = {"config/config.yaml": "gpus: [H100]\n", "apps/heat/app.yaml": "command: ./mine\n"}
    for name, text in own.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    (tmp_path / ".gitignore").symlink_to("nowhere")
    create_study(tmp_path)
    (tmp_path / "apps/torch_mm/torch_mm.py").unlink()

    printed = CliRunner().invoke(init.command, [str(tmp_path)]).output
    assert "new files: 1)" in printed and printed.count("kept your") == 3
    assert {name: (tmp_path / name).read_text() for name in own} == own
    assert [path.name for path in (tmp_path / "apps/heat").iterdir()] == ["app.yaml"]
    assert (tmp_path / ".gitignore").is_symlink()


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("lab", "", "is a file"),
        ("lab/Snakefile", "rule a:\n", "another workflow's"),
        ("lab/workflow/Snakefile", "rule a:\n", "another workflow's"),
        ("lab/config/config.yaml", "gpus: 2\nlearning_rate: 0.1\n", "another program's"),
    ],
)
def test_another_projects_folder_is_not_taken_over(tmp_path, monkeypatch, name, text, complaint):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    with pytest.raises(WarpmillError, match=complaint):
        create_study(tmp_path / "lab")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / name]
    if Path(name).parent.name:
        monkeypatch.chdir(tmp_path / "lab")
        assert current_study() == OWN_STUDY
