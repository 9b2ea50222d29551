"""Kernels' names: demangled as NVBit prints them, and shortened for people to read."""

import ctypes
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from warpmill._core.errors import WarpmillError

_LONGEST = 44
_ANONYMOUS = re.compile(r"<unnamed>::|\(anonymous namespace\)::")
# The last part of a qualified name.
_WORD = re.compile(r"\b[A-Za-z_]\w*\b(?!::)")
# These run whatever their template arguments say, so their own names tell nothing.
_GENERIC = re.compile(
    r"\w*elementwise_kernel\w*|reduce_kernel|multi_tensor_apply_kernel|(device_|_)?[Kk]ernel\d?"
)
# Types, and the wrappers that PyTorch and Thrust put around an operation.
_BOILERPLATE = re.compile(
    r"void|bool|char|short|int|long|float|double|(un)?signed|const|true|false|T\d+|"
    r"lambda|instance|operator|array|tuple|complex|Half|BFloat16|__half|__nv_bfloat16|"
    r"gpu_kernel_impl\w*|func_wrapper_t|ReduceOp|([AB]?Unary|Binary(Op\w*)?)Functor|"
    r"Tensor(Iterator|List)\w*|\w*OffsetCalculator|(Load|Store)With\w*Cast|ParallelForAgent"
)


def short_names(names: Iterable[str]) -> list[str]:
    """Names that would come out alike are numbered from the second on."""
    seen: Counter[str] = Counter()
    shortened = []
    for short in map(short_name, names):
        seen[short] += 1
        shortened.append(short if seen[short] == 1 else f"{short} #{seen[short]}")
    return shortened


def short_name(name: str) -> str:
    """The function without its namespaces and arguments; a generic one with its operation."""
    with suppress(WarpmillError):
        name = demangle(name)  # Accel-Sim's traces have only mangled names
    plain = _ANONYMOUS.sub("", name).removeprefix("void ")
    function = re.match(r"(?:\w+::)*(\w+)(?=[<(]|$)", plain)
    if not function:
        return _clipped(name.strip() or "(no name)")
    words = _WORD.findall(_template_arguments(plain[function.end() :]))
    operation = next((word for word in words if not _BOILERPLATE.fullmatch(word)), None)
    if operation and _GENERIC.fullmatch(function[1]):
        family = function[1].removesuffix("_kernel").removeprefix("vectorized_")
        return _clipped(f"{family}<{operation}>")
    return _clipped(function[1])


def _template_arguments(text: str) -> str:
    depth = 0
    for place, character in enumerate(text):
        depth += (character == "<") - (character == ">")
        if depth <= 0:
            return text[:place]
    return text


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def demangle(name: str) -> str:
    """By the C++ runtime's own function, which NVBit calls too."""
    if not name.startswith("_Z"):
        return name
    runtime = _runtime()
    text = runtime["__cxa_demangle"]
    text.restype = ctypes.c_void_p
    if not (address := text(name.encode(), None, None, None)):
        return name
    try:
        return ctypes.string_at(address).decode()
    finally:
        runtime.free(ctypes.c_void_p(address))


@cache
def _runtime() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libstdc++.so.6")
    except OSError as error:
        raise WarpmillError(f"matching the tracer's kernel names needs {error}") from error
