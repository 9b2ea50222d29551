import threading

import pytest

from warpmill._core.read_ahead import read_ahead


def test_items_keep_their_order_and_come_from_another_thread():
    items = list(read_ahead((number, threading.get_ident()) for number in range(100)))
    assert [number for number, _ in items] == list(range(100))
    assert threading.get_ident() not in {maker for _, maker in items}


def test_a_failure_arrives_after_the_items_before_it():
    items = read_ahead(1 // divisor for divisor in (1, 1, 0, 1))
    assert [next(items), next(items)] == [1, 1]
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_only_a_few_items_are_made_before_they_are_wanted():
    source = iter(range(100))
    items = read_ahead(source)
    next(items)
    items.close()
    assert next(source) == 3
