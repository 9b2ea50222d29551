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
