"""Asynchronous copies and products, which a warp commits in groups and awaits later."""

from typing import Annotated

from warpmill._core.jit import inlined, int64
from warpmill.timing.tables import Ints, Table, table

COPIES, PRODUCTS = 0, 1  # a warp's two queues
GROUPS_KEPT = 16


class Groups:
    """One queue of one warp."""

    done_at: int  # of all that were started
    uncommitted: bool
    committed: int
    group_done_at: Annotated[Ints, GROUPS_KEPT]


def build(warps: int) -> Table[Groups]:
    return table(Groups, 2 * warps)


@inlined
def of_warp(groups: Table[Groups], slot: int, queue: int) -> Groups:
    return groups[2 * slot + queue]


@inlined
def start(groups: Groups, done_at: int) -> None:
    groups.done_at = max(groups.done_at, done_at)
    groups.uncommitted = True


@inlined
def commit(groups: Groups) -> None:
    groups.group_done_at[groups.committed % GROUPS_KEPT] = groups.done_at
    groups.committed += 1
    groups.uncommitted = False


@inlined
def all_but_done_at(groups: Groups, newest: int) -> int:
    """When at most the `newest` groups are still in flight."""
    if newest >= min(groups.committed, GROUPS_KEPT):
        return 0
    return int64(groups.group_done_at[(groups.committed - 1 - newest) % GROUPS_KEPT])
