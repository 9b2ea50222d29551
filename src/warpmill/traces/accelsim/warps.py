"""What has to be done to the tracer's lines once each warp's stand together."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from warpmill._core.jit import compiled
from warpmill.traces.kernel import Instruction
from warpmill.traces.stream import Pieces, Words, after_instruction, index_of, mask_of


class _Marks:
    """Which instructions of a growing table have an opcode."""

    def __init__(self, code: Sequence[Instruction], *opcodes: str) -> None:
        self._code, self._opcodes = code, opcodes
        self._marks = np.zeros(0, np.bool_)

    def current(self) -> NDArray[np.bool_]:
        if new := self._code[len(self._marks) :]:
            marks = [each.opcode.partition(".")[0] in self._opcodes for each in new]
            self._marks = np.append(self._marks, marks)
        return self._marks


def join_pairs(batches: Iterable[Pieces], code: Sequence[Instruction]) -> Iterator[Pieces]:
    """Keep the second line of each LDGSTS pair, with the global address, as Accel-Sim does."""
    copies = _Marks(code, "LDGSTS")
    held: Pieces | None = None
    for batch in batches:
        if not len(batch.warp) or not copies.current().any():
            yield batch
            continue
        warp, start, words = _after(held, batch) if held else batch
        joined = Pieces(warp, np.empty_like(start), np.empty_like(words))
        unpaired = _join(start, words, copies.current(), joined.start, joined.words)
        held = None
        # Its other half may open the next batch.
        if unpaired >= 0:
            last = joined.words[unpaired : joined.start[-1]]
            held = Pieces(warp[-1:], np.array([0, len(last)]), last)
            joined.start[-1] = unpaired
        yield joined
    if held:
        yield held


def _after(first: Pieces, batch: Pieces) -> Pieces:
    words = np.concatenate((first.words, batch.words))
    start = np.append(0, batch.start + len(first.words))
    if first.warp[0] == batch.warp[0]:
        return Pieces(batch.warp, np.delete(start, 1), words)
    return Pieces(np.append(first.warp, batch.warp), start, words)


@compiled
def _join(
    start: Words, words: Words, copies: NDArray[np.bool_], new_start: Words, new_words: Words
) -> int:
    """Return where the last instruction starts if it is half of a pair, else -1."""
    end = new_start[0] = 0
    half = -1
    for piece in range(len(start) - 1):
        at, half = start[piece], -1
        while at < start[piece + 1]:
            if half >= 0 and new_words[half] == words[at]:
                end, half = half, -1
            else:
                half = end if copies[index_of(words[at])] else -1
            for _ in range(after_instruction(words, at) - at):
                new_words[end] = words[at]
                end += 1
                at += 1
        new_start[piece + 1] = end
    return half


class UnfinishedWarp(Exception):
    def __init__(self, warp: int) -> None:
        self.warp = warp


def check_endings(batches: Iterable[Pieces], code: Sequence[Instruction]) -> Iterator[Pieces]:
    """Raise unless every lane that ran goes on to exit: raw text has no other sign of its end."""
    exits = _Marks(code, "EXIT", "KILL", "BPT")
    state = np.zeros(2, np.int64)  # the open warp, and its lanes that are still running
    for batch in batches:
        if not _follow_lanes(*batch, exits.current(), state):
            break
        yield batch
    if state[1]:
        raise UnfinishedWarp(int(state[0]))


@compiled
def _follow_lanes(
    warp: Words, start: Words, words: Words, exits: NDArray[np.bool_], state: Words
) -> bool:
    for piece in range(len(warp)):
        at, running = start[piece], state[1]
        if running and warp[piece] != state[0]:
            return False
        while at < start[piece + 1]:
            mask = mask_of(words[at])
            running = running & ~mask if exits[index_of(words[at])] else running | mask
            at = after_instruction(words, at)
        state[0], state[1] = warp[piece], running
    return True
