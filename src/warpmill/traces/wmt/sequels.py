"""Framing many sequels at once, to the same bytes as `FrameWriter.write` gives.

A sequel is a few dozen bytes. Python's work on each would hold the interpreter's lock for longer
than all the compiled work on it takes, and other threads would gain nothing.
"""

import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import zstandard

from warpmill._core.jit import compiled, inlined
from warpmill.traces.arrays import Bytes, widened
from warpmill.traces.stream import Words
from warpmill.traces.wmt.frames import COMPRESSED, FRAME_HEAD, WORTH_COMPRESSING, Frames, Kind

_HEAD_BYTES, _SEQUEL = FRAME_HEAD.size, int(Kind.SEQUEL)
_ONES = 0xFFFF_FFFF
_CRC_OF_BYTE = np.array([zlib.crc32(bytes([byte]), _ONES) ^ _ONES for byte in range(256)])


class Contents(NamedTuple):
    """Laid end to end."""

    data: Bytes
    sizes: Words

    @classmethod
    def joined(cls, parts: "list[Contents]") -> "Contents":
        data, sizes = zip(cls(np.empty(0, np.uint8), np.empty(0, np.int64)), *parts, strict=True)
        return cls(np.concatenate(data), np.concatenate(sizes))

    def each(self) -> Iterator[bytes]:
        return (self.data[a:b].tobytes() for a, b in pairwise([0, *self.sizes.cumsum()]))


class Sequels:
    """Framed sequels, which are handed out in order."""

    def __init__(self, contents: Contents, zstd: zstandard.ZstdCompressor | None) -> None:
        packed = _compressed(contents, zstd) if zstd and len(contents.sizes) else contents
        room = len(contents.data) + _HEAD_BYTES * len(contents.sizes)
        self._digested, self._stored = np.empty((2, room), np.uint8)
        self._starts = np.zeros((len(contents.sizes) + 1, 2), np.int64)
        _frame(*contents, *packed, self._digested, self._stored, self._starts)

    def take(self, count: int) -> Frames:
        starts, self._starts = self._starts[: count + 1], self._starts[count:]
        index = np.zeros((count, 2), "<u4")
        index[:, 0] = starts[1:, 1] - starts[:-1, 1]
        digested, stored = map(slice, starts[0], starts[-1])
        return Frames(self._digested[digested].data, self._stored[stored].data, index.tobytes())


def _compressed(contents: Contents, zstd: zstandard.ZstdCompressor) -> Contents:
    packed: Any
    # Builds of zstandard that use the system's zstd, such as conda's, lack the call for many.
    if "multi_compress_to_buffer" in zstandard.backend_features:
        places = np.column_stack((contents.sizes.cumsum() - contents.sizes, contents.sizes))
        segments = zstandard.BufferWithSegments(contents.data.data, places.data)
        packed = zstd.multi_compress_to_buffer(segments)
    else:
        packed = map(zstd.compress, contents.each())
    each = list(packed)
    data = np.frombuffer(bytearray().join(each), np.uint8)
    return Contents(data, np.fromiter(map(len, each), np.int64))


@inlined
def _put(out: Bytes, at: int, tag: int, content: Bytes, checksum: int) -> int:
    out[at] = tag
    for byte in range(_HEAD_BYTES - 1):
        out[at + 1 + byte] = (len(content) | checksum << 32) >> 8 * byte & 0xFF
    for byte in range(len(content)):
        out[at + _HEAD_BYTES + byte] = content[byte]
    return at + _HEAD_BYTES + len(content)


@inlined
def _crc32(content: Bytes, start: int) -> int:
    crc = start ^ _ONES
    for byte in content:
        crc = _CRC_OF_BYTE[(crc ^ widened(byte)) & 0xFF] ^ crc >> 8
    return crc ^ _ONES


@compiled
def _frame(
    plain: Bytes,
    plain_sizes: Words,
    packed: Bytes,
    packed_sizes: Words,
    digested: Bytes,
    stored: Bytes,
    starts: Words,
) -> None:
    for row in range(len(plain_sizes)):
        tag, content, plain = _SEQUEL, plain[: plain_sizes[row]], plain[plain_sizes[row] :]
        shorter, packed = packed[: packed_sizes[row]], packed[packed_sizes[row] :]
        starts[row + 1, 0] = _put(digested, starts[row, 0], tag, content, 0)
        if len(content) >= WORTH_COMPRESSING and len(shorter) < len(content):
            tag, content = tag | COMPRESSED, shorter
        starts[row + 1, 1] = _put(stored, starts[row, 1], tag, content, _crc32(content, tag))
