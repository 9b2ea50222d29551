"""Which bytes of global memory a tensor copy moves.

A copy is 16 words of its tensor map, five coordinates, and im2col's offsets. NVIDIA does not
publish the map's layout; tests/gpu checks this one against what the card copies.

    0, 1     the tensor's address
    2        im2col or not (bit 0), dimensions less one (4 to 6), element type (7 to 10)
    3 to 7   strides of the outer dimensions, in units of 16 bytes; word 7 has 4 more bits of each
    8 to 12  sizes, less one
    13       steps less one, 3 bits each; in the top byte, the box's first size less one
    14       tiled: the box's further sizes less one, a byte each. im2col: the two corners
    15       im2col: pixels, less one
"""

import re

from warpmill._core.jit import compiled, inlined
from warpmill.traces.kernel import TENSOR_MAP, Instruction
from warpmill.traces.stream import Words, first_value

MAP_WORDS = 16
COORDINATES = MAP_WORDS
OFFSETS = COORDINATES + 5
COPY_WORDS = OFFSETS + 1
# A box has to fit in shared memory, and a row has at least 16 bytes.
MOST_ROWS = 1 << 14

# By element type, a hexadecimal digit each.
_ELEMENT_BYTES = 0x1111_1284_4288_4421


def copy_vectors(instruction: Instruction) -> list[int]:
    """Which recorded vector has each word of the copy, or -1. Empty if the map is not recorded.

    The registers come first: the shared address, a load's mbarrier, the coordinates, and last a
    load's offsets.
    """
    values, rank = instruction.values, re.search(r"\.([1-5])D", instruction.opcode)
    # Blackwell's copies of four separate rows have more coordinates than are recorded.
    if "GATHER4" in instruction.opcode or "SCATTER4" in instruction.opcode:
        return []
    if not rank or TENSOR_MAP not in values[2 + int(rank[1]) : len(values) - MAP_WORDS + 1]:
        return []
    first, is_load = values.index(TENSOR_MAP), instruction.opcode.startswith("UTMALDG")
    coordinates = [1 + is_load + axis if axis < int(rank[1]) else -1 for axis in range(5)]
    has_offsets = is_load and "IM2COL" in instruction.opcode and first > 4 + int(rank[1])
    return [*range(first, first + MAP_WORDS), *coordinates, first - 1 if has_offsets else -1]


@inlined
def read_copy(words: Words, at: int, vectors: Words, copy: Words) -> None:
    """Fill `copy` from the instruction at `at`, given its `copy_vectors`."""
    for word in range(COPY_WORDS):
        copy[word] = first_value(words, at, vectors[word], 0) & 0xFFFF_FFFF


@inlined
def _signed(value: int, bits: int) -> int:
    sign = 1 << bits - 1
    return (value & 2 * sign - 1 ^ sign) - sign


@inlined
def _rank(copy: Words) -> int:
    return min(int(copy[2] >> 4 & 7) + 1, 5)


@inlined
def _element_bytes(copy: Words) -> int:
    return int(_ELEMENT_BYTES >> 4 * (copy[2] >> 7 & 15) & 15)


@inlined
def _step(copy: Words, dimension: int) -> int:
    return int(copy[13] >> 3 * dimension & 7) + 1


@inlined
def _box_size(copy: Words, dimension: int) -> int:
    """In elements that are copied."""
    return int(copy[14] >> 8 * (dimension - 1) & 0xFF) // _step(copy, dimension) + 1


@inlined
def _row_elements(copy: Words) -> int:
    return int(copy[13] >> 24 & 0xFF) + 1


@inlined
def _count_rows(copy: Words) -> int:
    if copy[2] & 1:
        return int(copy[15] & 0x3FF) + 1
    rows = 1
    for dimension in range(1, _rank(copy)):
        rows *= _box_size(copy, dimension)
    return min(rows, MOST_ROWS)


def measure(copy: Words) -> tuple[int, int]:
    """The bytes of an element, and of the whole box, in bounds or not."""
    element = _element_bytes(copy)
    return element, _count_rows(copy) * _row_elements(copy) * element


@inlined
def _tile_position(copy: Words, dimension: int, ahead: int) -> tuple[int, int]:
    """The index that lies `ahead` steps on in this dimension, and the carry into the next."""
    start, size = _signed(copy[COORDINATES + dimension], 32), _box_size(copy, dimension)
    return start + ahead % size * _step(copy, dimension), ahead // size


@inlined
def _pixel_position(copy: Words, dimension: int, ahead: int) -> tuple[int, int]:
    """The same for im2col, whose pixels wrap round between the corners, image after image."""
    start, step = _signed(copy[COORDINATES + dimension], 32), _step(copy, dimension)
    if dimension == _rank(copy) - 1:
        return start + ahead, 0
    bits = 16 // (_rank(copy) - 2)
    shift = bits * (dimension - 1)
    first = _signed(copy[14] >> shift, bits)
    last = int(copy[8 + dimension]) + _signed(copy[14] >> 16 + shift, bits)
    offset = int(copy[OFFSETS] >> shift & (1 << bits) - 1)
    before_wrap = max((last - start) // step + 1, 1)
    if ahead < before_wrap:
        return start + ahead * step + offset, 0
    size = max((last - first) // step + 1, 1)
    return first + (ahead - before_wrap) % size * step + offset, (ahead - before_wrap) // size + 1


@compiled
def list_rows(copy: Words, starts: Words) -> tuple[int, int]:
    """Put the address of each row that is within bounds in `starts`.

    Gives how many there are, and the bytes in each.
    """
    left = _signed(copy[COORDINATES], 32)
    begin, end = max(left, 0), min(left + _row_elements(copy), copy[8] + 1)
    base = (copy[1] & 0xFF_FFFF) << 32 | copy[0]
    count = 0
    for row in range(_count_rows(copy) if begin < end else 0):
        address, ahead, inside = base + begin * _element_bytes(copy), row, True
        for dimension in range(1, _rank(copy)):
            if copy[2] & 1:
                index, ahead = _pixel_position(copy, dimension, ahead)
            else:
                index, ahead = _tile_position(copy, dimension, ahead)
            inside &= 0 <= index <= copy[8 + dimension]
            stride = (copy[7] >> 4 * (dimension - 1) & 15) << 32 | copy[2 + dimension]
            address += index * stride * 16
        if inside:
            starts[count] = address
            count += 1
    return count, (end - begin) * _element_bytes(copy)
