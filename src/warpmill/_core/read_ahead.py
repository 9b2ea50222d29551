"""Running the steps of a chain of generators side by side."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")

_DEPTH = 2


def read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The same items, made in another thread while the caller works on earlier ones.

    It gains only where the work is compiled or waits for the disk. Items must not be None.
    """
    source = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, source, None) for _ in range(_DEPTH))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, source, None))
            yield item
