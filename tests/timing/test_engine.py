"""Blocks, whole launches, and what holds for any trace."""

import json
import os
import random
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import pytest

from timing.handmade import HEAP, SMALL_GPU, USE, cycles, load, make_trace, sass, simulate, store
from warpmill.study.gpus import load_gpu
from warpmill.timing import opcodes
from warpmill.timing.engine import run
from warpmill.timing.extrapolate import extrapolate, sufficient_limit
from warpmill.timing.occupancy import Unsupported, occupancy
from warpmill.traces.kernel import Cut, Kernel
from warpmill.traces.stream import PIECE_WORDS
from warpmill.tracing.cuts import choose_cut

H100 = load_gpu("SM90_H100").parameters
WORK = [sass("FADD R2, R2, R4")] * 101


def kernel(threads, registers, shared):
    return Kernel("k", (1, 1, 1), (threads, 1, 1), registers, shared, 90)


@pytest.mark.parametrize(
    ("threads", "registers", "shared", "blocks", "l1_kb"),
    [
        (32, 16, 0, 32, 256 - 32),
        (256, 32, 0, 8, 256 - 8),
        (256, 33, 0, 6, 256 - 8),
        (96, 168, 0, 4, 256 - 8),
        (128, 32, 48 << 10, 4, 256 - 196),
        (128, 32, 227 << 10, 1, 256 - 228),
    ],
)
def test_occupancy(threads, registers, shared, blocks, l1_kb):
    assert occupancy(kernel(threads, registers, shared), H100) == (blocks, l1_kb << 10)


@pytest.mark.parametrize(
    ("block", "changes", "numbers"),
    [
        (kernel(1024, 72, 0), {}, "73728 registers.*65536"),
        (kernel(32, 16, 228 << 10), {}, "234496 bytes.*233472"),
        (kernel(1024, 16, 0), {"max_warps_per_sm": 16}, "32 warps.*16"),
    ],
)
def test_a_block_that_cannot_fit_is_refused_with_the_numbers(block, changes, numbers):
    with pytest.raises(Unsupported, match=numbers):
        occupancy(block, H100.changed(**changes))


def test_blocks_run_in_waves():
    gpu = {"max_blocks_per_sm": 2, "block_launch_cycles": 50}
    assert cycles(WORK, blocks=4, **gpu) == pytest.approx(50 + 401, abs=1)
    assert cycles(WORK, blocks=5, **gpu) == pytest.approx(2 * (50 + 401), abs=1)
    assert cycles(WORK, blocks=5, sms=4, **gpu) == pytest.approx(50 + 401, abs=1)


def test_every_sm_gets_a_block_before_any_gets_two():
    one, two = (cycles([sass("NOP")] * 100, blocks=blocks, warps=4) for blocks in (1, 2))
    assert two == pytest.approx(one, abs=1)


def test_the_block_scheduler_has_a_rate():
    assert cycles([sass("EXIT")], blocks=101, blocks_per_cycle=0.125) == 801


def test_warps_longer_than_a_piece_lose_no_cycle():
    length = 2 * PIECE_WORDS + 7
    steps = [sass("FADD R2, R2, R4", pc=0)] * length
    assert cycles(steps, warps=2) == 1 + 4 * (length - 1) + 1


def test_blocks_may_straddle_frames_of_growing_warps():
    def steps(block, warp):
        return [sass("NOP", pc=0)] * (10 + 3 * block) + [sass("BAR.SYNC 0x0", pc=16)]

    trace = make_trace(steps, blocks=170, warps=7)
    assert len(list(trace.openings())) > 2
    done = run(trace, SMALL_GPU).counters
    assert (done["warp_instructions"], done["forced_releases"]) == (trace.counts[2], 0)


