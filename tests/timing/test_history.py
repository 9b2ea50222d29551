"""L2 as a history leaves it, against the same launches in sequence."""

import random
from dataclasses import replace

import numpy as np
import pytest

from timing.handmade import make_trace, store, stream_in
from warpmill._core.errors import WarpmillError
from warpmill.simulators import get_simulator
from warpmill.study.gpus import load_gpu
from warpmill.traces.footprint import Past

BUILTIN, H100 = get_simulator("builtin"), load_gpu("SM90_H100")
ARRAY_LINES = 2048


def sweep(access, array):
    def steps(block, warp):
        first = array * ARRAY_LINES + block * 128
        return [access(128 * line) for line in range(first, first + 128)]

    return make_trace(steps, blocks=ARRAY_LINES // 128)


def after(earlier, trace, gpu, file):
    with file.open("wb") as log:
        past = Past(log)
        for each in earlier:
            past.add(each)
        return BUILTIN.simulate_after(past.history(), trace, gpu)


def with_l2(kb):
    return replace(H100, parameters=H100.parameters.changed(l2_kb=kb))


@pytest.mark.parametrize("l2_kb", [128, 1024, 1 << 16])
def test_a_history_gives_the_traffic_of_a_sequence_for_any_l2(l2_kb, tmp_path):
    rng, gpu = random.Random(0), with_l2(l2_kb)
    traces = [sweep(rng.choice((stream_in, store)), rng.randrange(6)) for _ in range(14)]
    true = list(BUILTIN.simulate_sequence(traces, gpu))
    ours = [after(traces[:n], trace, gpu, tmp_path / "log") for n, trace in enumerate(traces)]
    for name in ("dram_read_sectors", "dram_write_sectors"):
        found, wanted = (np.array([each.counters[name] for each in run]) for run in (ours, true))
        assert np.abs(found - wanted).sum() <= 0.1 * wanted.sum()
    assert all(each.details == {"history_known_share": 1} for each in ours)


def test_a_larger_l2_does_nothing_for_data_that_are_read_once(tmp_path):
    earlier, last = [sweep(stream_in, 0)], sweep(stream_in, 1)
    small, large = (after(earlier, last, with_l2(kb), tmp_path / "log") for kb in (1024, 4096))
    assert small.counters["time"] == large.counters["time"]


def test_the_result_says_how_much_of_l2_was_known(tmp_path):
    earlier = [sweep(store, 0), None, sweep(store, 1)]
    shares = [
        after(earlier, sweep(stream_in, array), with_l2(2048), tmp_path / "log").details
        for array in (2, 1)
    ]
    assert shares == [{"history_known_share": 256 / 2048}, {"history_known_share": 1}]


def test_an_l2_beyond_the_limit_of_a_history_is_refused():
    assert load_gpu("H100-l2_kb_524288-HISTORY").cache_start == "history"
    with pytest.raises(WarpmillError, match="a history fills at most 524288 KB of L2"):
        load_gpu("H100-l2_kb_524289-HISTORY")
