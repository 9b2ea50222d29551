"""The one place that gives Numba its options and its cache folder."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from warpmill._core.hashes import source_hash

Function = TypeVar("Function", bound=Callable[..., Any])

# Reference counting slows these loops 10 to 40 times. Without it they cannot allocate.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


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
        wrap = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
        return cast(Function, wrap(function))
    finally:
        numba.config.CACHE_DIR = theirs


def inlined(function: Function) -> Function:
    """Compile a step of such a loop into its callers. Python calls it as plain Python."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def host_cache_prefetch(array: Any, index: int) -> None:
    """Ask the host to bring `array[index]` into its cache. The index may be out of range."""


def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    address = builder.bitcast(builder.gep(array.data, [arguments[1]]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    llvm_prefetch = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    # For reading, into every level, of data.
    builder.call(llvm_prefetch, [address, *map(cgutils.int32_t, (0, 3, 1))])


_prefetch = intrinsic(lambda _, array, index: (numba.void(array, numba.intp), _emit_prefetch))
overload(host_cache_prefetch, jit_options=_OPTIONS)(
    lambda array, index: lambda array, index: _prefetch(array, index)
)
