"""Miss registers, DRAM's banks and the TLBs, against their formulas."""

import pytest

from timing.handmade import HEAP, USE, cycles, load, sass, simulate, store, stream_in

PAST_L1 = "LDG.E.STRONG.GPU"
HIT, MISS = 200, 500


def at_once(offsets, opcode="LDG.E"):
    return [*(stream_in(offset, opcode) for offset in offsets), USE]


def lines(count, pitch=128):
    return range(0, count * pitch, pitch)


def test_misses_go_in_batches_of_as_many_as_l1_has_registers():
    ample, few = (simulate(at_once(lines(40)), l1_miss_registers=n) for n in (40, 10))
    assert ample.cycles < MISS + 50
    assert ample.counters["l1_miss_wait_cycles"] == 0
    assert few.cycles == pytest.approx(4 * MISS, abs=20)
    assert few.counters["l1_miss_wait_cycles"] == pytest.approx(10 * 6 * MISS, rel=0.03)


def test_four_lines_of_a_load_share_a_register():
    scattered = [sass("LDG.E R2, [R8]", (HEAP, 128)), USE]
    assert cycles(scattered, l1_miss_registers=2) == pytest.approx(4 * MISS, abs=40)


def test_a_load_needs_lines_of_l1_but_a_copy_past_it_does_not():
    eight_lines = {"l1_and_shared_kb": 1, "shared_carveouts_kb": [0]}
    assert cycles(at_once(lines(32), PAST_L1), **eight_lines) == pytest.approx(4 * MISS, abs=20)
    copies = [sass("LDGSTS.E.BYPASS [R4], [R8]", (0, 4), (HEAP + at, 4)) for at in lines(32)]
    done = simulate(copies, **eight_lines).counters
    assert (done["l2_read_sectors"], done["l1_miss_wait_cycles"]) == (4 * 32, 0)


def test_l2_has_registers_for_each_channel():
    done = simulate(at_once(lines(40)), dram_channels=1, l2_miss_registers=10)
    assert done.cycles == pytest.approx(HIT + 4 * (MISS - HIT), abs=70)
    assert done.counters["l2_miss_wait_cycles"] > 0


@pytest.mark.parametrize(
    ("opcode", "limit"), [("LDG.E", "l1_miss_registers"), (PAST_L1, "l2_miss_registers")]
)
def test_a_hit_waits_behind_a_miss_that_found_no_register(opcode, limit):
    misses = [sass(f"{opcode} R4, [R8]", (HEAP + 4096 + at, 4)) for at in lines(5)]
    steps = [load(0, opcode=opcode), USE, *misses, *[load(0, opcode=opcode)] * 100, USE]
    added = cycles(steps, dram_channels=1, **{limit: 1}) - cycles(steps, dram_channels=1)
    assert added == pytest.approx(4 * (MISS if "l1" in limit else MISS - HIT), rel=0.05)


ONE_BANK = {"dram_channels": 1, "dram_banks": 1, "dram_row_bytes": 1024, "dram_gb_per_s": 32.0}


def test_a_read_of_the_open_row_is_spared_its_opening():
    chain = [*(load(at) for at in lines(16)), USE]
    done = simulate(chain, **ONE_BANK, dram_row_open_ns=40.0)
    assert (done.counters["dram_row_hits"], done.counters["dram_row_misses"]) == (14, 2)
    assert done.cycles == 16 * MISS - 14 * 40 + 1


@pytest.mark.parametrize(
    ("limits", "cycles_a_row"),
    [
        ({}, 4),
        ({"dram_row_cycles": 40.0}, 40),
        ({"dram_row_cycles": 40.0, "dram_banks": 4}, 10),
        ({"dram_activation_cycles": 20.0, "dram_banks": 16}, 20),
        ({"dram_row_miss_cycles": 3.0}, 4 + 3),
    ],
)
def test_reads_of_a_line_from_each_row_run_at_the_narrowest_limit(limits, cycles_a_row):
    took = cycles(at_once(lines(400, 1024)), **ONE_BANK | limits) - MISS
    assert took == pytest.approx(400 * cycles_a_row, rel=0.05)


def test_whole_rows_hide_the_time_to_open_them():
    took = cycles(at_once(lines(400)), **ONE_BANK, dram_row_cycles=30.0) - MISS
    assert took == pytest.approx(400 * 4, rel=0.05)


def test_writes_open_rows_at_their_own_rate():
    gpu = ONE_BANK | {"l2_dirty_share": 0.0, "dram_write_activation_cycles": 20.0}
    assert cycles([store(at) for at in lines(400, 1024)], **gpu) == pytest.approx(8000, rel=0.02)


def test_a_channel_turns_once_for_each_burst_of_writes():
    steps = [each for at in lines(400) for each in (stream_in(at), store((1 << 30) + at))]
    gpu = ONE_BANK | {"l2_dirty_share": 0.0, "dram_write_wait_ns": 80.0}  # 40 lines in a burst
    done = simulate([*steps, USE], **gpu, dram_turnaround=0.25)
    assert done.counters["dram_turnarounds"] == 9  # no read follows the tenth
    assert done.cycles - MISS == pytest.approx(1.25 * 800 * 4, rel=0.08)


TLBS = {"tlb_page_kb": 64, "l1_tlb_entries": 4, "l2_tlb_entries": 16}
TLBS |= {"l2_tlb_latency": 10, "page_walk_latency": 100}


@pytest.mark.parametrize(("pages", "misses", "walks"), [(4, 0, 0), (5, 11, 0), (32, 92, 80)])
def test_pages_beyond_a_tlbs_reach_miss_it_and_its_first_pages_are_free(pages, misses, walks):
    chain = [*(load(at, opcode=PAST_L1) for at in [*lines(pages, 1 << 16)] * 3), USE]
    done = simulate(chain, **TLBS)
    assert done.counters["l1_tlb_misses"] == misses
    assert done.counters["l2_tlb_misses"] == pytest.approx(walks, abs=4 * bool(walks))
    added = 10 * misses + 100 * done.counters["l2_tlb_misses"]
    assert done.cycles - cycles(chain) == added


@pytest.mark.parametrize("rate", ["l2_tlb_lookups_per_cycle", "page_walks_per_cycle"])
def test_misses_in_the_tlbs_queue(rate):
    took = cycles(at_once(lines(400, 1 << 16)), **TLBS, **{rate: 0.05})
    assert took == pytest.approx(400 / 0.05, rel=0.08)


def test_local_memory_takes_no_entry_for_each_warp():
    spill = [sass("STL [R1], R2", (0xFFFC00, 0))]
    assert simulate(spill, warps=16, **TLBS).counters["l1_tlb_misses"] == 0
