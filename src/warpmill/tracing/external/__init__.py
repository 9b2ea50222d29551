"""Driving the tracers of other simulators. Importing this loads neither Numba nor NumPy."""

from typing import TYPE_CHECKING

from warpmill._core.errors import WarpmillError, unknown

if TYPE_CHECKING:
    from warpmill.models.config import Tools
    from warpmill.tracing.external.interface import ExternalTracer

EXTERNAL_TRACERS = ("accelsim", "macsim")


def find_tracer(name: str, tools: "Tools") -> "ExternalTracer":
    if name == "accelsim":
        from warpmill.tracing.external.accelsim import find_accelsim_tracer

        return find_accelsim_tracer(tools)
    if name == "macsim":
        from warpmill.tracing.external.macsim import find_macsim_tracer

        return find_macsim_tracer(tools)
    raise WarpmillError(unknown("tracer", name, EXTERNAL_TRACERS))
