"""Simulators behind one small interface. Importing it loads neither Numba nor NumPy."""

from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from warpmill._core.errors import WarpmillError, unknown
from warpmill.models.results import LaunchResult
from warpmill.models.simulators import SIMULATORS

if TYPE_CHECKING:
    from warpmill.models.config import Config
    from warpmill.models.gpu import Gpu
    from warpmill.traces import Trace


class Simulator(Protocol):
    def identity(self) -> dict[str, str]:
        """Everything about the simulator that can change a result."""

    def prepare(self, example: "Gpu") -> None:
        """Do once what parallel jobs would each do. The model compiles by running on `example`."""

    def launch_cycles(self, gpu: "Gpu") -> int:
        """The fixed part of every launch's `cycles`."""

    def simulate(self, trace: "Trace", gpu: "Gpu") -> LaunchResult:
        """Run one launch alone, its caches starting as `gpu.cache_start` says."""

    def simulate_sequence(self, traces: Iterable["Trace"], gpu: "Gpu") -> Iterator[LaunchResult]:
        """Run launches in order, with caches carried over, and give a result for each.

        A trace is open only until the next is asked for.
        """


class TraceFile(NamedTuple):
    """A launch as a simulator's own tracer wrote it."""

    path: Path
    ending: str
    facts: Mapping[str, Any]  # what post-processing found in it, which depends on the tracer


def get_simulator(
    name: str, config: "Config | None" = None, identity: Mapping[str, str] | None = None
) -> Simulator:
    """An outside simulator needs `config`. Given an `identity`, it is that build and no later."""
    if not (kind := SIMULATORS.get(name)):
        raise WarpmillError(unknown("simulator", name, SIMULATORS))
    if kind.runs_programs:
        raise WarpmillError(
            f"{kind.title} runs programs and not traces; ask for the app's stats.csv"
        )
    module, _, attribute = kind.implementation.partition(":")
    make = getattr(import_module(f"{__name__}.{module}"), attribute)
    simulator: Simulator = make(config, identity) if kind.is_outside else make()
    return simulator
