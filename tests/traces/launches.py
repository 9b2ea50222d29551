"""Made-up launches, and plain Python to spell them as words or text and to read them back."""

import io
import random
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from warpmill.traces import Trace, TraceWriter
from warpmill.traces.kernel import ADDRESS, Instruction, Kernel
from warpmill.traces.stream import FULL_MASK, SCATTERED, Pieces


class Step(NamedTuple):
    instruction: Instruction
    mask: int
    vectors: tuple = ()  # for each of the instruction's values, one number an active lane


def listed(pc, opcode, written="", read="", width=0, immediate=0, line=None):
    operands = (*written.split(), *read.split())
    values = (ADDRESS,) if width else ()
    return Instruction(
        pc, opcode, operands, len(written.split()), "", width, values, None, 0, immediate, line
    )


EXIT = listed(0x1000, "EXIT")
LISTED_CODE = [
    listed(0x00, "MOV", "R1", immediate=-7),
    listed(0x10, "LDG.E.64", "R2", "R4", width=8),
    listed(0x20, "FFMA", "R3", "R1 R2 R255"),
    listed(0x30, "STS", "", "R0 R3", width=4),
    listed(0x40, "LDS.U8", "R5", "R0", width=1),
    listed(0x50, "BRA", immediate=16),
    # A device function's offsets start again.
    listed(0x10, "IADD3", "R2", "R4"),
]
SASS_CODE = [
    Instruction(0, "LDGSTS.E", ("[R1]", "desc[UR4][R2.64]"), width=4, values=(ADDRESS, ADDRESS)),
    Instruction(16, "BAR.SYNC", ("R0", "R1"), guard="!P3", values=("R0", "R1"), control=0x7E5),
    Instruction(0, "RET.ABS.NODEC", ("R20", "0x0"), function=1, line=12),
]


def kernel_of(grid=(2, 1, 1), block=(64, 1, 1), **fields):
    return Kernel("_Z4testPf", grid, block, 16, 256, 80, **fields)


def lanes_of(mask):
    return [lane for lane in range(32) if mask >> lane & 1]


def wrapped(value):
    return (value + 2**63) % 2**64 - 2**63


def random_vector(rng, mask):
    base = rng.choice([0, 0x400, 0x7F00_0000_0000, -(2**63), 2**63 - 1]) + 128 * rng.randrange(4)
    stride, spread = rng.choice([0, 4, -8, 2**40]), rng.choice([8, 12, 24, 64])
    pattern = rng.choice(
        [
            lambda lane: stride * lane,
            lambda lane: stride * lane,
            lambda lane: lane // 16 * 132,
            lambda lane: lane % 4 * 16,
            lambda lane: lane * lane * 64,
            lambda lane: rng.getrandbits(spread) * 4,
        ]
    )
    return tuple(wrapped(base + pattern(lane)) for lane in lanes_of(mask))


def random_warp(rng, code, length):
    steps, index, mask = [], 0, FULL_MASK
    for _ in range(length):
        index = rng.randrange(len(code)) if rng.random() < 0.1 else (index + 1) % len(code)
        if rng.random() < 0.3:
            lone, noise = 1 << rng.randrange(32), rng.getrandbits(32)
            mask = rng.choice([FULL_MASK, FULL_MASK, 0, 0xFF00, lone, noise, mask ^ FULL_MASK])
        vectors = tuple(random_vector(rng, mask) for _ in code[index].values) if mask else ()
        steps.append(Step(code[index], mask, vectors))
    return [*steps, Step(EXIT, FULL_MASK)]


def warps_of(kernel):
    size = kernel.warps_per_block
    return [warp for at, n in kernel.traced_runs for warp in range(at * size, (at + n) * size)]


def random_launch(seed, kernel, code=LISTED_CODE, lengths=(0, 1, 5, 40)):
    rng = random.Random(seed)
    return {warp: random_warp(rng, code, rng.choice(lengths)) for warp in warps_of(kernel)}


def words_of(step, code):
    """Every vector spelt lane by lane."""
    words = [len(step.vectors) << 56 | code.index(step.instruction) << 32 | step.mask]
    for vector in step.vectors:
        words += [SCATTERED, *vector]
    return words


def pieces_of(records):
    """From (warp, words) pairs."""
    sizes = [len(words) for _, words in records]
    return Pieces(
        np.array([warp for warp, _ in records], np.int64),
        np.cumsum([0, *sizes]),
        np.array([word for _, words in records for word in words], np.int64),
    )


