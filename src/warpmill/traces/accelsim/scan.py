"""The compiled pass over a text trace's lines.

It turns masks and addresses into words. The rest of a line is the same at every execution, so
it is only looked up here, as a key; Python parses each distinct key once.
"""

from typing import NamedTuple

import numpy as np

from warpmill._core.jit import compiled, inlined, not_inlined
from warpmill.traces.accelsim.fields import (
    FAILED,
    LINE_FEED,
    OCTET,
    SPACE,
    copy_fields,
    decimal,
    end_of_line,
    hexadecimal,
    labelled_hexadecimal,
    literal,
    same,
    skip_blanks,
    verbatim,
)
from warpmill.traces.accelsim.values import is_bulk_copy, read_copy, read_register
from warpmill.traces.arrays import Bytes, Row, Table, table, widened
from warpmill.traces.boxes import BOX_WORDS
from warpmill.traces.stream import (
    FULL_MASK,
    SCATTERED,
    Words,
    count_lanes,
    first_lane,
    head_word,
    index_of,
)

MAX_STATIC_LINES = 1 << 20
MAX_LISTED_REGISTERS = 8
_KEY_BYTES = 256
LISTED, STRIDED, STEPPED = range(3)  # address modes

# What the next line of grouped text has to be.
BEGIN, BLOCK, WARP, COUNT, INSTRUCTION, END = range(6)
# What is wrong with the line at which `scan` stopped.
FINE, UNEXPECTED, WRONG_NUMBER, BAD_PLACE, BAD_FIELDS, BAD_ADDRESSES, TOO_MUCH_CODE = range(7)

_BEGIN_TB, _END_TB, _THREAD_BLOCK, _WARP, _INSTS, _COMMA, _STORE_DATA = (
    np.frombuffer(text, np.uint8).copy()
    for text in (
        b"#BEGIN_TB",
        b"#END_TB",
        b"thread block =",
        b"warp =",
        b"insts =",
        b" ,",
        b" STORE_DATA",
    )
)
# Accel-Sim 2.0's. Its markers around spin loops count as lines, but are no instructions.
_CLUSTER_ID, _CLUSTER_CTA, _CLUSTER_RANK, _MARKER, _GMMA, _VALUES = (
    np.frombuffer(text, np.uint8).copy()
    for text in (
        b"cluster id =",
        b"cluster cta =",
        b"cluster rank =",
        b" 0000 ffffffff 0 REPLAY_",
        b"GMMA",
        b" Val",
    )
)
_HASH, _FIRST_OF_CLUSTER, _LAST_HEX_DIGIT = b"#cf"


class Keys(NamedTuple):
    """A hash table of the distinct static lines, in order of appearance."""

    text: Bytes
    rows: Table
    buckets: Words  # one more than the first row of each chain
    recent: Words  # by the PC's low bits, the row last met


def new_keys() -> Keys:
    """A row's key is split at `middle`, where its addresses stand if it has `vectors`.

    It is `plain` if nothing else in its lines varies. In grouped text, the line that came next
    last time had `next_bytes` from `next_at` on, and gave the word `next_head` alone.
    """
    columns = "pc source_line start middle end vectors plain chain first_line "
    columns += "next_at next_bytes next_head"
    rows = table(columns, MAX_STATIC_LINES)
    text = np.zeros((MAX_STATIC_LINES + 1) * _KEY_BYTES, np.uint8)
    return Keys(text, rows, *np.zeros((2, 1 << 16), np.int64))


def new_state() -> Table:
    return table(
        "raw prefixed release_2 line_info grid_x grid_y grid_z warps_per_block "  # the layout
        "line earlier_bytes at "  # where the scan stands
        "expected warp remaining declared declared_at "  # what should follow
        "cluster_x cluster_y cluster_z irregular_copies "  # what it has found
        "keys key_bytes pieces words",  # what it has made
        1,
    )


@inlined
def _block_id(state: Row, x: int, y: int, z: int) -> int:
    inside = 0 <= x < state.grid_x and 0 <= y < state.grid_y and 0 <= z < state.grid_z
    block: int = (z * state.grid_y + y) * state.grid_x + x
    return block if inside else -1


@inlined
def _read_place(state: Row, text: Bytes, at: int) -> tuple[int, int]:
    """The warp that a line's first four fields name, or -1."""
    x, at = decimal(text, at)
    y, at = decimal(text, at)
    z, at = decimal(text, at)
    index, at = decimal(text, at)
    block = _block_id(state, x, y, z)
    inside = block >= 0 and 0 <= index < state.warps_per_block
    return block * state.warps_per_block + index if inside else -1, at


