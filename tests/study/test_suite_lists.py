import pytest

from studies import ScratchStudy
from warpmill._core.errors import WarpmillError
from warpmill.study.study import Study


def study_with(folder, lists):
    scratch = ScratchStudy(folder)
    scratch.write("apps/app/app.yaml", "command: ./app\nvariants: {big: '9'}")
    scratch.write("apps/other/app.yaml", "command: ./other")
    scratch.write("apps/suites.yaml", lists)
    return Study(folder)


def test_a_suite_stands_for_its_workloads_unless_an_app_has_its_name(tmp_path):
    study = study_with(tmp_path, "both: [other, app@*]\none: app\nother: [app]\nempty:")
    assert study.spelled_out(["one,both"]) == ["app", "other", "app@big"]
    assert study.spelled_out(["other"]) == ["other"]


@pytest.mark.parametrize(
    ("lists", "name", "cause"),
    [
        ("both: [app]", "both", "both is a suite; list it under workloads, or .* such as app"),
        ("both: [app]", "bot", "unknown app 'bot'; did you mean both"),
        ("both: []", "both", "suites.yaml: both: it lists 0, and needs at least 1"),
        ("both: {a: b}", "both", "suites.yaml: both: .* is not a list"),
    ],
)
def test_faults(tmp_path, lists, name, cause):
    with pytest.raises(WarpmillError, match=cause):
        study_with(tmp_path, lists).workload(name)
