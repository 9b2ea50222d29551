"""What a trace says once: the launch, its static instructions and its totals."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import NamedTuple

WARP_SIZE = 32
# In `Instruction.values`: the address of a memory operand.
ADDRESS = "address"
# There too: a bit for each lane of an LDGSTS that reads; and the first word of a tensor map.
READERS = "readers"
TENSOR_MAP = "map0"
# In `Instruction.operands`: the scoreboard of warpgroup products.
COMMITS = "gsb0"
WORK_CELLS = 1 << 17
# The most memory that a launch's history goes back through.
HISTORY_BYTES = 512 << 20

Dim3 = tuple[int, int, int]
Runs = tuple[tuple[int, int], ...]  # of thread blocks: the first, and how many


class Instruction(NamedTuple):
    """One static instruction."""

    pc: int  # byte offset in its function
    opcode: str  # with its dotted modifiers
    # As the disassembler prints them: "R4", "-|R2|.reuse", "!P0", "desc[UR4][R2.64+0x10]".
    # Accel-Sim's text keeps plain registers alone, and calls RZ "R255".
    operands: tuple[str, ...] = ()
    # How many leading operands Accel-Sim's text lists as written; None where `operands` is SASS.
    destinations: int | None = None
    guard: str = ""  # "P0", "!P3", "UP1"
    width: int = 0  # bytes a lane of a memory access
    # What each execution records for every active lane, in order: ADDRESS once per memory
    # operand (LDGSTS: shared, then global; Accel-Sim's text has the global one alone), then
    # registers by name, for barriers and bulk copies; then READERS, or 16 words of a tensor map.
    values: tuple[str, ...] = ()
    # The compiler's scheduling bits, 105 to 125 of the encoding. From the lowest: stall count
    # (4), yield (1), write barrier (3), read barrier (3), wait mask (6), operand reuse (4).
    control: int | None = None
    function: int = 0  # 0 is the kernel; others are device functions that it calls
    immediate: int | None = None  # Accel-Sim's column of that name
    line: int | None = None  # source line
    # Only Accel-Sim 2.0's text has one. It also lists uniform registers, and has COMMITS after
    # the registers of a product that closes a group.
    second_immediate: int | None = None

    @property
    def sass(self) -> str:
        guard = self.guard and f"@{self.guard}"
        return f"{guard} {self.opcode} {', '.join(self.operands)}".strip()


class Cut(NamedTuple):
    """Which thread blocks were traced, in linear order: the first `run` of every `period`, and the
    `extra` runs."""

    run: int
    period: int
    extra: Runs = ()
    # The warp instructions of the whole grid, if they were counted: pairs of a number of cells and
    # what each of them ran. A cell is a block, or as few as make WORK_CELLS enough.
    work: Runs = ()

    def runs(self, grid_blocks: int) -> Runs:
        spread = ((first, self.run) for first in range(0, grid_blocks, self.period))
        runs = joined((*spread, *self.extra))
        return tuple((at, min(n, grid_blocks - at)) for at, n in runs if at < grid_blocks)


def joined(runs: Runs) -> Runs:
    """In order, with those that touch or overlap made one."""
    result: list[tuple[int, int]] = []
    for first, length in sorted(runs):
        if result and first <= sum(result[-1]):
            start, before = result.pop()
            first, length = start, max(before, first + length - start)
        result.append((first, length))
    return tuple(result)


@dataclass(frozen=True)
class Kernel:
    """One launch's header. It holds nothing that tells two identical launches apart."""

    name: str  # mangled
    grid: Dim3
    block: Dim3
    registers: int  # a thread
    shared_bytes: int  # a block, static and dynamic
    binary_version: int  # 90 for sm_90
    # Where generic addresses fall into shared and local memory; 0 if not known.
    shared_base: int = 0
    local_base: int = 0
    cluster: Dim3 = (1, 1, 1)
    cooperative: bool = False
    cut: Cut | None = None
    # What was changed from the instructions as executed, with counts: {"spin_instructions": 9}.
    repairs: Mapping[str, int] = field(default_factory=dict)
    # Header fields of an imported file that have no place above, kept for export.
    extras: Mapping[str, str] = field(default_factory=dict)

    @property
    def grid_blocks(self) -> int:
        return prod(self.grid)

    @cached_property
    def traced_runs(self) -> Runs:
        return self.cut.runs(self.grid_blocks) if self.cut else ((0, self.grid_blocks),)

    @cached_property
    def traced_blocks(self) -> int:
        return sum(length for _, length in self.traced_runs)

    @property
    def warps_per_block(self) -> int:
        return -(-prod(self.block) // WARP_SIZE)


class Counts(NamedTuple):
    thread_blocks: int
    warps: int
    warp_instructions: int
    thread_instructions: int
