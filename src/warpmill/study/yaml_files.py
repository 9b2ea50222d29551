"""Reading the YAML files that people write."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_text
from warpmill.models.base import Null, spacing_hint

# With aliases spelt out: a few lines of them can stand for more than any memory holds.
MAX_VALUES = 1_000_000
MAX_DEPTH = 100

_SCALARS = ("str", "null", "bool", "int", "float", "timestamp", "value")


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where PyYAML would silently keep the last."""

    def construct_document(self, node: yaml.Node) -> Any:
        level, values = [node], 0
        for _ in range(MAX_DEPTH):
            level = [each for each in level if isinstance(each, yaml.CollectionNode)]
            values += sum(len(each.value) for each in level)
            if values > MAX_VALUES:
                raise ValueError(f"more than the limit of {MAX_VALUES:,} values")
            items = (item for each in level for item in each.value)
            level = [part for x in items for part in (x if isinstance(x, tuple) else [x])]
        if level:
            raise RecursionError
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _TextLoader(_Loader):
    """Leaves scalars as typed. YAML would turn 010 into 8, 1.10 into 1.1 and `off` into False."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        kind = node.tag.rpartition(":")[2]
        if isinstance(node, yaml.ScalarNode) and kind in _SCALARS:
            return Null(node.value) if kind == "null" else _with_lines_joined(node)
        return super().construct_object(node, deep)


class _LenientLoader(_Loader):
    """For files that other tools read with plain PyYAML."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        return yaml.SafeLoader.construct_mapping(self, node, deep)


def _with_lines_joined(node: yaml.ScalarNode) -> str:
    """A backslash continues a line, as in a shell. Folded, it would escape the space after it."""
    text: str = node.value
    if node.style in ('"', "|"):  # the one has that escape itself, and the other is not folded
        return text
    source = str(node.start_mark.buffer)[node.start_mark.pointer : node.end_mark.pointer]
    ends_line = iter(re.findall(r"\\\\|\\([ \t]*[\r\n])?", source))
    return re.sub(r"\\\\|\\\s*", lambda found: " " if next(ends_line) else found[0], text)


def read_yaml(path: Path, as_typed: bool = False, last_key_wins: bool = False) -> dict[str, Any]:
    """With `as_typed`, all values stay text, for a model to convert. Users' files are read so.

    With `last_key_wins`, the file is read as Accel-Sim's scripts read it, repeated keys and all.
    """
    loader = _LenientLoader if last_key_wins else _TextLoader if as_typed else _Loader
    text = read_text(path)
    try:
        document = yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        raise WarpmillError(_syntax_fault(path, error)) from error
    except yaml.reader.ReaderError as error:
        cause = f"has the control character {chr(error.character)!r}; delete it"
        raise WarpmillError(f"{path}: {cause}") from error
    except RecursionError as error:
        raise WarpmillError(f"{path}: nested beyond the limit of {MAX_DEPTH} levels") from error
    except ValueError as error:  # also of a date or a number that cannot be
        raise WarpmillError(f"{path}: {error}") from error
    if document is None or isinstance(document, Null):
        return {}
    if not isinstance(document, dict):
        hint = spacing_hint(document) if isinstance(document, str) else ""
        raise WarpmillError(f"{path}: expected lines of the form 'key: value'{hint}")
    return document


def _syntax_fault(path: Path, error: yaml.MarkedYAMLError) -> str:
    if not error.problem_mark:
        return f"{path}: not valid YAML: {error.problem}"
    number = error.problem_mark.line + 1
    # A key that runs into its value shows only on a later line.
    for place, line in reversed(list(enumerate(read_text(path).splitlines()[:number], 1))[-2:]):
        if hint := spacing_hint(line.partition("#")[0]):
            return f"{path}, line {place}: not valid YAML{hint}"
    return f"{path}, line {number}: not valid YAML: {error.problem}"
