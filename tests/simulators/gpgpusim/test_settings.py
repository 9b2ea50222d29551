"""App files, GPU files and the install, before anything runs."""

import re
from pathlib import Path

import pytest

from simulators.gpgpusim.benches import make_install
from warpmill._core.errors import WarpmillError
from warpmill.models.config import Tools
from warpmill.simulators.gpgpusim.install import set_up
from warpmill.study.study import Study

EPOCHS = "stages:\n a:\n  command: x\n  outputs: w\n  epochs:\n   last: 3\n   resume: r\n   "


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("stages: {a: {command: x}}\ncommand: x", "give either"),
        ("stages: {a: {command: x}}\nbuild: x", "build: only an app with 'command'"),
        ("stages: {a: {command: x}}\nregion: {nvtx: x}", "region: only an app with"),
        ("stages: {}", "no stage is left to run on the simulator"),
        ("stages: {build: {command: x}}", "no stage is left to run on the simulator"),
        ("stages: {a: {inputs: x}}\nvariants: {v: {}}", " stages.a: needs a command"),
        ("stages: {a: {comand: x}}", "did you mean command?"),
        ("stages: {a/b: {command: x}}", "'a/b' does not match"),
        ("stages: {a: {command: x | y}}", "stages.a.command: the shell operator '|'"),
        ("stages: {a: {command: x, outputs: [../w]}}", "'../w' must name something inside"),
        ("stages: {a: {command: x, inputs: [/etc]}}", "'/etc' must name something inside"),
        ("stages: {a: {command: 'x {last}'}}", "{last} needs 'epochs'"),
        ("stages: {a: {command: x, outputs: w, epochs: {last: 3}}}", "needs 'last', and 'resume'"),
        ("stages: {a: {command: x, epochs: {last: 3, resume: r}}}", "the stage needs outputs"),
        (f"{EPOCHS}first: 4", "last is 3, and first is 4"),
        (f"{EPOCHS}per_run: 2", "needs {last} or {count}"),
        ("stages: {a: {command: x, outputs: [v, w], supplied: {w: f}}}", "no other: v, w"),
        ("stages: {a: {command: x, metrics: {cycles: (1)}}}", "metrics.cycles: warpmill's own"),
        ("command: x\nmetrics: {m: 'a'}", "metrics.m: it needs one (group)"),
        ("stages: {a: {command: x}}\nvariants: {v: 1}", "only 'stages' and 'environment'"),
        ("stages: {a: {command: x}}\nvariants: {v: {stages: {b: {}}}}", "unknown stage 'b'"),
        ("command: x\nvariants: {v: {stages: {b: {}}}}", "variants.v.stages: the app has none"),
    ],
)
def test_a_faulty_app_gets_its_file_place_and_cause(made_up, text, said):
    made_up.write("apps/app/app.yaml", text)
    with pytest.raises(WarpmillError, match=rf"^apps/app/app\.yaml:.*{re.escape(said)}"):
        Study(Path()).workload("app")


def test_the_most_particular_environment_wins(made_up):
    made_up.app(
        environment={"A": "app", "B": "app", "C": "app"},
        stages={"a": {"command": "x", "environment": {"B": "stage", "C": "stage"}}},
        variants={"v": {"environment": {"C": "variant"}}},
    )
    (stage,) = Study(Path()).workload("app@v").stages
    assert stage.environment == {"A": "app", "B": "stage", "C": "variant"}


def test_overlays_set_variables_as_typed_from_left_to_right(made_up):
    made_up.write("config/gpus/A.yaml", "kind: overlay\nenvironment: {X: 010, Y: 1e-3, Z: 1}")
    made_up.write("config/gpus/B.yaml", "kind: overlay\nenvironment: {Z: off, E: }")
    gpu = Study(Path()).gpu("QV100-A-GPGPUSIM-B-SMS_DOUBLE")
    assert gpu.environment == {"X": "010", "Y": "1e-3", "Z": "off", "E": ""}
    assert gpu.options["-gpgpu_n_clusters"] == "8"


