"""Reading the tracer's code listings (nvbit/instrument.h) into static instructions.

Loops that only wait are marked. Tracing slows a kernel a thousandfold, so a warp that waits for
another goes round its loop far more often than it really would. Post-processing drops the repeats.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import MAX_DATA_BYTES, read_text
from warpmill.traces.kernel import Instruction
from warpmill.traces.sass import registers

_SASS = re.compile(r"\s*(?:@(?P<guard>\S+)\s+)?(?P<opcode>[^\s;]+)\s*(?P<operands>[^;]*)")
# Operands end at commas outside brackets. "RET.REL.NODEC R20 0x0" has a space in place of one.
_OPERAND = re.compile(r"(?:\[[^\]]*\]|\([^)]*\)|\{[^}]*\}|[^\s,])+")
# nvdisasm's remarks, such as (*"BRANCH_TARGETS .L_x_1,.L_x_2"*).
_REMARK = re.compile(r"\(\*.*\*\)")
_NOTHING, _BASIC_BLOCK = "0", "2"

_LONGEST_LOOP = 32
_LOADS = {"LD", "LDG", "LDS"}
_ATOMICS = {"ATOM", "ATOMG", "ATOMS"}
# Opcodes that begin so have an effect beyond the warp's own registers.
_EFFECTS = ("ST", "RED", "BAR", "CALL", "RET", "LDGSTS", "SUST", "UTMA", "UBLK", "UCGABAR")


@dataclass(frozen=True)
class Listing:
    """One function."""

    code: tuple[Instruction, ...]
    # For each instruction that starts a segment, how many instructions that has; else 0.
    segment_lengths: tuple[int, ...]
    basic_blocks: tuple[int, ...]  # where each starts
    spin_loops: tuple[range, ...]


def parse_sass(text: str, pc: int) -> Instruction:
    parts = _SASS.match(_REMARK.sub("", text).replace("] [", "]["))
    if not parts:
        raise WarpmillError(f"no instruction in {text!r}")
    operands = tuple(_OPERAND.findall(parts["operands"]))
    return Instruction(pc, parts["opcode"], operands, guard=parts["guard"] or "")


@lru_cache(maxsize=64)
def read_listing(path: Path, function: int) -> Listing:
    code: list[Instruction] = []
    lengths: list[int] = []
    basic_blocks: list[int] = []
    start = 0
    for number, line in enumerate(read_text(path, MAX_DATA_BYTES).splitlines()):
        try:
            pc, starts, width, control, values, sass = line.split("\t", 5)
            instruction = parse_sass(sass, int(pc))._replace(
                width=max(int(width), 0),
                values=tuple(values.split()),
                control=int(control) if int(control) >= 0 else None,
                function=function,
            )
        except ValueError as error:
            raise WarpmillError(f"{path}, line {number + 1}: damaged listing: {error}") from error
        code.append(instruction)
        lengths.append(0)
        start = start if starts == _NOTHING else number
        lengths[start] += 1
        if starts == _BASIC_BLOCK:
            basic_blocks.append(number)
    return Listing(tuple(code), tuple(lengths), tuple(basic_blocks), tuple(find_spin_loops(code)))


def find_spin_loops(code: Sequence[Instruction]) -> Iterator[range]:
    """The spin loops of one function, as ranges of places in `code`; innermost loops only."""
    places = {instruction.pc: place for place, instruction in enumerate(code)}
    taken = 0
    for end, instruction in enumerate(code):
        start = places.get(_branch_target(instruction), end + 1)
        if max(taken, end - _LONGEST_LOOP + 1) <= start <= end and _waits(code[start : end + 1]):
            taken = end + 1
            yield range(start, end + 1)


def _branch_target(instruction: Instruction) -> int:
    is_branch = instruction.opcode.split(".")[0] == "BRA" and instruction.operands
    target = instruction.operands[-1] if is_branch else ""
    return int(target, 16) if target.startswith("0x") else -1


def _waits(body: Sequence[Instruction]) -> bool:
    polls = [instruction for instruction in body if _polls(instruction)]
    if not polls or any(_has_effect(instruction) for instruction in body):
        return False
    # With no state of its own, a loop can be ended only by someone else's write.
    if not _carries_state(body):
        return True
    # A back-off or a time-out is state, but a loop that sleeps between polls is still waiting.
    sleeps = any(instruction.opcode.startswith("NANOSLEEP") for instruction in body)
    return sleeps or any("TRYWAIT" in poll.opcode for poll in polls)


def _polls(instruction: Instruction) -> bool:
    name, *modifiers = instruction.opcode.split(".")
    if name in _ATOMICS:
        return any(modifier in ("CAS", "CAST", "EXCH") for modifier in modifiers)
    return name in _LOADS or "PHASECHK" in modifiers


def _has_effect(instruction: Instruction) -> bool:
    name = instruction.opcode.split(".")[0]
    if name in _ATOMICS or name == "SYNCS":
        return not _polls(instruction)
    return name.startswith(_EFFECTS)


def _carries_state(body: Sequence[Instruction]) -> bool:
    """Whether an iteration reads a register that the one before it wrote."""
    inherited: set[str] = set()
    written: set[str] = set()
    # For each register written so far, the guard under which that is sure.
    defined: dict[str, str] = {}
    for instruction in body:
        reads, writes = registers(instruction)
        inherited.update(name for name in reads if defined.get(name) not in ("", instruction.guard))
        written.update(writes)
        defined.update((name, instruction.guard) for name in writes if defined.get(name) != "")
    return bool(inherited & written)
