import pytest

import warpmill
from timing.handmade import USE, load, make_trace, sass, store, stream_in
from warpmill.models.bounds import RESOURCES, Peaks
from warpmill.reporting.verdict import bound, host_verdict, verdict

GPU = "SM90_H100-sms_2-l2_kb_1024-l2_slices_2-l2_slice_bytes_per_cycle_16-dram_gb_per_s_20"
GPU += "-dram_channels_2"
PRODUCTS = [sass(f"HMMA.16816.F32 R{4 * i + 8}, R2, R6, R{4 * i + 8}") for i in range(8)]


def streaming(access):
    return lambda _, warp: [*(access((warp * 24 + i) * 128) for i in range(24)), USE]


# A warp's instructions, and how many warps there are.
CASES = {
    "dram": (streaming(stream_in), 32),
    "l2": (streaming(store), 32),
    "latency": ([load(4096 * i) for i in range(20)], 1),
    "tensor": (PRODUCTS * 40, 16),
    "sm": ([sass("FFMA R1, R1, R2, R3")] * 300, 32),
    "launch": ([USE], 1),
}


@pytest.fixture(scope="module")
def gpus():
    names = {"usual": GPU} | {name: f"{GPU}-{each.overlay}" for name, each in RESOURCES.items()}
    return {key: warpmill.load_gpu(name) for key, name in names.items()}


@pytest.mark.parametrize("resource", RESOURCES)
def test_doubling_the_resource_that_the_verdict_names_helps_most(resource, gpus):
    steps, warps = CASES[resource]
    trace = make_trace(steps, warps=warps, blocks=1 if callable(steps) else 2)
    metrics = warpmill.simulate(trace, gpus["usual"])
    doubled = {name: warpmill.simulate(trace, gpus[name])["time"] for name in RESOURCES}
    assert bound(metrics) == min(doubled, key=doubled.get) == resource
    assert sum(metrics[f"bound_{name}"] for name in RESOURCES) == pytest.approx(1)
    assert verdict(metrics).startswith(f"bound by {RESOURCES[resource].title}: ")


def test_a_verdict_has_its_figures_and_a_close_second():
    metrics = {f"bound_{name}": 0 for name in RESOURCES} | {"slots_idle": 0.1}
    metrics |= {"dram_throughput": 3017, "dram_utilisation": 0.9}
    sentence = "bound by DRAM bandwidth: 3.02 of 3.35 TB/s"
    assert verdict(metrics | {"bound_dram": 0.8, "bound_sm": 0.2}) == sentence
    mixed = {"bound_dram": 0.4, "bound_sm": 0.25, "bound_launch": 0.35}
    assert verdict(metrics | mixed) == f"{sentence}; then by launch overhead"
    assert verdict({"dram_throughput": 3017, "bound_dram": None}) == ""


def test_a_run_that_waits_for_its_host_says_so():
    times = {"time": 60, "elapsed_time": 100}
    assert host_verdict(times) == host_verdict({"time": 60, "elapsed_time": None}) == ""
    steps = {"step_time": 2, "step_elapsed_time": 8}
    assert host_verdict(times | steps).startswith("kernels take 25.0% of a step")


def test_the_peaks_are_the_data_sheets():
    peaks = Peaks.of(warpmill.load_gpu("SM80_A100").parameters)
    assert (peaks.dram, peaks.tensor, peaks.vector) == pytest.approx((1555, 312e3, 19.5e3), 0.01)
