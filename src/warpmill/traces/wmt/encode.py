"""Turning the words of frames into bytes."""

import threading
from typing import Any, NamedTuple

import numpy as np

from warpmill._core.jit import compiled, inlined
from warpmill.traces.arrays import Bytes, Row, Table, widened
from warpmill.traces.stream import (
    FULL_MASK,
    PIECE_WORDS,
    SCATTERED,
    Words,
    count_lanes,
    index_of,
    mask_of,
    vectors_of,
)
from warpmill.traces.wmt import predict as p
from warpmill.traces.wmt.frames import SIZES
from warpmill.traces.wmt.split import SEQUEL_READY, split

_MOST_BYTES_A_WORD = 12
MOST_SEQUEL_BYTES = 2 * _MOST_BYTES_A_WORD * PIECE_WORDS
_SIZES_BYTES = SIZES.size
# An extra stream, for the sizes of the others.
_DIRECTORY = widened(p.STREAMS)


class Workspace(NamedTuple):
    frames: Words  # how many have been encoded
    sites: Table
    slots: Table
    shapes: Words
    streams: Bytes
    fill: Words


class Encoder(threading.local):
    """Each thread gets a workspace of its own."""

    def __init__(self) -> None:
        room = _MOST_BYTES_A_WORD * p.MAX_FRAME_WORDS
        self._content = np.empty(2 * room, np.uint8)
        self.workspace = Workspace(
            frames=np.zeros(1, np.int64),
            sites=p.new_sites(0),
            slots=p.new_slots(p.MAX_FRAME_WORDS),
            shapes=np.zeros(128, np.int64),
            streams=np.empty((p.STREAMS + 1, room), np.uint8),
            fill=np.zeros(p.STREAMS + 1, np.int64),
        )

    def encode(self, words: Words, start: Words, sequels: Words, instructions: int) -> bytes:
        """Encode the pieces that `start` bounds, whose indexes are below `instructions`."""
        if instructions >= len(self.workspace.sites):
            self.workspace = self.workspace._replace(sites=p.new_sites(2 * instructions))
        size = encode_frame(words, start, sequels, self.workspace, self._content)
        return self._content[:size].tobytes()


@inlined
def _put_byte(streams: Bytes, fill: Words, stream: int, value: int) -> None:
    streams[stream, fill[stream]] = value & 0xFF
    fill[stream] += 1


@compiled
def _put(streams: Bytes, fill: Words, stream: int, value: int) -> None:
    """LEB128 of the 64 bits, read as unsigned."""
    while value >> 7:
        _put_byte(streams, fill, stream, value | 0x80)
        value = value >> 7 & (1 << 57) - 1
    _put_byte(streams, fill, stream, value)


@inlined
def _zigzag(value: int) -> int:
    return value << 1 ^ value >> 63


@inlined
def _parallel(words: Words, at: int, other: int, lanes: int) -> bool:
    """Whether two scattered vectors differ by a constant."""
    ours, theirs = words[at + 1 : at + 1 + lanes], words[other + 1 : other + 1 + lanes]
    shift, differs = ours[0] - theirs[0], 0
    for lane in range(len(ours)):
        differs |= ours[lane] - theirs[lane] - shift
    return differs == 0


@inlined
def _has_shape(words: Words, at: int, lanes: int, slot: Row) -> bool:
    if words[at] != slot.stride:
        return False
    return words[at] != SCATTERED or (lanes == slot.lanes and _parallel(words, at, slot.at, lanes))


@inlined
def _recall_shape(shapes: Words, words: Words, at: int, lanes: int) -> int:
    """Where the frame last had a scattered vector of this shape, or 0; `shapes` is a cache."""
    values, spread = words[at + 1 : at + 1 + lanes], lanes
    for lane in range(1, len(values)):
        spread += (values[lane] - values[0] & 0xFF_FFFF) << (lane & 3)
    entry = (spread ^ spread >> 7 ^ spread >> 14) & len(shapes) - 1
    known: int = shapes[entry]
    shapes[entry] = at
    return known if known and known + lanes < at and _parallel(words, at, known, lanes) else 0


