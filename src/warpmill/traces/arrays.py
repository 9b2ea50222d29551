"""Array types and helpers for this package's compiled loops."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Table = NDArray[Any]
Row = Any

# Without the JIT, arithmetic on an array's element would overflow at the element's own width.
widened: Any = np.int64


def table(columns: str, rows: int) -> Table:
    """Zeroed records of 64-bit integers. Pages that are never touched are never allocated."""
    names = columns.split()
    # Without the JIT, a column such as `base` or `size` would be hidden by NumPy's attribute.
    assert not any(hasattr(np.record, name) for name in names)
    return np.zeros(rows, np.dtype((np.record, [(name, np.int64) for name in names])))


def first_row(records: Table) -> Row:
    """A view that Python indexes by column name, many times faster than it does an `np.record`."""
    return records.view((np.void, records.dtype.descr))[0]
