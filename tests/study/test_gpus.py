import json
import subprocess
import sys

import pytest
from pydantic import TypeAdapter

from warpmill._core.errors import WarpmillError
from warpmill.models.config import Config
from warpmill.models.gpu import Gpu
from warpmill.study.gpus import SHIPPED, load_gpu
from warpmill.study.yaml_files import read_yaml

SHIPPED_FILES = {path.stem: read_yaml(path) for path in sorted(SHIPPED.glob("*.yaml"))}
PRESETS = [name for name, document in SHIPPED_FILES.items() if document["kind"] == "preset"]
OVERLAYS = [
    name
    for name in SHIPPED_FILES
    if name not in PRESETS and SHIPPED_FILES[name].keys() & {"parameters", "scale"}
]


@pytest.fixture
def study(tmp_path):
    """Write files into a study's folder of GPUs, and load a GPU from it."""

    def load(name, **files):
        for stem, text in files.items():
            (tmp_path / f"{stem}.yaml").write_text(text, encoding="utf-8")
        return load_gpu(name, [tmp_path])

    return load


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_says_what_it_was_validated_against_and_has_an_alias(name):
    assert SHIPPED_FILES[name]["validated_against"]
    assert load_gpu(name.split("_", 1)[1]).parameters == load_gpu(name).parameters


@pytest.mark.parametrize("name", OVERLAYS)
def test_a_shipped_overlay_changes_all_its_parameters_of_some_preset(name):
    def changes(preset):
        before, after = load_gpu(preset).parameters, load_gpu(f"{preset}-{name}").parameters
        return len(set(before) - set(after))

    assert max(map(changes, PRESETS)) == len(SHIPPED_FILES[name].get("scale", [name]))


def test_overlays_apply_from_left_to_right(study):
    small = "kind: overlay\nparameters: {l2_kb: 1000}"
    assert study("H100-SMALL-L2_DOUBLE", SMALL=small).parameters.l2_kb == 2000
    assert study("H100-L2_DOUBLE-SMALL").parameters.l2_kb == 1000


def test_a_preset_can_build_on_another_with_overlays(study):
    gpu = study("MINE", MINE="kind: preset\nbase: QV100-SMS_DOUBLE\nparameters: {clock_mhz: 1500}")
    assert gpu.parameters == load_gpu("QV100").parameters.changed(sms=160, clock_mhz=1500)


def test_the_study_comes_before_the_shipped_files(study):
    gpu = study("QV100-L2_DOUBLE", L2_DOUBLE="kind: overlay\nscale: {l2_kb: 3}")
    assert gpu.parameters.l2_kb == 3 * 6144


def test_a_broken_file_harms_only_the_gpus_that_use_it(study):
    assert study("H100", BROKEN="kind: [") == load_gpu("H100")
    with pytest.raises(WarpmillError, match=r"BROKEN\.yaml, line 1"):
        study("H100-BROKEN")


def test_the_spelling_of_a_number_does_not_change_the_stored_form(study):
    same = "kind: overlay\nparameters: {sms: 80.0, clock_mhz: 1132.0}"
    assert json.dumps(study("QV100-SAME", SAME=same).to_json()["parameters"]) == json.dumps(
        load_gpu("QV100").to_json()["parameters"]
    )


def test_a_stored_gpu_keeps_the_parameters_that_it_gave_and_no_others():
    stored = load_gpu("QV100").to_json()
    for given in ({"sms": 4, "clock_mhz": 9.5, "l2_ways": 0}, {**stored["parameters"], "gone": 1}):
        assert TypeAdapter(Gpu).validate_python(stored | {"parameters": given}).setting[0] == given


