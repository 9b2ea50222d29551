"""Barriers, asynchronous groups, mbarriers and bulk copies."""

from io import BytesIO

import pytest

from timing.handmade import (
    HEAP,
    SMALL_GPU,
    cycles,
    load,
    make_trace,
    period,
    sass,
    simulate,
    store,
    tensor_copy,
)
from warpmill.timing.engine import run
from warpmill.traces import export_text, open_trace

NOP = sass("NOP")
SYNC = sass("BAR.SYNC 0x0")
FULL, EMPTY, BUFFER = 0x8000, 0x8008, 0x400


def by_warp(*streams):
    return lambda block, warp: streams[warp]


def run_warps(*streams, **options):
    done = simulate(by_warp(*streams), warps=len(streams), **options)
    assert done.counters["forced_releases"] == 0
    return done


def test_a_barrier_waits_for_the_slowest_warp():
    slow, quick = [*[NOP] * 100, SYNC, NOP], [SYNC, *[NOP] * 50]
    assert run_warps(slow, quick).cycles == 100 + 25 + 50


def test_arrivals_at_a_barrier_take_turns():
    assert period(SYNC, warps=32, barrier_arrival_cycles=2) == pytest.approx(31 * 2 + 25, abs=2)


def test_a_barrier_does_not_wait_for_a_warp_that_has_ended():
    assert run_warps([NOP] * 100, [SYNC, NOP]).cycles == 99 + 25 + 1


@pytest.mark.parametrize(
    "pair",
    [
        sass("BAR.SYNC 0x1, 0x40"),
        sass("BAR.SYNC R4, R5", R4=1, R5=64),
        sass("BAR.SYNC R4, R4", R4=64 << 16 | 1),
        sass("BAR.SYNC", plain=64),
    ],
)
def test_a_named_barrier_leaves_other_warps_out(pair):
    member, outsider = [pair, *[NOP] * 200], [NOP] * 150
    assert run_warps(member, member, outsider).cycles == 1 + 25 + 200


def test_a_large_unnamed_barrier_need_not_start_at_the_first_warp():
    assert run_warps(*[[NOP] * 10] * 4, *[[sass("BAR.SYNC", plain=256), NOP]] * 8).cycles < 60


def test_an_arrival_does_not_wait():
    producer = [sass("BAR.ARV 0x1, 0x40"), *[NOP] * 200]
    consumer = [*[NOP] * 100, sass("BAR.SYNC 0x1, 0x40"), NOP]
    assert run_warps(producer, consumer).cycles == 201


def test_barriers_that_can_never_open_are_opened_and_counted():
    streams = [sass("BAR.SYNC 0x1"), NOP], [sass("BAR.SYNC 0x2"), NOP]
    done = simulate(by_warp(*streams), warps=2)
    assert (done.counters["forced_releases"], done.counters["warp_instructions"]) == (1, 4)


def test_a_warp_goes_on_after_an_exit_with_a_wrong_mask():
    assert run_warps([sass("EXIT"), SYNC, NOP], [SYNC]).counters["warp_instructions"] == 4


def test_a_fence_waits_for_earlier_stores():
    slow = {"interconnect_bytes_per_cycle": 0.25}
    steps = [store(0), store(128), sass("MEMBAR.SC.GPU"), *[NOP] * 1000]
    assert cycles(steps, **slow) == (32 + 128) / 0.25 + 200 + 1000


def copy_group(offset):
    return [sass("LDGSTS.E [R4], [R8]", (0, 4), (HEAP + offset, 4)), sass("LDGDEPBAR")]


def test_a_wait_for_copies_lets_the_newest_groups_fly():
    two_groups = [*copy_group(0), *[NOP] * 98, *copy_group(4096)]
    assert cycles([*two_groups, sass("DEPBAR.LE SB0, 0x2"), NOP]) == 104
    assert cycles([*two_groups, sass("DEPBAR.LE SB0, 0x1"), NOP]) == 500 + 1
    assert cycles([*two_groups, sass("DEPBAR.LE SB0, 0x0"), NOP]) == 100 + 500 + 1


