"""Which registers a SASS instruction reads and writes.

The disassembler names only the first register of a wide operand and does not mark
destinations, so both are worked out from the opcode and its modifiers.
"""

import re
from typing import NamedTuple

from warpmill.traces.kernel import COMMITS, Instruction

_REGISTER = re.compile(r"(?<![\w.])(U?[RP])(\d{1,3})(?!\w)((?:\.\w+)*)")
_DATA_OPERAND = re.compile(r"[-~|!]*U?R(\d+|Z)\b")
_PREDICATE_OPERAND = re.compile(r"U?P(\d|T)$")
_MMA_SHAPE = re.compile(r"(16|8)(8)(\d{1,3})$")
_ALWAYS_ZERO = "R255"
# Accel-Sim 2.0's text numbers URZ, which is UR63 until Blackwell and UR255 from then on.
_LISTED_ZEROS = ("UR63", "UR255")
_REGISTERS = 255
_PREDICATES = 7


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WRITE_NOTHING = _names(
    "BAR BPT BRA BREAK BRX BRXU BSSY BSYNC CALL DEPBAR EXIT JMP JMX JMXU KILL NANOSLEEP R2B RET "
    "RTT SETCTAID SETLMEMBASE WARPGROUP WARPSYNC YIELD"
)
# Accel-Sim's tracer lists a destination only if it is the first operand. These have a predicate
# there, so their destination heads its list of sources.
_PREDICATE_FIRST = _names("ATOM ATOMG LOP3 MATCH SHFL")
_WIDE_ADDRESS = _names("ATOM ATOMG CCTL LD LDG LDGSTS RED REDG ST STG")
_SIZED_BY_MODIFIER = _WIDE_ADDRESS | _names(
    "ATOMS IADD IMNMX ISETP LDC LDCU LDL LDS MOV SEL STL STS SYNCS UIADD3 UIMNMX UISETP ULDC UMOV "
    "USEL"
)
_ON_PAIRS = _names("DADD DFMA DMNMX DMUL DSETP FADD2 FFMA2 FMUL2")
_MMA = _names("BMMA DMMA HMMA IMMA OMMA QMMA")
_WARPGROUP_MMA = _names("BGMMA HGMMA IGMMA QGMMA")


class Registers(NamedTuple):
    reads: tuple[str, ...]
    writes: tuple[str, ...]


class _Widths(NamedTuple):
    """Registers an operand. The last of `sources` holds for any further source."""

    destination: int = 1
    sources: tuple[int, ...] = (1,)


def registers(instruction: Instruction) -> Registers:
    """Name every register, such as "R4", "UR6", "P0" or "UP1", but the constant ones."""
    base, *modifiers = instruction.opcode.split(".")
    widths = _widths(base, modifiers)
    if instruction.destinations is None:
        reads, writes = _from_sass(instruction, base, modifiers, widths)
    else:
        reads, writes = _from_plain(instruction, base, modifiers, widths)
    reads = _expand(instruction.guard, 1) + reads
    return Registers(tuple(dict.fromkeys(reads)), tuple(dict.fromkeys(writes)))


def _from_sass(
    instruction: Instruction, base: str, modifiers: list[str], widths: _Widths
) -> tuple[list[str], list[str]]:
    operands = [operand.strip() for operand in instruction.operands]
    written = _count_destinations(base, modifiers, operands)
    reads: list[str] = []
    writes: list[str] = []
    for operand in operands[:written]:
        writes += _expand(operand, widths.destination) or _predicate_file(operand, operands[-1])
    for position, operand in enumerate(operands[written:]):
        if "[" in operand:
            in_shared = base == "LDGSTS" and position == 0
            reads += _address(operand, base in _WIDE_ADDRESS and "E" in modifiers and not in_shared)
        else:
            width = widths.sources[min(position, len(widths.sources) - 1)]
            reads += _expand(operand, width) or _predicate_file(operand, operands[-1])
    return reads, writes


def _from_plain(
    instruction: Instruction, base: str, modifiers: list[str], widths: _Widths
) -> tuple[list[str], list[str]]:
    written = instruction.destinations or 0
    if base in _WRITE_NOTHING:
        written = 0
    elif base in _PREDICATE_FIRST:
        written = 1
    names = [_ALWAYS_ZERO if each in _LISTED_ZEROS else each for each in instruction.operands]
    sources = [each for each in names[written:] if each != COMMITS]
    # Immediates and constants are missing from the list, so it is matched from its end.
    padding = [widths.sources[0]] * len(sources)
    sizes = [*padding, *widths.sources][-len(sources) :] if len(sources) > 1 else padding
    if base in _WARPGROUP_MMA and sources:
        sizes[-1] = widths.destination
    elif base == "LDGSTS":
        sizes = [1] * (len(sources) - 1) + [2]
    elif (instruction.width or base in ("LDC", "ULDC")) and sources:
        sizes[0] = 2 if base in _WIDE_ADDRESS and "E" in modifiers else 1
    reads = [
        name for each, size in zip(sources, sizes, strict=False) for name in _expand(each, size)
    ]
    return reads, [name for each in names[:written] for name in _expand(each, widths.destination)]


