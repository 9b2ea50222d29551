"""Following the host's actions by CUDA's rules, to find what each launch and copy waited for."""

from array import array
from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from warpmill.profiling.host_actions import Action, Kind, Records, read_actions, shows_actions
from warpmill.profiling.replay import Dependences
from warpmill.profiling.sqlite_tables import Tables
from warpmill.profiling.table import UNKNOWN, Integers, Labels

# In ENUM_CUPTI_STREAM_TYPE. Work in a stream of one kind waits for that in the other.
_BLOCKING_STREAM, _NULL_STREAM = 1, 3
# Where a call and the end of earlier work are this far apart, only the later one delays a start.
_APART_NS = 20_000
# For a profile that shows none: the usual time to a start from its call, and from earlier work.
_AFTER_CALL_NS, _AFTER_WORK_NS = 5000, 1000
_LONG_AGO = -(2**61)

# What is to be waited for: the last row of each of some streams.
_Front = dict[int, int]


def read_dependences(export: Tables) -> Dependences | None:
    if not shows_actions(export):
        return None
    work, actions = read_actions(export)
    flags = export.rows("TARGET_INFO_CUDA_STREAM", "processId", "streamId", "flag")
    rows, origin = _Rows(), int(actions["called"].min())
    processes = {
        pid: _Process(number, origin, work, rows, {s: f for p, s, f in flags if p == pid})
        for number, pid in enumerate(np.unique(work["process"][work["kind"] == Kind.KERNEL]))
    }
    for time, action, pid, called, *details in map(np.void.item, actions):
        if pid in processes:
            processes[pid].act(action, called, time, *details)
    return rows.dependences()


class _Rows:
    """With the times of the profile."""

    def __init__(self) -> None:
        self.starts, self.ends, self.numbers = array("q"), array("q"), array("q")
        self.texts: dict[str, int] = {}

    def add(self, what: Iterable[int], call: int, start: int, end: int, after: _Front) -> int:
        """`what` is the columns of Dependences from `kind` to `host_ns`."""
        row = len(self.starts)
        # Two threads' work may reach a stream in another order than that of their calls.
        text, ready = "", _LONG_AGO
        for each in after.values():
            if self.starts[each] <= start:
                text, ready = f"{text} {row - each}", max(ready, self.ends[each])
        self.numbers.extend((*what, call, ready, self.texts.setdefault(text, len(self.texts))))
        self.starts.append(start)
        self.ends.append(end)
        return row

    def dependences(self) -> Dependences:
        columns = np.reshape(self.numbers, (len(self.starts), -1)).T
        kind, process, device, stream, host_ns, call, ready, texts = columns
        starts = np.array(self.starts)
        after_call, after_work = starts - call, starts - ready
        for each in np.unique(kind):
            own = kind == each
            after_call[own], after_work[own] = _delays(after_call[own], after_work[own])
        names = tuple(each.name.lower().replace("_", " ") for each in Kind)
        return Dependences(
            Labels(names, kind.astype(np.int32)),
            *(process, device, stream, host_ns, after_call, after_work),
            np.where(kind == Kind.KERNEL, 0, np.array(self.ends) - starts),
            Labels(tuple(map(str.strip, self.texts)), texts.astype(np.int32)),
        )


def _delays(since_call: Integers, since_work: Integers) -> tuple[Integers, Integers]:
    """The cause that held a start up keeps its delay. The other would have taken the usual one."""

    def usual(delays: Integers, others: Integers, default: int) -> int:
        seen = delays[delays + _APART_NS < others]
        return int(np.median(seen)) if len(seen) else default

    after_call = usual(since_call, since_work, _AFTER_CALL_NS)
    after_work = usual(since_work, since_call, _AFTER_WORK_NS)
    by_call = since_call - after_call <= since_work - after_work
    return (
        np.where(by_call, since_call, np.minimum(since_call, after_call)),
        np.where(by_call, np.minimum(since_work, after_work), since_work),
    )


