"""What NCCL's kernels were asked to do, and which of them meet across ranks.

The launch table's column `collective` has a kernel's calls as text, such as
`all_reduce size=4096 ranks=8 group=0`. Those of a kernel that serves several are joined by `; `.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill.profiling.table import UNKNOWN, Labels, LaunchTable

SEND, RECEIVE = "send", "recv"
# One whose name holds another's comes before it.
KINDS = (
    *("all_reduce", "reduce_scatter", "all_gather", "all_to_all", "send_recv"),
    *("broadcast", "reduce", "gather", "scatter", SEND, RECEIVE, "generic"),
)

_KERNEL = re.compile(r"(?:void )?(nccl\w*Kernel\w*)")
_NUMBER = r"=(\d{1,18})"
_CALL = re.compile(
    rf"({'|'.join(KINDS)})(?: size{_NUMBER} ranks=([1-9]\d{{0,8}}) group{_NUMBER})?"
    rf"(?: rank{_NUMBER})?(?: peer{_NUMBER})?"
)


class Call(NamedTuple):
    """A kernel's name tells only the kind."""

    kind: str
    size: int = UNKNOWN  # in bytes, as nccl-tests counts them: the larger of input and output
    ranks: int = UNKNOWN
    group: int = UNKNOWN  # the communicator, numbered from 0
    # In the group; only for a send or a receive.
    rank: int = UNKNOWN
    peer: int = UNKNOWN

    @property
    def is_pairwise(self) -> bool:
        return self.kind in (SEND, RECEIVE)

    def __str__(self) -> str:
        numbers = zip(self._fields[1:], self[1:], strict=True)
        return " ".join([self.kind, *(f"{name}={n}" for name, n in numbers if n != UNKNOWN)])


# For a launch and a call's place in it: the launches, one on each rank, that take part.
Meetings = dict[tuple[int, int], tuple[int, ...]]


def kind_in(name: str) -> str:
    """In a name of NCCL's or PyTorch's, such as ncclAllGather or _allgather_base."""
    letters = name.replace("_", "").lower()
    return next((kind for kind in KINDS if kind.replace("_", "") in letters), KINDS[-1])


def label_of(calls: Iterable[Call]) -> str:
    return "; ".join(map(str, calls))


@cache
def calls_in(label: str) -> tuple[Call, ...]:
    found = [_CALL.fullmatch(text) for text in label.split("; ")]
    if None in found:
        raise WarpmillError(f"the launch table's column Collective holds {label[:80]!r}")
    parts = (each.groups(UNKNOWN) for each in found if each)
    return tuple(Call(str(kind), *map(int, numbers)) for kind, *numbers in parts)


def by_name(names: Labels) -> Labels | None:
    """The column as far as the kernels' names tell it. None if none is NCCL's."""
    kinds = tuple(kind_in(x[1]) if (x := _KERNEL.match(name)) else "" for name in names.strings)
    return Labels(kinds, names.codes) if any(kinds) else None


def calls_of(table: LaunchTable) -> Iterator[tuple[int, tuple[Call, ...]]]:
    """Each row that is NCCL's, with its calls."""
    if labels := table.collective:
        for row in np.flatnonzero(table.is_collective).tolist():
            yield row, calls_in(labels[row])


def find_meetings(table: LaunchTable) -> Meetings:
    """Ranks make a group's calls in the same order, so the nth of one meets the nth of another.

    Where they made unequally many, as in a profile of part of a run, nothing tells which meet.
    """
    made: dict[Hashable, dict[Hashable, list[tuple[int, int]]]] = defaultdict(dict)
    for row, calls in calls_of(table):
        rank = table.process[row], table.device[row]
        for place, call in enumerate(calls):
            made[_channel(call) or rank].setdefault(rank, []).append((int(table.ids[row]), place))
    meetings: Meetings = {}
    for channel, by_rank in made.items():
        # Without its calls, a kernel of sends and receives has a known peer only among two.
        can_meet = len(by_rank) == 2 if channel == ("send_recv", UNKNOWN) else len(by_rank) > 1
        if can_meet and len(set(map(len, by_rank.values()))) == 1:
            for members in zip(*by_rank.values(), strict=True):
                meetings |= dict.fromkeys(members, tuple(launch for launch, _ in members))
    return meetings


def _channel(call: Call) -> Hashable:
    """What the calls that can meet have in common. None if this one's peers are not known."""
    if call.is_pairwise:
        ends = (call.rank, call.peer) if call.kind == SEND else (call.peer, call.rank)
        return None if UNKNOWN in ends else (SEND, call.group, ends)
    return call.kind, call.group
