"""Noticing that a tracer lost addresses: a lane at global address 0 would have faulted."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from warpmill.errors import WarpmillError
from warpmill.jit import compiled
from warpmill.news import say
from warpmill.traces.kernel import Instruction
from warpmill.traces.stream import (
    SCATTERED,
    Pieces,
    Words,
    after_instruction,
    count_lanes,
    first_lane,
    index_of,
    mask_of,
    vectors_of,
)

# Not LDGSTS, which fills with zeros where it is told to read nothing.
_GLOBAL = ("LDG", "STG", "ATOMG", "REDG", "LD", "ST", "ATOM", "RED")
_CAUSE = (
    "which would have faulted: the tracer lost the addresses, as Accel-Sim's development tracer of "
    "August 2022 did; trace again with another"
)


def check_addresses(
    batches: Iterable[Pieces], code: Sequence[Instruction], path: Path
) -> Iterator[Pieces]:
    """Refuse an instruction that has no other address than 0, and report stray lanes there."""
    lanes = np.zeros((0, 2), np.int64)  # of each static instruction: all, and those at address 0
    for batch in batches:
        lanes = np.pad(lanes, ((0, len(code) - len(lanes)), (0, 0)))
        _count_lanes(batch.words[batch.start[0] : batch.start[-1]], lanes)
        yield batch
    stray = 0
    for instruction, (active, null) in zip(code, lanes.tolist(), strict=False):
        if null and instruction.opcode.partition(".")[0] in _GLOBAL:
            if null == active:
                raise WarpmillError(
                    f"{path}: {instruction.opcode} at PC {instruction.pc:04x} always has the "
                    f"address 0, {_CAUSE}"
                )
            stray += null
    if stray:
        say(f"warning: {path}: {stray:,} global accesses have the address 0, {_CAUSE}")


@compiled
def _count_lanes(words: Words, lanes: Words) -> None:
    at = 0
    while at < len(words):
        head = words[at]
        if vectors_of(head):
            index, mask, stride = index_of(head), mask_of(head), words[at + 1]
            active, base = count_lanes(mask), words[at + 2]
            lanes[index, 0] += active
            if stride == SCATTERED:
                for lane in range(active):
                    lanes[index, 1] += words[at + 2 + lane] == 0
            elif stride == 0:
                lanes[index, 1] += active * (base == 0)
            elif base % stride == 0 and 0 <= -base // stride < 32:
                lanes[index, 1] += mask >> first_lane(mask) >> (-base // stride) & 1
        at = after_instruction(words, at)
