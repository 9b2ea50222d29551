import sys
from pathlib import Path

import pytest

from executions import lanes_alive_after_exit
from warpmill.simulators import get_simulator
from warpmill.study.gpus import load_gpu

SCRIPT = Path(__file__).parent / "apps" / "torch_libraries" / "libraries.py"


def opcodes(trace):
    return {instruction.opcode.split(".")[0] for instruction in trace.code}


def test_cublas_cudnn_and_attention(trace):
    traced = trace(sys.executable, SCRIPT, "vendor")
    assert not traced.outcome.missing
    assert any({"HGMMA", "UTMALDG", "SYNCS"} <= opcodes(each) for each in traced.traces.values())
    for each in traced.traces.values():
        result = get_simulator("builtin").simulate(each, load_gpu("SM90_H100"))
        assert "no_address" not in {assumed["kind"] for assumed in result.substitutions}
    assert any("fprop" in each.kernel.name for each in traced.traces.values())
    for each, counted in zip(traced.traces.values(), traced.counters()[0], strict=True):
        assert lanes_alive_after_exit(each) == 0
        if "SYNCS" in opcodes(each):
            # ncu's count has the hardware's own spinning in it.
            assert 0.7 * counted < each.counts.warp_instructions < 1.1 * counted
        else:
            assert each.counts.warp_instructions == pytest.approx(counted, rel=0.01)


def test_triton_and_torch_compile(trace):
    traced = trace(sys.executable, SCRIPT, "generated")
    assert not traced.outcome.missing
    names = [each.kernel.name for each in traced.traces.values()]
    assert "triple" in names
    assert any(name.startswith("triton_") for name in names)


def test_single_kernels_of_pytorchs_replays(trace):
    traced = trace(sys.executable, SCRIPT, "replayed", ids=[8, 12])
    assert not traced.outcome.missing
    for launch, each in traced.traces.items():
        assert traced.table.api_function[launch].startswith("cudaGraphLaunch")
        assert lanes_alive_after_exit(each) == 0


def test_a_graph_captured_by_pytorch(trace):
    traced = trace(sys.executable, SCRIPT, "replayed")
    assert not traced.outcome.missing
    replays = [each.kernel.name for each in traced.traces.values()][-9:]
    assert replays == replays[:3] * 3
    assert len(set(replays)) == 3
