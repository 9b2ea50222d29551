"""GPU work that an export shows to be missing from its launch table: how much, and the cure."""

from collections import defaultdict
from itertools import accumulate

import numpy as np

from warpmill.profiling.regions import ID_BITS, ID_MASK
from warpmill.profiling.sqlite_tables import CALLS, GRAPHS, KERNELS, Tables

LAUNCH_CALLS = """
    SELECT id FROM StringIds WHERE value NOT GLOB '*HostFunc*' AND (
        value GLOB 'cudaLaunch*' OR value GLOB 'cuLaunch*' OR value GLOB 'cu*GraphLaunch*')"""
# A graph may hold nothing but copies.
_WORK = (KERNELS, GRAPHS, "CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_MEMSET")


def database_gaps(tables: Tables, orphans: int, orphan_ns: int, table_ns: int) -> list[str]:
    """`orphans` are the kernels without a launch call."""
    graphs = tables.rows(GRAPHS, "start", "end")
    graph_ns = sum(end - start for start, end in graphs)
    whole_ns = table_ns + orphan_ns + graph_ns
    gaps = []
    if graphs:
        gaps.append(
            f"{len(graphs):,} launches of CUDA graphs that were not traced by node, "
            f"{_share(graph_ns, whole_ns)}; profile with --cuda-graph-trace=node"
        )
    if orphans:
        gaps.append(without_calls(orphans, orphan_ns, whole_ns))
    if lost := calls_without_work(tables):
        gaps.append(
            f"{lost:,} launch calls without a kernel, of unknown time; profile the whole run, and "
            "let the program synchronise before it ends"
        )
    return gaps


def without_calls(kernels: int, their_ns: int, whole_ns: int) -> str:
    return (
        f"{kernels:,} kernels without a launch call, {_share(their_ns, whole_ns)}; profile the "
        "whole run, and choose a part of it with a region"
    )


def _share(part_ns: int, whole_ns: int) -> str:
    return f"with {part_ns / 1e6:,.3f} ms or {part_ns / max(whole_ns, 1):.1%} of the GPU time"


def calls_without_work(tables: Tables) -> int:
    """Launch calls that succeeded outside a stream capture, and of which nothing was recorded."""
    if not tables.columns_of(CALLS):
        return 0
    key = f"(ifnull({{}}, 0) >> {ID_BITS} & {ID_MASK}) << 32 | ifnull(correlationId, 0)"
    own_key = key.format("globalTid")
    unanswered = "".join(
        f" AND {own_key} NOT IN (SELECT {key.format('globalPid')} FROM {table})"
        for table in _WORK
        if {"globalPid", "correlationId"} <= tables.columns_of(table)
    )
    # A runtime call and the driver call within it have one correlation id.
    query = f"""
        SELECT ({own_key}) >> 32, min(start) FROM {CALLS}
        WHERE nameId IN ({LAUNCH_CALLS}) AND {tables.status()} = 0 {unanswered}
        GROUP BY {own_key}"""
    times = defaultdict(list)
    for process, start in tables.query(query):
        times[process].append(start)
    return sum(_outside_captures(tables, process, starts) for process, starts in times.items())


def _outside_captures(tables: Tables, process: int, times: list[int]) -> int:
    """The export does not give a call's stream, and any thread may add to a capture."""
    query = f"""
        WITH edge(id, step) AS (
            SELECT id, 2 * (value GLOB '*Begin*') - 1 FROM StringIds
            WHERE value GLOB 'cu*StreamBeginCapture*' OR value GLOB 'cu*StreamEndCapture*')
        SELECT min(start), step FROM {CALLS} JOIN edge ON id = nameId
        WHERE globalTid >> {ID_BITS} & {ID_MASK} = ? AND (step < 0 OR {tables.status()} = 0)
        GROUP BY correlationId, step ORDER BY 1"""
    edges = tables.query(query, [process]).fetchall()
    depths = np.array([0, *accumulate(step for _, step in edges)])
    # The least depth is below 0 where the profile starts within a capture.
    outside = depths == depths.min()
    return int(outside[np.searchsorted([start for start, _ in edges], times)].sum())
