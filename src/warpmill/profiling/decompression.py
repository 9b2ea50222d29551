"""Opening a profile by what it holds, whatever it is called."""

import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from warpmill._core.errors import WarpmillError

_HEAD_BYTES = 64
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open}


@contextmanager
def open_content(path: Path) -> Iterator[io.BufferedReader]:
    """The bytes of a plain, gzip or xz file. Nothing seeks, so a pipe will do."""
    with ExitStack() as stack:
        try:
            stream = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise WarpmillError(f"{path}: {error.strerror}") from error
        for magic, decompress in _DECOMPRESSORS.items():
            if head(stream).startswith(magic):
                stream = stack.enter_context(decompress(stream))
                break
        try:
            yield stream
        except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
            raise WarpmillError(f"{path}: damaged or cut short: {error}") from error


def head(stream: io.BufferedReader) -> bytes:
    return stream.peek(_HEAD_BYTES)[:_HEAD_BYTES]


def as_text(path: Path, stream: io.BufferedReader) -> TextIO:
    """UTF-8, or the UTF-16 of a PowerShell redirection and of Excel's "Unicode text"."""
    start = head(stream)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return io.TextIOWrapper(stream, encoding="utf-16", errors="replace")
    if start.startswith(b"PK\3\4"):
        raise WarpmillError(f"{path}: a workbook or a zip archive; save the table as CSV")
    if start.startswith(b"NVR\0"):
        raise WarpmillError(f"{path}: export it with `ncu --import {path} --csv --page raw`")
    if b"\0" in start:
        raise WarpmillError(f"{path}: not a profile: neither text, SQLite nor an nsys report")
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
