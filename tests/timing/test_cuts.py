"""Cut launches whose blocks are unequal, cut as the tracer would cut them."""

import numpy as np
import pytest

from timing.handmade import SMALL_GPU, USE, load, make_trace, store
from warpmill.timing.engine import run
from warpmill.timing.extrapolate import extrapolate
from warpmill.tracing.cuts import better_cut, choose_cut, with_work

BLOCKS, LIMIT = 3000, 600
GPU = SMALL_GPU.changed(max_blocks_per_sm=8, l2_kb=128, l2_dirty_share=0.5)
RANK = np.arange(1, BLOCKS + 1)
ROWS = np.ceil(600 / RANK).astype(int)


def as_traced(work):
    cut = with_work(choose_cut(BLOCKS, LIMIT), work)
    return with_work(better_cut(cut, BLOCKS, LIMIT) or cut, work)


@pytest.mark.parametrize(
    "turns",
    [ROWS, ROWS[::-1], np.where(RANK == BLOCKS, 400, 1), np.where(RANK == 1234, 400, 1)],
    ids=["longest first", "longest last", "the last reduces", "one in the middle"],
)
@pytest.mark.slow
def test_cycles_and_traffic_are_those_of_the_whole_grid(turns):
    firsts = np.cumsum(turns) - turns

    def steps(block, warp):
        lines = range(firsts[block], firsts[block] + turns[block])
        ending = [USE, store((1 << 30) + 128 * block)]
        return [*(load(128 * line, pc=0) for line in lines), *(at_pc(step) for step in ending)]

    def at_pc(step):
        return step._replace(instruction=step.instruction._replace(pc=16))

    cut = as_traced(turns + 2)
    assert sum(length for _, length in cut.runs(BLOCKS)) <= LIMIT
    whole = run(make_trace(steps, BLOCKS), GPU)
    scaled = extrapolate(make_trace(steps, BLOCKS, cut=cut), GPU)
    assert scaled.cycles == pytest.approx(whole.cycles, rel=0.05)
    assert scaled.counters["warp_instructions"] == whole.counters["warp_instructions"]
    for name in ("dram_read_sectors", "dram_write_sectors"):
        assert scaled.counters[name] == pytest.approx(whole.counters[name], rel=0.15)
    slots = [count for name, count in scaled.counters.items() if name.startswith("stall_")]
    used = scaled.counters["issued"] + sum(slots)
    assert used == pytest.approx(scaled.counters["issue_slots"], abs=len(slots))


def test_equal_blocks_are_not_traced_again():
    assert better_cut(with_work(choose_cut(BLOCKS, LIMIT), RANK * 0 + 9), BLOCKS, LIMIT) is None


@pytest.mark.parametrize("rate", [0.01, 0.1, 1.0])
@pytest.mark.slow
def test_blocks_that_wait_for_the_dispatcher_are_not_taken_for_long_ones(rate):
    def steps(block, warp):
        return [store(1024 * block + 128 * line) for line in range(1 + block % 2 * 7)]

    gpu = GPU.changed(blocks_per_cycle=rate, block_launch_cycles=300, dram_gb_per_s=64.0)
    whole = run(make_trace(steps, BLOCKS), gpu)
    scaled = extrapolate(make_trace(steps, BLOCKS, cut=choose_cut(BLOCKS, LIMIT)), gpu)
    assert scaled.cycles == pytest.approx(whole.cycles, rel=0.05)
