"""Sequences short enough to check by hand. A warp ends the cycle after its last issue."""

import pytest

from timing.handmade import SMALL_GPU, USE, cycles, load, make_trace, period, sass, simulate
from warpmill.timing.engine import run

CHAIN = sass("FADD R2, R2, R4")


def control(stall=1, sets=7, waits=0):
    return stall | sets << 5 | 7 << 8 | waits << 11


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("FADD R2, R2, R4", 4),
        ("DADD R2, R2, R4", 10),
        ("MUFU.RCP R2, R2", 20),
        ("UIADD3 UR4, UR4, 0x1, URZ", 4),
        ("SHFL.IDX PT, R2, R2, 0x1, 0x1f", 20),
        ("HMMA.16816.F32 R8, R0, R4, R8", 16 + 16 * 8 * 16 / 256),
    ],
)
def test_a_dependent_chain_runs_at_the_latency(line, expected):
    assert period(sass(line)) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("FADD R2, R6, R4", 1),
        ("IADD3 R2, R6, R4, RZ", 2),
        ("DADD R2, R6, R4", 4),
        ("MUFU.RCP R2, R6", 8),
        ("HMMA.16816.F32 R8, R0, R4, RZ", 8),
        ("HMMA.1688.F32.TF32 R8, R0, R4, RZ", 8),
        ("IMMA.16832.S8.S8 R8, R0, R4, RZ", 8),
    ],
)
def test_independent_instructions_run_at_the_pipe_rate(line, expected):
    assert period(sass(line)) == expected


def test_two_pipes_overlap():
    pair = [sass("IADD3 R2, R6, R4, RZ"), sass("FADD R3, R6, R4")]
    assert cycles(pair * 10, fp32_lanes=16) == 20


def test_the_upper_half_of_a_wide_result_is_a_dependence():
    assert cycles([sass("DADD R2, R6, R4"), sass("MOV R9, R3")]) == 10 + 1
    assert cycles([sass("DADD R2, R6, R4"), sass("MOV R9, R4")]) == 1 + 1


def test_a_guard_is_needed_earlier_than_an_operand():
    compare = sass("ISETP.NE.AND P0, PT, R2, RZ, PT")
    assert cycles([compare, sass("SEL R4, R5, R6, P0")]) == 4 + 1
    assert cycles([compare, sass("@!P0 EXIT")]) == 13 + 1


def test_a_plain_branch_waits_for_the_last_comparison():
    assert cycles([sass("ISETP.NE.AND R2", plain=0), sass("BRA", plain=0)]) == 13 + 1


def test_an_instruction_without_lanes_takes_a_slot_and_writes_nothing():
    done = simulate([load(0, mask=0), USE])
    assert (done.cycles, done.counters["warp_instructions"]) == (2, 2)
    assert done.counters["thread_instructions"] == 32


def test_stall_counts_and_scoreboard_waits_are_obeyed_unless_switched_off():
    stalled = sass("NOP", control=control(stall=9))
    assert (period(stalled), period(stalled, control_bits=False)) == (9, 1)
    pair = [sass("MUFU.RCP R2, R6", control=control(sets=3)), sass("NOP", control=control(waits=8))]
    assert (cycles(pair), cycles(pair, control_bits=False)) == (20 + 1, 2)


def test_a_taken_branch_costs_its_latency():
    assert cycles([sass("BRA 0x100"), sass("EXIT", pc=0x100)]) == 12 + 1


def test_new_code_misses_once_an_sm_and_the_next_stretch_is_prefetched():
    gpu = {"instruction_miss_cycles": 100, "instruction_fetch_bytes": 1024}
    there_and_back = [sass("NOP", pc=0), sass("NOP", pc=0x4000)] * 2
    assert cycles(there_and_back, **gpu) == 2 * 100 + 12 + 12 + 1
    steps = [CHAIN] * 300
    assert run(make_trace(steps), SMALL_GPU.changed(**gpu), warm=True).cycles == 100 + cycles(steps)
    # Where L2 starts empty, all but the first two stretches come from DRAM.
    assert cycles(steps, **gpu) >= 100 + 250 + cycles(steps)


