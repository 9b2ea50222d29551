"""Accel-Sim's options, read by the rules of its own parser."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_text

# By name, with its hyphen. Accel-Sim keeps the last value of an option, and so does a dict.
Options = dict[str, str]

# These end a whole run early, at a count of thread instructions, cycles or blocks.
LIMITS = ("-gpgpu_max_insn", "-gpgpu_max_cycle", "-gpgpu_max_cta", "-gpgpu_max_completed_cta")

_NAME = re.compile(r"-[A-Za-z_]\S*")
_WORD = re.compile(r'"(.*?)"(?!\S)|(\S+)', re.DOTALL)
_DEEPEST_INCLUSION = 8


def read_options(path: Path, depth: int = 0) -> Options:
    if depth > _DEEPEST_INCLUSION:
        raise WarpmillError(f"{path}: it includes itself through -config")
    return parse_options(read_text(path), str(path), path.parent, depth)


def parse_options(text: str, source: str, folder: Path, depth: int = 0) -> Options:
    """A file that the text includes is looked for in `folder`."""
    options: Options = {}
    for name, value in _pairs(text, source):
        if name == "-config":
            options |= read_options(folder / value, depth + 1)
        elif name != "-trace":
            options[name] = value
    return options


def format_options(options: Mapping[str, str]) -> str:
    return "".join(
        f"{name} {value}\n" if value.split() == [value] else f'{name} "{value}"\n'
        for name, value in options.items()
    )


def respelled(changes: Mapping[str, str], options: Mapping[str, str]) -> Options:
    """Several of Accel-Sim's own extras lack a prefix that their options have since gained."""

    def current(name: str) -> str:
        prefixed = f"-gpgpu_{name[1:]}"
        return prefixed if name not in options and prefixed in options else name

    return {current(name): value for name, value in changes.items()}


def whole_number(options: Mapping[str, str], name: str, position: int = 0) -> int:
    """A field of an option's value; 0 where there is none, which turns most options off."""
    fields = re.split("[:,]", options.get(name, ""))
    digits = re.match(r"\d+", fields[position]) if position < len(fields) else None
    return int(digits[0]) if digits else 0


def limits_of(options: Mapping[str, str]) -> dict[str, int]:
    return {name: limit for name in LIMITS if (limit := whole_number(options, name))}


def _pairs(text: str, source: str) -> Iterator[tuple[str, str]]:
    text = re.sub(r"#.*", "", re.sub(r"\r\n?", "\n", text))
    name = None
    for word in _WORD.finditer(text):
        quoted, bare = word.groups()
        if bare and _NAME.fullmatch(bare):
            if name:
                yield name, "1"  # a switch needs no value
            name = bare
        elif name and not (bare or "").startswith('"'):
            yield name, bare or " ".join(quoted.split())
            name = None
        else:
            line = text.count("\n", 0, word.start()) + 1
            cause = "a quotation is not closed" if name else "expected an option, such as -name"
            raise WarpmillError(f"{source}, line {line}: {cause}, at {word[0][:40]!r}")
    if name:
        yield name, "1"
