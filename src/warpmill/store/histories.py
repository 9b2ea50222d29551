"""Working out the histories that the tracer did not capture, from the traces that there are."""

import tempfile
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from warpmill._core.files import naming
from warpmill.profiling import LaunchTable
from warpmill.profiling.table import predecessors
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
    from warpmill.traces.footprint import Past

    others = [i for i in predecessors(table, sorted(lacking)).tolist() if i not in records]
    known = {**fetch(others), **records}
    contexts = np.unique(np.stack([table.process, table.device]), axis=1, return_inverse=True)[1]
    for context in np.unique(contexts[table.rows_of(sorted(lacking))]):
        ids = table.ids[contexts == context]
        last, follows = ids[np.isin(ids, list(lacking))].max(), 0
        places = np.flatnonzero(np.isin(ids, list(known)) & (ids <= last)).tolist()
        folder = store.folder / "traces"
        with naming(folder), tempfile.NamedTemporaryFile(prefix=".", dir=folder) as log:
            past = Past(log)
            for place in places:
                launch = int(ids[place])
                if place > follows:
                    past.add(None)
                if launch in lacking:
                    digest = store.add_history(past.history())
                    result[launch] = {**records[launch], "history": digest}
                if launch < last:
                    with open_trace(store.record_path(known[launch])) as trace:
                        past.add(trace)
                follows = place + 1
    return result
