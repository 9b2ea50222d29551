from timing.handmade import load, sass, simulate
from warpmill.timing.counters import CounterSet, set_weight


class Hits:
    hits: int
    misses: int


class Conflicts:
    conflicts: int


def test_every_units_counters_come_out_by_name_and_weighted():
    counters = CounterSet()
    cache, banks = counters.add(Hits), counters.add(Conflicts)
    cache.misses += 1
    set_weight(counters.counts(), 2.5)
    cache.misses += 2
    banks.conflicts += 4
    assert counters.read() == {"hits": 0, "misses": 6, "conflicts": 10}


def test_arithmetic_is_counted_for_the_lanes_and_warps_that_do_it():
    steps = [
        sass("FFMA R1, R2, R3, R4", mask=0xFF),
        sass("HFMA2_32I R5, R2, 1, R4"),
        sass("IMAD R6, R2, R3, R4"),
        sass("HMMA.16816.F32 R8, R12, R16, R8"),
        sass("HMMA.16816.F32 R8, R12, R16, R8", mask=0),
        sass("HGMMA.64x128x16.F32 R24, gdesc[UR4], R24"),
        load(0, stride=8),
    ]
    counted = simulate(steps, warps=4).counters
    assert counted["vector_flops"] == 4 * (8 * 2 + 32 * 4)
    assert counted["tensor_flops"] == 2 * (4 * 16 * 8 * 16 + 64 * 128 * 16)
    assert counted["tensor_cycles"] == 4 * (2048 / 256 + 64 * 128 * 16 / 4 / 512)
    assert counted["load_store_cycles"] == 4 * 2
