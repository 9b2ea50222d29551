"""A trace as plain Python values, for tests to look at."""

import json
from collections import defaultdict
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from warpmill.traces import tensor_maps
from warpmill.traces.history import CHUNK_SECTORS, CHUNK_SHIFT, WRITTEN
from warpmill.traces.kernel import Instruction
from warpmill.traces.stream import SCATTERED


class Execution(NamedTuple):
    instruction: Instruction
    mask: int
    vectors: list  # each with a value for every active lane


def executions(trace):
    """{warp: [Execution, ...]}"""
    warps = defaultdict(list)
    for pieces in trace.pieces():
        for warp, start, end in zip(pieces.warp, pieces.start, pieces.start[1:], strict=False):
            words = iter(pieces.words[start:end].tolist())
            for head in words:
                mask = head & 0xFFFF_FFFF
                lanes = [lane for lane in range(32) if mask >> lane & 1]
                vectors = [_vector(words, lanes) for _ in range(head >> 56)]
                warps[int(warp)].append(
                    Execution(trace.code[head >> 32 & 0xFF_FFFF], mask, vectors)
                )
    return dict(warps)


def _vector(words, lanes):
    stride = next(words)
    if stride == SCATTERED:
        return [next(words) for _ in lanes]
    base = next(words)
    return [base + stride * (lane - lanes[0]) for lane in lanes]


def named(stream, prefix):
    """The executions of opcodes that start with `prefix`, by at least one lane."""
    return [each for each in stream if each.instruction.opcode.startswith(prefix) and each.mask]


def lanes_alive_after_exit(trace):
    alive = 0
    for stream in executions(trace).values():
        exited = 0
        for each in stream:
            alive |= each.mask & exited
            exited |= each.mask if each.instruction.opcode.startswith("EXIT") else 0
    return alive


def gaps_in_paths(trace):
    """How often a lane gets to an instruction that its last one does not lead to."""
    guarded = {each.pc for each in trace.code if each.guard}
    gaps = 0
    for stream, lane in product(executions(trace).values(), range(32)):
        path = [each.instruction for each in stream if each.mask >> lane & 1]
        for last, now in pairwise(path):
            name = last.opcode.split(".")[0]
            jumps = name in ("BRA", "CALL")
            onward = [int(last.operands[-1], 16)] if jumps else []
            onward += [last.pc + 16] if not jumps or len(last.operands) > 1 else []
            leads = any(pc <= now.pc and guarded >= set(range(pc, now.pc, 16)) for pc in onward)
            gaps += not (leads or name in ("RET", "BRX"))
    return gaps


def touched_sectors(history):
    """Each sector's number and whether it was written, the oldest first."""
    bits = np.unpackbits(history.sectors.view(np.uint8), axis=1, bitorder="little")
    rows, places = np.nonzero(bits)
    keys = history.keys[rows]
    sectors = (keys >> CHUNK_SHIFT) * CHUNK_SECTORS + places
    return list(zip(sectors.tolist(), (keys & WRITTEN > 0).tolist(), strict=True))


def check_tensor_copies(lines):
    """Against the lines that tests/gpu/apps/tensor_copies printed."""
    assert len(lines) == 66
    starts = np.zeros(tensor_maps.MOST_ROWS, np.int64)
    for case in map(json.loads, lines):
        copy = np.array(case["copy"])
        rows, size = tensor_maps.list_rows(copy, starts)
        offsets = starts[:rows] - (copy[1] << 32 | copy[0])
        units = [unit for at in offsets.tolist() for unit in range(at // 16, (at + size) // 16)]
        assert case["box_bytes"] and units == case["units"], case