def write(kernel, launch, code=(*LISTED_CODE, *SASS_CODE, EXIT), compress=True, batch=10**9):
    records = [(warp, words_of(step, code)) for warp, steps in launch.items() for step in steps]
    stream = io.BytesIO()
    writer = TraceWriter(stream, kernel, compress)
    for first in range(0, len(records), batch):
        writer.add(pieces_of(records[first : first + batch]))
    writer.finish(code)
    return stream.getvalue()


def opened(content):
    return Trace(io.BytesIO(content), "memory.wmt")


def steps_in(words, code):
    words = iter(words.tolist())
    for head in words:
        mask = head & FULL_MASK
        vectors = tuple(_vector(words, lanes_of(mask)) for _ in range(head >> 56))
        yield Step(code[head >> 32 & 0xFF_FFFF], mask, vectors)


def _vector(words, lanes):
    stride = next(words)
    if stride == SCATTERED:
        return tuple(next(words) for _ in lanes)
    base = next(words)
    return tuple(wrapped(base + stride * (lane - lanes[0])) for lane in lanes)


def read(trace, first_block=0):
    launch = {}
    for warps, start, words in trace.pieces(first_block):
        for warp, first, end in zip(warps.tolist(), start, start[1:], strict=False):
            launch.setdefault(warp, []).extend(steps_in(words[first:end], trace.code))
    return launch


def header_text(kernel, version="5", line_info=False):
    return (
        f"-kernel name = {kernel.name}\n-kernel id = 7\n"
        "-grid dim = ({},{},{})\n-block dim = ({},{},{})\n".format(*kernel.grid, *kernel.block)
        + f"-shmem = {kernel.shared_bytes}\n-nregs = {kernel.registers}\n"
        f"-binary version = {kernel.binary_version}\n-cuda stream id = 0\n"
        f"-shmem base_addr = 0x{kernel.shared_base:016x}\n"
        f"-local mem base_addr = 0x{kernel.local_base:016x}\n-nvbit version = 1.7\n"
        f"-accelsim tracer version = {version}\n-enable lineinfo = {int(line_info)}\n"
        "\n#traces format = not to be trusted\n\n\n"
    )


def line_text(step, every_address=False):
    each = step.instruction
    written, sources = each.operands[: each.destinations], each.operands[each.destinations :]
    fields = [each.line, f"{each.pc:04x}", f"{step.mask:08x}", len(written), *written]
    fields += [each.opcode, len(sources), *sources, each.width]
    if each.width:
        fields += _address_fields(step, every_address)
    return "".join(f"{field} " for field in [*fields, each.immediate] if field is not None) + "\n"


def _address_fields(step, every_address):
    addresses = step.vectors[0] if step.mask else ()
    if every_address:
        return [0, *(f"0x{address % 2**64:016x}" for address in addresses)]
    if not addresses:
        return [1, "0x0", 0]
    steps = [wrapped(b - a) for a, b in pairwise(addresses)]
    unbroken = "0" not in f"{step.mask:b}".strip("0")
    if unbroken and len(set(steps)) == 1 and abs(steps[0]) < 2**31:
        return [1, hex(addresses[0] % 2**64), steps[0]]
    return [2, hex(addresses[0] % 2**64), *steps]


def _place(kernel, warp):
    block, index = divmod(warp, kernel.warps_per_block)
    x, y, _ = kernel.grid
    return block % x, block // x % y, block // (x * y), index


def grouped_text(kernel, launch, version="5", line_info=False, every_address=False):
    text = header_text(kernel, version, line_info)
    for warp, steps in launch.items():
        x, y, z, index = _place(kernel, warp)
        if index == 0:
            text += f"\n#BEGIN_TB\n\nthread block = {x},{y},{z}\n"
        text += f"\nwarp = {index}\ninsts = {len(steps)}\n"
        prefix = f"{x} {y} {z} {index} " if version == "1.2" else ""
        text += "".join(prefix + line_text(step, every_address) for step in steps)
        if index == kernel.warps_per_block - 1:
            text += "\n#END_TB\n"
    return text


def raw_text(kernel, launch, version="5", line_info=False, every_address=False):
    turns = [warp for warp, steps in launch.items() for _ in steps]
    random.Random(1).shuffle(turns)
    left = {warp: iter(steps) for warp, steps in launch.items()}
    return header_text(kernel, version, line_info) + "".join(
        "{} {} {} {} ".format(*_place(kernel, warp)) + line_text(next(left[warp]), every_address)
        for warp in turns
    )
