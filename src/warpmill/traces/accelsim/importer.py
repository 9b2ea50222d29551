"""From Accel-Sim's text, raw, grouped or in a .tracez, to a .wmt."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.jit import compiled
from warpmill._core.log import logger
from warpmill.traces.accelsim.body import Body
from warpmill.traces.accelsim.header import LINE_INFO_KEY, read_header
from warpmill.traces.accelsim.source import open_text
from warpmill.traces.accelsim.warps import UnfinishedWarp, check_endings, join_pairs
from warpmill.traces.geometry import WarpOrder, name_warp
from warpmill.traces.grouping import group_by_warp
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
from warpmill.traces.writer import IncompleteTrace, TraceWriter

# Not LDGSTS, which fills with zeros where it is told to read nothing.
_GLOBAL = ("LDG", "STG", "ATOMG", "REDG", "LD", "ST", "ATOM", "RED")
_CAUSE = (
    "which would have faulted: the tracer lost the addresses, as Accel-Sim's development tracer of "
    "August 2022 did; trace again with another"
)


def import_text(path: Path, target: BinaryIO, scratch: Path | None) -> str:
    with open_text(path) as source:
        kernel = read_header(source)
        body = Body(source, kernel)
        batches = check_addresses(body.batches(), body.code, path)
        if body.raw:
            batches = check_endings(group_by_warp(batches, scratch), body.code)
        # Accel-Sim's post-processor overlooks LDGSTS pairs when lines start with a line number.
        if body.raw or kernel.extras.get(LINE_INFO_KEY) == "1":
            batches = join_pairs(batches, body.code)
        writer, order = TraceWriter(target, kernel), WarpOrder(kernel)
        try:
            for batch in batches:
                writer.add(batch._replace(warp=order.ids(batch.warp)))
            return writer.finish(body.code, body.whole_kernel())
        except UnfinishedWarp as error:
            fault = f"{name_warp(kernel, int(order.ids(error.warp)))} has not reached its EXIT"
        except IncompleteTrace as error:
            fault = str(error)
        raise source.error(source.lines_read, f"the file ends, but {fault}; it is cut short")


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
        logger.info(f"warning: {path}: {stray:,} global accesses have the address 0, {_CAUSE}")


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
