"""Kernels' names: demangled as NVBit prints them, and shortened for people to read."""

import ctypes
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from warpmill._core.errors import WarpmillError

_LONGEST = 44
# After a separator, and before a capital within a name.
BETWEEN_WORDS = re.compile(r"(?<=[_.:<,/ ])(?=[^_.:<,/ ])|(?<=[a-z])(?=[A-Z][a-z])")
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


def short_names(names: Iterable[str], longest: int = _LONGEST) -> list[str]:
    """Names that would come out alike are numbered from the second on."""
    seen: Counter[str] = Counter()
    shortened = []
    for short in (short_name(name, longest) for name in names):
        seen[short] += 1
        shortened.append(short if seen[short] == 1 else f"{short} #{seen[short]}")
    return shortened


def short_name(name: str, longest: int = _LONGEST) -> str:
    """The function without its namespaces and arguments; a generic one with its operation."""
    return clipped(_function(name), longest)


def clipped(text: str, longest: int) -> str:
    """At the end of a word, if one ends early enough."""
    if len(text) <= longest:
        return text
    ends = [found.start() for found in BETWEEN_WORDS.finditer(text[:longest])]
    return text[: max(ends, default=longest - 1)] + "…"


def _function(name: str) -> str:
    with suppress(WarpmillError):
        name = demangle(name)  # Accel-Sim's traces have only mangled names
    plain = _ANONYMOUS.sub("", name).removeprefix("void ")
    function = re.match(r"(?:\w+::)*(\w+)(?=[<(]|$)", plain)
    if not function:
        return name.strip() or "(no name)"
    words = _WORD.findall(_template_arguments(plain[function.end() :]))
    operation = next((word for word in words if not _BOILERPLATE.fullmatch(word)), None)
    if operation and _GENERIC.fullmatch(function[1]):
        family = function[1].removesuffix("_kernel").removeprefix("vectorized_")
        return f"{family}<{operation}>"
    return function[1]


def _template_arguments(text: str) -> str:
    depth = 0
    for place, character in enumerate(text):
        depth += (character == "<") - (character == ">")
        if depth <= 0:
            return text[:place]
    return text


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
