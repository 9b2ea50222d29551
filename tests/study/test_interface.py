"""`warpmill.load_gpu`, `warpmill.simulate` and `warpmill.read_results`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import warpmill
from timing.handmade import USE, load, make_trace, stream_in
from warpmill.sources import PROJECT
from warpmill.traces import open_trace

HEADINGS = "workload,gpu,simulator,metric,value,ci_low,ci_high,unit\n"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def write_stats(workload, gpu, cycles):
    rows = (f"cycles,{cycles},9,11,cycles", "l1_hit_rate,,,,fraction")
    text = "".join(f"{workload},{gpu},builtin,{row}\n" for row in rows)
    write(f"results/{workload}/{gpu}/stats.csv", HEADINGS + text)


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def stream(block, warp):
        return [*(stream_in(128 * (32 * block + line)) for line in range(32)), USE]

    with Path("kernel-1.wmt").open("wb") as target:
        make_trace(stream, blocks=1024).copy_to(target)


def test_the_example_of_the_manual(capsys):
    write_stats("heat", "SM90_H100", 12345)
    (example,) = re.findall(r"```python\n(.*?)```", (PROJECT / "docs/python.md").read_text(), re.S)
    exec(example, {})
    half_l2, half_dram, *table = map(str.split, capsys.readouterr().out.splitlines())
    assert half_l2[:2] == ["SM90_H100-L2_HALF", "25600"]
    assert 0.5 < float(half_dram[2]) < 0.9
    assert table[-1] == ["heat", "12345.0"]


@pytest.mark.parametrize("name", ["QV100", "H100-HISTORY"])
def test_a_path_or_an_open_trace_gives_what_the_command_prints(cli, name):
    (printed,) = json.loads(cli("simulate", "kernel-1.wmt", "--gpu", name, "--json").stdout)
    assert warpmill.simulate("kernel-1.wmt", name) == printed
    with open_trace("kernel-1.wmt") as trace:
        assert [warpmill.simulate(trace, warpmill.load_gpu(name)) for _ in "12"] == [printed] * 2


def test_a_gpu_comes_from_the_study_and_starts_cold(tmp_path):
    write("other/config/gpus/FEW.yaml", "kind: overlay\nparameters: {sms: 3}")
    write("other/config/config.yaml", "cache_start: warm")
    gpu = warpmill.load_gpu("H100-FEW", tmp_path / "other")
    assert (gpu.parameters.sms, gpu.cache_start) == (3, "cold")
    assert warpmill.simulate("kernel-1.wmt", "H100-FEW", "other")["gpu"] == "H100-FEW"


def test_a_launch_that_does_not_fit_has_a_status_and_no_metrics():
    result = warpmill.simulate(make_trace([load(0)], shared_bytes=1 << 17), "QV100")
    assert (result["status"], result["cycles"]) == ("unsupported", None)
    assert "131072 bytes" in result["message"]


def test_names_stay_text_and_a_stages_rows_are_not_counted_twice():
    write_stats("007", "NA", 10)
    write_stats("1e3", "NA", 20)
    write("results/007/NA/stages/run/stats.csv", Path("results/007/NA/stats.csv").read_text())
    results = warpmill.read_results()
    assert results.workload.tolist() == ["007", "007", "1e3", "1e3"]
    assert set(results.gpu) == {"NA"}
    assert results.value.fillna(-1).tolist() == [10, -1, 20, -1]


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n", HEADINGS + "w,g,builtin,cycles,many,,,cycles"])
def test_a_damaged_table_is_named(text):
    write("results/w/g/stats.csv", text)
    with pytest.raises(warpmill.WarpmillError, match=r"^results/w/g/stats.csv[:,] .*\Z"):
        warpmill.read_results()


@pytest.mark.parametrize(
    ("function", "arguments", "complaint"),
    [
        ("load_gpu", ["H100-L2_HLAF"], "did you mean L2_HALF"),
        ("load_gpu", ["H100", "absent"], "absent: a study is a folder"),
        ("simulate", ["absent.wmt", "H100"], "absent.wmt: No such file"),
        ("simulate", [None, "H100"], "a trace is a path or an open trace"),
        ("simulate", ["kernel-1.wmt", 100], "a GPU's name is text"),
        ("simulate", ["kernel-1.wmt", "H100-SEQUENCE"], "runs each trace alone"),
        ("read_results", [], "there is no such file"),
    ],
)
def test_bad_input_is_named(function, arguments, complaint):
    with pytest.raises(warpmill.WarpmillError, match=complaint):
        getattr(warpmill, function)(*arguments)


def test_a_closed_trace_is_named():
    with open_trace("kernel-1.wmt") as trace:
        pass
    with pytest.raises(warpmill.WarpmillError, match=r"kernel-1.wmt: .*closed"):
        warpmill.simulate(trace, "H100")


def test_importing_the_package_loads_no_library():
    script = "import sys, warpmill; sys.exit(bool({'pydantic', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
