import csv
import json
from dataclasses import replace
from statistics import mean

import pytest

from timing.handmade import USE, load, make_trace, sass, store, stream_in
from warpmill._core import jit
from warpmill.models.metrics import METRICS, metrics_of, with_derived
from warpmill.models.results import LaunchResult
from warpmill.simulators import get_simulator
from warpmill.study.gpus import load_gpu
from warpmill.traces import open_trace
from warpmill.traces.kernel import Cut

BUILTIN = get_simulator("builtin")
QV100, H100 = load_gpu("SM7_QV100"), load_gpu("SM90_H100")
STEPS = [load(0), load(0), USE]


def test_a_result_has_every_metric_and_survives_json():
    result = BUILTIN.simulate(make_trace(STEPS), QV100)
    assert (result.status, result.message, result.substitutions) == ("ok", "", [])
    assert LaunchResult.from_json(json.loads(json.dumps(result.to_json()))) == result
    metrics = metrics_of(with_derived(result.counters, QV100))
    assert None not in metrics.values()
    assert metrics["launch_cycles"] == BUILTIN.launch_cycles(QV100) < metrics["cycles"]
    assert metrics["time"] == pytest.approx(metrics["cycles"] / 1.132)
    assert metrics["ipc"] == 96 / metrics["cycles"]
    assert (metrics["l1_hit_rate"], metrics["dram_read_bytes"]) == (0.5, 128)
    assert metrics["occupancy"] == 1 / 64
    assert sum(v for name, v in metrics.items() if name.startswith("slots_")) == pytest.approx(1)


def test_a_rate_of_nothing_is_none():
    counters = BUILTIN.simulate(make_trace([sass("EXIT")]), QV100).counters
    assert metrics_of(counters)["l1_hit_rate"] is None
    assert metrics_of({}) == {metric.name: None for metric in METRICS}


def test_what_was_assumed_is_listed_with_counts():
    steps = [sass("FNEW.X R2, R4"), sass("FNEW.Y R2, R4"), sass("LDSM.16.M88 R4, [R0]", (0, 16))]
    trace = make_trace([*steps, sass("TEX R4, R2")], warps=3, binary_version=90)
    found = BUILTIN.simulate(trace, QV100).substitutions
    assert [(each["kind"], each["what"], each["count"]) for each in found] == [
        ("generation", "LDSM", 3),
        ("generation", "sm_90 code", 12),
        ("no_address", "TEX", 3),
        ("unknown_opcode", "FNEW", 6),
    ]
    assert found[-1]["assumed"] == "integer"


def test_a_kernel_that_cannot_fit_is_unsupported():
    result = BUILTIN.simulate(make_trace(STEPS, shared_bytes=128 << 10), QV100)
    assert (result.status, result.counters) == ("unsupported", {})
    assert "131072 bytes of shared memory, and an SM has 98304" in result.message


def test_a_cut_trace_stands_for_its_grid_only_with_two_waves():
    trace = make_trace(STEPS, blocks=640, cut=Cut(8, 80))
    small = replace(QV100, parameters=QV100.parameters.changed(sms=1))
    result = BUILTIN.simulate(trace, small)
    assert (result.status, result.counters["warp_instructions"]) == ("cut", 3 * 640)
    assert BUILTIN.simulate(trace, QV100).status == "unsupported"


def dram_reads(results):
    return [result.counters.get("dram_read_sectors") for result in results]


def test_a_warm_start_finds_its_data_in_l2_but_not_in_l1():
    result = BUILTIN.simulate(make_trace(STEPS), replace(QV100, cache_start="warm")).counters
    assert (result["dram_read_sectors"], result["l2_read_hits"]) == (0, 4)
    saved = BUILTIN.simulate(make_trace(STEPS), QV100).counters["cycles"] - result["cycles"]
    assert saved == round(130 * 1.132)


@pytest.mark.parametrize("gpu", [QV100, H100], ids=["one partition", "two"])
def test_a_warm_start_preloads_no_more_than_fits(gpu):
    small = replace(gpu, cache_start="warm", parameters=gpu.parameters.changed(l2_kb=96))
    trace = make_trace([stream_in(128 * line) for line in range(3 * 768)])
    hits = BUILTIN.simulate(trace, small).counters["l2_read_hits"]
    assert 0.5 * 96 * 32 < hits <= 96 * 32


