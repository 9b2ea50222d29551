"""nsys's SQLite export, and the CSV that warpmill writes from it."""

import csv
import gzip
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from profiling.exports import Database, columns, exec_row, exec_trace
from warpmill._core.errors import WarpmillError
from warpmill.profiling import describe_profile, launch_csv, read_profile, regions
from warpmill.profiling.database import busy_ns, read_database
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.profiling.table import Labels


@pytest.fixture
def run(tmp_path):
    """Two processes whose correlation ids collide, a graph, and things left uncovered."""
    database = Database()
    database.call(10, 1, pid=71)
    database.kernel(900, 1, "child", duration=11, pid=71)
    database.call(20, 1)
    database.call(21, 1, "cuLaunchKernel")
    database.kernel(30, 1, "parent", duration=22, stream=9)
    database.call(40, 2, "cudaGraphLaunch_v10000")
    database.kernel(50, 2, "node2", duration=44, node=(1 << 32) + 2)
    database.kernel(60, 2, "node1", duration=33, node=(1 << 32) + 1)
    database.kernel(70, 99, "orphan")
    database.insert("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", 80, 90)
    database.range(0, None, "=epoch")
    database.range(35, 45, "step", registered=True)
    database.call(30, 50, "cuProfilerStart")
    return database.save(tmp_path / "run #1?.sqlite")


RUN = {
    "ids": [0, 1, 2, 3],
    "name": ["child()", "parent()", "node1()", "node2()"],
    "grid": [[2, 3, 1]] * 4,
    "block": [[128, 1, 1]] * 4,
    "duration_ns": [11, 22, 33, 44],
    "process": [1, 0, 0, 0],
    "device": [0] * 4,
    "stream": [7, 9, 7, 7],
    "mangled_name": ["_Zchild", "_Zparent", "_Znode1", "_Znode2"],
    "nvtx_ranges": ["", "=epoch", "=epoch\nstep", "=epoch\nstep"],
    "profiler_on": [False, False, True, True],
    "api_function": ["cudaLaunchKernel"] * 2 + ["cudaGraphLaunch"] * 2,
}


def test_order_is_by_call_and_then_by_node(run, saved):
    assert columns(read_profile(run)) == RUN
    assert columns(read_profile(saved(gzip.compress(run.read_bytes())))) == RUN


def test_the_description_says_what_is_not_covered(run):
    description = describe_profile(run)
    assert description["gpus"] == ["NVIDIA H100"]
    assert (description["nsys_version"], description["driver_version"]) == ("2025.3.2.0", "580")
    assert description["not_covered"] == [
        "1 launch of CUDA graphs that were not traced by node, with 0.000 ms or 4.5% of the GPU "
        "time; profile with --cuda-graph-trace=node",
        "1 kernel without a launch call, with 0.000 ms or 45.5% of the GPU time; profile the "
        "whole run, and choose a part of it with a region",
    ]
    assert "node7" not in str(description)


def edited(path, statements):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statements)
    return path


def test_an_old_export_lacks_columns_and_tables(run):
    table = read_profile(
        edited(
            run,
            """ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP COLUMN mangledName;
            ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP COLUMN graphNodeId;
            DROP TABLE NVTX_EVENTS; DROP TABLE TARGET_INFO_GPU; DROP TABLE META_DATA_EXPORT""",
        )
    )
    assert table.mangled_name is None
    assert table.duration_ns.tolist() == [11, 22, 44, 33]


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        ("DROP TABLE KERNEL", "--cuda-graph-trace=node"),
        ("DROP TABLE KERNEL; DROP TABLE GRAPH_TRACE", "no kernel launches"),
        ("DROP TABLE RUNTIME", "no kernel has a launch call"),
        ("DROP TABLE StringIds", "not a usable SQLite export of nsys: no such table"),
        ("UPDATE KERNEL SET end = 0 WHERE rowid = 2", "row 2 of .* ends before it starts"),
        ("UPDATE KERNEL SET gridX = NULL", "not a usable SQLite export"),
        ("UPDATE KERNEL SET gridX = 'wide'", "not a usable SQLite export"),
        ("DELETE FROM StringIds", "StringIds has no entry"),
    ],
)
def test_an_unusable_export(run, statements, cause):
    for table in ("KERNEL", "RUNTIME", "GRAPH_TRACE"):
        statements = statements.replace(table, f"CUPTI_ACTIVITY_KIND_{table}")
    with pytest.raises(WarpmillError, match=cause):
        read_profile(edited(run, statements))