@compiled
def _put_lanes(streams: Bytes, fill: Words, values: Words) -> int:
    """Store scattered values in as few bytes a lane as they need, and return the shape."""
    low = high = values[0]
    bits = travel = 0
    for lane in range(1, len(values)):
        step = values[lane] - values[lane - 1]
        low, high = min(low, values[lane]), max(high, values[lane])
        bits |= step
        travel += abs(step)
    shift = 0
    while shift < 63 and not bits >> shift & 1:
        shift += 1
    # Steps suit lanes that walk one way; offsets save a bit a lane on those that jump about.
    by_offset = 0 <= high - low < travel >> 2
    bits = high - low >> shift
    if not by_offset:
        bits = 0
        for lane in range(1, len(values)):
            bits |= _zigzag(values[lane] - values[lane - 1] >> shift)
    width = 1
    while width < 8 and bits >> 8 * width:
        width += 1
    _put(streams, fill, p.BASES, shift << 3 | width - 1)
    for byte in range(width):
        stream = min(p.LOW_BYTES + byte, p.HIGH_BYTES)
        for lane in range(0 if by_offset else 1, len(values)):
            if by_offset:
                value = values[lane] - low >> shift
            else:
                value = _zigzag(values[lane] - values[lane - 1] >> shift)
            _put_byte(streams, fill, stream, value >> 8 * byte)
    return p.NEW_OFFSETS if by_offset else p.NEW_STEPS


@inlined
def _put_vector(
    streams: Bytes,
    fill: Words,
    shapes: Words,
    words: Words,
    at: int,
    lanes: int,
    slot: Row,
    previous: Row,
) -> int:
    """Store what cannot be guessed of a vector, and return its form."""
    base, origin = words[at + 1], slot.first
    if _has_shape(words, at, lanes, slot):
        shape = p.OWN_SHAPE
    elif _has_shape(words, at, lanes, previous):
        shape = p.PREVIOUS_SHAPE
    elif words[at] != SCATTERED:
        shape = p.NEW_STRIDE
        _put(streams, fill, p.BASES, _zigzag(words[at]))
    else:
        known = _recall_shape(shapes, words, at, lanes)
        if known:
            shape, origin = p.KNOWN_SHAPE, words[known + 1]
            _put(streams, fill, p.BASES, at - known)
        else:
            shape = _put_lanes(streams, fill, words[at + 1 : at + 1 + lanes])
    rule: int = p.SAME_GAP if slot.form & 3 == p.SAME_GAP else p.SAME_STEP
    if base != p.base_by(rule, slot, previous):
        rule = p.SAME_STEP + p.SAME_GAP - rule
        if base != p.base_by(rule, slot, previous):
            rule = p.NEW_BASE
            _put(streams, fill, p.BASES, _zigzag(base - origin))
    return shape << 2 | rule


@inlined
def _rule_for(mask: int, site: Row, previous: int, earlier: int) -> int:
    usual: int = site.rule
    if mask == p.mask_by(usual, site.mask, previous, earlier):
        return usual
    for rule in range(p.NEW_MASK):
        if mask == p.mask_by(rule, site.mask, previous, earlier):
            return rule
    return p.NEW_MASK


