"""Compiling a GPU's modules for the built-in model, and wording their mistakes.

Nothing that is compiled here is kept on disk, so no edit can meet old code.
"""

import ast
import ctypes
import os
import random
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import ir, types
from numba.core.errors import NumbaWarning
from numpy.typing import NDArray

from warpmill import modules
from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.jit import NativeFunction, array_at
from warpmill.models.gpu import Gpu
from warpmill.models.modules import PLACES, Definition, define
from warpmill.simulators.modules.rewriting import PROGRESS, PROGRESS_AT, runnable_methods
from warpmill.timing import hooks
from warpmill.timing.hooks import BadAnswer, Socket, Starvation
from warpmill.timing.tables import WORD, dtype_of

# With this variable, modules run as plain Python, for a debugger.
_DEBUG = "WARPMILL_DEBUG_MODULES"
_MOST_BYTES = 64 << 20  # of one `self`, or one row
_SCALARS = {int: np.int64, float: np.float64, bool: np.bool_}

# What the model calls, and where that finds each argument of a hook.
_ENTRY = """
def entry(address):
    socket = array_at(address, 1, SOCKET)[0]
    array_at(PROGRESS_AT, 2, WORD)[1] = 0
    answer = hook({arguments})
    return {answer}
"""
_ROWS = ("lines", "warps", "sms")
_ARGUMENTS = {
    "self": "array_at(socket.own, 1, SELF)[0]",
    "access": "array_at(socket.access, 1, ACCESS)[0]",
    "count": "socket.count",
    **dict.fromkeys(_ROWS, "array_at(socket.first_row, socket.count, ROW)"),
    **dict.fromkeys(("way", "index", "block"), "socket.index"),
    **dict.fromkeys(("cycle", "line_address"), "socket.number"),
}


@contextmanager
def compiled_modules(gpu: Gpu) -> Iterator[dict[str, hooks.Module]]:
    """In their first state. A mistake that they make within the block is a `WarpmillError`."""
    is_interpreted = bool(os.environ.get(_DEBUG) or numba.config.DISABLE_JIT)
    codes, built = {}, {}
    for place, module in gpu.modules.items():
        definition = define(module.path, module.text, PLACES[place])
        numbers = gpu.parameters.model_dump() | module.parameters
        own = _blank(definition, definition.policy, numbers, module.parameters)
        row = _blank(definition, definition.row or modules.Line, numbers, {})
        codes[place] = code = _code(definition, own.dtype, row.dtype, is_interpreted)
        counters = list(module.counters[: len(definition.counters)])
        is_lasting = place.startswith("l2_") or place == "address_mapping"
        built[place] = hooks.Module(code.addresses, own, row, counters, is_lasting, module.charges)
    if any("random" in module.text for module in gpu.modules.values()):
        (_seed if is_interpreted else _compiled_seed)()
    try:
        yield built
    except Exception as error:
        for place, each in built.items():
            if each.socket.hook or codes[place].failure:
                raise codes[place].explain(error, each.socket) from None
        raise


def _blank(
    definition: Definition,
    owner: type,
    numbers: Mapping[str, Any],
    values: Mapping[str, Any],
    within: tuple[type, ...] = (),
) -> NDArray[Any]:
    """One record of a class, as it starts. The counters come first, as the model expects."""
    layout: list[tuple[Any, ...]] = []
    starts: dict[str, Any] = {}
    fields = definition.fields(owner)
    for each in sorted(fields, key=lambda each: not isinstance(each.default, modules.Counter)):
        line, start = definition.line_of(each.name, owner), each.default
        shape: tuple[int, ...] = ()
        if isinstance(start, modules.Array):
            shape, start = (_length(definition, line, start.length, numbers),), start.start
        if each.kind in (owner, *within):
            raise definition.error(line, f"{each.kind.__name__} cannot hold itself")
        if each.kind not in _SCALARS:
            start = _blank(definition, each.kind, numbers, {}, (owner, *within))
        kind = np.dtype(_SCALARS.get(each.kind) or start.dtype)
        if shape and each.kind is bool:
            kind = np.dtype(np.int8)  # Numba has no arrays of bool in a record
        if kind.itemsize * max(shape, default=1) > _MOST_BYTES:
            raise definition.error(line, f"{each.name} takes more than {_MOST_BYTES >> 20} MB")
        layout.append((each.name, kind, shape))
        if not isinstance(start, modules.Counter | None):
            starts[each.name] = values.get(each.name, start)
    # The model copies whole words.
    blank = np.zeros(1, np.dtype((_Record, np.dtype([*layout, ("_end", np.int64)], align=True))))
    with definition.blamed():
        for name, start in starts.items():
            blank[name] = start
    return blank


