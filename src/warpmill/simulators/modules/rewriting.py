"""A module's functions, rewritten so that Numba takes them and a mistake can name its line."""

import ast
from graphlib import CycleError, TopologicalSorter
from inspect import isfunction
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic

from warpmill._core.jit import array_at
from warpmill.models.modules import Definition
from warpmill.timing.tables import WORD

# The line that a compiled hook is at, and the turns that its loops have taken.
PROGRESS = np.zeros(2, np.int64)
PROGRESS_AT = PROGRESS.ctypes.data
_MOST_TURNS = 10_000_000  # of the `while` loops in one call of a hook
# What Numba lacks. `_Rewriter` uses the last two for `min` and `max` with a key.
_MISSING: dict[str, Any] = {
    "any": lambda items: len([1 for item in items if item]) > 0,
    "all": lambda items: len([1 for item in items if not item]) == 0,
    "_index_of_min": lambda keys: keys.index(min(keys)),
    "_index_of_max": lambda keys: keys.index(max(keys)),
}


def runnable_methods(definition: Definition, is_interpreted: bool) -> dict[str, Any]:
    """By name, as functions whose first argument is a record. Compiled ones compile when used."""
    _refuse_recursion(definition)
    tree = _Rewriter(definition, is_interpreted).visit(ast.parse(definition.text))
    # The file is run again, and its top level may call its functions.
    plain = dict.fromkeys(("_at", "_turn"), lambda value, line: value) | _MISSING
    ast.fix_missing_locations(tree)
    copy = Definition(definition.path, definition.text, definition.kind, tree, plain)
    names = copy.names
    names |= {f"_self_{name}": method for name, method in copy.methods().items()}
    if not is_interpreted:
        jit = numba.njit(boundscheck=True)
        names |= {name: jit(value) for name, value in names.items() if isfunction(value)}
        names |= {"_at": _at, "_turn": _turn}
    return {name: names[f"_self_{name}"] for name in copy.methods()}


def _refuse_recursion(definition: Definition) -> None:
    """Compiled code that runs out of stack would end the process."""
    methods = definition.methods()
    functions = {
        f"self.{node.name}" if node.name in methods and node.col_offset else node.name: node
        for node in ast.walk(definition.tree)
        if isinstance(node, ast.FunctionDef)
    }
    calls = {
        name: {ast.unparse(node.func) for node in ast.walk(each) if isinstance(node, ast.Call)}
        for name, each in functions.items()
    }
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as cycle:
        name = cycle.args[1][0]
        raise definition.error(functions[name].lineno, f"{name} calls itself; use a loop") from None


class _Rewriter(ast.NodeTransformer):
    """Makes methods into functions, and has each step that can fail note its line first.

    Generators become lists, since Numba has no such expressions.
    """

    def __init__(self, definition: Definition, is_interpreted: bool) -> None:
        self._methods, self._is_interpreted = definition.methods(), is_interpreted
        self._depth = 0

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.FunctionDef):
            self._depth += 1
            body = ast.Module(node.body, [])  # annotations and defaults stay as they are
            self.generic_visit(body)
            node.body = body.body
            self._depth -= 1
            return node
        self.generic_visit(node)
        if not self._depth:
            return node
        match node:
            case ast.Call(func=ast.Attribute(ast.Name("self") as own, name)) if (
                name in self._methods
            ):
                node.func, node.args = ast.Name(f"_self_{name}", ast.Load()), [own, *node.args]
        return node if self._is_interpreted else self._note_line(node)

    def _note_line(self, node: Any) -> Any:
        def noted(value: Any, by: str = "_at") -> ast.Call:
            call = ast.Call(ast.Name(by, ast.Load()), [value, ast.Constant(node.lineno)], [])
            return ast.copy_location(call, node)

        match node:
            case ast.GeneratorExp():
                return ast.copy_location(ast.ListComp(node.elt, node.generators), node)
            case ast.Call(
                ast.Name("min" | "max" as which),
                [items],
                [ast.keyword("key", ast.Lambda(key, value))],
            ):
                if isinstance(items, ast.Call):  # a range has no items by index
                    items = ast.Call(ast.Name("list", ast.Load()), [items], [])
                each = ast.comprehension(ast.Name(key.args[0].arg, ast.Store()), items, [], 0)
                best = ast.Name(f"_index_of_{which}", ast.Load())
                index = ast.Call(best, [noted(ast.ListComp(value, [each]))], [])
                return ast.copy_location(ast.Subscript(items, index, ast.Load()), node)
            case ast.Subscript(slice=ast.Constant() | ast.Slice() | ast.Tuple()):
                node.value = noted(node.value)
            case ast.Subscript():
                node.slice = noted(node.slice)
            case ast.BinOp(op=ast.Div() | ast.FloorDiv() | ast.Mod()):
                node.right = noted(node.right)
            case (
                ast.AugAssign(op=ast.Div() | ast.FloorDiv() | ast.Mod())
                | ast.Return(value=ast.expr())
            ):
                node.value = noted(node.value)
            case ast.Call(args=[first, *_]) if not isinstance(first, ast.Constant | ast.Starred):
                node.args[0] = noted(first)
            case ast.While():
                node.body.insert(0, ast.Expr(noted(ast.Constant(0), "_turn")))
            case ast.Assert():
                node.test = noted(node.test)
            case ast.Raise():
                return [ast.Expr(noted(ast.Constant(0))), node]
        return node


@intrinsic  # type: ignore[untyped-decorator]
def _at(_: Any, value: Any, line: Any) -> Any:
    """Note the line, and give the value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = cgutils.intp_t(PROGRESS_AT).inttoptr(cgutils.intp_t.as_pointer())
        builder.store(arguments[1], address)
        return impl_ret_borrowed(context, builder, value, arguments[0])

    return value(value, types.int64), emit


@numba.njit  # type: ignore[untyped-decorator]
def _turn(_: int, line: int) -> None:
    progress = array_at(PROGRESS_AT, 2, WORD)
    progress[1] += 1
    if progress[1] > _MOST_TURNS:
        progress[0] = line
        raise RuntimeError("this loop does not end")
