"""What Accel-Sim's tracer would have listed of an instruction that has its SASS operands."""

import re

from warpmill.traces.kernel import ADDRESS, COMMITS, Instruction

# Accel-Sim's reader aborts on more.
MAX_SOURCES = 4
# How the opcodes begin whose lines list a bulk copy, since release 2.0.
BULK_COPIES = ("UTMALD", "UTMAST", "UTMAPF", "UTMARE", "UBLKCP", "UBLKPF", "UBLKRE")
_ZEROS = {"RZ": "R255", "URZ": "UR63"}
_REGISTER = re.compile(r"[-~|!]*(R(?:\d+|Z))\b")
_ANY_REGISTER = re.compile(r"[-~|!]*(U?R(?:\d+|Z))\b")
_BASE_REGISTER = re.compile(r"\b(R(?:\d+|Z))\b")
# Constants and the descriptors of warpgroup products have brackets too, but are no addresses.
_MEMORY = re.compile(r"(desc\[\w+\])?\[(.*)\]")
_INTEGER = re.compile(r"-?0x[0-9a-fA-F]+")
_BITS = re.compile(r"U?(\d+)")


def as_listed(instruction: Instruction) -> Instruction:
    """Before release 2.0: the plain registers and the last immediate."""
    if instruction.destinations is None:
        listed, immediates = _from_sass(instruction, _REGISTER)
        last = [0, *immediates][-1]
        return listed._replace(immediate=last if listed.immediate is None else listed.immediate)
    if instruction.second_immediate is None and COMMITS not in instruction.operands:
        return instruction
    written = instruction.operands[: instruction.destinations]
    return instruction._replace(
        operands=tuple(filter(_REGISTER.match, instruction.operands)),
        destinations=len(list(filter(_REGISTER.match, written))),
        immediate=instruction.second_immediate or instruction.immediate,
        second_immediate=None,
    )


def as_listed_by_release_2(instruction: Instruction) -> Instruction:
    """Uniform registers too, the first two immediates, and whether a product closes its group."""
    immediates = [instruction.immediate or 0, instruction.second_immediate or 0]
    listed = instruction
    if instruction.destinations is None:
        listed, immediates = _from_sass(instruction, _ANY_REGISTER)
        if "GMMA" in listed.opcode and any("gsb" in each for each in instruction.operands):
            listed = listed._replace(operands=(*listed.operands, COMMITS))
    if listed.opcode.startswith(BULK_COPIES):
        listed = listed._replace(operands=(), destinations=0, width=0)
    first, second, *_ = *immediates, 0, 0
    return listed._replace(immediate=first, second_immediate=second)


def _from_sass(instruction: Instruction, kept: re.Pattern[str]) -> tuple[Instruction, list[int]]:
    """With the registers that are `kept`; and its immediates. Only a first operand is written."""
    written: list[str] = []
    read: list[str] = []
    immediates: list[int] = []
    for position, operand in enumerate(map(str.strip, instruction.operands)):
        if memory := _MEMORY.match(operand):
            read.append(_name(_BASE_REGISTER.search(memory[2])))
        elif register := kept.match(operand):
            (read if position else written).append(_name(register))
        elif _INTEGER.fullmatch(operand):
            immediates.append((int(operand, 16) + 2**31) % 2**32 - 2**31)
    listed = instruction._replace(
        operands=(*written, *read[:MAX_SOURCES]),
        destinations=len(written),
        width=_width(instruction.opcode) if ADDRESS in instruction.values else 0,
    )
    return listed, immediates


def _name(register: re.Match[str] | None) -> str:
    name = register[1] if register else "RZ"
    return _ZEROS.get(name, name)


def _width(opcode: str) -> int:
    """The tracer's rule, which Accel-Sim's reader applies again whatever the line says."""
    sizes = (int(bits[1]) for part in opcode.split(".") if (bits := _BITS.fullmatch(part)))
    return max(next(sizes, 32) // 8, 1)
