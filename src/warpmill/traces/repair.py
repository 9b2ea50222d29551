"""Taking out of each EXIT's mask the lanes that go on executing.

Traces of PyTorch's reductions have such an EXIT, and Accel-Sim aborts or deadlocks on it.
"""

from dataclasses import replace
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from warpmill._core.jit import compiled
from warpmill.traces.reader import Trace
from warpmill.traces.stream import (
    PIECE_WORDS,
    Pieces,
    Words,
    after_instruction,
    index_of,
    mask_of,
)
from warpmill.traces.writer import TraceWriter

EXIT_MASKS = "exit_masks"


def repair_exits(trace: Trace, target: BinaryIO) -> str:
    """Write the repaired trace as a .wmt and return its digest.

    `Kernel.repairs` counts the masks that changed. A sound trace is written as it was.
    """
    exits = np.array([each.opcode.partition(".")[0] == "EXIT" for each in trace.code])
    heads = np.empty(PIECE_WORDS, np.int64)
    writer = TraceWriter(target, trace.kernel)
    changed = 0
    for (warp, start, words), first_sequel, sequels in trace.openings():
        done = 0
        # Each stretch ends with a warp that has sequels, or with the frame.
        for last in np.union1d(np.flatnonzero(sequels), [len(warp) - 1]).tolist():
            numbers = range(first_sequel[last], first_sequel[last] + sequels[last])
            later = _lanes_from(trace, numbers)
            stretch = Pieces(warp[done : last + 1], start[done : last + 2], words)
            changed += _clear(stretch.start, words, later[0], exits, heads)
            writer.add(stretch)
            for number, lanes in zip(numbers, later[1:], strict=True):
                more = trace.sequel(number)
                bounds = np.array([0, len(more)])
                changed += _clear(bounds, more, lanes, exits, heads)
                writer.add(Pieces(warp[last : last + 1], bounds, more))
            done = last + 1
    repairs = dict(trace.kernel.repairs)
    if changed:
        repairs[EXIT_MASKS] = repairs.get(EXIT_MASKS, 0) + changed
    return writer.finish(trace.code, replace(trace.kernel, repairs=repairs))


def _lanes_from(trace: Trace, sequels: range) -> Words:
    """The lanes that execute in each sequel or after it, and then none."""
    lanes = np.array([*(_lanes_in(trace.sequel(number)) for number in sequels), 0])
    return np.bitwise_or.accumulate(lanes[::-1])[::-1]


@compiled
def _lanes_in(words: Words) -> int:
    at = lanes = 0
    while at < len(words):
        lanes |= mask_of(words[at])
        at = after_instruction(words, at)
    return lanes


@compiled
def _clear(
    start: Words, words: Words, after_last: int, exits: NDArray[np.bool_], heads: Words
) -> int:
    """Repair pieces in place. Each ends its warp, but that `after_last` lanes follow the last."""
    changed = 0
    for piece in range(len(start) - 1):
        at, count = start[piece], 0
        while at < start[piece + 1]:
            heads[count] = at
            at = after_instruction(words, at)
            count += 1
        later = after_last if piece == len(start) - 2 else 0
        for turn in range(count - 1, -1, -1):
            head = words[heads[turn]]
            if exits[index_of(head)] and head & later:
                words[heads[turn]] = head & ~later
                changed += 1
            later |= mask_of(head)
    return changed
