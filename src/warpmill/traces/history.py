"""A launch's history: the memory that was touched before it, in order of last use.

Replaying it fills a cache of any size up to the limit. docs/formats.md has the file's layout.
"""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Of a file.
MAX_BYTES = 64 << 20
CHUNK_SECTORS = 1024
# A key is a chunk's number, then whether it was written, and then the side: pairs of thread blocks
# take turns at that, so that data which many blocks share is seen from both.
CHUNK_SHIFT = 4
WRITTEN, SIDE, KINDS = 2, 1, 4

_MAGIC = b"\x89WMH\r\n"
_VERSION = 1
_HEAD = struct.Struct(f"<{len(_MAGIC)}sHQII")
_PATTERN_BYTES = CHUNK_SECTORS // 8


class History(NamedTuple):
    """A row for each chunk of memory that one launch or copy used in one way, the oldest first."""

    keys: NDArray[np.int64]
    sectors: NDArray[np.uint32]  # [row, word]: a bit for each sector of the chunk
    # So much of the latest data has no unseen launch among it. The limit, if none was unseen.
    known_bytes: int

    def to_bytes(self) -> bytes:
        """Most rows have one of a few patterns of sectors, which are stored once."""
        rows = np.ascontiguousarray(self.sectors, "<u4").view(f"V{_PATTERN_BYTES}").ravel()
        patterns, numbers = np.unique(rows, return_inverse=True)
        columns = np.diff(self.keys, prepend=0).astype("<i8"), numbers.astype("<u4"), patterns
        head = _HEAD.pack(_MAGIC, _VERSION, self.known_bytes, len(rows), len(patterns))
        return head + b"".join(column.tobytes() for column in columns)

    @classmethod
    def from_bytes(cls, stored: bytes) -> "History":
        """Raises ValueError if it is damaged."""
        magic, version, known_bytes, rows, count = _HEAD.unpack_from(stored.ljust(_HEAD.size))
        if magic == _MAGIC and version != _VERSION:
            raise ValueError(f"history format {version}; upgrade warpmill")
        if magic != _MAGIC or len(stored) != _HEAD.size + 12 * rows + count * _PATTERN_BYTES:
            raise ValueError("a history is cut short or damaged")
        keys = np.frombuffer(stored, "<i8", rows, _HEAD.size).cumsum()
        numbers = np.frombuffer(stored, "<u4", rows, _HEAD.size + 8 * rows)
        patterns = np.frombuffer(stored, "<u4", offset=_HEAD.size + 12 * rows)
        if (numbers >= count).any():
            raise ValueError("a history names a pattern that it lacks")
        return cls(keys, patterns.reshape(count, CHUNK_SECTORS // 32)[numbers], known_bytes)


NOTHING_KNOWN = History(np.zeros(0, np.int64), np.zeros((0, CHUNK_SECTORS // 32), np.uint32), 0)
