"""Choosing and matching launches, with stand-ins that number them as each tracer does."""

import lzma
import re
import struct
from contextlib import nullcontext

import numpy as np
import pytest

from tracing.external.scenes import Scene, launch, make_toolkit, make_tracer, table_of
from warpmill._core.errors import WarpmillError
from warpmill._core.processes import Command, TimeLimitError, run
from warpmill.models.config import Tools
from warpmill.tracing.external import capture, find_tracer
from warpmill.tracing.external.capture import Capture

KINDS = ("limits", "range", "macsim")
EX, COOPERATIVE, GRAPH = "cudaLaunchKernelExC", "cudaLaunchCooperativeKernel", "cudaGraphLaunch"
PLAIN = [launch("scale"), launch("sum"), launch("scale"), launch("scale", blocks=3), launch("sum")]
MIXED = [launch("gemm", EX), launch("scale", GRAPH), launch("sum", COOPERATIVE), *PLAIN]


class Bench:
    def __init__(self, folder):
        self.folder, self.scene = folder, Scene(folder)
        self.spool, self.output = folder / "a spool; $x", folder / "an output; $x"

    def use(self, kind, words=""):
        place = str(make_tracer(self.folder / "a tool", kind, words))
        tools = Tools(accelsim_tracer=place, macsim_tracer=place)
        self.tracer = find_tracer("macsim" if kind == "macsim" else "accelsim", tools)

    def trace(self, kind, profiled, ids, words="", run=None, seconds=30, table=None, **faults):
        self.use(kind, words)
        self.scene.set(run or profiled, **faults)
        runs = Capture(
            self.tracer,
            lambda: nullcontext(Command(self.scene.command, self.folder)),
            self.spool,
            self.output,
            self.folder / "log",
            seconds,
            str(make_toolkit(self.folder / "cuda")),
        )
        return runs.trace(table or table_of(profiled), ids)

    def kept(self):
        """For each id in the spool, the launch whose addresses its trace has."""
        return {int(folder.name): self._mark(folder) - 1 for folder in self.spool.iterdir()}

    def process(self, launch):
        return self.tracer.postprocess(self.spool / str(launch), self.folder / "log", 30)

    @staticmethod
    def _mark(folder):
        if (warp := folder / "kernel/bin_trace_0.raw").exists():
            return struct.unpack_from("<Q", warp.read_bytes(), 48)[0] >> 20
        text = lzma.decompress(next(folder.glob("*.trace.xz")).read_bytes()).decode()
        return int(re.search(r" 4 1 (0x\w+)", text)[1], 16) >> 20


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_launches_after_skipped_calls_are_found_in_one_run(bench, kind):
    outcome = bench.trace(kind, MIXED, [5, 7])
    assert bench.kept() == {5: 5, 7: 7}
    assert (outcome.runs, outcome.missing, outcome.first_difference) == (1, {}, None)
    assert outcome.unseen == {"limits": [0, 1, 2], "range": [1], "macsim": [1, 2]}[kind]
    assert bench.scene.traced() == ([5, 6, 7] if kind == "limits" else [5, 7])
    assert not bench.output.exists()


@pytest.mark.parametrize("kind", KINDS)
def test_a_launch_that_the_tracer_cannot_see_is_named_with_its_call(bench, kind):
    outcome = bench.trace(kind, MIXED, [1])
    assert outcome.missing[1].endswith("tracer does not see launches by cudaGraphLaunch")
    # An empty selection would have traced everything.
    assert bench.scene.traced() == []


@pytest.mark.parametrize("kind", ["limits", "macsim"])
def test_a_tracer_that_was_taught_more_calls_gets_a_second_run(bench, kind):
    launches = [launch("sum", COOPERATIVE), *PLAIN]
    outcome = bench.trace(kind, launches, [0, 3, 5], "taught")
    assert bench.kept() == {0: 0, 3: 3, 5: 5}
    assert (outcome.runs, outcome.unseen) == (2, [])


def test_a_launch_captured_into_a_graph_takes_a_number_but_is_no_launch(bench):
    run = [
        launch("scale", "captured", mark=99),
        *({**e, "mark": n} for n, e in enumerate(PLAIN, 1)),
    ]
    outcome = bench.trace("range", PLAIN, [0, 2], run=run)
    assert (bench.kept(), outcome.first_difference) == ({0: 0, 2: 2}, None)


@pytest.mark.parametrize("kind", KINDS)
def test_another_order_is_matched_by_signature_and_reported(bench, kind):
    run = [{**PLAIN[place], "mark": place + 1} for place in (1, 0, 3, 2, 4)]
    outcome = bench.trace(kind, PLAIN, [0, 3], run=run)
    assert bench.kept() == {0: 0, 3: 3}
    assert outcome.first_difference.startswith("launch 0 of the profile is")


@pytest.mark.parametrize("kind", KINDS)
def test_another_grid_is_not_taken_for_the_profiled_launch(bench, kind):
    outcome = bench.trace(
        kind, PLAIN, [1, 3], run=[*PLAIN[:3], launch("scale", blocks=4), PLAIN[4]]
    )
    assert bench.kept() == {1: 1}
    assert re.search(r"no such launch: launch 3 .*\(3, 1, 1\).*\(4, 1, 1\)", outcome.missing[3])


def test_one_interval_does_not_span_long_work(bench):
    launches = [launch("scale"), launch("sum"), launch("scale"), launch("gemm", ns=10**6), *PLAIN]
    outcome = bench.trace("limits", launches, [0, 2, 5])
    assert (outcome.runs, bench.scene.traced()) == (2, [0, 1, 2, 5])
    assert bench.kept() == {0: 0, 2: 2, 5: 5}


