"""The front end: taken branches, and an SM's caches of instructions and of constants."""

from typing import NamedTuple

import numpy as np

from warpmill._core.jit import inlined, int64
from warpmill.timing.hardware import Hardware, Setup
from warpmill.timing.ops import Op
from warpmill.timing.scoreboard import Stall, cause
from warpmill.timing.tables import NONE, Ints, Table, table
from warpmill.timing.warps import Warp

_INSTRUCTION_BYTES = 16
_SENT_WITH_LAUNCH = 2  # lines of code


class Fetched:
    """A line of code or of constants, in one SM or, after the last SM, in L2."""

    number: int  # counts the SM's fetches of code; 0 until it is first asked for
    ready_at: int


class FrontEnds(NamedTuple):
    gpu: Hardware
    lines_per_sm: int
    lines: Table[Fetched]
    code_fetches: Ints  # of each SM
    first_fetch_cycles: int  # added to the GPU's first fetch of each line of code


def build(setup: Setup, sms: int, lines: int, first_fetch_cycles: int) -> FrontEnds:
    # A GPU with no cost of a miss has its code in every SM.
    cycles = first_fetch_cycles if setup.parameters.instruction_miss_cycles else 0
    fetched = table(Fetched, (sms + 1) * lines)
    return FrontEnds(setup.gpu, lines, fetched, np.zeros(sms, np.int64), cycles)


@inlined
def instruction_ready(fronts: FrontEnds, warp: Warp, op: Op, now: int) -> int:
    """The cause that holds `op` back, if the warp's last instruction issued in cycle `now`."""
    gpu, sm, ready_at = fronts.gpu, int64(warp.sm), 0
    if not 0 <= op.pc - warp.pc <= _INSTRUCTION_BYTES:
        ready_at = now + gpu.branch_latency
    warp.pc = op.pc
    if op.code_line != warp.code_line:
        warp.code_line = op.code_line
        ready_at = max(ready_at, _fetch_code(fronts, sm, int64(op.code_line), now))
        if op.next_code_line != NONE:
            _fetch_code(fronts, sm, int64(op.next_code_line), now)
    if op.constant_line != NONE:
        line = fronts.lines[sm * fronts.lines_per_sm + op.constant_line]
        if not line.number:
            line.number, line.ready_at = 1, max(now, ready_at) + gpu.constant_miss_cycles
        ready_at = max(ready_at, line.ready_at)
    return cause(ready_at, Stall.FETCH)


@inlined
def _fetch_code(fronts: FrontEnds, sm: int, code_line: int, now: int) -> int:
    """When the line is in the SM's cache, which drops the one that it fetched first."""
    gpu, fetches = fronts.gpu, fronts.code_fetches
    line = fronts.lines[sm * fronts.lines_per_sm + code_line]
    fetched_since = (fetches[sm] - line.number) * gpu.instruction_fetch_bytes
    if not line.number or fetched_since > 1024 * gpu.instruction_cache_kb:
        fetches[sm] += 1
        in_l2 = fronts.lines[len(fetches) * fronts.lines_per_sm + code_line]
        if not in_l2.number and code_line >= _SENT_WITH_LAUNCH:
            in_l2.number, in_l2.ready_at = 1, now + fronts.first_fetch_cycles
        line.number = fetches[sm]
        line.ready_at = max(now, in_l2.ready_at) + gpu.instruction_miss_cycles
    return line.ready_at
