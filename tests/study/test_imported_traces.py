import pytest

from profiling.exports import exec_row, exec_trace
from warpmill import read_profile
from warpmill._core.errors import WarpmillError
from warpmill.study.imported_traces import in_profile_order

HEADER = "-kernel name = {}\n-grid dim = (2,3,1)\n-block dim = (128,1,1)\n-shmem = 0\n-nregs = 8\n"
BRIEF, LENGTHY = "_Z5briefv", "_Z7lengthyv"
FOUR, EIGHT = (f"_Z1kILi{size}ELb1EEvPKf" for size in (4, 8))


@pytest.fixture
def order(tmp_path):
    """The number of the trace that each profiled name gets."""

    def pair(profiled, traced, planned=(0,)):
        (tmp_path / "profile.csv").write_text(
            exec_trace([exec_row(at, 5, name) for at, name in enumerate(profiled)])
        )
        files = [tmp_path / f"{number}.traceg" for number in range(len(traced))]
        for path, name in zip(files, traced, strict=True):
            path.write_text(HEADER.format(name) + "-binary version = 70\n" if name else "")
        table = read_profile(tmp_path / "profile.csv")
        return [int(path.stem) for path in in_profile_order(table, files, planned)]

    return pair


def test_launches_of_one_shape_are_paired_by_name_and_occurrence(order):
    assert order(["brief()", "brief()", "lengthy()"], [LENGTHY, BRIEF, BRIEF]) == [1, 2, 0]
    assert order([BRIEF, LENGTHY], [LENGTHY, BRIEF]) == [1, 0]


def test_instances_of_a_template_are_told_apart_where_the_profile_does(order):
    spelled = [f"void k<(int){size}, (bool)1>(const float *)" for size in (4, 8)]
    assert order(spelled, [EIGHT, FOUR]) == [1, 0]
    assert order(["k", "k"], [EIGHT, FOUR]) == [0, 1]


def test_only_planned_traces_are_opened_while_the_order_holds(order):
    assert order(["brief()", "lengthy()"], [BRIEF, None]) == [0, 1]


def test_a_trace_that_the_profile_lacks_is_refused_with_both_names(order):
    with pytest.raises(WarpmillError, match=r"0\.traceg is of lengthy\(\).*launch 0 is brief\(\)"):
        order(["brief()"], [LENGTHY])
