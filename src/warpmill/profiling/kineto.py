"""The JSON of PyTorch's profiler, which its library Kineto writes.

It holds the same records of CUPTI as an export of nsys. So they are copied, one event at a time,
into a database of that layout, and a file of any size needs little memory.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from warpmill._core.errors import WarpmillError
from warpmill.profiling.assembly import Profile
from warpmill.profiling.collectives import Call, kind_in
from warpmill.profiling.database import read_database
from warpmill.profiling.host_actions import EVENTS, SYNCHRONIZATIONS, Kind
from warpmill.profiling.nccl_ranges import STATED
from warpmill.profiling.python_hook.warpmill_marks import MODULE
from warpmill.profiling.regions import ID_BITS
from warpmill.profiling.sqlite_tables import CALLS, COPIES, FILLS, KERNELS

_Event = dict[str, Any]

_PROCESS = 1 << ID_BITS
_ANSWER = "correlationId, deviceId, streamId, globalPid"
_SCHEMA = f"""
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
    CREATE TABLE TARGET_INFO_GPU (id, name);
    CREATE TABLE NVTX_EVENTS (start, end, globalTid, text, eventType);
    CREATE TABLE {CALLS} (start, end, globalTid, correlationId, nameId);
    CREATE TABLE {KERNELS} ({_ANSWER}, start, end, graphNodeId, demangledName,
        gridX, gridY, gridZ, blockX, blockY, blockZ);
    CREATE TABLE {COPIES} ({_ANSWER}, start, end, graphNodeId, copyKind, dstKind);
    CREATE TABLE {FILLS} ({_ANSWER}, start, end, graphNodeId);
    CREATE TABLE {SYNCHRONIZATIONS} ({_ANSWER}, eventId);
    CREATE TABLE {EVENTS} ({_ANSWER}, eventId);
    CREATE TABLE {STATED} (correlationId, calls);
"""
# A kernel may have been launched before the profiler started. Correlation ids count the calls, so
# such a call is put just before the next one that is known.
_ADD_LOST_CALLS = f"""
    WITH lost AS (
        SELECT correlationId AS id, min(start) AS start FROM {KERNELS}
        WHERE correlationId NOT IN (SELECT correlationId FROM {CALLS}) GROUP BY 1),
    placed AS (
        SELECT id, is_lost, id + min(start - id) OVER (ORDER BY id DESC) AS time FROM (
            SELECT id, start, 1 AS is_lost FROM lost
            UNION ALL SELECT correlationId, start, 0 FROM {CALLS}))
    INSERT INTO {CALLS} SELECT time, time, {_PROCESS}, id, ? FROM placed WHERE is_lost"""

_PUSHED_RANGE = 59
_A_MODULE = "nn.Module: "
_DIRECTIONS = {"HtoD": Kind.COPY_TO_DEVICE, "DtoH": Kind.COPY_TO_HOST}
_ELEMENT_BYTES = {
    **dict.fromkeys(("Byte", "Char", "Bool", "Float8"), 1),
    **dict.fromkeys(("Half", "BFloat16", "Short"), 2),
    **dict.fromkeys(("Float", "Int"), 4),
    **dict.fromkeys(("Double", "Long"), 8),
}
_OF_A_COLLECTIVE = {"Collective name", "In msg nelems", "Out msg nelems", "Group size"}
_CHUNK = 1 << 16
# Far more than one event takes. It keeps a file that is something else from filling the memory.
_MOST_WITHOUT_AN_EVENT = 16 << 20


def read_kineto(path: Path, text: TextIO, with_dependences: bool) -> Profile:
    with TemporaryDirectory(prefix="warpmill-") as folder:
        database = Path(folder, "profile.sqlite")
        with closing(sqlite3.connect(database)) as connection, connection:
            copy = _Copy(connection, path)
            gpus: list[Any] = []
            for number, event in enumerate(_events(path, text, gpus), 1):
                copy.add(number, event)
            copy.finish(gpus)
        profile = read_database(database, path, with_dependences)
    facts = {key: value for key, value in profile.facts.items() if not key.endswith("_version")}
    return replace(profile, kind="PyTorch profiler trace", facts=facts)


def _events(path: Path, text: TextIO, gpus: list[Any]) -> Iterator[Any]:
    """Also fills `gpus`. Fractions come as decimals: a float would lose a time's nanoseconds."""
    import ijson  # late: only this format needs it

    events, lists, idle = ijson.sendable_list(), ijson.sendable_list(), 0
    for_events = ijson.items_coro(events, "traceEvents.item")
    for_gpus = ijson.items_coro(lists, "deviceProperties")
    try:
        while chunk := text.read(_CHUNK).encode():
            for_events.send(chunk)
            if not lists:
                for_gpus.send(chunk)
            if (idle := 0 if events else idle + len(chunk)) > _MOST_WITHOUT_AN_EVENT:
                raise _not_kineto(path)
            yield from events
            events.clear()
        for_events.close()
    except ijson.JSONError as error:
        cause = str(error).splitlines()[0]
        raise WarpmillError(f"{path}: damaged or cut short, as JSON: {cause}") from error
    gpus += (gpu for each in lists if isinstance(each, list) for gpu in each)