class _Graph:
    """One launch of a CUDA graph. The export lacks its edges, and gives each branch a stream."""

    def __init__(self, correlation: int, before: _Front) -> None:
        self.correlation, self.before = correlation, before
        self.last: _Front = {}
        self.nodes: list[tuple[int, int, int]] = []  # each one's end, stream and row, in order

    def add(self, stream: int, row: int, end: int) -> None:
        self.last[stream] = row
        insort(self.nodes, (end, stream, row))

    def front(self, stream: int, start: int) -> _Front:
        """A node is taken to wait for its branch, and for the node that ended last before it."""
        ended = bisect(self.nodes, (start + 1,))
        latest = {its: row for _, its, row in self.nodes[ended - 1 : ended]}
        return (
            latest | {stream: self.last[stream]} if stream in self.last else latest or self.before
        )


class _Process:
    """Its threads count as one, since the export does not show how they wait for each other."""

    def __init__(
        self, number: int, origin: int, work: Records, rows: _Rows, flags: dict[int, int]
    ) -> None:
        self.number, self.work, self.rows, self.flags = number, work, rows, flags
        self.clock = origin  # its last call, or the end of its last wait
        self.fronts: defaultdict[int, _Front] = defaultdict(dict)  # what a stream's next work needs
        self.events: dict[int, _Front] = {}
        self.devices: dict[int, int] = {}  # by stream
        self.row_of: dict[int, int] = {}  # by place among the work
        self.graph = _Graph(UNKNOWN, {})

    def act(
        self, action: int, called: int, time: int, device: int, stream: int, subject: int
    ) -> None:
        self.devices.setdefault(stream, device)
        match action:
            case Action.SUBMIT:
                self._submit(called, subject)
            case Action.RECORD_EVENT:
                self.events[subject] = self._front(stream)
            case Action.QUEUE_EVENT:
                self.fronts[stream] = _merged([self.fronts[stream], self.events.get(subject, {})])
            case Action.AWAIT_EVENT:
                self._wait(called, time, self.events.get(subject, {}))
            case Action.AWAIT_STREAM:
                self._wait(called, time, self._front(stream))
            case Action.AWAIT_DEVICE:
                # The call does not say which device, but that one's work has ended.
                last = _merged(self.fronts.values()).items()
                ended = {s: row for s, row in last if self.rows.ends[row] < time + _APART_NS}
                self._wait(called, time, ended)
            case Action.AWAIT_COPY:
                self._wait(called, time, {stream: self.row_of[subject]})
            case Action.AWAIT_ROOM:
                self._wait(called, time, {stream: self.row_of[subject]}, Kind.WAIT_TO_LAUNCH)

    def _submit(self, called: int, place: int) -> None:
        _, correlation, device, stream, start, end, node, kind, _ = self.work.item(place)
        call = max(called, self.clock)
        what = kind, self.number, device, stream, call - self.clock
        if node:
            if self.graph.correlation != correlation:
                self.graph = _Graph(correlation, self._front(stream))
                self.fronts[stream] = self.graph.last
            row = self.rows.add(what, call, start, end, self.graph.front(stream, start))
            self.graph.add(stream, row, end)
        else:
            row = self.rows.add(what, call, start, end, self._front(stream))
            self.fronts[stream] = {stream: row}
        self.row_of[place], self.clock = row, call

    def _wait(self, called: int, returned: int, front: _Front, kind: Kind = Kind.WAIT) -> None:
        if front:
            call = max(called, self.clock)
            what = kind, self.number, UNKNOWN, UNKNOWN, call - self.clock
            self.rows.add(what, call, returned, returned, front)
            self.clock = returned

    def _front(self, stream: int) -> _Front:
        """With what the legacy default stream adds."""
        flag, device = self.flags.get(stream), self.devices[stream]
        if flag not in (_BLOCKING_STREAM, _NULL_STREAM):
            return self.fronts[stream]
        other = _BLOCKING_STREAM + _NULL_STREAM - flag
        tied = (
            s for s, its in self.devices.items() if its == device and self.flags.get(s) == other
        )
        return _merged(self.fronts[each] for each in (stream, *tied))


def _merged(fronts: Iterable[_Front]) -> _Front:
    return dict(sorted(item for front in fronts for item in front.items()))
