"""A checkout of MacSim: where things are, and which knobs and opcodes its sources accept."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_text

PROGRAM, PARAMS, OPCODES = "macsim", "params.in", "trace_read.h"

_KNOB = re.compile(r"^\s*param\s*<\s*\w+\s*,\s*(\w+)\s*,\s*(\w+)\s*,\s*([^>]*?)\s*>", re.MULTILINE)

# A record holds its opcode as a number. The tracer's list goes on to Hopper, the simulator's ends
# with Turing, and past that end it reads its tables without checking.
_FIRST_OF_HOPPER = 163
_HOPPER = (
    "HMNMX2 DMMA VHMNMX VIADD VIADDMNMX VIMNMX VIMNMX3 I2FP F2IP FENCE LDGDEPBAR LDGMC LDGSTS STSM "
    "SYNCS REDAS REDG REDUX UCGABAR_ARV UCGABAR_WAIT UF2FP ULEPC USETMAXREG BGMMA HGMMA IGMMA "
    "QGMMA WARPGROUP WARPGROUPSET UBLKCP UBLKPF UBLKRED UTMACCTL UTMACMDFLUSH UTMALDG UTMAPF "
    "UTMAREDG UTMASTG ACQBULK CGAERRBAR ELECT ENDCOLLECTIVE PREEXIT"
)
_NAMELESS = "an opcode that the tracer does not know"
_NAMES = {**dict(enumerate(_HOPPER.split(), _FIRST_OF_HOPPER)), 255: _NAMELESS}
# Each keeps to the class that the tracer put the record in: floating point, load, store or other.
_NEAREST = {
    "HMNMX2": "FMNMX",
    "DMMA": "HMMA",
    "VIADD": "IADD3",
    **dict.fromkeys(["VHMNMX", "VIADDMNMX", "VIMNMX", "VIMNMX3"], "IMNMX"),
    "I2FP": "I2F",
    "F2IP": "F2I",
    "UF2FP": "F2F",
    "LDGSTS": "LDG",
    "STSM": "STS",
    "REDG": "RED",
    "REDUX": "SHFL",
    "ELECT": "VOTE",
    "ULEPC": "LEPC",
    **dict.fromkeys(["FENCE", "LDGDEPBAR", "USETMAXREG", "ACQBULK", "CGAERRBAR"], "NOP"),
    **dict.fromkeys(["ENDCOLLECTIVE", "PREEXIT"], "NOP"),
    _NAMELESS: "MOV",
}


@dataclass(frozen=True)
class Install:
    root: Path

    @property
    def params(self) -> Path:
        return self.root / "bin" / PARAMS

    def knobs(self) -> dict[str, tuple[str, str]]:
        """The type and the default of each."""
        texts = (read_text(path) for path in self.root.glob("def/*.param.def"))
        return {name: (kind, value) for text in texts for name, kind, value in _KNOB.findall(text)}

    def most_cores(self) -> int | None:
        """The size of its arrays of cores, which it fills without checking."""
        header = self.root / "src" / "global_defs.h"
        text = read_text(header) if header.is_file() else ""
        found = re.search(r"#\s*define\s+MAX_NUM_CORES\s+(\d+)", text)
        return int(found[1]) if found else None


def find_install(place: str | None) -> Install:
    if place is None:
        raise WarpmillError("MacSim is needed: set tools.macsim to its checkout, once built")
    if not Path(place, "src", OPCODES).is_file():
        raise WarpmillError(
            f"tools.macsim: {place} is no checkout of MacSim: it has no src/{OPCODES}"
        )
    return Install(Path(place))


class Lowering(NamedTuple):
    numbers: dict[int, int]
    substitutions: list[dict[str, Any]]
    refused: dict[str, int]  # warp instructions, by opcode


def read_opcodes(header: Path) -> list[str]:
    """Those that a build knows, in the order of their numbers."""
    source = re.sub(r"//.*", "", read_text(header))
    listed = re.search(r"enum\s+NVBIT_OPCODE_\s*\{([^}]*)NVBIT_OPCODE_LAST", source)
    if not listed:
        raise WarpmillError(
            f"tools.macsim: src/{header.name} lists no NVBit opcodes; use a newer release"
        )
    return re.findall(r"NVBIT_(\w+)", listed[1])


def lower(executions: Mapping[str, int], known: Sequence[str]) -> Lowering:
    lowering = Lowering({}, [], {})
    for text, count in executions.items():
        if (number := int(text)) < len(known):
            continue
        name = _NAMES.get(number, f"opcode {number}")
        if (nearest := _NEAREST.get(name)) and nearest in known:
            lowering.numbers[number] = known.index(nearest)
            change = {"kind": "opcode", "what": name, "assumed": nearest, "count": count}
            lowering.substitutions.append(change)
        else:
            lowering.refused[name] = count
    return lowering
