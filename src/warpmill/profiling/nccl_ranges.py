"""The sizes of NCCL's kernels, from the NVTX ranges that NCCL puts around its own calls.

An export has the ranges' payloads only with `--include-json`.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.collectives import RECEIVE, SEND, Call, by_name, kind_in, label_of
from warpmill.profiling.regions import ID_BITS
from warpmill.profiling.sqlite_tables import Tables
from warpmill.profiling.table import UNKNOWN, Integers, Labels

# A table that nsys does not write: a correlation id, and its kernel's calls as text.
STATED = "WARPMILL_COLLECTIVES"

_GROUP, _SIZE = "NCCL communicator ID", "Message size [bytes]"
# For these, the payload has one rank's share.
_BY_SHARE = ("all_gather", "reduce_scatter", "all_to_all", "gather", "scatter")


def read_collectives(
    export: Tables, names: Labels, correlations: NDArray[Any], times: Integers, threads: Integers
) -> dict[str, Labels]:
    """The launch table's column, if any launch is NCCL's. The rest is of each launch's call."""
    if not (named := by_name(names)):
        return {}
    rows = np.flatnonzero(np.array([*map(bool, named.strings)])[named.codes])
    # Each replay of a graph's node has the call that was captured.
    origins = list(zip(threads[rows].tolist(), times[rows].tolist(), strict=True))
    served = dict(_served(_calls(export), set(origins)))
    stated = dict(export.rows(STATED, "correlationId", "calls"))
    known = {"": 0}
    codes = np.zeros(len(times), np.int32)
    for row, origin in zip(rows.tolist(), origins, strict=True):
        label = stated.get(correlations[row]) or served.get(origin) or named[row]
        codes[row] = known.setdefault(label, len(known))
    return {"collective": Labels(tuple(known), codes)}


def _calls(export: Tables) -> Iterator[tuple[tuple[int, int], Call]]:
    """With their thread and time. Only the range that made a communicator tells its ranks."""
    if "jsonText" not in export.columns_of("NVTX_EVENTS"):
        return
    ranges = export.ranges(f"instr(jsonText, '{_GROUP}')", "label", "jsonText")
    payloads = [(t, thread, name, json.loads(text)) for t, _, thread, _, name, text in ranges]
    groups: dict[int, tuple[int, int]] = {}
    own_ranks = defaultdict(set)
    for _, thread, _, payload in payloads:
        if ranks := payload.get("No. of ranks") or payload.get("No. of devices"):
            groups.setdefault(payload[_GROUP], (ranks, len(groups)))
            own_ranks[thread >> ID_BITS, payload[_GROUP]].add(payload.get("Rank", UNKNOWN))
    for time, thread, name, payload in payloads:
        if _SIZE not in payload or payload[_GROUP] not in groups:
            continue
        kind, (ranks, group) = kind_in(name), groups[payload[_GROUP]]
        call = Call(kind, payload[_SIZE] * (ranks if kind in _BY_SHARE else 1), ranks, group)
        if call.is_pairwise:
            own = own_ranks[thread >> ID_BITS, payload[_GROUP]]
            rank = min(own) if len(own) == 1 else UNKNOWN
            yield (thread, time), call._replace(rank=rank, peer=payload["Peer rank"])
        elif ranks > 1:  # Otherwise NCCL just copies.
            yield (thread, time), call


def _served(
    calls: Iterator[tuple[tuple[int, int], Call]], launches: set[tuple[int, int]]
) -> Iterator[tuple[tuple[int, int], str]]:
    """A group of calls is launched at its end: one kernel for each device or communicator."""
    events = sorted([*calls, *((origin, None) for origin in launches)], key=itemgetter(0))
    for _, of_thread in groupby(events, lambda event: event[0][0]):
        waiting: list[Call] = []
        for are_launches, stretch in groupby(of_thread, lambda event: event[1] is None):
            origins, made = zip(*stretch, strict=True)
            share, left = divmod(len(waiting), len(origins))
            if not are_launches:
                waiting = list(made)
            elif share and not left:
                for place, origin in enumerate(origins):
                    yield origin, label_of(_joined(waiting[place * share : (place + 1) * share]))


def _joined(calls: list[Call]) -> list[Call]:
    """An all-to-all is mostly written as a send to every rank, and a receive from each."""
    _, _, ranks, group, *_ = calls[0]
    ways = [[call for call in calls if call.kind == kind] for kind in (SEND, RECEIVE)]
    if len(calls) == 2 * ranks and all(len({call.peer for call in way}) == ranks for way in ways):
        size = max(sum(call.size for call in way) for way in ways)
        return [Call("all_to_all", size, ranks, group)]
    return calls
