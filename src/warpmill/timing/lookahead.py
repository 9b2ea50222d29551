"""Reading a few warps to their ends, to tell whether their starts can stand for the whole."""

from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from warpmill._core.jit import compiled
from warpmill.timing.servers import hash_to
from warpmill.timing.staging import Launch
from warpmill.timing.tables import NONE, Floats, Ints
from warpmill.traces.stream import (
    PIECE_WORDS,
    after_instruction,
    after_vector,
    index_of,
    mask_of,
    vectors_of,
)

_SAMPLED_WARPS = 16
# A shortened warp has too much of its prologue, and none of what follows the loop.
_ALIKE, _MOST_UNLIKE = 0.75, 0.02
_MOST_STEPS = 1 << 20
_LOW_BITS = (1 << 40) - 1


def count_words(launch: Launch) -> Ints:
    """About how many each warp has."""
    return np.array(
        [
            len(sequels) * PIECE_WORDS + len(launch.sequel(sequels[-1]) if sequels else opening)
            for opening, sequels in _warps(launch)
        ]
    )


def can_shorten(launch: Launch, words: Ints, factors: Floats) -> NDArray[np.bool_]:
    """By each factor: if the warps' starts have their mix of instructions and all their steps."""
    starts = np.zeros((len(factors) + 1, len(launch.code)), np.int64)
    most, every = np.inf, len(words) // _SAMPLED_WARPS | 1
    for number, (opening, sequels) in enumerate(_warps(launch)):
        if number % every:
            continue
        ends = [*(words[number] / factors).astype(int).tolist(), words[number]]
        latest, seen, done = np.zeros_like(starts[0]), np.zeros(_MOST_STEPS, bool), 0
        for chunk in chain([opening], map(launch.sequel, sequels)):
            for end, executed in zip(ends, starts, strict=True):
                _count(chunk, min(end - done, len(chunk)), executed)
            if (place := _last_new_step(chunk, latest, seen)) != NONE:
                most = min(most, words[number] / (done + place + 1))
            done += len(chunk)
    shares = starts / starts.sum(axis=1, keepdims=True).clip(1)
    start, whole = shares[:-1], shares[-1]
    is_unlike = np.minimum(start, whole) < _ALIKE * np.maximum(start, whole)
    unlike = np.maximum((start * is_unlike).sum(axis=1), (whole * is_unlike).sum(axis=1))
    return np.array((unlike <= _MOST_UNLIKE) & (factors <= most))


def _warps(launch: Launch) -> Iterator[tuple[Ints, range]]:
    """Each one's first chunk, and the numbers of its others."""
    for (_, start, words), firsts, counts in launch.openings():
        for (begin, end), first, count in zip(pairwise(start), firsts, counts, strict=True):
            yield words[begin:end], range(first, first + count)


@compiled
def _count(words: Ints, end: int, executed: Ints) -> None:
    at = 0
    while at < end:
        executed[index_of(words[at])] += 1
        at = after_instruction(words, at)


@compiled
def _last_new_step(words: Ints, latest: Ints, seen: NDArray[np.bool_]) -> int:
    """Where an access last moved from its `latest` address, or spread its lanes, in a new way."""
    at, found = 0, NONE
    while at < len(words):
        head, address, spread = words[at], 0, 0
        at += 1
        for _ in range(vectors_of(head)):
            following = after_vector(words, at, mask_of(head))
            address += words[at + 1] & _LOW_BITS
            spread += words[at] + words[following - 1] - words[at + 1] & _LOW_BITS
            at = following
        index = index_of(head)
        if vectors_of(head) and latest[index]:
            step = (address - latest[index] & _LOW_BITS) * 8191 + spread * 127 + index
            place = hash_to(step, len(seen))
            if not seen[place]:
                seen[place], found = True, at
        latest[index] = address if vectors_of(head) else latest[index]
    return found