def test_warpgroup_products_run_back_to_back_behind_the_warp():
    product = sass("HGMMA.64x128x16.F32 R24, gdesc[UR4], R24, gsb0")
    each = 64 * 128 * 16 / 4 / 512
    assert cycles([product, NOP]) == 2
    assert cycles([*[product] * 8, sass("WARPGROUP.DEPBAR.LE gsb0, 0x0"), NOP]) == 8 * each + 16 + 1


def test_warpgroups_that_share_a_barriers_name_do_not_meet_at_it():
    steps = [sass("BAR.SYNC 0x0, 0x80"), sass("HGMMA.64x8x16.F32 R24, gdesc[UR4], R24")]
    late = [*[NOP] * 300, *steps]
    early = [*steps, *[NOP] * 1000]
    assert run_warps(early, early, late, late, early, early, late, late).cycles > 300 + 2 * 1000


def set_up(barrier, count, parity=0):
    word = {"UR4": (0x100000 - count) << 1, "UR5": parity << 31}
    return sass("SYNCS.EXCH.64 URZ, [UR8], UR4", (barrier, 0), **word)


def arrive(barrier, lanes=1):
    return sass("SYNCS.ARRIVE.TRANS64.A1T0 RZ, [UR8], RZ", (barrier, 0), mask=(1 << lanes) - 1)


def wait(barrier, parity, pc=None):
    line = "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR8], R0"
    return sass(line, (barrier, 0), R0=parity << 31, pc=pc)


def test_an_mbarrier_phase_needs_all_its_arrivals():
    producer = [set_up(FULL, 3), SYNC, arrive(FULL, 2), *[NOP] * 99, arrive(FULL)]
    released = 1 + 25 + 100 + 25
    assert run_warps(producer, [SYNC, wait(FULL, 0), *[NOP] * 200]).cycles == released + 200
    assert run_warps(producer, [SYNC, wait(FULL, 1), *[NOP] * 200]).cycles == 1 + 25 + 1 + 200


def test_an_mbarrier_can_start_in_its_odd_phase():
    assert run_warps([set_up(EMPTY, 1, parity=1), wait(EMPTY, 0), NOP]).cycles == 3


def test_an_arrival_can_follow_a_warps_asynchronous_copies():
    arrival = sass("ARRIVES.LDGSTSBAR.64.ARVCNT [UR4]", (FULL, 0))
    producer = [set_up(FULL, 32), SYNC, copy_group(0)[0], arrival]
    assert run_warps(producer, [SYNC, wait(FULL, 0), NOP]).cycles == 1 + 25 + 500 + 25 + 1


def test_a_block_does_not_wait_for_what_only_its_clusters_first_sends():
    def steps(block, warp):
        to_both = sass("SYNCS.ARRIVE.TRANS64.A1T0 RZ, [R8], RZ", (FULL, 1 << 24), mask=0b11)
        return [set_up(FULL, 1), *[to_both] * (block == 0), wait(FULL, 0, pc=64), NOP]

    done = run(make_trace(steps, blocks=2, cluster=(2, 1, 1)), SMALL_GPU)
    assert done.counters["forced_releases"] == 0
    assert run(make_trace(steps, blocks=2), SMALL_GPU).counters["forced_releases"] == 2


