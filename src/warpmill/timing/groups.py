"""Asynchronous copies and products, which a warp commits in groups and awaits later."""

from warpmill._core.jit import inlined
from warpmill.timing.state import GROUPS_KEPT, Groups
from warpmill.timing.tables import wide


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
    return wide(groups.group_done_at[(groups.committed - 1 - newest) % GROUPS_KEPT])