def _not_kineto(path: Path) -> WarpmillError:
    return WarpmillError(f"{path}: JSON, but without the traceEvents of PyTorch's profiler")


class _Copy:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self._path = connection, path
        connection.executescript(_SCHEMA)
        self._string = cache(self._add_string)
        self._process: Any = None
        self._threads: dict[Any, int] = {}
        self._groups: dict[Any, int] = {}
        self._modules: list[tuple[int, int, int, str]] = []
        self._events = self._kernels = 0

    def add(self, number: int, event: _Event) -> None:
        self._events = number
        try:
            if event.get("ph") == "X":
                self._add_slice(event, event.get("args") or {})
        except WarpmillError:
            raise
        except (LookupError, AttributeError, TypeError, ValueError, ArithmeticError) as error:
            fault = f"has no {error}" if isinstance(error, KeyError) else "has an unusable value"
            raise WarpmillError(
                f"{self._path}: event {number:,} {fault}, unlike those of PyTorch's profiler for "
                "an NVIDIA GPU"
            ) from error

    def finish(self, gpus: list[Any]) -> None:
        if not self._events:
            raise _not_kineto(self._path)
        if not self._kernels:
            raise WarpmillError(
                f"{self._path}: holds no kernel launches; profile with ProfilerActivity.CUDA"
            )
        for gpu in gpus:
            match gpu:
                case {"id": int() | Decimal() as number, "name": str(name)} if 0 <= number < 2**32:
                    self._insert("TARGET_INFO_GPU", int(number), name)
        self._add_modules()
        self._connection.execute(_ADD_LOST_CALLS, [self._string("")])

    def _add_slice(self, event: _Event, arguments: _Event) -> None:
        """Until 2022, the categories had the second of their names."""
        match event.get("cat"):
            case "kernel" | "Kernel":
                self._add_kernel(event, arguments)
            case "gpu_memcpy" | "Memcpy":
                direction = next((n for x, n in _DIRECTIONS.items() if x in event["name"]), 0)
                is_pinned = "Pageable)" not in event["name"]
                self._insert(COPIES, *_work(event), int(direction), is_pinned)
            case "gpu_memset" | "Memset":
                self._insert(FILLS, *_work(event))
            case "cuda_runtime" | "cuda_driver" | "Runtime":
                self._add_call(event, arguments)
            case "cuda_sync":
                self._add_wait(arguments)
            case "cpu_op" | "Operator":
                self._add_range(self._on_host(event), _mark(event["name"], arguments))
            case "user_annotation":
                self._add_range(self._on_host(event), _mark(event["name"], {}))
                self._add_range(self._on_host(event), event["name"])
            case "python_function" if event["name"].startswith(_A_MODULE):
                self._modules.append((*self._on_host(event), event["name"][len(_A_MODULE) :]))

    def _add_kernel(self, event: _Event, arguments: _Event) -> None:
        (x, y, z), (i, j, k) = arguments["grid"], arguments["block"]
        shapes = map(_count, (x, y, z, i, j, k))
        self._insert(KERNELS, *_work(event), self._string(event["name"].strip()), *shapes)
        self._kernels += 1
        element = _ELEMENT_BYTES.get(arguments.get("dtype", "").partition("_")[0])
        if element and arguments.keys() >= _OF_A_COLLECTIVE:
            elements = max(int(arguments[f"{side} msg nelems"]) for side in ("In", "Out"))
            name, ranks = arguments.get("Process Group Name"), _count(arguments["Group size"])
            group = self._groups.setdefault((name, ranks), len(self._groups))
            kind = kind_in(arguments["Collective name"].replace("barrier", "allreduce"))
            call = Call(kind, elements * element, ranks, group)
            if ranks and elements >= 0:
                self._insert(STATED, _count(arguments["correlation"]), str(call))

    def _add_call(self, event: _Event, arguments: _Event) -> None:
        # A kernel does not name its process, and each process has the same correlation ids.
        if self._process not in (None, event["pid"]):
            raise WarpmillError(f"{self._path}: holds several processes; give one rank's own file")
        self._process = event["pid"]
        call = _count(arguments["correlation"]), self._string(event["name"].strip())
        self._insert(CALLS, *self._on_host(event), *call)

    def _add_wait(self, arguments: _Event) -> None:
        """An event goes by the call that recorded it. Where that is -1, only the times can tell."""
        call, device, stream = (int(arguments[key]) for key in ("correlation", "device", "stream"))
        record = int(arguments.get("wait_on_cuda_event_record_corr_id", 0))
        if record >= 0:
            self._insert(SYNCHRONIZATIONS, call, device, stream, _PROCESS, record)
        if record > 0:
            self._insert(EVENTS, record, device, int(arguments["wait_on_stream"]), _PROCESS, record)

    def _add_modules(self) -> None:
        """Kineto names a module by its class and a number. Its path is that of the calls."""
        around: list[tuple[int, int, str]] = []
        for start, end, thread, name in sorted(self._modules, key=lambda x: (x[2], x[0], -x[1])):
            around = [each for each in around if each[0] == thread and each[1] > start]
            around.append((thread, end, name))
            self._add_range((start, end, thread), MODULE + ".".join(each[2] for each in around))

    def _add_range(self, place: tuple[int, int, int], text: str) -> None:
        self._insert("NVTX_EVENTS", *place, text, _PUSHED_RANGE)

    def _on_host(self, event: _Event) -> tuple[int, int, int]:
        """Its start, end and thread. As in nsys, the main thread has its process's number."""
        is_main = str(event["tid"]) == str(event["pid"])
        thread = 1 if is_main else self._threads.setdefault(event["tid"], len(self._threads) + 2)
        return *_times(event), _PROCESS | thread

    def _add_string(self, text: str) -> int | None:
        return self._insert("StringIds", None, text).lastrowid

    def _insert(self, table: str, *values: Any) -> sqlite3.Cursor:
        places = ",".join("?" * len(values))
        return self._connection.execute(f"INSERT INTO {table} VALUES ({places})", values)


def _times(event: _Event) -> tuple[int, int]:
    if not (0 <= event["dur"] < 2**52 and abs(event["ts"]) < 2**52):
        raise ValueError
    start = round(event["ts"] * 1000)
    return start, start + round(event["dur"] * 1000)


def _count(value: Any) -> int:
    if not (0 <= value < 2**32 and value == int(value)):
        raise ValueError
    return int(value)


def _work(event: _Event) -> tuple[int, ...]:
    arguments = event["args"]
    answer = (_count(arguments[key]) for key in ("correlation", "device", "stream"))
    return *answer, _PROCESS, *_times(event), int(arguments.get("graph node id", 0))


def _mark(name: str, arguments: _Event) -> str:
    """In the words of `emit_nvtx`."""
    number = arguments.get("Sequence number", -1)
    sequence = f", seq = {number}" if number >= 0 else ""
    return f"{name}{sequence}, op_id = 0, sizes = {arguments.get('Input Dims', [])}"