@inlined
def _note_cluster(state: Row, x: int, y: int, z: int) -> None:
    """A block's position in its cluster is all that a trace says of the cluster's shape."""
    state.cluster_x = max(state.cluster_x, x)
    state.cluster_y = max(state.cluster_y, y)
    state.cluster_z = max(state.cluster_z, z)


@inlined
def _read_cluster_columns(state: Row, text: Bytes, at: int) -> int:
    """The cluster's id, the block's position in it, and its rank."""
    for _ in range(3):
        at = decimal(text, at)[1]
    x, at = decimal(text, at)
    y, at = decimal(text, at)
    z, at = decimal(text, at)
    _note_cluster(state, x, y, z)
    return decimal(text, at)[1]


@inlined
def _read_triple(text: Bytes, at: int) -> tuple[int, int, int, int]:
    x, at = decimal(text, at)
    y, at = decimal(text, literal(text, at, _COMMA))
    z, at = decimal(text, literal(text, at, _COMMA))
    return x, y, z, at


@inlined
def _read_cluster_line(state: Row, text: Bytes, at: int) -> int:
    x, y, z, end = _read_triple(text, literal(text, at, _CLUSTER_CTA))
    if end != FAILED:
        _note_cluster(state, x, y, z)
    else:
        rank = decimal(text, literal(text, at, _CLUSTER_RANK))[1]
        end = max(rank, _read_triple(text, literal(text, at, _CLUSTER_ID))[3])
    end = end_of_line(text, end)
    if end == FAILED or (state.keys and not state.release_2):
        return UNEXPECTED
    state.at, state.release_2 = end, 1
    return FINE


@inlined
def _line_feed(text: Bytes, at: int) -> int:
    while text[at] != LINE_FEED:
        at += 1
    return at


@not_inlined
def _read_addresses(text: Bytes, at: int, mask: int, words: Words, end: int) -> tuple[int, int]:
    """Write a vector at `end`; return the position in the text and the vector's end."""
    lanes = count_lanes(mask)
    mode, at = decimal(text, at)
    words[end] = SCATTERED
    if mode == STRIDED:
        words[end + 1], at = hexadecimal(text, at)
        words[end], at = decimal(text, at)
        # The tracer gives no stride to lanes with gaps between, and Accel-Sim would misread one.
        unbroken = mask == 0 or mask >> first_lane(mask) == (1 << lanes) - 1
        return at if unbroken and words[end] != SCATTERED else FAILED, end + 2
    if mode == STEPPED:
        words[end + 1], at = hexadecimal(text, at)
        values = words[end + 1 : end + 1 + lanes]
        for lane in range(1, len(values)):
            step, at = decimal(text, at)
            values[lane] = values[lane - 1] + step
    elif mode == LISTED:
        for lane in range(end + 1, end + 1 + lanes):
            words[lane], at = hexadecimal(text, at)
    else:
        at = FAILED
    return at, end + 1 + lanes


@inlined
def _look_up(state: Row, keys: Keys, pc: int, source_line: int, key: Bytes) -> int:
    """The row of `key`, which stands at the free end of the keys' text; -1 if they are full."""
    spread = (pc >> 3 ^ source_line << 8) & FULL_MASK
    for at in range(len(key)):
        spread = (spread * 33 + widened(key[at])) & FULL_MASK
    bucket = (spread ^ spread >> 16) & len(keys.buckets) - 1
    index: int = keys.buckets[bucket] - 1
    while index >= 0:
        row = keys.rows[index]
        if row.pc == pc and row.source_line == source_line and row.end - row.start == len(key):
            known, differs = keys.text[row.start : row.end], False
            for at in range(len(key)):
                differs |= known[at] != key[at]
            if not differs:
                return index
        index = row.chain
    index = int(state.keys)
    if index == len(keys.rows):
        return -1
    row = keys.rows[index]
    row.pc, row.source_line, row.first_line = pc, source_line, state.line
    row.start, row.end = state.key_bytes, state.key_bytes + len(key)
    row.chain, keys.buckets[bucket] = keys.buckets[bucket] - 1, index + 1
    state.keys, state.key_bytes = index + 1, row.end
    return index


