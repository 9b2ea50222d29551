from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest

from timing.handmade import HEAP, SMALL_GPU, USE, sass, store, stream_in
from warpmill.simulators import get_simulator
from warpmill.study.gpus import load_gpu
from warpmill.timing.engine import run
from warpmill.timing.steady_state import Unsettled
from warpmill.traces import Trace, TraceWriter
from warpmill.traces.kernel import Kernel
from warpmill.traces.stream import FULL_MASK, Pieces

TURNS, WARPS = np.arange(2500), 4
ADDS = [sass(f"FADD R{n}, R{n}, R3") for n in (4, 5, 6)] * 4
PARAMETERS = SMALL_GPU.changed(l2_kb=64, max_blocks_per_sm=2)


def looping(*loops, blocks=4, later=1):
    """A loop is its body, whose first step is an access, and the line that each turn names.

    Blocks from the fifth on take `lines` times `later`.
    """
    stream, code = BytesIO(), [step.instruction for body, _ in loops for step in body]
    writer = TraceWriter(stream, Kernel("loops", (blocks, 1, 1), (32 * WARPS, 1, 1), 32, 0, 70))
    for warp in range(blocks * WARPS):
        first = 0
        for body, lines in loops:
            heads = [index << 32 | FULL_MASK for index in range(first, first + len(body))]
            words = np.tile([1 << 56 | heads[0], 4, 0, *heads[1:]], (len(lines), 1))
            own = lines * (later if warp >= 4 * WARPS else 1)
            words[:, 2] = HEAP + 128 * (own * blocks * WARPS + warp)
            writer.add(Pieces(np.array([warp]), np.array([0, words.size]), words.ravel()))
            first += len(body)
    writer.finish([each._replace(pc=16 * place) for place, each in enumerate(code)])
    stream.seek(0)
    return Trace(stream, "loops")


def default_and_exact(trace, name="QV100"):
    exact = load_gpu("QV100-EXACT").parameters.skip_steady_state
    for parameters in (PARAMETERS, PARAMETERS.changed(skip_steady_state=exact)):
        gpu = replace(load_gpu(name), parameters=parameters, cache_start="cold")
        yield get_simulator("builtin").simulate(trace, gpu).counters


@pytest.mark.parametrize(
    ("body", "blocks"),
    [([store(0), *ADDS * 4], 4), ([store(0), *ADDS * 2], 10), ([stream_in(0), USE, *ADDS], 4)],
    ids=["one wave", "a short last wave", "waiting for memory"],
)
def test_a_settled_loop_is_mostly_skipped_and_comes_out_the_same(body, blocks):
    quick, exact = default_and_exact(looping((body, TURNS), blocks=blocks))
    assert quick.pop("skipped_cycles") > quick["cycles"] / 2
    assert exact.pop("skipped_cycles") == 0
    assert quick["warp_instructions"] == exact["warp_instructions"]
    for name in ("cycles", "warp_cycles", "warp_slot_cycles", "vector_flops", "l2_write_sectors"):
        assert quick[name] == pytest.approx(exact[name], rel=0.01)
    for name in ("dram_read_sectors", "dram_write_sectors"):
        assert quick[name] == pytest.approx(exact[name], rel=0.03)


READING = [stream_in(0), USE, *ADDS]


@pytest.mark.parametrize(
    "loops",
    [
        [(READING, TURNS), ([store(0), *ADDS], TURNS[:250])],
        [(READING, np.minimum(TURNS, 1500))],
        [(READING, np.r_[TURNS[:1500], TURNS[:1000] % 10])],
        [(READING, TURNS[:250])],
    ],
    ids=[
        "another loop follows",
        "its misses turn into hits",
        "it wraps around",
        "it is short",
    ],
)
def test_what_does_not_settle_is_simulated_in_full(loops):
    quick, exact = default_and_exact(looping(*loops))
    assert quick == exact


def test_a_prefetcher_is_counted_over_the_whole_launch():
    trace = looping(([stream_in(0), *ADDS * 4], TURNS))
    quick, exact = default_and_exact(trace, "QV100-STRIDE_PREFETCH")
    assert quick["prefetches_issued"] == exact["prefetches_issued"] > 0


def test_a_launch_runs_again_in_full_if_its_later_blocks_behave_otherwise():
    trace = looping((READING, TURNS), blocks=8, later=0)
    with pytest.raises(Unsettled):
        run(trace, PARAMETERS)
    quick, exact = default_and_exact(trace)
    assert quick == exact
