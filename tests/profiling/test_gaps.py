"""GPU work that a profile lacks, and profiles that have none at all."""

import json

import pytest
from click.testing import CliRunner

from profiling.exports import Database, exec_row, exec_trace
from warpmill._core.errors import WarpmillError
from warpmill._core.processes import Command
from warpmill.cli import sample
from warpmill.profiling import describe_profile, nsys, read_profile
from warpmill.profiling.no_kernels import by_log

LAUNCH, BEGIN, END = "cudaLaunchKernel", "cudaStreamBeginCapture_v10000", "cudaStreamEndCapture"


def with_calls(*calls):
    """Each is a function, or that and more of `Database.call`."""
    database = Database()
    for time, call in enumerate(calls, 1):
        function, more = (call, {}) if isinstance(call, str) else call
        database.call(10 * time, time, function, **more)
    return database


@pytest.mark.parametrize(
    ("calls", "lost"),
    [
        ([LAUNCH, "cuLaunchKernelEx", "cudaGraphLaunch_v10000", "cudaLaunchKernelExC_ptsz"], 4),
        ([(LAUNCH, {"status": 9}), "cudaLaunchHostFunc_v10000", "cudaMalloc"], 0),
        ([LAUNCH, BEGIN, LAUNCH, (LAUNCH, {"tid": 81}), END, LAUNCH], 2),
        ([BEGIN, BEGIN, END, LAUNCH, (LAUNCH, {"pid": 71}), END], 1),
        ([LAUNCH, LAUNCH, END, LAUNCH], 1),  # the profile starts within a capture
        ([(BEGIN, {"status": 900}), LAUNCH], 1),
    ],
)
def test_launch_calls_without_a_kernel_are_counted(tmp_path, calls, lost):
    database = with_calls(*calls)
    database.launch(1000)
    gaps = describe_profile(database.save(tmp_path / "a.sqlite"))["not_covered"]
    expected = [f"{lost} launch calls without a kernel"] if lost else []
    assert [gap.partition(",")[0] for gap in gaps] == expected


def test_sample_says_how_much_its_plan_leaves_out(tmp_path):
    database = Database()
    database.kernel(0, 1, "early", duration=480_000)
    database.launch(500_000, duration=520_000)
    path = database.save(tmp_path / "a.sqlite")
    done = CliRunner().invoke(sample.command, [str(path), "--json"])
    (gap,) = json.loads(done.stdout)["not_covered"]
    assert gap.startswith("1 kernel without a launch call, with 0.480 ms or 48.0% of the GPU time")
    assert done.stderr == f"warpmill: warning: {path}: the profile does not cover {gap}\n"


def test_a_summary_in_the_file_shows_what_the_trace_dropped(saved, capsys):
    summary = "Processing [a] with [b]\nTotal Time (ns),Instances,Name\n400,3,k()\n"
    read_profile(saved(exec_trace([exec_row(1, 100)]) + summary))
    assert "2 kernels without a launch call, with 0.000 ms or 75.0%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        (["cudaMalloc", *[LAUNCH] * 3], "3 launch calls, and nsys recorded no kernel.*driver 580"),
        (
            [("cudaSetDevice", {"status": 101}), (LAUNCH, {"status": 209})],
            r"cudaLaunchKernel gave CUDA error 209 \(the program has no code for this GPU",
        ),
        ([("cudaMalloc_v3020", {"status": 35})], "cudaMalloc gave .* 35 .the driver is older"),
        ([BEGIN, LAUNCH, END], "captured a CUDA graph, and never launched it"),
        (["cudaMalloc", ("cudaEventQuery", {"status": 600})], "among the program's 2 CUDA calls"),
        ([], "no CUDA call: the program kept to the CPU, or its workers must be spawned"),
    ],
)
def test_the_export_says_why_it_has_no_kernels(tmp_path, calls, cause):
    with pytest.raises(WarpmillError, match=cause):
        read_profile(with_calls(*calls).save(tmp_path / "a.sqlite"))


def test_a_missing_driver_and_nsyss_own_complaint_are_passed_on(tmp_path):
    database = Database()
    database.connection.executescript(
        """UPDATE TARGET_INFO_SYSTEM_ENV SET value = '0';
        CREATE TABLE DIAGNOSTIC_EVENT (severity, text);
        INSERT INTO DIAGNOSTIC_EVENT VALUES (1, 'Profiling has started.'),
            (2, 'No NVTX events collected.'), (2, 'CUDA injection initialization failed.')"""
    )
    with pytest.raises(WarpmillError, match=r"no NVIDIA driver.*says: 'CUDA injection init"):
        read_profile(database.save(tmp_path / "a.sqlite"))


@pytest.mark.parametrize(
    ("visible", "printed", "evidence"),
    [
        ("", "done", """log says "CUDA_VISIBLE_DEVICES='' keeps the program from the GPU"$"""),
        ("0", "Using device: cpu", 'log says "Using device: cpu"$'),
        ("0", "done", "the program's output is in .*log$"),
    ],
)
def test_the_environment_and_the_log_are_quoted(
    stand_in_nsys, tmp_path, monkeypatch, visible, printed, evidence
):
    monkeypatch.setenv("DATABASE", str(Database().save(tmp_path / "database")))
    report, log = tmp_path / "a.nsys-rep", tmp_path / "log"
    command = Command(["echo", printed], environment={"CUDA_VISIBLE_DEVICES": visible})
    nsys.profile(stand_in_nsys, command, report, log, 60)
    with pytest.raises(WarpmillError, match=evidence), by_log(log):
        nsys.read_report(stand_in_nsys, report, tmp_path / "export.log", 60)
