"""Turning the spooled records into traces in the store."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.log import progress
from warpmill.profiling import read_profile
from warpmill.store import Store, TraceRecord
from warpmill.store.histories import with_histories
from warpmill.traces.touches import recall
from warpmill.tracing.postprocess import postprocess
from warpmill.tracing.spool import Spool


def postprocess_traces(record: Path, launches: Path, traces: Path, threads: int) -> None:
    captured, store = read_json(record), Store()
    key = captured["capture"]
    spool = Spool(store.spool_folder(key))
    sizes = {launch: spool.size(launch) for launch in captured["launches"]}
    total = max(sum(sizes.values()), 1)

    def stored(launch: int) -> TraceRecord:
        trace = store.captured(key, launch)
        if trace is None:
            try:
                if launch not in spool:
                    raise WarpmillError("its records are gone from the store")
                # A launch that is most of the work gets most of the threads.
                share = max(round(threads * sizes[launch] / total), 1)
                trace = store.add_trace(partial(postprocess, spool, launch, threads=share))
                if touches := spool.touches(launch):
                    trace["history"] = store.add_history(recall(*touches))
            except WarpmillError as error:
                # Then the next run traces this launch again, and no other.
                spool.remove(launch)
                record.unlink(missing_ok=True)
                raise WarpmillError(f"launch {launch}: {error}; run again to retrace it") from error
            store.add_captured(key, launch, trace)
        spool.remove(launch)
        done()
        return trace

    # The compiled passes and zstd run without the interpreter's lock.
    with (
        progress(f"post-processing {record.parent.name}", len(captured["launches"])) as done,
        ThreadPoolExecutor(threads) as pool,
    ):
        largest_first = sorted(sizes, key=sizes.__getitem__, reverse=True)
        finished = dict(zip(largest_first, pool.map(stored, largest_first), strict=True))
    spool.remove_unused_touches()
    records = with_histories({i: finished[i] for i in sizes}, read_profile(launches), store)
    write_json(traces, {**captured, "launches": records})
