import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from study.hardware.tables import table_of
from warpmill.study.hardware.launches import filters_for


def test_a_filter_names_kernels_and_their_invocations():
    table = table_of("a.1", "b", "a.1", "b", "c", "a.1", "c")
    first, second = filters_for(table, np.array([2, 3, 4]), spare=0)
    assert first.options()[-1] == r"::regex:^(a\.1|b)$:^(2)$"
    assert second.options()[-1] == "::regex:^(c)$:^(1)$"
    (both,) = filters_for(table, np.array([2, 3, 4]), spare=3)
    assert both.rows.tolist() == [0, 1, 2, 3, 4, 6]
    assert [each.options() for each in filters_for(table, table.ids, spare=0)] == [[]]


def test_a_kernel_of_several_processes_is_passed_whole():
    table = table_of("a", "a", "b", "a", "b", process=[0, 1, 1, 0, 1])
    own, shared = filters_for(table, np.array([1, 4]), spare=0)
    assert (own.options()[-1], own.rows.tolist()) == ("::regex:^(b)$:^(2)$", [4])
    assert (shared.options()[-1], shared.rows.tolist()) == ("::regex:^(a)$:", [0, 1, 3])


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.booleans()), min_size=1), st.integers(0, 4))
def test_filters_pass_the_sample_and_no_more_than_the_spare_launches(launches, spare):
    names, is_wanted = zip(*launches, ("a", True), strict=True)
    wanted = set(np.flatnonzero(is_wanted).tolist())
    filters = filters_for(table_of(*names), np.flatnonzero(is_wanted), spare)
    passed = [set(each.rows.tolist()) for each in filters]
    assert set.union(*passed) >= wanted
    assert all(len(rows - wanted) <= spare for rows in passed)


def test_no_filter_outgrows_what_linux_allows_an_argument():
    table = table_of(*["a"] * 60_000)
    filters = filters_for(table, table.ids[::2], spare=0)
    assert sum(len(each.rows) for each in filters) == 30_000
    assert max(len(each.options()[-1]) for each in filters) < 128 << 10
