"""Making warps' streams canonical, and splitting them into pieces and frames.

The first pieces of warps pile up at the start of one buffer, and the sequel under way, if any,
follows them. Where anything ends depends on the canonical words alone.
"""

import numpy as np
from numpy.typing import NDArray

from warpmill._core.jit import compiled, inlined
from warpmill.traces.arrays import Row, Table, table, widened
from warpmill.traces.stream import (
    MAX_VECTORS,
    PIECE_WORDS,
    SCATTERED,
    Words,
    count_lanes,
    first_lane,
    head_word,
    index_of,
    mask_of,
    vectors_of,
)
from warpmill.traces.wmt.predict import MAX_FRAME_WORDS, OPENINGS_WORDS

# Why `split` came back.
NEEDS_INPUT, SEQUEL_READY, OPENINGS_READY, MALFORMED = range(4)
# Room for the instruction that turns out not to fit its piece.
BUFFER_WORDS = MAX_FRAME_WORDS + PIECE_WORDS + 1 + 33 * MAX_VECTORS


def new_progress() -> Table:
    progress = table(
        "piece at "  # in the input
        "warp warps "  # the open warp's id, and how many were begun
        "openings piece_start end "  # in the buffer
        "frozen "  # no instruction may be given a number
        "instructions highest_index warp_instructions thread_instructions",
        1,
    )
    progress["warp"] = -1
    return progress


@inlined
def _stride_of(values: Words, mask: int) -> int:
    first, rest = first_lane(mask), mask & mask - 1
    stride: int = (values[1] - values[0]) // (first_lane(rest) - first)
    rank = 0
    # Backwards, as two-dimensional patterns look regular for their first row.
    for lane in range(31, first, -1):
        if mask >> lane & 1:
            rank += 1
            if values[len(values) - rank] != values[0] + stride * (lane - first):
                return SCATTERED
    return stride


@inlined
def _copy_vectors(
    words: Words, at: int, limit: int, head: int, buffer: Words, end: int
) -> tuple[int, int]:
    """Return the positions after the vectors, in `words` (-1 if they overrun) and in `buffer`."""
    mask = mask_of(head)
    lanes = count_lanes(mask)
    for _ in range(vectors_of(head)):
        size = lanes if at < limit and words[at] == SCATTERED else 1
        if at + 1 + size > limit:
            return -1, end
        stride, values = words[at] if lanes > 1 else 0, words[at + 1 : at + 1 + size]
        if stride == SCATTERED:
            stride = _stride_of(values, mask)
        buffer[end], buffer[end + 1] = stride, words[at + 1]
        if stride == SCATTERED:
            target = buffer[end + 1 : end + 1 + size]
            for rank in range(len(target)):
                target[rank] = values[rank]
            end += size - 1
        at += 1 + size
        end += 2
    return at, end


@inlined
def _copy_instructions(
    state: Row,
    words: Words,
    limit: int,
    numbers: NDArray[np.int32],
    vectors_seen: NDArray[np.int8],
    buffer: Words,
) -> bool:
    """Copy up to `limit`, or until the piece is full. False if the words make no sense."""
    at, end, room = state.at, state.end, state.piece_start + PIECE_WORDS
    executed = lanes = 0
    while at < limit:
        head = words[at]
        index, mask, vectors = index_of(head), mask_of(head), vectors_of(head)
        after, new_end = at + 1, end + 1
        if mask and vectors_seen[index] != vectors + 1:
            if vectors_seen[index] or not 0 <= vectors <= MAX_VECTORS:
                return False
            vectors_seen[index] = vectors + 1
        if vectors:
            if not mask or vectors < 0:
                return False
            after, new_end = _copy_vectors(words, after, limit, head, buffer, new_end)
            if after < 0:
                return False
        if new_end > room:
            break
        if not 0 < numbers[index] <= state.instructions:
            if state.frozen:
                return False
            state.instructions += 1
            state.highest_index = max(state.highest_index, index)
            numbers[index] = state.instructions
        buffer[end] = head_word(widened(numbers[index]) - 1, mask, vectors)
        at, end = after, new_end
        executed += 1
        lanes += count_lanes(mask)
    state.at, state.end = at, end
    state.warp_instructions += executed
    state.thread_instructions += lanes
    return True


@compiled
def split(
    progress: Table,
    warp: Words,
    start: Words,
    words: Words,
    numbers: NDArray[np.int32],
    vectors_seen: NDArray[np.int8],
    buffer: Words,
    opening_start: Words,
) -> int:
    """Go on through the input until a frame is ready; the caller takes it out of the buffer.

    `numbers` and `vectors_seen` are by the caller's index, and hold one more than their value.
    """
    state = progress[0]
    while state.piece < len(warp):
        limit = start[state.piece + 1]
        if state.at == limit:
            state.piece += 1
            continue
        opened = opening_start[state.openings]
        if warp[state.piece] != state.warp or not state.warps:
            if state.piece_start == opened and state.end > opened:
                return SEQUEL_READY
            if opened >= OPENINGS_WORDS:
                return OPENINGS_READY
            state.warp, state.piece_start = warp[state.piece], opened
            state.warps += 1
            state.openings += 1
            opened = -1
        in_sequel = state.piece_start == opened
        if not _copy_instructions(state, words, limit, numbers, vectors_seen, buffer):
            return MALFORMED
        if not in_sequel:
            opening_start[state.openings] = state.end
        if state.at < limit:
            if in_sequel:
                return SEQUEL_READY
            state.piece_start = state.end
    return NEEDS_INPUT