def bulk_load(offset):
    registers = {"UR16": BUFFER, "UR17": FULL, "UR10": offset, "UR11": 0x7F00, "UR4": 4096 // 16}
    return sass("UBLKCP.S.G [UR16], [UR10], UR4", **registers)


@pytest.mark.parametrize("order", [1, -1], ids=["announced first", "announced last"])
def test_a_single_buffer_pipeline_alternates_loading_and_computing(order):
    announce = sass("SYNCS.ARRIVE.TRANS64 RZ, [UR8], R0", (FULL, 0), R0=4096, mask=1)
    producer, consumer = [set_up(FULL, 1), set_up(EMPTY, 1), SYNC], [SYNC]
    for turn in range(10):
        producer += [wait(EMPTY, ~turn & 1), *[announce, bulk_load(4096 * turn)][::order]]
        consumer += [wait(FULL, turn & 1), *[NOP] * 400, arrive(EMPTY)]
    done = run_warps(producer, consumer)
    assert done.counters["dram_read_sectors"] == 10 * 4096 // 32
    assert done.cycles == pytest.approx(10 * (500 + 4096 / 128 + 400 + 25), rel=0.02)
    # The consumer waits for memory, and the producer for the consumer.
    assert done.counters["stall_memory"] == pytest.approx(10 * 550, rel=0.1)


def test_a_plain_bulk_copy_meets_a_load_of_the_same_lines():
    assert simulate([bulk_load(0), load(128)]).counters["dram_read_sectors"] == 4096 // 32


@pytest.mark.parametrize(("ranks", "sectors"), [(0b1, 64), (0b0101, 32), (0b1111, 16)])
def test_the_receivers_of_a_multicast_share_the_bytes_announced(ranks, sectors):
    registers = {"UR16": BUFFER, "UR17": FULL, "UR18": 0, "UR10": HEAP, "UR4": ranks << 16}
    tile = sass("UTMALDG.2D.MULTICAST [UR16], [UR10], UR4", **registers)
    announce = sass("SYNCS.ARRIVE.TRANS64 RZ, [UR8], R0", (FULL, 0), R0=2048, mask=1)
    steps = [set_up(FULL, 1), announce, tile, wait(FULL, 0), NOP]
    done = simulate(steps, header={"shared_bytes": 1 << 16}, interconnect_bytes_per_cycle=1.0)
    assert done.counters["l2_read_sectors"] == sectors
    assert done.cycles == pytest.approx(32 * sectors + 500, abs=128)


def test_without_coordinates_a_tile_serves_one_row_of_a_square_of_blocks():
    tiles = [sass("UTMALDG.2D R0, R0", (buffer, 0), pc=0, plain=0) for buffer in (0x400, 0xC00)]
    trace = make_trace(tiles, blocks=16)
    done = run(trace, SMALL_GPU.changed(sms=16)).counters
    assert (done["l2_read_sectors"], done["dram_read_sectors"]) == (16 * 2 * 64, 4 * 2 * 64)
    assert run(trace, SMALL_GPU.changed(sms=16), warm=True).counters["dram_read_sectors"] == 0


def test_a_tile_store_moves_what_was_put_in_its_buffer():
    fill = [sass("STSM.16.M88.4 [R0], R4", (BUFFER + 512 * part, 16)) for part in range(3)]
    steps = [*fill, sass("UTMASTG.2D [UR16], [UR10]", UR16=BUFFER, UR17=0, UR10=HEAP)]
    done = simulate(steps, header={"shared_bytes": 1 << 16})
    assert done.counters["l2_write_sectors"] == 3 * 512 // 32


def test_a_tile_is_as_long_as_its_buffer_and_is_fetched_once():
    def tile(buffer, row):
        return sass("UTMALDG.2D [UR16], [UR10]", UR16=buffer, UR17=FULL, UR18=row, UR10=HEAP)

    done = simulate([tile(0x400, 0), tile(0xC00, 64), tile(0x1400, 0)]).counters
    assert (done["l2_read_sectors"], done["dram_read_sectors"]) == (3 * 64, 2 * 64)


def test_the_turns_of_a_polling_loop_are_counted_but_take_no_time():
    def polls(turns):
        turn = [wait(FULL, 1, pc=16), sass("@!P0 BRA 0x10", pc=32)]
        return simulate(
            [set_up(FULL, 1), *turn * turns, load(0, pc=48), sass("MOV R20, R2", pc=64)]
        )

    once, often = polls(1), polls(50)
    assert often.cycles == once.cycles
    assert often.counters["warp_instructions"] == once.counters["warp_instructions"] + 2 * 49


@pytest.mark.parametrize(("row", "rows"), [(0, 4), (6, 2), (-3, 1), (8, 0)])
def test_a_tensor_copy_reads_the_rows_of_its_box_that_are_in_bounds(row, rows):
    assert simulate([tensor_copy(row & 0xFFFF_FFFF)]).counters["dram_read_sectors"] == 4 * rows


def test_a_tensor_copy_meets_loads_of_its_rows_and_of_no_others():
    done = simulate([tensor_copy(row=2), load(3 * 1024), load(3 * 1024 + 128)]).counters
    assert (done["l2_read_hits"], done["dram_read_sectors"]) == (4, 4 * 4 + 4)


@pytest.mark.parametrize(("receivers", "sectors"), [(0b11, 16), (0, 0)])
def test_a_multicast_is_read_once_if_anyone_receives_it(receivers, sectors):
    assert simulate([tensor_copy(receivers=receivers)]).counters["l2_read_sectors"] == sectors


@pytest.mark.parametrize(("readers", "sectors"), [(0xFFFF_FFFF, 16), (0xF0, 2), (0, 0)])
@pytest.mark.parametrize("sources", [(HEAP, 16), [HEAP + 16 * (lane ^ 1) for lane in range(32)]])
def test_lanes_of_an_asynchronous_copy_that_write_zeros_read_nothing(sources, readers, sectors):
    copy = sass("LDGSTS.E.128 [R0], [R2], P0", (BUFFER, 16), sources, readers=readers)
    done = simulate([copy, load(64, stride=0)]).counters
    assert (done["l1_read_sectors"], done["l1_read_hits"]) == (sectors + 1, sectors > 0)


def test_the_blocks_of_a_cluster_start_together():
    def steps(block, warp):
        return [NOP] * (1000 if block in (0, 3) else 10)

    apart = cycles(steps, blocks=4, max_blocks_per_sm=1)
    together = cycles(steps, blocks=4, max_blocks_per_sm=1, header={"cluster": (2, 1, 1)})
    assert (apart, together) == (pytest.approx(1020, abs=70), pytest.approx(2000, abs=70))


def test_a_warp_works_on_while_its_products_queue_and_waits_for_them_as_for_a_pipe():
    product = sass("HGMMA.64x256x16.F32 R24, gdesc[UR4], R24, gsb0")
    steps = [product, product, *[NOP] * 250] * 8 + [sass("WARPGROUP.DEPBAR.LE gsb0, 0x0"), NOP]
    queued, unqueued = (simulate(steps, warpgroup_queue=depth) for depth in (1, 0))
    assert queued.cycles == pytest.approx(16 * 128, rel=0.02)
    assert unqueued.cycles == pytest.approx(8 * (128 + 250), rel=0.02)
    assert unqueued.counters["stall_pipe"] > 0 == unqueued.counters["stall_memory"]


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(
    "pair",
    [
        sass("BAR.SYNC 0x1, 0x40"),
        sass("BAR.SYNC R4, 0x40", R4=1),
        sass("BAR.SYNC 0x1, R5", R5=64),
        sass("BAR.SYNC R4, R5", R4=1, R5=64),
    ],
)
def test_a_pipeline_runs_from_version_6_as_from_its_sass(pair, warm, tmp_path):
    announce = sass("SYNCS.ARRIVE.TRANS64 RZ, [UR8], R0", (FULL, 0), R0=4608, mask=1)
    product = sass("HGMMA.64x128x16.F32 R24, gdesc[UR4], R24, gsb0")
    producer, consumer = [set_up(FULL, 1), set_up(EMPTY, 2, parity=1), pair], [pair]
    for turn in range(4):
        producer += [wait(EMPTY, turn & 1), announce, tensor_copy(2 * turn), bulk_load(8192 * turn)]
        consumer += [wait(FULL, turn & 1), *[product] * 3, sass("WARPGROUP.DEPBAR.LE gsb0, 0x1")]
        consumer += [arrive(EMPTY, 2)]
    trace, text = make_trace(by_warp(producer, [NOP] * 900, consumer), warps=3), BytesIO()
    export_text(trace, text, version=6)
    (tmp_path / "kernel-1.traceg").write_bytes(text.getvalue())
    expected = run(trace, SMALL_GPU, warm=warm)
    done = run(open_trace(tmp_path / "kernel-1.traceg"), SMALL_GPU, warm=warm)
    assert (done.cycles, done.counters) == (expected.cycles, expected.counters)
    assert done.counters["forced_releases"] == 0
