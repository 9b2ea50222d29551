"""A module's file: running it, and checking what it declares. Nothing here needs Numba."""

import ast
import linecache
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from inspect import isfunction, signature
from math import inf
from pathlib import Path
from typing import Annotated, Any, ClassVar, get_args, get_origin, get_type_hints

from pydantic import Field, create_model

from warpmill import modules
from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.files import read_text
from warpmill.models.base import Integer, Model, Number
from warpmill.models.energy import EVENTS
from warpmill.models.metrics import RESERVED_NAMES

# The keys of `modules` in a GPU's file.
PLACES: dict[str, type] = {
    "l1_replacement": modules.Replacement,
    "l2_replacement": modules.Replacement,
    "l1_prefetcher": modules.Prefetcher,
    "l2_prefetcher": modules.Prefetcher,
    "l1_observer": modules.Observer,
    "l2_observer": modules.Observer,
    "warp_scheduler": modules.WarpScheduler,
    "block_scheduler": modules.BlockScheduler,
    "address_mapping": modules.AddressMapping,
}
_ROWS: dict[type, type] = {
    modules.Replacement: modules.Line,
    modules.WarpScheduler: modules.Warp,
    modules.BlockScheduler: modules.Sm,
}
_SCALARS = {int: Annotated[Integer, Field(ge=-(2**63), lt=2**63)], float: Number, bool: bool}
_MODELS_COUNTERS = re.compile(
    r"stall_.*|l1_local_sectors|l2_(atomic|dirtied)_sectors|forced_releases|polls_skipped"
    r"|(vector|tensor)_flops|(tensor|load_store)_cycles|l2_busy_bytes|grid_blocks"
    r"|l[12]_(miss_wait_cycles|tlb_misses)|dram_(row_hits|row_misses|turnarounds)"
    r"|(l1_)?prefetches_(issued|useful|late|unused|resident)"
)


class Module(Model):
    """A module in its place on a GPU. Jobs run this text, whatever has become of the file."""

    path: str
    text: str
    parameters: dict[str, bool | int | float]
    counters: tuple[str, ...]  # as they are reported, with those that the model keeps for it
    picojoules: dict[str, float | str] = {}  # of a count, or the parameter that has them

    @property
    def charges(self) -> dict[str, float]:
        """In pJ, by counter."""
        given = self.picojoules.items()
        return {name: self.parameters[pj] if isinstance(pj, str) else pj for name, pj in given}

    @property
    def name(self) -> str:
        return Path(self.path).stem


@dataclass(frozen=True)
class Declared:
    """A field that one of a module's classes declares."""

    name: str
    kind: type  # int, float, bool or a class of such fields; of the items, if it is an array
    default: Any  # a number, an `Array`, a `Counter` or None