@inlined
def _read_instruction(state: Row, keys: Keys, text: Bytes, at: int, words: Words) -> int:
    """Append the instruction to `words`, and move on to the next line."""
    if state.release_2 and literal(text, at, _MARKER) != FAILED:
        state.at = _line_feed(text, at) + 1
        return FINE
    source_line = 0
    if state.line_info:
        source_line, at = decimal(text, at)
    pc, at = hexadecimal(text, at)
    mask, at = hexadecimal(text, at)
    if at == FAILED or mask >> 32 or pc < 0:
        return BAD_FIELDS
    # Nearly every line is spelt like the last one with its PC, which saves taking it apart.
    index = keys.recent[pc >> 3 & len(keys.recent) - 1]
    row = keys.rows[index]
    if row.pc == pc and row.source_line == source_line and row.plain:
        rest, end = verbatim(text, at, keys.text[row.start : row.middle]), state.words + 1
        if row.vectors and text[rest] == SPACE:
            rest, end = _read_addresses(text, rest, mask, words, end)
        elif row.vectors:
            rest = FAILED
        rest = end_of_line(text, verbatim(text, rest, keys.text[row.middle : row.end]))
        if rest != FAILED:
            _append(state, words, index, mask, row.vectors, end, rest)
            return FINE
    return _read_in_full(state, keys, text, at, words, pc, source_line, mask)


@inlined
def _append(
    state: Row, words: Words, index: int, mask: int, vectors: int, end: int, next_line: int
) -> None:
    words[state.words] = head_word(index, mask, vectors if mask else 0)
    state.at, state.words = next_line, end if mask else state.words + 1


@not_inlined
def _read_in_full(
    state: Row, keys: Keys, text: Bytes, at: int, words: Words, pc: int, source_line: int, mask: int
) -> int:
    key = keys.text[state.key_bytes : state.key_bytes + _KEY_BYTES]
    written = decimal(text, at)[0]
    at, size = copy_fields(text, at, written + 1, key, 0)
    opcode = skip_blanks(text, at)
    at, size = copy_fields(text, at, 1, key, size)
    sources = decimal(text, at)[0]
    at, size = copy_fields(text, at, sources + 1, key, size)
    if at == FAILED:
        return BAD_FIELDS
    middle, end, vectors, addresses = size, state.words + 1, 0, 0
    if state.release_2 and is_bulk_copy(text, opcode):
        at, end = read_copy(state, text, at, words, end)
        vectors = BOX_WORDS
        if at == FAILED:
            return BAD_ADDRESSES
    else:
        is_product = state.release_2 and verbatim(text, opcode + 1, _GMMA) != FAILED
        at, size = copy_fields(text, at, 1 if is_product else 0, key, size)  # whether it commits
        width = decimal(text, at)[0]
        at, size = copy_fields(text, at, 1, key, size)
        if at == FAILED:
            return BAD_FIELDS
        middle = size
        if width > 0:
            at, end = _read_addresses(text, at, mask, words, end)
            addresses = 1
            if at == FAILED:
                return BAD_ADDRESSES
        # A product's values are its sums, which have no effect on timing.
        registers = -1 if is_product else written + sources
        at, size, end, vectors = _read_rest(text, at, mask, registers, key, size, words, end)
    at = end_of_line(text, at)
    if at == FAILED:
        return BAD_FIELDS
    index = _look_up(state, keys, pc, source_line, key[:size])
    if index < 0:
        return TOO_MUCH_CODE
    row = keys.rows[index]
    row.middle, row.vectors, row.plain = row.start + middle, addresses + vectors, vectors == 0
    keys.recent[pc >> 3 & len(keys.recent) - 1] = index
    _append(state, words, index, mask, row.vectors, end, at)
    return FINE


@inlined
def _read_rest(
    text: Bytes, at: int, mask: int, registers: int, key: Bytes, size: int, words: Words, end: int
) -> tuple[int, int, int, int]:
    """After the addresses. Give the new `at`, `size` and `end`, and the number of vectors read."""
    while at != FAILED and end_of_line(text, at) == FAILED:
        stores, has_values = literal(text, at, _STORE_DATA), literal(text, at, _VALUES)
        at, size = copy_fields(text, at, 1, key, size)
        if has_values != FAILED and registers < 0:
            return _line_feed(text, at), size, end, 0
        if has_values != FAILED:
            if registers > MAX_LISTED_REGISTERS:
                return FAILED, size, end, 0
            for _ in range(registers):
                at, end = read_register(text, at, mask, words, end)
            return at, size, end, registers
        if stores != FAILED:
            # One fork of the tracer adds what each lane stores: a type, a count, the registers.
            at, size = copy_fields(text, at, 1, key, size)
            stored = decimal(text, at)[0]
            at, size = copy_fields(text, at, 1, key, size)
            if not 0 < stored <= MAX_LISTED_REGISTERS:
                return FAILED, size, end, 0
            for _ in range(stored):
                words[end] = SCATTERED
                for lane in range(end + 1, end + 1 + count_lanes(mask)):
                    words[lane], at = labelled_hexadecimal(text, at)
                end += 1 + count_lanes(mask)
            return at, size, end, stored
    return at, size, end, 0


