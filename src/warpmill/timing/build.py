"""Allocating an idle GPU, sized for one kernel."""

from math import ceil, prod

import numpy as np

from warpmill.timing import state
from warpmill.timing.banks import PATTERNS
from warpmill.timing.clock import set_clock
from warpmill.timing.decode import Program
from warpmill.timing.hardware import LINE_BYTES, SECTOR_BYTES, Hardware
from warpmill.timing.interconnect import COALESCER_LINES
from warpmill.timing.l1 import STORE_BUFFER_LINES
from warpmill.timing.occupancy import Occupancy
from warpmill.timing.state import ASLEEP, NEVER, NONE, Cores, Layout, Line, Memory, Sim
from warpmill.timing.tables import Floats, Ints, Table, draft, pack, row, table
from warpmill.traces.kernel import WARP_SIZE, Kernel
from warpmill.traces.tensor_maps import COPY_WORDS, MOST_ROWS

# By how much of a round an SM's turn may come early. Fitted to the SMs that blocks report.
_DISORDER = 0.3


def empty_l2(gpu: Hardware) -> Table[Line]:
    return table(Line, gpu.l2_partitions * _l2_sets(gpu) * gpu.l2_ways)


def _l2_sets(gpu: Hardware) -> int:
    return max(gpu.l2_kb * 1024 // LINE_BYTES // gpu.l2_ways // gpu.l2_partitions, 1)


def build(
    gpu: Hardware,
    kernel: Kernel,
    fit: Occupancy,
    program: Program,
    l2: Table[Line],
    weights: Floats,
) -> Sim:
    layout = _lay_out(gpu, kernel, fit)
    layout.fetched_per_sm = program.fetchables
    cores = _build_cores(gpu, layout, weights)
    cores.progress.lines_to_turn_over = len(l2) if len(weights) else 0
    warps = len(cores.warps)
    mbarriers = len(cores.blocks) * state.MBARRIERS if program.has_bulk_or_mbarriers else 0
    return Sim(
        cores,
        _build_memory(cores, l2, program.tensor_copies),
        np.array(program.packed),
        program.operands,
        words=np.zeros((warps, 0), np.int64),
        scoreboard=np.zeros((warps, program.slots), np.int64),
        fetched=table(state.Fetched, (layout.sms + 1) * program.fetchables),
        groups=table(state.Groups, 2 * warps),
        mbarriers=table(state.Mbarrier, mbarriers),
    )


def build_idle_memory(gpu: Hardware) -> Memory:
    """The memory system with no kernel."""
    layout = _lay_out(gpu, Kernel("", (1, 1, 1), (WARP_SIZE, 1, 1), 0, 0, 0), Occupancy(1, 0))
    cores = _build_cores(gpu, layout, np.zeros(0))
    return _build_memory(cores, empty_l2(gpu), np.zeros((0, COPY_WORDS), np.int64))


def _lay_out(gpu: Hardware, kernel: Kernel, fit: Occupancy) -> Layout:
    blocks = kernel.traced_blocks
    blocks_per_sm = min(fit.blocks_per_sm, ceil(blocks / gpu.sms))
    layout = draft(
        Layout,
        blocks=blocks,
        sms=min(gpu.sms, blocks),
        blocks_per_sm=blocks_per_sm,
        blocks_per_cluster=min(prod(kernel.cluster), gpu.sms),
        warps_per_block=kernel.warps_per_block,
        warps_per_subcore=ceil(blocks_per_sm * kernel.warps_per_block / gpu.subcores_per_sm),
        shared_base=_signed(kernel.shared_base),
        local_base=_signed(kernel.local_base),
        l1_sets=max(fit.l1_bytes // LINE_BYTES // gpu.l1_ways, 1),
        l2_sets=_l2_sets(gpu),
        l2_slices=max(gpu.l2_slices // gpu.l2_partitions, 1),
        l2_dirty_ways=round(gpu.l2_ways * gpu.l2_dirty_share),
        link_sector_cycles=SECTOR_BYTES / gpu.interconnect_bytes_per_cycle,
        store_sector_cycles=SECTOR_BYTES
        / min(gpu.interconnect_bytes_per_cycle, gpu.store_bytes_per_cycle),
    )
    set_clock(gpu, layout, gpu.clock_mhz)
    return layout


def _signed(address: int) -> int:
    return (address + (1 << 63)) % (1 << 64) - (1 << 63)


def _build_cores(gpu: Hardware, layout: Layout, weights: Floats) -> Cores:
    subcores, places = layout.sms * gpu.subcores_per_sm, layout.sms * layout.blocks_per_sm
    warps = subcores * layout.warps_per_subcore
    counters = table(state.Counters, 1)
    counts = np.asarray(counters).view(np.int64)
    cores = Cores(
        pack(Hardware, [gpu])[0],
        pack(Layout, [layout])[0],
        row(state.Progress),
        counters[0],
        table(state.Sm, layout.sms),
        table(state.Block, places),
        vacant=_first_wave(gpu, layout),
        dispatcher=np.zeros(1),
        subcores=table(state.SubCore, subcores),
        next_at=np.full(subcores, NEVER, np.int64),
        warps=table(state.Warp, warps),
        candidates=table(state.Candidate, warps),
        stays=table(state.Stay, len(weights)),
        counts=counts,
        totals=np.zeros(len(counts)),
    )
    np.asarray(cores.stays)["weight"] = weights
    np.asarray(cores.blocks)["weight"] = cores.progress.weight = 1
    cores.progress.filled, cores.progress.hungry = layout.warps_per_block, NONE
    # SMs come in pairs, which are dealt to the groups and the partitions in turn.
    pairs = np.arange(layout.sms) // 2
    np.asarray(cores.sms)["coalescer"] = pairs % max(gpu.l2_coalescers, 1)
    np.asarray(cores.sms)["partition"] = pairs % gpu.l2_partitions
    np.asarray(cores.subcores)["last"] = np.arange(subcores) * layout.warps_per_subcore
    np.asarray(cores.candidates)["wake"] = ASLEEP
    np.asarray(cores.candidates)["elders"] = np.arange(warps) % layout.warps_per_subcore
    return cores


def _first_wave(gpu: Hardware, layout: Layout) -> Ints:
    """The places in the order in which they are first filled: round by round, but not strictly.

    A card's groups of SMs differ in size and take turns, so where only some blocks have much work,
    some SMs get more of those than others.
    """
    places = np.arange(layout.sms * layout.blocks_per_sm).reshape(layout.sms, -1).T.flatten()
    turns = np.arange(min(len(places), layout.blocks) if layout.blocks_per_sm > 1 else 0)
    early = np.random.default_rng(0).uniform(0, _DISORDER * layout.sms, len(turns))[turns // 2]
    # Pairs stay together, and each turn keeps its partition, which a history relies on.
    lanes = turns % layout.sms % (2 * gpu.l2_partitions)
    places[np.argsort(lanes, kind="stable")] = places[np.lexsort((turns - early, lanes))]
    return places


def _build_memory(cores: Cores, l2: Table[Line], tensor_copies: Ints) -> Memory:
    gpu, layout = cores.gpu, cores.layout
    return Memory(
        gpu,
        layout,
        cores.progress,
        cores.counters,
        row(state.Request),
        cores.sms,
        patterns=table(state.Pattern, PATTERNS),
        sm_ports=np.zeros(layout.sms * state.SM_PORTS),
        l1=table(Line, layout.sms * layout.l1_sets * gpu.l1_ways),
        store_buffers=table(Line, layout.sms * STORE_BUFFER_LINES),
        coalescers=table(Line, max(gpu.l2_coalescers, 1) * COALESCER_LINES),
        l2=l2,
        slices=np.zeros(gpu.l2_partitions * layout.l2_slices),
        channels=np.zeros(gpu.dram_channels),
        tensor_copies=tensor_copies,
        row_starts=np.empty(MOST_ROWS, np.int64),
    )
