"""Has PyTorch put an NVTX range around each operator and module, with no edit to the program.

This runs in the program's own Python, which lacks warpmill and may be an older one.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
from contextlib import suppress
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# Variables. One names a file to create if the program imports PyTorch; the other asks for marks.
TORCH_NOTE, MARKS = "WARPMILL_TORCH_NOTE", "WARPMILL_MARKS"
# What the text of a module's range starts with.
MODULE = "warpmill module: "


def watch_for_torch() -> None:
    if TORCH_NOTE in os.environ or MARKS in os.environ:
        sys.meta_path.insert(0, _TorchFinder())


class _TorchFinder:
    """PyTorch is not imported here: the program may have variables to set first."""

    is_searching = False

    def find_spec(self, name: str, *_: Any, **__: Any) -> Any:
        if name != "torch" or self.is_searching:
            return None
        self.is_searching = True
        spec: Any = find_spec(name)
        self.is_searching = False
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_mark(module: Any) -> None:
                load(module)
                if MARKS in os.environ:
                    _Operators(module).mark()
                    _mark_modules(module)
                else:
                    with suppress(OSError):
                        Path(os.environ[TORCH_NOTE]).touch()

            spec.loader.exec_module = load_and_mark
        return spec


class _Operators(threading.local):
    """The ranges of `emit_nvtx`, which cannot serve itself: it starts CUDA, and so forbids forks.

    Each thread turns them on for itself, and its backward passes inherit them.
    """

    def __init__(self, torch: Any) -> None:
        self.profiler, self.is_on = torch.autograd.profiler, False

    def mark(self) -> None:
        self.start()
        atexit.register(self.stop)
        self.profiler._run_on_profiler_start()  # so that torch.compile names its kernels too
        _wrap(threading.Thread, "_bootstrap_inner", self.start, self.stop)
        # A thread can have only one profiler, and the program's own comes first.
        _wrap(self.profiler, "_prepare_profiler", before=self.stop)
        _wrap(self.profiler, "_enable_profiler", before=self.stop)
        _wrap(self.profiler, "_disable_profiler", after=self.start)

    def start(self) -> None:
        profiler = self.profiler
        flags = (True, False, False, False, False)  # shapes alone
        options = (profiler.ProfilerState.NVTX, *flags, profiler._ExperimentalConfig())
        with suppress(RuntimeError):  # the program's own profiler covers all threads
            profiler.torch.autograd._enable_profiler(profiler.ProfilerConfig(*options), set())
            self.is_on = True

    def stop(self) -> None:
        if self.is_on:
            self.profiler.torch.autograd._disable_profiler()
            self.is_on = False


def _wrap(owner: Any, name: str, before: Any = tuple, after: Any = tuple) -> None:
    function = getattr(owner, name)

    @wraps(function)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        before()
        try:
            return function(*arguments, **keywords)
        finally:
            after()

    setattr(owner, name, wrapped)


def _mark_modules(torch: Any) -> None:
    """Not by forward hooks, which torch.compile would have to trace."""
    call, nvtx = torch.nn.Module._call_impl, torch._C._nvtx
    paths, calling = torch.utils.weak.WeakIdKeyDictionary(), threading.local()

    def _call_impl(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return call(self, *arguments, **keywords)
        caller = getattr(calling, "path", "")
        if self not in paths:
            model = getattr(self, "_orig_mod", self)  # within torch.compile's wrapper
            paths[self] = f"{caller}.{type(model).__name__}".lstrip(".")
            for path, part in model.named_modules(prefix=paths[self]):
                paths.setdefault(part, path)
        calling.path = paths[self]
        nvtx.rangePushA(MODULE + calling.path)
        try:
            return call(self, *arguments, **keywords)
        finally:
            nvtx.rangePop()
            calling.path = caller

    # torch.compile goes by a function's file to tell PyTorch's plumbing from code to compile.
    _call_impl.__code__ = _call_impl.__code__.replace(co_filename=call.__code__.co_filename)
    torch.nn.Module._call_impl = _call_impl