@not_inlined
def _read_structure(state: Row, text: Bytes, at: int) -> int:
    """Check a line of grouped text that is no instruction, and move on to the next."""
    block, index = divmod(state.warp, state.warps_per_block)
    if state.expected == WARP and index == 0 and text[at] == _FIRST_OF_CLUSTER:
        return _read_cluster_line(state, text, at)
    number, right = 0, True
    if state.expected == BEGIN:
        at = literal(text, at, _BEGIN_TB)
    elif state.expected == BLOCK:
        x, y, z, at = _read_triple(text, literal(text, at, _THREAD_BLOCK))
        right = _block_id(state, x, y, z) == block
    elif state.expected == WARP:
        number, at = decimal(text, literal(text, at, _WARP))
        right = number == index
    elif state.expected == COUNT:
        number, at = decimal(text, literal(text, at, _INSTS))
        right = number > 0
    else:
        at = literal(text, at, _END_TB) if state.expected == END else FAILED
    at = end_of_line(text, at)
    if at == FAILED:
        return UNEXPECTED
    if not right:
        return WRONG_NUMBER
    if state.expected == COUNT:
        state.remaining = state.declared = number
        state.declared_at = state.line
    state.at, state.expected = at, BEGIN if state.expected == END else state.expected + 1
    return FINE


@inlined
def _is_remark(text: Bytes, at: int) -> bool:
    if text[at] != _HASH:
        return bool(text[at] == LINE_FEED)
    return literal(text, at, _BEGIN_TB) == FAILED and literal(text, at, _END_TB) == FAILED


@inlined
def _read_repeats(state: Row, keys: Keys, octets: Words, words: Words, index: int) -> int:
    """Most lines are, byte for byte, the one that followed the same instruction last time.

    Read those after the instruction `index`, short of the warp's last, and give the new `index`.
    """
    at, end, most = state.at, state.words, state.words + state.remaining - 1
    while end < most:
        row = keys.rows[index]
        earlier, last = row.next_at - state.earlier_bytes, row.next_bytes - OCTET
        if earlier <= 0 or at + last >= len(octets) or not same(octets, at, earlier, last):
            break
        words[end], index = row.next_head, index_of(row.next_head)
        at, end = at + row.next_bytes, end + 1
    state.line += end - state.words
    state.remaining -= end - state.words
    state.at, state.words = at, end
    return index


@compiled
def scan(
    states: Table, keys: Keys, text: Bytes, octets: Words, warp: Words, start: Words, words: Words
) -> int:
    """Read lines into pieces, up to the end of `text` or the first fault, which is returned.

    Warps are numbered by their place in the file's grid. Each line of raw text is a piece.
    """
    state = states[0]
    state.pieces = state.words = start[0] = 0
    state.at, index = 1, 0
    while state.at < len(text):
        state.line += 1
        line_at, first_word = state.at, state.words
        at = skip_blanks(text, line_at)
        if _is_remark(text, at):
            state.at = _line_feed(text, at) + 1
            continue
        no_instruction = text[at] == _HASH or text[at] > _LAST_HEX_DIGIT
        if not state.raw and (no_instruction or state.expected != INSTRUCTION):
            fault = _read_structure(state, text, at)
            if fault != FINE:
                return fault
            continue
        owner = state.warp
        if state.prefixed:
            owner, at = _read_place(state, text, at)
            if at != FAILED and (owner < 0 or (not state.raw and owner != state.warp)):
                return BAD_PLACE
            if state.raw and state.release_2:
                at = _read_cluster_columns(state, text, at)
        fault = _read_instruction(state, keys, text, at, words)
        if fault != FINE:
            return fault
        if state.raw or not state.pieces or warp[state.pieces - 1] != owner:
            warp[state.pieces] = owner
            state.pieces += 1
        state.remaining -= 1
        if not state.prefixed and state.words > first_word:
            row, index = keys.rows[index], index_of(words[first_word])
            if state.words == first_word + 1 and keys.rows[index].plain:
                row.next_at, row.next_bytes = state.earlier_bytes + line_at, state.at - line_at
                row.next_head = words[first_word]
            index = _read_repeats(state, keys, octets, words, index)
        start[state.pieces] = state.words
        if state.remaining == 0:
            state.warp += 1
            state.expected = WARP if state.warp % state.warps_per_block else END
    state.earlier_bytes += len(text)
    return FINE