def test_a_sequence_carries_l2_over_and_past_a_refusal():
    refused = make_trace(STEPS, shared_bytes=128 << 10)
    traces = [make_trace([store(0)]), refused, make_trace([load(0), load(128), USE])]
    results = list(BUILTIN.simulate_sequence([*traces, traces[2]], QV100))
    assert dram_reads(results) == [0, None, 4, 0]
    assert results[3] == BUILTIN.simulate(traces[2], replace(QV100, cache_start="warm"))


def test_a_sequence_evicts_the_oldest_launchs_lines_first():
    tiny = replace(QV100, parameters=QV100.parameters.changed(l2_kb=1, l2_ways=8))
    a, b, c = (make_trace([load(4096 * n + 128 * line) for line in range(4)]) for n in range(3))
    assert dram_reads(BUILTIN.simulate_sequence([a, b, a, c, a, b], tiny)) == [16, 16, 0, 16, 0, 16]


def test_prepare_leaves_nothing_to_compile():
    from warpmill.timing.engine import _advance

    BUILTIN.prepare(H100)
    BUILTIN.simulate(make_trace(STEPS, blocks=500, warps=4), H100)
    assert len(jit._loop(_advance.__wrapped__).signatures) == 1


@pytest.fixture(scope="module")
def measured(corpus):
    """Rows of the H100's counters by program, with the model's beside them."""
    folder = corpus / "h100-kernels"
    with (folder / "kernels.csv").open() as stream:
        rows = [row for row in csv.DictReader(stream) if row["file"].endswith("-1.traceg.xz")]
    for row in rows:
        with open_trace(folder / row["file"]) as trace:
            row["model"] = BUILTIN.simulate(trace, H100).counters
    return rows


def mean_error(rows, name):
    return mean(abs(row["model"][name] / int(row[f"hw_{name}"]) - 1) for row in rows)


def test_cycles_and_traffic_follow_the_h100(measured):
    for row in measured:
        model = row["model"]
        assert model["warp_instructions"] == int(row["warp_instructions"])
        assert model["thread_instructions"] == int(row["thread_instructions"])
        active = model["cycles"] - model["launch_cycles"]
        assert active == pytest.approx(int(row["hw_active_cycles"]), rel=0.25), row["file"]
        model["active_cycles"] = active
    assert mean_error(measured, "active_cycles") < 0.1
    assert mean_error(measured, "l1_read_sectors") < 0.05
    assert mean_error(measured, "l2_read_sectors") < 0.2
    large = [row for row in measured if int(row["hw_dram_read_sectors"]) * 32 > 1 << 20]
    assert mean_error(large, "dram_read_sectors") < 0.05


@pytest.mark.parametrize(
    ("program", "overlay", "counter", "low", "high"),
    [
        ("strided", "DRAM_DOUBLE", "cycles", 0.45, 0.6),
        ("nbody", "DRAM_DOUBLE", "cycles", 0.99, 1.01),
        ("layer_norm", "SMS_DOUBLE", "cycles", 0.5, 0.9),
        ("nbody", "SMS_DOUBLE", "cycles", 0.99, 1.01),
        ("spmv", "L1_DOUBLE", "l2_read_sectors", 0.5, 0.99),
        ("spmv", "L2_HALF", "dram_read_sectors", 1.01, 2),
    ],
)
def test_an_overlay_moves_only_what_it_should(corpus, program, overlay, counter, low, high):
    with open_trace(corpus / "h100-kernels" / program / "kernel-1.traceg.xz") as trace:
        before = BUILTIN.simulate(trace, QV100).counters
        after = BUILTIN.simulate(trace, load_gpu(f"QV100-{overlay}")).counters
    assert low <= after[counter] / before[counter] <= high


def test_a_hopper_pipeline_runs_from_plain_text(corpus):
    with open_trace(corpus / "h100-kernels" / "half_gemm" / "kernel-5.traceg.xz") as trace:
        result = BUILTIN.simulate(trace, H100)
    assert result.counters["warp_instructions"] == trace.counts.warp_instructions
    assert result.counters["cycles"] - result.counters["launch_cycles"] == pytest.approx(4204, 0.18)
    assert {each["kind"] for each in result.substitutions} == {"no_address", "no_parity", "spin"}
