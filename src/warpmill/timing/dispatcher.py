"""The block scheduler: blocks start in order, each in the place that has been free longest.

The blocks of a cluster start together, once there is a place for each. A module may choose the SM.
"""

from typing import NamedTuple

import numpy as np

from warpmill import modules
from warpmill._core.jit import array_at, inlined, int64, not_inlined
from warpmill.timing import hooks, l2
from warpmill.timing.hardware import Setup
from warpmill.timing.hooks import Socket
from warpmill.timing.servers import serve
from warpmill.timing.tables import NONE, Floats, Ints, Table, dtype_of, row, table
from warpmill.timing.warps import Block, Cores, Layout, Warp, count_for

# By how much of a round an SM's turn may come early. Fitted to the SMs that blocks report.
_DISORDER = 0.3
_SHOWN_SM = dtype_of(modules.Sm)


class Counters:
    warp_cycles: int


class Progress:
    blocks: int  # to be simulated
    blocks_started: int
    blocks_ended: int
    cluster_starts_at: int
    is_held: bool  # by the module, though there is room
    ended_at: int


class Sm:
    blocks_started: int
    started_at: int
    ended_at: int


class Residency:
    """A traced block of a cut launch, and its time in its place."""

    weight: float  # how many blocks it stands for
    since: int  # the end of the block before
    until: int
    issued: int
    issued_when_full: int  # by the time that the last block started


class Dispatcher(NamedTuple):
    counters: Counters
    progress: Progress
    l2_timing: l2.Timing  # it runs on L2's clock
    port: Floats  # one server
    free_places: Ints  # a ring, in the order in which they fell free
    sms: Table[Sm]
    residencies: Table[Residency]  # none unless the launch is cut
    module: Socket


def build(setup: Setup, layout: Layout, weights: Floats, l2_timing: l2.Timing) -> Dispatcher:
    residencies = table(Residency, len(weights))
    np.asarray(residencies)["weight"] = weights
    progress = row(Progress)
    progress.blocks = layout.blocks
    return Dispatcher(
        setup.counters.add(Counters),
        progress,
        l2_timing,
        np.zeros(1),
        _first_wave(layout, setup.parameters.l2_partitions),
        table(Sm, layout.sms),
        residencies,
        setup.plug_in("block_scheduler", 1, layout.sms),
    )


