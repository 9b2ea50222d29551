"""Matching and error handling, with a script that writes a journal in the tracer's place."""

import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from warpmill._core.errors import WarpmillError
from warpmill._core.processes import Command
from warpmill.profiling.table import Labels, LaunchTable
from warpmill.tracing import injection, watchdog
from warpmill.tracing.build import build_tracer, check_api
from warpmill.tracing.capture import capture, report_gap
from warpmill.tracing.cuts import choose_cut
from warpmill.tracing.injection import in_place
from warpmill.tracing.matching import Profile
from warpmill.tracing.spool import Spool, expected_peak_bytes
from warpmill.tracing.traced_run import Tracer

# Arguments: for each process its kernels' names, then what to do at the end. A capital letter is
# the same kernel with a larger grid. NVBit cannot instrument "n", "w" spins and "q" blocks;
# "f" fails when it is only remembered.
STAND_IN = r"""
import itertools, os, pathlib, struct, sys, time
orders = [line.split() for line in open(os.environ["WARPMILL_TRACE_PLAN"])]
varying = {order[-1] for order in orders if order[0] == "vary"}
wanted = {(order[-1], int(order[1])) for order in orders if order[0] == "trace"}
logged = {order[-1] for order in orders if order[0] == "remember"}
print("run", "started")
for pid, names in enumerate(sys.argv[1:-1]):
    folder = pathlib.Path(os.environ["WARPMILL_TRACE_FOLDER"], str(98 + pid))
    folder.mkdir()
    known = list(dict.fromkeys(names))
    rows = (f"{1 + n.isupper()}\t1\t1\t32\t1\t1\t{n.lower()}\n" for n in known)
    (folder / "signatures").write_text("".join(rows))
    (folder / "code-0").touch()
    (folder / "touches-0").mkdir()
    counted = [n.lower() if n.lower() in varying else n for n in names]
    for at, name in enumerate(counted):
        number = known.index(names[at]) + 1
        if (name, counted[:at].count(name)) in wanted:
            for turn in itertools.count() if name in "nwq" else ():
                polls = turn * (name == "w")
                status = struct.pack("5q", 1 if name == "n" else 2, number, polls, 0, polls)
                (folder / "status").write_bytes(status)
                time.sleep(0.1) if name != "n" else sys.exit(1)
            (launch := folder / f"launch-{at}").mkdir()
            if (name, at) != ("e", 0):
                (launch / "draft").write_bytes(struct.pack("qq", 2 << 37, 0))
                (launch / "draft").rename(launch / "0.raw")
            (launch / "patterns").write_text(f"{pid} {at}")
            state = "started" if name == "h" else "finished"
            fields = [state, at, number, 8, 0, 90, 0, 0, 1, 1, 1, 0, 0, 0, 0, 0]
            print(*fields, sep="\t", file=(folder / "events").open("a"), flush=True)
        elif name == "f" and name in logged:
            (folder / "events").open("ab", 0).write(b"forgotten\t%d\t%d\tCUDA\n" % (at, number))
            sys.exit(1)
        (folder / "launches").open("ab", 0).write(struct.pack("I", number))
exec(sys.argv[-1])
"""


def table_of(*processes, duration_ns=1000):
    names = "".join(processes)
    strings = tuple(sorted(set(names)))
    labels = Labels(strings, np.array([strings.index(name) for name in names], np.int32))
    ones = np.ones(len(names), np.int64)
    process = np.repeat(range(len(processes)), [len(each) for each in processes])
    grid, block = np.outer(ones, [1, 1, 1]), np.outer(ones, [32, 1, 1])
    ids = np.arange(len(names))
    return LaunchTable(ids, labels, grid, block, duration_ns * ones, process, ones, ones, labels)


@pytest.fixture
def trace(tmp_path, monkeypatch):
    monkeypatch.setattr(injection, "find_cuda_program", lambda name, cuda: tmp_path / name)
    (tmp_path / "tracer.so").touch()

    def run(table, ids, *processes, then="", time_limit=60):
        spool = Spool(tmp_path / "spool")
        command = Command([sys.executable, "-c", STAND_IN, *processes, then])
        tracer = Tracer(tmp_path / "tracer.so", 100, time_limit)
        outcome = capture(tracer, in_place(command), table, ids, spool, tmp_path / "log")
        return outcome, {
            i: (spool.launch_folder(i) / "patterns").read_text() for i in ids if i in spool
        }

    return run


def test_occurrences_count_within_a_process():
    profile = Profile(table_of("abaa", "ba"))
    assert [profile.identify(i).occurrence for i in range(6)] == [0, 0, 1, 2, 0, 0]


def test_another_order_is_matched_by_signature_and_occurrence(trace):
    outcome, found = trace(table_of("abab"), [1, 2], "bxbaa")
    assert found == {1: "0 0", 2: "0 4"}
    assert outcome.first_difference.startswith("launch 0 of the profile is a with grid (1, 1, 1)")


