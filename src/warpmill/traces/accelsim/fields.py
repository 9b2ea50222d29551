"""Reading the fields of one line, from text that starts and ends with a line feed.

A reader returns the position after its field, or FAILED. As an index, that is the first line
feed, where every further reader fails too; so a caller checks once, after the last field.
"""

import numpy as np

from warpmill._core.jit import inlined
from warpmill.traces.arrays import Bytes
from warpmill.traces.stream import Words

FAILED = 0
OCTET = 8
LINE_FEED, SPACE, COMMA, MINUS, ZERO, COLON = b"\n ,-0:"
_LOWER_CASE, _X = 0x20, ord("x")

_DIGITS = np.full(256, 99, np.int64)
_DIGITS[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


def octets_of(text: bytes) -> Words:
    """The eight bytes from each position on, as one number."""
    return np.ndarray(max(len(text) - OCTET + 1, 0), np.int64, text, strides=(1,))


@inlined
def same(octets: Words, at: int, other: int, last: int) -> bool:
    """Whether the texts at two positions agree, to the end of the octet at the offset `last`."""
    differs = octets[at + last] ^ octets[other + last]
    for offset in range(0, last, OCTET):
        differs |= octets[at + offset] ^ octets[other + offset]
    return bool(differs == 0)


@inlined
def skip_blanks(text: Bytes, at: int) -> int:
    """Spaces, tabs and carriage returns."""
    while text[at] == SPACE or text[at] == 9 or text[at] == 13:
        at += 1
    return at


@inlined
def _digits(text: Bytes, at: int, base: int, most: int) -> tuple[int, int]:
    first, value = at, 0
    while _DIGITS[text[at]] < base:
        value = value * base + _DIGITS[text[at]]
        at += 1
    ends_well = text[at] <= SPACE or text[at] == COMMA
    return value, at if 0 < at - first <= most and ends_well else FAILED


@inlined
def decimal(text: Bytes, at: int) -> tuple[int, int]:
    at = skip_blanks(text, at)
    negative = text[at] == MINUS
    value, at = _digits(text, at + 1 if negative else at, 10, 19)
    return -value if negative else value, at


@inlined
def hexadecimal(text: Bytes, at: int) -> tuple[int, int]:
    at = skip_blanks(text, at)
    if text[at] == ZERO and text[at + 1] | _LOWER_CASE == _X:
        at += 2
    return _digits(text, at, 16, 16)


@inlined
def literal(text: Bytes, at: int, expected: Bytes) -> int:
    """Match `expected`, in which a space stands for any blanks or none."""
    for byte in expected:
        if byte == SPACE:
            at = skip_blanks(text, at)
        elif text[at] == byte:
            at += 1
        else:
            return FAILED
    return at


@inlined
def verbatim(text: Bytes, at: int, expected: Bytes) -> int:
    """Match `expected`, which has no line feed, byte for byte."""
    for offset in range(len(expected)):
        if text[at + offset] != expected[offset]:
            return FAILED
    return at + len(expected)


@inlined
def labelled_hexadecimal(text: Bytes, at: int) -> tuple[int, int]:
    """The number after the last colon of a field such as `T3:0x1f`."""
    number = at = skip_blanks(text, at)
    while text[at] > SPACE:
        at += 1
        if text[at - 1] == COLON:
            number = at
    return hexadecimal(text, number)


@inlined
def copy_fields(text: Bytes, at: int, count: int, key: Bytes, size: int) -> tuple[int, int]:
    """Append fields to `key`, a space before each; return the position and the key's size."""
    for _ in range(count):
        at = skip_blanks(text, at)
        first = at
        key[size] = SPACE
        size += 1
        while text[at] > SPACE and size < len(key):
            key[size] = text[at]
            size += 1
            at += 1
        if at == first or size == len(key):
            return FAILED, 0
    return at, size


@inlined
def end_of_line(text: Bytes, at: int) -> int:
    """The start of the next line."""
    if at == FAILED:
        return FAILED
    at = skip_blanks(text, at)
    return at + 1 if text[at] == LINE_FEED else FAILED
