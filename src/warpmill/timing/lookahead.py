"""Reading a few warps to their ends, to tell whether a launch's start can stand for its whole."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

import numpy as np
from numpy.typing import NDArray

from warpmill._core.jit import compiled
from warpmill.timing.servers import hash_to
from warpmill.timing.staging import Launch
from warpmill.timing.tables import NONE, Floats, Ints
from warpmill.traces.kernel import ADDRESS
from warpmill.traces.stream import (
    PIECE_WORDS,
    after_instruction,
    after_vector,
    count_lanes,
    index_of,
    mask_of,
    vectors_of,
)

_SAMPLED_WARPS = 16
_ALIKE, _MOST_UNLIKE = 0.75, 0.02
_MOST_LANES_OFF = 0.03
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


def can_shorten(launch: Launch, words: Ints, factors: Floats, prologue: float) -> NDArray[np.bool_]:
    """By each factor: whether the warps' starts, with so much prologue, can stand for them."""
    every = len(words) // _SAMPLED_WARPS | 1
    sampled = islice(zip(words, _warps(launch), strict=True), None, None, every)
    streams = ((length, _chunks(launch, *warp)) for length, warp in sampled)
    excess, lacking = _unlike_shares(launch, streams, factors)
    return np.array((excess <= prologue) & (lacking <= _MOST_UNLIKE))


def can_drop_blocks(launch: Launch, kept: int) -> bool:
    """Whether all are as long, and the first can stand for the others. A warp of each is read."""
    size = launch.kernel.warps_per_block
    words = count_words(launch).reshape(-1, size)
    blocks, lengths = np.arange(len(words)), words.sum(axis=1)
    if lengths.max() > (1 + _MOST_UNLIKE) * lengths.mean():
        return False
    sampled = (warp for n, warp in enumerate(_warps(launch)) if n % size == n // size % size)
    chunks = chain.from_iterable(_chunks(launch, *warp) for warp in sampled)
    stream = words[blocks, blocks % size].sum(), chunks
    return not _unlike_shares(launch, [stream], np.array([len(words) / kept])).any()


def _unlike_shares(
    launch: Launch, streams: Iterable[tuple[int, Iterator[Ints]]], factors: Floats
) -> Floats:
    """By factor: the shares of the streams' starts, and of their whole, in which the two differ.

    A stream is its number of words, and its chunks. A start differs in all if it lacks a step, or
    its accesses have more or fewer lanes.
    """
    starts, lanes = np.zeros((2, len(factors) + 1, len(launch.code)), np.int64)
    most = np.inf
    for length, chunks in streams:
        ends = [*(length / factors).astype(int).tolist(), length]
        latest, seen, done = np.zeros_like(starts[0]), np.zeros(_MOST_STEPS, bool), 0
        for chunk in chunks:
            for end, *counts in zip(ends, starts, lanes, strict=True):
                _count(chunk, min(end - done, len(chunk)), *counts)
            if (place := _last_new_step(chunk, latest, seen)) != NONE:
                most = min(most, length / (done + place + 1))
            done += len(chunk)
    shares = starts / starts.sum(axis=1, keepdims=True).clip(1)
    start, whole = shares[:-1], shares[-1]
    is_unlike = np.minimum(start, whole) < _ALIKE * np.maximum(start, whole)
    unlike = [(start * is_unlike).sum(axis=1), (whole * is_unlike).sum(axis=1)]
    widths = lanes / starts.clip(1)
    has_other_lanes = (abs(widths - widths[-1]) > _MOST_LANES_OFF * widths[-1]) & (starts > 0)
    is_access = np.array([ADDRESS in each.values for each in launch.code])
    keeps_lanes = ~(has_other_lanes[:-1] & is_access).any(axis=1)
    return np.where((factors <= most) & keeps_lanes, unlike, 1.0)


def _warps(launch: Launch) -> Iterator[tuple[Ints, range]]:
    """Each one's first chunk, and the numbers of its others."""
    for (_, start, words), firsts, counts in launch.openings():
        for (begin, end), first, count in zip(pairwise(start), firsts, counts, strict=True):
            yield words[begin:end], range(first, first + count)


def _chunks(launch: Launch, opening: Ints, sequels: range) -> Iterator[Ints]:
    return chain([opening], map(launch.sequel, sequels))


@compiled
def _count(words: Ints, end: int, executed: Ints, lanes: Ints) -> None:
    at = 0
    while at < end:
        executed[index_of(words[at])] += 1
        lanes[index_of(words[at])] += count_lanes(mask_of(words[at]))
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
