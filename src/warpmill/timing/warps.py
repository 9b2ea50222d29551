"""The warps and thread blocks that are resident, and the blocking and waking of warps."""

from math import ceil, prod
from typing import NamedTuple

import numpy as np

from warpmill._core.jit import inlined, int64
from warpmill.timing import scheduler
from warpmill.timing.counters import Counts, set_weight
from warpmill.timing.hardware import Hardware, Setup
from warpmill.timing.scheduler import Schedulers
from warpmill.timing.scoreboard import NEVER
from warpmill.timing.servers import Time
from warpmill.timing.tables import NONE, Int32, Ints, Table, table
from warpmill.traces.kernel import Kernel


class Layout(NamedTuple):
    """How a kernel's blocks and warps are laid on the GPU."""

    blocks: int  # that were traced
    sms: int  # that get any
    blocks_per_sm: int
    blocks_per_cluster: int
    warps_per_block: int
    warps_per_subcore: int


class Warp:
    """A slot for one warp in a sub-core."""

    at: int  # where its next instruction is in its row of `Streams.words`
    end: int
    fetched: bool  # whether `earliest` covers that instruction
    blocked: bool
    code_line: Int32
    pc: int
    earliest: int  # a cause (see scoreboard.py) that holds the next instruction back
    sm: Int32
    block: Int32
    index_in_block: Int32
    waits_on: Int32  # a barrier; mbarriers follow the block's own
    number: int  # among the traced warps
    issued: int
    last: int  # it ends once it has issued so many, if not with its stream
    drained_at: int  # when L2 has taken its stores
    next_chunk: int  # its number in the trace
    chunks_left: int


class Block:
    """A place for one thread block on an SM."""

    live: int  # warps
    blocked: int
    started_at: int
    ended_at: int
    number: int  # among the traced blocks
    weight: float  # for how many blocks it stands


class Cores(NamedTuple):
    gpu: Hardware
    time: Time
    layout: Layout
    blocks: Table[Block]
    warps: Table[Warp]
    schedulers: Schedulers
    counts: Counts
    kept: Ints  # of each traced warp's instructions; see steady_state.py


def lay_out(gpu: Hardware, kernel: Kernel, most_blocks_per_sm: int) -> Layout:
    blocks = kernel.traced_blocks
    blocks_per_sm = min(most_blocks_per_sm, ceil(blocks / gpu.sms))
    return Layout(
        blocks,
        min(gpu.sms, blocks),
        blocks_per_sm,
        min(prod(kernel.cluster), gpu.sms),
        kernel.warps_per_block,
        ceil(blocks_per_sm * kernel.warps_per_block / gpu.subcores_per_sm),
    )


def count_slots(gpu: Hardware, layout: Layout) -> int:
    return layout.sms * gpu.subcores_per_sm * layout.warps_per_subcore


def build(setup: Setup, layout: Layout) -> Cores:
    """It weights the counters that the units have by now, so it is built last."""
    blocks = table(Block, layout.sms * layout.blocks_per_sm)
    np.asarray(blocks)["weight"] = 1
    subcores = layout.sms * setup.parameters.subcores_per_sm
    schedulers = scheduler.build(setup, subcores, layout.warps_per_subcore)
    warps = table(Warp, count_slots(setup.parameters, layout))
    kept = np.full(layout.blocks * layout.warps_per_block, NEVER)
    return Cores(
        setup.gpu, setup.time, layout, blocks, warps, schedulers, setup.counters.counts(), kept
    )


@inlined
def slot_of(cores: Cores, block: int, index: int) -> int:
    """Where a block's warp lives. An SM deals its warps to its sub-cores in turn."""
    layout, subcores = cores.layout, cores.gpu.subcores_per_sm
    sm, place = block // layout.blocks_per_sm, block % layout.blocks_per_sm
    number = place * layout.warps_per_block + index
    return (sm * subcores + number % subcores) * layout.warps_per_subcore + number // subcores


@inlined
def count_for(cores: Cores, warp: Warp) -> None:
    """Give what is counted from now on the weight of this warp's block."""
    set_weight(cores.counts, cores.blocks[warp.block].weight)


@inlined
def block_on(cores: Cores, warp: Warp, barrier: int) -> None:
    warp.waits_on, warp.blocked = barrier, True
    cores.blocks[warp.block].blocked += 1


@inlined
def release(cores: Cores, block: int, barrier: int, until: int) -> None:
    """Let the warps at a barrier, or at any if it is NONE, go on from the cause `until`."""
    for index in range(cores.layout.warps_per_block):
        slot = slot_of(cores, block, index)
        warp = cores.warps[slot]
        if warp.blocked if barrier == NONE else warp.waits_on == barrier:
            cores.blocks[block].blocked -= int64(warp.blocked)
            warp.blocked = False
            warp.earliest = max(warp.earliest, until)
            scheduler.wake(cores.schedulers, slot, warp.earliest)


@inlined
def postpone(cores: Cores, block: int, barrier: int, until: int) -> None:
    """Hold back the warps that a barrier has released but that have not yet gone on."""
    for index in range(cores.layout.warps_per_block):
        slot = slot_of(cores, block, index)
        warp = cores.warps[slot]
        if warp.waits_on == barrier and not warp.blocked:
            warp.earliest = max(warp.earliest, until)
            scheduler.wake(cores.schedulers, slot, warp.earliest)
