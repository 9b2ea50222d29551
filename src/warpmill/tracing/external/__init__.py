"""Driving the tracers of other simulators. Importing this loads neither Numba nor NumPy."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from warpmill._core.errors import WarpmillError, unknown
from warpmill.models.config import Tools
from warpmill.models.simulators import SIMULATORS

if TYPE_CHECKING:
    from warpmill.profiling.signatures import Signature

# Each has a module of its name here.
EXTERNAL_TRACERS = tuple(kind.tracer for kind in SIMULATORS.values() if kind.tracer)


class Seen(NamedTuple):
    """A launch in a tracer's own table, which has those that it did not trace too."""

    number: int  # the tracer's id for it
    signature: "Signature"  # with the name as the tracer spells it
    output: Path  # which exists only if it was traced
    ended: bool = True
    lines: int | None = None  # what the tracer says that it wrote, modulo 2^32


class Processed(NamedTuple):
    """One launch, as the file that goes into the store."""

    file: Path
    ending: str
    warp_instructions: int
    facts: dict[str, Any]  # what its simulator must know before it starts


class Pass(NamedTuple):
    """A run of the program under an NVBit tool."""

    library: Path
    settings: dict[str, str]


class ExternalTracer(ABC):
    title: str  # for messages
    selector: str  # the variable that chooses launches
    takes_lists = True  # or else one interval
    first_number: int
    bulk: float  # roughly, the size of its raw output over that of warpmill's tracer
    missed_calls: str  # a pattern for launch calls that it is known to pass over, graphs aside

    def __init__(self, library: Path) -> None:
        self.library = library  # the NVBit tool
        self.programs = {"tracer": library}  # the files whose change calls for new traces

    def spell(self, mangled: str) -> str:
        """A kernel's name as the tracer's table gives it."""
        return mangled

    def surveys(
        self, names: Collection[str], environment: Mapping[str, str], output: Path
    ) -> list[Pass]:
        """What must run first for kernels of these mangled names, given the program's variables.

        Each traced run then starts with what they left in `output`.
        """
        return []

    @abstractmethod
    def settings(self, numbers: Sequence[int] | None, output: Path) -> dict[str, str]:
        """The environment that traces these launches, or all, into a folder with a plain path."""

    @abstractmethod
    def seen(self, output: Path) -> list[Seen]: ...

    @abstractmethod
    def check_early(self, launch: Seen) -> None:
        """While the program runs: raise if this finished trace shows that all will be useless."""

    @abstractmethod
    def keep(self, launch: Seen, folder: Path) -> None:
        """Move a launch's files to `folder`, or raise the reason why they are of no use."""

    @abstractmethod
    def postprocess(self, folder: Path, log: Path, time_limit: float) -> Processed:
        """Check and finish what `keep` left. The result is in that folder."""


def find_tracer(name: str, tools: Tools) -> ExternalTracer:
    if name not in EXTERNAL_TRACERS:
        raise WarpmillError(unknown("tracer", name, EXTERNAL_TRACERS))
    tracer: ExternalTracer = import_module(f"{__name__}.{name}").find_tracer(tools)
    return tracer
