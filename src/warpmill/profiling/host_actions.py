"""What the host did, by nsys's SQLite export: the work that it submitted, and where it waited."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.regions import ID_BITS, ID_MASK
from warpmill.profiling.sqlite_tables import CALLS, COPIES, FILLS, KERNELS, Tables, call_of
from warpmill.profiling.table import UNKNOWN

Records = NDArray[Any]


class Kind(IntEnum):
    """Of work. The two directions have the numbers of ENUM_CUDA_MEMCPY_OPER."""

    KERNEL = 0
    COPY_TO_DEVICE = 1
    COPY_TO_HOST = 2
    COPY = 3
    MEMSET = 4
    WAIT = 5
    WAIT_TO_LAUNCH = 6


class Action(IntEnum):
    SUBMIT = 0
    AWAIT_EVENT = 1
    QUEUE_EVENT = 2  # cudaStreamWaitEvent
    AWAIT_STREAM = 3
    AWAIT_DEVICE = 4
    RECORD_EVENT = 5
    AWAIT_COPY = 6
    AWAIT_ROOM = 7


SYNCHRONIZATIONS = "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"
EVENTS = "CUPTI_ACTIVITY_KIND_CUDA_EVENT"
# Calls go by their names: nsys 2025.3 gives cudaStreamSynchronize the type of cudaStreamWaitEvent,
# and has no row for cudaDeviceSynchronize.
_ANSWERED = {
    EVENTS: {"EventRecord": Action.RECORD_EVENT},
    SYNCHRONIZATIONS: {
        "EventSynchronize": Action.AWAIT_EVENT,
        "StreamSynchronize": Action.AWAIT_STREAM,
        "StreamWaitEvent": Action.QUEUE_EVENT,
    },
}
_AWAITING_DEVICE = r"Synchronize|(cudaFree|cuMemFree)(_v\d+)*$"
# The driver queues about a thousand launches, and then makes the next call wait.
_DEEP_QUEUE = 256
# Any other call has waited if it is this long, and returns this soon after some work has ended.
_LONG_NS, _SOON_NS = 100_000, 30_000


def _record(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, "i8") for name in names])


_CALL = _record("start", "end", "thread", "correlation", "function")
_ANSWER = ("process", "correlation", "device", "stream")
_WORK = _record(*_ANSWER, "start", "end", "node", "kind", "is_paged")
_SYNCHRONIZATION = _record(*_ANSWER, "event")
# An action takes effect at `time`, in a call made at `called`. Its subject is an event, or work.
_ACTION = _record("time", "action", "process", "called", "device", "stream", "subject")


def shows_actions(export: Tables) -> bool:
    """Whether calls have their ends, and any stream that waits can be told for what."""
    if "end" not in export.columns_of(CALLS):
        return False
    waiting = f"""
        SELECT ifnull(globalTid, 0) >> {ID_BITS} & {ID_MASK}, start FROM {CALLS}
        WHERE nameId IN (SELECT id FROM StringIds WHERE value GLOB 'cu*StreamWaitEvent*')"""
    return all(map(export.count, _ANSWERED)) or not export.count_outside_captures(waiting)


def read_actions(export: Tables) -> tuple[Records, Records]:
    """The GPU's work in the order of its calls, and the host's actions in the order of time."""
    query = f"""
        SELECT start, "end", ifnull(globalTid, 0), ifnull(correlationId, 0), nameId FROM {CALLS}"""
    calls = np.fromiter(export.query(query), _CALL)
    work, own = _with_calls(np.fromiter(_work(export), _WORK), calls)
    order = np.lexsort((work["start"], work["node"], own["thread"], own["start"]))
    work, own = work[order], own[order]
    submits = _actions(Action.SUBMIT, own, np.arange(len(work)), work)
    submits["time"] = own["start"]
    stated = np.concatenate([*_synchronizations(export, calls), _copy_waits(export, work, own)])
    others = calls[~np.isin(calls["end"], stated["time"])]
    awaits_device = _are_named(export, others, _AWAITING_DEVICE)
    waits = _actions(Action.AWAIT_DEVICE, others[awaits_device])
    silent = _silent_waits(others[~awaits_device], work, submits)
    actions = np.concatenate([submits, stated, waits, *silent])
    return work, actions[np.lexsort((actions["called"], actions["time"]))]


def _answers(export: Tables, table: str, more: str) -> Iterator[Any]:
    """Rows that CUPTI gives in answer to calls."""
    if {"globalPid", "correlationId", "deviceId", "streamId"} <= export.columns_of(table):
        yield from export.query(f"""
            SELECT ifnull(globalPid, 0) >> {ID_BITS} & {ID_MASK}, ifnull(correlationId, 0),
                deviceId, streamId, {more} FROM {table}""")


def _work(export: Tables) -> Iterator[Any]:
    copy = f"iif(copyKind IN (1, 2), copyKind, {Kind.COPY})"
    for table, kind in ((KERNELS, Kind.KERNEL), (COPIES, copy), (FILLS, Kind.MEMSET)):
        columns = export.columns_of(table)
        node = "ifnull(graphNodeId, 0)" if "graphNodeId" in columns else 0
        is_paged = "dstKind IS 0" if "dstKind" in columns else 0
        yield from _answers(export, table, f'start, "end", {node}, {kind}, {is_paged}')


def _with_calls(answers: Records, calls: Records) -> tuple[Records, Records]:
    found = call_of(answers, calls)
    return answers[found >= 0], calls[found[found >= 0]]


def _actions(action: Any, calls: Records, subjects: Any = 0, places: Any = None) -> Records:
    actions = np.zeros(len(calls), _ACTION)
    actions["action"], actions["subject"] = action, subjects
    actions["called"], actions["time"] = calls["start"], calls["end"]
    actions["process"] = calls["thread"] >> ID_BITS & ID_MASK
    for name in ("device", "stream"):
        actions[name] = UNKNOWN if places is None else places[name]
    return actions


def _are_named(export: Tables, calls: Records, pattern: str) -> NDArray[np.bool_]:
    names = export.query("SELECT id, value FROM StringIds WHERE value GLOB 'cu*'")
    return np.isin(calls["function"], [key for key, name in names if re.search(pattern, name)])


def _synchronizations(export: Tables, calls: Records) -> Iterator[Records]:
    for table, actions in _ANSWERED.items():
        rows = np.fromiter(_answers(export, table, "eventId"), _SYNCHRONIZATION)
        rows, own = _with_calls(rows, calls)
        for name, action in actions.items():
            yield _actions(action, own, rows["event"], rows)[_are_named(export, own, name)]


def _copy_waits(export: Tables, work: Records, calls: Records) -> Records:
    """Between host and device, only an asynchronous copy leaves the host free, and not even that
    if it writes to pageable memory."""
    crosses = np.isin(work["kind"], (Kind.COPY_TO_DEVICE, Kind.COPY_TO_HOST))
    waits = crosses & (~_are_named(export, calls, "Async|Graph") | (work["is_paged"] > 0))
    return _actions(Action.AWAIT_COPY, calls[waits], np.flatnonzero(waits))


def _silent_waits(calls: Records, work: Records, submits: Records) -> Iterator[Records]:
    """Only their times show that calls waited for room in the queue, or to load a kernel."""
    for process in np.unique(work["process"]):
        rows = np.flatnonzero(work["process"] == process)
        called, rows = submits["time"][rows], rows[np.argsort(work["end"][rows])]
        ends, own = work["end"][rows], calls[calls["thread"] >> ID_BITS & ID_MASK == process]
        ended_before, ended = (ends.searchsorted(own[edge]) for edge in ("start", "end"))
        last, lengths = rows[ended - 1], own["end"] - own["start"]
        is_full = called.searchsorted(own["start"]) - ended_before >= _DEEP_QUEUE
        is_prompt = (lengths > _LONG_NS) & (own["end"] - work["end"][last] < _SOON_NS)
        waited = (ended > ended_before) & (submits["time"][last] < own["start"])
        waited &= is_full | is_prompt
        yield _actions(Action.AWAIT_ROOM, own[waited], last[waited])
