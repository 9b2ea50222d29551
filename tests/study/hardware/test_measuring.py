"""The measuring stage, with stand-ins for the profilers. tests/gpu has the real ones."""

import csv
from pathlib import Path

import pytest

from profiling.exports import NSYS_STAND_IN, Database, script
from study.hardware.stand_ins import StandIn, launches_of
from study.hardware.tables import table_of
from warpmill import read_profile, sample
from warpmill._core import devices
from warpmill._core.errors import WarpmillError
from warpmill._core.files import write_json
from warpmill._core.invocations import Invocation
from warpmill.jobs.hardware import measure_hardware
from warpmill.models.config import Config, Tools
from warpmill.models.requests import HardwareRequest, Program
from warpmill.profiling import nvprof
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.study.config import load_config
from warpmill.study.hardware.metrics import ACTIVE, spelled_out

TABLE = table_of("a", "=b<x, y>", "a", "a", "=b<x, y>", grids=[1, 1, 2, 1, 1])
HARDWARE = Path("results/w/hardware.csv")


@pytest.fixture
def ncu(tmp_path):
    return StandIn(tmp_path / "bin", "ncu", launches_of(TABLE))


@pytest.fixture
def measure(tmp_path, monkeypatch):
    """The rows of hardware.csv under these settings, by launch id and metric."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(devices, "LOCKS", tmp_path)
    Path("build/files").mkdir(parents=True)
    write_json(Path("build/build.json"), {"data": {}})
    program = Program(invocation=Invocation(("true",)), environment={}, parts={})

    def run(table=TABLE, sampled=None, **settings):
        tools = Tools(**{name: str(tmp_path / "bin" / name) for name in ("ncu", "nsys", "nvprof")})
        config = Config(hardware={"metrics": "cycles", **settings}, tools=tools)
        write_launch_table(table, Path("launches.csv"))
        if sampled:
            write_json(Path("plan.json"), sample(table.select(sampled), "all").to_json())
        request = HardwareRequest(settings=config.hardware, region={})
        request = HardwareRequest.model_validate(request.model_dump())
        files = Path("build/build.json"), Path("launches.csv"), HARDWARE, Path("log")
        measure_hardware(request, program, *files, config.site, sampled and Path("plan.json"))
        with HARDWARE.open() as stream:
            return {(int(row["id"]), row["metric"]): row for row in csv.DictReader(stream)}

    return run


def means(rows, metric):
    return {launch: float(row["mean"]) for (launch, name), row in rows.items() if name == metric}


def test_only_the_sample_is_measured_on_the_chosen_device_with_mean_and_spread(measure, ncu):
    rows = measure(sampled=[1, 3], repeats=2, device=3)
    assert means(rows, ACTIVE) == {1: 1003, 3: 3002}
    figures = [rows[1, ACTIVE][key] for key in ("std", "min", "max", "repeats", "unit", "gpu")]
    assert figures == ["1.41421", "1002", "1004", "2", "cycle", "NVIDIA H100"]
    assert rows[1, ACTIVE]["kernel"] == "'=b<x, y>"
    assert [call[0] for call in ncu.calls] == ["3"] * 4
    for words in map(" ".join, ncu.calls):
        assert "--clock-control none" in words
        assert "--launch-count 1 " in words


def test_a_limit_keeps_the_first_launches(measure, ncu):
    rows = measure(limit=2, caches="warm")
    assert list(means(rows, ACTIVE)) == [0, 1]
    assert (rows[0, ACTIVE]["caches"], rows[0, ACTIVE]["std"]) == ("warm", "")
    assert "--cache-control none" in " ".join(ncu.calls[0][1:])


def test_launches_are_found_in_another_order_and_missed_ones_are_named(measure, ncu):
    launches = launches_of(TABLE)
    ncu.set(launches=[launches[at] for at in (1, 2, 4, 0, 3)])
    assert means(measure(), ACTIVE) == {0: 3001, 1: 1, 2: 1001, 3: 4001, 4: 2001}
    ncu.set(launches=launches[:2] + launches[3:])
    with pytest.raises(WarpmillError, match=r"launch 2, a with grid \(2, 1, 1\).* did not occur"):
        measure()


def test_a_metric_that_the_gpu_lacks_is_named_and_skipped(measure, ncu, capsys):
    ncu.set(lacks=["x__gone"])
    rows = measure(metrics="x__gone.sum, x__absent.sum, x__there, x__there.odd")
    own = {metric for _, metric in rows if metric.startswith("x__")}
    assert own == {"x__there.avg", "x__there.max", "x__there.sum"}
    said = capsys.readouterr().err
    assert "for this GPU: x__gone.sum, x__there.odd\n" in said
    assert "for this GPU: x__absent.sum\n" in said
    assert "x__gone" not in " ".join(map(str, ncu.calls[0]))


def test_a_counter_with_another_name_on_this_chip_is_stored_under_the_usual_one(
    measure, ncu, capsys
):
    ncu.set(lacks=["dram__sectors_read", "dram__bytes_read"])
    rows = measure(metrics="dram__sectors_read.sum, dram__sectors_write.sum, dram__bytes_read")
    assert means(rows, "dram__sectors_read.sum") == {n: 1000 * n + 1 for n in range(5)}
    assert (0, "dram__bytes_read.avg") in rows
    assert "dram__sectors_op_read.sum,dram__sectors_write.sum," in " ".join(ncu.calls[0][1:])
    assert "skipped" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "scene", "cause"),
    [
        ("ncu", {"says": "==ERROR== ERR_NVGPUCTRPERM - no"}, "RestrictProfilingToAdminUsers=0"),
        ("ncu", {"says": "==ERROR== LaunchFailed", "status": 0}, "ncu failed: LaunchFailed"),
        ("ncu", {"says": "==PROF== Connected", "status": 9}, "failed with status 9"),
        ("ncu", {"seconds": 30}, "passed hardware.time_limit of 0.5 s"),
        ("nvprof", {"says": "==7== Warning: ERR_NVGPUCTRPERM", "status": 0}, "CAP_SYS_ADMIN"),
        ("nvprof", {"says": "======== Error: internal error."}, "nvprof failed: internal error"),
        ("nvprof", {"says": "No kernels were profiled.", "status": 0}, "saw no kernel launches"),
    ],
)
def test_a_profilers_failure_fails_the_job(measure, tmp_path, name, scene, cause):
    profiler = StandIn(tmp_path / "bin", name, [])
    profiler.set(**scene)
    limit = 0.5 if "seconds" in scene else 60
    with pytest.raises(WarpmillError, match=cause):
        measure(profiler=name, time_limit=limit)
    assert not HARDWARE.exists()


def test_nvprof_times_launches_and_counts_in_separate_runs(measure, tmp_path, capsys):
    profiler = StandIn(tmp_path / "bin", "nvprof", launches_of(TABLE))
    profiler.set(lacks=["gone"])
    rows = measure(sampled=[2, 3], profiler="nvprof", metrics="ipc,gone")
    assert means(rows, "duration") == {2: 2001, 3: 3001}
    assert means(rows, "ipc") == means(rows, "elapsed_cycles_sm") == {2: 2002, 3: 3002}
    assert rows[2, "ipc"]["gpu"] == "Tesla V100"
    assert "for this GPU: gone\n" in capsys.readouterr().err


def test_cycles_by_nsys_are_time_at_the_gpus_clock(measure, tmp_path, monkeypatch):
    database = Database()
    database.connection.execute("ALTER TABLE TARGET_INFO_GPU ADD clockRate DEFAULT 1500000000")
    database.launch(1, duration=100)
    database.launch(2, duration=300)
    monkeypatch.setenv("DATABASE", str(database.save(tmp_path / "run.sqlite")))
    script(tmp_path / "bin/nsys", NSYS_STAND_IN)
    rows = measure(read_profile(tmp_path / "run.sqlite"), profiler="NSYS")
    assert (means(rows, "duration"), means(rows, "cycles")) == ({0: 100, 1: 300}, {0: 150, 1: 450})


def test_nvprofs_public_traces(corpus):
    folder = corpus / "public-profiles"
    old = nvprof.read_times(folder / "nvprof-trace-17col-gtx950.csv", "t")
    assert (old.gpus, old.values["t"].tolist()) == (["GeForce GTX 950"], [2016, 1696])
    new = nvprof.read_times(folder / (name := "nvprof-trace-unified-memory-cfd.csv"), "t")
    assert new.gpus == ["TITAN Xp"]
    with (folder / "expected.csv").open() as stream:
        expected = next(row for row in csv.reader(stream) if row[0] == name)
    assert {str(len(new.launches)), f"{new.values['t'].sum():.0f}"} <= set(expected)


def test_nvprofs_counts_have_units_levels_and_a_table_for_each_process(tmp_path):
    table = '"Device","Context","Stream","Kernel","hits","use","other"\n,,,,%,,\n'
    (tmp_path / "counts.csv").write_text(
        f'==91== Profiling result:\n{table}"K80 (0)","1","7","_Za",12.5,"Low (2)","<OVERFLOW>"\n'
        "==92== Profiling result:\nNo events/metrics were profiled.\n"
        f'==90== Profiling result:\n{table}"K80 (0)","1","7","_Za",1e+02,"Max (10)","N/A"\n'
    )
    counted = nvprof.read_counts(tmp_path / "counts.csv")
    assert {k: v.tolist() for k, v in counted.values.items()} == {
        "hits": [12.5, 100],
        "use": [2, 10],
    }
    assert (counted.units["hits"], counted.launches.process.tolist()) == ("%", [1, 0])


def test_sets_and_names_combine():
    own = spelled_out("ncu", ["Full", "my__own.sum", "correlation"])
    assert len(own) == len(set(own))
    assert {ACTIVE, "my__own.sum", "idc__requests.sum", "dram__sectors_read.sum"} <= set(own)


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"repeat": 2}, "did you mean repeats"),
        ({"repeats": "0"}, "repeats: 0 is less than"),
        ({"metrics": ["a;rm"]}, "'a;rm' is not a name"),
        ({"device": "0,1"}, "device: "),
        ({"profiler": "nsys", "metrics": "full"}, "nsys cannot honour metrics"),
        ({"profiler": "nvprof", "caches": "cold"}, "nvprof cannot honour caches"),
        ({"events": "all"}, "ncu cannot honour events"),
    ],
)
def test_bad_settings_are_refused(section, cause):
    with pytest.raises(WarpmillError, match=cause):
        load_config(Path(), {"hardware": section}, alone=True)
