"""MacSim's settings, as params.in and its command line give them."""

import re
from collections.abc import Mapping
from pathlib import Path

from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.files import read_text

# By name, with the two hyphens of MacSim's command line, which tell them from Accel-Sim's options.
Knobs = dict[str, str]

PREFIX = "--"
# What warpmill sets itself. Left to its defaults, MacSim stops after 1,000 instructions of each
# warp or a million cycles, and reports a normal end.
FIXED = {
    "--max_insts": str(2**32 - 1),
    "--max_insts1": str(2**63 - 1),
    "--sim_cycle_count": "0",
    "--blocks_to_simulate": "0",
    "--max_blocks_to_simulate": "0",
    "--enable_trace_max_thread": "0",
    "--repeat_trace": "0",
    "--trace_name_file": "trace_file_list",
    "--out": ".",
}
# The shipped params.in turns these on, for tens of megabytes of text from each run.
QUIET = {"--debug_trace_read": "0", "--debug_print_trace": "0"}

_OPTION = re.compile(r"(--\w+)=([^=\s]+)")
# By the start of a knob's type. Its other types are unsigned.
_FORMS = {
    "string": ".*",
    "bool": "[01]",
    "float": r"-?(\d+\.?\d*|\.\d+)",
    **dict.fromkeys(["int", "long"], r"-?\d+"),
}


def read_params(path: Path) -> Knobs:
    """As in MacSim, the first value of a knob wins."""
    knobs: Knobs = {}
    for line in read_text(path).splitlines():
        name, value, *_ = *line.split(), "", ""
        if value and not name.startswith("#"):
            knobs.setdefault(PREFIX + name, value)
    return knobs


def format_params(knobs: Mapping[str, str]) -> str:
    return "".join(f"{name.removeprefix(PREFIX)} {value}\n" for name, value in knobs.items())


def are_knobs(text: str) -> bool:
    return _without_remarks(text).lstrip().startswith(PREFIX)


def parse_knobs(text: str, source: str) -> Knobs:
    knobs = {}
    for word in _without_remarks(text).split():
        if not (option := _OPTION.fullmatch(word)):
            raise WarpmillError(f"{source}: expected --knob=value, at {word[:40]!r}")
        knobs[option[1]] = option[2]
    return knobs


def check_knobs(
    knobs: Mapping[str, str], known: Mapping[str, tuple[str, str]], source: str
) -> None:
    """MacSim crashes on a name that it does not know, and reads a bad number as 0."""
    for option, value in knobs.items():
        name = option.removeprefix(PREFIX)
        if not option.startswith(PREFIX):
            raise WarpmillError(f"{source}: MacSim cannot honour {option}; it takes --knob=value")
        if option in FIXED:
            raise WarpmillError(f"{source}: warpmill sets {option}, so that each launch runs whole")
        if name not in known:
            raise WarpmillError(f"{source}: {unknown('knob of MacSim', name, known)}")
        kind = known[name][0]
        form = next((form for start, form in _FORMS.items() if kind.startswith(start)), r"\d+")
        if not re.fullmatch(form, value, re.ASCII):
            raise WarpmillError(f"{source}: {option} is of type {kind}, and cannot be {value!r}")


def _without_remarks(text: str) -> str:
    return re.sub("#.*", "", text)
