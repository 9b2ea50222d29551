"""Each kind of CSV export."""

import csv
import lzma

import pytest

from profiling.exports import GEMM, as_csv, columns, exec_row, exec_trace
from warpmill._core.errors import WarpmillError
from warpmill.profiling import describe_profile, read_profile


def names(table):
    return columns(table)["name"]


def test_the_kernels_of_a_graph_launch_go_by_their_start(saved):
    graph = {"function": "cudaGraphLaunch_v10000"}
    rows = [
        exec_row(100, 1, "second", start=300, **graph),
        exec_row(110, 1, "third", start=150),
        exec_row(100, 1, "first", start=200, **graph),
    ]
    table = read_profile(saved(exec_trace(rows)))
    assert table.name.strings == ("first", "second", "third")
    assert table.name.codes.tolist() == [0, 1, 2]
    assert table.api_function[0] == "cudaGraphLaunch"


@pytest.mark.parametrize(("call", "unit"), [("1.23457E+11", "ns"), ("0.0412", "s")])
def test_calls_that_tie_by_rounding_keep_their_order(saved, call, unit):
    rows = [exec_row(9, 1, "first", function="cudaGraphLaunch"), exec_row(9, 1, "second")]
    text = exec_trace([[call, *row[1:]] for row in rows])
    table = read_profile(saved(text.replace("API Start (ns)", f"API Start ({unit})")))
    assert names(table) == ["first", "second"]


@pytest.mark.parametrize("spell", ["{:.5E}".format, lambda time: round(time, -6)])
def test_rounded_starts_are_refused_once_the_rows_are_sorted(saved, spell):
    times = [116_637_000_000 + 90_000 * launch for launch in range(40)]
    rows = [exec_row(time, 100 + 7 * at % 40, f"k{3 * at % 40}") for at, time in enumerate(times)]
    rows = [[spell(row[0]), *row[1:]] for row in rows]
    assert names(read_profile(saved(exec_trace(rows)))) == [row[-1] for row in rows]
    for column in (5, -1):  # the duration, and the name
        by_column = sorted(rows, key=lambda row: row[column])
        for edited in (by_column, sorted(by_column, key=lambda row: float(row[0]))):
            with pytest.raises(WarpmillError, match=r"rounded, as by a spreadsheet .* were sorted"):
                read_profile(saved(exec_trace(edited)))


def test_a_sorted_gpu_trace_needs_ids_that_tell_rounded_starts_apart(saved):
    launches = [("1.2E+11", 9, 0, 7, "b"), ("1.1E+11", 1, 0, 7, "a"), ("1.2E+11", 10, 0, 7, "c")]
    assert names(read_profile(saved(gpu_trace(*launches)))) == ["a", "b", "c"]
    with pytest.raises(WarpmillError, match="rounded, as by a spreadsheet"):
        read_profile(saved(gpu_trace(*launches, ("1.2E+11", 10, 0, 7, "of c's graph"))))


def gpu_trace(*launches, start="Start (ns)"):
    header = f"{start},Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Device,Strm,Name\n"
    rows = [
        [time, 40, call, 4, 2, 1, 32, 8, 1, f"Tesla V100 ({device})", stream, name]
        for time, call, device, stream, name in launches
    ]
    return header + "0,9,1,,,,,,,Tesla V100 (0),7,[CUDA memset]\n" + as_csv(rows)


def test_a_gpu_trace_is_put_in_call_order(saved):
    text = gpu_trace((0.5, 12, 1, 8, "b"), (0.7, 11, 0, 7, "a"), start="Start(sec)")
    assert columns(read_profile(saved(text))) == {
        "ids": [0, 1],
        "name": ["a", "b"],
        "grid": [[4, 2, 1]] * 2,
        "block": [[32, 8, 1]] * 2,
        "duration_ns": [40, 40],
        "process": [-1, -1],
        "device": [0, 1],
        "stream": [7, 8],
    }


