"""The arithmetic that an instruction does, for rooflines. A multiply-add is two operations."""

from math import prod

from warpmill.timing.opcodes import OpClass
from warpmill.timing.ops import Action, Pipe
from warpmill.traces.sass import mma_shape

_WARPGROUP = 4
# The instructions that end in 2 work on pairs.
_LANE_FLOPS = {"FADD": 1, "FMUL": 1, "FFMA": 2, "DADD": 1, "DMUL": 1, "DFMA": 2}
_LANE_FLOPS |= {"HADD2": 2, "HMUL2": 2, "HFMA2": 4, "FHADD": 1, "FHFMA": 2}
_LANE_FLOPS |= {"FADD2": 2, "FMUL2": 2, "FFMA2": 4}


def lane_flops(opcode: str) -> int:
    """Of each active lane, outside the tensor cores."""
    return _LANE_FLOPS.get(opcode.partition(".")[0].removesuffix("32I").rstrip("_"), 0)


def tensor_flops(opcode: str, kind: OpClass) -> int:
    """Of a warp, integer products included."""
    if kind.pipe != Pipe.TENSOR:
        return 0
    warps = _WARPGROUP if kind.action == Action.ASYNC_MMA else 1
    return 2 * prod(mma_shape(opcode) or (16, 8, 16)) // warps
