"""How many thread blocks an SM holds, and what that leaves for L1."""

from typing import NamedTuple

from warpmill._core.errors import WarpmillError
from warpmill.models.parameters import Parameters
from warpmill.traces.kernel import WARP_SIZE, Kernel

# A warp gets its registers in units of this many, all from one sub-core's file.
_REGISTER_UNIT = 256


class Unsupported(WarpmillError):
    """The launch cannot be simulated on this GPU."""


class Occupancy(NamedTuple):
    blocks_per_sm: int
    l1_bytes: int


def occupancy(kernel: Kernel, gpu: Parameters) -> Occupancy:
    warps, subcores = kernel.warps_per_block, gpu.subcores_per_sm
    registers = _round_up(max(kernel.registers, 1) * WARP_SIZE, _REGISTER_UNIT)
    warps_by_registers = gpu.registers_per_sm // subcores // registers * subcores
    carveouts = [size * 1024 for size in gpu.shared_carveouts_kb]
    shared = _round_up(kernel.shared_bytes + gpu.shared_reserved_bytes, gpu.shared_allocation_bytes)
    if warps > gpu.max_warps_per_sm:
        raise Unsupported(f"a block has {warps} warps, and an SM holds {gpu.max_warps_per_sm}")
    if warps > warps_by_registers:
        raise Unsupported(
            f"a block needs {_round_up(warps, subcores) * registers} registers ({warps} warps, "
            f"{kernel.registers} a thread), and an SM has {gpu.registers_per_sm}"
        )
    if shared > max(carveouts):
        raise Unsupported(
            f"a block needs {shared} bytes of shared memory, and an SM has {max(carveouts)}"
        )
    blocks = min(gpu.max_blocks_per_sm, min(gpu.max_warps_per_sm, warps_by_registers) // warps)
    if shared:
        blocks = min(blocks, max(carveouts) // shared)
    # The driver takes the smallest carve-out that costs no occupancy.
    carveout = min(size for size in carveouts if size >= blocks * shared)
    return Occupancy(blocks, gpu.l1_and_shared_kb * 1024 - carveout)


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
