"""`warpmill kernel-sample`, the faults of the script that it stands in for included."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from profiling.exports import Database, exec_row, exec_trace
from warpmill._core.errors import WarpmillError
from warpmill.cli.kernel_sample import command

INFO = Path("nsys_sampled_kernels_info.txt")
SUMMARY = "Total Time (ns),Instances,Name\n{},{},k\n"


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def profiled(*launches):
    """Save launches, each a duration, a name and perhaps more of `exec_row`, as nsys.csv."""
    rows = [
        exec_row(100 * number, duration, name, **dict(*more))
        for number, (duration, name, *more) in enumerate(launches)
    ]
    Path("nsys.csv").write_text("Processing [a,b.sqlite] with [c]...\n" + exec_trace(rows))


def clusters(path=INFO):
    """Read the file as MacSim's tracer does."""
    found = []
    for line in path.read_text().splitlines()[2:]:
        size, count, *numbers = map(int, line.split())
        assert len(numbers) == count > 0
        found.append((size, numbers))
    return sorted(found)


def figures(output):
    return [
        float(re.search(f"{label}: (.*)", output)[1]) for label in ("kernels", "run", "Speedup")
    ]


def test_no_launch_is_lost_and_equal_ones_need_one_draw():
    profiled(*[(1000, "g<int>()")] * 50, *[(9000, "g<int>()")] * 50, *[(1000, "g0<int>()")] * 7)
    output = run("--print_samples")
    assert [size for size, _ in clusters()] == [7, 50, 50]
    assert figures(output) == [107, 3, pytest.approx(507_000 / 11_000, abs=1e-3)]
    assert str(sorted(numbers[0] for _, numbers in clusters())) in output


def test_kernels_that_differ_are_each_run_once():
    profiled((5, "void <unnamed>::a(int)"), (5, "void <unnamed>::b(int)"), (5, "g<float>"))
    assert figures(run()) == [3, 3, 1]


def test_the_settings_count_and_the_seed_repeats():
    profiled(*[(1000 + n, "k") for n in range(400)])
    drawn = {}
    for options in ["", "--seed 1", "--seed 2", "--min_n 35", "--threshold 25", "--error 3.3"]:
        run(*options.split())
        [(_, drawn[options])] = clusters()
    assert drawn[""] == drawn["--seed 1"] != drawn["--seed 2"]
    assert [len(numbers) for numbers in drawn.values()][2:] == [30, 35, 25, 33]


def test_help_and_extremes():
    assert "in percent" in run("--help")
    profiled((1000, "k"), (2000, "k"))
    assert figures(run("--threshold", 1)) == [2, 2, 1]
    profiled((0, "k"), (0, "k"))
    assert figures(run())[0] == 2


def test_an_old_summary_is_not_believed():
    profiled(*[(1000, "k")] * 4)
    Path("nsys_summary.csv").write_text(SUMMARY.format(20_000, 4))
    output = run()
    assert "nsys_summary.csv has 4 launches in 20000 ns" in output
    assert figures(output) == [4, 1, 4]


def test_cooperative_launches_are_not_counted():
    profiled((5, "a"), (90, "b", {"function": "cudaLaunchCooperativeKernel"}), (5, "c"))
    assert "2 of 3 launches and 10 of 100 ns" in run()
    assert clusters() == [(1, [0]), (1, [1])]


def test_numbers_count_within_a_process():
    profiled((5, "a"), (5, "b", {"pid": 8}), (5, "c"), (5, "d", {"pid": 8}))
    with pytest.raises(WarpmillError, match=r"2 processes .* --process \(0 to 1"):
        run()
    with pytest.raises(WarpmillError, match="from process 2"):
        run("--process", 2)
    assert not INFO.exists()
    run("--process", 1)
    assert clusters() == [(1, [0]), (1, [1])]


def test_graphs_are_refused():
    profiled((5, "a"), (5, "a", {"function": "cudaGraphLaunch_v10000"}))
    with pytest.raises(WarpmillError, match="1 of 2 launches came from CUDA graphs"):
        run()


@pytest.fixture
def program(stand_in_nsys, monkeypatch):
    """A program that notes each run, and an nsys that finds two launches in it."""
    database = Database()
    database.launch(10, "a")
    database.launch(20, "b")
    Path("trace").write_text(exec_trace([exec_row(10, 100, "a()"), exec_row(20, 100, "b()")]))
    Path("summary").write_text(SUMMARY.format(200, 2))
    monkeypatch.setenv("DATABASE", str(database.save(Path("database").absolute())))
    monkeypatch.setenv("cuda_kern_exec_trace", str(Path("trace").absolute()))
    monkeypatch.setenv("cuda_gpu_kern_gb_sum", str(Path("summary").absolute()))
    monkeypatch.setenv("PATH", str(stand_in_nsys.parent), prepend=os.pathsep)
    code = "import os; open('runs', 'a').write(os.environ['CUDA_VISIBLE_DEVICES'])"
    return ["--cmd", shlex.join([sys.executable, "-c", code]), "--device_id", 3]


def test_files_are_reused_unless_overwritten(program):
    options = [*program, "--name", "my run.1"]
    assert "warning" not in run(*options)
    Path("my run.1.csv").unlink()
    run(*options)
    assert Path("runs").read_text() == "3"
    assert clusters(Path("my run.1_sampled_kernels_info.txt")) == [(1, [0]), (1, [1])]
    Path("my run.1.csv").write_text("stale")
    run(*options, "--overwrite")
    assert Path("runs").read_text() == "33"
    assert Path("my run.1.csv").read_text() == Path("trace").read_text()
    assert Path("my run.1_summary.csv").exists()


def test_failures_leave_no_sample(program):
    with pytest.raises(WarpmillError, match="--cmd is needed to make nsys"):
        run()
    with pytest.raises(WarpmillError, match="failed with status 1"):
        run("--cmd", "false")
    with pytest.raises(WarpmillError, match="needs an NVBit release"):
        run(*program, "--trace_generate")
    assert not Path("runs").exists()
    Path("trace").write_text("SKIPPED: report.sqlite does not contain CUDA kernel data.\n")
    with pytest.raises(WarpmillError, match="no kernel launches"):
        run(*program)
    assert not INFO.exists()
    assert not Path("nsys.csv").exists()


def test_the_tracer_gets_the_sample_and_mangled_names(program, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "warpmill.tracing.standalone.trace_into", lambda *given: calls.append(given) or []
    )
    options = [*program, "--trace_generate", "--trace_path", "my traces", "--nvbit", "bin"]
    run(*options)
    [(folder, traced, table, ids, nvbit)] = calls
    assert (folder, nvbit, ids) == (Path("my traces"), Path("bin"), [0, 1])
    assert table.mangled_name.strings == ("_Za", "_Zb")
    assert traced.environment == {"CUDA_VISIBLE_DEVICES": "3"}
    profiled((7, "of another run"))
    with pytest.raises(WarpmillError, match="is not the export of"):
        run(*options)
