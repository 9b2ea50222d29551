"""Counting for a cut launch, in which each traced block stands for some number of blocks."""

from warpmill._core.jit import compiled, inlined
from warpmill.timing.state import Cores


@inlined
def count_for(cores: Cores, block: int) -> None:
    """Give what is counted from now on this block's weight."""
    if cores.blocks[block].weight != cores.progress.weight:
        bank(cores)
        cores.progress.weight = cores.blocks[block].weight


@compiled
def bank(cores: Cores) -> None:
    for place in range(len(cores.counts)):
        cores.totals[place] += cores.counts[place] * cores.progress.weight
        cores.counts[place] = 0
