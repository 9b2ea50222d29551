"""What the encoder and the decoder both expect of the next instruction.

A frame stores only what these guesses get wrong. They start afresh in every frame, so that each
frame decodes alone. A change here is a new format version.
"""

from warpmill._core.jit import inlined
from warpmill.traces.arrays import Row, Table, table, widened
from warpmill.traces.stream import FULL_MASK, MAX_VECTORS, PIECE_WORDS, SCATTERED, Words

# An openings frame is closed by the first warp that brings it to this size.
OPENINGS_WORDS = 1 << 17
MAX_FRAME_WORDS = OPENINGS_WORDS + PIECE_WORDS

# The byte streams of a frame. Bytes of one kind compress better side by side. As NumPy's
# integers, because Numba compiles a function anew for each plain constant that it is passed.
LENGTHS, EVENTS, MASKS, FORMS, BASES, LOW_BYTES, SECOND_BYTES, HIGH_BYTES = map(widened, range(8))
STREAMS = 8

# Where a mask comes from. EARLIER is the mask before the last change.
PREVIOUS_MASK, OWN_MASK, EARLIER_MASK, OTHER_LANES, ALL_LANES, NEW_MASK = range(6)
# An event is JUMPED or not, plus twice the mask's rule.
JUMPED = 1

# Where a vector's first value comes from: its last one plus the last step, or the previous
# vector's plus the gap that lay between the two last time.
SAME_STEP, SAME_GAP, NEW_BASE = range(3)
# How its other lanes relate to the first. KNOWN_SHAPE points back at a scattered vector, from
# which a NEW_BASE is then counted. A form is the shape times four, plus the base's rule.
OWN_SHAPE, PREVIOUS_SHAPE, KNOWN_SHAPE, NEW_STRIDE, NEW_STEPS, NEW_OFFSETS = range(6)


def new_sites(instructions: int) -> Table:
    """What each static instruction did last. The final row stands for the start of a piece."""
    return table("frame successor mask rule slot", instructions + 1)


def new_slots(words: int) -> Table:
    """What each vector of a static instruction held last. Row 0 precedes a frame's first."""
    return table("first stride at lanes step gap form", words // 2 + MAX_VECTORS + 1)


@inlined
def visit(site: Row, frame: int, successor: int) -> None:
    """Forget what other frames taught. Numbering by first appearance makes index + 1 likely."""
    if site.frame != frame:
        site.frame = frame
        site.successor = successor
        site.mask = site.slot = 0
        site.rule = PREVIOUS_MASK


@inlined
def mask_by(rule: int, own: int, previous: int, earlier: int) -> int:
    if rule == PREVIOUS_MASK:
        return previous
    if rule == OWN_MASK:
        return own
    if rule == EARLIER_MASK:
        return earlier
    return previous ^ earlier if rule == OTHER_LANES else FULL_MASK


@inlined
def clear_slot(slot: Row) -> None:
    slot.first = slot.stride = slot.at = slot.lanes = slot.step = slot.gap = slot.form = 0


@inlined
def open_slot(slot: Row, previous: Row) -> None:
    """A vector seen for the first time is taken for the next of an unrolled loop."""
    slot.first, slot.stride = previous.first, previous.stride
    slot.at, slot.lanes = previous.at, previous.lanes
    slot.step, slot.gap, slot.form = 0, previous.gap, SAME_GAP


@inlined
def base_by(rule: int, slot: Row, previous: Row) -> int:
    base: int = slot.first + slot.step if rule == SAME_STEP else previous.first + slot.gap
    return base


@inlined
def learn_vector(slot: Row, previous: Row, words: Words, at: int, lanes: int) -> int:
    """Remember the vector at `at`, and return where it ends."""
    base = words[at + 1]
    slot.step, slot.gap = base - slot.first, base - previous.first
    slot.first, slot.stride = base, words[at]
    slot.at, slot.lanes = at, lanes
    return at + 1 + (lanes if words[at] == SCATTERED else 1)