@pytest.mark.parametrize(
    ("fault", "cause"), [("crash_at", "killed by signal 6"), ("hang_at", "time limit of 2 s")]
)
def test_a_failure_keeps_finished_launches_and_names_the_last(bench, fault, cause):
    outcome = bench.trace("range", PLAIN, range(5), seconds=2, **{fault: 4})
    assert bench.kept() == {0: 0, 1: 1, 2: 2}
    assert re.search(rf"{cause}.* after launching _Z5scale.*\(3, 1, 1\)", outcome.missing[3])
    assert list(bench.output.glob("run-1/traces/stats*"))


def test_macsim_keeps_nothing_from_a_run_that_dies_before_its_lists(bench):
    outcome = bench.trace("macsim", PLAIN, [0], crash_at=3)
    assert re.search("no list of warps.* as the program was killed", outcome.missing[0])


def test_a_crash_after_macsims_lists_are_written_loses_nothing(bench):
    assert bench.trace("macsim", PLAIN, [0, 4], crash_at="exit").missing == {}
    assert bench.kept() == {0: 0, 4: 4}


@pytest.mark.parametrize("kind", KINDS)
def test_a_tracer_that_never_loads_is_blamed(bench, kind):
    assert "saw no kernel launch" in bench.trace(kind, PLAIN, [0], not_loaded=True).missing[0]


def test_a_header_of_uninitialised_memory_is_refused_at_once(bench):
    missing = bench.trace("limits", PLAIN, [0], binary_version=329122848).missing
    assert re.search("impossible header .*binary version = 329122848.*CUDA 13", missing[0])


def test_a_long_run_is_not_left_to_write_such_headers(bench, monkeypatch):
    monkeypatch.setattr(capture, "_PROGRESS_SECONDS", 0)
    with pytest.raises(WarpmillError, match="impossible header"):
        bench.trace("limits", PLAIN, [0], binary_version=0, hang_at=3)


def test_spin_loops_are_looked_for_first_when_the_tracer_is_to_handle_them(bench, monkeypatch):
    monkeypatch.setenv("SPINLOCK_HANDLING_MODE", "2")
    with pytest.raises(WarpmillError, match=r"is set, which needs .*spinlock_tool\.so"):
        bench.trace("range", MIXED, [0, 3])
    (bench.folder / "others/spinlock_tool").mkdir(parents=True)
    (bench.folder / "others/spinlock_tool/spinlock_tool.so").write_text("SPINLOCK_PHASE")
    assert bench.trace("range", MIXED, [0, 3]).missing == {}
    assert (bench.folder / "log").read_text().count("at @_Z5scaleIfEvPT_,gemm_kernel\n") == 2


def test_traces_that_cannot_fit_the_disk_are_not_begun(bench):
    with pytest.raises(WarpmillError, match="tracing 1 launch should take about"):
        bench.trace("macsim", [launch("scale", blocks=10**6, ns=10**12)], [0])


@pytest.mark.parametrize("column", ["process", "device"])
def test_several_processes_or_gpus_are_refused_before_the_run(bench, column):
    with pytest.raises(WarpmillError, match=r"in 2 (processes|GPUs)"):
        bench.trace("range", PLAIN, [0], table=table_of(PLAIN, **{column: np.arange(5) % 2}))
    assert not (bench.folder / "log").exists()


@pytest.mark.parametrize("kind", KINDS)
def test_post_processing_counts_instructions(bench, kind):
    bench.trace(kind, PLAIN, [3])
    processed = bench.process(3)
    assert processed.warp_instructions == 6 * 3
    assert processed.facts["thread_instructions"] == 6 * (32 + 16 + 32)
    assert sorted(processed.facts["opcodes"].values()) == [6, 6, 6]


@pytest.mark.parametrize(
    ("kind", "words", "number", "complaint"),
    [
        ("range", "", 1, "cut short"),
        ("limits", "plain", 1, "has 11 instructions, and the tracer counted 12"),
        ("macsim", "", 0, "has 192 bytes, and trace_info.txt lists 4 records"),
    ],
)
def test_a_cut_trace_does_not_pass(bench, kind, words, number, complaint):
    with pytest.raises(WarpmillError, match=complaint):
        if missing := bench.trace(kind, PLAIN, [0], words, cut=number).missing:
            raise WarpmillError(missing[0])
        bench.process(0)


def test_a_block_that_the_post_processor_loses_is_noticed(bench, monkeypatch):
    bench.trace("range", PLAIN, [3])
    monkeypatch.setenv("LOSE_A_BLOCK", "1")
    with pytest.raises(WarpmillError, match="2 of 3 thread blocks and 12 of 18 instructions"):
        bench.process(3)


@pytest.mark.parametrize(
    ("name", "file", "complaint"),
    [
        ("accelsim", "tracer_tool.so", "reads neither DYNAMIC_KERNEL_RANGE nor"),
        ("macsim", "main.so", "reads no SAMPLED_KERNEL_INFO"),
    ],
)
def test_another_library_is_refused(tmp_path, name, file, complaint):
    tools = Tools(accelsim_tracer=str(tmp_path), macsim_tracer=str(tmp_path))
    with pytest.raises(WarpmillError, match=f"tools.{name}_tracer: there is no .*{file}; build"):
        find_tracer(name, tools)
    (make_tracer(tmp_path, "range") / file).write_text("something else")
    with pytest.raises(WarpmillError, match=complaint):
        find_tracer(name, tools)


def test_a_post_processors_child_is_not_awaited_for_ever(tmp_path):
    with pytest.raises(TimeLimitError):
        run(Command(["sh", "-c", "sleep 60 &"]), "it", tmp_path / "log", 0.3, with_children=True)
