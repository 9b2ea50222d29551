"""The one place that gives Numba its options and its cache folder."""

import ctypes
import os
from collections.abc import Callable
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import lower_builtin, type_callable

from warpmill._core.compiler import Cache, Compiler, Step
from warpmill._core.hashes import source_hash

Function = TypeVar("Function", bound=Callable[..., Any])

# Reference counting slows these loops 10 to 40 times. Without it they cannot allocate.
_njit = partial(
    numba.njit, _nrt=False, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=Compiler
)

# Numba compiles a function anew for each width of its arguments; `int` would keep the width.
int64: Callable[[Any], int] = cast(Any, np.int64)


def _cache_folder(module: str) -> Path:
    """Numba misses edits to a callee in another file, so the folder is named by source hash."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or home / "warpmill" / "numba")
    package = module.split(".")[1]
    checked = "-checked" if numba.config.BOUNDSCHECK else ""
    return root / f"{package}-{source_hash(package)[:16]}{checked}"


@cache
@global_compiler_lock  # type: ignore[untyped-decorator]
def _loop(function: Callable[..., Any]) -> Any:
    """Made at its first call, which several threads may reach at once."""
    if numba.config.DISABLE_JIT:
        return function
    loop = _njit(nogil=True)(function)
    # Numba reads the folder once, as it makes the cache; other users of Numba keep theirs.
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_folder(function.__module__))
    try:
        loop._cache = Cache(function)
    finally:
        numba.config.CACHE_DIR = theirs
    return loop


def _step(function: Function, inline: bool) -> Function:
    step = _njit(forceinline=inline, no_cpython_wrapper=True)(function)
    # The type keeps only a weak reference.
    vars(function).update(_numba_type_=Step(step), step=step)
    return function


def compiled(function: Function) -> Function:
    """Compile a loop over arrays that Python has allocated. To compiled code it is a step."""

    @wraps(not_inlined(function))
    def call(*arguments: Any) -> Any:
        return _loop(function)(*arguments)

    return cast(Function, call)


def inlined(function: Function) -> Function:
    """Compile a step of such a loop into its callers. Python calls it as plain Python."""
    return _step(function, inline=True)


def not_inlined(function: Function) -> Function:
    """The same for a step that is rare, or long and has several callers, which call it."""
    return _step(function, inline=False)


def host_prefetch(array: Any, index: int) -> None:
    """Ask the host to bring `array[index]` into its cache. The index may be out of range."""


type_callable(host_prefetch)(lambda _: lambda array, index: types.none)


def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    address = builder.bitcast(builder.gep(array.data, [arguments[1]]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    llvm_prefetch = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    # For reading, into every level, of data.
    builder.call(llvm_prefetch, [address, *map(cgutils.int32_t, (0, 3, 1))])
    return context.get_dummy_value()


lower_builtin(host_prefetch, types.Array, types.Integer)(_emit_prefetch)


def array_at(address: int, length: int, dtype: Any) -> Any:
    """Memory that Python keeps alive. Compiled code must be given `dtype` as a constant."""
    return numba.carray(ctypes.c_void_p(int(address)), int(length), dtype)


type_callable(array_at)(lambda _: lambda address, length, dtype: types.Array(dtype.dtype, 1, "C"))


def _emit_array(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.return_type)(context, builder)
    size = context.get_abi_sizeof(context.get_data_type(signature.return_type.dtype))
    data, step = builder.inttoptr(arguments[0], array.data.type), cgutils.intp_t(size)
    layout = {"shape": [arguments[1]], "strides": [step], "itemsize": step}
    context.populate_array(array, data=data, meminfo=None, **layout)
    return array._getvalue()


lower_builtin(array_at, types.int64, types.int64, types.DType)(_emit_array)

# How Numba calls a function of one integer: it gives a status, and a result or an exception.
NativeFunction = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.POINTER(ctypes.c_int64), ctypes.c_void_p, ctypes.c_int64
)


def call_at(address: int, argument: int) -> int:
    """Call a function that Numba has compiled apart. Compiled code passes its exceptions on."""
    result = ctypes.c_int64()
    NativeFunction(int(address))(result, None, int(argument))
    return result.value


type_callable(call_at)(lambda _: lambda address, argument: types.int64)


def _emit_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    convention, kinds = context.call_conv, (types.int64, [types.int64])
    callee = builder.inttoptr(arguments[0], convention.get_function_type(*kinds).as_pointer())
    status, result = convention.call_function(builder, callee, *kinds, arguments[1:])
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


lower_builtin(call_at, types.int64, types.int64)(_emit_call)