@pytest.mark.parametrize("device", [0, 1])
def test_correlation_ids_of_two_processes_do_not_order_a_gpu_trace(saved, device):
    launches = (10, 5, 0, 7, "a"), (20, 6, 0, 7, "b"), (30, 5, device, 7, "c")
    assert names(read_profile(saved(gpu_trace(*launches)))) == ["a", "b", "c"]


def nvprof(pid, unit, *rows):
    return (
        f"=={pid}== Profiling application: ./app 1,2\n=={pid}== Profiling result:\n"
        '"Start","Duration","Grid X","Grid Y","Grid Z","Block X","Block Y","Block Z",'
        f'"Device","Stream","Name"\nms,{unit},,,,,,,,,\n'
        '0.1,,,,,,,,,,"[Unified Memory CPU page faults]"\n'
    ) + "".join(f'{a},{b},40,1,1,256,1,1,"GTX 950 (0)","{c}","{d}"\n' for a, b, c, d in rows)


def test_nvprof_has_a_table_and_units_for_each_process(saved):
    text = nvprof(92, "ms", (1.0, "0.003000", 7, "c(int, int) [5]"))
    text += nvprof(91, "us", (2.0, "2.016000", 14, "b() [225]"), (3.0, "1.500000", 13, "a() [218]"))
    table = columns(read_profile(saved(text)))
    assert table["name"] == ["a()", "b()", "c(int, int)"]
    assert table["duration_ns"] == [1500, 2016, 3000]
    assert table["process"] == [0, 0, 1]
    assert table["stream"] == [13, 14, 7]


NCU_LEAD = ["ID", "Process ID", "Kernel Name", "Stream", "Block Size", "Grid Size", "Device", "CC"]
NCU_LAUNCHES = [
    [0, 16, GEMM, 7, "(64, 1, 1)", "(4, 4, 1)", 0, "9.0"],
    [1, 15, "k", 8, "(32, 2, 1)", "(1024, 1, 1)", 1, "9.0"],
]
NCU_TABLE = {
    "ids": [0, 1],
    "name": [GEMM, "k"],
    "grid": [[4, 4, 1], [1024, 1, 1]],
    "block": [[64, 1, 1], [32, 2, 1]],
    "duration_ns": [56_060, 117_340],
    "process": [1, 0],
    "device": [0, 1],
    "stream": [7, 8],
}


def ncu_details(*metrics):
    rows = [[*NCU_LAUNCHES[launch], *metric] for launch, *metric in metrics]
    header = [*NCU_LEAD, "Metric Name", "Metric Unit", "Metric Value", "Rule Description"]
    return as_csv([header, *rows], quoting=csv.QUOTE_ALL)


def ncu_raw(unit, times):
    rows = [[*launch, time] for launch, time in zip(NCU_LAUNCHES, times, strict=True)]
    top = [[*NCU_LEAD, "gpu__time_duration.sum"], [""] * len(NCU_LEAD) + [unit]]
    return "[1.5, 2.5]\n==PROF== Disconnected\n" + as_csv(top + rows, quoting=csv.QUOTE_ALL)


@pytest.mark.parametrize(
    "text",
    [
        ncu_raw("ns", ["56,060", "117,340"]),
        ncu_raw("nsecond", ["56.060", "117.340"]),
        ncu_raw("usecond", ["56,06", "117,34"]),
        ncu_details(
            (0, "Elapsed Cycles", "cycle", "63,779"),
            (0, "Duration", "us", "56.06"),
            (0, "", "", "", "A rule, on\ntwo lines."),
            (1, "Duration", "ms", "0.11734"),
        ),
    ],
)
def test_both_pages_of_ncu(saved, text):
    assert columns(read_profile(saved(text))) == NCU_TABLE


