"""Hashes of an app's files, remembered so that a large data set is read once and not each run."""

import codecs
import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from warpmill.files import hash_file, hash_value, replacing

# A smaller file is read as fast as its remembered hash would be.
_REMEMBERED_BYTES = 1 << 16
# A file could change again within one tick of the file system's clock, and look the same.
_SETTLED_NS = 2_000_000_000
# Git, too, takes a file for text if there is no NUL among so many of its first bytes.
_TELLING_BYTES = 8000


class FileHashes:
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
