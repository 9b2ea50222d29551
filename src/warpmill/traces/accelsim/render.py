"""The compiled half of export: words to instruction lines, spelt as Accel-Sim's tracer does."""

import numpy as np

from warpmill._core.jit import compiled, inlined, not_inlined
from warpmill.traces.accelsim.fields import COLON, LINE_FEED, MINUS, SPACE
from warpmill.traces.accelsim.scan import STEPPED, STRIDED
from warpmill.traces.arrays import Bytes, Table, table
from warpmill.traces.stream import (
    SCATTERED,
    Words,
    after_instruction,
    after_vector,
    count_lanes,
    first_lane,
    index_of,
    mask_of,
    vectors_of,
)

# No lane's address or stored value, with its label, is longer.
LANE_BYTES = 32

_DIGITS, _HEX_PREFIX, _REGISTER, _THREAD = (
    np.frombuffer(text, np.uint8).copy() for text in (b"0123456789abcdef", b"0x", b"REG", b"T")
)


def new_templates(count: int) -> Table:
    """Where each static instruction's text lies, and where its mask and addresses go into it.

    `address` is the vector to list, or -1; `stored` is the first of STORE_DATA, or 0. The caller
    ends the lines that are `unfinished`.
    """
    return table("start mask addresses end address stored unfinished", count)


@inlined
def _copy(out: Bytes, size: int, text: Bytes) -> int:
    target = out[size : size + len(text)]
    for at in range(len(text)):
        target[at] = text[at]
    return size + len(text)


@not_inlined
def _decimal(out: Bytes, size: int, value: int) -> int:
    """Followed by a space. Worked out below zero, where every magnitude fits."""
    if value < 0:
        out[size] = MINUS
        size += 1
    first, rest = size, value if value < 0 else -value
    while rest or size == first:
        digit = (10 - rest % 10) % 10
        out[size] = _DIGITS[digit]
        rest = (rest + digit) // 10
        size += 1
    for turn in range((size - first) // 2):
        out[first + turn], out[size - 1 - turn] = out[size - 1 - turn], out[first + turn]
    out[size] = SPACE
    return size + 1


@inlined
def _hexadecimal(out: Bytes, size: int, value: int, digits: int) -> int:
    """Of at least that many digits, followed by a space."""
    while digits < 16 and value >> 4 * digits:
        digits += 1
    for digit in range(digits):
        out[size + digit] = _DIGITS[value >> 4 * (digits - 1 - digit) & 15]
    out[size + digits] = SPACE
    return size + digits + 1


@inlined
def _lane_value(words: Words, at: int, lane: int, mask: int) -> int:
    if words[at] == SCATTERED:
        value: int = words[at + 1 + count_lanes(mask & (1 << lane) - 1)]
    else:
        value = words[at + 1] + words[at] * (lane - first_lane(mask))
    return value


@inlined
def _addresses(out: Bytes, size: int, words: Words, at: int, mask: int, digits: int) -> int:
    stride, base = (words[at], words[at + 1]) if mask else (0, 0)
    lanes, first = count_lanes(mask), first_lane(mask)
    unbroken = lanes != 1 and (mask == 0 or mask >> first == (1 << lanes) - 1)
    # Accel-Sim reads a stride into 32 bits.
    strided = unbroken and -(1 << 31) <= stride < 1 << 31
    size = _decimal(out, size, STRIDED if strided else STEPPED)
    size = _hexadecimal(out, _copy(out, size, _HEX_PREFIX), base, digits)
    if strided:
        return _decimal(out, size, stride)
    for lane in range(first + 1, 32):
        if mask >> lane & 1:
            address = _lane_value(words, at, lane, mask)
            size = _decimal(out, size, address - base)
            base = address
    return size


@inlined
def _label(out: Bytes, size: int, name: Bytes, number: int) -> int:
    size = _decimal(out, _copy(out, size, name), number)
    out[size - 1] = COLON
    return size


@inlined
def _stored_values(out: Bytes, size: int, words: Words, at: int, mask: int, register: int) -> int:
    size = _label(out, size, _REGISTER, register)
    for lane in range(32):
        if mask >> lane & 1:
            size = _copy(out, _label(out, size, _THREAD, lane), _HEX_PREFIX)
            size = _hexadecimal(out, size, _lane_value(words, at, lane, mask), 8)
    out[size] = SPACE
    return size + 1


@compiled
def render(
    words: Words, templates: Table, text: Bytes, prefix: Bytes, out: Bytes
) -> tuple[int, int]:
    """Write a piece's lines, each after `prefix`, up to the first that is unfinished.

    Return their size, and where that instruction starts, or else the end of the words.
    """
    at = size = 0
    digits = 16 if len(prefix) else 1  # the tracers that wrote a prefix also padded addresses
    while at < len(words):
        head = words[at]
        line, mask = templates[index_of(head)], mask_of(head)
        size = _copy(out, _copy(out, size, prefix), text[line.start : line.mask])
        size = _copy(out, _hexadecimal(out, size, mask, 8), text[line.mask : line.addresses])
        at += 1
        if line.address >= 0:
            vector = at
            for _ in range(line.address if mask else 0):
                vector = after_vector(words, vector, mask)
            size = _addresses(out, size, words, vector, mask, digits)
        size = _copy(out, size, text[line.addresses : line.end])
        if line.unfinished:
            return size, at - 1
        for number in range(vectors_of(head)):
            if 0 < line.stored <= number:
                size = _stored_values(out, size, words, at, mask, number - line.stored)
            at = after_vector(words, at, mask)
        out[size] = LINE_FEED
        size += 1
    return size, at


@compiled
def count_instructions(words: Words) -> int:
    at = count = 0
    while at < len(words):
        at = after_instruction(words, at)
        count += 1
    return count
