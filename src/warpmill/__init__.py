"""From a GPU program to simulated performance figures with error bars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from warpmill._core.errors import WarpmillError
    from warpmill.profiling import read_profile
    from warpmill.reporting.diff import diff_results
    from warpmill.sampling import sample
    from warpmill.study.interface import load_gpu, read_breakdown, read_results, simulate

__all__ = [
    "WarpmillError",
    "__version__",
    "diff_results",
    "load_gpu",
    "read_breakdown",
    "read_profile",
    "read_results",
    "sample",
    "simulate",
]
__version__ = "0.1.0"

# Loaded on first use: every workflow job imports this package, and few of them need pandas.
_HOMES = {
    "WarpmillError": "warpmill._core.errors",
    "diff_results": "warpmill.reporting.diff",
    "load_gpu": "warpmill.study.interface",
    "read_breakdown": "warpmill.study.interface",
    "read_profile": "warpmill.profiling",
    "read_results": "warpmill.study.interface",
    "sample": "warpmill.sampling",
    "simulate": "warpmill.study.interface",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'warpmill' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
