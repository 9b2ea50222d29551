"""What the rules ask of a study, and what Snakemake does for the store as it starts."""

from warpmill._core.exits import adopt_jobs
from warpmill.store import Store
from warpmill.store.garbage import join
from warpmill.study.upkeep.backups import back_up_outputs
from warpmill.study.upkeep.repair import withdraw_broken_lists, withdraw_broken_shards


def begin_run(is_main: bool) -> None:
    """`is_main` is false for the Snakemake that wraps one job on a cluster's node."""
    store = Store()
    join(store)
    adopt_jobs()
    if is_main:
        withdraw_broken_lists(store)
        withdraw_broken_shards(store)
        back_up_outputs(store.results_folder)
