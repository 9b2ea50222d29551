"""Blackwell's `tcgen05` products, which one thread starts on all the tensor cores of its SM.

Their shape is in a descriptor, which may change from one execution to the next. Whatever the
types, a product takes 32 bytes of each row of A and each column of B.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from warpmill._core.jit import int64, not_inlined
from warpmill.timing import arithmetic, staging
from warpmill.timing.hardware import Hardware, Setup
from warpmill.timing.ops import Op
from warpmill.timing.scoreboard import Stall, cause
from warpmill.timing.tables import Ints
from warpmill.timing.warps import Warp

_DEPTH_BYTES = 32
_SHARED_BYTES_PER_CYCLE = 128
_FP16_DEPTH = 16
_TF32 = 2  # as a descriptor's format of A
_TF32_KIND = arithmetic.KINDS.index("tensor_tf32_flops")


class TensorCores(NamedTuple):
    gpu: Hardware
    free_at: Ints  # of each SM


def build(setup: Setup, sms: int) -> TensorCores:
    return TensorCores(setup.gpu, np.zeros(sms, np.int64))


@not_inlined
def multiply(
    unit: TensorCores, streams: staging.Streams, warp: Warp, op: Op, descriptor: int, now: int
) -> int:
    """Queue a product, and give the cycle in which its sums are there."""
    gpu, blocks = unit.gpu, int64(op.count)
    # The blocks of a pair each have half of the rows, and hold half of B for both.
    rows, columns = (descriptor >> 24 & 31) * 16 // blocks, (descriptor >> 17 & 63) * 8
    sparsity = 1 + (descriptor >> 2 & 1)
    is_tf32 = op.width == _FP16_DEPTH and descriptor >> 7 & 7 == _TF32
    work = max(rows, int64(op.number)) * columns * _FP16_DEPTH / gpu.subcores_per_sm
    reading = (rows * op.reads_rows + columns * sparsity // blocks) * _DEPTH_BYTES
    cycles = ceil(max(work / gpu.warpgroup_fma_per_cycle, reading / _SHARED_BYTES_PER_CYCLE))

    start = max(now, unit.free_at[warp.sm])
    unit.free_at[warp.sm] = end = start + cycles
    warp.earliest = max(
        warp.earliest, cause(max(end - gpu.warpgroup_queue * cycles, 0), Stall.PIPE)
    )
    warp.drained_at = max(warp.drained_at, end)
    flops = 2 * rows * blocks * columns * sparsity * op.width // (1 + is_tf32)
    streams.counters.tensor_cycles += cycles * gpu.subcores_per_sm * blocks
    streams.counters.tensor_flops += flops
    streams.operations[_TF32_KIND if is_tf32 else op.kind] += flops
    return int(end + op.latency)
