"""The container: a signature, then frames that each carry a kind, a length and a checksum."""

import hashlib
import struct
import zlib
from enum import IntEnum
from typing import BinaryIO, NamedTuple

import numpy as np
import zstandard

from warpmill._core.errors import WarpmillError

# As in PNG, the odd bytes show up a copy that went through a text conversion.
MAGIC = b"\x89WMT\r\n"
VERSION = 2
SIGNATURE = struct.Struct(f"<{len(MAGIC)}sH")
FRAME_HEAD = struct.Struct("<BII")  # kind, stored bytes, CRC-32
SIZES = struct.Struct("<II")  # pieces and words; opens the content of OPENINGS and SEQUEL
ENDING = struct.Struct("<Q32s")  # the content of END: where HEADER starts, and the digest
INDEX_ROW = np.dtype([("bytes", "<u4"), ("warps", "<u4")])  # a sequel opens no warps

MAX_FRAME_BYTES = 1 << 30
COMPRESSED = 0x80
_LEVEL = 3
# Below this, zstd's own framing eats what it saves.
WORTH_COMPRESSING = 32
# A sequel is too short to compress well alone, but much like those of other warps. So the first
# sequels, until they add up to this size, become zstd's dictionary for all later ones.
_PRIMER_BYTES = 1 << 15


class Kind(IntEnum):
    """In the order of a file, except that the first two alternate."""

    SEQUEL = 1
    OPENINGS = 2
    HEADER = 3
    CODE = 4
    # Not in the digest, so that neither a launch's number nor compression changes it.
    EXTRAS = 5
    INDEX = 6
    END = 7


_KINDS = {kind.value: kind for kind in Kind}


def _dictionary(primer: bytearray) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(bytes(primer), zstandard.DICT_TYPE_RAWCONTENT)


class Frames(NamedTuple):
    """What consecutive frames add to the digest, to the file and to its index."""

    digested: bytes | memoryview
    stored: bytes | memoryview
    index_rows: bytes


def framed(kind: Kind, content: bytes, zstd: zstandard.ZstdCompressor | None) -> Frames:
    if len(content) > MAX_FRAME_BYTES:
        raise WarpmillError(f"the {kind.name} frame is over {MAX_FRAME_BYTES} bytes")
    packed = zstd.compress(content) if zstd and len(content) >= WORTH_COMPRESSING else content
    tag, stored = (kind | COMPRESSED, packed) if len(packed) < len(content) else (kind, content)
    frame = FRAME_HEAD.pack(tag, len(stored), zlib.crc32(stored, tag)) + stored
    warps = SIZES.unpack_from(content)[0] if kind == Kind.OPENINGS else 0
    return Frames(
        FRAME_HEAD.pack(kind, len(content), 0) + content if kind <= Kind.CODE else b"",
        frame,
        np.array((len(frame), warps), INDEX_ROW).tobytes() if kind <= Kind.OPENINGS else b"",
    )


class FrameWriter:
    """Writes frames in order, and keeps their index and digest. It never seeks."""

    def __init__(self, stream: BinaryIO, compress: bool, version: int = VERSION) -> None:
        self._stream, self._compress = stream, compress
        self._primer = bytearray()
        self._dictionary: zstandard.ZstdCompressionDict | None = None
        self._zstd = self._sequel_zstd = self.compressor(Kind.OPENINGS)
        self._hash = hashlib.sha256(SIGNATURE.pack(MAGIC, version))
        self._index = bytearray()
        self._written = SIGNATURE.size
        self._header_at = 0
        stream.write(SIGNATURE.pack(MAGIC, version))

    @property
    def primed(self) -> bool:
        """Until it is, sequels have to go through `write`."""
        return self._dictionary is not None

    def compressor(self, kind: Kind) -> zstandard.ZstdCompressor | None:
        """A new one, as threads cannot share one."""
        dictionary = self._dictionary if kind == Kind.SEQUEL else None
        return zstandard.ZstdCompressor(_LEVEL, dictionary) if self._compress else None

    def write(self, kind: Kind, content: bytes) -> None:
        if kind == Kind.HEADER:
            self._header_at = self._written
        self.add(framed(kind, content, self._sequel_zstd if kind == Kind.SEQUEL else self._zstd))
        if kind == Kind.SEQUEL and not self.primed:
            self._primer += content
            if len(self._primer) >= _PRIMER_BYTES:
                self._dictionary = _dictionary(self._primer)
                self._dictionary.precompute_compress(_LEVEL)
                self._sequel_zstd = self.compressor(kind)

    def add(self, frames: Frames) -> None:
        self._hash.update(frames.digested)
        self._index += frames.index_rows
        self._stream.write(frames.stored)
        self._written += len(frames.stored)

    def finish(self) -> str:
        self.write(Kind.INDEX, bytes(self._index))
        self.write(Kind.END, ENDING.pack(self._header_at, self._hash.digest()))
        return self._hash.hexdigest()


