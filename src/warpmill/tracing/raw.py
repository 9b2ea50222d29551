"""Compiled passes over the tracer's records, whose layout is in nvbit/record.h."""

from typing import NamedTuple

from warpmill._core.jit import compiled, inlined
from warpmill.traces.stream import (
    FULL_MASK,
    SCATTERED,
    Pieces,
    Words,
    after_vector,
    count_lanes,
    head_word,
)

_LENGTH_SHIFT = 37
_LENGTH_MASK = (1 << 10) - 1
_WARP_MASK = (1 << _LENGTH_SHIFT) - 1
_GUARD_SHIFT = 58
_INSTRUCTION_MASK = (1 << 26) - 1
_NONE_PASSED, _SOME_PASSED = 1, 2

_PATTERNED = 1 << 61

PATTERNS = 1 << 12
VECTOR_WORDS = 33  # at most
DAMAGED = -1


class Code(NamedTuple):
    """A kernel's functions, with their instructions numbered from 0 in that order."""

    # For each function: the tracer's number for its first instruction, ours, and its length.
    traced_first: Words
    first: Words
    length: Words
    # For each instruction.
    segment_length: Words
    vectors: Words
    spin_loop: Words  # the first instruction of the spin loop that it is in, or -1


@inlined
def _length_of(words: Words, at: int) -> int:
    return int(words[at] >> _LENGTH_SHIFT & _LENGTH_MASK)


@inlined
def _instruction_of(words: Words, at: int) -> int:
    return int(words[at + 1] >> 32 & _INSTRUCTION_MASK)


@inlined
def _renumbered(code: Code, traced: int) -> int:
    for function in range(len(code.first)):
        place = traced - code.traced_first[function]
        if 0 <= place < code.length[function]:
            return int(code.first[function] + place)
    return DAMAGED


@inlined
def _passed_lanes(words: Words, at: int) -> tuple[int, int]:
    """The lanes that passed the guard, and where the record's vectors start."""
    guard = words[at + 1] >> _GUARD_SHIFT
    if guard == _SOME_PASSED:
        return words[at + 2] & FULL_MASK, at + 3
    return (0 if guard == _NONE_PASSED else words[at + 1] & FULL_MASK), at + 2


@inlined
def _is_whole(code: Code, words: Words, at: int, instruction: int) -> bool:
    end = at + _length_of(words, at)
    if words[at + 1] >> _GUARD_SHIFT == _SOME_PASSED and at + 3 > end:
        return False
    passed, at = _passed_lanes(words, at)
    for _ in range(code.vectors[instruction] if passed else 0):
        if at >= end or words[at] >= _PATTERNED + PATTERNS:
            return False
        at = after_vector(words, at, passed)
    return at == end


@compiled
def split_records(words: Words, warp: Words, start: Words) -> int:
    """Fill in `warp` and `start` for the whole records. Returns how many there are, or DAMAGED."""
    count = at = 0
    while at < len(words) and at + _length_of(words, at) <= len(words):
        if _length_of(words, at) < 2:
            return DAMAGED
        warp[count], start[count] = words[at] & _WARP_MASK, at
        count += 1
        at += _length_of(words, at)
    start[count] = at
    return count


@compiled
def renumber_records(code: Code, words: Words) -> bool:
    """Give records that `split_records` found our numbers. False if one does not fit the code."""
    at = 0
    while at < len(words):
        traced = _instruction_of(words, at)
        instruction = _renumbered(code, traced)
        if instruction == DAMAGED or code.segment_length[instruction] == 0:
            return False
        if not _is_whole(code, words, at, instruction):
            return False
        words[at + 1] += (instruction - traced) << 32
        at += _length_of(words, at)
    return True


@inlined
def _repeats(words: Words, earlier: int, later: int, end: int) -> bool:
    """Whether the words from `later` to `end` are those from `earlier` to `later` again."""
    same = earlier >= 0 and later - earlier == end - later
    at = later
    while same and at < end:
        same = words[at] == words[at - later + earlier]
        at += 1
    return same


@compiled
def drop_spins(code: Code, warps: Pieces) -> tuple[int, int]:
    """Drop, in place, each iteration of a spin loop that repeats the one before it exactly.

    Returns the number of warp instructions dropped, and where the iterations start that any
    further records of the last warp would be compared with.
    """
    words = warps.words
    dropped = kept = at = 0
    previous = current = -1
    for piece in range(len(warps.warp)):
        loop = previous = current = -1
        instructions = 0
        while at < warps.start[piece + 1]:
            instruction = _instruction_of(words, at)
            if code.spin_loop[instruction] != loop:
                loop = code.spin_loop[instruction]
                previous = current = -1
            if instruction == loop:
                if _repeats(words, previous, current, kept):
                    kept = current
                    dropped += instructions
                else:
                    previous, current = current, kept
                instructions = 0
            instructions += code.segment_length[instruction]
            for _ in range(_length_of(words, at)):
                words[kept] = words[at]
                kept += 1
                at += 1
        warps.start[piece + 1] = kept
    return dropped, previous if previous >= 0 else current if current >= 0 else kept


@inlined
def _apply_pattern(distances: Words, base: int, passed: int, values: Words) -> None:
    if passed == FULL_MASK:
        for lane in range(len(values)):
            values[lane] = base + distances[lane]
        return
    rank = 0
    for lane in range(len(distances)):
        if passed >> lane & 1:
            values[rank] = base + distances[lane]
            rank += 1


@compiled
def expand_records(
    code: Code, patterns: Words, warps: Pieces, piece: int, at: int, out: Pieces
) -> tuple[int, ...]:
    """Turn records into instruction streams, from word `at` of `piece` until `out` is full.

    Returns the piece and word to go on from, and how many pieces `out` has.
    """
    words = warps.words
    count, filled, room = 0, 0, len(out.words)
    while piece < len(warps.warp) and count < len(out.warp):
        out.warp[count] = warps.warp[piece]
        count += 1
        while at < warps.start[piece + 1]:
            end = at + _length_of(words, at)
            first = _instruction_of(words, at)
            if filled + code.segment_length[first] + VECTOR_WORDS * code.vectors[first] > room:
                out.start[count] = filled
                return piece, at, count
            active = words[at + 1] & FULL_MASK
            passed, vectors_at = _passed_lanes(words, at)
            out.words[filled] = head_word(first, passed, code.vectors[first] if passed else 0)
            filled += 1
            while vectors_at < end:
                form, after = words[vectors_at], after_vector(words, vectors_at, passed)
                if form >= _PATTERNED:
                    out.words[filled], lanes = SCATTERED, count_lanes(passed)
                    values = out.words[filled + 1 : filled + 1 + lanes]
                    _apply_pattern(patterns[form - _PATTERNED], words[after - 1], passed, values)
                    filled += 1 + lanes
                else:
                    for word in range(vectors_at, after):
                        out.words[filled] = words[word]
                        filled += 1
                vectors_at = after
            for instruction in range(first + 1, first + code.segment_length[first]):
                out.words[filled] = head_word(instruction, active, 0)
                filled += 1
            at = end
        out.start[count] = filled
        piece += 1
    return piece, at, count