def test_processes_are_paired_by_their_launches_before_their_ids(trace):
    outcome, found = trace(table_of("aab", "ac"), [0, 3], "ac", "aab")
    assert found == {0: "1 0", 3: "0 0"}
    assert outcome.first_difference is None


def test_a_gap_names_the_first_difference(trace):
    outcome, found = trace(table_of("abca"), [0, 2], "abxa")
    assert list(found) == [0]
    assert outcome.absent == {2}
    assert "launch 2 of the profile is c with" in outcome.missing[2]
    assert "the traced run had x with" in outcome.missing[2]


def test_a_gap_fails_the_stage_unless_it_is_tolerated(tmp_path, capsys):
    log = tmp_path / "log"
    report_gap({}, 0, log)
    with pytest.raises(WarpmillError, match=r"50\.00% .* Launch 1: lost; see .*log$") as raised:
        report_gap({1: "lost"}, 0.5, log)
    report_gap({1: "lost"}, 0.5, log, tolerated=True)
    assert capsys.readouterr().err == f"warpmill: {raised.value}\n"


def test_a_run_that_ends_early_is_a_difference(trace):
    outcome, _ = trace(table_of("aab"), [2], "aa")
    assert outcome.missing[2].endswith("where the traced run had ended")


def test_lacking_launches_are_replaced_by_their_like(trace):
    table = table_of("baaaaa", duration_ns=np.array([1000, 5000, 1000, 1000, 1000, 9000]))
    outcome, found = trace(table, [0, 3, 4, 5], "baa")
    assert found == {0: "0 0", 3: "0 2", 4: "0 2"}
    assert outcome.missing.keys() == outcome.absent == {5}
    assert "lacked 2 of the planned launches" in outcome.caveats[0]


def test_a_kernel_with_other_grids_is_matched_by_name(trace):
    outcome, found = trace(table_of("abab"), [1, 2], "AbAb")
    assert found == {1: "0 1", 2: "0 2"}
    assert "the grids of 1 of the kernels change" in outcome.caveats[0]


def test_a_run_that_had_to_compile_is_repeated_once(trace, tmp_path, monkeypatch):
    (tmp_path / "cache").mkdir()
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    compiling = "pathlib.Path(os.environ['TRITON_CACHE_DIR'], str(os.getpid())).touch()"
    assert trace(table_of("a"), [0], "a", then=compiling)[1] == {0: "0 0"}
    assert (tmp_path / "log").read_text().count("run started") == 2


def test_a_process_that_the_profile_lacks_is_found_unless_it_only_shares_the_work(trace):
    lacking = trace(table_of("a"), [0], "a", "bb")[0].unprofiled
    assert lacking.endswith("lacks 1 of the processes that launch kernels, with about 2 launches")
    assert trace(table_of("aaa"), [0], "aa", "a")[0].unprofiled is None


@pytest.mark.parametrize(
    ("name", "cause"), [("n", "NVBit cannot instrument it"), ("w", "it waits"), ("q", "it waits")]
)
def test_a_kernel_that_ends_or_stalls_the_run_costs_that_kernel_alone(
    trace, tmp_path, monkeypatch, name, cause
):
    monkeypatch.setattr(watchdog, "SPIN_SECONDS" if name == "w" else "SILENT_SECONDS", -1)
    names = f"a{name}b{name}"
    outcome, found = trace(table_of(names), [0, 1, 2, 3], names)
    assert list(found) == [0, 2]
    assert outcome.untraceable == {1, 3}
    assert outcome.missing[3].startswith(f"{name} ran untraced: {cause}")
    assert (tmp_path / "log").read_text().count("run started") == 2


def test_a_kernel_that_fails_only_when_it_is_remembered_costs_no_trace(trace):
    outcome, found = trace(table_of("faf"), [1, 2], "faf")
    assert list(found) == [1, 2]
    assert not outcome.missing


def test_a_kernel_is_not_excused_if_the_program_fails_without_it_too(trace):
    outcome, _ = trace(table_of("an"), [0, 1], "an", then="sys.exit(3)")
    assert 1 in outcome.missing
    assert not outcome.untraceable


def test_a_launch_without_records_is_replaced_by_its_like(trace):
    outcome, found = trace(table_of("eae"), [0, 1], "eae")
    assert (found, outcome.missing) == ({0: "0 2", 1: "0 1"}, {})


def test_a_launch_without_records_or_a_like_costs_only_itself(trace):
    outcome, found = trace(table_of("ea"), [0, 1], "ea")
    assert list(found) == [1]
    assert outcome.missing[0].startswith("NVBit recorded nothing in e with")
    assert outcome.absent == {0}


def test_a_crash_keeps_what_had_finished(trace):
    outcome, found = trace(table_of("abc"), [0, 2], "ab", then="os.abort()")
    assert list(found) == [0]
    assert "killed by signal 6" in outcome.missing[2]
    assert "after launching b with" in outcome.missing[2]


