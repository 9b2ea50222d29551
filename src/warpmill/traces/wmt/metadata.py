"""The header and the static instructions, as canonical JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from itertools import accumulate, chain, pairwise
from types import NoneType
from typing import Any

from warpmill.traces.geometry import impossible_field
from warpmill.traces.kernel import Counts, Cut, Instruction, Kernel

# A column that is left out where it is empty, so that such traces keep their digests.
_SECOND = "second_immediate"
_COLUMNS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("pc", "width", "function"), (int,)),
    **dict.fromkeys(("destinations", "control", "immediate", "line", _SECOND), (int, NoneType)),
    **dict.fromkeys(("opcode", "guard"), (str,)),
    **dict.fromkeys(("operands", "values"), (list,)),
}


def dump(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=_plain).encode()


def _plain(value: Any) -> Any:
    """Callers' numbers often come out of NumPy arrays."""
    return dict(value) if isinstance(value, Mapping) else value.item()


def dump_header(kernel: Kernel, counts: Counts) -> bytes:
    launch = {field.name: getattr(kernel, field.name) for field in fields(kernel)}
    del launch["extras"]
    return dump({"kernel": launch, "counts": counts._asdict()})


def load_header(header: bytes, extras: bytes) -> tuple[Kernel, Counts]:
    document = json.loads(header)
    launch = document["kernel"]
    for name in ("grid", "block", "cluster"):
        launch[name] = tuple(launch[name])
    launch["cut"] = launch["cut"] and load_cut(launch["cut"])
    kernel, counts = Kernel(**launch, extras=json.loads(extras)), Counts(**document["counts"])
    shapes = (kernel.grid, kernel.block, kernel.cluster)
    sizes = (kernel.registers, kernel.shared_bytes, kernel.shared_base, kernel.local_base)
    _require("a size", chain(*shapes, sizes, counts), int)
    _require("a repair's count", dict(kernel.repairs).values(), int)
    _require("a name", (kernel.name, *dict(kernel.extras).values()), str)
    if set(map(len, shapes)) != {3}:
        raise ValueError("a shape has not three dimensions")
    if fault := impossible_field(kernel):
        raise ValueError("impossible {}: {}".format(*fault))
    return kernel, counts


def load_cut(fields: Sequence[Any]) -> Cut:
    run, period, *lists = fields
    pairs = [tuple((first, second) for first, second in each) for each in lists]
    _require("a cut", chain((run, period), *chain(*pairs)), int)
    return Cut(run, period, *pairs)


def dump_code(code: Sequence[Instruction]) -> bytes:
    """By column, and with steps for PCs, which compresses to half of what rows do."""
    columns = dict(zip(Instruction._fields, zip(*code, strict=True), strict=True))
    columns["pc"] = tuple(after - before for before, after in pairwise((0, *columns["pc"])))
    if set(columns[_SECOND]) == {None}:
        del columns[_SECOND]
    return dump(columns)


def load_code(content: bytes) -> tuple[Instruction, ...]:
    columns = json.loads(content)
    columns = {_SECOND: [None] * len(columns["pc"])} | columns
    for name, kinds in _COLUMNS.items():
        _require(name, columns[name], *kinds)
    for name in ("destinations", "width", "control", "function"):
        if not all(0 <= (value or 0) < 2**31 for value in set(columns[name])):
            raise ValueError(f"{name} is out of range")
    columns["pc"] = accumulate(columns["pc"])
    for name in ("operands", "values"):
        _require(name, chain.from_iterable(columns[name]), str)
        columns[name] = map(tuple, columns[name])
    rows = zip(*(columns[name] for name in Instruction._fields), strict=True)
    return tuple(map(Instruction._make, rows))


def _require(what: str, values: Iterable[Any], *kinds: type) -> None:
    """True checksums do not show that warpmill wrote the file."""
    if not set(map(type, values)).issubset(kinds):
        raise TypeError(f"{what} is of the wrong kind")
