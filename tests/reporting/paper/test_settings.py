import pytest

from studies import ScratchStudy
from warpmill._core.errors import WarpmillError
from warpmill.jobs.rules.figures import FigureInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.study.figure_settings import load_figure_settings
from warpmill.study.study import Study


@pytest.fixture
def study(tmp_path):
    study = ScratchStudy(tmp_path, ["apps/heat", "apps/torch_mm"])
    study.write("apps/old/app.yaml", "traces: .")
    return study


def load(study, section):
    study.write("config/config.yaml", f"workloads: [heat@*]\nfigures: {section}")
    return load_figure_settings(Study(study.folder))


def test_the_defaults_are_the_configs_workloads_on_five_gpus(study):
    figures = load(study, "{}")
    assert figures.simulated == list(figures.groups) == ["heat", "heat@large"]
    hardware = [Study(study.folder).gpu(name).parameters for name in figures.gpus.values()]
    assert [(each.sms, each.l2_kb, each.l1_and_shared_kb) for each in hardware] == [
        (46, 4096, 256),
        (46, 8192, 512),
        (46, 2048, 256),
        (92, 4096, 256),
        (23, 4096, 256),
    ]


def test_groups_keep_their_order_and_settings_their_types(study):
    figures = load(
        study,
        "{workloads: {Z: torch_mm, 2025: [heat]}, simulated: heat, gpu: QV100, repeats: '3',"
        " error_bounds: 1e-1, overlays: {caches_doubled: L2_DOUBLE}}",
    )
    assert list(figures.groups.items()) == [("torch_mm", "Z"), ("heat", "2025")]
    assert (figures.simulated, figures.clustered) == (["heat"], "heat")
    assert figures.gpus["caches_doubled"].endswith("QV100-L2_DOUBLE")
    keys = Study(study.folder).config.figures
    assert (keys.repeats, keys.error_bounds) == (3, (0.1,))


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ("{repeat: 3}", "figures: unknown key 'repeat'.*repeats"),
        ("{error_bounds: [3, 5]}", r"figures.error_bounds.\d: . must be less than 1"),
        ("{workloads: []}", "list the workloads$"),
        ("{workloads: {A: [heat], B: []}}", "list the workloads of B"),
        ("{workloads: {A: [heat], B: [heat]}}", "heat is in both A and B"),
        ("{workloads: {=A: [heat]}}", "a group's name is"),
        ("{workloads: [haet]}", "haet.*heat"),
        ("{workloads: [old]}", "old has no command"),
        ("{simulated: [torch_mm]}", "unknown listed workload 'torch_mm'"),
        ("{clustered: haet}", "unknown listed workload 'haet'"),
        ("{gpu: a/b}", "is a path"),
        ("{overlays: {sms_halved: HALF}}", "HALF"),
    ],
)
def test_a_bad_setting_is_named(study, section, cause):
    with pytest.raises(WarpmillError, match=f"config.yaml: .*{cause}"):
        load(study, section)


@pytest.fixture
def inputs(study, monkeypatch):
    monkeypatch.chdir(study.folder)
    return lambda **config: FigureInputs(Workflow(config))


def test_without_full_simulations_figure_12_and_table_4_are_left_out(inputs):
    files = inputs(figures={"workloads": ["heat"], "simulated": []}).exhibits(None)
    assert len(files) == 3 * 8
    assert not [file for file in files if "figure12" in file or "table4" in file]


def test_a_recording_that_cannot_serve_is_refused_before_any_job(study, inputs, capsys):
    class Job:
        workload = "heat@large"

    study.edit("apps/heat/recording/large/manifest.json", '"complete": true', '"complete": false')
    figures = inputs(figures={"workloads": ["heat@large"]})
    for ask, cause in (
        (figures.score_request, "made without counters.csv, which the figures need"),
        (figures.drawing_inputs("wall_times"), "made without wall_times.json"),
        (figures.full_plan_request, "is a partial recording"),
    ):
        with pytest.raises(SystemExit):
            ask(Job)
        assert cause in capsys.readouterr().err
