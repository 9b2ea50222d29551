"""How much disk the records of launches take."""

from collections.abc import Sequence

import numpy as np

from warpmill.profiling.table import LaunchTable
from warpmill.traces.kernel import WARP_SIZE

# Raw bytes for each nanosecond of profiled time: of one warp, and of a whole GPU.
_WARP_BYTES_PER_NS = 1.0
_GPU_BYTES_PER_NS = 1500.0


def expected_raw_bytes(table: LaunchTable, ids: Sequence[int], block_limit: int) -> int:
    rows = table.rows_of(ids)
    blocks = table.grid[rows].prod(axis=1)
    warps = blocks * -(-table.block[rows].prod(axis=1) // WARP_SIZE)
    rate = np.minimum(warps * _WARP_BYTES_PER_NS, _GPU_BYTES_PER_NS)
    return int((rate * table.duration_ns[rows] * np.minimum(1, block_limit / blocks)).sum())