def test_the_time_limit_names_the_kernel_being_traced(trace):
    outcome, found = trace(table_of("ah"), [0, 1], "ah", then="time.sleep(60)", time_limit=3)
    assert list(found) == [0]
    assert "time limit of 3 s (last output: run started) while tracing h with" in outcome.missing[1]


def test_a_program_that_yields_no_trace_gets_the_likely_causes(trace):
    outcome, _ = trace(table_of("a"), [0])
    assert "CUDA_INJECTION64_PATH" in outcome.missing[0]


def test_the_program_runs_to_its_end_so_that_its_outputs_are_whole(trace, tmp_path):
    _, found = trace(table_of("ab"), [0], "a", then="time.sleep(0.5); print('went' + ' on')")
    assert list(found) == [0]
    assert "went on" in (tmp_path / "log").read_text()


def test_a_trace_that_would_not_fit_is_refused_before_the_program_starts(trace, tmp_path):
    with pytest.raises(WarpmillError, match=r"should take about .* GB, and .* is free"):
        trace(table_of("a", duration_ns=10**18), [0], "a")
    assert not (tmp_path / "log").exists()


def test_a_launch_that_was_set_aside_for_a_while_does_not_swell_the_estimate():
    usual = expected_peak_bytes(table_of("aaab"), [1], 100)
    interrupted = table_of("aaab", duration_ns=np.array([1000, 2_500_000, 1000, 10**9]))
    assert 0 < usual <= expected_peak_bytes(interrupted, [1], 100) <= 2 * usual


@given(st.integers(1, 10**8), st.integers(1, 10**6))
def test_a_cut_stays_within_the_limit_and_reaches_the_end_of_the_grid(blocks, limit):
    cut = choose_cut(blocks, limit)
    assert (cut is None) == (blocks <= limit)
    if cut:
        assert 0 < cut.run <= min(cut.period, 0xFFFF)
        assert 0.45 * limit <= sum(length for _, length in cut.runs(blocks)) <= limit
        assert 31 * cut.period >= blocks


def test_a_folder_that_is_not_nvbit_or_too_old_a_one_is_named(tmp_path):
    with pytest.raises(WarpmillError, match="not an unpacked NVBit release"):
        build_tracer(tmp_path, None, tmp_path / "tracer.so", tmp_path / "log")
    (tmp_path / "nvbit.h").write_text('#define NVBIT_VERSION "1.5.5"')
    (tmp_path / "libnvbit.a").touch()
    with pytest.raises(WarpmillError, match=r"NVBit 1\.5\.5 .* use release 1\.7\.7\.1"):
        build_tracer(tmp_path, None, tmp_path / "tracer.so", tmp_path / "log")


def test_nvbit_1_8_is_refused_by_name(tmp_path):
    calls = "nvbit_at_graph_node_launch nvbit_get_func_config nvbit_dump_cubin"
    (tmp_path / "nvbit.h").write_text(f'#define NVBIT_VERSION "1.8"\n{calls}')
    (tmp_path / "instr_types.h").write_text("enum class OperandType { UREG, TMA_PARAM_HANDLE };")
    with pytest.raises(WarpmillError, match=r"NVBit 1\.8 .* tensor copies.* use release 1\.7"):
        check_api(tmp_path)


def test_equal_code_is_disassembled_once(tmp_path, monkeypatch):
    (tool := tmp_path / "tool").write_text('#!/bin/sh\necho >> "$0.calls"; echo "$2"; cat "$3"\n')
    tool.chmod(0o700)
    monkeypatch.setattr(injection, "find_cuda_program", lambda name, cuda: tool)
    with injection.under_tool(in_place(Command([])), tool, None) as run, run() as command:
        loading = command.environment

        def disassemble(generation, code):
            (tmp_path / "code").write_text(code)
            arguments = [loading["NVDISASM"], "-b", generation, tmp_path / "code"]
            return subprocess.check_output(arguments, env=loading, text=True).split()

        asked = [["SM90", "x"], ["SM90", "y"], ["SM80", "x"], ["SM90", "x"]]
        assert [disassemble(*each) for each in asked] == asked
        assert Path(loading["NVDISASM"]).with_name("nvdisasm.calls").read_text() == "\n" * 3


def test_each_run_asks_for_the_program_anew(tmp_path, monkeypatch):
    (tool := tmp_path / "tool").touch()
    monkeypatch.setattr(injection, "find_cuda_program", lambda name, cuda: tool)
    copies = (nullcontext(Command(["app"], tmp_path / name)) for name in "ab")
    with injection.under_tool(copies.__next__, tool, None) as run, run() as one, run() as other:
        assert (one.folder.name, other.folder.name) == ("a", "b")
        assert one.environment == other.environment
