"""NumPy records described by annotated classes, which Numba and mypy both understand.

Compiled code cannot allocate, so Python makes all state with `table` and `row`. Indexing a
table gives a reference to a row, not a copy.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Protocol, TypeVar, cast, get_args, get_type_hints, overload

import numpy as np
from numpy.typing import NDArray

Row = TypeVar("Row")
Row_co = TypeVar("Row_co", covariant=True)

# A field `Annotated[Ints, 8]` is an array of that length inside the row.
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
# Narrow fields, for the tables that must stay in the host's caches.
Byte = Annotated[int, np.uint8]
Int32 = Annotated[int, np.int32]

NONE = -1  # in place of an index
WORD = np.dtype(np.int64)

_SCALARS = {int: np.int64, float: np.float64, bool: np.bool_}


class Table(Protocol[Row_co]):
    @overload
    def __getitem__(self, index: int, /) -> Row_co: ...

    @overload
    def __getitem__(self, rows: slice, /) -> "Table[Row_co]": ...

    def __len__(self) -> int: ...


def _field(name: str, hint: Any) -> tuple[Any, ...]:
    if hint in _SCALARS:
        return name, _SCALARS[hint]
    kind, detail = get_args(hint)
    return (name, detail) if kind is int else (name, np.int64, (detail,))


def record_type(hints: Mapping[str, Any]) -> np.dtype[Any]:
    return np.dtype((np.record, np.dtype([_field(*hint) for hint in hints.items()], align=True)))


@cache
def dtype_of(kind: type) -> np.dtype[Any]:
    return record_type(get_type_hints(kind, include_extras=True))


def table(kind: type[Row], rows: int) -> Table[Row]:
    """Rows of zeros."""
    return cast(Table[Row], np.zeros(rows, dtype_of(cast(type, kind))))


def row(kind: type[Row]) -> Row:
    return table(kind, 1)[0]


def address_of(rows: Any) -> int:
    """Of a table, or of what `row` gave."""
    whole: Any = rows.base if isinstance(rows, np.void) else rows
    return int(whole.ctypes.data)


def draft(kind: type[Row]) -> Row:
    """A row as a plain object, which Python reads and writes many times faster than a record."""
    made = kind()
    vars(made).update(dict.fromkeys(kind.__annotations__, 0))
    return made


def pack(kind: type[Row], drafts: Iterable[Row]) -> Table[Row]:
    rows = [tuple(vars(each).values()) for each in drafts]
    return cast(Table[Row], np.array(rows, dtype_of(cast(type, kind))))
