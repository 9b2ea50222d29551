"""Traffic by hand, then latency and bandwidth against their formulas."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from timing.handmade import HEAP, USE, cycles, load, period, sass, simulate, store, stream_in


def counters(*arguments, **options):
    return simulate(*arguments, **options).counters


def sweep(lines, warps, step=stream_in):
    """Each warp goes through its own lines."""

    def steps(block, warp):
        first = (block * warps + warp) * lines
        return [*(step(128 * (first + line)) for line in range(lines)), USE]

    return steps


@pytest.mark.parametrize(
    ("step", "sectors"),
    [
        (load(0), 4),
        (load(4), 5),
        (load(0, stride=0), 1),
        (load(0, stride=64), 32),
        (load(124, stride=-4), 4),
        (load(0, stride=16, opcode="LDG.E.128"), 16),
        (load(0, stride=1, opcode="LDG.E.U8"), 1),
        (load(0, mask=0x8000_0001), 2),
    ],
)
def test_coalescing(step, sectors):
    assert counters([step])["l1_read_sectors"] == sectors


def test_local_memory_is_interleaved_by_word_and_counted_apart():
    whole = counters([sass("LDL R2, [R1]", (0xFFFC00, 0))])
    part = counters([sass("LDL.64 R2, [R1]", (0xFFFC00, 0), mask=0xFF)])
    assert (whole["l1_local_sectors"], part["l1_local_sectors"]) == (4, 2)
    assert whole["l1_read_sectors"] == 0


@settings(max_examples=40)
@given(st.integers(1, 2**32 - 1), st.lists(st.integers(0, 600), min_size=32, max_size=32))
def test_scattered_lanes_read_each_of_their_sectors_once(mask, words):
    addresses = [HEAP + 4 * word for word in words[: mask.bit_count()]]
    done = counters([sass("LDG.E R2, [R2]", addresses, mask=mask)])
    assert done["l1_read_sectors"] == done["dram_read_sectors"] == len({a // 32 for a in addresses})


@pytest.mark.parametrize(
    ("opcode", "addresses", "conflicts"),
    [
        ("LDS", (0, 4), 0),
        ("LDS", (0, 0), 0),
        ("LDS", (0, 8), 1),
        ("LDS", (0, 128), 31),
        ("LDS", (0, 132), 0),
        ("LDS.U8", (0, 1), 0),
        ("LDS.128", (0, 16), 0),
        ("LDS.128", (0, 32), 4),
        ("LDSM.16.M88.4", (0, 128), 28),
        ("LDSM.16.M88", (0, 128), 7),
        ("ATOMS.ADD", (0, 0), 31),
        ("ATOMS.POPC.INC.32", (0, 0), 0),
    ],
)
def test_bank_conflicts(opcode, addresses, conflicts):
    done = counters([sass(f"{opcode} R2, [R8]", addresses)])
    assert done["shared_bank_conflicts"] == conflicts


@settings(max_examples=40)
@given(
    st.integers(1, 2**32 - 1),
    st.lists(st.lists(st.integers(0, 200), min_size=32, max_size=32), min_size=1, max_size=3),
)
def test_bank_conflicts_are_those_of_the_fullest_bank(mask, patterns):
    accesses = [words[: mask.bit_count()] for words in patterns for _ in range(2)]
    steps = [sass("LDS R2, [R8]", [4 * w for w in words], mask=mask, pc=0) for words in accesses]
    depths = [max(sum(w % 32 == bank for w in set(ws)) for bank in range(32)) for ws in accesses]
    assert counters(steps)["shared_bank_conflicts"] == sum(depths) - len(depths)


def test_conflicts_lengthen_a_shared_load():
    assert period(sass("LDS R2, [R2]", (0, 4))) == 20
    assert period(sass("LDS R2, [R2]", (0, 16))) == 20 + 3
    assert period(sass("LDS R2, [R8]", (0, 128))) == 32


def test_a_generic_address_can_be_in_shared_memory():
    steps = [sass("LD.E R2, [R2]", (HEAP, 4)), USE]
    assert cycles(steps, header={"shared_base": HEAP}) == 20 + 1
    assert cycles(steps) == 500 + 1


def test_latency_of_each_level():
    assert period(load(0)) == 30
    assert period(load(0, opcode="LDG.E.STRONG.GPU")) == 200
    assert cycles([*(load(4096 * n) for n in range(10)), USE]) == 10 * (200 + 300) + 1


def test_a_hit_on_a_line_in_flight_waits_for_it():
    done = simulate([sass("LDG.E R4, [R8]", (HEAP, 4)), stream_in(0), USE])
    assert (done.cycles, done.counters["l1_read_hits"]) == (501, 4)


def test_a_far_partition_is_slower_once_and_then_has_a_copy():
    gpu = {"l2_partitions": 2, "l2_far_cycles": 100}
    chain = [load(4096 * n, opcode="LDG.E.STRONG.GPU") for n in range(100)]
    once, twice = cycles([*chain, USE], **gpu), cycles([*chain, *chain, USE], **gpu)
    assert once == pytest.approx(100 * (500 + 100 / 2), rel=0.01)
    assert twice - once == 100 * 200


def test_refresh_delays_its_share_of_reads():
    chain = [*(load(4096 * n) for n in range(400)), USE]
    added = cycles(chain, dram_refresh_interval_ns=3890.0, dram_refresh_ns=400.0) - cycles(chain)
    assert added / 400 == pytest.approx(400 / 3890 * 400 / 2, rel=0.3)


def test_a_miss_fetches_what_dram_or_the_instruction_asks_for():
    assert counters([load(0, stride=0)], dram_fetch_bytes=64)["dram_read_sectors"] == 2
    assert counters([load(0, stride=0, opcode="LDG.E.LTC128B")])["dram_read_sectors"] == 4


def test_a_warp_ends_when_l2_has_taken_its_stores_and_they_read_nothing():
    done = simulate([store(0), store(128)], store_bytes_per_cycle=1.0)
    assert (done.cycles, done.counters["l2_write_sectors"]) == (32 + 128, 8)
    assert done.counters["dram_read_sectors"] == done.counters["dram_write_sectors"] == 0


def test_a_spill_is_read_back_from_l1():
    steps = [sass("STL [R1], R2", (0xFFFC00, 0)), sass("LDL R2, [R1]", (0xFFFC00, 0))]
    assert counters(steps, warps=3)["l2_read_sectors"] == 0
    assert counters(steps[1:], warps=3)["l2_read_sectors"] == 3 * 4


def test_partial_stores_merge_if_they_come_soon_and_touch_few_lines():
    def written(stride, pause=0):
        steps = [store(0, stride), *[sass("NOP")] * pause, store(4, stride)]
        done = counters(steps)
        return done["l2_write_sectors"] / done["l1_write_sectors"]

    assert (written(16), written(16, pause=300), written(128)) == (0.5, 1, 1)


def test_a_small_read_holds_the_link_for_the_least_time():
    steps = [*(sass("LDG.E R2, [R8]", (HEAP + 4096 * n, 128)) for n in range(100)), USE]
    took = cycles(steps, interconnect_request_cycles=4.0)
    assert took == pytest.approx(100 * 32 * 4 + 500, rel=0.01)


def test_atomics_at_one_address_take_turns():
    assert period(sass("RED.E.ADD [R8], R2", (HEAP, 0))) == pytest.approx(32, rel=0.1)
    assert period(sass("RED.E.ADD [R8], R2", (HEAP, 0)), l2_atomic_cycles=2.0) > 55
    assert period(sass("RED.E.ADD [R8], R2", (HEAP, 4))) < 5


def test_reads_of_one_sector_merge_within_a_group_of_sms():
    def l2_reads(groups):
        gpu = {"sms": 4, "l2_coalescers": groups, "l2_coalescer_cycles": 100}
        return counters([load(0)], blocks=4, **gpu)["l2_read_sectors"]

    assert [l2_reads(0), l2_reads(2), l2_reads(1)] == [16, 8, 4]


@pytest.mark.parametrize(
    ("limit", "bytes_per_cycle"),
    [
        ({"dram_gb_per_s": 32.0}, 32),
        ({"dram_gb_per_s": 64.0, "dram_efficiency": 0.75}, 48),
        ({"dram_gb_per_s": 64.0, "clock_mhz": 2000.0}, 32),
        ({"interconnect_bytes_per_cycle": 16.0}, 2 * 16),
        ({"l2_slice_bytes_per_cycle": 2.0}, 16 * 2),
    ],
)
def test_streaming_runs_at_the_narrowest_bandwidth(limit, bytes_per_cycle):
    took = cycles(sweep(512, 8), blocks=2, warps=8, **limit)
    assert took == pytest.approx(2 * 8 * 512 * 128 / bytes_per_cycle, rel=0.04)


def test_writes_beyond_l2_run_at_the_bandwidth_of_dram():
    done = simulate(sweep(512, 8, store), blocks=2, warps=8, l2_kb=64, dram_gb_per_s=32.0)
    evicted = 2 * 8 * 512 * 128 - 64 * 1024
    assert done.counters["dram_write_sectors"] == evicted // 32
    assert done.cycles == pytest.approx(evicted / 32, rel=0.04)


@pytest.mark.parametrize(
    ("opcode", "hits", "size"),
    [("LDG.E", "l1_read_hits", "l1_and_shared_kb"), ("LDG.E.STRONG.GPU", "l2_read_hits", "l2_kb")],
)
def test_a_cache_keeps_what_fits_and_thrashes_on_what_does_not(opcode, hits, size):
    twice_over_192_kb = [stream_in(128 * line, opcode) for line in range(1536)] * 2
    assert counters(twice_over_192_kb, **{size: 256})[hits] == 1536 * 4
    assert counters(twice_over_192_kb, **{size: 128})[hits] == 0


def test_shared_memory_takes_its_space_from_l1():
    twice_over_64_kb = [stream_in(128 * line) for line in range(512)] * 2
    assert counters(twice_over_64_kb)["l1_read_hits"] == 512 * 4
    assert counters(twice_over_64_kb, header={"shared_bytes": 90_000})["l1_read_hits"] == 0


def test_stores_beyond_the_dirty_share_are_written_back_and_stay_in_l2():
    lines = range(4096)
    steps = [*(store(128 * n) for n in lines), *(stream_in(128 * n) for n in lines)]
    done = counters(steps, l2_dirty_share=0.25)
    assert (done["dram_write_sectors"], done["dram_read_sectors"]) == (4 * (4096 - 2048), 0)


@pytest.mark.parametrize("opcode", ["STG.E", "RED.E.ADD"])
def test_a_write_invalidates_the_other_partitions_copy(opcode):
    chain = [load(4096 * n, opcode="LDG.E.STRONG.GPU") for n in range(100)]
    pause = [load(1 << 30, opcode="LDG.E.STRONG.GPU")] * 300

    def took(offset):
        writes = [sass(f"{opcode} [R8], R2", (HEAP + 4096 * n + offset, 4)) for n in range(100)]
        streams = {0: [*chain, *pause, *chain, USE], 2: [*pause, USE, *writes]}
        gpu = {"sms": 4, "l2_partitions": 2, "l2_far_cycles": 100}
        return cycles(lambda block, warp: streams.get(block, [USE]), blocks=4, **gpu)

    assert took(0) - took(128) == pytest.approx(100 * 100 / 2, rel=0.1)


def test_writes_cost_reads_bandwidth_and_latency_only_when_they_mix():
    def copy(block, warp):
        first = (block * 8 + warp) << 16
        return [
            each(first + 128 * n + at)
            for n in range(512)
            for each, at in ((load, 0), (store, 1 << 30))
        ]

    def slowdown(steps, bandwidth, **change):
        options = {"blocks": 2, "warps": 8, "l2_kb": 64, "dram_gb_per_s": bandwidth}
        return cycles(steps, **options, **change) / cycles(steps, **options)

    assert slowdown(copy, 4.0, dram_turnaround=0.2) > 1.15
    assert slowdown(copy, 64.0, dram_write_wait_ns=2000.0) > 1.1
    assert slowdown(sweep(512, 8), 32.0, dram_turnaround=0.2, dram_write_wait_ns=2000.0) == 1