@inlined
def _encode(
    words: Words,
    start: Words,
    sequels: Words,
    frame: int,
    sites: Table,
    slots: Table,
    shapes: Words,
    streams: Bytes,
    fill: Words,
) -> None:
    """EVENTS and FORMS each alternate a count of right guesses with one wrong guess."""
    fill[:] = 0
    shapes[:] = 0
    p.visit(sites[-1], frame, 0)
    p.clear_slot(slots[0])
    right_heads = right_forms = last_slot = 0
    used_slots = 1
    for piece in range(len(start) - 1):
        at, end = start[piece], start[piece + 1]
        before = sites[-1]
        previous, earlier, length = FULL_MASK, 0, 0
        while at < end:
            head = words[at]
            index, mask = index_of(head), mask_of(head)
            at += 1
            length += 1
            site = sites[index]
            p.visit(site, frame, index + 1)
            rule = _rule_for(mask, site, previous, earlier)
            jumped = p.JUMPED if index != before.successor else 0
            if jumped or rule != site.rule:
                _put(streams, fill, p.EVENTS, right_heads)
                _put_byte(streams, fill, p.EVENTS, rule << 1 | jumped)
                right_heads = 0
                if jumped:
                    _put(streams, fill, p.EVENTS, index)
                    before.successor = index
                if rule == p.NEW_MASK:
                    for byte in range(4):
                        _put_byte(streams, fill, p.MASKS, mask >> 8 * byte)
                site.rule = p.OWN_MASK if rule == p.NEW_MASK else rule
            else:
                right_heads += 1
            site.mask = mask
            if mask != previous:
                previous, earlier = mask, previous
            before = site
            vectors = vectors_of(head)
            if not vectors:
                continue
            lanes, unseen = count_lanes(mask), site.slot == 0
            if unseen:
                site.slot = used_slots
                used_slots += vectors
            for number in range(site.slot, site.slot + vectors):
                slot, last = slots[number], slots[last_slot]
                if unseen:
                    p.open_slot(slot, last)
                form = _put_vector(streams, fill, shapes, words, at, lanes, slot, last)
                if form == slot.form:
                    right_forms += 1
                else:
                    _put(streams, fill, p.FORMS, right_forms)
                    _put_byte(streams, fill, p.FORMS, form)
                    slot.form, right_forms = form, 0
                at = p.learn_vector(slot, last, words, at, lanes)
                last_slot = number
        _put(streams, fill, p.LENGTHS, length)
        _put(streams, fill, p.LENGTHS, sequels[piece])
    _put(streams, fill, p.EVENTS, right_heads)
    _put(streams, fill, p.FORMS, right_forms)


@inlined
def _join(streams: Bytes, fill: Words, content: Bytes) -> int:
    for stream in range(p.STREAMS):
        _put(streams, fill, _DIRECTORY, fill[stream])
    size = 0
    for turn in range(p.STREAMS + 1):
        stream = turn - 1 if turn else _DIRECTORY
        source, target = streams[stream], content[size : size + fill[stream]]
        for at in range(len(target)):
            target[at] = source[at]
        size += fill[stream]
    return size


@compiled
def encode_frame(
    words: Words, start: Words, sequels: Words, workspace: Workspace, content: Bytes
) -> int:
    """Write a frame's content, and return its size."""
    frames, sites, slots, shapes, streams, fill = workspace
    frames[0] += 1
    _encode(words, start, sequels, frames[0], sites, slots, shapes, streams, fill)
    sizes = len(start) - 1 | start[-1] - start[0] << 32
    for byte in range(_SIZES_BYTES):
        content[byte] = sizes >> 8 * byte & 0xFF
    return _SIZES_BYTES + _join(streams, fill, content[_SIZES_BYTES:])


@compiled
def split_and_encode(
    progress: Table,
    source: tuple[Words, Words, Words],
    kept: tuple[Any, Any, Words, Words],
    workspace: Workspace,
    bounds: Words,
    content: Bytes,
    sizes: Words,
    sequels: Words,
) -> tuple[int, int]:
    """Like `split`, but sequels go into `content` while there is room.

    Returns why it stopped, and how many sequels there are. `sizes` has the size of each.
    `bounds` is scratch for two words, and then a zero: a sequel lists no sequels of its own.
    """
    warp, start, words = source
    numbers, vectors_seen, buffer, opening_start = kept
    state = progress[0]
    count = size = 0
    while True:
        status = split(progress, warp, start, words, numbers, vectors_seen, buffer, opening_start)
        has_room = count < len(sizes) and size + MOST_SEQUEL_BYTES <= len(content)
        if status != SEQUEL_READY or not has_room or state.instructions >= len(workspace.sites):
            return status, count
        bounds[0], bounds[1] = state.piece_start, state.end
        sizes[count] = encode_frame(buffer, bounds[:2], bounds[2:], workspace, content[size:])
        size += sizes[count]
        count += 1
        sequels[state.openings - 1] += 1
        state.end = state.piece_start
