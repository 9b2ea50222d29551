from pathlib import Path

import numpy as np
import pytest

from executions import check_tensor_copies, touched_sectors
from timing.handmade import HEAP, load, make_trace, sass, store, tensor_copy
from warpmill.traces.footprint import Past
from warpmill.traces.history import WRITTEN, History
from warpmill.traces.kernel import HISTORY_BYTES, Cut
from warpmill.traces.touches import ROWS, SERIAL_SHIFT, TOUCH, recall

FIRST = HEAP // 32


@pytest.fixture
def history_after(tmp_path):
    def make(*launches):
        with (tmp_path / "log").open("wb") as log:
            past = Past(log)
            for each in launches:
                past.add(make_trace(each) if isinstance(each, list) else each)
            return past.history()

    return make


def offsets(history):
    return [(32 * (sector - FIRST), written) for sector, written in touched_sectors(history)]


def test_a_tensor_map_is_read_as_an_h100_read_it():
    check_tensor_copies(Path(__file__).with_name("tensor_copies.jsonl").read_text().splitlines())


def test_sectors_come_in_order_of_last_use_and_a_write_replaces_what_went_before(history_after):
    a, b, c = (load(at, stride=0) for at in (0, 64, 128))
    history = history_after([a], [b], [c], [a], [store(64, stride=0)], [b])
    assert offsets(history) == [(128, False), (0, False), (64, True), (64, False)]
    assert history.known_bytes == HISTORY_BYTES


def test_tensor_copies_and_the_lanes_that_read_are_in_it_and_shared_memory_is_not(history_after):
    copy = sass("LDGSTS.E.128 [R0], [R2], P0", (0, 16), (HEAP + 8192, 16), readers=0b1100)
    history = history_after([tensor_copy(row=7), copy, sass("LDS R2, [R2]", (0, 4))])
    assert offsets(history) == [(7 * 1024 + at, False) for at in range(0, 128, 32)] + [
        (8224, False)
    ]


def test_what_is_known_ends_at_a_launch_that_was_not_seen_or_was_cut(history_after):
    for unseen in (None, make_trace([load(0)], blocks=8, cut=Cut(1, 2))):
        history = history_after([load(4096)], unseen, [load(8192)])
        assert history.known_bytes == 128
        assert (4096, False) in offsets(history)


def test_a_copy_of_any_size_is_recalled_up_to_the_limit(tmp_path):
    log = np.zeros(1, TOUCH)
    log["key"], log["stamp"] = ROWS | WRITTEN, 1 << SERIAL_SHIFT
    log["words"][0, :8] = np.array([HEAP, 1 << 40, 0, 1]).view(np.uint32)
    (tmp_path / "log").write_bytes(log.tobytes() + b"half a touch")
    history = recall(tmp_path / "log", 2)
    assert np.bitwise_count(history.sectors).sum() * 32 == history.known_bytes == HISTORY_BYTES
    assert not len(recall(tmp_path / "log", 1).keys)


def test_a_history_survives_its_file_and_damage_is_refused(history_after):
    history = history_after([load(0), store(1 << 20)], None, [load(1 << 21, stride=64)])
    stored = history.to_bytes()
    again = History.from_bytes(stored)
    assert (offsets(again), again.known_bytes) == (offsets(history), history.known_bytes)
    for damaged in (b"", stored[:-1], stored + b"\0", b"x" + stored[1:]):
        with pytest.raises(ValueError, match="cut short or damaged"):
            History.from_bytes(damaged)
    with pytest.raises(ValueError, match="history format 9; upgrade"):
        History.from_bytes(stored[:6] + b"\x09" + stored[7:])
