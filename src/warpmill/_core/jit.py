"""The one place that gives Numba its options and its cache folder."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, compiler, types
from numba.core.datamodel import default_manager
from numba.core.registry import cpu_target
from numba.extending import (
    NativeValue,
    lower_builtin,
    make_attribute_wrapper,
    models,
    register_jitable,
    register_model,
    type_callable,
    unbox,
)

from warpmill._core.hashes import source_hash

Function = TypeVar("Function", bound=Callable[..., Any])
State = TypeVar("State", bound=tuple[Any, ...])

# Reference counting slows these loops 10 to 40 times. Without it they cannot allocate.
# A wrapper for C would compile every inlined function a second time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# Numba compiles a function anew for each width of its arguments; `int` would keep the width.
int64: Callable[[Any], int] = cast(Any, np.int64)


def _cache_folder(module: str) -> Path:
    """Numba misses edits to a callee in another file, so the folder is named by source hash."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or home / "warpmill" / "numba")
    package = module.split(".")[1]
    checked = "-checked" if numba.config.BOUNDSCHECK else ""
    return root / f"{package}-{source_hash(package)[:16]}{checked}"


def compiled(function: Function) -> Function:
    """Compile a loop over arrays that Python has allocated."""
    # Numba reads the folder once, as it wraps the function; other users of Numba keep theirs.
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_folder(function.__module__))
    try:
        wrap = numba.njit(cache=True, nogil=True, **_OPTIONS)
        return cast(Function, wrap(function))
    finally:
        numba.config.CACHE_DIR = theirs


class _StepLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Numba optimises each function with all that it calls, and makes machine code of that.

    A step only ever runs as part of a loop, for which both are done again.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy, for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_specific()


class _StepCompiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _StepLibrary(self.state.targetctx.codegen(), "step")
        return super().define_pipelines()


def _step(function: Function, inline: bool) -> Function:
    register = register_jitable(forceinline=inline, pipeline_class=_StepCompiler, **_OPTIONS)
    return cast(Function, register(function))


def inlined(function: Function) -> Function:
    """Compile a step of such a loop into its callers. Python calls it as plain Python."""
    return _step(function, inline=True)


def merged(function: Function) -> Function:
    """The same for a step that has one caller and many steps below it.

    Numba compiles each function with all that it calls, and this one is not compiled by itself.
    """
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def not_inlined(function: Function) -> Function:
    """The same for a step that is long or rare, which its callers call."""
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


class Pinned(Generic[State]):
    """A named tuple that compiled functions are given again and again, as `pinned.state`.

    Numba would find the type of each of its fields and convert it at every call, which takes longer
    than a short call itself. Here that is done once. A class's fields must keep their types.
    """

    _types: ClassVar[dict[type, tuple[Any, int]]] = {}

    def __init__(self, state: State) -> None:
        if type(state) not in self._types:
            kind = numba.typeof(state)
            size = cpu_target.target_context.get_abi_sizeof(default_manager[kind].get_value_type())
            self._types[type(state)] = _PinnedType(kind), size
        self.state = state
        self._numba_type_, size = self._types[type(state)]
        # Whether the state has been converted, and then what came of that.
        self._converted = np.zeros(size // 8 + 2, np.int64)
        self.address = self._converted.ctypes.data


class _PinnedType(types.Type):
    def __init__(self, state: Any) -> None:
        self.state = state
        super().__init__(f"Pinned({state})")


def _unbox_pinned(kind: _PinnedType, pinned: Any, call: Any) -> Any:
    builder, python = call.builder, call.pyapi
    address, state = (python.object_getattr_string(pinned, name) for name in ("address", "state"))
    layout = ir.LiteralStructType([cgutils.bool_t, call.context.get_value_type(kind)])
    memory = builder.bitcast(python.long_as_voidptr(address), layout.as_pointer())
    is_converted, converted = (cgutils.gep_inbounds(builder, memory, 0, part) for part in (0, 1))
    with builder.if_then(builder.not_(builder.load(is_converted))):
        native = call.unbox(kind.state, state)
        builder.store(native.value, cgutils.gep_inbounds(builder, converted, 0, 0))
        builder.store(builder.not_(native.is_error), is_converted)
        if native.cleanup:
            native.cleanup()
    python.decref(address)
    python.decref(state)
    return NativeValue(builder.load(converted), is_error=builder.not_(builder.load(is_converted)))


register_model(_PinnedType)(
    lambda manager, kind: models.StructModel(manager, kind, [("state", kind.state)])
)
make_attribute_wrapper(_PinnedType, "state", "state")
unbox(_PinnedType)(_unbox_pinned)
