"""Finding the trials by which cuDNN picks an algorithm. Unlike other tuners, it keeps no cache."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.signatures import signatures
from warpmill.profiling.table import TRIAL, WINNING_TRIAL, Integers, LaunchTable

# A letter for each call that matters. A launch is "k".
LETTERS = {
    "cudaEventCreate": "C",
    "cudaEventDestroy": "X",
    "cudaEventRecord": "R",
    "cudaEventSynchronize": "W",
    "cudaDeviceSynchronize": "S",
}
CALL = np.dtype([("start", "i8"), ("thread", "i8"), ("letter", "S1")])
# cuDNN's front end runs each candidate once to warm it up, and then between two events.
_TIMING = re.compile(r"R(k+)RW")
_SEARCH = re.compile(r"CCS(?:k*S?(?:Rk+RW)+){2,}+k*XX(?=k)")


def find_trials(
    table: LaunchTable, threads: Integers, times: Integers, calls: NDArray[Any]
) -> Integers | None:
    """The table's column `tuning`, given each launch's thread and time, and the other `calls`."""
    tuning, kinds = np.zeros(len(table), np.int64), cache(lambda: signatures(table)[1])
    for thread in np.unique(calls["thread"][calls["letter"] == b"X"]):
        rows, own = np.flatnonzero(threads == thread), calls[calls["thread"] == thread]
        letters = np.concatenate([np.full(len(rows), b"k"), own["letter"]])
        order = np.argsort(np.concatenate([times[rows], own["start"]]), kind="stable")
        text = letters[order].tobytes().decode()
        if _SEARCH.search(text):
            earlier = np.cumsum(np.r_[0, letters[order] == b"k"])
            for launches, mark in _marks(text, earlier, kinds()[rows].tolist()):
                tuning[rows[launches]] = mark
    return tuning if tuning.any() else None


def _marks(text: str, earlier: Integers, kinds: list[int]) -> Iterator[tuple[slice, int]]:
    """`earlier` counts the launches before each letter."""
    for search in _SEARCH.finditer(text):
        end = earlier[search.end()]
        timings = _TIMING.finditer(text, *search.span())
        trials = [slice(*earlier[list(timing.span(1))]) for timing in timings]
        # A benchmark times its kernels in the same way, but does not go on to use one of them.
        used = [each for each in trials if kinds[each] == kinds[end : end + each.stop - each.start]]
        if used:
            winner = max((kinds[each] for each in used), key=len)
            yield slice(earlier[search.start()], end), TRIAL
            yield from ((each, WINNING_TRIAL) for each in used if kinds[each] == winner)
