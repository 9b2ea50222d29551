"""A bulk copy whose addresses were listed one by one, kept as the box that they form.

A box is a row of bytes, repeated along four dimensions that each have a count and a step.
"""

from math import gcd

from warpmill._core.jit import compiled, inlined
from warpmill.traces.stream import Words
from warpmill.traces.tensor_maps import MOST_ROWS

_DIMENSIONS = 4
# The `Instruction.values` of such a copy. No receivers means that it is no multicast.
BOX = (
    *("element_bytes", "mbarrier", "receivers", "bytes", "bytes_outside", "start", "row_bytes"),
    *(f"{name}{dimension}" for dimension in range(_DIMENSIONS) for name in ("count", "step")),
)
BOX_WORDS = len(BOX)
ELEMENT_BYTES, MBARRIER, RECEIVERS, BYTES, BYTES_OUTSIDE, _START, _ROW_BYTES, _SHAPE = range(8)
# A copy has to fit in shared memory.
MOST_BYTES = 1 << 18


@inlined
def read_box(words: Words, at: int, box: Words) -> None:
    """Fill `box` from the instruction at `at`, whose lanes all have the same values."""
    for word in range(BOX_WORDS):
        box[word] = words[at + 2 + 2 * word]


@inlined
def _row_start(box: Words, row: int) -> int:
    start = int(box[_START])
    for word in range(_SHAPE, BOX_WORDS, 2):
        row, index = divmod(row, max(box[word], 1))
        start += index * box[word + 1]
    return start


@compiled
def list_rows(box: Words, starts: Words) -> tuple[int, int]:
    """Put the address of each row in `starts`; give how many there are, and the bytes in each."""
    size = int(box[_ROW_BYTES])
    rows = int(size > 0)
    for word in range(_SHAPE, BOX_WORDS, 2):
        rows = min(rows * min(max(box[word], 0), MOST_ROWS), MOST_ROWS, MOST_BYTES // max(size, 1))
    for row in range(rows):
        starts[row] = _row_start(box, row)
    return rows, size


@compiled
def fit(addresses: Words, box: Words) -> bool:
    """Give `box`, which has its element's size, the shape of the elements at `addresses`.

    False if they form no box, as im2col's may not. Their rows are then spread evenly over the
    same range of memory.
    """
    elements, row = len(addresses), len(addresses)
    for element in range(1, elements):
        if addresses[element] - addresses[element - 1] != box[ELEMENT_BYTES]:
            row = gcd(row, element)
    box[_START], box[_ROW_BYTES] = addresses[0] if elements else 0, row * box[ELEMENT_BYTES]
    starts, inner = addresses[:: max(row, 1)], 1
    for word in range(_SHAPE, BOX_WORDS, 2):
        count, step = 1, starts[inner] - starts[0] if inner < len(starts) else 0
        while count * inner < len(starts) and starts[count * inner] == starts[0] + count * step:
            count += 1
        box[word], box[word + 1], inner = count, step, count * inner
    is_box = inner == max(len(starts), 1)
    for number in range(len(starts)):
        is_box &= starts[number] == _row_start(box, number)
    if not is_box:
        _spread(starts, box)
    return is_box


@inlined
def _spread(starts: Words, box: Words) -> None:
    lowest = highest = starts[0]
    for start in starts:
        lowest, highest = min(lowest, start), max(highest, start)
    size = box[_ROW_BYTES]
    box[_START], box[_SHAPE] = lowest, len(starts)
    box[_SHAPE + 1] = max((highest - lowest) // (len(starts) - 1) // size, 1) * size
    for word in range(_SHAPE + 2, BOX_WORDS, 2):
        box[word], box[word + 1] = 1, 0
