"""Reading the YAML files that people write, and checking them against their schemas."""

import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from math import isfinite
from pathlib import Path
from typing import Any

import yaml

from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.files import read_text
from warpmill.models.base import Null, is_null, spacing_hint
from warpmill.sources import PROJECT

# With aliases spelt out: a few lines of them can stand for more than any memory holds.
MAX_VALUES = 1_000_000
MAX_DEPTH = 100

_SCALARS = ("str", "null", "bool", "int", "float", "timestamp", "value")
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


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
    """With `as_typed`, all values stay text, for `validate` to convert. Users' files are read so.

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


@cache
def schema(name: str) -> dict[str, Any]:
    return read_yaml(PROJECT / "workflow" / "schemas" / f"{name}.schema.yaml")


def check_schema(
    document: dict[str, Any], schema_name: str, source: Path | str, within: Sequence[str] = ()
) -> None:
    """Raise for the first fault in `document`, which is under the keys `within` of `source`."""
    # Imported here because it takes 0.1 s, and most jobs validate nothing.
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    fault = best_match(Draft202012Validator(schema(schema_name)).iter_errors(document))
    if fault is None:
        return
    cause = fault.message
    if fault.validator == "additionalProperties" and isinstance(fault.schema, dict):
        known = fault.schema.get("properties", {})
        assert isinstance(fault.instance, dict)
        key = next(str(k) for k in fault.instance if k not in known)
        hint = spacing_hint(key)
        cause = f"unknown key {key!r}{hint}" if hint else unknown("key", key, known)
    elif fault.validator == "enum" and isinstance(fault.validator_value, list):
        cause = unknown("value", str(fault.instance), fault.validator_value)
    elif fault.validator == "type" and isinstance(fault.instance, str):
        cause += spacing_hint(fault.instance)
    elif fault.validator in ("minimum", "maximum") and isinstance(fault.schema, dict):
        # A value far out of range is most often in another unit.
        cause += f" ({about})" if (about := fault.schema.get("description")) else ""
    place = ".".join(map(str, [*within, *fault.absolute_path]))
    raise WarpmillError(f"{source}: {place + ': ' if place else ''}{cause}")


def validate(
    document: dict[str, Any], schema_name: str, source: Path | str, within: Sequence[str] = ()
) -> dict[str, Any]:
    """Validate `document` once its text has the types that the schema asks for.

    A key of the schema with no value counts as absent, and one name serves where a list is wanted.
    """
    converted: dict[str, Any] = _converted(document, schema(schema_name))
    check_schema(converted, schema_name, source, within)
    return converted


def _converted(value: Any, rule: Any) -> Any:
    rule = rule if isinstance(rule, dict) else {}
    kinds = [rule["type"]] if isinstance(rule.get("type"), str) else rule.get("type", [])
    if isinstance(value, Mapping):
        known, others = rule.get("properties", {}), rule.get("additionalProperties")
        return {
            _converted(key, {"type": "string"}): _converted(item, known.get(key, others))
            for key, item in value.items()
            if not (is_null(item) and key in known) or "null" in known[key].get("type", ())
        }
    if isinstance(value, list):
        return [_converted(item, rule.get("items")) for item in value]
    if is_null(value):
        if kinds == ["string"]:
            return str(value or "")
        return "" if "string" in kinds and "null" not in kinds else None
    if not isinstance(value, str):
        return value
    if "boolean" in kinds:
        return _TRUTHS.get(value.casefold(), value)
    if "integer" in kinds or "number" in kinds:
        with suppress(ValueError):
            return int(value, 16 if value.startswith("0x") else 10)
        with suppress(ValueError):
            if isfinite(number := float(value)):
                return int(number) if number.is_integer() else number
    return [_converted(value, rule.get("items"))] if kinds == ["array"] else value