def test_a_device_is_found_by_its_processs_own_number(run):
    edited(
        run,
        """INSERT INTO TARGET_INFO_GPU VALUES (2, 'NVIDIA L4');
        ALTER TABLE TARGET_INFO_GPU ADD clockRate; UPDATE TARGET_INFO_GPU SET clockRate = 10 + id;
        CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);
        INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (2, 0, 70), (1, 1, 70), (0, 0, 71), (1, 0, 9)""",
    )
    profile = read_database(run, run)
    assert profile.facts["gpus"] == ["NVIDIA H100", "NVIDIA L4"]
    assert profile.hertz == {(0, 0): 12, (1, 0): 10}


def test_a_cut_export(run, saved):
    with pytest.raises(WarpmillError, match="not a usable SQLite export"):
        read_profile(saved(run.read_bytes()[:5000]))


def test_which_threads_a_range_covers(tmp_path):
    database = Database()
    database.range(0, 100, "main")
    database.range(1, 100, "worker", tid=81)
    database.range(2, 100, "started", tid=81, kind=60)
    database.range(3, None, "a mark", kind=34)
    database.launch(10)
    database.launch(20, tid=81)
    database.launch(30, tid=82)
    database.launch(40, pid=71)
    database.launch(200)
    table = columns(read_profile(database.save(tmp_path / "a.sqlite")))
    assert table["nvtx_ranges"] == [
        "main\nstarted",
        "main\nworker\nstarted",
        "main\nstarted",
        "",
        "",
    ]


@given(
    st.lists(st.integers(0, 30), min_size=1, max_size=12),
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 15)), max_size=8),
)
def test_open_ranges_agree_with_the_definition(times, spans):
    ranges = [(start, start + length, 5, True, f"r{n}") for n, (start, length) in enumerate(spans)]
    found = regions.open_ranges(
        np.array(times), np.full(len(times), 5), np.array(ranges, dtype=regions.RANGE)
    )
    ranges.sort(key=lambda r: (r[0], -r[1]))
    for row, time in enumerate(times):
        assert found[row] == "\n".join(r[4] for r in ranges if r[0] <= time <= r[1])


def test_the_profiler_is_switched_for_each_process(tmp_path):
    database = Database()
    for time, function in [(15, "cudaProfilerStart_v4000"), (35, "cudaProfilerStop_v4000")]:
        database.call(time, time, function)
    database.call(45, 45, "cuProfilerStart", tid=81)
    for time, pid in [(10, 70), (20, 70), (30, 71), (40, 70), (50, 70)]:
        database.launch(time, pid=pid)
    table = read_profile(database.save(tmp_path / "a.sqlite"))
    assert table.profiler_on.tolist() == [False, True, False, False, True]


def test_the_written_csv(run, tmp_path, monkeypatch):
    monkeypatch.setattr(launch_csv, "_ROWS_AT_ONCE", 3)
    path = tmp_path / "launches.csv"
    write_launch_table(read_profile(run), path)
    assert columns(read_profile(path)) == RUN
    assert path.read_text().splitlines()[::4] == [
        "Launch (v1),Kernel Dur (ns),Process,DevId,Strm,GridXYZ,BlockXYZ,Profiler On,"
        "API Function,NVTX Ranges,Mangled Name,Kernel Name",
        "3,44,0,0,7,2 3 1,128 1 1,1,cudaGraphLaunch,'=epoch\\nstep,_Znode2,node2()",
    ]


def test_a_selection_with_unknown_streams_is_written_as_it_is(saved, tmp_path):
    table = read_profile(saved(exec_trace([exec_row(n, n) for n in range(5)])))
    table = table.select(np.array([1, 4]))
    write_launch_table(table, tmp_path / "part.csv")
    assert columns(read_profile(tmp_path / "part.csv")) == columns(table)


@given(st.text("=+-@'\"\\\n\r\t\0 ,;nx20é1", max_size=8))
def test_any_text_comes_back_and_none_is_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    path.write_text(exec_trace([exec_row(1, 1)]))
    table = replace(read_profile(path), nvtx_ranges=Labels((text,), np.zeros(1, np.int32)))
    write_launch_table(table, path)
    assert read_profile(path).nvtx_ranges[0] == text
    _, row = csv.reader(path.read_text(encoding="utf-8").splitlines())
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("(v1)", "(v2)", "format v2; this warpmill reads v1"), ("\n1,", "\n0,", "0 has two rows")],
)
def test_a_csv_that_warpmill_did_not_write(run, tmp_path, old, new, cause):
    path = tmp_path / "launches.csv"
    write_launch_table(read_profile(run), path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(WarpmillError, match=cause):
        read_profile(path)


def test_overlap_counts_once_and_gaps_not_at_all():
    assert busy_ns(np.array([200, 0, 10, 90]), np.array([5, 100, 20, 30])) == 120 + 5
