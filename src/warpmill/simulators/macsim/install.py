"""Where things are in a checkout of MacSim, and what its sources say that it accepts."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_text

PROGRAM, PARAMS, OPCODES = "macsim", "params.in", "trace_read.h"

_KNOB = re.compile(r"^\s*param\s*<\s*\w+\s*,\s*(\w+)\s*,\s*(\w+)\s*,\s*([^>]*?)\s*>", re.MULTILINE)


@dataclass(frozen=True)
class Install:
    root: Path

    @property
    def params(self) -> Path:
        return self.root / "bin" / PARAMS

    def build(self) -> dict[str, Path]:
        """The files that make up a build, by name."""
        for folder in ("bin", ".opt_build", ".dbg_build"):
            program = self.root / folder / PROGRAM
            if program.is_file() and program.stat().st_size and os.access(program, os.X_OK):
                return {PROGRAM: program, OPCODES: self.root / "src" / OPCODES}
        raise WarpmillError(
            f"tools.macsim: there is no program {self.root / 'bin' / PROGRAM}; build it first"
        )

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
