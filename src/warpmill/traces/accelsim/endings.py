"""The ends of Accel-Sim 2.0's lines that differ from one execution to the next.

Few instructions have them, so they are written in plain Python.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from warpmill.traces import boxes, tensor_maps
from warpmill.traces.accelsim.operands import BULK_COPIES
from warpmill.traces.accelsim.values import COPY_STEPPED
from warpmill.traces.kernel import ADDRESS, WARP_SIZE, Instruction
from warpmill.traces.stream import FULL_MASK, SCATTERED, Words, mask_of

Vectors = list[dict[int, int]]  # of one execution: each active lane's value

_BARRIER = re.compile(r"BAR\b|SYNCS\.(ARRIVE|EXCH|PHASECHK)")
_PLAIN_COPY_UNIT = 16


class _Copy(NamedTuple):
    element_bytes: int = 0
    mbarrier: int = 0
    receivers: int = 0
    bytes: int = 0
    bytes_outside: int = 0
    starts: tuple[int, ...] = ()
    row_bytes: int = 0


class NotRecorded(Exception):
    """The trace lacks what version 6 has to say of an instruction."""


def ending_of(original: Instruction, listed: Instruction) -> Callable[[Vectors], str] | None:
    """What gives a bulk copy's fields, or a barrier's values. None for other instructions."""
    opcode, values = original.opcode, original.values
    if opcode.startswith(BULK_COPIES):
        describe = _describer(original)
        return lambda vectors: _copy_fields(
            describe([next(iter(lanes.values())) for lanes in vectors]) if vectors else _Copy()
        )
    if not _BARRIER.match(opcode):
        return None
    from_text = original.destinations is not None
    # Older text has a named barrier's size in place of its name.
    nameless = original.second_immediate is None and (original.immediate or 0) >= WARP_SIZE
    lacks_values = from_text and (nameless or not set(listed.operands) <= set(values))
    if lacks_values or (opcode.startswith("SYNCS") and ADDRESS not in values):
        raise NotRecorded(f"the operands of {opcode}")
    return partial(_register_fields, listed)


def vectors_in(words: Words) -> Vectors:
    """Of the one instruction in `words`."""
    head, *rest = words.tolist()
    lanes = [lane for lane in range(WARP_SIZE) if mask_of(head) >> lane & 1]
    numbers, vectors = iter(rest), []
    for stride in numbers:
        if stride == SCATTERED:
            vectors.append(dict(zip(lanes, numbers, strict=False)))
        else:
            base = next(numbers)
            vectors.append({lane: base + stride * (lane - lanes[0]) for lane in lanes})
    return vectors


def _register_fields(listed: Instruction, vectors: Vectors) -> str:
    """Registers and lanes that were not recorded, which Accel-Sim does not use, are given as 0."""
    recorded = dict(zip(listed.values, vectors, strict=False))
    fields = []
    for place, name in enumerate(listed.operands, 1):
        lanes, digits = recorded.get(name, {0: 0}), 8
        if listed.opcode == "SYNCS.EXCH.64" and place == len(listed.operands):
            high = recorded.get(re.sub(r"\d+", lambda number: str(int(number[0]) + 1), name), {})
            lanes, digits = {at: low | high.get(at, 0) << 32 for at, low in lanes.items()}, 16
        values = list(set(lanes.values()))
        if len(values) > 1:
            values = [lanes.get(lane, 0) for lane in range(WARP_SIZE)]
        fields += [str(len(values)), *(f"{value % 2**64:0{digits}x}" for value in values)]
    return "".join(f"{field} " for field in fields)


def _describer(instruction: Instruction) -> Callable[[list[int]], _Copy]:
    opcode, values = instruction.opcode, instruction.values
    starts = np.empty(tensor_maps.MOST_ROWS, np.int64)
    if values == boxes.BOX:
        return partial(_box_copy, starts)
    if opcode.startswith(("UTMAPF", "UBLKPF")):
        return lambda _: _Copy()  # Accel-Sim ignores prefetches
    if vectors := tensor_maps.copy_vectors(instruction):
        return partial(_tensor_copy, starts, instruction, vectors)
    if opcode.startswith("UBLK") and instruction.destinations is None and len(values) >= 5:
        return partial(_plain_copy, opcode)
    raise NotRecorded(f"the addresses of {opcode}")


def _box_copy(starts: Words, box: list[int]) -> _Copy:
    rows, size = boxes.list_rows(np.array(box), starts)
    element, mbarrier, receivers, inside, outside, *_ = box
    return _Copy(element, mbarrier, receivers, inside, outside, tuple(starts[:rows].tolist()), size)


def _tensor_copy(
    starts: Words, instruction: Instruction, vectors: list[int], values: list[int]
) -> _Copy:
    copy = np.array([0 if vector < 0 else values[vector] & FULL_MASK for vector in vectors])
    rows, size = tensor_maps.list_rows(copy, starts)
    element, whole = tensor_maps.measure(copy)
    mbarrier = values[1] if instruction.opcode.startswith("UTMALDG") else 0
    receivers = values[vectors[0] - 1] >> 16 if "MULTICAST" in instruction.opcode else 0
    inside, row_starts = rows * size, tuple(starts[:rows].tolist())
    return _Copy(element, mbarrier, receivers, inside, whole - inside, row_starts, size)


def _plain_copy(opcode: str, values: list[int]) -> _Copy:
    """The registers are a pair for the target, a pair for the source, and receivers and size."""
    size = (values[4] & 0xFFFF) * _PLAIN_COPY_UNIT
    low, high = values[:2] if ".G.S" in opcode else values[2:4]
    starts = () if ".S.S" in opcode else ((high & 0xFF_FFFF) << 32 | low,)
    mbarrier = 0 if ".G.S" in opcode else values[1]
    receivers = values[4] >> 16 if "MULTICAST" in opcode else 0
    return _Copy(_PLAIN_COPY_UNIT, mbarrier, receivers, size, 0, starts, size)


def _copy_fields(copy: _Copy) -> str:
    element, starts = copy.element_bytes, copy.starts
    elements = copy.row_bytes // max(element, 1) if starts else 0
    mbarrier = f"0x{copy.mbarrier:08x}" if element else "0x0"
    multicast = f"1 0x{copy.receivers:04x}" if copy.receivers else "0"
    return (
        f"{element} {mbarrier} {multicast} {copy.bytes} {copy.bytes_outside} {COPY_STEPPED} "
        f"0x{starts[0] % 2**64 if elements else 0:x} {len(starts) * elements} "
        f"{''.join(_steps(starts, elements, element)) if elements else ''}0 0 "
    )


def _steps(starts: tuple[int, ...], elements: int, element_bytes: int) -> Iterator[str]:
    along_a_row = f"{element_bytes} " * (elements - 1)
    yield along_a_row
    for before, start in pairwise(starts):
        yield f"{start - before - (elements - 1) * element_bytes} {along_a_row}"
