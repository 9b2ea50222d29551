"""What differs between the tracers of other simulators."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from warpmill.profiling.signatures import Signature


class Seen(NamedTuple):
    """A launch in a tracer's own table, which has those that it did not trace too."""

    number: int  # the tracer's id for it
    signature: Signature  # with the name as the tracer spells it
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


class ExternalTracer(Protocol):
    @property
    def title(self) -> str:
        """For messages."""

    @property
    def library(self) -> Path:
        """The NVBit tool."""

    @property
    def programs(self) -> dict[str, Path]:
        """The files whose change calls for new traces, by role."""

    @property
    def selector(self) -> str:
        """The variable that chooses launches."""

    @property
    def takes_lists(self) -> bool:
        """Or else one interval."""

    @property
    def first_number(self) -> int: ...

    @property
    def bulk(self) -> float:
        """Roughly, the size of its raw output over that of warpmill's tracer."""

    @property
    def missed_calls(self) -> tuple[str, ...]:
        """Parts of the names of launch calls that it is known to pass over, graphs aside."""

    def spell(self, mangled: str) -> str:
        """A kernel's name as the tracer's table gives it."""

    def surveys(
        self, names: Collection[str], environment: Mapping[str, str], output: Path
    ) -> list[Pass]:
        """What must run first for kernels of these mangled names, given the program's variables.

        Each traced run then starts with what they left in `output`.
        """

    def settings(self, numbers: Sequence[int] | None, output: Path) -> dict[str, str]:
        """The environment that traces these launches, or all, into a folder with a plain path."""

    def seen(self, output: Path) -> list[Seen]: ...

    def check_early(self, launch: Seen) -> None:
        """While the program runs: raise if this finished trace shows that all will be useless."""

    def keep(self, launch: Seen, folder: Path) -> None:
        """Move a launch's files to `folder`, or raise the reason why they are of no use."""

    def postprocess(self, folder: Path, log: Path, time_limit: float) -> Processed:
        """Check and finish what `keep` left. The result is in that folder."""
