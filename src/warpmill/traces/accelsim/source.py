"""The bytes of a text trace, however the file was packed or saved."""

import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from warpmill._core.errors import WarpmillError

MAX_LINE_BYTES = 1 << 20
CHUNK_BYTES = 1 << 20

_OTHER_ARCHIVES = {b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bzip2", b"PK\x03\x04": "zip"}


class TextSource:
    """Lines one at a time for the header, then many at a time. Each ends in a line feed."""

    def __init__(self, path: Path, blocks: Iterator[bytes]) -> None:
        self.path = path
        self.lines_read = 0
        self.ends_in_mid_line = False
        self._chunks = self._whole_lines(blocks)
        self._chunk = b""
        self._at = 0

    def error(self, line: int, cause: str) -> WarpmillError:
        return WarpmillError(f"{self.path}, line {line}: {cause}")

    def peek_line(self) -> str | None:
        """The next line that is not blank, stripped; None at the end."""
        while True:
            if self._at == len(self._chunk):
                self._chunk, self._at = next(self._chunks, b"\n"), 1
                if len(self._chunk) == 1:
                    return None
            line = self._chunk[self._at : self._chunk.index(b"\n", self._at)]
            if line.strip():
                return line.strip().decode(errors="replace")
            self.skip_line()

    def skip_line(self) -> None:
        self._at = self._chunk.index(b"\n", self._at) + 1
        self.lines_read += 1

    def chunks(self) -> Iterator[bytes]:
        """All that is left, with an extra line feed before each chunk.

        The caller keeps `lines_read` up to date.
        """
        if self._at < len(self._chunk):
            yield self._chunk[self._at - 1 :]
        yield from self._chunks

    def _whole_lines(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        rest = b""
        try:
            for block in blocks:
                if b"\n" not in block:
                    block = block[:-1].replace(b"\r", b"\n") + block[-1:]
                end = block.rfind(b"\n") + 1
                if end:
                    yield b"".join((b"\n", rest, memoryview(block)[:end]))
                    rest = b""
                rest += block[end:]
                if len(rest) > MAX_LINE_BYTES:
                    cause = f"not a trace: the line is over {MAX_LINE_BYTES} bytes long"
                    raise self.error(self.lines_read + 1, cause)
        except EOFError as error:
            raise self.error(self.lines_read + 1, "the compressed file is cut short") from error
        except (lzma.LZMAError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
            raise self.error(self.lines_read + 1, f"the file is corrupt: {error}") from error
        if rest.strip():
            self.ends_in_mid_line = True
            yield b"\n" + rest + b"\n"


def open_file(path: Path) -> BinaryIO:
    try:
        if path.exists() and not path.is_file() and not path.is_dir():
            raise WarpmillError(f"{path}: not a regular file; save the trace to one first")
        return path.open("rb")
    except OSError as error:
        raise WarpmillError(f"{path}: {error.strerror}") from error


@contextmanager
def open_text(path: Path) -> Iterator[TextSource]:
    with ExitStack() as stack:
        stream: Any = stack.enter_context(open_file(path))
        magic = stream.peek(6)
        for start, archive in _OTHER_ARCHIVES.items():
            if magic.startswith(start):
                raise WarpmillError(f"{path}: a {archive} file; unpack it, or pack it with xz")
        if magic.startswith(b"\xfd7zXZ"):
            stream = stack.enter_context(lzma.open(stream))
        elif magic.startswith(b"\x1f\x8b"):
            stream = stack.enter_context(gzip.open(stream))
        yield TextSource(path, _utf8_blocks(stream))


def _utf8_blocks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    # Small, so that a file can be refused by its header before much of it is unpacked.
    first = stream.read(min(4096, CHUNK_BYTES))
    others = iter(lambda: stream.read(CHUNK_BYTES), b"")
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        decoder = codecs.getincrementaldecoder("utf-16")()
        yield decoder.decode(first).encode()
        yield from (decoder.decode(block).encode() for block in others)
    else:
        yield first.removeprefix(codecs.BOM_UTF8)
        yield from others
