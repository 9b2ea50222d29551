"""elapsed_time and timeline.json. At the test GPU's clock, a cycle is a nanosecond."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from profiling.runs import AFTER_WORK_NS, CALL_NS, Run
from stored_results import LAUNCH_CYCLES, stored, took
from warpmill.profiling.reading import read_launches
from warpmill.profiling.replay import write_beside
from warpmill.profiling.steps import find_steps
from warpmill.profiling.table import Labels
from warpmill.reporting import timeline
from warpmill.reporting.elapsed import Replayed
from warpmill.reporting.estimates import estimate_statistics
from warpmill.reporting.provenance import provenance

STEPS, THINKING_NS = 6, 40_000


@pytest.fixture(autouse=True)
def _in_a_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def two_streams(ns):
    """Each step's two kernels overlap."""
    run = Run([ns] * 2 * STEPS)
    for _ in range(STEPS):
        run.range(run.now, run.now + CALL_NS - 1, '</script> "own"')
        run.run(7, "a")
        run.run(8, "b")
        run.think(THINKING_NS)
    return run


def profile_of(run):
    return read_launches(run.save(Path("profile.sqlite")), with_dependences=True)


def simulated(profile, ns):
    write_beside(Path("launches.csv"), profile.dependences)
    return stored(profile.table, lambda _: took(ns - LAUNCH_CYCLES))


def figures(results):
    return {figure.metric: figure[1:4] for figure in estimate_statistics(results)}


@pytest.mark.parametrize(
    ("ns", "elapsed"),
    [
        (100_000, CALL_NS + STEPS * 100_000 + (STEPS - 1) * AFTER_WORK_NS),
        (2000, CALL_NS + 2000 + (STEPS - 1) * (THINKING_NS + 2 * CALL_NS)),
    ],
    ids=["overlap counts once", "a fast GPU runs into the host"],
)
def test_elapsed_time(ns, elapsed):
    stats = figures(simulated(profile_of(two_streams(70_000)), ns))
    assert stats["time"][0] == 2 * STEPS * ns
    assert stats["elapsed_time"] == pytest.approx([elapsed] * 3)


def test_a_sample_gives_it_an_interval():
    durations = np.random.default_rng(0).integers(50_000, 60_000, 200)
    run = Run(durations)
    for _ in durations:
        run.run()
    profile = profile_of(run)
    write_beside(Path("launches.csv"), profile.dependences)
    stats = figures(stored(profile.table, lambda i: took(60_000 + i % 7 * 900), method="ratio"))
    assert stats["time"][1] < stats["time"][0] < stats["time"][2]
    assert stats["elapsed_time"] == pytest.approx(np.add(stats["time"], 199 * AFTER_WORK_NS))


def test_time_in_launches_outside_the_region_does_not_count():
    run = Run([50_000] * 6)
    for _ in range(6):
        run.run()
    profile = profile_of(run)
    replayed = Replayed.of(profile.dependences, profile.table, np.array([1, 2, 4]), [20_000] * 3)
    assert replayed.advances.tolist() == [20_000, AFTER_WORK_NS + 20_000, 20_000]


def test_a_profile_without_the_hosts_calls_has_none_and_says_why():
    results = simulated(replace(profile_of(two_streams(9000)), dependences=None), 5000)
    assert figures(results)["elapsed_time"] == (None, None, None)
    assert "host's calls" in provenance(results)["without_elapsed_time"]


def tracks(table, durations, replayed):
    """By the names of the device and the track: each slice's name, start and end in ns."""
    timeline.write_timeline(
        Path("timeline.json"), table, find_steps(table), np.array(durations, float), replayed
    )
    names, found = {}, defaultdict(list)
    for event in json.loads(Path("timeline.json").read_text())["traceEvents"]:
        pid, tid = event["pid"], event["tid"]
        if event["ph"] == "X":
            times = round(event["ts"] * 1000), round((event["ts"] + event["dur"]) * 1000)
            found[names[pid, 0], names[pid, tid]].append((event["name"], *times))
        elif event["name"].endswith("_name"):
            names[pid, tid] = event["args"]["name"]
    return found


def test_each_stream_has_a_track_below_its_ranges():
    results = simulated(profile_of(two_streams(70_000)), 100_000)
    found = tracks(results.table, results.durations, results.replayed)
    assert [track for _, track in found] == [
        *("stream 7: ranges", "stream 7: steps and operators", "stream 7: work"),
        *("stream 8: steps and operators", "stream 8: work"),
    ]
    assert found["GPU 0", "stream 8: work"][:2] == [("b", 3000, 103_000), ("b", 104_000, 204_000)]
    assert found["GPU 0", "stream 7: ranges"] == [('</script> "own"', 0, 605_000)]
    assert found["GPU 0", "stream 7: steps and operators"][1] == ("step 2", 101_000, 201_000)


def test_modules_nest_above_their_operators_and_copies_are_drawn():
    run = Run([10_000] * 3)
    run.run(name="a")
    run.run(name="b")
    run.upload()
    run.run(name="c")
    profile, each = profile_of(run), np.arange(3)
    table = replace(
        profile.table,
        module=Labels(("Net.layers.0.fc", "Net.layers.0", "Net.layers.1"), each),
        operator=Labels(("aten::mm", "aten::add", "aten::add"), each),
    )
    replayed = Replayed.of(profile.dependences, table, table.ids, table.duration_ns)
    above, work = tracks(table, table.duration_ns, replayed).values()
    assert work[2] == ("copy to device", 22_000, 62_000)
    assert above == [
        ("Net", 0, 73_000),
        *(("layers.0", 0, 21_000), ("fc", 0, 10_000), ("aten::mm", 0, 10_000)),
        ("aten::add", 11_000, 21_000),
        *(("layers.1", 63_000, 73_000), ("aten::add", 63_000, 73_000)),
    ]


def test_a_timeline_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(timeline, "MOST_LAUNCHES", 3)
    found = tracks(profile_of(two_streams(9000)).table, [500] * 12, None)
    device = "GPU 0; gaps and overlap are not known; the first 3 of 12 launches"
    assert found[device, "stream 7: work"] == [("a", 0, 500), ("a", 1000, 1500)]
