"""Made-up launches of 100,000 blocks whose work is unequal, as traces."""

from io import BytesIO

import numpy as np

from warpmill.traces import Trace, TraceWriter
from warpmill.traces.kernel import ADDRESS, Instruction, Kernel
from warpmill.traces.stream import FULL_MASK, Pieces, head_word

BLOCKS, WARPS, LINE = 100_000, 4, 128
VALUES, WEIGHTS, SUMS = (number << 40 for number in (1, 2, 3))
CODE = [
    Instruction(0, "LDG.E", ("R2", "[R8]"), width=4, values=(ADDRESS,)),
    Instruction(16, "LDG.E", ("R3", "[R10]"), width=4, values=(ADDRESS,)),
    Instruction(32, "FFMA", ("R4", "R2", "R3", "R4")),
    Instruction(48, "BRA", ("0x0",)),
    Instruction(64, "STG.E", ("[R12]", "R4"), width=4, values=(ADDRESS,)),
    Instruction(80, "EXIT"),
]
HEADS = [head_word(index, FULL_MASK, len(each.values)) for index, each in enumerate(CODE)]


def unequal_launches():
    """By name: each block's turns of its loop, and whether the last adds up a word from each."""
    rank = np.arange(1, BLOCKS + 1)
    rows = np.ceil(2000 / rank**0.7).astype(int)
    yield "longest rows first", (rows, False)
    yield "longest rows last", (rows[::-1], False)
    yield "long rows anywhere", (np.random.default_rng(0).permutation(rows), False)
    yield "a triangle", (1 + 8 * rank // BLOCKS, False)
    yield "the last block reduces", (np.ones(BLOCKS, int), True)


def turn(values, weights):
    return [HEADS[0], 4, values, HEADS[1], 4, weights, *HEADS[2:4]]


def trace_of(turns, reduces):
    stream = BytesIO()
    kernel = Kernel("unequal", (BLOCKS, 1, 1), (32 * WARPS, 1, 1), 32, 0, 90)
    writer, firsts = TraceWriter(stream, kernel, compress=False), np.cumsum(turns) - turns
    for start in range(0, BLOCKS, 1000):
        warps, streams = range(start * WARPS, (start + 1000) * WARPS), []
        for warp in warps:
            (block, member), words = divmod(warp, WARPS), []
            for number in range(firsts[block], firsts[block] + turns[block]):
                at = (number * WARPS + member) * LINE
                words += turn(VALUES + at, WEIGHTS + at)
            words += [HEADS[4], *((0, SUMS + 4 * block) if reduces else (4, SUMS + warp * LINE))]
            if reduces and block == BLOCKS - 1:
                for at in range(member * LINE, 4 * BLOCKS, WARPS * LINE):
                    words += turn(SUMS + at, SUMS + at)
            streams.append([*words, HEADS[5]])
        bounds = np.cumsum([0, *map(len, streams)])
        writer.add(Pieces(np.array(warps), bounds, np.concatenate(streams)))
    writer.finish(CODE)
    stream.seek(0)
    return Trace(stream, "unequal")
