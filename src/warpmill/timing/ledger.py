"""The counters by static instruction and over time, for a user who asks to look inside a kernel.

An instruction is charged, as it issues, with the stall that it ends and the traffic that it causes.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from warpmill._core.jit import not_inlined
from warpmill.timing import dispatcher, staging
from warpmill.timing.counters import Counts
from warpmill.timing.tables import Ints, row
from warpmill.traces.kernel import Instruction

Rows = list[dict[str, Any]]

_MOST_INTERVALS = 256
_FIRST_INTERVAL = 64
# These are not counted as an instruction issues.
_UNCHARGED = {*staging.COUNTERS, *dispatcher.Counters.__annotations__}


class Interval:
    cycles: int  # doubles whenever the launch outlasts the table


class Ledger(NamedTuple):
    """The tables have a column for each counter, then one for the instructions issued."""

    is_kept: bool
    seen: Ints  # the counters after the last instruction
    by_instruction: Ints
    by_interval: Ints
    interval: Interval


def build(counts: Counts, instructions: int, is_kept: bool) -> Ledger:
    interval, columns = row(Interval), len(counts.recent) + 1 if is_kept else 0
    interval.cycles = _FIRST_INTERVAL
    tables = (np.zeros((rows, columns), np.int64) for rows in (instructions, _MOST_INTERVALS))
    return Ledger(is_kept, counts.recent.copy(), next(tables), next(tables), interval)


@not_inlined
def charge(ledger: Ledger, counts: Counts, instruction: int, now: int) -> None:
    times, last = ledger.by_interval, len(ledger.seen)
    while now >= ledger.interval.cycles * _MOST_INTERVALS:
        ledger.interval.cycles *= 2
        for place in range(1, _MOST_INTERVALS):
            for column in range(last + 1):
                times[place // 2, column] += times[place, column]
                times[place, column] = 0
    own, when = ledger.by_instruction[instruction], times[now // ledger.interval.cycles]
    for column in range(last):
        added = counts.unweighted[column] + counts.recent[column] - ledger.seen[column]
        ledger.seen[column] += added
        own[column] += added
        when[column] += added
    own[last] += 1
    when[last] += 1


def read(ledger: Ledger, code: Sequence[Instruction], totals: Mapping[str, int]) -> dict[str, Rows]:
    """`totals` are the launch's counters, in the order in which the units added them."""
    return {
        "instructions": _by_instruction(ledger, code, totals),
        "over_time": _over_time(ledger, totals),
    }


def _by_instruction(ledger: Ledger, code: Sequence[Instruction], totals: Mapping[str, int]) -> Rows:
    """In the order of the code. If the launch was cut, each column is scaled to its total."""
    columns = _columns(ledger.by_instruction, totals)
    # Most idle slots follow the last instruction, and so are no instruction's.
    del columns["stall_idle"]
    scaled = {name: np.rint(n * totals[name] / max(n.sum(), 1)) for name, n in columns.items()}
    rows = [
        {"function": each.function, "pc": each.pc, "line": each.line, "sass": each.sass, **counts}
        for each, counts in zip(code, _rows(scaled), strict=True)
    ]
    return sorted(rows, key=lambda each: (each["function"], each["pc"]))


def _over_time(ledger: Ledger, names: Iterable[str]) -> Rows:
    """Of the traced blocks."""
    cycles, used = int(ledger.interval.cycles), np.flatnonzero(ledger.by_interval[:, -1])[-1] + 1
    return [
        {"start_cycle": place * cycles, "cycles": cycles, **counts}
        for place, counts in enumerate(_rows(_columns(ledger.by_interval[:used], names)))
    ]


def _columns(table: Ints, names: Iterable[str]) -> dict[str, Ints]:
    counted = zip(names, table.T[:-1], strict=False)
    return {"issued": table[:, -1]} | {name: n for name, n in counted if name not in _UNCHARGED}


def _rows(columns: Mapping[str, Any]) -> Rows:
    misses = {
        f"{cache}_read_misses": columns[f"{cache}_read_sectors"] - columns[f"{cache}_read_hits"]
        for cache in ("l1", "l2")
    }
    table = np.column_stack([*columns.values(), *misses.values()]).astype(np.int64)
    return [dict(zip([*columns, *misses], each, strict=True)) for each in table.tolist()]
