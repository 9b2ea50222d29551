"""How often each static instruction of a trace was executed."""

import numpy as np

from warpmill._core.jit import compiled
from warpmill.traces.reader import Trace
from warpmill.traces.stream import Words, after_instruction, index_of


def count_executions(trace: Trace) -> Words:
    counts = np.zeros(len(trace.code), np.int64)
    for pieces in trace.pieces():
        _tally(pieces.words, counts)
    return counts


@compiled
def _tally(words: Words, counts: Words) -> None:
    at = 0
    while at < len(words):
        counts[index_of(words[at])] += 1
        at = after_instruction(words, at)