def test_a_gpu_survives_json():
    gpu = load_gpu("SM90_H100-LRR")
    assert TypeAdapter(Gpu).validate_python(json.loads(json.dumps(gpu.to_json()))) == gpu


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("SM90_H10", "", "unknown GPU 'SM90_H10'; did you mean SM90_H100"),
        ("H100-L2_DUOBLE", "", "unknown GPU overlay 'L2_DUOBLE'; did you mean L2_DOUBLE"),
        ("H100-", "", "unknown GPU overlay ''"),
        ("../gpus/SM90_H100", "", "unknown GPU"),
        ("L2_DOUBLE", "", "L2_DOUBLE has kind overlay"),
        ("H100-QV100", "", "QV100 has kind preset"),
        ("H100-X", "parameters: {sms: 4}", "kind: it is required"),
        ("H100-X", "kind: overlay\nparameters: {l2_kib: 4}", "X.yaml: parameters: .*mean l2_kb"),
        ("H100-X", "kind: overlay\nparameters: {sms: 0}", "parameters.sms: 0 is less"),
        ("H100-X", "kind: overlay\nparameters: {clock_mhz: 1.98}", "1.98 is less .* in MHz"),
        ("H100-X", "kind: overlay\nparameters: {clock_mhz: .nan}", "clock_mhz: '.nan' is not"),
        ("H100-X", "kind: overlay\nparameters: {warp_scheduler: gt}", "did you mean gto"),
        ("H100-X", "kind: overlay\nparameters: {l1_and_shared_kb: 64}", "up to 228, but.* 64"),
        ("H100-X", "kind: overlay\nscale: {warp_scheduler: 2}", "unknown numeric parameter"),
        ("H100-X", "kind: overlay\nscale: {sms: 100}", "after scaling: parameters.sms: 13200"),
        ("H100-X", "kind: overlay\nsimulator: gem5", "X.yaml: unknown simulator 'gem5'"),
        ("H100-X", "kind: overlay\nparameters: {shared_carveouts_kb: []}", "needs at least 1"),
        ("H100-X", "kind: overlay\nscale: {dram_fetch_bytes: 1.5}", "unknown value '96'"),
        ("X", "kind: preset\ntrace_config: a", "needs a gpgpusim_config"),
        ("H100-X", "kind: overlay\nbase: H100", "only a preset"),
        ("X", "kind: preset\nparameters: {sms: 4}", "are missing"),
        ("X", "kind: preset\nbase: X", "X is built on itself"),
        ("X", "kind: preset\nbase: H101", "X.yaml: base: unknown GPU 'H101'"),
    ],
)
def test_faults_are_named(study, name, text, complaint):
    with pytest.raises(WarpmillError, match=complaint):
        study(name, X=text)


def test_an_unknown_default_simulator_is_refused():
    with pytest.raises(WarpmillError, match="unknown simulator 'buildin'; did you mean builtin"):
        load_gpu("H100", config=Config.read({"simulator": "buildin"}, "config"))


def test_building_a_job_graph_does_not_load_numba():
    script = (
        "import sys, warpmill.models.metrics\n"
        "from warpmill.simulators import get_simulator\n"
        "from warpmill.study.gpus import load_gpu\n"
        "simulator = get_simulator('builtin')\n"
        "simulator.identity(), simulator.launch_cycles(load_gpu('H100'))\n"
        "get_simulator('accelsim')\n"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_preset_that_lacks_the_newer_parameters_keeps_its_timing(tmp_path):
    own = dict(load_gpu("SM7_QV100").parameters) | {"clock_mhz": 1500, "tensor_fma_per_cycle": 256}
    for key in ("l2_clock_mhz", "fp64_tensor_fma_per_cycle", "fixed_clock", "l2_dirty_share"):
        del own[key]
    (tmp_path / "OWN.yaml").write_text(json.dumps({"kind": "preset", "parameters": own}))
    found = load_gpu("OWN-clock_mhz_750", [tmp_path]).parameters
    assert (found.l2_clock_mhz, found.fp64_tensor_fma_per_cycle) == (1500, 16)
    assert (found.fixed_clock, found.l2_dirty_share) == (True, 1)
