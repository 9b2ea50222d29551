"""Chakra's execution traces, one for each rank, as ASTRA-sim reads them.

A file is a GlobalMetadata and then Nodes of Chakra's et_def.proto, each after its length. The few
fields that are needed are encoded here, since Chakra is no package that pip could install.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

from warpmill._core.files import replacing, write_json
from warpmill._core.kernel_names import short_names
from warpmill._core.log import logger
from warpmill._core.plurals import plural
from warpmill.profiling.collectives import SEND, Call
from warpmill.profiling.replay import KERNEL, WAIT, Dependences
from warpmill.profiling.table import Labels, LaunchTable
from warpmill.reporting.results import Results

# NodeType
COMPUTE, SENDING, RECEIVING, COLLECTIVE = 4, 5, 6, 7
# CollectiveCommType, as far as ASTRA-sim takes it
_TYPES = {"all_reduce": 0, "all_gather": 2, "broadcast": 5, "all_to_all": 6, "reduce_scatter": 7}
# The field of AttributeProto in which Chakra's feeder looks for each
_INT32, _INT64, _BOOL, _STRING = 7, 9, 27, 29
_ATTRIBUTES = {
    **dict.fromkeys(("comm_src", "comm_dst", "comm_tag"), _INT32),
    **dict.fromkeys(("comm_type", "comm_size"), _INT64),
    "is_cpu_op": _BOOL,
    "pg_name": _STRING,
}
_VERSION = "0.0.4"


@dataclass
class Node:
    name: str
    micros: int
    type: int = COMPUTE
    attributes: dict[str, int | str] = field(default_factory=dict)
    id: int = 0
    after: list[int] = field(default_factory=list)

    def encoded(self) -> bytes:
        attributes = (
            (10, _message((1, name), (_ATTRIBUTES[name], value)))
            for name, value in ({"is_cpu_op": False} | self.attributes).items()
        )
        after = ((5, each) for each in self.after)
        head = (1, self.id), (2, self.name), (3, self.type)
        return _message(*head, *after, (7, self.micros), *attributes)


def write_chakra(folder: Path, results: Results) -> None:
    run = Ranks(results)
    for rank in range(len(run.places)):
        with replacing(folder / f"rank.{rank}.et") as draft, draft.open("wb") as stream:
            stream.write(_with_length(_message((1, _VERSION))))
            stream.writelines(_with_length(node.encoded()) for node in run.nodes(rank))
    write_json(folder / "groups.json", run.groups)
    if run.as_compute:
        logger.info(
            f"note: {folder}: computation stands for {plural(run.as_compute)} of NCCL, whose size "
            "or peers are not in the profile, or whose kind ASTRA-sim lacks"
        )


class Ranks:
    """A rank is a device of a process. Its trace runs from its first covered launch to its last."""

    def __init__(self, results: Results) -> None:
        whole, priced = results.whole, results.communication
        self._whole, self._meetings = whole, priced.meetings
        self._calls = dict(zip(priced.launches.ids.tolist(), priced.calls, strict=True))
        self._world = max((call.ranks for calls in priced.calls for call in calls), default=1)
        self._ids = np.union1d(results.covered.ids, priced.covered.ids)
        places = np.c_[whole.process, whole.device][self._ids]
        self.places, ranks = np.unique(places, axis=0, return_inverse=True)
        self._rank_of = dict(zip(self._ids.tolist(), ranks.ravel().tolist(), strict=True))
        self._rows = results.dependences or _in_order(whole)
        self._launch_ns = whole.duration_ns.astype(float)
        self._launch_ns[results.covered.ids] = results.durations
        self._launch_ns[priced.launches.ids] = priced.durations
        # Filled by `nodes`: the ranks of each pg_name, and the count of NCCL's other launches.
        self.groups: dict[str, list[int]] = {}
        self.as_compute = 0

    def nodes(self, rank: int) -> Iterator[Node]:
        """Work on the GPU follows a node for the host's time up to its call."""
        distances, numbers = self._rows.distances, count()
        is_wait = self._rows.of_kind(WAIT)
        names = short_names(self._whole.name.strings)
        ids_of: defaultdict[int, list[int]] = defaultdict(list)  # by row
        host: list[int] = []
        for row, launch, host_micros, micros in self._work(rank):
            earlier = [each for back in distances[row] for each in ids_of[row - back]]
            if host_micros or is_wait[row]:
                call = Node("host", host_micros, COMPUTE, {"is_cpu_op": True}, next(numbers), host)
                yield call
                host = [call.id]
            if is_wait[row]:
                host = [*host, *earlier]
                continue
            name = self._rows.kind[row] if launch < 0 else names[self._whole.name.codes[launch]]
            nodes = self._communication(launch, micros)
            self.as_compute += launch in self._calls and not nodes
            for node in nodes or [Node(name, micros)]:
                node.id, node.after = next(numbers), sorted({*host, *earlier})
                ids_of[row].append(node.id)
                yield node

    def _work(self, rank: int) -> Iterator[tuple[int, int, int, int]]:
        """Each row, its launch or -1, the host's microseconds before it, and its own."""
        rows, (process, device) = self._rows, self.places[rank]
        is_kernel = rows.of_kind(KERNEL)
        launches = np.where(is_kernel, np.cumsum(is_kernel) - 1, -1)
        of_process = rows.process == process
        own = np.flatnonzero(of_process & ((rows.device == device) | rows.of_kind(WAIT)))
        covered = np.flatnonzero(np.isin(launches[own], self._ids))
        own = own[covered[0] : covered[-1] + 1]
        calls = np.cumsum(rows.host_ns * of_process)[own]
        durations = np.where(is_kernel[own], self._launch_ns[launches[own]], rows.duration_ns[own])
        # The format has whole microseconds. Rounding the running sums keeps the totals.
        times = (
            np.diff(np.rint(ns / 1000).astype(np.int64), prepend=0).tolist()
            for ns in (calls - calls[0], np.cumsum(durations))
        )
        return zip(own.tolist(), launches[own].tolist(), *times, strict=True)

    def _communication(self, launch: int, micros: int) -> list[Node]:
        """Empty if ASTRA-sim could not run one of the launch's calls. It then counts as compute."""
        nodes = []
        for place, call in enumerate(self._calls.get(launch, ())):
            members = self._meetings.get((launch, place), (launch,))
            if not self._rank_of.keys() >= {*members}:
                return []
            ranks = sorted(self._rank_of[each] for each in members)
            if call.is_pairwise and len(ranks) == 2:
                nodes.append(_transfer(call, self._rank_of[launch], ranks, min(members), micros))
            elif call.kind in _TYPES and (call.ranks == len(ranks) or self._stands_for_all(call)):
                nodes.append(self._collective(call, ranks, micros))
            else:
                return []
        return nodes

    def _stands_for_all(self, call: Call) -> bool:
        """The file of a rank that was profiled alone can be copied for the others."""
        return len(self.places) == 1 and call.ranks == self._world

    def _collective(self, call: Call, ranks: list[int], micros: int) -> Node:
        """Its size is that of one rank's input."""
        size = call.size // call.ranks if call.kind == "all_gather" else call.size
        node = Node(call.kind, micros, COLLECTIVE)
        node.attributes = {"comm_type": _TYPES[call.kind], "comm_size": size}
        if call.ranks < max(self._world, len(self.places)):
            node.attributes["pg_name"] = name = str(call.group + 1)
            self.groups[name] = ranks
        return node


