"""Accel-Sim 2.0's .tracez, as the grouped text that it stands for.

The file has the header's text and a NUL, a zstd dictionary, each warp's lines in compressed chunks,
an index of the blocks and their warps, and last the index's offset.
"""

import os
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

import zstandard

from warpmill._core.errors import WarpmillError

_HEADER = re.compile(rb"(?:[-#][^\n\0]*+\n|\n)++")
_MOST_HEADER_BYTES = 1 << 18
_MOST_DICTIONARY_BYTES = 1 << 20
_BATCH_BYTES = 1 << 20
_INDEX_OFFSET = struct.Struct("<Q")
BLOCK_LINES = b"\n#BEGIN_TB\n\nthread block = %d,%d,%d\n"
CLUSTER_LINES = b"cluster id = %d,%d,%d\ncluster cta = %d,%d,%d\ncluster rank = %d\n"


class _Damaged(Exception):
    pass


def read_header(stream: BinaryIO) -> bytes | None:
    """None unless the file starts as a .tracez does, which has no signature."""
    if stream.read(1) != b"-":
        return None
    stream.seek(0)
    found = _HEADER.match(stream.read(_MOST_HEADER_BYTES))
    header = found[0] if found else b""
    stream.seek(len(header))
    # A crash can leave a run of zeros in a text file.
    following = stream.read(17)
    return header if header and following[:1] == b"\0" and any(following) else None


def as_text(stream: BinaryIO, header: bytes) -> Iterator[bytes]:
    """In batches, which need not end with a line."""
    batch = bytearray()
    try:
        yield header.decode().encode()
        for part in _Reader(stream, len(header) + 1).parts():
            batch += part
            if len(batch) >= _BATCH_BYTES:
                yield bytes(batch)
                batch.clear()
    except (_Damaged, UnicodeDecodeError, zstandard.ZstdError) as error:
        raise WarpmillError(
            f"{stream.name}: the .tracez is damaged or cut short: {error}"
        ) from None
    yield bytes(batch)


class _Reader:
    """Goes through the index in `stream`, and beside it through the chunks, which are in order."""

    def __init__(self, stream: BinaryIO, start: int) -> None:
        self._stream, self._at = stream, start
        self._index_end = stream.seek(0, os.SEEK_END) - _INDEX_OFFSET.size
        stream.seek(self._index_end)
        (self._index_start,) = _INDEX_OFFSET.unpack(stream.read())
        if not start < self._index_start < self._index_end:
            raise _Damaged("it does not end in an index")
        stream.seek(self._index_start)
        size, _ = struct.unpack("<II", self._data(8))
        if size > _MOST_DICTIONARY_BYTES:
            raise _Damaged(f"its dictionary has over {_MOST_DICTIONARY_BYTES} bytes")
        dictionary = zstandard.ZstdCompressionDict(self._data(size)) if size else None
        self._zstd = zstandard.ZstdDecompressor(dictionary)

    def parts(self) -> Iterator[bytes]:
        for _ in range(*self._index("<I")):
            *place, warps = self._index("<11I")
            yield (BLOCK_LINES + CLUSTER_LINES) % tuple(place)
            for warp in range(warps):
                lines, chunks, offset = self._index("<IIQ")
                if offset != self._at or struct.unpack("<II", self._data(8)) != (lines, chunks):
                    raise _Damaged(f"the warp at byte {offset} is not as the index says")
                yield b"\nwarp = %d\ninsts = %d\n" % (warp, lines)
                for _ in range(chunks):
                    yield from self._chunk(*self._index("<I"))
            yield b"\n#END_TB\n"
        if self._stream.tell() != self._index_end:
            raise _Damaged("its index ends early")

    def _chunk(self, lines: int) -> Iterator[bytes]:
        start = self._at
        frame = self._data(int.from_bytes(self._data(4), "little"))
        size = zstandard.frame_content_size(frame)
        fault = _Damaged(f"the chunk at byte {start} is not the {lines} lines that the index says")
        for text in self._zstd.read_to_iter(frame):
            lines, size = lines - text.count(b"\n"), size - len(text)
            if lines < 1 or not text.isascii():
                raise fault
            yield text
        if lines != 1 or size > 0:
            raise fault
        yield b"\n"

    def _index(self, layout: str) -> tuple[int, ...]:
        size = struct.calcsize(layout)
        if self._stream.tell() + size > self._index_end:
            raise _Damaged("its index runs past the end")
        return struct.unpack(layout, self._stream.read(size))

    def _data(self, size: int) -> bytes:
        if self._at + size > self._index_start:
            raise _Damaged(f"what starts at byte {self._at} runs into the index")
        self._at += size
        return os.pread(self._stream.fileno(), size, self._at - size)
