"""Reading what the NVBit tool writes about one process. nvbit/*.h describe the files."""

from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from warpmill._core.files import GrowingFile, decode
from warpmill.profiling.signatures import Signature
from warpmill.profiling.table import Integers
from warpmill.traces.kernel import Cut, Kernel


class Phase(IntEnum):
    IN_PROGRAM, INSTRUMENTING, WAITING = range(3)


class Status(NamedTuple):
    """As in nvbit/status.h."""

    phase: int
    signature: int
    steps: int
    novel: int
    polling: int


@dataclass(frozen=True)
class Event:
    """The latest news of a launch that the tracer was asked for."""

    state: str  # started, failed, forgotten or finished
    ordinal: int  # among its process's launches
    signature: Signature
    details: tuple[str, ...]

    @property
    def serial(self) -> int:
        """Its place in its context's log of touches."""
        return int(self.details[-2])

    @property
    def is_cut(self) -> bool:
        return self.details[-4] == "1"

    def kernel(self, cut: Cut | None) -> Kernel:
        registers, shared, version, shared_base, local_base, x, y, z, cooperative = map(
            int, self.details[:-4]
        )
        grid, block = self.signature.grid, self.signature.block
        return Kernel(
            name=self.signature.name,
            grid=(grid[0], grid[1], grid[2]),
            block=(block[0], block[1], block[2]),
            registers=registers,
            shared_bytes=shared,
            binary_version=version,
            shared_base=shared_base,
            local_base=local_base,
            cluster=(x, y, z),
            cooperative=bool(cooperative),
            cut=cut,
        )

    def listings(self) -> list[int]:
        """The number of the first instruction of each function, the kernel itself first."""
        return [int(first) for first in self.details[-1].split()]


class Journal:
    """One process's folder, which the tracer may still be writing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.signatures: list[Signature] = []
        self.events: dict[int, Event] = {}  # by ordinal
        self._growing = {name: GrowingFile(folder / name) for name in ("signatures", "events")}

    def update(self) -> None:
        # Events first: the signature of each is then sure to have been written.
        events = self._new_rows("events")
        for *shape, name in self._new_rows("signatures"):
            extents = tuple(map(int, shape))
            self.signatures.append(Signature(name, extents[:3], extents[3:]))
        for state, ordinal, number, *details in events:
            signature = self.signatures[int(number) - 1]
            self.events[int(ordinal)] = Event(state, int(ordinal), signature, tuple(details))

    def status(self) -> Status | None:
        """None before the first launch that the plan wants, and after a fault of the machine."""
        with suppress(FileNotFoundError, TypeError):  # it is empty for a moment
            status = Status(*np.fromfile(self.folder / "status", np.int64).tolist())
            self.update()
            return status
        return None

    def fatal_event(self) -> Event | None:
        """The first launch that failed on the GPU, if none has been traced since."""
        events = reversed(self.events.values())
        failed = [*takewhile(lambda each: each.state in ("failed", "forgotten"), events)]
        return next((each for each in failed[::-1] if each.details[0].startswith("CUDA")), None)

    def launches(self) -> Integers:
        """Each launch's place in `signatures`."""
        path = self.folder / "launches"
        numbers = np.fromfile(path, np.uint32) if path.exists() else np.zeros(0, np.uint32)
        self.update()
        return numbers[numbers > 0].astype(np.int64) - 1

    def launch_folder(self, event: Event) -> Path:
        return self.folder / f"launch-{event.ordinal}"

    def touches(self, event: Event) -> Path:
        return self.folder / f"touches-{event.details[-3]}"

    def listing(self, first: int) -> Path:
        return self.folder / f"code-{first}"

    def _new_rows(self, name: str) -> list[list[str]]:
        file = self._growing[name]
        rows = (row for lines in file.new_lines() for row in decode(lines, file.path).split("\n"))
        return [row.split("\t") for row in rows if row]
