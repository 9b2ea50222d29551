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


def looping(*loops, blocks=4, later=lambda block, lines: lines, narrows_at=np.inf):
    """A loop is its body, whose first step is an access, and the line that each turn names.

    `later` gives a block's own lines. From the address `narrows_at` on, accesses have one lane.
    """
    stream, code = BytesIO(), [step.instruction for body, _ in loops for step in body]
    writer = TraceWriter(stream, Kernel("loops", (blocks, 1, 1), (32 * WARPS, 1, 1), 32, 0, 70))
    for warp in range(blocks * WARPS):
        first = 0
        for body, lines in loops:
            heads = [index << 32 | FULL_MASK for index in range(first, first + len(body))]
            own = later(warp // WARPS, lines)
            words = np.tile([1 << 56 | heads[0], 4, 0, *heads[1:]], (len(own), 1))
            words[:, 2] = HEAP + 128 * (own * blocks * WARPS + warp)
            words[words[:, 2] >= narrows_at, 0] ^= FULL_MASK - 1
            writer.add(Pieces(np.array([warp]), np.array([0, words.size]), words.ravel()))
            first += len(body)
    writer.finish([each._replace(pc=16 * place) for place, each in enumerate(code)])
    stream.seek(0)
    return Trace(stream, "loops")


def default_and_exact(trace, name="QV100", **changes):
    exact = load_gpu("QV100-EXACT").parameters.skip_steady_state
    for skips in (PARAMETERS.skip_steady_state, exact):
        parameters = PARAMETERS.changed(skip_steady_state=skips, **changes)
        gpu = replace(load_gpu(name), parameters=parameters, cache_start="cold")
        yield get_simulator("builtin").simulate(trace, gpu).counters


READING = [stream_in(0), USE, *ADDS]
# Two warps of these keep a scheduler busy, so an SM's oldest blocks end first.
GREEDY = [store(0), *[sass("FADD R12, R2, R3"), sass("IADD3 R13, R2, R3")] * 40]


@pytest.mark.parametrize(
    ("body", "turns", "blocks", "per_sm"),
    [
        ([store(0), *ADDS * 4], TURNS, 4, 2),
        (GREEDY, TURNS, 13, 4),
        (READING, TURNS, 4, 2),
        (READING, TURNS[:60], 83, 2),
    ],
    ids=["one wave", "a short last wave", "waiting for memory", "many waves"],
)
def test_a_settled_launch_is_mostly_skipped_and_comes_out_the_same(body, turns, blocks, per_sm):
    trace = looping((body, turns), blocks=blocks)
    quick, exact = default_and_exact(trace, max_blocks_per_sm=per_sm)
    assert quick.pop("skipped_cycles") > quick["cycles"] / 2
    assert exact.pop("skipped_cycles") == 0
    assert quick["warp_instructions"] == exact["warp_instructions"]
    for name in ("cycles", "warp_cycles", "warp_slot_cycles", "vector_flops", "l2_write_sectors"):
        assert quick[name] == pytest.approx(exact[name], rel=0.01)
    for name in ("dram_read_sectors", "dram_write_sectors"):
        assert quick[name] == pytest.approx(exact[name], rel=0.03)
    slots = [count for name, count in quick.items() if name.startswith("stall_")]
    assert min(slots) >= 0
    assert sum(slots) + quick["issued"] == quick["issue_slots"]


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


@pytest.mark.parametrize(
    "later",
    [
        lambda block, lines: np.arange(600) if block == 82 else lines,
        lambda block, lines: lines[: 60 - block // 40 * 10],
        lambda block, lines: lines * (block < 60),
    ],
    ids=["the last is long", "they get shorter", "their misses turn into hits"],
)
def test_no_waves_are_dropped_if_later_blocks_differ(later):
    quick, exact = default_and_exact(looping((READING, TURNS[:60]), blocks=83, later=later))
    assert quick == exact


@pytest.mark.parametrize(("turns", "blocks"), [(2500, 4), (60, 83)], ids=["a loop", "waves"])
def test_nothing_is_skipped_if_later_accesses_have_fewer_lanes(turns, blocks):
    def shifted(block, lines):
        return lines + block * turns * (blocks > 4)

    last = shifted(blocks - 1, turns) * blocks * WARPS
    loop = (READING, TURNS[:turns])
    whole = looping(loop, blocks=blocks, later=shifted)
    assert next(default_and_exact(whole))["skipped_cycles"]
    trace = looping(loop, blocks=blocks, later=shifted, narrows_at=HEAP + 128 * last * 0.8)
    quick, exact = default_and_exact(trace)
    assert quick == exact


def test_a_loop_that_stores_faster_than_dram_writes_has_not_settled():
    trace = looping(([store(0), *ADDS * 4], TURNS))
    quick, exact = default_and_exact(trace, dram_gb_per_s=8)
    assert exact["cycles"] > 1.5 * next(default_and_exact(trace))["cycles"]
    assert quick == exact


@pytest.mark.parametrize(("name", "policy"), [("QV100", "lrr"), ("QV100-TWO_LEVEL", "gto")])
def test_a_loop_is_not_shortened_where_chance_shares_out_the_last_wave(name, policy):
    trace = looping((GREEDY, TURNS), blocks=13)
    quick, exact = default_and_exact(trace, name, warp_scheduler=policy, max_blocks_per_sm=4)
    assert quick == exact


def test_a_prefetcher_is_counted_over_the_whole_launch():
    trace = looping(([stream_in(0), *ADDS * 4], TURNS))
    quick, exact = default_and_exact(trace, "QV100-STRIDE_PREFETCH")
    assert quick["prefetches_issued"] == exact["prefetches_issued"] > 0


def test_a_launch_runs_again_in_full_if_its_later_blocks_behave_otherwise():
    trace = looping((READING, TURNS), blocks=8, later=lambda block, lines: lines * (block < 4))
    with pytest.raises(Unsettled):
        run(trace, PARAMETERS.changed(max_blocks_per_sm=1))
    quick, exact = default_and_exact(trace, max_blocks_per_sm=1)
    assert quick == exact
