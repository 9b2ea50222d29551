"""The texts of the ranges are those of PyTorch 2.11."""

from contextlib import contextmanager
from itertools import count

import pytest

from profiling.exports import Database, columns
from warpmill import read_profile
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.profiling.twins import with_marks
from warpmill.study.apps.regions import select_region, without_paths

BACKWARD_THREAD = 71


class Program(Database):
    def __init__(self):
        super().__init__()
        self.clock, self.tid = count(1000, 100), None

    @contextmanager
    def within(self, text):
        start = next(self.clock)
        yield
        self.range(start, next(self.clock), text, tid=self.tid)

    def module(self, path):
        return self.within(f"warpmill module: {path}")

    def operator(self, name, seq=None, sizes="[]"):
        seq = "" if seq is None else f", seq = {seq}"
        rest = f"op_id = {next(self.clock)}, sizes = {sizes}, input_op_ids = [(7,0), (0,-1)]"
        return self.within(f"{name}{seq}, {rest}")

    def run(self, name, seq=None, sizes="[]", kernel="k"):
        with self.operator(name, seq, sizes):
            self.launch(next(self.clock), kernel, tid=self.tid)

    def evaluation(self, node):
        return self.within(f"autograd::engine::evaluate_function: {node}, op_id = 1")


def marks_of(table):
    plain = columns(table)
    return list(zip(plain["operator"], plain["module"], plain["phase"], strict=True))


@pytest.fixture
def training(tmp_path):
    program = Program()
    program.run("aten::normal_", 0)
    with program.within("step"):
        with program.module("Net"):
            with program.module("Net.fc"), program.operator("aten::linear", 0):
                with program.operator("aten::t", 0):
                    pass
                program.run("aten::addmm", 1, "[[10], [32, 128], [128, 10], [], []]")
            program.run("aten::mul", 2)
        program.run("aten::mse_loss", 3)
        program.tid = BACKWARD_THREAD
        for node, seq in [("Mse", 3), ("Mul", 2), ("Addmm", 1), ("T", 0), ("Accumulate", None)]:
            with program.evaluation(node):
                with program.operator(node, seq):
                    program.run("aten::mm")
                if node == "Mul":
                    program.run("aten::add")
        program.tid = None
        with program.operator("Optimizer.step#SGD.step"):
            program.run("aten::_foreach_add_")
    program.launch(next(program.clock))
    return read_profile(program.save(tmp_path / "marked.sqlite"))


def test_each_launch_has_its_operator_module_and_phase(training):
    assert marks_of(training) == [
        ("aten::normal_", "", ""),
        ("aten::addmm", "Net.fc", "forward"),
        ("aten::mul", "Net", "forward"),
        ("aten::mse_loss", "", "forward"),
        ("aten::mm", "", "backward"),
        ("aten::mm", "Net", "backward"),
        ("aten::add", "Net", "backward"),
        *[("aten::mm", "Net.fc", "backward")] * 3,
        ("aten::_foreach_add_", "", "optimizer"),
        ("", "", ""),
    ]
    assert columns(training)["shapes"][:3] == ["", "[[10], [32, 128], [128, 10]]", ""]


def test_marks_are_not_among_the_users_ranges(training):
    assert set(training.nvtx_ranges.strings) == {"", "step"}
    assert select_region(training, {"nvtx": "step"}).ids.tolist() == list(range(1, 11))


def test_marks_survive_the_launch_table(training, tmp_path):
    write_launch_table(training, tmp_path / "launches.csv")
    assert columns(read_profile(tmp_path / "launches.csv")) == columns(training)


def test_an_operator_holds_no_launch_of_another_thread(tmp_path):
    program = Program()
    with program.module("Net"), program.operator("aten::item"):
        program.launch(next(program.clock), tid=72)
    assert marks_of(read_profile(program.save(tmp_path / "db"))) == [("", "", "")]


def test_a_graphs_launches_have_the_marks_of_their_capture(tmp_path):
    program, table = Program(), "CUDA_GRAPH_NODE_EVENTS"
    program.connection.execute(
        f"CREATE TABLE {table} (start, globalTid, graphNodeId, originalGraphNodeId)"
    )
    with program.module("Net"), program.operator("aten::mm"):
        program.insert(table, next(program.clock), program.thread(70), 1 << 32, None)
    program.insert(table, next(program.clock), program.thread(70), 2 << 32, 1 << 32)
    with program.within("replay"):
        program.call(time := next(program.clock), 1, "cudaGraphLaunch_v10000")
        program.kernel(time + 50, 1, "k", node=2 << 32)
    launches = read_profile(program.save(tmp_path / "db"))
    assert marks_of(launches) == [("aten::mm", "Net", "forward")]
    assert launches.nvtx_ranges[0] == "replay"


def test_a_recording_has_no_folder_of_an_operator(tmp_path):
    program = Program()
    program.run("load /home/ada/data/batch.pt")
    table = without_paths(read_profile(program.save(tmp_path / "db")), {})
    assert "ada" not in table.operator[0]


def test_marks_go_to_the_same_launches_of_another_run(tmp_path):
    marked, plain = Program(), Database()
    for operator, kernel in zip("wxyz", "abac", strict=True):
        marked.run(operator, kernel=kernel)
    for time, kernel in enumerate("baacc", 1):
        plain.launch(time * 100, kernel, duration=10 * time)
    tables = [read_profile(each.save(tmp_path / str(id(each)))) for each in (plain, marked)]
    assert tables[0].operator is None
    table, share = with_marks(*tables)
    assert columns(table)["operator"] == ["x", "w", "y", "z", ""]
    assert table.duration_ns.tolist() == [10, 20, 30, 40, 50]
    assert share == 50 / 150


@pytest.mark.parametrize(
    ("kernels", "operators", "shapes"),
    [("aBcda", "vwxxy", "1 111"), ("abefga", "vwxxxy", "111111"), ("aea", "v y", "1 1")],
    ids=["another grid", "the autotuner chose otherwise", "one for several operators"],
)
def test_launches_that_differ_are_marked_by_their_place(tmp_path, kernels, operators, shapes):
    marked, plain = Program(), Database()
    for operator, kernel in zip("vwxxy", "abcda", strict=True):
        marked.run(operator, kernel=kernel, sizes="[[1]]")
    for time, kernel in enumerate(kernels, 1):
        plain.launch(time * 100, kernel.lower())
    tables = [read_profile(each.save(tmp_path / str(id(each)))) for each in (plain, marked)]
    tables[0].grid[[kernel.isupper() for kernel in kernels]] += 1
    found = columns(with_marks(*tables)[0])
    assert "".join(each or " " for each in found["operator"]) == operators
    assert "".join(each.strip("[]") or " " for each in found["shapes"]) == shapes
