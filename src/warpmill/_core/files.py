"""Writing files whole or not at all, and reading them within limits."""

import codecs
import gzip
import json
import os
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from warpmill._core.errors import WarpmillError

MAX_JSON_BYTES = 1 << 30
MAX_LOG_LINE = 1 << 20

MAX_DOCUMENT_BYTES = 4 << 20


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
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, which becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.{path.name}")
    try:
        with naming(path):
            yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def move_folder(folder: Path, target: Path) -> None:
    """In place of whatever is there. Another job may be putting the same in its place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(target, ignore_errors=True)
    try:
        folder.rename(target)
    except OSError:
        if not target.is_dir():
            raise


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value, indent=1, allow_nan=False) + "\n", encoding="utf-8")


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


def read_json(path: Path, limit: int = MAX_JSON_BYTES) -> Any:
    content = read_bytes(path, limit)
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise WarpmillError(f"{path}: not valid JSON: {error}") from error


def log_lines(stream: IO[str]) -> Iterator[str]:
    """A program's output, with endless lines cut short. A refusal would lose its whole run."""
    while line := stream.readline(MAX_LOG_LINE):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = stream.readline(MAX_LOG_LINE)
        yield line if len(line) < MAX_LOG_LINE else line.rstrip("\n") + "\n"


def is_whole_gzip(path: Path) -> bool:
    """False if it is absent, cut short or at odds with its checksum."""
    try:
        with gzip.open(path) as stream:
            stream.seek(0, os.SEEK_END)
        return path.stat().st_size > 0
    except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error):
        return False


def read_text(path: Path) -> str:
    """Bytes of another encoding, as comments may have, come out as replacement characters."""
    content = read_bytes(path, MAX_DOCUMENT_BYTES)
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    if "\0" in text:
        raise WarpmillError(f"{path}: not a text file")
    return text


def write_rows(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Free text must have been through `text_cell`, which quotes it."""
    with replacing(path) as draft:
        draft.write_text("".join(",".join(row) + "\n" for row in rows), encoding="utf-8")
