"""The JSON of PyTorch's profiler."""

import gzip
import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from profiling.exports import columns
from warpmill._core.errors import WarpmillError
from warpmill.profiling import describe_profile, read_profile
from warpmill.profiling.reading import read_launches


def event(category, name, start, duration, thread=100, **arguments):
    arguments = {key.replace("_", " "): value for key, value in arguments.items()}
    times = {"ts": start, "dur": duration, "args": arguments}
    return {"ph": "X", "cat": category, "name": name, "pid": 100, "tid": thread, **times}


def kernel(name, start, duration, correlation, stream=7, **arguments):
    place = {"device": 0, "stream": stream, "grid": [4, 2, 1], "block": [64, 1, 1]}
    return event("kernel", name, start, duration, correlation=correlation, **place, **arguments)


def launch(name, time, start=None, duration=5, thread=100, **arguments):
    call = event("cuda_runtime", "cudaLaunchKernel", time, 2, thread, correlation=time)
    return [call, kernel(name, start or time + 5, duration, time, **arguments)]


def document(events):
    return json.dumps({"traceEvents": events, "deviceProperties": [{"id": 0, "name": "A GPU"}]})


@pytest.fixture
def save(tmp_path):
    def saved(content):
        text = document(content) if isinstance(content, list) else content
        (path := tmp_path / "trace").write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return saved


OVERTAKEN = [*launch("add", 20, 51, 12.5), *launch("scale", 30, 40, 7.25), *launch("fill", 10)]


@pytest.mark.parametrize(
    "encode",
    [str.encode, lambda x: gzip.compress(x.encode()), lambda x: f"\r\n {x}".encode("utf-16")],
    ids=["plain", "gzip", "UTF-16"],
)
def test_launches_are_in_the_order_of_their_calls(save, encode):
    path = save(encode(document(OVERTAKEN)))
    table = columns(read_profile(path))
    assert table["name"] == ["fill", "add", "scale"]
    assert table["duration_ns"] == [5000, 12_500, 7250]
    assert (table["grid"][0], table["block"][0]) == ([4, 2, 1], [64, 1, 1])
    assert describe_profile(path)["gpus"] == ["A GPU"]


def test_a_kernel_without_its_call_goes_by_its_correlation(save):
    events = [
        kernel("b", 60, 1, 6),
        kernel("a", 70, 1, 5),
        *launch("c", 10),
        kernel("d", 14, 1, 11),
    ]
    assert columns(read_profile(save(events)))["name"] == ["a", "b", "c", "d"]


def test_a_time_since_1970_keeps_its_nanoseconds(save):
    text = document([kernel("a", "first", 1, 1), kernel("b", "second", 1, 2)])
    for name, end in (("first", "0.926"), ("second", "9.001")):
        text = text.replace(f'"{name}"', f"171219549552087{end}")
    assert describe_profile(save(text))["span_ns"] == 9075


def test_operators_modules_phases_and_ranges(save):
    evaluation = "autograd::engine::evaluate_function: MmBackward0"
    events = [
        event("user_annotation", "ProfilerStep#1", 0, 400),
        event("python_function", "nn.Module: Linear_0", 6, 30),
        event("python_function", "nn.Module: Net_0", 5, 50),
        event("cpu_op", "aten::mm", 8, 10, Sequence_number=3, Input_Dims=[[2, 3], [3, 4], []]),
        event("cpu_op", evaluation, 100, 50, 101, Sequence_number=3),
        event("cpu_op", "MmBackward0", 101, 40, 101, Sequence_number=3),
        event("cpu_op", "aten::mm", 105, 20, 101),
        event("user_annotation", "Optimizer.step#SGD.step", 200, 50),
        event("cpu_op", "aten::add_", 205, 20),
        *(*launch("k", 10), *launch("k", 110, thread=101), *launch("k", 210)),
    ]
    table = columns(read_profile(save(events)))
    assert table["operator"] == ["aten::mm", "aten::mm", "aten::add_"]
    assert table["shapes"] == ["[[2, 3], [3, 4]]", "", ""]
    assert table["module"] == ["Net_0.Linear_0", "Net_0.Linear_0", ""]
    assert table["phase"] == ["forward", "backward", "optimizer"]
    assert table["nvtx_ranges"][1:] == ["ProfilerStep#1", "ProfilerStep#1\nOptimizer.step#SGD.step"]


