"""Python runs this as each process of a profiled program starts.

nsys saves a process's launches as it exits. The workers of `multiprocessing` never get there: a
forked one ends by `os._exit`, and a pool's by SIGTERM. The profile would lack their launches.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import NoReturn

from warpmill_marks import watch_for_torch  # type: ignore[import-not-found]

_PAUSE_SECONDS = 0.2
_MOST_PAUSES = 15
_exit = os._exit


def _save_launches() -> None:
    with suppress(OSError, ImportError):
        import ctypes

        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
        if driver.cuCtxSynchronize() == 0:
            driver.cuProfilerStop()
            _wait_for_other_threads()


def _wait_for_other_threads() -> None:
    """That call only asks a thread of nsys's to save the launches, and does not wait for it."""
    for _ in range(_MOST_PAUSES):
        before = time.process_time()
        time.sleep(_PAUSE_SECONDS)
        if time.process_time() - before < _PAUSE_SECONDS / 100:
            return


def _save_and_exit(status: int) -> NoReturn:
    _save_launches()
    _exit(status)


def _save_and_terminate(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _save_launches()
    signal.raise_signal(signal.SIGTERM)


os._exit = _save_and_exit
if signal.getsignal(signal.SIGTERM) != signal.SIG_IGN:
    signal.signal(signal.SIGTERM, _save_and_terminate)

watch_for_torch()

# This file hides the installation's own, if there is one.
sys.path[:] = [folder for folder in sys.path if folder != __file__.rpartition(os.sep)[0]]
if (_hidden := PathFinder.find_spec(__name__)) and _hidden.loader:
    sys.modules[__name__] = module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules[__name__])
