"""Hand-made launches, and a small GPU with round numbers to run them on."""

from io import BytesIO
from typing import NamedTuple

import numpy as np

from warpmill.study.gpus import load_gpu
from warpmill.timing.engine import run
from warpmill.traces import Trace, TraceWriter
from warpmill.traces.kernel import ADDRESS, Instruction, Kernel
from warpmill.traces.stream import FULL_MASK, SCATTERED, Pieces

HEAP = 0x7F00_0000_0000

SMALL_GPU = load_gpu("SM7_QV100").parameters.changed(
    sms=2,
    clock_mhz=1000.0,
    l2_clock_mhz=1000.0,
    blocks_per_cycle=1024.0,
    block_launch_cycles=0,
    warp_scheduler="gto",
    fp32_lanes=32,
    int_lanes=16,
    fp64_lanes=8.0,
    sfu_lanes=4,
    tensor_fma_per_cycle=256,
    warpgroup_fma_per_cycle=512,
    alu_latency=4,
    fp64_latency=10,
    sfu_latency=20,
    tensor_latency=16,
    predicate_latency=13,
    branch_latency=12,
    barrier_latency=25,
    constant_miss_cycles=0,
    instruction_miss_cycles=0,
    load_store_interval=1,
    shared_latency=20,
    store_bytes_per_cycle=128.0,
    bulk_copy_latency=0,
    interconnect_request_cycles=0.0,
    l1_latency=30,
    interconnect_bytes_per_cycle=128.0,
    l2_kb=1024,
    l2_ways=16,
    l2_slices=16,
    l2_write_cycles=0.0,
    l2_latency=200,
    dram_gb_per_s=1024.0,
    dram_efficiency=1.0,
    dram_channels=8,
    dram_row_cycles=0.0,
    dram_activation_cycles=0.0,
    dram_write_activation_cycles=0.0,
    dram_row_open_ns=0.0,
    dram_fetch_bytes=32,
    dram_latency_ns=300.0,
)


class Step(NamedTuple):
    instruction: Instruction
    words: list[int]
    mask: int


def sass(line, *addresses, mask=FULL_MASK, pc=None, control=None, plain=None, **recorded):
    """One executed instruction. An address is (base, stride), or a list with each active lane's.

    `plain` is the immediate of an instruction as Accel-Sim's text has it.
    """
    guard, line = line[1:].split(" ", 1) if line.startswith("@") else ("", line)
    opcode, _, rest = line.partition(" ")
    sizes = {"128": 16, "64": 8, "U8": 1}
    width = next((sizes[m] for m in opcode.split(".") if m in sizes), 4) if addresses else 0
    instruction = Instruction(
        pc,
        opcode,
        tuple(rest.split(", ")) if rest else (),
        destinations=None if plain is None else 0,
        guard=guard,
        width=width,
        values=(ADDRESS,) * len(addresses) + tuple(recorded),
        control=control,
        immediate=plain,
    )
    words = []
    for vector in (*addresses, *((value, 0) for value in recorded.values())):
        words += [SCATTERED, *vector] if isinstance(vector, list) else vector[::-1]
    return Step(instruction, words if mask else [], mask)


def load(offset, stride=4, opcode="LDG.E", **options):
    """A load that depends on the one before it."""
    return sass(f"{opcode} R2, [R2]", (HEAP + offset, stride), **options)


def stream_in(offset, opcode="LDG.E"):
    """A load that nothing but `USE` waits for."""
    return sass(f"{opcode} R2, [R8]", (HEAP + offset, 4))


def store(offset, stride=4):
    return sass("STG.E [R8], R10", (HEAP + offset, stride))


def tensor_copy(row=0, receivers=None):
    """A box of 4 rows of 128 bytes, from a matrix of 8 rows of 1,024 bytes."""
    words = [HEAP & FULL_MASK, HEAP >> 32, 1 << 4, 1024 // 16, 0, 0, 0, 0, 1023, 7, 0, 0, 0]
    registers = {"UR16": 0x400, "UR17": 0x8000, "UR18": 0, "UR19": row, "UR10": 0, "UR11": 0}
    line = "UTMALDG.2D [UR16], [UR10]"
    if receivers is not None:
        line, registers["UR4"] = "UTMALDG.2D.MULTICAST [UR16], [UR10], UR4", receivers << 16
    tensor_map = {f"map{i}": word for i, word in enumerate([*words, 127 << 24, 3, 0])}
    return sass(line, **registers, **tensor_map)


USE = sass("MOV R20, R2")


def make_trace(steps, blocks=1, warps=1, **header):
    """`steps` is every warp's list, or a function of the block and the warp that gives it."""
    header = {"registers": 32, "shared_bytes": 0, "binary_version": 70, **header}
    kernel = Kernel("handmade", (blocks, 1, 1), (32 * warps, 1, 1), **header)
    stream, code = BytesIO(), {}
    writer = TraceWriter(stream, kernel, compress=False)
    for block in range(blocks):
        if not any(first <= block < first + length for first, length in kernel.traced_runs):
            continue
        for warp in range(warps):
            words = []
            for place, step in enumerate(steps(block, warp) if callable(steps) else steps):
                pc = 16 * place if step.instruction.pc is None else step.instruction.pc
                index = code.setdefault(step.instruction._replace(pc=pc), len(code))
                vectors = len(step.instruction.values) if step.mask else 0
                words += [vectors << 56 | index << 32 | step.mask, *step.words]
            bounds = np.array([0, len(words)])
            writer.add(Pieces(np.array([block * warps + warp]), bounds, np.array(words)))
    writer.finish(list(code))
    stream.seek(0)
    return Trace(stream, "handmade")


def simulate(steps, blocks=1, warps=1, header=None, **changes):
    return run(make_trace(steps, blocks, warps, **(header or {})), SMALL_GPU.changed(**changes))


def cycles(*arguments, **options):
    return simulate(*arguments, **options).cycles


def period(step, **options):
    """The cycles that each repeat of `step` adds."""
    return (cycles([step] * 96, **options) - cycles([step] * 32, **options)) / 64
