"""The arithmetic that an instruction does, for rooflines and energy.

A multiply-add is two flops.
"""

from math import prod

from warpmill.models.energy import PIPES, TENSOR_TYPES
from warpmill.timing.opcodes import FP32_PAIR, OpClass
from warpmill.timing.ops import Action, Pipe
from warpmill.traces.kernel import WARP_SIZE
from warpmill.traces.sass import mma_input_bits, mma_shape

# The counters of operations.
KINDS = (
    *(f"{pipe}_operations" for pipe in PIPES),
    *(f"tensor_{kind}_flops" for kind in TENSOR_TYPES),
)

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


def operations(opcode: str, kind: OpClass) -> tuple[int, int]:
    """To which of `KINDS` each active lane adds, and how much."""
    if kind.pipe == Pipe.TENSOR or kind.action == Action.TENSOR_MEMORY_MMA:
        counter = f"tensor_{_input_type(opcode.removeprefix('UTC'))}_flops"
        return KINDS.index(counter), tensor_flops(opcode, kind) // WARP_SIZE
    pipe = "int" if kind.pipe == Pipe.IMAD else kind.pipe.name.lower()
    return (PIPES.index(pipe), 1 + (kind is FP32_PAIR)) if pipe in PIPES else (0, 0)


def _input_type(opcode: str) -> str:
    if opcode.startswith(("I", "B")):
        return "int8"
    by_bits = {64: "fp64", 32: "tf32", 16: "bf16" if ".BF16" in opcode else "fp16"}
    return by_bits.get(mma_input_bits(opcode), "fp8")
