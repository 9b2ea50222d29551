"""The whole GPU: its units, idle and sized for one kernel.

Each unit's file has its state, its `Counters` and a function `build` that allocates them.
"""

from typing import NamedTuple

from warpmill.timing import (
    clock,
    dispatcher,
    fetch,
    ledger,
    load_store,
    scoreboard,
    staging,
    synchronise,
    warps,
)
from warpmill.timing.cache import Line
from warpmill.timing.decode import Program
from warpmill.timing.hardware import Setup
from warpmill.timing.occupancy import Occupancy
from warpmill.timing.tables import Floats, Table
from warpmill.traces.kernel import Kernel


class Chip(NamedTuple):
    dispatcher: dispatcher.Dispatcher
    streams: staging.Streams
    front_ends: fetch.FrontEnds
    scoreboard: scoreboard.Scoreboard
    sync: synchronise.Sync
    memory: load_store.Memory
    cores: warps.Cores
    clock: clock.Clock
    ledger: ledger.Ledger


def build(
    setup: Setup,
    kernel: Kernel,
    fit: Occupancy,
    program: Program,
    l2_lines: Table[Line] | None,
    warm: bool,
    weights: Floats,
    keeps_ledger: bool,
) -> Chip:
    layout = warps.lay_out(setup.parameters, kernel, fit.blocks_per_sm)
    sms, slots = layout.sms, warps.count_slots(setup.parameters, layout)
    memory = load_store.build(setup, kernel, sms, fit.l1_bytes, l2_lines, len(weights) > 0)
    l2 = memory.links.l2
    # Code is in L2 unless that is empty.
    first_fetch_cycles = 0 if warm or l2_lines is not None else l2.dram.timing.latency
    return Chip(
        dispatcher.build(setup, layout, weights, l2.timing),
        staging.build(setup, slots, program.packed),
        fetch.build(setup, sms, program.lines, first_fetch_cycles),
        scoreboard.build(setup, slots, program.operands, program.slots),
        synchronise.build(setup, layout, program, l2.timing),
        memory,
        cores := warps.build(setup, layout),
        clock.build(setup, cores.counts),
        ledger.build(cores.counts, len(program.ops), keeps_ledger),
    )
