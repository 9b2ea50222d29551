"""Bandwidth: ports, slices and channels that serve their requests one after another."""

from math import ceil

from warpmill._core.jit import inlined
from warpmill.timing.tables import Floats

_GOLDEN_RATIO = 0x9E37_79B9


class Time:
    """How far the main loop has come. Units may have run ahead of it."""

    quantum: int  # the first cycle of the current quantum
    turn: int  # and of the current turn of an SM's sub-cores


@inlined
def serve(servers: Floats, server: int, quantum: int, arrival: int, cycles: float) -> int:
    """Queue a request, and give the cycle in which it is served.

    A request joins every queue on its path in the quantum in which it is issued, not when it
    would reach each. Otherwise one late arrival would reserve a server far ahead and hold up
    earlier ones. So a request waits for the longest queue on its path, not for their sum.
    """
    start = max(servers[server], quantum)
    servers[server] = start + cycles
    return max(arrival, ceil(start))


@inlined
def hash_to(key: int, places: int) -> int:
    """Hash to 0 .. places - 1, so that runs of keys at any common stride fall evenly."""
    folded = (key + (key >> 31)) & 0x7FFF_FFFF
    return (folded * _GOLDEN_RATIO & 0xFFFF_FFFF) * places >> 32
