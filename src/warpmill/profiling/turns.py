"""An order in which to replay processes that wait for each other."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence


def in_turns(
    processes: Sequence[int],
    distances: Sequence[Sequence[int]],
    peers: Mapping[int, Collection[int]],
) -> Iterator[int]:
    """The rows, each process's in order. One that waits for a collective follows all its peers.

    A row waits for those that lie its `distances` before it.
    """
    queues: dict[int, deque[int]] = {}
    for row, process in enumerate(processes):
        queues.setdefault(process, deque()).append(row)
    is_done = [False] * len(processes)

    def is_ready(row: int) -> bool:
        return all(is_done[peer] for back in distances[row] for peer in peers.get(row - back, ()))

    while left := [queue for queue in queues.values() if queue]:
        # All are stuck where a short send ended before its receiver came, as NCCL allows.
        queue = min(left, key=lambda each: (not is_ready(each[0]), each[0]))
        while True:
            is_done[row := queue.popleft()] = True
            yield row
            if not (queue and is_ready(queue[0])):
                break
