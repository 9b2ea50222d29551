"""Writing files whole or not at all, and reading them within limits."""

import gzip
import io
import json
import lzma
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from warpmill._core.errors import WarpmillError

MAX_DATA_BYTES = 1 << 30
MAX_DOCUMENT_BYTES = 4 << 20
MAX_LOG_LINE = 1 << 20

_CHUNK_BYTES = 1 << 22
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open}


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write, as on a full disk, does not say which file it was for."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`. What still has it after the block is deleted."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.{path.name}")
    try:
        with naming(path):
            yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft, which becomes `path` if the block ends well."""
    with draft_of(path) as draft:
        yield draft
        draft.replace(path)


def move_folder(folder: Path, target: Path) -> None:
    """In place of whatever is there. Another job may be putting the same in its place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(target, ignore_errors=True)
    try:
        folder.rename(target)
    except OSError:
        if not target.is_dir():
            raise


def write_text(path: Path, text: str) -> None:
    """A file's name in the text may have bytes that are no UTF-8. They are written as escapes."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def compress(path: Path) -> None:
    """Put `path`.gz in its place."""
    with path.open("rb") as plain, gzip.open(f"{path}.gz", "wb", 6) as packed:
        shutil.copyfileobj(plain, packed)
    path.unlink()


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as stream:
            # A pipe or a device has no size to go by.
            size = os.fstat(stream.fileno()).st_size
            content = b"" if size > limit else stream.read(-1 if size else limit + 1)
    except OSError as error:
        raise WarpmillError(f"{path}: {error.strerror}") from error
    if max(size, len(content)) > limit:
        raise WarpmillError(f"{path}: {too_large(limit)}")
    return content


def too_large(limit: int) -> str:
    size = f"{limit >> 30:,} GiB" if limit >> 30 else f"{limit >> 20} MiB"
    return f"larger than the limit of {size}"


def read_json(path: Path, limit: int = MAX_DATA_BYTES) -> Any:
    content = read_bytes(path, limit)
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise WarpmillError(f"{path}: not valid JSON: {error}") from error


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """A plain, gzip or xz file, whatever it is called. Nothing seeks, so a pipe will do."""
    with ExitStack() as stack:
        try:
            stream = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise WarpmillError(f"{path}: {error.strerror}") from error
        start = stream.peek(6)
        for magic, decompress in _DECOMPRESSORS.items():
            if start.startswith(magic):
                stream = stack.enter_context(decompress(stream))
        try:
            yield stream
        except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
            raise WarpmillError(f"{path}: damaged or cut short: {error}") from error


@contextmanager
def as_text(stream: io.BufferedReader, path: Path) -> Iterator[TextIO]:
    """The one place where data becomes text: UTF-8 or UTF-16, with any line ends."""
    try:
        with io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4))) as text:
            yield text
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 10]
        raise WarpmillError(
            f"{path}: not UTF-8 or UTF-16 text; save it as UTF-8 (see {repr(near)[1:]})"
        ) from error


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with open_bytes(path) as stream, as_text(stream, path) as text:
        yield text


def decode(content: bytes, path: Path) -> str:
    with as_text(io.BufferedReader(io.BytesIO(content)), path) as text:
        return text.read()


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> str:
    if "\0" in (text := decode(read_bytes(path, limit), path)):
        raise WarpmillError(f"{path}: not a text file")
    return text


def log_lines(path: Path, start: int = 0) -> Iterator[str]:
    """A program's output, from the byte `start` on. A refusal would lose its whole run, so bad
    bytes are replaced and endless lines cut short."""
    with open_bytes(path) as stream:
        stream.seek(start)
        with io.TextIOWrapper(stream, "utf-8", errors="replace") as text:
            while line := text.readline(MAX_LOG_LINE):
                rest = line
                while rest and not rest.endswith("\n"):
                    rest = text.readline(MAX_LOG_LINE)
                yield line if len(line) < MAX_LOG_LINE else line.rstrip("\n") + "\n"


class GrowingFile:
    """A file that another process is writing, and may not have made yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._read_to = 0

    def new_lines(self, to_the_end: bool = False) -> Iterator[bytes]:
        """Some megabytes of whole lines at a time. Only an endless line comes in parts."""
        while self.path.is_file():
            with self.path.open("rb") as stream:
                stream.seek(self._read_to)
                chunk = stream.read(_CHUNK_BYTES)
            is_last = len(chunk) < _CHUNK_BYTES
            lines = chunk if is_last and to_the_end else chunk[: chunk.rfind(b"\n") + 1]
            if lines := lines or (b"" if is_last else chunk):
                self._read_to += len(lines)
                yield lines
            if is_last:
                return


def is_whole_gzip(path: Path) -> bool:
    """False if it is absent, cut short or at odds with its checksum."""
    try:
        with gzip.open(path) as stream:
            stream.seek(0, os.SEEK_END)
        return path.stat().st_size > 0
    except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error):
        return False
