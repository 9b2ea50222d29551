"""Which launches are possible, and how their blocks and warps are numbered."""

from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill.traces.kernel import WORK_CELLS, Cut, Dim3, Kernel

# CUDA's limits, the same on every GPU since Kepler.
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK_THREADS = 1024
MAX_REGISTERS = 255
# Generous, to let future GPUs through and still catch a header of uninitialised memory.
MAX_SHARED_BYTES = 16 << 20
BINARY_VERSIONS = range(10, 1000)
# Keeps warp ids and the like far from the end of 64 bits.
MAX_GRID_BLOCKS = 1 << 48

MAX_RUNS = 1 << 20

Integers = NDArray[np.int64]


def impossible_field(kernel: Kernel) -> tuple[str, str] | None:
    """The first field of `kernel` that no launch can have, and what it should be."""
    cut = kernel.cut
    fits = all(1 <= size <= most for size, most in zip(kernel.grid, MAX_GRID, strict=True))
    rules = {
        "grid": (
            fits and kernel.grid_blocks <= MAX_GRID_BLOCKS,
            f"a grid is from (1,1,1) to {format_dim(MAX_GRID)}, and at most 2^48 blocks",
        ),
        "block": (
            min(kernel.block) >= 1 and prod(kernel.block) <= MAX_BLOCK_THREADS,
            f"a block has 1 to {MAX_BLOCK_THREADS} threads",
        ),
        "shared_bytes": (
            0 <= kernel.shared_bytes <= MAX_SHARED_BYTES,
            f"a block has 0 to {MAX_SHARED_BYTES} bytes of shared memory",
        ),
        "registers": (
            0 <= kernel.registers <= MAX_REGISTERS,
            f"a thread has at most {MAX_REGISTERS} registers",
        ),
        "binary_version": (
            kernel.binary_version in BINARY_VERSIONS,
            "a binary version is an SM number, such as 70 or 90",
        ),
        "cluster": (min(kernel.cluster) >= 1, "a cluster has at least one block"),
        "cut": (
            cut is None or _is_possible(cut, kernel.grid_blocks),
            "a cut's run is from 1 to its period, and its blocks and counts are those of the grid",
        ),
    }
    return next(((name, rule) for name, (holds, rule) in rules.items() if not holds), None)


def _is_possible(cut: Cut, blocks: int) -> bool:
    return (
        1 <= cut.run <= cut.period <= MAX_GRID_BLOCKS
        and blocks <= cut.period * MAX_RUNS
        and all(0 <= first < first + length <= blocks for first, length in cut.extra)
        and all(cells > 0 and 0 <= work < 1 << 62 for cells, work in cut.work)
        and sum(cells for cells, _ in cut.work) in (0, count_cells(blocks))
    )


def _cell_blocks(blocks: int) -> int:
    return -(-blocks // WORK_CELLS)


def count_cells(blocks: int) -> int:
    return -(-blocks // _cell_blocks(blocks))


class Stretches(NamedTuple):
    """A cut grid, in stretches of blocks that are alike."""

    first: Integers
    length: Integers
    work: NDArray[np.float64]  # warp instructions of each block; 1 where they were not counted
    traced: NDArray[np.bool_]


def stretches(cut: Cut, blocks: int) -> Stretches:
    cells = np.arange(0, blocks, _cell_blocks(blocks))
    edges = np.cumsum(cut.runs(blocks), axis=1).ravel()
    first = np.union1d(cells, edges[edges < blocks])
    work = np.ones(len(cells))
    if cut.work:
        repeats, counts = np.array(cut.work).T
        work = np.maximum(np.repeat(counts, repeats) / np.diff(cells, append=blocks), 1)
    traced = np.searchsorted(edges, first, side="right") % 2 == 1
    length = np.diff(first, append=blocks)
    return Stretches(first, length, work[first // _cell_blocks(blocks)], traced)


def traced_share(kernel: Kernel) -> float:
    """Of the launch's work."""
    if not kernel.cut:
        return 1
    _, length, work, traced = stretches(kernel.cut, kernel.grid_blocks)
    return float((length * work)[traced].sum() / (length @ work))


class WarpOrder:
    """Where each of a launch's traced warps stands in its trace."""

    def __init__(self, kernel: Kernel) -> None:
        self._first, self._length = np.array(kernel.traced_runs).T * kernel.warps_per_block
        self._before = np.cumsum(self._length) - self._length

    def ids(self, ordinals: Integers | int) -> Integers:
        run = np.searchsorted(self._before, ordinals, side="right") - 1
        return np.asarray(self._first[run] + ordinals - self._before[run])

    def count_below(self, warp: int) -> int:
        return int(np.clip(warp - self._first, 0, self._length).sum())


def block_position(grid: Dim3, block: int) -> Dim3:
    rest, x = divmod(block, grid[0])
    z, y = divmod(rest, grid[1])
    return x, y, z


def name_warp(kernel: Kernel, warp: int) -> str:
    block, index = divmod(warp, kernel.warps_per_block)
    return f"warp {index} of thread block {format_dim(block_position(kernel.grid, block))}"


def format_dim(dim: Dim3) -> str:
    return "({},{},{})".format(*dim)
