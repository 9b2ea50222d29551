"""Shared memory: 32 banks of 4 bytes, each of which serves one word in a cycle."""

from typing import Annotated, NamedTuple

from warpmill._core.jit import inlined, int64
from warpmill.timing.coalescer import Request, expand
from warpmill.timing.hardware import Setup
from warpmill.timing.ops import Op
from warpmill.timing.tables import Ints, Table, row, table
from warpmill.traces.kernel import WARP_SIZE
from warpmill.traces.stream import FULL_MASK, SCATTERED, count_lanes

_PATTERNS = 512
_ROW_BYTES = 128
_MATRIX_ROWS = 8


class Counters:
    shared_bank_conflicts: int


class Pattern:
    """The last access of a shared-memory instruction, which its next one usually repeats."""

    pc: int
    mask: int
    stride: int
    offsets: Annotated[Ints, WARP_SIZE]  # of the active lanes from the first, if scattered
    cycles: int
    conflicts: int


class Scratch:
    words: Annotated[Ints, WARP_SIZE]  # that each bank serves in the phase in hand


class Banks(NamedTuple):
    counters: Counters
    request: Request
    scratch: Scratch
    patterns: Table[Pattern]


def build(setup: Setup, request: Request) -> Banks:
    return Banks(setup.counters.add(Counters), request, row(Scratch), table(Pattern, _PATTERNS))


@inlined
def wavefronts(banks: Banks, op: Op, words: Ints, at: int, mask: int) -> tuple[int, int]:
    """The cycles that an access takes, and how many of them are due to conflicts."""
    if op.width <= 4 and words[at] == 4:
        return 1, 0
    # Moving all lanes by the same distance changes no conflict, if they stay on whole words.
    pattern = banks.patterns[op.pc >> 4 & _PATTERNS - 1]
    if not _remember(pattern, op, words, at, mask) or op.width < 4:
        pattern.cycles, pattern.conflicts = _count(banks, op, words, at, mask)
    return pattern.cycles, pattern.conflicts


@inlined
def _remember(pattern: Pattern, op: Op, words: Ints, at: int, mask: int) -> bool:
    """Keep this access's pattern, and tell whether it is the one that was kept."""
    changes = pattern.pc ^ op.pc | pattern.mask ^ mask | pattern.stride ^ words[at]
    pattern.pc, pattern.mask, pattern.stride = op.pc, mask, words[at]
    if words[at] == SCATTERED:
        addresses, first = words[at + 1 : at + 1 + count_lanes(mask)], words[at + 1]
        offsets = pattern.offsets
        for lane in range(len(addresses)):
            offset = addresses[lane] - first
            changes |= offsets[lane] ^ offset
            offsets[lane] = offset
    return bool(changes == 0)


@inlined
def _count(banks: Banks, op: Op, words: Ints, at: int, mask: int) -> tuple[int, int]:
    """The lanes go in phases that each move at most 128 bytes, and conflict only within one."""
    request, unit = banks.request, max(int64(op.width), 4)
    expand(request, words, at, mask)
    phase_lanes = _ROW_BYTES // unit
    if op.is_matrix:
        mask &= FULL_MASK >> WARP_SIZE - _MATRIX_ROWS * int64(op.count)
    elif unit > 4 and (_pairs_agree(request, 1) or _pairs_agree(request, 2)):
        phase_lanes *= 2
    cycles = phases = 0
    for first in range(0, WARP_SIZE, phase_lanes):
        lanes = mask & (FULL_MASK >> WARP_SIZE - phase_lanes) << first
        if lanes:
            phases += 1
            cycles += _deepest_bank(banks, first, first + phase_lanes, lanes, unit, op.serialises)
    return cycles, cycles - phases


@inlined
def _pairs_agree(request: Request, distance: int) -> bool:
    differences = 0
    for lane in range(WARP_SIZE):
        differences |= request.address[lane] ^ request.address[lane ^ distance]
    return differences == 0


@inlined
def _deepest_bank(banks: Banks, first: int, end: int, lanes: int, unit: int, serial: bool) -> int:
    """The most words that one bank must serve. Lanes share a word, unless they are `serial`."""
    request, words = banks.request, banks.scratch.words
    address = request.address
    bank_bits = (_ROW_BYTES - 1) & -unit
    used, clash = 0, False
    for lane in range(first, end):
        bank, word = (address[lane] & bank_bits) >> 2, address[lane] & -unit
        clash |= (used >> bank & 1 != 0) & (serial | (words[bank] != word))
        used |= 1 << bank
        words[bank] = word
    if not clash:
        return 1
    depths, deepest = words, 1
    depths[:] = 0
    for lane in range(first, end):
        if lanes >> lane & 1 and (serial or _is_first_at_word(request, first, lane, lanes, unit)):
            bank = (address[lane] & bank_bits) >> 2
            depths[bank] += 1
            deepest = max(deepest, depths[bank])
    return deepest


@inlined
def _is_first_at_word(request: Request, first: int, lane: int, lanes: int, unit: int) -> bool:
    for other in range(lane - 1, first - 1, -1):
        if (request.address[other] ^ request.address[lane]) & -unit == 0 and lanes >> other & 1:
            return False
    return True
