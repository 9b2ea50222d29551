"""timeline.json: the simulated run as trace events, which Perfetto opens.

A long run has a million of them, so they are kept in columns, and each label is encoded once.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill._core.files import replacing
from warpmill._core.kernel_names import short_names
from warpmill.profiling.collectives import calls_of, label_of
from warpmill.profiling.replay import KERNEL, WAIT, Times
from warpmill.profiling.table import MARKS, UNKNOWN, Integers, Labels, LaunchTable
from warpmill.reporting.elapsed import Replayed
from warpmill.sampling.grouping import groups, paired

# A browser cannot hold many more.
MOST_LAUNCHES = 500_000

_Texts = NDArray[np.object_]
# What is open around a launch, outermost first: a category, a name and any shapes.
_Stack = Sequence[tuple[str, ...]]
_encode = json.JSONEncoder(separators=(",", ":")).encode


class _Slices(NamedTuple):
    labels: _Texts
    starts: Integers  # in whole ns, so that rounding cannot upset the nesting
    ends: Integers

    def select(self, rows: Integers | list[int]) -> "_Slices":
        return _Slices(self.labels[rows], self.starts[rows], self.ends[rows])


def write_timeline(
    path: Path, table: LaunchTable, steps: Labels, durations: Times, replayed: Replayed | None
) -> None:
    """Without `replayed`, the launches follow each other with no gaps."""
    notes = [] if replayed else ["gaps and overlap are not known"]
    if len(table) > MOST_LAUNCHES:
        notes.append(f"the first {MOST_LAUNCHES:,} of {len(table):,} launches")
    ends = replayed.ends if replayed else np.cumsum(durations)
    starts = replayed.starts if replayed else np.r_[0, ends[:-1]]
    shown = np.arange(min(len(table), MOST_LAUNCHES))
    table = table.select(shown)
    parts = [(table.process, table.device, table.stream, _names(table), starts[shown], ends[shown])]
    parts += [_copies(replayed, ends[shown].max())] if replayed else []
    *places, labels, starts, ends = map(np.concatenate, zip(*parts, strict=True))
    work = _Slices(labels, np.rint(starts).astype(np.int64), np.rint(ends).astype(np.int64))
    in_steps = _stacked([("step", step)] for step in steps.strings)[steps.codes[shown]]
    stacks = {"ranges": _user_ranges(table), "steps and operators": np.c_[in_steps, _marks(table)]}
    events = _events(places, work, stacks, notes)
    with replacing(path) as draft, draft.open("w") as text:
        text.write(f'{{"displayTimeUnit":"ns","traceEvents":[\n{next(events)}')
        text.writelines(f",\n{event}" for event in events)
        text.write("\n]}\n")


@cache
def _label(category: str, name: str, shapes: str = "") -> str:
    """The members of an event that say what it is."""
    arguments = {"args": {"shapes": shapes}} if shapes else {}
    return _encode({"cat": category, "name": name, **arguments})[1:-1]


def _names(table: LaunchTable) -> _Texts:
    names = [_label(KERNEL, name) for name in short_names(table.name.strings)]
    rows = zip(table.name.codes.tolist(), table.ids.tolist(), strict=True)
    return np.array([f'{names[name]},"args":{{"launch":{i}}}' for name, i in rows], object)


def _copies(replayed: Replayed, until: float) -> tuple[Any, Any, Any, _Texts, Times, Times]:
    """With NCCL's kernels, which copy between GPUs."""
    rows, starts, ends = replayed.dependences, replayed.all_starts, replayed.all_ends
    is_copy = ~(rows.of_kind(KERNEL) | rows.of_kind(WAIT))
    within = np.flatnonzero(is_copy & (starts >= 0) & (ends <= until))
    names = {row: _label("copy", rows.kind[row]) for row in within.tolist()}
    for number, calls in islice(calls_of(replayed.collectives), MOST_LAUNCHES):
        names[replayed.collective_rows[number]] = _label("communication", label_of(calls))
    at, labels = list(names), np.array([*names.values()], object)
    return rows.process[at], rows.device[at], rows.stream[at], labels, starts[at], ends[at]


