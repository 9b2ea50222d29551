"""The `-key = value` lines that open a text trace."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from warpmill.traces.accelsim.source import TextSource
from warpmill.traces.geometry import format_dim, impossible_field
from warpmill.traces.kernel import Cut, Dim3, Kernel

VERSION_KEY = "accelsim tracer version"
LINE_INFO_KEY = "enable lineinfo"
FORMAT_KEY = "traces format"
# The last version that releases before 2.0 read, and the one with registers' values.
OLDER_VERSION, NEWEST_VERSION = 5, 6
_MOST_FIELDS = 1000
_COLUMNS = (
    "[line_num] PC mask dest_num [reg_dests] opcode src_num [reg_srcs] mem_width "
    "[address_mode] [mem_addresses] immediate"
)
_MORE_COLUMNS = " second_immediate Val|NoVal [register_values]"


def _numbers(text: str, count: int) -> tuple[int, ...]:
    numbers = tuple(map(int, text.removeprefix("(").removesuffix(")").split(",")))
    if len(numbers) != count:
        raise ValueError(text)
    return numbers


def _address(text: str) -> int:
    if not 0 <= (address := int(text, 16)) < 1 << 64:
        raise ValueError(text)
    return address


def _tallies(text: str) -> dict[str, int]:
    return {name: int(count) for name, count in (item.split(":") for item in text.split())}


class _Spelling(NamedTuple):
    read: Callable[[str], Any]
    write: Callable[[Any], str]
    example: str


def _read_cut(text: str) -> Cut:
    """The run and the period, then any extra runs. Text has no room for the counts of work."""
    (run, period), *extra = (_numbers(pair, 2) for pair in text.split("+"))
    return Cut(run, period, tuple((first, length) for first, length in extra))


def _write_cut(cut: Cut) -> str:
    return "+".join("({},{})".format(*pair) for pair in (cut[:2], *cut.extra))


_TEXT = _Spelling(str, lambda text: " ".join(text.splitlines()), "")
_NUMBER = _Spelling(int, str, "32")
_FLAG = _Spelling(lambda text: bool(int(text)), lambda flag: str(int(flag)), "1")
_DIM = _Spelling(lambda text: _numbers(text, 3), format_dim, "(4,2,1)")
_ADDRESS = _Spelling(_address, "0x{:016x}".format, "0x00007f6300000000")
_CUT = _Spelling(_read_cut, _write_cut, "(4,64)")
_TALLIES = _Spelling(
    _tallies, lambda tallies: " ".join(f"{k}:{n}" for k, n in tallies.items()), "exit_masks:3"
)

_REQUIRED = {
    "kernel name": ("name", _TEXT),
    "grid dim": ("grid", _DIM),
    "block dim": ("block", _DIM),
    "shmem": ("shared_bytes", _NUMBER),
    "nregs": ("registers", _NUMBER),
    "binary version": ("binary_version", _NUMBER),
}
# The tracer asks the driver for these together, and does not look whether it got an answer.
_FUNCTION_ATTRIBUTES = ("shmem", "nregs", "binary version")
_BASES = {
    "shmem base_addr": ("shared_base", _ADDRESS),
    "local mem base_addr": ("local_base", _ADDRESS),
}
# What Accel-Sim has no field for. It passes over keys that it does not know.
_OURS = {
    "warpmill cluster dim": ("cluster", _DIM),
    "warpmill cooperative": ("cooperative", _FLAG),
    "warpmill repairs": ("repairs", _TALLIES),
    "warpmill cut": ("cut", _CUT),
}
_WHOLE_GRID = "warpmill whole grid dim"
_FIELDS = _REQUIRED | _BASES | _OURS
_TRACER_ORDER = (
    *("kernel name", "kernel id", "grid dim", "block dim", "shmem", "nregs", "binary version"),
    *("cuda stream id", *_BASES, "nvbit version", VERSION_KEY, LINE_INFO_KEY),
)


class _Field(NamedTuple):
    line: int
    text: str


def text_grid(kernel: Kernel) -> Dim3:
    """Accel-Sim expects every block of the grid, so a cut launch is written as a smaller one."""
    return (kernel.traced_blocks, 1, 1) if kernel.cut else kernel.grid


def tracer_version(kernel: Kernel) -> float:
    return float(kernel.extras.get(VERSION_KEY, OLDER_VERSION))


def with_version(kernel: Kernel, version: int) -> Kernel:
    extras = {key: text for key, text in kernel.extras.items() if key != FORMAT_KEY}
    return replace(kernel, extras={LINE_INFO_KEY: "0", **extras, VERSION_KEY: str(version)})


def read_header(source: TextSource) -> Kernel:
    fields = _read_fields(source)
    _check_version(source, fields.get(VERSION_KEY))
    for key in _REQUIRED:
        if key not in fields:
            ended = "; the file is cut short" if source.peek_line() is None else ""
            raise source.error(source.lines_read + 1, f"the header has no '-{key}' line{ended}")
    values = {
        name: _read(source, key, fields[key], spelling)
        for key, (name, spelling) in _FIELDS.items()
        if key in fields
    }
    others = fields.keys() - _FIELDS.keys() - {_WHOLE_GRID}
    kernel = Kernel(**values, extras={key: fields[key].text for key in sorted(others)})
    _check_possible(source, fields, kernel, "grid dim")
    if kernel.cut is None:
        return kernel
    if _WHOLE_GRID not in fields:
        raise source.error(fields["warpmill cut"].line, f"the header has no '-{_WHOLE_GRID}' line")
    whole = replace(kernel, grid=_read(source, _WHOLE_GRID, fields[_WHOLE_GRID], _DIM))
    _check_possible(source, fields, whole, _WHOLE_GRID)
    if text_grid(whole) != kernel.grid:
        cause = f"the cut leaves a grid of {format_dim(text_grid(whole))}"
        raise source.error(fields["grid dim"].line, f"impossible header: {cause}")
    return whole


def format_header(kernel: Kernel, line_info: bool) -> str:
    fields = {"kernel id": "1", "cuda stream id": "0", VERSION_KEY: str(OLDER_VERSION)}
    fields |= kernel.extras
    if line_info or LINE_INFO_KEY in fields or VERSION_KEY not in kernel.extras:
        fields[LINE_INFO_KEY] = str(int(line_info))
    for key, (name, spelling) in _FIELDS.items():
        value = getattr(kernel, name)
        if key not in _OURS or value not in (None, False, {}, (1, 1, 1)):
            fields[key] = spelling.write(value)
    if kernel.cut:
        fields[_WHOLE_GRID], fields["grid dim"] = fields["grid dim"], format_dim(text_grid(kernel))
    has_values = tracer_version(kernel) >= NEWEST_VERSION
    columns = fields.pop(FORMAT_KEY, _COLUMNS + _MORE_COLUMNS * has_values)
    keys = dict.fromkeys((*_TRACER_ORDER, *fields))
    lines = "".join(f"-{key} = {fields[key]}\n" for key in keys if key in fields)
    return f"{lines}\n#{FORMAT_KEY} = {columns}\n\n\n"


def _read_fields(source: TextSource) -> dict[str, _Field]:
    fields: dict[str, _Field] = {}
    while (line := source.peek_line()) and line[0] in "-#" and not line.startswith("#BEGIN_TB"):
        number = source.lines_read + 1
        if "\0" in line:
            break
        key, equals, text = (part.strip() for part in line[1:].partition("="))
        if line[0] == "-" or key == FORMAT_KEY:
            if not equals:
                ended = "; the file is cut short" if source.ends_in_mid_line else ""
                raise source.error(number, f"expected '-key = value', found {line[:60]!r}{ended}")
            if key in fields:
                raise source.error(number, f"the header has {key!r} twice")
            if len(fields) == _MOST_FIELDS:
                raise source.error(number, f"the header has over {_MOST_FIELDS} lines")
            fields[key] = _Field(number, text)
        source.skip_line()
    here = source.lines_read + 1
    if not fields:
        found = f"it begins {line[:40]!r}" if line else "it is empty"
        raise source.error(here, f"neither a .wmt nor an Accel-Sim trace: {found}")
    if line and "\0" in line:
        raise source.error(here, "the file is corrupt: it has a NUL byte")
    return fields


def _check_version(source: TextSource, field: _Field | None) -> None:
    if field is None:
        return
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", field.text):
        raise source.error(field.line, f"impossible header: tracer version {field.text[:40]!r}")
    if float(field.text) > NEWEST_VERSION:
        cause = (
            f"trace version {field.text[:40]} is too new; warpmill reads 1.2 to {NEWEST_VERSION}"
        )
        raise source.error(field.line, cause)


def _read(source: TextSource, key: str, field: _Field, spelling: _Spelling) -> Any:
    try:
        return spelling.read(field.text)
    except ValueError:
        cause = f"{key} is {field.text[:40]!r}; expected a value such as {spelling.example}"
        raise source.error(field.line, cause) from None


def _check_possible(
    source: TextSource, fields: dict[str, _Field], kernel: Kernel, grid_key: str
) -> None:
    if fault := impossible_field(kernel):
        keys = {name: key for key, (name, _) in _FIELDS.items()} | {"grid": grid_key}
        key = keys[fault[0]]
        line, text = fields[key]
        cause = f"impossible header: {key} = {text[:40]}, but {fault[1]}"
        if key in _FUNCTION_ATTRIBUTES:
            values = ", ".join(
                f"{each} = {fields[each].text[:40]}" for each in _FUNCTION_ATTRIBUTES
            )
            cause += (
                f"; under CUDA 13, Accel-Sim's tracer writes garbage for all of {values}: copy the "
                "right values from a profile, or patch the tracer as in docs/simulators.md"
            )
        raise source.error(line, cause)