def test_a_stream_waits_for_another_only_where_the_file_tells_which(save):
    events = [
        *launch("first", 10, duration=100),
        event("cuda_runtime", "cudaEventRecord", 13, 1, correlation=13),
        event("cuda_runtime", "cudaStreamWaitEvent", 15, 1, correlation=15),
        *launch("second", 20, 116, stream=8),
    ]
    assert read_launches(save(events), with_dependences=True).dependences is None
    wait = event("cuda_sync", "Stream Wait Event", 15, 1, correlation=15, device=0, stream=8)
    wait["args"] |= {"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 13}
    dependences = read_launches(save([*events, wait]), with_dependences=True).dependences
    starts, _ = dependences.replay(np.array([300_000, 5000]))
    assert starts[1] - starts[0] == 301_000


def test_a_wait_for_an_unknown_event_is_a_wait_for_what_has_ended(save):
    wait = event("cuda_sync", "Event Sync", 20, 96, correlation=20, device=0, stream=-1)
    wait["args"] |= {"wait_on_stream": -1, "wait_on_cuda_event_record_corr_id": -1}
    call = event("cuda_runtime", "cudaEventSynchronize", 20, 96, correlation=20)
    events = [*launch("first", 10, duration=100), call, wait, *launch("second", 200)]
    dependences = read_launches(save(events), with_dependences=True).dependences
    starts, _ = dependences.replay(np.array([50_000, 5000]))
    assert starts[-1] - starts[0] == 140_000


def test_a_collective_has_its_size(save):
    sizes = {"In_msg_nelems": 100, "Out_msg_nelems": 800, "Group_size": 8, "dtype": "BFloat16"}
    events = [
        *launch("ncclDevKernel_Generic(args)", 10, Collective_name="_allgather_base", **sizes),
        *launch("ncclKernel_ReduceScatter_RING_LL_Sum_float(ncclWork*)", 20),
        *launch("k", 30),
    ]
    found = columns(read_profile(save(events)))["collective"]
    assert found == ["all_gather size=1600 ranks=8 group=0", "reduce_scatter", ""]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (document(OVERTAKEN)[:300], "damaged or cut short"),
        ('{"nodes": []}', "without the traceEvents"),
        ([event("cpu_op", "aten::add", 1, 1)], "no kernel launches; profile with ProfilerActivity"),
        ([event("kernel", "k", 1, 1)], "event 1 has no 'grid'"),
        ([*OVERTAKEN, kernel("k", 1, -1, 1)], "event 7 has an unusable value"),
        ([*OVERTAKEN, OVERTAKEN[0] | {"pid": 7}], "holds several processes"),
    ],
    ids=range(6),
)
def test_refusals(save, content, cause):
    with pytest.raises(WarpmillError, match=cause):
        read_profile(save(content))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.integers(0, 1),
    st.sampled_from(["name", "ts", "dur", "tid", "args", "grid", "stream", "correlation"]),
    st.sampled_from([None, "x", -1, 1.5, 2**70, [], [1, 2], {}, "\ud800"]),
)
def test_any_value_is_read_or_refused_in_a_line(tmp_path_factory, place, key, value):
    events = launch("k", 10)
    (events[place] if key in events[place] else events[place]["args"])[key] = value
    (path := tmp_path_factory.getbasetemp() / "odd.json").write_text(document(events))
    try:
        outcome = str(len(read_launches(path, with_dependences=True).table))
    except WarpmillError as error:
        outcome = str(error)
    assert outcome == "1" or (outcome.startswith(str(path)) and "\n" not in outcome)


def test_memory_does_not_grow_with_the_file(save):
    path = save([*OVERTAKEN, *[event("python_function", "f" * 4000, 1, 1)] * 1000])
    read_profile(path)  # so that nothing is imported below
    tracemalloc.start()
    read_profile(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4
