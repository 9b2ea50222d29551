"""What a sampling method leaves in a plan: the draws, how to weigh them, and their JSON."""

import base64
import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.table import LaunchTable

Integers = NDArray[np.int64]
Reals = NDArray[np.float64]

_WORD = 8
_TYPES = {"int": "<i8", "steps": "<i8", "float": "<f8"}


def pack(column: NDArray[Any]) -> str:
    """Encode a column as "<kind>:<base64 of zlib of its byte planes>"."""
    kind = "float" if column.dtype.kind == "f" else "int"
    if kind == "int" and np.all(column[1:] >= column[:-1]):
        kind, column = "steps", np.diff(column, prepend=0)
    # The high bytes of neighbouring numbers are alike, and compress well side by side.
    planes = column.astype(_TYPES[kind]).view(np.uint8).reshape(-1, _WORD).T
    return f"{kind}:{base64.b64encode(zlib.compress(planes.tobytes())).decode()}"


def unpack(text: str) -> NDArray[Any]:
    """Invert `pack`. zlib's checksum turns any damage into a ValueError."""
    kind, _, encoded = text.partition(":")
    try:
        planes = np.frombuffer(zlib.decompress(base64.b64decode(encoded)), np.uint8)
        column = planes.reshape(_WORD, -1).T.copy().view(_TYPES[kind]).ravel()
    except (zlib.error, KeyError, ValueError) as error:
        raise ValueError("a column cannot be decoded") from error
    return column.cumsum() if kind == "steps" else column


class Variance(NamedTuple):
    """The estimated variance of an estimated total."""

    value: float
    degrees_of_freedom: float

    @classmethod
    def of_terms(cls, terms: Reals, degrees_of_freedom: Reals | float) -> Self:
        """Add independent estimates, with Satterthwaite's degrees of freedom."""
        total = float(terms.sum())
        if total == 0:
            return cls(0.0, np.inf)
        doubt = float(np.sum((terms / total) ** 2 / degrees_of_freedom))
        return cls(total, 1 / doubt if doubt else np.inf)


def sizes_of(duration_ns: Integers) -> Integers:
    """Durations as a measure of size. A zero is a failed timing, and counts as the median."""
    timed = duration_ns > 0
    if timed.all():
        return duration_ns
    return np.where(timed, duration_ns, int(np.median(duration_ns[timed])) if timed.any() else 1)


@dataclass(frozen=True, eq=False)
class Design(ABC):
    """Distinct launches in the order drawn. Its columns are stored in the plan.

    A design in rounds answers for any prefix of its draws; the others only for all of them.
    """

    kind: ClassVar[str]

    ids: Integers
    duration_ns: Integers

    def __post_init__(self) -> None:
        for column in self._columns().values():
            column.flags.writeable = False

    def _columns(self) -> dict[str, NDArray[Any]]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if not isinstance(value, Design)}

    def to_json(self) -> dict[str, Any]:
        columns = {name: pack(column) for name, column in self._columns().items()}
        return {"design": self.kind, "columns": columns}

    @abstractmethod
    def weights(self, prefix: int) -> Reals:
        """How many launches like itself each draw stands for."""

    @abstractmethod
    def covered_ns(self, prefix: int) -> Reals:
        """How much profiled time each draw stands for; always positive."""

    @abstractmethod
    def variance(self, values: Reals) -> Variance | None:
        """Of the weighted sum of `values`, one for each draw of a prefix; None if unknowable."""

    @abstractmethod
    def unlike(self, prefix: int) -> tuple[Reals, Reals]:
        """Of the time that each draw stands for, the share in other shapes; in other launches."""

    def largest_undrawn(self, prefix: int) -> float:
        """The share of the time in the largest kernel that only later draws have."""
        return 0.0


@dataclass(frozen=True, eq=False)
class Census(Design):
    """Every launch, each standing for itself."""

    kind = "census"

    @classmethod
    def of(cls, table: LaunchTable) -> Self:
        return cls(table.ids.copy(), table.duration_ns.copy())

    def weights(self, prefix: int) -> Reals:
        return np.ones(prefix)

    def covered_ns(self, prefix: int) -> Reals:
        return sizes_of(self.duration_ns).astype(float)

    def variance(self, values: Reals) -> Variance:
        return Variance(0.0, np.inf)

    def unlike(self, prefix: int) -> tuple[Reals, Reals]:
        return np.zeros(prefix), np.zeros(prefix)
