"""Turning the bytes of one frame into words. Whatever the bytes, it stays inside its arrays."""

from collections.abc import Sequence

import numpy as np

from warpmill._core.jit import compiled, inlined
from warpmill.traces.arrays import Bytes, Row, Table, widened
from warpmill.traces.kernel import Instruction
from warpmill.traces.stream import (
    FULL_MASK,
    MAX_VECTORS,
    PIECE_WORDS,
    SCATTERED,
    Words,
    count_lanes,
    head_word,
)
from warpmill.traces.wmt import predict as p
from warpmill.traces.wmt.frames import SIZES


class Decoder:
    def __init__(self, code: Sequence[Instruction]) -> None:
        self._vectors = np.array([min(len(each.values), MAX_VECTORS) for each in code], np.int64)
        self._sites = p.new_sites(len(code))
        self._slots = p.new_slots(p.MAX_FRAME_WORDS)
        self._cursors = np.zeros((2, p.STREAMS), np.int64)
        self._frame = 0

    def decode(self, content: bytes) -> tuple[Words, Words, Words] | None:
        """Give the words, each piece's start and its count of sequels; None for nonsense."""
        pieces, size = SIZES.unpack_from(content)
        if not 0 < pieces <= size <= p.MAX_FRAME_WORDS:
            return None
        words, start, sequels = (np.empty(n, np.int64) for n in (size, pieces + 1, pieces))
        data = np.frombuffer(content, np.uint8, offset=SIZES.size)
        self._frame += 1
        guesses = self._frame, self._sites, self._slots
        sound = _decode(data, self._cursors, self._vectors, *guesses, words, start, sequels)
        return (words, start, sequels) if sound else None


@inlined
def _take_byte(data: Bytes, cursor: Words, stream: int) -> int:
    """Past the data it gives zeros; the overrun is noticed once, at the end of the frame."""
    at = cursor[stream]
    cursor[stream] = at + 1
    byte: int = widened(data[at]) if at < len(data) else 0
    return byte


@inlined
def _take(data: Bytes, cursor: Words, stream: int) -> int:
    value = 0
    for shift in range(0, 64, 7):
        byte = _take_byte(data, cursor, stream)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value


@inlined
def _signed(zigzag: int) -> int:
    return zigzag >> 1 & 0x7FFF_FFFF_FFFF_FFFF ^ -(zigzag & 1)


@inlined
def _find_streams(data: Bytes, cursor: Words, ends: Words) -> bool:
    cursor[p.LENGTHS] = 0
    for stream in range(p.STREAMS):
        ends[stream] = _take(data, cursor, p.LENGTHS)
    at = cursor[p.LENGTHS]
    for stream in range(p.STREAMS):
        if not 0 <= ends[stream] <= len(data):
            return False
        cursor[stream] = at
        at += ends[stream]
        ends[stream] = at
    return bool(at == len(data))


@inlined
def _take_lanes(data: Bytes, cursor: Words, shape: int, values: Words) -> None:
    """Fill `values` with each lane's distance from the first."""
    scale = _take(data, cursor, p.BASES)
    shift, by_offset = scale >> 3 & 63, shape == p.NEW_OFFSETS
    values[:] = 0
    for byte in range((scale & 7) + 1):
        stream = min(p.LOW_BYTES + byte, p.HIGH_BYTES)
        for lane in range(0 if by_offset else 1, len(values)):
            values[lane] |= _take_byte(data, cursor, stream) << 8 * byte
    first, values[0] = values[0], 0
    for lane in range(1, len(values)):
        if by_offset:
            values[lane] = values[lane] - first << shift
        else:
            values[lane] = values[lane - 1] + (_signed(values[lane]) << shift)


@inlined
def _take_vector(
    data: Bytes, cursor: Words, words: Words, at: int, lanes: int, slot: Row, previous: Row
) -> bool:
    shape, rule = slot.form >> 2, slot.form & 3
    stride, source, origin = SCATTERED, at, slot.first
    if shape <= p.PREVIOUS_SHAPE:
        model = slot if shape == p.OWN_SHAPE else previous
        stride, source = model.stride, model.at
    elif shape == p.KNOWN_SHAPE:
        source = at - _take(data, cursor, p.BASES)
        if not 0 <= source < at - lanes:
            return False
        origin = words[source + 1]
    elif shape == p.NEW_STRIDE:
        stride = _signed(_take(data, cursor, p.BASES))
    size = lanes if stride == SCATTERED else 1
    if at + 1 + size > len(words):
        return False
    values = words[at + 1 : at + 1 + size]
    if shape > p.NEW_STRIDE:
        _take_lanes(data, cursor, shape, values)
    if rule == p.NEW_BASE:
        base = origin + _signed(_take(data, cursor, p.BASES))
    else:
        base = p.base_by(rule, slot, previous)
    if stride == SCATTERED:
        pattern = words[source + 1 : source + 1 + size]
        shift = base - pattern[0]
        for lane in range(len(values)):
            values[lane] = pattern[lane] + shift
    words[at], words[at + 1] = stride, base
    return True


@compiled
def _decode(
    data: Bytes,
    cursors: Words,
    vectors_at: Words,
    frame: int,
    sites: Table,
    slots: Table,
    words: Words,
    start: Words,
    sequels: Words,
) -> bool:
    cursor, ends = cursors[0], cursors[1]
    if not _find_streams(data, cursor, ends):
        return False
    p.visit(sites[-1], frame, 0)
    p.clear_slot(slots[0])
    right_heads, right_forms = _take(data, cursor, p.EVENTS), _take(data, cursor, p.FORMS)
    at = last_slot = start[0] = 0
    used_slots = 1
    for piece in range(len(sequels)):
        length = _take(data, cursor, p.LENGTHS)
        sequels[piece] = _take(data, cursor, p.LENGTHS) & FULL_MASK
        before = sites[-1]
        previous, earlier = FULL_MASK, 0
        for _ in range(length):
            rule = -1
            if right_heads:
                right_heads -= 1
            else:
                event = _take_byte(data, cursor, p.EVENTS)
                rule = event >> 1
                if event & p.JUMPED:
                    before.successor = _take(data, cursor, p.EVENTS)
                right_heads = _take(data, cursor, p.EVENTS)
            index = before.successor
            if not 0 <= index < len(vectors_at) or at >= len(words):
                return False
            site = before = sites[index]
            p.visit(site, frame, index + 1)
            if rule == p.NEW_MASK:
                site.rule, site.mask = p.OWN_MASK, 0
                for byte in range(4):
                    site.mask |= _take_byte(data, cursor, p.MASKS) << 8 * byte
            elif rule >= 0:
                site.rule = rule
            mask = site.mask = p.mask_by(site.rule, site.mask, previous, earlier)
            if mask != previous:
                previous, earlier = mask, previous
            vectors = vectors_at[index] if mask else 0
            words[at] = head_word(index, mask, vectors)
            at += 1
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
                if right_forms:
                    right_forms -= 1
                else:
                    slot.form = _take_byte(data, cursor, p.FORMS)
                    right_forms = _take(data, cursor, p.FORMS)
                if not _take_vector(data, cursor, words, at, lanes, slot, last):
                    return False
                at = p.learn_vector(slot, last, words, at, lanes)
                last_slot = number
        start[piece + 1] = at
        if not 0 < at - start[piece] <= PIECE_WORDS:
            return False
    for stream in range(p.STREAMS):
        if cursor[stream] != ends[stream]:
            return False
    return at == len(words)
