import pytest

from simulators.gpgpusim.benches import make_install
from studies import ScratchStudy
from warpmill._core.errors import WarpmillError
from warpmill.study.gpus import load_gpu
from warpmill.study.study import Study
from warpmill.study.sweeps import load_sweep


def sweep_of(folder, entry, **overrides):
    scratch = ScratchStudy(folder)
    scratch.write("apps/app/app.yaml", "command: ./app\nvariants: {big: {args: '9'}}")
    scratch.write("config/config.yaml", f"workloads: [app]\nsweeps:\n  s: {{{entry}}}")
    return load_sweep(Study(folder, overrides), "s")


def test_the_grid_is_the_product_of_its_axes(tmp_path):
    grid = "overlays: [none, LRR], parameters: {sms: [66, 66.0, 1e2]}, scale: {l2_kb: 0.50}"
    sweep = sweep_of(tmp_path, f"workloads: app@*, baseline: H100, {grid}")
    assert sweep.workloads == ["app", "app@big"]
    assert sweep.axes == ["overlay", "sms", "l2_kb_scale"]
    assert list(sweep.gpus.items()) == [
        ("H100", ["none", "132", "1"]),
        ("H100-sms_66-l2_kb_x0p5", ["none", "66", "0.5"]),
        ("H100-sms_100-l2_kb_x0p5", ["none", "100", "0.5"]),
        ("H100-LRR-sms_66-l2_kb_x0p5", ["LRR", "66", "0.5"]),
        ("H100-LRR-sms_100-l2_kb_x0p5", ["LRR", "100", "0.5"]),
    ]


def test_other_presets_and_named_axes_of_overlays(tmp_path):
    grid = "gpus: [QV100, H100], overlays: {cache: [none, L2_HALF-L1_DOUBLE]}"
    sweep = sweep_of(tmp_path, f"baseline: QV100, {grid}")
    assert (sweep.workloads, sweep.axes) == (["app"], ["base", "cache"])
    halved = "-L2_HALF-L1_DOUBLE"
    assert list(sweep.gpus) == ["QV100", "QV100" + halved, "H100", "H100" + halved]


def test_words_and_truth_values(tmp_path):
    grid = "parameters: {warp_scheduler: lrr, control_bits: [False]}"
    assert sweep_of(tmp_path, f"baseline: H100, {grid}").gpus["H100"][1] == "true"
    parameters = load_gpu("H100-warp_scheduler_lrr-control_bits_false").parameters
    assert (parameters.warp_scheduler, parameters.control_bits) == ("lrr", False)


def test_a_spelled_overlay_is_the_same_gpu_as_a_files():
    assert (
        load_gpu("H100-l2_kb_x0p5-sms_264").setting == load_gpu("H100-L2_HALF-SMS_DOUBLE").setting
    )


@pytest.mark.parametrize(
    ("overlay", "complaint"),
    [
        ("sms_0", "overlay sms_0: parameters.sms: 0 is less than the minimum"),
        ("sms_1p5", "sms: 1.5 is not an integer"),
        ("sms_x0", "overlay sms_x0: scale.sms"),
        ("sms_nan", "'nan' is not an integer"),
        ("warp_scheduler_x2", "unknown numeric parameter"),
        ("smz_3", "unknown GPU overlay 'smz_3'"),
    ],
)
def test_a_bad_spelled_overlay_is_refused(overlay, complaint):
    with pytest.raises(WarpmillError, match=complaint):
        load_gpu(f"H100-{overlay}")


@pytest.mark.parametrize(
    ("grid", "complaint"),
    [
        ("", "only the baseline"),
        ("overlay: [GTO]", "did you mean overlays"),
        ("overlays: []", "names nothing"),
        ("overlays: [L2_DUBLE]", "did you mean L2_DOUBLE"),
        ("overlays: {time: [GTO]}", "another column time"),
        ("overlays: {'=1,2': [GTO]}", "a name is a letter or digit"),
        ("gpus: [a/b]", "is a path"),
        ("parameters: {l2kb: [1]}", "did you mean l2_kb"),
        ("parameters: {sms: []}", "needs at least 1"),
        ("parameters: {sms: [-1]}", "less than the minimum"),
        ("parameters: {sms: [4 kB]}", "not an integer"),
        ("parameters: {clock_mhz: [.nan]}", "not a number"),
        ("scale: {smz: [2]}", "did you mean sms"),
        ("scale: {sms: [100]}", "after scaling"),
        ("scale: {sms: [1e300]}", "longer than 200"),
        ("workloads: [ap], overlays: [GTO]", "did you mean app"),
        (f"parameters: {{sms: {[*range(1, 18)]}, l2_ways: {[*range(1, 17)]}}}", "has 272 GPUs"),
    ],
)
def test_a_bad_sweep_is_refused_in_one_line(tmp_path, grid, complaint):
    with pytest.raises(WarpmillError, match=rf"config\.yaml: sweeps\.s.*{complaint}"):
        sweep_of(tmp_path, f"baseline: H100, {grid}")


def test_a_gpu_that_runs_no_traces_is_refused(tmp_path):
    tools = make_install(tmp_path / "made-up")
    with pytest.raises(WarpmillError, match="GPGPU-Sim runs none on SM7_QV100-GPGPUSIM"):
        sweep_of(tmp_path, "baseline: SM7_QV100, overlays: [GPGPUSIM]", tools=tools)