def _length(definition: Definition, line: int, length: Any, numbers: Mapping[str, Any]) -> int:
    if isinstance(length, str) and length not in numbers:
        raise definition.error(line, unknown("parameter", length, numbers))
    number = numbers[length] if isinstance(length, str) else length
    if not (isinstance(number, int) and number > 0):
        raise definition.error(line, f"an array's length is a whole number above 0, not {number!r}")
    return number


class _Record(np.record):  # type: ignore[misc]
    """For interpreted hooks: a field such as `size` or `base` hides NumPy's attribute."""

    def __getattribute__(self, name: str) -> Any:
        if name in np.void.__getattribute__(self, "dtype").names:
            return self[name]
        return super().__getattribute__(name)


class _Code:
    """A module's hooks, at addresses that the model can call."""

    def __init__(self, definition: Definition, own: Any, row: Any, is_interpreted: bool) -> None:
        self.definition, self.is_interpreted = definition, is_interpreted
        self.failure: tuple[BaseException, int] | None = None  # of an interpreted hook
        self._layouts = {"SELF": own, "ROW": row, "ACCESS": dtype_of(modules.Access)}
        self._methods = runnable_methods(definition, is_interpreted)
        self._kept: list[object] = []
        self.addresses = {name: self._entry(name) for name in definition.hooks}

    def _entry(self, name: str) -> int:
        gives = getattr(self.definition.kind, name).__annotations__["return"]
        names: dict[str, Any] = {**self._layouts, "SOCKET": dtype_of(Socket), "WORD": WORD}
        names |= {"array_at": array_at, "PROGRESS_AT": PROGRESS_AT, "hook": self._methods[name]}
        arguments = ", ".join(_ARGUMENTS[each] for each in self.definition.hooks[name])
        exec(_ENTRY.format(arguments=arguments, answer="answer" if gives else "0"), names)
        if self.is_interpreted:
            self._kept.append(callback := NativeFunction(self._guarded(name, names["entry"])))
            return ctypes.cast(callback, ctypes.c_void_p).value or 0
        try:
            with warnings.catch_warnings(action="ignore", category=NumbaWarning):
                if gives:
                    self._check_answer(name, names["hook"], gives)
                entry = numba.njit("int64(int64)")(names["entry"])
        except WarpmillError:
            raise
        except Exception as error:  # Numba raises many kinds
            raise self._not_compiled(name, error) from None
        self._check_assignments(names["hook"])
        self._kept.append(entry)
        (result,) = entry.overloads.values()
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))

    def _check_answer(self, name: str, hook: Any, gives: type) -> None:
        """Numba would cut a float down to an integer without a word."""
        own, row, access = map(numba.from_dtype, self._layouts.values())
        kinds = {"self": own, "access": access, **dict.fromkeys(_ROWS, row[::1])}
        arguments = tuple(kinds.get(each, types.int64) for each in self.definition.hooks[name])
        hook.compile(arguments)
        given = hook.overloads[arguments].signature.return_type
        if not isinstance(getattr(given, "type", given), types.Integer | types.Boolean):
            cause = f"{name} must return {gives.__name__}, and not {given}"
            raise self.definition.error(self.definition.line_of(name), cause)

    def _check_assignments(self, hook: Any) -> None:
        """It would do the same to a float that is stored in a field or a list."""
        for compiled in hook.overloads.values():
            typed = compiled.type_annotation
            for step, signature in typed.calltypes.items():
                if isinstance(step, ir.SetAttr | ir.SetItem | ir.StaticSetItem):
                    given = typed.typemap[step.value.name]
                    held = getattr(signature.args[0], "dtype", None)
                    held = signature.args[-1] if isinstance(step, ir.SetAttr) else held
                    if isinstance(given, types.Float) and isinstance(held, types.Integer):
                        cause = "an int cannot hold a float; declare it float, or use // or round()"
                        raise self.definition.error(step.loc.line, cause)
            for kind in typed.typemap.values():
                if isinstance(kind, types.Dispatcher):
                    self._check_assignments(kind.dispatcher)

    def _guarded(self, name: str, entry: Callable[[int], Any]) -> Callable[..., int]:
        def call(result: Any, _: object, address: int) -> int:
            socket = array_at(address, 1, dtype_of(Socket))[0]
            try:
                answer = entry(address)
                result[0] = bool(answer) if isinstance(answer, np.bool_) else answer
            except BaseException as error:
                self.failure, socket.hook = (error, self.definition.line_of(name)), 0
            return 0

        return call

    def _not_compiled(self, name: str, error: Exception) -> WarpmillError:
        """The cause and the line are somewhere in Numba's many."""
        definition, text = self.definition, re.sub(r"\x1b\[[\d;]*m", "", str(error))
        classes = definition.policy, definition.row or modules.Line, modules.Access
        if missing := re.search(r"^'(\w+)'$|name '(\w+)' is not defined", text, re.MULTILINE):
            word, uses = missing[1] or missing[2], ast.walk(definition.tree)
            lines = [
                node.lineno
                for node in uses
                if isinstance(node, ast.Attribute | ast.Name)
                and getattr(node, "attr" if missing[1] else "id", "") == word
            ]
            fields = (field.name for each in classes for field in definition.fields(each))
            known = [each for each in (fields if missing[1] else definition.names) if each != word]
            cause = unknown("field" if missing[1] else "name", word, known).split("; choose")[0]
            return definition.error(min(lines, default=definition.line_of(name)), cause)
        causes = (each for each in text.splitlines() if each and not each.startswith("Failed in"))
        operation = re.search(r">>> (.*)", text)
        cause = f"there is no {operation[1]}" if operation else next(causes, "")
        for owner, layout in zip(classes, self._layouts.values(), strict=True):
            cause = cause.replace(str(numba.from_dtype(layout)), owner.__name__)
        cause = re.sub(r"Record\(.*?;\d+;(True|False)\)", "a row", cause)
        place = re.search(rf'{re.escape(Path(definition.path).name)}(?:", line | \()(\d+)', text)
        line = int(place[1]) if place else definition.line_of(name)
        return definition.error(line, f"this cannot be compiled: {cause[:300]}")

    def explain(self, error: Exception, socket: Socket) -> BaseException:
        if self.failure:
            (raised, line), self.failure = self.failure, None
            return self.definition.raised(raised, line) if isinstance(raised, Exception) else raised
        name = next(name for name, address in self.addresses.items() if address == socket.hook)
        line = self.definition.line_of(name) if self.is_interpreted else int(PROGRESS[0])
        if isinstance(error, Starvation):
            cause = f"pick has let nothing on the GPU go on for {hooks.MOST_HELD_CYCLES:,} cycles"
        elif not isinstance(error, BadAnswer):
            return self.definition.raised(error, line)
        elif not 0 <= socket.answer < socket.count:
            cause = f"{name} returned {socket.answer}, which is not from 0 to {socket.count - 1}"
        elif self.definition.kind is modules.WarpScheduler:
            cause = f"pick returned {socket.answer}, but that warp is not ready"
        else:
            cause = f"pick returned {socket.answer}, but that SM has no room"
        return self.definition.error(line, cause)


_code = lru_cache(maxsize=None)(_Code)


def _seed() -> None:
    """A policy that draws numbers gives the same result every time."""
    random.seed(0)
    np.random.seed(0)


_compiled_seed = numba.njit(_seed)