def test_a_trace_config_is_left_out(made_up):
    tested = Path(made_up.tools["gpgpusim"], "configs/tested-cfgs/SM7_QV100/gpgpusim.config")
    made_up.write("config/gpus/MINE/gpgpusim.config", tested.read_text())
    made_up.write("config/gpus/MINE/trace.config", "-trace_opcode_latency_initiation_sp 2,2")
    assert not [name for name in Study(Path()).gpu("MINE-GPGPUSIM").options if "trace" in name]


@pytest.mark.parametrize(
    ("gpu", "said"),
    [
        ("SM7_QV100-FUNCTIONAL", "only GPGPU-Sim can honour environment"),
        ("SM90_H100-GPGPUSIM", "for GPGPU-Sim, start from a gpgpusim.config or one of SM7_QV100"),
        ("SM7_QV100-GPGPUSIM-COLD", "gpgpusim cannot honour cache_start: cold"),
        ("SM7_QV100-GPGPUSIM-OTHER", "OTHER.yaml: ptx: there is no file"),
    ],
)
def test_what_cannot_be_honoured_is_refused(made_up, gpu, said):
    made_up.overlay("OTHER", ptx="absent.ptx")
    with pytest.raises(WarpmillError, match=re.escape(said)):
        Study(Path()).gpu(gpu)


@pytest.mark.parametrize("default", ["builtin", "gpgpusim"])
@pytest.mark.slow
def test_a_name_leads_to_the_rule_of_its_simulator(made_up, default):
    made_up.configure(simulator=default)
    made_up.write("config/gpus/SM7_MINE.yaml", "kind: preset\nbase: QV100-GPGPUSIM")
    made_up.overlay("GPGPUSIM_NOT")
    made_up.overlay("BUILTIN_NOT")
    made_up.write("config/gpus/BROKEN.yaml", "kind: [")
    study = Study(Path())
    overlays = ["", "-GPGPUSIM", "-BUILTIN", "-GPGPUSIM_NOT", "-BUILTIN_NOT"]
    for name in (f"{p}{a}{b}" for p in ("QV100", "MINE") for a in overlays for b in overlays):
        is_matched = bool(re.fullmatch(f"(?:{study.executed_gpus})/", f"{name}/"))
        assert is_matched == study.gpu(name).is_executed, name


@pytest.mark.parametrize(
    ("target", "tools", "said"),
    [
        ("app/SM7_QV100/stats.csv", {}, "only GPGPU-Sim runs an app with stages"),
        ("app/QV100-GPGPUSIM/stats.csv", {"gpgpusim": None}, "set tools.gpgpusim"),
    ],
)
def test_a_target_that_cannot_be_made_gets_one_line(made_up, target, tools, said):
    made_up.app(stages={"a": {"command": "x"}})
    run = made_up.snakemake("--dry-run", f"results/{target}", tools=tools)
    assert said in run.complaint
    assert "Traceback" not in run.output


def test_the_set_up_script_is_sourced_whatever_its_path(folder):
    install = set_up(Tools(**make_install(folder / "it's; here")))
    assert install.environment["LD_LIBRARY_PATH"] == str(install.library.parent)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (
            "echo 'ERROR ** not tested with CUDA 13'; echo 13000; return 1",
            "not tested with CUDA 13",
        ),
        ("exit 0", "it printed nothing"),
        ("exit 4", "sourcing it failed with status 4"),
        (
            "export GPGPUSIM_CONFIG=gcc-2 CUDA_VERSION_NUMBER=1 "
            "GPGPUSIM_SETUP_ENVIRONMENT_WAS_RUN=1",
            "it was built as lib/gcc-1/cuda-11080/release",
        ),
    ],
)
def test_a_failed_set_up_is_noticed(made_up, monkeypatch, script, said):
    monkeypatch.setenv("GPGPUSIM_SETUP_ENVIRONMENT_WAS_RUN", "1")
    Path(made_up.tools["gpgpusim"], "setup_environment").write_text(script)
    with pytest.raises(WarpmillError, match=re.escape(said)):
        set_up(Tools(**made_up.tools))