class FrameReader:
    """Reads the frames of the .wmt that starts at the stream's position."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream = stream
        self._name = name
        self._zstd = self._sequel_zstd = zstandard.ZstdDecompressor()
        self._primer = bytearray()
        self._primer_end = 0
        self.primer_sequels = 0
        self._frame_at = 0
        self.position = 0
        magic, version = SIGNATURE.unpack(self._take(SIGNATURE.size))
        if magic != MAGIC:
            raise WarpmillError(f"{name}, byte 0: not a .wmt trace")
        self.version = version
        if not 1 <= version <= VERSION:
            advice = "upgrade warpmill" if version > VERSION else "the file is corrupt"
            raise WarpmillError(
                f"{name}, byte {len(MAGIC)}: .wmt format version {version}, "
                f"but this warpmill reads up to version {VERSION}; {advice}"
            )

    @property
    def primed(self) -> bool:
        """Until it is, sequels have to be read in order, without leaving any out."""
        return len(self._primer) >= _PRIMER_BYTES

    def corrupt(self, cause: str) -> WarpmillError:
        """The error for a fault in the frame last read."""
        return WarpmillError(f"{self._name}, byte {self._frame_at}: corrupt .wmt: {cause}")

    def next(self) -> tuple[Kind, bytes]:
        self._frame_at = self.position
        tag, size, checksum = FRAME_HEAD.unpack(self._take(FRAME_HEAD.size))
        kind = _KINDS.get(tag & ~COMPRESSED)
        if kind is None or size > MAX_FRAME_BYTES:
            raise self.corrupt("no frame starts here")
        stored = self._take(size)
        if zlib.crc32(stored, tag) != checksum:
            raise self.corrupt("the frame does not match its checksum")
        in_primer = kind == Kind.SEQUEL and not (self.primed and self._frame_at >= self._primer_end)
        zstd = self._sequel_zstd if kind == Kind.SEQUEL and not in_primer else self._zstd
        content = self._decompress(zstd, stored) if tag & COMPRESSED else stored
        if kind <= Kind.OPENINGS and len(content) < SIZES.size:
            raise self.corrupt("the frame is too short")
        if in_primer and self._frame_at >= self._primer_end:
            self._prime(content)
        return kind, content

    def read(self, expected: Kind, position: int | None = None) -> bytes:
        if position is not None:
            self._stream.seek(position - self.position, 1)
            self.position = position
        kind, content = self.next()
        if kind != expected:
            raise self.corrupt(f"a {kind.name} frame stands where {expected.name} belongs")
        return content

    def read_ending(self) -> tuple[int, str]:
        """Give the header's position and the digest, from the end of the stream."""
        here = self._stream.tell()
        size = self._stream.seek(0, 2) - here + self.position
        self.position = size
        at = size - FRAME_HEAD.size - ENDING.size
        if at >= SIGNATURE.size:
            self._stream.seek(at - size, 1)
            if FRAME_HEAD.unpack(self._stream.read(FRAME_HEAD.size))[:2] == (Kind.END, ENDING.size):
                self.position = at + FRAME_HEAD.size
                header_at, digest = ENDING.unpack(self.read(Kind.END, at))
                if header_at >= at:
                    raise self.corrupt("the header is said to lie outside the file")
                return header_at, digest.hex()
        raise WarpmillError(
            f"{self._name}, byte {size}: the .wmt lacks its end; it is cut short or corrupt"
        )

    def _take(self, size: int) -> bytes:
        data = self._stream.read(size)
        self.position += len(data)
        if len(data) < size:
            raise WarpmillError(
                f"{self._name}, byte {self.position}: the .wmt ends inside a frame; "
                "it is cut short or corrupt"
            )
        return data

    def _prime(self, content: bytes) -> None:
        self._primer += content
        self._primer_end = self.position
        self.primer_sequels += 1
        if self.primed:
            self._sequel_zstd = zstandard.ZstdDecompressor(_dictionary(self._primer))

    def _decompress(self, zstd: zstandard.ZstdDecompressor, stored: bytes) -> bytes:
        try:
            if not 0 <= zstandard.frame_content_size(stored) <= MAX_FRAME_BYTES:
                raise self.corrupt("the frame has an impossible size")
            return zstd.decompress(stored)
        except zstandard.ZstdError as error:
            raise self.corrupt(f"zstd: {error}") from error


def transcode(source: BinaryIO, target: BinaryIO, compress: bool, name: str | None = None) -> str:
    """Copy one .wmt, check its digest and return it.

    Neither stream has to seek, and `source` is left just after the trace's last byte.
    `name` is what an error calls the source.
    """
    reader = FrameReader(source, name or str(getattr(source, "name", "trace")))
    writer = FrameWriter(target, compress, reader.version)
    while True:
        kind, content = reader.next()
        if kind == Kind.INDEX:
            break
        writer.write(kind, content)
    digest = writer.finish()
    if not reader.read(Kind.END).endswith(bytes.fromhex(digest)):
        raise reader.corrupt("the content does not match its digest")
    return digest