def test_a_loop_that_outgrows_the_instruction_cache_misses_on_every_turn():
    loop = [sass("NOP", pc=0x800 * place) for place in range(8)]

    def turn(kb):
        gpu = {"instruction_miss_cycles": 100, "instruction_cache_kb": kb}
        return cycles(loop * 3, **gpu) - cycles(loop * 2, **gpu)

    assert (turn(8), turn(4)) == (8 * 12, 8 * 100)


def test_an_sm_misses_each_line_of_constants_once():
    steps = [sass(f"FADD R2, R2, c[0x0][{offset:#x}]") for offset in (0x210, 0x23C, 0x240, 0x214)]
    gpu = {"sms": 1, "max_blocks_per_sm": 1, "blocks": 3}
    added = cycles(steps * 50, constant_miss_cycles=500, **gpu) - cycles(steps * 50, **gpu)
    assert added == pytest.approx(2 * 500, abs=4)


def test_plain_text_misses_ever_fewer_of_its_constants():
    assert cycles([sass("ULDC", plain=0)] * 24, constant_miss_cycles=1000) // 1000 == 4


def test_warps_hide_latency_until_the_issue_slots_are_full():
    assert period(CHAIN, warps=16) == 4
    assert period(CHAIN, warps=32) == 8


def test_greedy_scheduling_finishes_one_warp_first_and_round_robin_shares():
    def mean_life(policy):
        done = simulate([sass("NOP")] * 100, warps=2, subcores_per_sm=1, warp_scheduler=policy)
        assert done.cycles == 200
        return done.counters["warp_cycles"] / 2

    assert (mean_life("gto"), mean_life("oldest")) == (150, 150)
    assert mean_life("lrr") == pytest.approx(200, abs=2)


def test_oldest_first_takes_the_slot_back_and_greedy_does_not():
    def steps(block, warp):
        return [sass("NOP")] * 100 if warp else [CHAIN] * 2

    def first_warps_life(policy):
        done = simulate(steps, warps=2, subcores_per_sm=1, warp_scheduler=policy)
        return done.counters["warp_cycles"]

    assert first_warps_life("oldest") == 5 + 102
    assert first_warps_life("gto") == 101 + 102


@pytest.mark.parametrize(
    ("steps", "reason", "slots"),
    [
        ([CHAIN] * 11, "dependence", 30),
        ([sass("MUFU.RCP R2, R6")] * 11, "pipe", 70),
        ([load(0), USE], "memory", 499),
        ([sass("BAR.SYNC 0x0"), USE], "barrier", 24),
        ([sass("NOP"), sass("NOP", pc=0x100)], "fetch", 11),
    ],
)
def test_stalls_are_charged_to_their_cause(steps, reason, slots):
    done = simulate(steps, sms=1, subcores_per_sm=1)
    stalls = {name: n for name, n in done.counters.items() if name.startswith("stall_") and n}
    assert stalls == {f"stall_{reason}": slots}
    assert done.counters["issue_slots"] == slots + len(steps)


def test_an_sm_has_one_unit_for_special_registers_and_indexed_constants():
    steps = [sass("LDC R2, c[0x0][R4]"), sass("S2R R3, SR_TID.X")] * 100
    assert cycles([*steps, sass("MOV R4, R3")], warps=4, special_interval=2.0) == pytest.approx(
        4 * 200 * 2, rel=0.03
    )


@pytest.mark.parametrize(("rate", "interval"), [(32.0, 64), (16.0, 128)])
def test_fp64_products_have_a_rate_of_their_own(rate, interval):
    product = sass("DMMA.16x8x16 R4, R20, R40, RZ")
    assert period(product, fp64_tensor_fma_per_cycle=rate) == interval
