"""The lines of a text trace as UTF-8, however the file was packed or saved."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from warpmill._core import files
from warpmill._core.errors import WarpmillError
from warpmill.traces.accelsim import tracez

MAX_LINE_BYTES = 1 << 20
CHUNK_BYTES = 1 << 20

_OTHER_ARCHIVES = {b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bzip2", b"PK\x03\x04": "zip"}


class TextSource:
    """Lines one at a time for the header, then many at a time. Each ends in a line feed."""

    def __init__(self, path: Path, blocks: Iterable[bytes]) -> None:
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
                return line.strip().decode()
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

    def _whole_lines(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        rest = b""
        for block in blocks:
            end = block.rfind(b"\n") + 1
            if end:
                yield b"".join((b"\n", rest, memoryview(block)[:end]))
                rest = b""
            rest += block[end:]
            if len(rest) > MAX_LINE_BYTES:
                cause = f"not a trace: the line is over {MAX_LINE_BYTES} bytes long"
                raise self.error(self.lines_read + 1, cause)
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
    with open_file(path) as stream:
        if header := tracez.read_header(stream):
            yield TextSource(path, tracez.as_text(stream, header))
            return
        stream.seek(0)
        start = stream.read(4)
    for magic, archive in _OTHER_ARCHIVES.items():
        if start.startswith(magic):
            raise WarpmillError(f"{path}: a {archive} file; unpack it, or pack it with xz")
    with files.open_text(path) as text:
        yield TextSource(path, _blocks(text))


def _blocks(text: TextIO) -> Iterator[bytes]:
    # The first is small, so that a file can be refused by its header before much is unpacked.
    size = min(4096, CHUNK_BYTES)
    while block := text.read(size):
        yield block.encode()
        size = CHUNK_BYTES
