import ast
import copy
import csv
import io
import json
import re
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from checkouts import JOB_LAUNCHING, copy_scripts, needs_accelsim_scripts, python
from studies import ScratchStudy
from warpmill._core.errors import WarpmillError
from warpmill.cli.get_stats import command
from warpmill.reporting.get_stats.statistics import read_statistics, usual_statistics

CYCLES, IPC = r"gpu_tot_sim_cycle\s*=\s*(.*)", r"gpu_ipc\s*=\s*(.*)"
L2_HITS = r"\s+L2_cache_stats_breakdown\[GLOBAL_ACC_R\]\[HIT\]\s*=\s*(.*)"
RUN = "lab.bfs@_n_4"
LAUNCHES = """\
Launch (v1),Kernel Dur (ns),Process,DevId,Strm,GridXYZ,BlockXYZ,Kernel Name
0,5,,,,1 1 1,32 1 1,"step<1, 2>"
1,5,,,,1 1 1,32 1 1,"sum"
2,5,,,,1 1 1,32 1 1,"step<1, 2>"
"""
STEP, SUM = "bfs/_n_4--step<1_ 2>", "bfs/_n_4--sum"


def write_results(study, workload, gpu, cycles, simulator=None, **others):
    """`cycles` is by launch. Each launch runs 600 instructions and hits 1 of 3 times in L2."""
    folder = f"results/{workload}/{gpu}"
    common = {"l2_read_sectors": 30, "dram_read_bytes": 64, "thread_instructions": 600, **others}
    rates = {"l2_hit_rate": 0.333333, "occupancy": 0.25}
    rows = [
        {"id": i, "status": "ok", "cycles": n, "ipc": 600 / n, **common, **rates}
        for i, n in cycles.items()
    ]
    lines = [",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)]
    study.write(f"{folder}/kernels.csv", "\n".join(lines))
    total = sum(cycles.values()) * 3 / len(cycles)
    totals = {"cycles": total, "ipc": 1800 / total, "launches": 3, **rates}
    totals |= {name: 3 * value for name, value in common.items()}
    study.write(
        f"{folder}/stats.csv", "metric,value\n" + "".join(f"{k},{v}\n" for k, v in totals.items())
    )
    study.write(f"{folder}/provenance.json", json.dumps({"simulator": simulator or {}}))
    study.write(f"results/{workload}/launches.csv", LAUNCHES)


@pytest.fixture
def study(tmp_path):
    study = ScratchStudy(tmp_path / "a study")
    study.write("config/config.yaml", "workloads: [lab]\ngpus: [QV100, QV100-SASS]")
    study.write(
        "apps/define-lab.yml", "lab: {exec_dir: ., data_dirs: ., execs: [bfs: [args: -n 4]]}"
    )
    write_results(study, RUN, "QV100", {0: 100, 1: 200, 2: 300})
    builds = {
        "accelsim_build": "accelsim-commit-1234567_modified_0",
        "gpgpusim_build": "gpgpu-sim_git-commit-abcdefa_modified_0",
    }
    own = {"L2_cache_stats_breakdown[GLOBAL_ACC_R][HIT]": 7, "my_stalls": 5}
    write_results(study, RUN, "QV100-SASS", {0: 1000, 1: 2000, 2: 4000}, builds, **own)
    return study


def export(study, *flags):
    done = CliRunner().invoke(command, ["-r", str(study.folder), *flags], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def tables(study, *flags):
    """{title: {row's label: its cells}}, the headings included."""
    blocks = export(study, *flags).stdout.strip().split("\n\n")
    parsed = [list(csv.reader(io.StringIO(block))) for block in blocks]
    return {rows[1][0]: {row[0]: row[1:] for row in rows[2:]} for rows in parsed}


def test_a_whole_run(study):
    found = tables(study)
    row = "bfs/_n_4--final_kernel"
    assert list(found)[:2] == ["Accel-Sim-build", "GPGPU-Sim-build"]
    assert found[CYCLES] == {"APPS": ["QV100", "QV100-SASS"], row: ["600", "7000"]}
    assert found[IPC][row] == ["3", "0.2571"]
    assert found[r"gpu_occupancy\s*=\s*(.*)%"][row] == ["25", "25"]
    assert found[r"total dram reads\s*=\s*(.*)"][row] == ["6", "6"]
    # Worked out from the rate, unless the simulator printed it.
    assert found[L2_HITS][row] == ["30", "21"]
    assert found[r"gpgpu_n_l1cache_bkconflict\s*=\s*(.*)"][row] == ["NA", "NA"]


def test_counts_add_up_over_a_kernels_launches_and_rates_are_the_last_ones(study):
    found = tables(study, "-k", "-C", "QV100")
    assert found[CYCLES] == {"APPS": ["QV100"], STEP: ["400"], SUM: ["200"]}
    assert found[IPC][STEP] == ["2"]
    assert found[r"gpu_tot_ipc\s*=\s*(.*)"] == {"APPS": ["QV100"], STEP: ["3"], SUM: ["4"]}


def test_launches_keep_their_order_as_columns(study):
    assert tables(study, "-k", "-K", "-R", "-A")[CYCLES] == {
        "CFG": [f"{STEP}--0", f"{SUM}--0", f"{STEP}--1", "AVG"],
        "QV100": ["100", "200", "300", "200.0"],
        "QV100-SASS": ["1000", "2000", "4000", "2333.3"],
    }


def test_a_sample_leaves_gaps_and_moves_no_launch(study):
    write_results(study, RUN, "QV100", {1: 200, 2: 300})
    by_launch = tables(study, "-K", "-R")
    assert by_launch[CYCLES]["QV100"] == ["NA", "200", "300"]
    assert by_launch[r"gpu_tot_ipc\s*=\s*(.*)"]["QV100"] == ["NA"] * 3
    assert tables(study, "-k", "-R")[CYCLES]["QV100"] == ["NA", "200"]
    assert tables(study, "-R")[CYCLES]["QV100"] == ["750"]
    assert "1 of 2 kernels are NA" in export(study, "-k").stderr


def test_missing_and_partial_results_are_gaps(study):
    study.edit(f"results/{RUN}/QV100/stats.csv", "launches,", "missing_time_share,0.2\nlaunches,")
    flags = ("-R", "-C", "QV100,H100", "-C", "QV100-SASS")
    assert list(tables(study, *flags)[CYCLES].values())[1:] == [["NA"], ["NA"], ["7000"]]
    assert tables(study, *flags, "-I")[CYCLES]["QV100"] == ["600"]
    warned = export(study, *flags).stderr
    assert "20.0% of the time has no result" in warned
    assert "H100/stats.csv is not there" in warned
    with pytest.raises(WarpmillError, match="run snakemake first"):
        export(study, "-C", "H100")
    with pytest.raises(WarpmillError, match="did you mean lab"):
        export(study, "-B", "labs")


def test_running_figures_are_not_summed(study):
    write_results(study, RUN, "QV100", {0: 1, 1: 1, 2: 1}, kernel_launch_uid=9, so_far=2.5)
    study.edit(f"results/{RUN}/QV100/stats.csv", "so_far,7.5\n", "")
    patterns = [r"kernel_launch_uid\s*=\s*(.*)", "so_far = (.*)"]
    study.write("mine.yml", json.dumps({"collect_aggregate": patterns}))
    found = tables(study, "-k", "-C", "QV100", "-s", str(study.folder / "mine.yml"))
    assert [found[each][STEP] for each in patterns] == [["2"], ["NA"]]


def test_a_users_patterns_find_their_counters(study):
    patterns = ["^my_stalls = (\\d{1,9})", "gpu_sim_cycle\\s*=\\s*(.*)", "absent = (.*)"]
    study.write("mine.yml", json.dumps({"collect_aggregate": patterns, "collect_abs": None}))
    found = tables(study, "-k", "-s", str(study.folder / "mine.yml"))
    assert [found[each][STEP] for each in patterns] == [["NA", "10"], ["400", "5000"], ["NA"] * 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("collect_agregate: [a]", "did you mean collect_aggregate"),
        ("collect_abs: ['(']", "'\\(' is not a regular expression"),
        ("collect_abs: a", "expected a list"),
        ("", "lists no statistic"),
    ],
)
def test_a_bad_list_of_statistics_is_named(study, text, cause):
    study.write("mine.yml", text)
    with pytest.raises(WarpmillError, match=rf"mine\.yml: .*{cause}"):
        read_statistics(study.folder / "mine.yml")


def test_an_apps_workloads_are_labelled_alike_and_equal_labels_are_refused(study):
    for workload in ("bfs", "bfs@_n_4"):
        write_results(study, workload, "QV100", {0: 1})
    assert list(tables(study, "-B", "bfs")[CYCLES])[1:] == ["bfs/NO_ARGS--final_kernel"]
    with pytest.raises(WarpmillError, match="would both be bfs/_n_4"):
        export(study, "-B", "lab,bfs@_n_4")


def their_function(script, name):
    """Without the rest of the script, which needs plotly and runs as it is imported."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse((JOB_LAUNCHING.parent / script).read_text())
    tree.body = [node for node in tree.body if getattr(node, "name", None) == name]
    names = {"csv": csv, "np": np, "copy": copy}
    exec(compile(tree, script, "exec"), names)
    return names[name]


@needs_accelsim_scripts
class TestWithAccelSimsScripts:
    def test_the_usual_statistics_have_their_titles(self):
        theirs = set(read_statistics(JOB_LAUNCHING / "stats/example_stats.yml"))
        assert set(usual_statistics()) <= theirs
        left_out = theirs - set(usual_statistics())
        assert all(re.match("gpgpu_si(mulation|licon)", each.pattern) for each in left_out)

    @pytest.mark.parametrize("flags", [(), ("-R",), ("-A",), ("-R", "-A")])
    def test_a_table_is_byte_for_byte_what_their_printer_writes(self, study, capsys, flags):
        kernels = [label.partition("--")[2] for label in (STEP, SUM)]
        cells = {"QV100": (400, 200), "QV100-SASS": (5000, 2000)}
        values = {
            f"{kernel}bfs/_n_4{gpu}{CYCLES}": cycles
            for gpu, row in cells.items()
            for kernel, cycles in zip(kernels, row, strict=True)
        }
        gpus = [*cells, "H100"]
        their_function("job_launching/common.py", "print_stat")(
            CYCLES, {"bfs/_n_4": kernels}, ["bfs/_n_4"], gpus, values, "-R" in flags, "-A" in flags
        )
        assert (
            "\n\n" + capsys.readouterr().out
            in export(study, "-k", "-C", ",".join(gpus), *flags).stdout
        )

    def test_the_correlator_keeps_a_samples_launches_in_place(self, study):
        write_results(study, RUN, "QV100", {1: 200, 2: 300})
        study.write("out.csv", export(study, "-R", "-k", "-K", "-C", "QV100").stdout)
        read = their_function("plotting/plot-correlation.py", "get_sim_csv_data")
        launches = read(study.folder / "out.csv", SimpleNamespace(log=str))["QV100"]["bfs/_n_4"]
        assert [launch.get(CYCLES) for launch in launches] == [None, 200, 300]
        assert launches[2]["Kernel"] == "step<1_ 2>--1"

    def test_the_bar_charts_get_the_totals(self, study):
        study.write("out.csv", export(study, "-R").stdout)
        read = their_function("plotting/plot-get-stats.py", "get_csv_data")
        _, by_gpu = read(study.folder / "out.csv")[CYCLES]
        assert {gpu: list(row) for gpu, row in by_gpu.items()} == {
            "QV100": [600],
            "QV100-SASS": [7000],
        }

    def test_merge_stats_joins_two_exports(self, study, tmp_path):
        for gpu in ("QV100", "QV100-SASS"):
            study.write(gpu, export(study, "-R", "-k", "-C", gpu).stdout)
        script = copy_scripts(tmp_path) / "plotting/merge-stats.py"
        merged = python(script, "-R", "-c", "QV100,QV100-SASS", cwd=study.folder)
        rows = "QV100,400,200\nQV100-SASS-accel-1234567-gpgpu-abcdefa,5000,2000\n"
        assert f"{CYCLES},\nCFG,{STEP},{SUM}\n{rows}" in merged