def _count_destinations(base: str, modifiers: list[str], operands: list[str]) -> int:
    if base in _WRITE_NOTHING or not operands or "[" in operands[0]:
        return 0
    if base in ("VOTE", "VOTEU"):
        return len(operands) - 1
    second = operands[1] if len(operands) > 1 else ""
    if "256" in modifiers:
        return 2
    if _PREDICATE_OPERAND.match(operands[0]):
        if base in ("IMNMX", "UIMNMX"):
            return 3
        paired = _PREDICATE_OPERAND.match(second) or _DATA_OPERAND.match(second)
        return 2 if paired and base != "FCHK" else 1
    # Carries out follow the result: IADD3 R4, P0, P1, ...
    count = 1
    while count < len(operands) - 1 and _PREDICATE_OPERAND.match(operands[count]):
        count += 1
    return count


def _expand(operand: str, width: int) -> list[str]:
    found = _REGISTER.search(operand)
    if not found or found[1] + found[2] == _ALWAYS_ZERO:
        return []
    file, first = found[1], int(found[2])
    count = 1 if file.endswith("P") else min(width, _REGISTERS)
    return [f"{file}{first + step}" for step in range(count)]


def _predicate_file(operand: str, mask: str) -> list[str]:
    """PR stands for the predicates that the instruction's last operand selects."""
    if operand not in ("PR", "UPR"):
        return []
    selected = int(mask, 16) if re.fullmatch(r"0x[0-9a-fA-F]+", mask) else -1
    return [f"{operand[:-1]}{bit}" for bit in range(_PREDICATES) if selected >> bit & 1]


def _address(operand: str, wide: bool) -> list[str]:
    names: list[str] = []
    for found in _REGISTER.finditer(operand):
        before, suffixes = operand[: found.start()], found[3].split(".")
        if before.endswith("gdesc["):
            width = 4
        elif before.endswith("desc[") or "64" in suffixes:
            width = 2
        else:
            width = 2 if wide and "U32" not in suffixes else 1
        names += _expand(found[0], width)
    return names


def _widths(base: str, modifiers: list[str]) -> _Widths:
    if base in _ON_PAIRS:
        return _Widths(2, (2,))
    if base in ("IMAD", "UIMAD") and ("WIDE" in modifiers or "HI" in modifiers):
        return _Widths(2 if "WIDE" in modifiers else 1, (1, 1, 2))
    if base == "CS2R":
        return _Widths(1 if "32" in modifiers else 2)
    if base in ("F2F", "F2I", "I2F", "FRND"):
        return _conversion_widths(base, modifiers)
    if base in ("LDSM", "STSM"):
        matrices = int(modifiers[-1]) if modifiers[-1:] in (["2"], ["4"]) else 1
        return _Widths(matrices, (matrices,))
    if base in ("LDTM", "STTM"):
        # A lane has a register for every 64 bits of a row, as often as the shape is repeated.
        row = re.search(r"dp(128|256)bit", ".".join(modifiers))
        repeats = next((int(m[1:]) for m in modifiers if re.fullmatch(r"x\d{1,3}", m)), 1)
        words = repeats * (int(row[1]) // 64 if row else 1)
        return _Widths(words, (words,))
    if base in _MMA:
        return _mma_widths(base, modifiers)
    if base in _WARPGROUP_MMA:
        _, columns, _ = mma_shape(".".join([base, *modifiers])) or (64, 8, 16)
        accumulator = columns // (4 if modifiers[1:2] == ["F16"] else 2)
        return _Widths(accumulator, (4, accumulator))
    if base in _SIZED_BY_MODIFIER:
        bits = [int(size[1]) for m in modifiers if (size := re.fullmatch(r"[FSU]?(\d{2,3})", m))]
        # An access of 256 bits names two groups of registers.
        words = min(max([1, *(size // 32 for size in bits)]), 4)
        return _Widths(words, (words,))
    return _Widths()


def _conversion_widths(base: str, modifiers: list[str]) -> _Widths:
    floats = [2 if m == "F64" else 1 for m in modifiers if re.fullmatch(r"B?F(16|32|64)", m)]
    real = floats[0] if floats else 1
    integer = 2 if {"S64", "U64"} & set(modifiers) else 1
    if base == "F2I":
        return _Widths(integer, (real,))
    if base == "I2F":
        return _Widths(real, (integer,))
    return _Widths(real, (floats[-1] if floats else 1,))


def mma_shape(opcode: str) -> tuple[int, int, int] | None:
    """The m, n and k of a tensor-core instruction, where its opcode gives them."""
    for modifier in opcode.split(".")[1:]:
        found = re.fullmatch(r"(\d{1,3})x(\d{1,3})x(\d{1,3})", modifier) or _MMA_SHAPE.match(
            modifier
        )
        if found:
            return int(found[1]), int(found[2]), int(found[3])
    return None


def mma_input_bits(opcode: str) -> int:
    """The size of an element of a tensor-core instruction's factors."""
    base, *modifiers = opcode.split(".")
    if "TF32" in modifiers:
        return 32
    if {"S4", "U4"} & set(modifiers):
        return 4
    return {"B": 1, "D": 64, "H": 16, "O": 4}.get(base[0], 8)


def _mma_widths(base: str, modifiers: list[str]) -> _Widths:
    opcode = ".".join([base, *modifiers])
    shape = mma_shape(opcode)
    # Volta splits a product into steps, each of which has pairs for all its operands.
    if shape is None or any(modifier.startswith("STEP") for modifier in modifiers):
        return _Widths(2, (2,))
    m, n, k = shape
    bits = mma_input_bits(opcode)
    result_bits = 64 if base == "DMMA" else 16 if modifiers[1:2] == ["F16"] else 32
    a_bits = m * k * bits // (2 if "SP" in modifiers else 1)
    a, b, c = (max(1, total // 1024) for total in (a_bits, n * k * bits, m * n * result_bits))
    return _Widths(c, (a, b, c))
