"""Hashes of values, of files and of warpmill's own source, by which staleness is judged."""

import codecs
import hashlib
import json
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from warpmill._core.files import replacing
from warpmill.sources import PACKAGE

# A smaller file is read as fast as its remembered hash would be.
_REMEMBERED_BYTES = 1 << 16
# A file could change again within one tick of the file system's clock, and look the same.
_SETTLED_NS = 2_000_000_000
# Git, too, takes a file for text if there is no NUL among so many of its first bytes.
_TELLING_BYTES = 8000

_SOURCE_ENDINGS = {".py", ".cu", ".cuh", ".cpp", ".h", ".jinja"}
# Every job reads these, and `ast` would take it half a second.
_IMPORT = re.compile(r"\n *+(?:from ([\w.]+) )?import (\([^)]*\)|.*)")


def hash_value(value: Any) -> str:
    """SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def hash_files(root: Path, paths: Iterable[Path]) -> str:
    """Hash files by content and by their names below `root`, so that `root` may move."""
    return hash_value({path.relative_to(root).as_posix(): hash_file(path) for path in paths})


class FileHashes:
    """Remembers them, so that a large data set is read once and not in each run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def of(self, path: Path) -> str:
        return self._remembered(path, hash_file)

    def of_text(self, path: Path) -> str:
        """The same, but as if a text file had Unix line ends and no byte-order mark."""
        with path.open("rb") as stream:
            is_text = b"\0" not in stream.read(_TELLING_BYTES)
        return self._remembered(path, _hash_text, "text") if is_text else self.of(path)

    def _remembered(self, path: Path, hash_of: Callable[[Path], str], *kind: str) -> str:
        status = path.stat()
        if status.st_size < _REMEMBERED_BYTES or time.time_ns() - status.st_ctime_ns < _SETTLED_NS:
            return hash_of(path)
        # No program can set a file's change time, so an edit that keeps the mtime still shows.
        state = [str(path.resolve()), status.st_ino, status.st_size, status.st_ctime_ns]
        note = self._folder / hash_value([*state, *kind])
        with suppress(OSError, ValueError):
            # Written twice, so that damage shows.
            digest, again = note.read_text().splitlines()
            if digest == again:
                return digest
        digest = hash_of(path)
        with suppress(OSError), replacing(note) as draft:
            draft.write_text(f"{digest}\n{digest}\n")
        return digest


def _hash_text(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        piece = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        # Up to a line's end, so that no piece ends within one.
        while piece := piece + stream.read(1 << 20) + stream.readline(1 << 20):
            digest.update(piece.replace(b"\r\n", b"\n"))
            piece = b""
    return digest.hexdigest()


@cache
def source_hash(*parts: str) -> str:
    """Hash files and folders of the package, such as "timing", and all that they import."""
    return hash_files(PACKAGE, source_files(*parts))


def source_files(*parts: str) -> set[Path]:
    waiting = [path for part in parts for path in _named(PACKAGE / part)]
    found: set[Path] = set()
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            homes = (_home(*each) for each in (_imports(path) if path.suffix == ".py" else ()))
            waiting += filter(None, homes)
    return found


def _named(place: Path) -> list[Path]:
    below = [path for path in place.rglob("[!.]*") if path.suffix in _SOURCE_ENDINGS]
    if not (below or place.is_file()):
        raise FileNotFoundError(f"{place}: no source of warpmill's is there to be hashed")
    return below or [place]


@cache
def _imports(path: Path) -> list[tuple[str, str]]:
    """Each module, with a name that is taken from it or none. Those in functions count too."""
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    return [
        (resolve_name(module, package), name) if module else (name, "")
        for module, names in _IMPORT.findall("\n" + path.read_text(encoding="utf-8"))
        for name in re.findall(r"([\w.*]+)(?: as \w+)?", re.sub("#.*", "", names))
    ]


def _home(module: str, name: str) -> Path | None:
    """The file that defines the name. A package may only pass it on, and may do so lazily."""
    if not (file := _file_of(module)) or file.name != "__init__.py":
        return file
    if name.isidentifier() and (submodule := _file_of(f"{module}.{name}")):
        return submodule
    passed_on = _imports(file) if name else ()
    return next((_home(*each) for each in passed_on if each[1] == name), file)


@cache
def _file_of(module: str) -> Path | None:
    if module.partition(".")[0] != PACKAGE.name:
        return None
    place = PACKAGE.parent.joinpath(*module.split("."))
    return next(filter(Path.is_file, (place / "__init__.py", place.with_suffix(".py"))), None)
