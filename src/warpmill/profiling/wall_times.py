"""How long a program takes alone and under each profiler."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json

# The runs, each named as its folder is.
PLAIN, PROFILE, COUNTERS, VECTORS = RUNS = ("plain", "profile", "counters", "basic_blocks")

_VERSION = 1


@contextmanager
def timed(folder: Path) -> Iterator[None]:
    """Note how long the block takes, beside the folder of the run that it makes."""
    started_at = time.monotonic()
    yield
    write_json(folder.with_suffix(".json"), {"seconds": round(time.monotonic() - started_at, 3)})


def gather_wall_times(runs: Path, path: Path) -> None:
    seconds = {run: read_json(runs / f"{run}.json")["seconds"] for run in RUNS}
    write_json(path, {"version": _VERSION, "seconds": seconds})


def read_wall_times(path: Path) -> dict[str, float]:
    """Seconds, for each of RUNS."""
    document = read_json(path)
    if not isinstance(document, dict) or not isinstance(document.get("seconds"), dict):
        raise WarpmillError(f"{path}: not a file of wall times")
    if document.get("version") != _VERSION:
        raise WarpmillError(
            f"{path}: format {document.get('version')!r}, but this warpmill reads {_VERSION}"
        )
    seconds = {run: document["seconds"].get(run) for run in RUNS}
    for run, value in seconds.items():
        if type(value) not in (int, float) or not 0 < value < math.inf:
            raise WarpmillError(f"{path}: seconds.{run} must be a number above 0, not {value!r}")
    return seconds
