"""Basic-block vectors: how many times warps entered each block of a launch's code."""

from pathlib import Path

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill.tracing.listing import read_listing
from warpmill.tracing.spool import Spool

_VERSION = 1

Vector = tuple[int, ...]


def counted_vector(spool: Spool, launch: int) -> Vector:
    """The vector of a launch that the tracer only counted."""
    words = np.fromfile(spool.launch_folder(launch) / "counts", np.int64).tolist()
    counts = dict(zip(words[::2], words[1::2], strict=True))
    return tuple(
        counts.get(first + start, 0)
        for number, (first, path) in enumerate(spool.read(launch)[1])
        for start in read_listing(path, number).basic_blocks
    )


def write_vectors(path: Path, vectors: list[Vector]) -> None:
    """`vectors` has one for each launch of the profile. Most repeat, and are stored once."""
    numbers = {vector: number for number, vector in enumerate(dict.fromkeys(vectors))}
    launches = [numbers[vector] for vector in vectors]
    write_json(path, {"version": _VERSION, "vectors": list(numbers), "launches": launches})


def read_vectors(path: Path) -> list[Vector]:
    document = read_json(path)
    if not isinstance(document, dict):
        raise WarpmillError(f"{path}: not a file of basic-block vectors")
    if document.get("version") != _VERSION:
        raise WarpmillError(
            f"{path}: format {document.get('version')!r}, but this warpmill reads {_VERSION}"
        )
    try:
        distinct = [tuple(map(int, vector)) for vector in document["vectors"]]
        return [distinct[number] for number in document["launches"]]
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise WarpmillError(f"{path}: damaged: {error}") from error
