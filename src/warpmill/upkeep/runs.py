"""What Snakemake does for the store as it starts."""

from warpmill.store import Store
from warpmill.upkeep.kept import keep_unkept
from warpmill.upkeep.orphans import adopt_jobs
from warpmill.upkeep.repair import withdraw_broken_lists
from warpmill.upkeep.sharing import join


def begin_run(is_main: bool) -> None:
    """`is_main` is false for the Snakemake that wraps one job on a cluster's node."""
    store = Store()
    join(store)
    adopt_jobs()
    if is_main:
        withdraw_broken_lists(store)
        keep_unkept(store.folder.parent)
