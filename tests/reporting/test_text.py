import pytest

from warpmill._core.plurals import plural
from warpmill.reporting.text import interval, quantity


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (587_465_525_844, "bytes", "587 GB"),
        (999_600, "ns", "1 ms"),
        (-1500, "ns", "-1.5 µs"),
        (74_045, "launches", "74,045"),
        (891_324_730, "cycles", "891 million"),
        (0.07, "fraction", "7.0%"),
    ],
)
def test_a_quantity_has_a_unit_that_suits_it(value, unit, text):
    assert quantity(value, unit) == text


def test_an_interval_has_one_unit_and_ends_that_differ():
    assert interval(1.01e9, 0.96e9, 1.06e9, "bytes") == "0.96 to 1.06 GB"
    assert interval(5.97e9, 5.967e9, 5.973e9, "ns") == "5.967 to 5.973 s"
    assert interval(5, 5, 5) == interval(5, None, None) == ""


def test_a_noun_agrees_with_its_count():
    assert [plural(1), plural(1200), plural(0, "trace")] == [
        "1 launch",
        "1,200 launches",
        "0 traces",
    ]
