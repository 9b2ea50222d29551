"""Noticing that a file was edited after a job made it.

Snakemake takes such a file for a newer input, and would build figures from it.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import replacing
from warpmill._core.hashes import hash_file


@contextmanager
def with_checksums(names: Iterable[str | Path]) -> Iterator[None]:
    """Around a job, given its files. The absent ones are its outputs: Snakemake deletes those."""
    files = [path for path in map(Path, names) if path.suffix != ".log"]
    outputs = [path for path in files if not path.exists()]
    for path in outputs:
        _checksum_file(path).unlink(missing_ok=True)
    check_unedited(files)
    yield
    for path in filter(Path.is_file, outputs):
        with replacing(_checksum_file(path)) as draft:
            draft.write_text(hash_file(path))


def check_unedited(files: Iterable[Path]) -> None:
    """A file that no job made, such as one that the user put in its place, has no checksum."""
    for path in files:
        stored = _checksum_file(path)
        if stored.exists() and path.is_file() and stored.read_bytes() != hash_file(path).encode():
            raise WarpmillError(
                f"{path} was changed after warpmill made it; delete it, and it is made again"
            )


def _checksum_file(path: Path) -> Path:
    return path.parent / ".seals" / path.name