def test_old_ncu_gives_shapes_as_metrics(saved):
    metrics = [
        ("Duration", "usecond", "2.50"),
        ("Grid Size", "", "1,024"),
        ("Block Size", "", "64"),
    ]
    header = ["ID", "Process ID", "Kernel Name", "Metric Name", "Metric Unit", "Metric Value"]
    table = read_profile(saved(as_csv([header, *([0, 5, "k", *metric] for metric in metrics)])))
    assert (table.grid.tolist(), table.block.tolist()) == ([[1024, 1, 1]], [[64, 1, 1]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ncu_details((0, "Cycles", "cycle", "5")), "add gpu__time_duration.sum"),
        (
            ncu_details((0, "Duration", "us", "5"), (1, "Cycles", "cycle", "5")),
            "line 3: ID is '1', a launch without the metric Duration",
        ),
        (ncu_raw("ns", ["5", "n/a"]), "line 6: gpu__time_duration.sum is 'n/a'"),
        (ncu_raw("ns", ["5", "6"]) * 2, "a repeated id"),
    ],
)
def test_ncu_without_one_time_for_each_launch(saved, text, cause):
    with pytest.raises(WarpmillError, match=cause):
        read_profile(saved(text))


@pytest.mark.parametrize(
    ("text", "instead"),
    [
        ("Time (%),Total Time (us),Instances,Name\n60.0,3.0,3,a\n40.0,2.0,1,b\n", "exec_trace"),
        ("PID,Count,KAvg (ns),Kernel Name\n1,4,1250.0,a\n", "cuda_kern_exec_trace"),
        (
            "Type,Time(%),Time,Calls,Name\n,%,us,,\nGPU activities,50.0,5.0,4,a\n"
            "GPU activities,50.0,5.0,1,[CUDA memcpy HtoD]\nAPI calls,100.0,9.0,2,cudaMalloc\n",
            "--print-gpu-trace",
        ),
        (
            "Kernel Name,Invocations,Metric Name,Metric Unit,Average\n"
            'a,4,sm__cycles.avg,cycle,9\na,4,gpu__time_duration.sum,nsecond,"1,250.00"\n',
            "--page raw",
        ),
    ],
)
def test_a_summary_is_described_but_not_read(saved, text, instead):
    description = describe_profile(saved(text))
    assert (description["launches"], description["total_ns"]) == (4, 5000)
    assert not description["can_be_sampled"]
    with pytest.raises(WarpmillError, match=f"a summary .*{instead}"):
        read_profile(saved(text))


def test_the_description_of_a_trace(saved):
    rows = [exec_row(1, 10, "a"), exec_row(2, 50, "b", pid=8), exec_row(3, 20, "a")]
    assert describe_profile(saved(exec_trace(rows))) == {
        "kind": "nsys cuda_kern_exec_trace",
        "launches": 3,
        "total_ns": 80,
        "kernel_names": 2,
        "can_be_sampled": True,
        "processes": 2,
        "devices": 1,
        "streams": None,
        "top_kernels": [
            {"name": "b", "launches": 1, "total_ns": 50},
            {"name": "a", "launches": 2, "total_ns": 30},
        ],
    }


@pytest.mark.parametrize("folder", ["public-profiles", "gpu-profiles"])
def test_totals_of_the_corpus(corpus, folder):
    with (corpus / folder / "expected.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    assert rows
    for row in rows:
        found = describe_profile(corpus / folder / row["file"])
        expected = int(row["kernel_launches"]), int(row["total_kernel_ns"])
        assert (found["launches"], found["total_ns"]) == expected, row["file"]


def test_three_exports_of_one_program_agree(corpus):
    files = "torch_mm.csv.xz", "torch_mm_gpu_trace.csv", "torch_mm_ncu.csv"
    by_call, by_start, ncu = (columns(read_profile(corpus / "gpu-profiles" / f)) for f in files)
    for column in ("name", "duration_ns", "grid", "block"):
        assert by_start[column] == by_call[column]
    assert (ncu["grid"], ncu["block"]) == (by_call["grid"], by_call["block"])


@pytest.mark.parametrize("name", ["graphs", "resnet50_train"])
def test_launch_ids_are_the_row_numbers_of_nsys(corpus, name):
    path = corpus / "gpu-profiles" / f"{name}.csv.xz"
    with lzma.open(path, "rt") as stream:
        durations = [int(row[5]) for row in csv.reader(stream) if row and row[0].isdigit()]
    assert read_profile(path).duration_ns.tolist() == durations
