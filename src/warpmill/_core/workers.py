"""Spreading a job's work over the cores that it was given."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from typing import Any, TypeVar

from warpmill._core.errors import WarpmillError

Item = TypeVar("Item")
Result = TypeVar("Result")

_work: Callable[[Any], Any]  # in a worker


def on_cores(
    work: Callable[[Item], Result], items: Sequence[Item], cores: int
) -> Iterator[tuple[Item, Result]]:
    """A free core takes the next item. Results come in the order in which they are ready.

    Workers are forked, so they start with all that this process has loaded.
    """
    if cores <= 1:
        yield from ((item, work(item)) for item in items)
        return
    pool = ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _begin, (work,))
    try:
        item_of = {pool.submit(_do, item): item for item in items}
        for future in as_completed(item_of):
            yield item_of[future], future.result()
    except BrokenExecutor:
        raise WarpmillError("a worker was killed, perhaps for lack of memory; run again") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _do(item: Any) -> Any:
    return _work(item)


def _end_with_parent() -> None:
    """A worker whose job was killed would otherwise wait for more work for ever."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
