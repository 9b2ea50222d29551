"""The front end: taken branches, and an SM's caches of instructions and of constants."""

from warpmill._core.jit import inlined
from warpmill.timing.ops import Op
from warpmill.timing.scoreboard import cause
from warpmill.timing.state import NONE, Fetched, Sim, Stall, Warp
from warpmill.timing.tables import wide

_INSTRUCTION_BYTES = 16
_SENT_WITH_LAUNCH = 2  # stretches of code


@inlined
def instruction_ready(sim: Sim, warp: Warp, op: Op, now: int) -> int:
    """The cause that holds `op` back, if the warp's last instruction issued in cycle `now`."""
    gpu, ready_at = sim.cores.gpu, 0
    if not 0 <= op.pc - warp.pc <= _INSTRUCTION_BYTES:
        ready_at = now + gpu.branch_latency
    warp.pc = op.pc
    if op.stretch != warp.stretch:
        warp.stretch = op.stretch
        ready_at = max(ready_at, _fetch_code(sim, warp, wide(op.stretch), now))
        if op.next_stretch != NONE:
            _fetch_code(sim, warp, wide(op.next_stretch), now)
    if op.constant != NONE:
        line = _entry(sim, wide(warp.sm), wide(op.constant))
        if not line.number:
            line.number, line.ready_at = 1, max(now, ready_at) + gpu.constant_miss_cycles
        ready_at = max(ready_at, line.ready_at)
    return cause(ready_at, Stall.FETCH)


@inlined
def _entry(sim: Sim, sm: int, place: int) -> Fetched:
    return sim.fetched[sm * sim.cores.layout.fetched_per_sm + place]


@inlined
def _fetch_code(sim: Sim, warp: Warp, stretch: int, now: int) -> int:
    """When the stretch is in the SM's cache, which drops the one that it fetched first."""
    gpu, sm, entry = sim.cores.gpu, sim.cores.sms[warp.sm], _entry(sim, wide(warp.sm), stretch)
    fetched_since = (sm.code_fetches - entry.number) * gpu.instruction_fetch_bytes
    if not entry.number or fetched_since > 1024 * gpu.instruction_cache_kb:
        sm.code_fetches += 1
        in_l2 = _entry(sim, sim.cores.layout.sms, stretch)
        if not in_l2.number and stretch >= _SENT_WITH_LAUNCH:
            in_l2.number, in_l2.ready_at = 1, now + sim.cores.layout.code_latency
        entry.number = sm.code_fetches
        entry.ready_at = max(now, in_l2.ready_at) + gpu.instruction_miss_cycles
    return entry.ready_at
