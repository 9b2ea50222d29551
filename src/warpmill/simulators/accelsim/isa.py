"""The opcodes that a build knows, and renaming those that it or a GPU lacks to the nearest."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_text
from warpmill.simulators.accelsim.options import whole_number
from warpmill.traces.accelsim.operands import MAX_SOURCES, as_listed
from warpmill.traces.kernel import Instruction

# The kind of unit that executes each opcode, such as SP_OP.
OpcodeTable = Mapping[str, str]

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_VERSION = re.compile(r"#\s*define\s+\w+_BINAR[TY]_VERSION\s+(\d+)")
_ENTRY = re.compile(r'\{\s*"(\w+)"\s*,\s*OpcodeChar\s*\(\s*\w+\s*,\s*(\w+)\s*\)')
_SPECIALIZED = re.compile(r"SPECIALIZED_UNIT_(\d+)_OP")
# Other work goes to another unit when its own is absent; this would wait for ever.
_UNITS = {
    "SP_OP": "-gpgpu_num_sp_units",
    "SFU_OP": "-gpgpu_num_sfu_units",
    "TENSOR_CORE_OP": "-gpgpu_num_tensor_core_units",
}

_IN_BOTH_PATHS = (
    "BMSK BREV F2FP FLO IADD3 IMAD ISETP LEA LEPC LOP LOP3 LOP32I MOV PLOP3 POPC PRMT PSETP SEL "
    "SGXT SHF SHL SHR"
)
# Each does the same kind of work on the same addresses. A result may be lowered in its turn.
_NEAREST = {
    # Fused or renamed arithmetic
    "VIADD": "IADD3",
    "VIADDMNMX": "IMNMX",
    "VIMNMX": "IMNMX",
    "VIMNMX3": "IMNMX",
    "FMNMX3": "FMNMX",
    "VHMNMX": "HMNMX2",
    "HMNMX2": "FMNMX",
    "SHL": "SHF",
    "F2FP": "F2F",
    "F2IP": "F2I",
    "I2FP": "I2F",
    # Memory
    "REDG": "RED",
    "STSM": "STS",
    "LDSM": "LDS",
    "LDGSTS": "LDG",
    "LDGDEPBAR": "NOP",
    # Across lanes
    "ELECT": "VOTE",
    "MOVM": "SHFL",
    "REDUX": "SHFL",
    # The uniform data path, whose work older GPUs do in every lane
    **{f"U{opcode}": opcode for opcode in _IN_BOTH_PATHS.split()},
    "LDCU": "ULDC",
    "ULDC": "MOV",  # before Turing, a constant is an operand and no load
    "R2UR": "MOV",
    "S2UR": "S2R",
    "UCLEA": "LEA",
    "UP2UR": "P2R",
    "UR2UP": "R2P",
    "VOTEU": "VOTE",
    "BRXU": "BRX",
    "JMXU": "JMX",
    # These order or announce things that Accel-Sim does not model.
    **dict.fromkeys(["ACQBULK", "CGAERRBAR", "ENDCOLLECTIVE", "FENCE", "PREEXIT"], "NOP"),
}
# Asynchronous products and copies, mbarriers and cluster barriers. No older instruction waits as
# they do, and a build that knows them reads operands that only its own tracer writes.
_NEVER = ("GMMA", "UTMA", "UBLK", "SYNCS", "UCGABAR", "WARPGROUP")
_ACCESS = re.compile("ATOM[GS]?|LD[GLS]?|LDGSTS|LDSM|RED|ST[GLS]?")


def read_tables(headers: Iterable[Path]) -> dict[int, OpcodeTable]:
    """By binary version, which is all that Accel-Sim chooses a table by."""
    tables: dict[int, OpcodeTable] = {}
    for header in headers:
        source = _COMMENT.sub("", read_text(header))
        if table := dict(_ENTRY.findall(source)):
            tables |= dict.fromkeys(map(int, _VERSION.findall(source)), table)
    if not tables:
        raise WarpmillError("tools.accelsim: no opcode table was found in ISA_Def/*_opcode.h")
    return tables


def nearest_version(version: int, known: Iterable[int]) -> int:
    return min(known, key=lambda other: (abs(other - version), other))


def missing_unit(category: str, options: Mapping[str, str]) -> str | None:
    """The option that a config would need for instructions of that category, if it lacks one."""
    if unit := _SPECIALIZED.fullmatch(category):
        # Accel-Sim stops reading units at the first that is disabled.
        names = [f"-specialized_unit_{number + 1}" for number in range(int(unit[1]))]
        enabled = all(whole_number(options, name) for name in names)
        return None if enabled and whole_number(options, names[-1], 1) else names[-1]
    option = _UNITS.get(category, "")
    return option if option in options and not whole_number(options, option) else None


@dataclass
class Lowering:
    """Counts are of warp instructions."""

    code: list[Instruction] = field(default_factory=list)
    changed: Counter[tuple[str, str]] = field(default_factory=Counter)  # by what, and to what
    refused: Counter[str] = field(default_factory=Counter)


def lower(
    code: Sequence[Instruction],
    executions: Sequence[int],
    table: OpcodeTable,
    options: Mapping[str, str],
) -> Lowering:
    lowering = Lowering()
    usable = {opcode for opcode, category in table.items() if not missing_unit(category, options)}
    for original, count in zip(code, executions, strict=True):
        # Source lines have no effect on timing, and builds before 2022 misread them.
        instruction = as_listed(original)._replace(line=None)
        opcode, dot, modifiers = instruction.opcode.partition(".")
        nearest = next((each for each in _candidates(opcode) if each in usable), None)
        if nearest is None:
            unit = opcode in table and missing_unit(table[opcode], options)
            lowering.refused[f"{opcode} without {unit}" if unit else opcode] += count
        elif _ACCESS.fullmatch(nearest) and not instruction.width:
            lowering.refused[f"{opcode} without addresses"] += count
        elif nearest != opcode:
            lowering.changed[opcode, nearest] += count
        kept = (instruction.destinations or 0) + MAX_SOURCES
        if len(instruction.operands) > kept:
            lowering.changed[f"{opcode}'s sources", f"the first {MAX_SOURCES}"] += count
        lowering.code.append(
            instruction._replace(
                opcode=(nearest or opcode) + dot + modifiers, operands=instruction.operands[:kept]
            )
        )
    return lowering


def _candidates(opcode: str) -> Iterator[str]:
    candidate = None if any(family in opcode for family in _NEVER) else opcode
    while candidate:
        yield candidate
        candidate = _NEAREST.get(candidate)