class Definition:
    """What running a module's text defines. Or else `tree` is run, with the names `given`."""

    def __init__(
        self,
        path: str,
        text: str,
        kind: type,
        tree: ast.Module | None = None,
        given: Mapping[str, Any] | None = None,
    ) -> None:
        self.path, self.text, self.kind = path, text, kind
        # For tracebacks and debuggers. With no time of change, the entry is never dropped.
        linecache.cache[path] = len(text), None, text.splitlines(keepends=True), path
        self.names = {"__name__": Path(path).stem, **(given or {})}
        with self.blamed():
            self.tree = ast.parse(text, path)
            self._check_imports()
            exec(compile(tree or self.tree, path, "exec", dont_inherit=True), self.names)
        policy = self._subclass(kind)
        if not policy:
            raise self.error(1, f"it needs a class that derives from {kind.__name__}")
        self.policy = policy
        self.row = kind in _ROWS and (self._subclass(_ROWS[kind]) or _ROWS[kind])
        self.hooks = self._find_hooks()
        fields = self.fields(policy)
        self.counters = {
            each.name: each.default for each in fields if isinstance(each.default, modules.Counter)
        }
        public = (each for each in fields if not each.name.startswith("_"))
        self.parameters = [each for each in public if isinstance(each.default, int | float)]

    def error(self, line: int, cause: str) -> WarpmillError:
        return WarpmillError(f"{self.path}:{line}: {cause}")

    def line_of(self, name: str, owner: type | None = None) -> int:
        """Where a class of the file declares a field or a method, or else where the class is."""
        wanted = (owner or self.policy).__name__
        classes = (node for node in ast.walk(self.tree) if isinstance(node, ast.ClassDef))
        for node in sorted(classes, key=lambda node: node.name != wanted):
            for each in node.body:
                if re.match(rf"(def )?{name}\b", ast.unparse(each)):
                    return each.lineno
            if node.name == wanted and not hasattr(owner or self.policy, name):
                return node.lineno
        return 1

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Word what the file's own code raises."""
        try:
            yield
        except WarpmillError:
            raise
        except SyntaxError as error:
            raise self.error(error.lineno or 1, error.msg) from None
        except (Exception, SystemExit) as error:
            raise self.raised(error) from error

    def raised(self, error: BaseException, line: int = 1) -> WarpmillError:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno or 1 for frame in frames if frame.filename == self.path]
        cause = traceback.format_exception_only(error)[0].partition("\n")[0]
        return self.error([line, *lines][-1], cause)

    def fields(self, owner: type) -> list[Declared]:
        """Those of its bases come first."""
        with self.blamed():
            hints = get_type_hints(owner, self.names)
        for name, value in vars(owner).items():
            if not (name in hints or name.startswith("__") or isfunction(value)):
                raise self.error(self.line_of(name, owner), f"{name} needs a type, such as int")
        return [self._field(owner, name, hint) for name, hint in hints.items()]

    def _field(self, owner: type, name: str, hint: Any) -> Declared:
        default, is_list = getattr(owner, name, None), get_origin(hint) is list
        kind = get_args(hint)[0] if is_list else hint
        if is_list != isinstance(default, modules.Array):
            cause = f"declare a list as in `{name}: list[int] = array(16)`"
        elif isinstance(default, modules.Counter) and not (kind is int and owner is self.policy):
            cause = f"a counter is an int of the class {self.policy.__name__}"
        elif kind not in _SCALARS and not (is_list and self._is_own(kind)):
            cause = f"{name} must be an int, a float, a bool, or a list of those or of a class"
        elif not isinstance(default, modules.Array | modules.Counter | int | kind | None):
            cause = f"{default!r} is not of type {kind.__name__}"
        else:
            return Declared(name, kind, default)
        raise self.error(self.line_of(name, owner), cause)

    def _is_own(self, value: object) -> bool:
        return isinstance(value, type) and value.__module__ == self.names["__name__"]

    def _subclass(self, base: type) -> type | None:
        """The one that no other derives from."""
        found = [each for each in self.names.values() if self._is_own(each)]
        found = [each for each in found if issubclass(each, base) and not each.__subclasses__()]
        if len(found) > 1:
            cause = f"a file can have only one class that derives from {base.__name__}"
            raise self.error(self.line_of("class", found[1]), cause)
        return found[0] if found else None

    def _check_imports(self) -> None:
        """A result's key covers this file, and would miss an edit to another."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [alias.name for alias in node.names]
                for name in [node.module or "."] if isinstance(node, ast.ImportFrom) else names:
                    if name.split(".")[0] not in {"warpmill", "numpy", *sys.stdlib_module_names}:
                        cause = f"a module is one file, and cannot import {name}; copy the code in"
                        raise self.error(node.lineno, cause)

    def _find_hooks(self) -> dict[str, list[str]]:
        """Those that it overrides, each with the names of its arguments in the base class."""
        known = {
            name: list(signature(each).parameters)
            for name, each in vars(self.kind).items()
            if isfunction(each) and name != "prefetch"
        }
        called = {node.attr for node in ast.walk(self.tree) if isinstance(node, ast.Attribute)}
        hooks = {}
        for name, method in self.methods().items():
            if name in known and method is not getattr(self.kind, name):
                hooks[name] = known[name]
                if len(signature(method).parameters) != len(known[name]):
                    raise self.error(self.line_of(name), f"{name} takes ({', '.join(known[name])})")
            elif (name not in called and not hasattr(self.kind, name)) or name == "__init__":
                raise self.error(self.line_of(name), unknown("hook", name, known))
        return hooks

    def methods(self) -> dict[str, Any]:
        members = (item for each in reversed(self.policy.__mro__) for item in vars(each).items())
        return {name: value for name, value in members if isfunction(value)}


@lru_cache
def define(path: str, text: str, kind: type) -> Definition:
    return Definition(path, text, kind)


def read_module(path: Path, place: str) -> Module:
    """With its parameters at their defaults."""
    text = read_text(path).replace("\r\n", "\n")
    definition = define(str(path), text, PLACES[place])
    prefix = "l1_" * place.startswith("l1_")
    parameters = {each.name: each.kind(each.default) for each in definition.parameters}
    for name, (pj,) in definition.counters.items():
        if pj not in [*parameters] and not (isinstance(pj, int | float) and 0 <= pj < inf):
            cause = f"pj is a number of 0 or more, or the name of a parameter, not {pj!r}"
            raise definition.error(definition.line_of(name), cause)
        if prefix + name in {*RESERVED_NAMES, *EVENTS} or _MODELS_COUNTERS.fullmatch(prefix + name):
            cause = f"the model has a figure called {prefix + name}; rename the counter"
            raise definition.error(definition.line_of(name), cause)
    kept = modules.PREFETCH_COUNTERS if definition.kind is modules.Prefetcher else ()
    return Module(
        path=str(path),
        text=text,
        parameters=parameters,
        counters=tuple(prefix + name for name in (*definition.counters, *kept)),
        picojoules={prefix + name: pj for name, (pj,) in definition.counters.items() if pj},
    )


def with_parameters(module: Module, changes: Mapping[str, Any], source: str) -> Module:
    """`changes` may be text, as a GPU's file has it."""
    fields: dict[str, Any] = {
        name: (_SCALARS[type(value)], value) for name, value in module.parameters.items()
    }
    declared: type[Model] = create_model(module.name, __base__=_Parameters, **fields)
    checked = declared.read(changes, source)
    changed = module.model_copy(update={"parameters": checked.model_dump()})
    for name, pj in changed.charges.items():
        if pj < 0:
            raise WarpmillError(f"{source}: {module.picojoules[name]}: an energy cannot be {pj}")
    return changed


class _Parameters(Model):
    noun: ClassVar[str] = "parameter"