def _transfer(call: Call, rank: int, both: list[int], tag: int, micros: int) -> Node:
    other = sum(both) - rank
    kind, source, target = (SENDING, rank, other) if call.kind == SEND else (RECEIVING, other, rank)
    ends = {"comm_src": source, "comm_dst": target, "comm_tag": tag}
    return Node(call.kind, micros, kind, {"comm_size": call.size, **ends})


def _in_order(table: LaunchTable) -> Dependences:
    """For a profile that shows no waits: each launch follows the last on its device."""
    order = np.lexsort((table.device, table.process))
    back, zeros = np.zeros(len(table), np.int64), np.zeros(len(table), np.int64)
    is_same = (np.diff(table.process[order]) == 0) & (np.diff(table.device[order]) == 0)
    back[order[1:]] = np.diff(order) * is_same
    distinct, codes = np.unique(back, return_inverse=True)
    return Dependences(
        Labels((KERNEL,), zeros.astype(np.int32)),
        *(table.process, table.device, table.stream, zeros, zeros, zeros, zeros),
        Labels(tuple(str(each or "") for each in distinct), codes.astype(np.int32)),
    )


def _message(*fields: tuple[int, int | str | bytes]) -> bytes:
    """In the wire format of Protocol Buffers, from each field's number and value."""
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2)
        + _with_length(value.encode() if isinstance(value, str) else value)
        for number, value in fields
    )


def _with_length(content: bytes) -> bytes:
    return _varint(len(content)) + content


def _varint(value: int) -> bytes:
    """Seven bits a byte, the lowest first. The top bit says that more follow."""
    *first, last = (value >> shift & 127 for shift in range(0, value.bit_length() or 1, 7))
    return bytes([*(bits | 128 for bits in first), last])