def _events(
    places: Sequence[Integers], work: _Slices, stacks: Mapping[str, _Texts], notes: list[str]
) -> Iterator[str]:
    """A device is drawn as a process, and a track as a thread. `work` starts with the launches."""
    streams = {
        tuple(int(column[rows[0]]) for column in places): rows
        for rows in groups(reduce(paired, places), by=work.starts)
    }
    devices = sorted({place[:2] for place in streams})
    tracks = count(len(devices) + 1)  # one with a device's number would be its "main thread"
    for pid, (process, device) in enumerate(devices, 1):
        title = _numbered("GPU", device) + f" of process {process}" * (devices[-1][0] > 0)
        yield _metadata("process_name", pid, name="; ".join([title, *notes]))
    for place, rows in streams.items():
        pid, title = devices.index(place[:2]) + 1, _numbered("stream", place[2])
        for name, stack in stacks.items():
            launches = rows[rows < len(stack)]
            if len((spans := _spans(work.select(launches), stack[launches])).labels):
                yield from _track(pid, next(tracks), f"{title}: {name}", spans)
        for lane in _lanes(work.select(rows)):
            yield from _track(pid, next(tracks), f"{title}: work", lane)


def _track(pid: int, tid: int, name: str, slices: _Slices) -> Iterator[str]:
    yield _metadata("thread_name", pid, tid, name=name)
    yield _metadata("thread_sort_index", pid, tid, sort_index=tid)
    columns = slices.labels, slices.starts / 1000, (slices.ends - slices.starts) / 1000
    track = f'"pid":{pid},"tid":{tid}'
    for label, start, duration in zip(*(column.tolist() for column in columns), strict=True):
        yield f'{{"ph":"X",{label},{track},"ts":{start},"dur":{duration}}}'


def _metadata(kind: str, pid: int, tid: int = 0, /, **arguments: object) -> str:
    return _encode({"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": arguments})


def _numbered(noun: str, number: int) -> str:
    return noun if number == UNKNOWN else f"{noun} {number}"


def _lanes(work: _Slices) -> Iterator[_Slices]:
    """A kernel may start before the last in its stream has ended, and then needs another track."""
    lanes: list[list[int]] = []
    ends = work.ends.tolist()
    for row, start in enumerate(work.starts.tolist()):
        for lane in lanes:
            if ends[lane[-1]] <= start:
                lane.append(row)
                break
        else:
            lanes.append([row])
    return map(work.select, lanes)


def _spans(launches: _Slices, stacks: _Texts) -> _Slices:
    """A slice over each run of launches whose stacks start alike."""
    differs = np.ones((len(stacks) + 1, stacks.shape[1]), bool)  # from the launch before
    differs[1:-1] = np.logical_or.accumulate(stacks[1:] != stacks[:-1], axis=1)
    edges = np.where(differs, np.arange(len(differs))[:, None], len(stacks))
    next_edges = np.minimum.accumulate(edges[::-1])[::-1][1:]
    first, depth = np.nonzero(differs[:-1] & stacks.astype(bool))
    reached = np.maximum.accumulate(np.r_[0, launches.ends])
    starts = np.maximum(launches.starts[first], reached[first])
    return _Slices(stacks[first, depth], starts, reached[next_edges[first, depth]])


def _stacked(stacks: Iterable[_Stack]) -> _Texts:
    """A row of labels for each, filled up with blanks."""
    rows = [[_label(*level) for level in stack if level[1]] for stack in stacks]
    depth = max(map(len, rows))
    return np.array([row + [""] * (depth - len(row)) for row in rows], object)


def _user_ranges(table: LaunchTable) -> _Texts:
    ranges = _or_blank(table.nvtx_ranges, table)
    nested = (each.split("\n") for each in ranges.strings)
    return _stacked([("range", name) for name in names] for names in nested)[ranges.codes]


def _marks(table: LaunchTable) -> _Texts:
    def stack(operator: str, shapes: str, module: str, phase: str) -> _Stack:
        # A number stays with its list: layers.3
        modules = (("module", name) for name in re.split(r"\.(?!\d)", module))
        return [("phase", phase), *modules, ("operator", operator, shapes)]

    columns = [_or_blank(getattr(table, mark), table) for mark in MARKS]
    codes = reduce(paired, (column.codes.astype(np.int64) for column in columns))
    rows = np.unique(codes, return_index=True)[1].tolist()
    return _stacked(stack(*(column[row] for column in columns)) for row in rows)[codes]


def _or_blank(column: Labels | None, table: LaunchTable) -> Labels:
    return column or Labels(("",), np.zeros(len(table), np.int32))
