"""A run's profile, replayed with another run's durations, must give that run's times."""

import numpy as np
import pytest

from profiling.exports import Database
from profiling.runs import Run
from warpmill._core.errors import WarpmillError
from warpmill.profiling.reading import read_launches
from warpmill.profiling.replay import KERNEL, read_beside, write_beside


def profiled(run, folder):
    return read_launches(run.save(folder / f"{id(run)}.sqlite"), with_dependences=True)


def replayed(dependences, durations):
    starts, ends = dependences.replay(np.array(durations))
    kernels = dependences.of_kind(KERNEL)
    return (np.c_[starts, ends][kernels] - starts[kernels][0]).tolist()


def measured(run):
    return (np.array(run.kernels) - run.kernels[0][0]).tolist()


def random_run(seed, durations):
    random, run = np.random.default_rng(seed), Run(durations)
    while len(run.kernels) < len(durations):
        stream, event = int(random.integers(7, 10)), int(random.integers(3))
        calls = [
            *[(run.run, stream)] * 8,
            *[(run.record, stream, event), (run.queue_event, stream, event)] * 2,
            *((run.upload, stream), (run.download, stream), (run.await_stream, stream)),
            *((run.await_event, event), (run.query_event, event), (run.await_device,)),
            *((run.free_memory,), (run.think, int(random.integers(200_000)))),
        ]
        call, *arguments = calls[random.integers(len(calls))]
        call(*arguments)
    return run


@pytest.mark.parametrize("seed", range(10))
def test_any_program_replays_at_any_speeds(seed, tmp_path):
    own, *others = (10 ** np.random.default_rng(seed).uniform(3, 6, (3, 50))).astype(int)
    dependences = profiled(random_run(seed, own), tmp_path).dependences
    write_beside(tmp_path / "launches.csv", dependences)
    dependences = read_beside(tmp_path / "launches.csv", 50)
    for durations in (own, *others):
        assert replayed(dependences, durations) == measured(random_run(seed, durations))


def test_time_that_the_host_waits_for_room_in_the_queue_is_not_its_own(tmp_path):
    slow, fast = Run([50_000] * 900), Run([10_000] * 900)
    for run in (slow, fast):
        for _ in range(900):
            run.run()
    assert replayed(profiled(slow, tmp_path).dependences, [10_000] * 900) == measured(fast)


@pytest.mark.parametrize("other", [[9, 8, 20, 7, 30], [90, 300, 100, 40, 20]])
def test_a_graphs_branches_fork_and_join(other, tmp_path):
    runs = [Run(1000 * np.array(each * 3)) for each in ([50, 20, 60, 30, 10], other)]
    for run in runs * 3:
        run.run_graph()
        run.run()
    dependences = profiled(runs[0], tmp_path).dependences
    assert replayed(dependences, 1000 * np.array(other * 3)) == measured(runs[1])


@pytest.mark.parametrize("is_captured", [False, True])
def test_an_export_must_say_what_a_stream_waits_for(is_captured, tmp_path):
    run = Run([100])
    run.run(8)
    if is_captured:
        run.call(run.now - 1, 98, "cudaStreamBeginCapture_v10000")
        run.call(run.now + 10**6, 99, "cudaStreamEndCapture_v10000")
    run.queue_event(8, 1)
    assert bool(profiled(run, tmp_path).dependences) == is_captured


def test_the_profiles_own_times_come_back_whatever_the_delays(tmp_path):
    random, database, times = np.random.default_rng(1), Database(), []
    for launch in range(1, 60):
        pid, duration = 70 + launch % 2, int(random.integers(100, 30_000))
        start = launch * 10_000 + int(random.integers(-500, 9000))
        database.call(launch * 10_000, launch, pid=pid, tid=int(random.integers(80, 82)))
        database.kernel(start, launch, "k", duration, pid, stream=int(random.integers(2)))
        times.append((start, start + duration))
    profile = profiled(database, tmp_path)
    assert replayed(profile.dependences, profile.table.duration_ns) == (
        (np.array(times) - times[0][0]).tolist()
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("kernel,", "wait,", "does not have the profile's 2 launches"),
        (",1\n", ",2\n", "line 3 waits for a row that is not before it"),
        (",1\n", ",one\n", "one"),
        (",5000,", ",soon,", "soon"),
        ("host_ns", "host", "host_ns"),
    ],
)
def test_a_damaged_file_is_refused_in_a_line(old, new, cause, tmp_path):
    run, path = Run([100, 100]), tmp_path / "dependences.csv"
    run.run()
    run.run()
    write_beside(tmp_path / "launches.csv", profiled(run, tmp_path).dependences)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(WarpmillError, match=rf"^{path}: .*{cause}.*; delete .*again$"):
        read_beside(tmp_path / "launches.csv", 2)


def test_a_profile_without_them_takes_away_those_of_an_earlier_one(tmp_path):
    (tmp_path / "dependences.csv").touch()
    write_beside(tmp_path / "launches.csv", None)
    assert read_beside(tmp_path / "launches.csv", 2) is None
