"""Working on the next items in other threads, and keeping their order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class ReadAhead(ThreadPoolExecutor):
    """Threads gain only where the work is compiled or waits for the disk."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.threads = threads

    def results(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Like `map`, but in bounded memory: each thread is only one item ahead of the caller."""
        coming: deque[Future[Result]] = deque()
        for item in items:
            coming.append(self.submit(work, item))
            if len(coming) > self.threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
