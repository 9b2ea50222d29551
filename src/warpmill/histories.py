"""Working out the histories that the tracer did not capture, from the traces that there are."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from warpmill.profiling import LaunchTable
from warpmill.profiling.predecessors import predecessors
from warpmill.store import HISTORY, Store, TraceRecord

# Gives the traces that it can of the launches that it is asked for.
Fetch = Callable[[Sequence[int]], Mapping[int, TraceRecord]]


def with_histories(
    records: Mapping[int, TraceRecord],
    table: LaunchTable,
    store: Store,
    fetch: Fetch = lambda ids: {},
) -> dict[int, TraceRecord]:
    """`table` is the whole profile."""
    lacking = {
        launch
        for launch, record in records.items()
        if not ("history" in record and store.has_trace(record["history"], HISTORY))
    }
    result = dict(records)
    if not lacking:
        return result
    from warpmill.traces import open_trace
    from warpmill.traces.footprint import footprint
    from warpmill.traces.touches import recall, unseen

    others = [i for i in predecessors(table, sorted(lacking)).tolist() if i not in records]
    known = {**fetch(others), **records}
    contexts = np.unique(np.stack([table.process, table.device]), axis=1, return_inverse=True)[1]
    for context in np.unique(contexts[table.rows_of(sorted(lacking))]):
        ids = table.ids[contexts == context]
        last, follows = ids[np.isin(ids, list(lacking))].max(), 0
        places = np.flatnonzero(np.isin(ids, list(known)) & (ids <= last)).tolist()
        with tempfile.NamedTemporaryFile(prefix=".", dir=store.folder / "traces") as log:
            for serial, place in enumerate(places):
                launch = int(ids[place])
                if place > follows:
                    log.write(unseen(2 * serial).tobytes())
                if launch in lacking:
                    log.flush()
                    digest = store.add_history(recall(Path(log.name), 2 * serial + 1))
                    result[launch] = {**records[launch], "history": digest}
                if launch < last:
                    with open_trace(store.record_path(known[launch])) as trace:
                        log.write(footprint(trace, 2 * serial + 1).tobytes())
                follows = place + 1
    return result
