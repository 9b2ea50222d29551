"""The base of every type that is read from a file: the config, apps, GPUs and jobs' requests.

A field declares a key once, with its type, limits, default and description. `docs/generate.py`
makes the schemas and the manual's tables from the fields.
"""

import ast
import inspect
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from math import isfinite
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Strict,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from warpmill._core.errors import WarpmillError, unknown

Item = TypeVar("Item")

# By the start of pydantic's name for the fault.
_TYPES = {
    "int": "an integer",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string_type": "text",
    "tuple_type": "a list",
    "list_type": "a list",
    "dict_type": "a section of keys",
    "model_type": "a section of keys",
}
_LIMITS = {
    "greater_than_equal": "{!r} is less than the minimum of {ge:.12g}",
    "greater_than": "{!r} must be more than {gt:.12g}",
    "less_than_equal": "{!r} is greater than the maximum of {le:.12g}",
    "less_than": "{!r} must be less than {lt:.12g}",
    "too_short": "it lists {actual_length}, and needs at least {min_length}",
    "too_long": "it lists more than the limit of {max_length:,}",
    "string_too_short": "it is empty",
    "string_pattern_mismatch": "{!r} does not match {pattern}",
}


class Null(str):
    """YAML's `null`, `~` or nothing, as typed: no value after a key, and a word anywhere else."""


def is_null(value: object) -> bool:
    return value is None or isinstance(value, Null)


def as_number(value: Any) -> Any:
    """The number that text spells, if it spells one. 010 is ten, and 1e3 is an integer."""
    if isinstance(value, str):
        with suppress(ValueError):
            return int(value, 16 if value.startswith("0x") else 10)
        with suppress(ValueError):
            value = number if isfinite(number := float(value)) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) and not is_null(value) else value


# Users' files are read as text, for these to convert. Strict, or `true` would pass for 1.
Integer = Annotated[int, Strict(), BeforeValidator(as_number)]
Number = Annotated[float, Strict(), BeforeValidator(as_number)]
Text = Annotated[str, StringConstraints(min_length=1)]
# One value serves for a list of one.
Several = Annotated[tuple[Item, ...], BeforeValidator(as_list)]


class Model(BaseModel):
    # Deferred, so that a job pays only for the models that it uses.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    # What a message calls one of the fields.
    noun: ClassVar[str] = "key"

    @classmethod
    def read(cls, document: Any, source: Path | str, within: Sequence[str] = ()) -> Self:
        """`document` is under the keys `within` of `source`. Its first fault is one line."""
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(str(key) for key in (*within, *fault["loc"]) if key != "[key]")
            cause = cls._cause(fault)
            raise WarpmillError(f"{source}: {place + ': ' if place else ''}{cause}") from None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, keys: Any) -> Any:
        """A key with no value counts as absent."""
        if not isinstance(keys, Mapping):
            return keys
        if cls.model_config.get("extra") == "forbid":
            for key in (str(key) for key in keys if key not in cls.model_fields):
                if hint := spacing_hint(key):
                    raise WarpmillError(f"unknown {cls.noun} {key!r}{hint}")
                raise WarpmillError(unknown(cls.noun, key, cls.model_fields))
        return {key: value for key, value in keys.items() if not is_null(value)}

    @classmethod
    def _cause(cls, fault: ErrorDetails) -> str:
        kind, value, facts = fault["type"], fault["input"], fault.get("ctx", {})
        if kind == "value_error":
            return str(facts["error"])
        if kind == "missing":
            return "it is required"
        if kind == "literal_error":
            choices = re.split(", | or ", facts["expected"].replace("'", ""))
            return unknown("value", str(value), choices)
        if kind in _LIMITS:
            # A value far out of range is most often in another unit.
            about = cls._description(fault["loc"]) if "_than" in kind else None
            return _LIMITS[kind].format(as_number(value), **facts) + (about or "")
        if wanted := next((_TYPES[start] for start in _TYPES if kind.startswith(start)), None):
            hint = spacing_hint(value) if isinstance(value, str) else ""
            return f"{value!r} is not {wanted}{hint}"
        return fault["msg"]

    @classmethod
    def _description(cls, place: Sequence[int | str]) -> str | None:
        if not (place and (field := cls.model_fields.get(str(place[0])))):
            return None
        if isinstance(field.annotation, type) and issubclass(field.annotation, Model):
            return field.annotation._description(place[1:])
        return field.description and f" ({field.description.rstrip('.')})"


Described = TypeVar("Described", bound=Model)


def with_docstrings(model: type[Described]) -> type[Described]:
    """Make the docstring below each field its description.

    pydantic's `use_attribute_docstrings` searches every loaded module, at the start of every job.
    """
    nodes = ast.parse(inspect.getsource(sys.modules[model.__module__])).body
    (own,) = (n for n in nodes if isinstance(n, ast.ClassDef) and n.name == model.__name__)
    for pair in pairwise(own.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                model.model_fields[name].description = inspect.cleandoc(text)
    return model


def spacing_hint(text: str) -> str:
    """The slips of spacing that an editor does not show, or that other formats allow."""
    if "\t" in text:
        return "; it has a tab, where YAML allows only spaces"
    if "\xa0" in text:
        return "; it has a no-break space, as text from a web page may; type a plain one"
    if key := re.match(r"\s*([\w.-]+)(?::\S|\s*=)", text):
        return f"; write '{key[1]}: ', with a colon and then a space"
    return ""