def _first_wave(layout: Layout, partitions: int) -> Ints:
    """The places in the order in which they are first filled: round by round, but not strictly.

    A card's groups of SMs differ in size and take turns, so where only some blocks have much work,
    some SMs get more of those than others.
    """
    places = np.arange(layout.sms * layout.blocks_per_sm).reshape(layout.sms, -1).T.flatten()
    turns = np.arange(min(len(places), layout.blocks) if layout.blocks_per_sm > 1 else 0)
    early = np.random.default_rng(0).uniform(0, _DISORDER * layout.sms, len(turns))[turns // 2]
    # Pairs stay together, and each turn keeps its partition, which a history relies on.
    lanes = turns % layout.sms % (2 * partitions)
    places[np.argsort(lanes, kind="stable")] = places[np.lexsort((turns - early, lanes))]
    return places


@inlined
def start_block(dispatcher: Dispatcher, cores: Cores) -> int:
    """Give the place of the next block; NONE if none is left, or there is no room."""
    progress, layout = dispatcher.progress, cores.layout
    left = progress.blocks - progress.blocks_started
    if not left:
        return NONE
    if progress.blocks_started % layout.blocks_per_cluster == 0 and not _find_places(
        dispatcher, cores, min(layout.blocks_per_cluster, left)
    ):
        return NONE
    place = int64(dispatcher.free_places[progress.blocks_started % len(dispatcher.free_places)])
    block, sm = cores.blocks[place], dispatcher.sms[place // layout.blocks_per_sm]
    block.number, block.started_at = progress.blocks_started, progress.cluster_starts_at
    if len(dispatcher.residencies):
        _begin_residency(dispatcher.residencies, cores, block)
    block.live = layout.warps_per_block
    if not sm.blocks_started:
        sm.started_at = block.started_at
    sm.blocks_started += 1
    progress.blocks_started += 1
    return place


@inlined
def _find_places(dispatcher: Dispatcher, cores: Cores, count: int) -> bool:
    progress, places = dispatcher.progress, dispatcher.free_places
    if progress.blocks_started - progress.blocks_ended + count > len(places):
        return False
    if dispatcher.module.pick:
        progress.is_held = not _choose_places(dispatcher, cores, count)
        if progress.is_held:
            return False
    free_at = 0
    for number in range(progress.blocks_started, progress.blocks_started + count):
        free_at = max(free_at, cores.blocks[places[number % len(places)]].ended_at)
    cycles = count / cores.gpu.blocks_per_cycle * dispatcher.l2_timing.cycle
    sent_at = serve(dispatcher.port, int64(0), cores.time.quantum, free_at, cycles)
    progress.cluster_starts_at = sent_at + cores.gpu.block_launch_cycles
    return True


@not_inlined
def _choose_places(dispatcher: Dispatcher, cores: Cores, count: int) -> bool:
    """Bring the module's choices to the front of the free places. Give False if it waits."""
    module, places, layout = dispatcher.module, dispatcher.free_places, cores.layout
    progress, size = dispatcher.progress, len(places)
    hooks.select(module, int64(0), int64(0), layout.sms)
    for number in range(progress.blocks_started, progress.blocks_started + count):
        for sm in range(layout.sms):
            shown = _shown(module, sm)
            shown.blocks, shown.has_room = layout.blocks_per_sm, False
        end = progress.blocks_ended + size
        for free in range(number, end):
            shown = _shown(module, places[free % size] // layout.blocks_per_sm)
            shown.blocks, shown.has_room = shown.blocks - 1, True
        module.index = number
        if progress.blocks_started > progress.blocks_ended:
            module.held_since = NONE  # waiting for a block to end is no starvation
        sm, free = hooks.pick(module, cores.time.quantum), number
        if sm == NONE:
            return False
        while free < end and places[free % size] // layout.blocks_per_sm != sm:
            free += 1
        hooks.require(module, module.pick, free < end)
        chosen = places[free % size]
        for later in range(free, number, -1):
            places[later % size] = places[(later - 1) % size]
        places[number % size] = chosen
    return True


@inlined
def _shown(module: Socket, sm: int) -> modules.Sm:
    shown: modules.Sm = array_at(hooks.row_address(module, sm), 1, _SHOWN_SM)[0]
    return shown


@inlined
def _begin_residency(residencies: Table[Residency], cores: Cores, block: Block) -> None:
    own = residencies[block.number]
    own.since, block.weight = block.ended_at, own.weight
    if block.number == len(residencies) - 1:
        for number in range(len(residencies)):
            residencies[number].issued_when_full = residencies[number].issued
        for slot in range(len(cores.warps)):
            warp = cores.warps[slot]
            residencies[cores.blocks[warp.block].number].issued_when_full += warp.issued


@inlined
def end_warp(dispatcher: Dispatcher, cores: Cores, warp: Warp, now: int) -> None:
    """A warp holds its place until L2 has taken its stores. A block's last frees the block's."""
    progress, block = dispatcher.progress, cores.blocks[warp.block]
    ended_at = max(now + 1, warp.drained_at)
    count_for(cores, warp)
    dispatcher.counters.warp_cycles += ended_at - block.started_at
    block.ended_at = max(block.ended_at, ended_at)
    if len(dispatcher.residencies):
        own = dispatcher.residencies[block.number]
        own.issued, own.until, warp.issued = own.issued + warp.issued, block.ended_at, 0
    block.live -= 1
    if not block.live:
        sm = dispatcher.sms[warp.sm]
        sm.ended_at = max(sm.ended_at, block.ended_at)
        progress.ended_at = max(progress.ended_at, block.ended_at)
        dispatcher.free_places[progress.blocks_ended % len(dispatcher.free_places)] = warp.block
        progress.blocks_ended += 1
