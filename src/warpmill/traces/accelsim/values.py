"""Reading what Accel-Sim 2.0 adds to a line: registers' values, and a bulk copy's addresses."""

import numpy as np

from warpmill._core.jit import inlined, not_inlined
from warpmill.traces import boxes
from warpmill.traces.accelsim.fields import (
    FAILED,
    LINE_FEED,
    decimal,
    hexadecimal,
    literal,
    skip_blanks,
    verbatim,
)
from warpmill.traces.accelsim.operands import BULK_COPIES
from warpmill.traces.arrays import Bytes, Row
from warpmill.traces.boxes import BOX_WORDS
from warpmill.traces.kernel import WARP_SIZE
from warpmill.traces.stream import SCATTERED, Words

COPY_LISTED, COPY_STEPPED = 3, 4  # address modes

_BULK_COPIES = np.array([list(start.encode()) for start in BULK_COPIES], np.uint8)
_HEX_PREFIX, _NO_VALUES = (np.frombuffer(text, np.uint8).copy() for text in (b" 0x", b" NoVal"))
_IMMEDIATES = 2


@inlined
def is_bulk_copy(text: Bytes, opcode: int) -> bool:
    found = False
    for number in range(len(_BULK_COPIES)):
        found |= verbatim(text, opcode, _BULK_COPIES[number]) != FAILED
    return found


@inlined
def read_register(text: Bytes, at: int, mask: int, words: Words, end: int) -> tuple[int, int]:
    """Write a vector at `end`; return the position in the text and the vector's end."""
    count, at = decimal(text, at)
    if count == 1:
        words[end] = 0
        words[end + 1], at = hexadecimal(text, at)
        return at, end + 2
    words[end], end = SCATTERED, end + 1
    for lane in range(WARP_SIZE):
        words[end], at = hexadecimal(text, at)
        end += mask >> lane & 1
    return at if count == WARP_SIZE else FAILED, end


@not_inlined
def read_copy(state: Row, text: Bytes, at: int, words: Words, end: int) -> tuple[int, int]:
    """The same for a box's vectors, up to the end of the line. What follows them is scratch."""
    box, numbers = words[end + 2 * BOX_WORDS : end + 3 * BOX_WORDS], words[end + 3 * BOX_WORDS :]
    box[boxes.ELEMENT_BYTES], at = decimal(text, at)
    box[boxes.MBARRIER], at = hexadecimal(text, at)
    box[boxes.RECEIVERS], at = decimal(text, at)
    if box[boxes.RECEIVERS]:
        box[boxes.RECEIVERS], at = hexadecimal(text, at)
    box[boxes.BYTES], at = decimal(text, at)
    box[boxes.BYTES_OUTSIDE], at = decimal(text, at)
    count, at = _read_elements(text, at, numbers)
    fits = count == 0 or 0 < box[boxes.ELEMENT_BYTES] <= boxes.MOST_BYTES // count
    if at == FAILED or not fits:
        return FAILED, end
    state.irregular_copies += not boxes.fit(numbers[:count], box)
    for word in range(BOX_WORDS):
        words[end + 2 * word], words[end + 2 * word + 1] = 0, box[word]
    return at, end + 2 * BOX_WORDS


@inlined
def _read_elements(text: Bytes, at: int, addresses: Words) -> tuple[int, int]:
    """Give their number, which the tracer's own count can exceed, and the end of the line."""
    mode, at = decimal(text, at)
    count = 0
    if mode == COPY_STEPPED:
        addresses[0], at = hexadecimal(text, at)
        count = 1
    at = decimal(text, at)[1] if COPY_LISTED <= mode <= COPY_STEPPED else FAILED
    while text[skip_blanks(text, at)] != LINE_FEED:
        if literal(text, at, _NO_VALUES) != FAILED:
            at = literal(text, at, _NO_VALUES)
            break
        is_address = literal(text, at, _HEX_PREFIX) != FAILED
        addresses[count], at = hexadecimal(text, at) if is_address else decimal(text, at)
        count += 1
    count -= _IMMEDIATES
    if mode == COPY_LISTED:
        return count, at if count >= 0 else FAILED
    for element in range(1, count):
        addresses[element] += addresses[element - 1]
    # The tracer writes the base 0 where no element is in bounds.
    return count if addresses[0] else 0, at if count >= 1 else FAILED
