import pytest

from timing.handmade import SMALL_GPU, USE, load, make_trace, sass, store
from warpmill.timing import ledger
from warpmill.timing.engine import run
from warpmill.timing.extrapolate import extrapolate
from warpmill.traces.kernel import Cut


def look_inside(trace, how=run, gpu=SMALL_GPU):
    done = how(trace, gpu, keeps_ledger=True)
    assert done.counters == how(trace, gpu).counters
    return done, ledger.read(done.ledger, trace.code, done.counters)


def test_traffic_goes_to_the_access_and_a_stall_to_the_instruction_that_waits():
    _, inside = look_inside(make_trace([load(0), USE, load(0), store(4096)]))
    miss, use, hit, write = inside["instructions"]
    assert (miss["l1_read_misses"], miss["l2_read_misses"], miss["dram_read_sectors"]) == (4, 4, 4)
    assert (miss["stall_memory"], use["l1_read_sectors"]) == (0, 0)
    assert use["stall_memory"] == SMALL_GPU.l2_latency + SMALL_GPU.dram_latency_ns - 1
    assert (hit["l1_read_hits"], hit["l1_read_misses"], hit["l2_read_sectors"]) == (4, 0, 0)
    assert (write["pc"], write["sass"], write["l2_write_sectors"]) == (48, "STG.E [R8], R10", 4)


def test_time_shows_a_kernels_phases_and_adds_up():
    steps = [load(128 * line, pc=0) for line in range(40)] + [sass("FADD R2, R2, R3", pc=16)] * 900
    done, inside = look_inside(make_trace(steps))
    rows = inside["over_time"]
    assert 128 < len(rows) <= 256
    assert rows[-1]["start_cycle"] < done.cycles <= rows[-1]["start_cycle"] + rows[-1]["cycles"]
    for name in ("issued", "dram_read_sectors", "stall_memory", "stall_dependence"):
        assert sum(row[name] for row in rows) == done.counters[name] > 0
    computing = [row for row in rows if row["start_cycle"] > done.cycles - 3000][:-1]
    assert {(4 * row["issued"] / row["cycles"], row["l1_read_sectors"]) for row in computing} == {
        (1, 0)
    }


def test_a_cut_launchs_instructions_stand_for_the_grid_and_its_time_for_the_traced_blocks():
    trace = make_trace(lambda block, _: [load(128 * block), USE], 512, cut=Cut(8, 32))
    done, inside = look_inside(trace, extrapolate, SMALL_GPU.changed(max_blocks_per_sm=2))
    first, use = inside["instructions"]
    assert (first["issued"], first["l1_read_sectors"]) == (512, 4 * 512)
    assert use["stall_memory"] == pytest.approx(done.counters["stall_memory"])
    assert sum(row["l1_read_sectors"] for row in inside["over_time"]) == 4 * 128