def random_steps(seed, length):
    """Any opcode with any operands, addresses and lanes."""
    # Products in tensor memory are refused without their descriptors.
    known = (name for name in opcodes._CLASSES if not fnmatch(name, "UTC?MMA"))
    names = [*sorted(known), "NEWOP", "LDG.E.128", "LDS.64", "HMMA.884.F32.F32.STEP0"]

    def steps(block, warp):
        choose = random.Random(f"{seed} {block} {warp}")
        for _ in range(length):
            mask = choose.choice([0xFFFF_FFFF, choose.getrandbits(32), 1, 0])
            base = choose.choice([0, HEAP, -64, 1 << 59])
            lanes = [base + choose.randrange(1 << 14) for _ in range(mask.bit_count())]
            vector = choose.choice([lanes or (0, 0), (base, choose.choice([0, 4, -8, 4096]))])
            name = choose.choice([*names, *["BAR", "SYNCS.ARRIVE", "SYNCS.PHASECHK", "LDG"] * 9])
            line = f"{name} {choose.choice(['R2, [R4], R6', 'R6, R6', '[UR4], [UR8], UR6'])}"
            recorded = choose.choice([{}, {"R6": choose.getrandbits(32), "UR4": 1024}])
            vectors = [vector] * choose.randrange(3)
            yield sass(line, *vectors, mask=mask, control=choose.getrandbits(21), **recorded)

    return steps


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_any_trace_ends_with_its_counts_and_the_same_result_twice(seed):
    trace = make_trace(random_steps(seed, 60), blocks=6, warps=5, shared_bytes=60_000)
    gpu = H100.changed(sms=1, warp_scheduler=("gto", "lrr", "oldest")[seed % 3])
    done = run(trace, gpu)
    assert (done.counters["warp_instructions"], done.counters["thread_instructions"]) == (
        trace.counts.warp_instructions,
        trace.counts.thread_instructions,
    )
    assert min(done.counters.values()) >= 0
    assert run(trace, gpu)[:2] == done[:2]
    assert run(trace, gpu, warm=True).counters["warp_instructions"] == trace.counts[2]


def mixed_result():
    trace = make_trace(random_steps(0, 40), blocks=3, warps=3, shared_bytes=4096)
    return list(run(trace, H100.changed(sms=2, max_blocks_per_sm=1), warm=True)[:2])


@pytest.mark.slow
def test_the_interpreter_gives_the_same_result():
    script = "import json, timing.test_engine as t; print(json.dumps(t.mixed_result()))"
    paths = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1", "PYTHONPATH": paths}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout) == mixed_result()


def fetch_and_work(block, warp):
    return [sass("LDC R1, c[0x0][0x28]"), load(4096 * block), USE, *WORK]


@pytest.mark.parametrize("blocks", [64, 65, 67])
def test_a_cut_trace_scales_the_waves_but_not_the_start(blocks):
    gpu = {"max_blocks_per_sm": 2, "constant_miss_cycles": 5000}
    whole = simulate(fetch_and_work, blocks=blocks, **gpu)
    cut = extrapolate(make_trace(fetch_and_work, blocks, cut=Cut(2, 16)), SMALL_GPU.changed(**gpu))
    assert cut.cycles == pytest.approx(whole.cycles, rel=0.02)
    for name in ("warp_instructions", "dram_read_sectors"):
        assert cut.counters[name] == whole.counters[name]


@pytest.mark.parametrize(("l2_kb", "written_kb"), [(4096, 0), (512, 1536)])
def test_a_cut_trace_overflows_l2_only_if_its_grid_would(l2_kb, written_kb):
    def steps(block, warp):
        return [store(4096 * block + 128 * line) for line in range(32)]

    gpu = SMALL_GPU.changed(max_blocks_per_sm=2, l2_kb=l2_kb)
    cut = extrapolate(make_trace(steps, 512, cut=Cut(8, 32)), gpu)
    assert cut.counters["dram_write_sectors"] / 32 == pytest.approx(written_kb, abs=100)


def test_under_two_waves_are_refused_with_the_limit_that_would_do():
    trace = make_trace(fetch_and_work, 64, cut=Cut(7, 64))
    with pytest.raises(Unsupported, match=r"7 of 64 blocks.*limit of 268 or more"):
        extrapolate(trace, SMALL_GPU.changed(max_blocks_per_sm=2))


@pytest.mark.parametrize("wave", [1, 16, 80, 132, 160, 264, 1056, 4224])
def test_the_advised_limit_makes_the_tracer_keep_two_waves(wave):
    limit = sufficient_limit(wave)
    for blocks in range(limit + 1, 8 * limit, 7):
        assert sum(length for _, length in choose_cut(blocks, limit).runs(blocks)) >= 2 * wave
