"""Collecting counters with a stand-in for ncu, and joining them to launches."""

import csv
import json
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from profiling.exports import Database, as_csv, script
from warpmill._core.errors import WarpmillError
from warpmill._core.processes import Command
from warpmill.profiling import read_profile
from warpmill.profiling.counters import read_counters, tidy_counters
from warpmill.profiling.ncu import collect
from warpmill.profiling.signatures import ABSENT, find_again

COUNT, RATIO = "smsp__inst_executed.sum", "smsp__thread_inst_executed_per_inst_executed.ratio"
STAND_IN = """
import json, os, subprocess, sys
arguments = sys.argv[1:]
json.dump(arguments, open(sys.argv[0] + ".json", "w"))
at = arguments.index("--log-file")
open(arguments[at + 1], "w").write(os.environ["PAGE"])
sys.exit(subprocess.call(arguments[at + 2 :]) or int("==ERROR==" in os.environ["PAGE"]))
"""


def page(*launches):
    header = ["ID", "Process ID", "Process Name", "Host Name", "Kernel Name", "Block Size"]
    rows = [[*header, "Grid Size", "device__attribute_chip", COUNT, RATIO], [""] * 8 + ["inst", ""]]
    for number, (pid, name, *values) in enumerate(launches):
        rows.append(
            [number, pid, "/home/me/app", "node7", name, "(128, 1, 1)", "(2, 3, 1)", 384, *values]
        )
    return "==PROF== Connected to process 900 (/home/me/app)\n" + as_csv(
        rows, quoting=csv.QUOTE_ALL
    )


PAGE = page(
    (901, "_Za", "4.000", "32"),
    (900, "_Zb", "117.344", "31,88"),
    (900, "_Za", "1.000", "n/a"),
    (900, "_Za", "300", "1,50"),
)


@pytest.fixture
def collected(tmp_path):
    def run(text, code="print('program output')", metrics=(COUNT, RATIO)):
        command = Command([sys.executable, "-c", code], environment={"PAGE": text})
        ncu = script(tmp_path / "ncu", STAND_IN)
        collect(ncu, command, metrics, tmp_path / "counters.csv", tmp_path / "log", 60)
        return tmp_path / "counters.csv"

    return run


def profile_of(tmp_path, *launches):
    database = Database()
    for time, (name, pid) in enumerate(launches, 1):
        database.launch(time, name, pid=pid)
    return read_profile(database.save(tmp_path / "profile.sqlite"))


def test_the_csv_is_tidy_and_the_clocks_are_left_alone(collected, tmp_path):
    assert collected(PAGE).read_text().splitlines() == [
        f"Counted (v1),Process,GridXYZ,BlockXYZ,Mangled Name,{COUNT},{RATIO}",
        "0,1,2 3 1,128 1 1,_Za,4000,32",
        "1,0,2 3 1,128 1 1,_Zb,117344,31.88",
        "2,0,2 3 1,128 1 1,_Za,1000,",
        "3,0,2 3 1,128 1 1,_Za,300,1.5",
    ]
    assert "--clock-control none" in " ".join(json.loads((tmp_path / "ncu.json").read_text()))
    assert {"program output", PAGE.split("\n")[0]} <= set(
        (tmp_path / "log").read_text().split("\n")
    )


def test_counters_are_joined_by_signature_and_not_by_position(collected, tmp_path):
    table = profile_of(tmp_path, ("a", 70), ("a", 70), ("a", 71), ("b", 70))
    counters = read_counters(collected(PAGE), table)
    assert list(counters) == [COUNT, RATIO]
    assert counters[COUNT].tolist() == [1000, 300, 4000, 117344]
    np.testing.assert_array_equal(counters[RATIO], [np.nan, 1.5, 32, 31.88])


def test_counters_that_cannot_be_matched(collected, tmp_path):
    path = collected(PAGE)
    table = profile_of(tmp_path, ("a", 70), ("b", 70), ("b", 70))
    with pytest.raises(WarpmillError, match="launch 2, occurrence 2 in process 0 of _Zb with grid"):
        read_counters(path, table)
    with pytest.raises(WarpmillError, match="a whole profile"):
        read_counters(path, table.select(np.array([1])))


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("==ERROR== ERR_NVGPUCTRPERM - no permission\n", {}, "RestrictProfilingToAdminUsers=0"),
        ("==ERROR== Failed to find metric x\n", {}, "ncu failed: Failed to find metric x; see"),
        (
            "==ERROR== The library reported:\n==ERROR== LaunchFailed\n",
            {},
            "reported: LaunchFailed;",
        ),
        ("==WARNING== No kernels were profiled.\n", {}, "did the program use the GPU"),
        (
            "==ERROR== The application returned an error code (1).\n",
            {"code": "1 / 0"},
            "last output: ZeroDivisionError",
        ),
        (PAGE, {"metrics": ["dram__bytes.sum"]}, "ncu gave no dram__bytes.sum"),
        (page((1, "_Za", "n/a", "1")), {}, f"no value of {COUNT}"),
        (PAGE, {"metrics": []}, "ncu needs metrics"),
    ],
)
def test_failures_are_explained(collected, tmp_path, text, options, cause):
    with pytest.raises(WarpmillError, match=cause):
        collected(text, **options)
    assert not (tmp_path / "counters.csv").exists()


def test_a_real_page(corpus, tmp_path):
    source = corpus / "gpu-profiles" / "torch_mm_ncu.csv"
    tidy_counters(source, ["gpu__time_duration.sum"], tmp_path / "counters.csv")
    with (tmp_path / "counters.csv").open() as stream:
        times = [int(row["gpu__time_duration.sum"]) for row in csv.DictReader(stream)]
    assert (len(times), sum(times)) == (28, 87488)


@given(st.text("abc", max_size=12), st.text("bcd", max_size=12))
def test_a_launch_is_found_by_its_key_and_occurrence(wanted, seen):
    places = {key: iter([at for at, each in enumerate(seen) if each == key]) for key in wanted}
    assert find_again(wanted, seen).tolist() == [next(places[key], ABSENT) for key in wanted]
