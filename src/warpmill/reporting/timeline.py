"""timeline.json: the simulated run as trace events, which Perfetto opens."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from warpmill._core.files import replacing
from warpmill._core.kernel_names import short_names
from warpmill.profiling.collectives import calls_of, label_of
from warpmill.profiling.replay import KERNEL, WAIT, Times
from warpmill.profiling.steps import find_steps
from warpmill.profiling.table import MARKS, UNKNOWN, LaunchTable
from warpmill.reporting.elapsed import Replayed

# A browser cannot hold many more.
MOST_LAUNCHES = 500_000

_Place = tuple[int, int, int]  # a process, its device and a stream
_Event = dict[str, Any]
# What is open around a launch, outermost first: a category, a name and any shapes.
_Stack = Sequence[tuple[str, str, str]]


@dataclass(slots=True)
class _Slice:
    category: str
    name: str
    start: int  # in whole ns, so that rounding cannot upset the nesting
    end: int
    arguments: dict[str, Any] = field(default_factory=dict)


def write_timeline(
    path: Path, table: LaunchTable, durations: Times, replayed: Replayed | None
) -> None:
    """Without `replayed`, the launches follow each other with no gaps."""
    notes = [] if replayed else ["gaps and overlap are not known"]
    if len(table) > MOST_LAUNCHES:
        notes.append(f"the first {MOST_LAUNCHES:,} of {len(table):,} launches")
    ends = replayed.ends if replayed else np.cumsum(durations)
    starts = replayed.starts if replayed else np.r_[0, ends[:-1]]
    streams = defaultdict(list)
    copies = _copies(replayed, ends[:MOST_LAUNCHES].max()) if replayed else ()
    for place, work in (*_launches(table, starts, ends), *copies):
        streams[place].append(work)
    encode = json.JSONEncoder(separators=(",", ":")).encode
    with replacing(path) as draft, draft.open("w") as text:
        text.write('{"displayTimeUnit":"ns","traceEvents":[')
        for number, event in enumerate(_events(table, streams, notes)):
            text.write(f"{',' if number else ''}\n{encode(event)}")
        text.write("\n]}\n")


def _launches(table: LaunchTable, starts: Times, ends: Times) -> Iterator[tuple[_Place, _Slice]]:
    names = short_names(table.name.strings)
    columns = table.process, table.device, table.stream, table.ids, table.name.codes, starts, ends
    rows = zip(*(column[:MOST_LAUNCHES].tolist() for column in columns), strict=True)
    for process, device, stream, launch, name, start, end in rows:
        drawn = _Slice(KERNEL, names[name], round(start), round(end), {"launch": launch})
        yield (process, device, stream), drawn


def _copies(replayed: Replayed, until: float) -> Iterator[tuple[_Place, _Slice]]:
    """With NCCL's kernels, which copy between GPUs."""
    rows, starts, ends = replayed.dependences, replayed.all_starts, replayed.all_ends
    is_copy = ~(rows.of_kind(KERNEL) | rows.of_kind(WAIT))
    drawn = np.flatnonzero(is_copy & (starts >= 0) & (ends <= until))
    names = {row: ("copy", rows.kind[row]) for row in drawn.tolist()}
    for number, calls in islice(calls_of(replayed.collectives), MOST_LAUNCHES):
        names[replayed.collective_rows[number]] = "communication", label_of(calls)
    for row in names:
        place = int(rows.process[row]), int(rows.device[row]), int(rows.stream[row])
        yield place, _Slice(*names[row], round(starts[row]), round(ends[row]))


def _events(
    table: LaunchTable, streams: dict[_Place, list[_Slice]], notes: list[str]
) -> Iterator[_Event]:
    """A device is drawn as a process, and a track as a thread."""
    stacks = {"ranges": _user_ranges(table), "steps and operators": _structure(table)}
    devices = sorted({place[:2] for place in streams})
    tracks = count(len(devices) + 1)  # one with a device's number would be its "main thread"
    for pid, (process, device) in enumerate(devices, 1):
        title = _numbered("GPU", device) + f" of process {process}" * (devices[-1][0] > 0)
        yield _metadata("process_name", pid, name="; ".join([title, *notes]))
    for place, work in sorted(streams.items()):
        pid, title = devices.index(place[:2]) + 1, _numbered("stream", place[2])
        work.sort(key=lambda each: each.start)
        launches = [each for each in work if each.category == KERNEL]
        rows = table.rows_of([each.arguments["launch"] for each in launches]).tolist()
        above = [
            (f"{title}: {name}", _spans(launches, map(of, rows))) for name, of in stacks.items()
        ]
        for name, slices in (*above, *((f"{title}: work", lane) for lane in _lanes(work))):
            if slices:
                yield from _track(pid, next(tracks), name, slices)


def _track(pid: int, tid: int, name: str, slices: list[_Slice]) -> Iterator[_Event]:
    yield _metadata("thread_name", pid, tid, name=name)
    yield _metadata("thread_sort_index", pid, tid, sort_index=tid)
    for each in slices:
        times = {"ts": each.start / 1000, "dur": (each.end - each.start) / 1000}
        event = {
            "ph": "X",
            "cat": each.category,
            "name": each.name,
            "pid": pid,
            "tid": tid,
            **times,
        }
        yield event | {"args": each.arguments} if each.arguments else event


def _metadata(kind: str, pid: int, tid: int = 0, /, **arguments: object) -> _Event:
    return {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": arguments}


def _numbered(noun: str, number: int) -> str:
    return noun if number == UNKNOWN else f"{noun} {number}"


def _lanes(work: list[_Slice]) -> list[list[_Slice]]:
    """A kernel may start before the last in its stream has ended, and then needs another track."""
    lanes: list[list[_Slice]] = []
    for each in work:
        if free := [lane for lane in lanes if lane[-1].end <= each.start]:
            free[0].append(each)
        else:
            lanes.append([each])
    return lanes


def _spans(launches: list[_Slice], stacks: Iterable[_Stack]) -> list[_Slice]:
    """A slice over each run of launches whose stacks start alike."""
    spans: list[_Slice] = []
    opened: list[_Slice] = []
    last: _Stack = ()
    reached = 0
    for launch, stack in zip(launches, stacks, strict=True):
        start, reached = max(launch.start, reached), max(launch.end, reached)
        kept = next((n for n, (a, b) in enumerate(zip(stack, last, strict=False)) if a != b), None)
        del opened[len(stack) if kept is None else kept :]
        for category, name, shapes in stack[len(opened) :]:
            opened.append(_Slice(category, name, start, 0, {"shapes": shapes} if shapes else {}))
            spans.append(opened[-1])
        for span in opened:
            span.end = reached
        last = stack
    return spans


def _user_ranges(table: LaunchTable) -> Callable[[int], _Stack]:
    ranges = table.nvtx_ranges
    return lambda row: [("range", x, "") for x in ranges[row].split("\n") if x] if ranges else ()


def _structure(table: LaunchTable) -> Callable[[int], _Stack]:
    columns = [find_steps(table), *(getattr(table, mark) for mark in MARKS)]

    @cache
    def within_step(operator: str, shapes: str, module: str, phase: str) -> _Stack:
        # A number stays with its list: layers.3
        modules = [("module", name, "") for name in re.split(r"\.(?!\d)", module)]
        return [("phase", phase, ""), *modules, ("operator", operator, shapes)]

    def stack(row: int) -> _Stack:
        step, *marks = (column[row] if column else "" for column in columns)
        return [level for level in [("step", step, ""), *within_step(*marks)] if level[1]]

    return stack
