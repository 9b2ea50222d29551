"""Driving the tracers of other simulators. Importing this loads neither Numba nor NumPy."""

from importlib import import_module
from typing import TYPE_CHECKING

from warpmill._core.errors import WarpmillError, unknown
from warpmill.models.simulators import SIMULATORS

if TYPE_CHECKING:
    from warpmill.models.config import Tools
    from warpmill.tracing.external.interface import ExternalTracer

# Each has a module of its name here.
EXTERNAL_TRACERS = tuple(kind.tracer for kind in SIMULATORS.values() if kind.tracer)


def find_tracer(name: str, tools: "Tools") -> "ExternalTracer":
    if name not in EXTERNAL_TRACERS:
        raise WarpmillError(unknown("tracer", name, EXTERNAL_TRACERS))
    tracer: ExternalTracer = import_module(f"{__name__}.{name}").find_tracer(tools)
    return tracer
