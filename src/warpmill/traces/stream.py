"""A warp's instruction stream in memory: one array of 64-bit words.

Each executed instruction is a head word, then one vector for each of `Instruction.values`
(none if its mask is empty):

    head     vectors << 56 | index of the static instruction << 32 | mask
    vector   stride, base          lane L holds base + stride * (L - the first active lane)
         or  SCATTERED, values...  one for each active lane, the lowest lane first

The mask has the lanes that were active and passed the guard predicate.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill._core.jit import inlined

Words = NDArray[np.int64]

SCATTERED = -(1 << 62)
FULL_MASK = 0xFFFF_FFFF
# The size of the ranges of generic addresses that stand for shared and local memory.
WINDOW_BYTES = 1 << 24
MAX_STATIC_INSTRUCTIONS = 1 << 24
MAX_VECTORS = 31
# A stored warp is split, between instructions, into pieces of at most this many words, so that
# a simulator can hold a piece of every resident warp however long the warps are.
PIECE_WORDS = 4096


class Pieces(NamedTuple):
    """Parts of warps' streams. Piece i is `words[start[i] : start[i + 1]]`."""

    warp: Words  # linear block id * warps a block + the warp's index in its block
    start: Words
    words: Words


class Openings(NamedTuple):
    """The first pieces of consecutive warps, and where each warp goes on."""

    pieces: Pieces
    # Warp i has `sequels[i]` more pieces, numbered from `first_sequel[i]`.
    first_sequel: Words
    sequels: Words


@inlined
def head_word(index: int, mask: int, vectors: int) -> int:
    return vectors << 56 | index << 32 | mask


@inlined
def mask_of(head: int) -> int:
    return head & FULL_MASK


@inlined
def index_of(head: int) -> int:
    return head >> 32 & (MAX_STATIC_INSTRUCTIONS - 1)


@inlined
def vectors_of(head: int) -> int:
    return head >> 56


@inlined
def count_lanes(mask: int) -> int:
    pairs = mask - (mask >> 1 & 0x5555_5555)
    nibbles = (pairs & 0x3333_3333) + (pairs >> 2 & 0x3333_3333)
    return ((nibbles + (nibbles >> 4) & 0x0F0F_0F0F) * 0x0101_0101 >> 24) & 0xFF


@inlined
def first_lane(mask: int) -> int:
    return count_lanes((mask & -mask) - 1)


@inlined
def after_vector(words: Words, at: int, mask: int) -> int:
    return at + 1 + (count_lanes(mask) if words[at] == SCATTERED else 1)


@inlined
def after_instruction(words: Words, at: int) -> int:
    head = words[at]
    at += 1
    for _ in range(vectors_of(head)):
        at = after_vector(words, at, mask_of(head))
    return at


@inlined
def vector_at(words: Words, at: int, vector: int) -> int:
    """Where one of the vectors of the instruction at `at` begins."""
    mask = mask_of(words[at])
    at += 1
    for _ in range(vector):
        at = after_vector(words, at, mask)
    return at


@inlined
def first_value(words: Words, at: int, vector: int, otherwise: int) -> int:
    """What the first active lane has in a vector; `otherwise` if that is negative, for none."""
    return otherwise if vector < 0 else int(words[vector_at(words, at, vector) + 1])
