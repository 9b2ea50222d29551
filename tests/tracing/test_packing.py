"""Chunks written by hand in the tracer's place."""

import errno
import time

import numpy as np
import pytest

from warpmill._core.errors import WarpmillError
from warpmill.traces import touches
from warpmill.traces.touches import SERIAL_SHIFT, TOUCH, recall
from warpmill.tracing.packing import has_records, packed_records, packing

RECORDS = np.array([2 << 37, 0] * 10_000)


def put(folder, number, content):
    folder.mkdir(parents=True, exist_ok=True)
    content.tofile(folder / "draft")
    return (folder / "draft").rename(folder / f"{number}.raw")


def wait_until_gone(chunk, packer):
    deadline = time.monotonic() + 120
    while chunk.exists():
        packer.check()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_chunks_are_taken_away_while_the_program_runs_and_after_it_crashed(tmp_path):
    launch = tmp_path / "7/launch-3"
    (tmp_path / "plan").touch()
    with pytest.raises(ChildProcessError), packing(tmp_path) as packer:
        for number in range(11):
            wait_until_gone(put(launch, number, RECORDS), packer)
        put(launch, 11, RECORDS)
        raise ChildProcessError
    names = [f"{number}.zst" for number in range(12)]
    assert sorted(path.name for path in launch.iterdir()) == sorted(names)
    assert [path.name for path in packed_records(launch)] == names
    assert 0 < sum(path.stat().st_size for path in launch.iterdir()) < RECORDS.nbytes


def test_a_damaged_chunk_costs_its_own_launch_alone(tmp_path):
    bad, good = tmp_path / "7/launch-0", tmp_path / "7/launch-1"
    with packing(tmp_path) as packer:
        wait_until_gone(put(bad, 0, RECORDS[:-1]), packer)
        put(good, 0, RECORDS)
    assert has_records(bad)
    assert packed_records(good) == [good / "0.zst"]
    with pytest.raises(WarpmillError, match="cut short"):
        packed_records(bad)


def test_a_full_disk_is_raised_and_loses_no_chunk(tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    launch = tmp_path / "7/launch-0"
    with monkeypatch.context() as patch:
        patch.setattr("warpmill.tracing.packing.write_runs", no_room)
        with pytest.raises(OSError, match="No space"), packing(tmp_path) as packer:
            wait_until_gone(put(launch, 0, RECORDS), packer)
    assert packed_records(launch) == [launch / "0.zst"]


@pytest.mark.parametrize("most_touches", [150, 1 << 19])
def test_chunks_of_touches_give_the_histories_of_the_sorted_log(
    tmp_path, monkeypatch, most_touches
):
    monkeypatch.setattr(touches, "_MOST_TOUCHES", most_touches)
    rng = np.random.default_rng(1)
    log = np.zeros(1200, TOUCH)
    log["key"] = rng.integers(300, size=len(log)) << 4 | rng.integers(4, size=len(log))
    log["stamp"] = np.arange(len(log)) // 25 << SERIAL_SHIFT | np.arange(len(log))
    log["words"] = 1 << rng.integers(32, size=(len(log), 32))
    log.tofile(tmp_path / "sorted")
    folder = tmp_path / "7/touches-0"
    *chunks, last = (rng.permutation(chunk) for chunk in np.split(log, 12))
    with packing(tmp_path):
        for number, chunk in enumerate(chunks):
            put(folder, number, chunk)
    put(folder, 11, last)
    for serial in (0, 1, 4, 6, 23, 41, 47, 99):
        np.testing.assert_equal(
            tuple(recall(folder, serial)), tuple(recall(tmp_path / "sorted", serial))
        )
