import threading

import pytest

from warpmill._core.read_ahead import ReadAhead


@pytest.fixture
def pool():
    with ReadAhead(3) as pool:
        yield pool


def test_results_keep_their_order_and_come_from_other_threads(pool):
    results = list(pool.results(lambda number: (number, threading.get_ident()), range(100)))
    assert [number for number, _ in results] == list(range(100))
    assert threading.get_ident() not in {maker for _, maker in results}


def test_a_failure_arrives_after_the_results_before_it(pool):
    results = pool.results(lambda divisor: 1 // divisor, (1, 1, 0, 1))
    assert [next(results), next(results)] == [1, 1]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_only_a_few_items_are_taken_before_they_are_wanted(pool):
    source = iter(range(100))
    next(pool.results(abs, source))
    assert next(source) == 4
