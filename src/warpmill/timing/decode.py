"""Turning a trace's static instructions into the table that the sub-cores run."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from math import ceil, isqrt, prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill.models.parameters import Parameters
from warpmill.timing import arithmetic, opcodes
from warpmill.timing.barriers import CLUSTER_BARRIER, NAMED_BARRIERS, UNNAMED
from warpmill.timing.groups import COPIES, GROUPS_KEPT, PRODUCTS
from warpmill.timing.hardware import LINE_BYTES
from warpmill.timing.occupancy import Unsupported
from warpmill.timing.opcodes import OpClass
from warpmill.timing.ops import LISTED, Action, Op, Pipe, Space
from warpmill.timing.tables import NONE, Ints, Table, draft, pack
from warpmill.traces import boxes
from warpmill.traces.kernel import ADDRESS, READERS, WARP_SIZE, Instruction
from warpmill.traces.sass import Registers, mma_input_bits, mma_shape, registers
from warpmill.traces.stream import MAX_VECTORS
from warpmill.traces.tensor_maps import COPY_WORDS, copy_vectors

_ADDRESSED = (Action.LOAD, Action.STORE, Action.ATOMIC, Action.COPY)
_MBARRIER = (Action.MBARRIER_INIT, Action.MBARRIER_ARRIVE, Action.MBARRIER_WAIT)
_WIDEST_ACCESS = 32
_WARPGROUP = 4
_SHARED_BYTES_PER_CYCLE = 128
_UNIFORM_INTERVAL = 2
# What ptxas writes after a branch, taken or not.
_BRANCH_STALL = 5
_SCOREBOARDS = 6
_KERNELS_KEPT = 128
# Accel-Sim's text has no predicates, so every branch is taken to depend on the last comparison.
_SOME_PREDICATE = "P?"
_CONSTANT = re.compile(r"\bc\[(\w+)\] ?\[[^]]*?(0x[0-9a-f]+)?\]")
_CONSTANT_LINE_BYTES = 64
_COMPARES = re.compile(r"U?(.SETP|PLOP3)|FCHK|R2P")


class Program(NamedTuple):
    """Launches of one kernel share it, so it is never changed."""

    ops: list[Op]
    packed: Table[Op]  # the same, for compiled code
    operands: NDArray[np.uint32]
    slots: int  # of a warp's scoreboard
    lines: int  # of code and of constants
    classes: list[OpClass]
    tensor_copies: Ints

    @property
    def has_bulk_or_mbarriers(self) -> bool:
        return bool(np.asarray(self.packed)["action"].max() >= Action.BULK_LOAD)


@lru_cache(maxsize=_KERNELS_KEPT)
def decode(code: tuple[Instruction, ...], gpu: Parameters) -> Program:
    if any(len(instruction.values) > MAX_VECTORS for instruction in code):
        raise Unsupported(f"an instruction records more than {MAX_VECTORS} values")
    ops = [draft(Op) for _ in code]
    classes = [_classify(instruction) for instruction in code]
    named = [_dependences(*pair, gpu.control_bits) for pair in zip(code, classes, strict=True)]
    # A register that nothing writes is always ready, and needs no slot.
    slots = _numbered(name for names in named for name in names.writes)
    code_lines = _numbered((each.function, each.pc // gpu.instruction_fetch_bytes) for each in code)
    constants = list(_constant_lines(code))
    constant_lines = _numbered(line for line in constants if line is not None)
    has_warpgroups = any(kind.action == Action.ASYNC_MMA for kind in classes)
    operands: list[int] = []
    copies: list[list[int]] = []
    for op, instruction, kind, names, constant in zip(
        ops, code, classes, named, constants, strict=True
    ):
        op.reads = len(operands)
        operands += [slots[name] for name in names.reads if name in slots]
        op.writes = len(operands)
        operands += [slots[name] for name in names.writes]
        op.end = len(operands)
        op.guard = slots.get(_guard(instruction), NONE)
        function, line = instruction.function, instruction.pc // gpu.instruction_fetch_bytes
        op.pc = (function & 0xFFFF) << 40 | instruction.pc & (1 << 40) - 1
        op.code_line = code_lines[function, line]
        op.next_code_line = code_lines.get((function, line + 1), NONE)
        op.constant_line = NONE if constant is None else len(code_lines) + constant_lines[constant]
        _set_timing(op, instruction, kind, gpu)
        op.lane_flops = arithmetic.lane_flops(instruction.opcode)
        op.tensor_flops = arithmetic.tensor_flops(instruction.opcode, kind)
        if kind.action != Action.COMPUTE:
            _set_arguments(op, instruction, kind)
        _set_activity(op, instruction, kind)
        if op.action in (Action.BULK_LOAD, Action.BULK_STORE) and op.tensor_copy != LISTED:
            vectors = copy_vectors(instruction)
            op.tensor_copy = len(copies) if vectors else NONE
            copies += [vectors] if vectors else []
        if has_warpgroups and op.action == Action.BARRIER_SYNC and (op.number, op.count) == (0, 4):
            # cuBLAS's warpgroups share this one. Their products keep each in step on a GPU.
            op.number = UNNAMED
    return Program(
        ops,
        pack(Op, ops),
        np.array(operands, np.uint32),
        len(slots),
        len(code_lines) + len(constant_lines),
        classes,
        np.array(copies, np.int64).reshape(-1, COPY_WORDS),
    )


def _constant_lines(code: Sequence[Instruction]) -> Iterator[Hashable]:
    """The line of constants that each instruction reads, or None.

    Accel-Sim's text has no such operands. Its first n loads of constants are taken to read
    sqrt(n) lines, as is usual in traces that have them.
    """
    loads = 0
    for instruction in code:
        if instruction.destinations is None:
            yield _constant_line(instruction.operands)
        elif instruction.opcode.startswith(("LDC", "ULDC")):
            loads += 1
            yield isqrt(loads)
        else:
            yield None


@lru_cache(maxsize=1 << 16)
def _constant_line(operands: tuple[str, ...]) -> tuple[str, int] | None:
    found = _CONSTANT.search(" ".join(operands))
    return (found[1], int(found[2] or "0", 16) // _CONSTANT_LINE_BYTES) if found else None


def _numbered(keys: Iterable[Hashable]) -> dict[Hashable, int]:
    return {key: number for number, key in enumerate(dict.fromkeys(keys))}


def _classify(instruction: Instruction) -> OpClass:
    has_address = ADDRESS in instruction.values or (
        instruction.opcode.startswith("UTCBAR") and bool(instruction.values)
    )
    kind = opcodes.known_class(instruction.opcode) or opcodes.assumed_class(
        instruction.opcode, has_address, bool(registers(instruction).writes)
    )
    if kind.action in (*_ADDRESSED, *_MBARRIER) and not has_address:
        in_shared = kind.space == Space.SHARED or kind.action in _MBARRIER
        return opcodes.SHUFFLE if in_shared else opcodes.TEXTURE
    return kind


def _guard(instruction: Instruction) -> str:
    if instruction.destinations is None:
        return instruction.guard.lstrip("!")
    return _SOME_PREDICATE if instruction.opcode.startswith(("BRA", "EXIT")) else ""


def _dependences(instruction: Instruction, kind: OpClass, control_bits: bool) -> Registers:
    control = instruction.control if control_bits else None
    reads, writes = _registers(
        instruction.opcode, instruction.operands, instruction.destinations, instruction.width
    )
    if instruction.destinations is not None and _COMPARES.match(instruction.opcode):
        writes += (_SOME_PREDICATE,)
    if kind.action == Action.ASYNC_MMA:
        # Products chain through their accumulators at full rate; the warp awaits their group.
        writes = ()
    if control is not None:
        reads += tuple(f"SB{bit}" for bit in range(_SCOREBOARDS) if control >> 11 + bit & 1)
        if (barrier := control >> 5 & 7) < _SCOREBOARDS:
            writes += (f"SB{barrier}",)
    return Registers(reads, writes)


@lru_cache(maxsize=1 << 16)
def _registers(
    opcode: str, operands: tuple[str, ...], destinations: int | None, width: int
) -> Registers:
    """Without the guard. Cached, because a run's launches share most of their instructions."""
    return registers(Instruction(0, opcode, operands, destinations, width=width))


def _set_timing(op: Op, instruction: Instruction, kind: OpClass, gpu: Parameters) -> None:
    op.action = kind.action
    # Where FP32 has twice the lanes of the integer pipe, half of them also multiply integers.
    shares_fp32 = kind.pipe == Pipe.IMAD and gpu.fp32_lanes <= gpu.int_lanes
    op.pipe = Pipe.FP32 if shares_fp32 else kind.pipe
    is_product = kind.pipe == Pipe.TENSOR or kind.action == Action.TENSOR_MEMORY_MMA
    op.lowers_clock = is_product and mma_input_bits(instruction.opcode) < 64
    op.interval = interval = _interval(instruction, kind, gpu)
    op.latency = getattr(gpu, kind.latency) + (interval if kind.pipe == Pipe.TENSOR else 0)
    if instruction.control is not None and gpu.control_bits:
        op.stall = max(instruction.control & 15, 1)
    else:
        op.stall = _BRANCH_STALL if kind is opcodes.BRANCH else 1


def _interval(instruction: Instruction, kind: OpClass, gpu: Parameters) -> int:
    match kind.pipe:
        case Pipe.NONE:
            return 0
        case Pipe.FP32:
            return ceil(WARP_SIZE / gpu.fp32_lanes) * (1 + (kind is opcodes.FP32_PAIR))
        case Pipe.INT | Pipe.IMAD:
            is_wide = instruction.opcode.startswith(("IMAD.WIDE", "IMAD.HI"))
            return ceil(WARP_SIZE / gpu.int_lanes) * (1 + is_wide)
        case Pipe.FP64:
            return ceil(WARP_SIZE / gpu.fp64_lanes)
        case Pipe.SFU:
            return ceil(WARP_SIZE / gpu.sfu_lanes)
        case Pipe.UNIFORM:
            return _UNIFORM_INTERVAL
        case Pipe.MEMORY:
            return gpu.load_store_interval
        case Pipe.TENSOR:
            return _tensor_interval(instruction, kind, gpu)


def _tensor_interval(instruction: Instruction, kind: OpClass, gpu: Parameters) -> int:
    opcode = instruction.opcode
    shape, bits = mma_shape(opcode) or (16, 8, 16), mma_input_bits(opcode)
    # Against FP16, the rate goes inversely with an element's size.
    work = prod(shape) * bits / 16 / (2 if ".SP" in opcode else 1)
    if ".F32" in opcode and ".SF" not in opcode:
        work /= gpu.fp32_sums_rate
    cycles = work / gpu.tensor_fma_per_cycle
    if bits == 64:
        cycles = prod(shape) / gpu.fp64_tensor_fma_per_cycle
    if kind.action == Action.ASYNC_MMA:
        cycles = max(work / _WARPGROUP / gpu.warpgroup_fma_per_cycle, _reading_cycles(instruction))
    return min(max(ceil(cycles), 2), 1 << 20)


def _reading_cycles(product: Instruction) -> float:
    """Four warps share the product, and read B, and A unless it is in registers, from shared."""
    m, n, k = mma_shape(product.opcode) or (16, 8, 16)
    sources = [each for each in product.operands[1:] if each.startswith("R")]
    rows = n if len(sources) > 1 else n + m
    return rows * k * mma_input_bits(product.opcode) / 8 / _SHARED_BYTES_PER_CYCLE


def _set_activity(op: Op, instruction: Instruction, kind: OpClass) -> None:
    op.kind, op.operations = arithmetic.operations(instruction.opcode, kind)
    reads, writes = _registers(
        instruction.opcode, instruction.operands, instruction.destinations, instruction.width
    )
    op.registers = sum(name.startswith("R") for name in (*reads, *writes))
    if kind.action == Action.ASYNC_MMA:
        op.wavefronts = round(_reading_cycles(instruction) / _WARPGROUP)
    elif kind.action == Action.COPY:
        op.wavefronts = ceil(op.width * WARP_SIZE / _SHARED_BYTES_PER_CYCLE)
    elif kind.action == Action.SHUFFLE:
        op.wavefronts = 1


def _set_arguments(op: Op, instruction: Instruction, kind: OpClass) -> None:
    base, *modifiers = instruction.opcode.split(".")
    addresses = [place for place, name in enumerate(instruction.values) if name == ADDRESS]
    op.address_vector = addresses[-1] if addresses else NONE
    op.number_vector = op.count_vector = NONE
    if kind.action in _ADDRESSED:
        _set_access(op, instruction, kind, base, modifiers)
    elif kind.action in (Action.BARRIER_SYNC, Action.BARRIER_ARRIVE):
        _set_barrier(op, instruction)
    elif kind.action in _MBARRIER:
        _set_mbarrier(op, instruction, modifiers)
    elif kind.action in (Action.BULK_LOAD, Action.BULK_STORE):
        _set_bulk_copy(op, instruction, modifiers)
    elif kind.action == Action.WAIT_GROUPS:
        op.number = PRODUCTS if base == "WARPGROUP" else COPIES
        in_flight = max(0, instruction.immediate or 0, *map(_immediate, instruction.operands))
        op.count = min(in_flight, GROUPS_KEPT)
    elif kind.action == Action.ASYNC_MMA:
        op.commits = any(operand.startswith("gsb") for operand in instruction.operands)
    elif kind.action == Action.TENSOR_MEMORY_MMA:
        _set_tensor_memory_product(op, instruction, base, modifiers)
    elif kind.action == Action.FENCE:
        op.bypasses_l1 = "CTA" not in modifiers


def _set_access(
    op: Op, instruction: Instruction, kind: OpClass, base: str, modifiers: list[str]
) -> None:
    op.space = kind.space
    values = instruction.values
    op.readers_vector = values.index(READERS) if READERS in values else NONE
    # A power of two, whatever the trace says.
    op.width = 1 << min(instruction.width or 4, _WIDEST_ACCESS).bit_length() - 1
    op.bypasses_l1 = bool({"BYPASS", "GPU", "MMIO", "CG", "CV"} & set(modifiers)) or (
        # Volta marks every plain access SYS.
        "SYS" in modifiers and "STRONG" in modifiers
    )
    op.fetch_bytes = LINE_BYTES if {"LTC128B", "LTC256B"} & set(modifiers) else 0
    op.serialises = kind.action == Action.ATOMIC and "POPC" not in modifiers
    if base in ("LDSM", "STSM"):
        op.is_matrix, op.width = True, 16
        op.count = int(modifiers[-1]) if modifiers[-1:] in (["2"], ["4"]) else 1


def _set_tensor_memory_product(
    op: Op, instruction: Instruction, base: str, modifiers: list[str]
) -> None:
    descriptor = re.search(r"idesc\[(\w+)", " ".join(instruction.operands))
    op.number_vector = _vector_of(instruction, descriptor[1]) if descriptor else NONE
    if op.number_vector == NONE:
        raise Unsupported(f"{base} has its shape in a descriptor, which the trace does not record")
    op.width = 256 // mma_input_bits(base.removeprefix("UTC"))
    op.count = 1 + ("2CTA" in modifiers)
    # Alone, a block's product of 64 rows leaves half of the tensor cores idle.
    op.number = 0 if {"2CTA", "WS"} & set(modifiers) else 128
    op.reads_rows = instruction.operands[0].startswith("gdesc")


def _set_barrier(op: Op, instruction: Instruction) -> None:
    if instruction.opcode.startswith("UCGABAR"):
        op.number = CLUSTER_BARRIER
    elif instruction.destinations is not None and instruction.second_immediate is None:
        # Older text has the last immediate alone: the size if there is one, or the name.
        last = instruction.immediate or 0
        op.number = UNNAMED if last >= WARP_SIZE else last % NAMED_BARRIERS
        op.count = min(max(last, 0) // WARP_SIZE, WARP_SIZE)
    else:
        name, size = _barrier_operands(instruction)
        op.number_vector = _vector_of(instruction, name)
        op.count_vector = _vector_of(instruction, size)
        is_lost = instruction.destinations and op.number_vector == NONE
        op.number = UNNAMED if is_lost else _immediate(name) % NAMED_BARRIERS
        op.count = min(_immediate(size) // WARP_SIZE, WARP_SIZE)


def _barrier_operands(instruction: Instruction) -> tuple[str, str]:
    """Its name and size, as SASS. Accel-Sim 2.0 lists a name's register as a destination."""
    operands = list(instruction.operands)
    if instruction.second_immediate is not None:
        immediates = [hex(instruction.immediate or 0), hex(instruction.second_immediate)]
        if not instruction.destinations:
            operands.insert(0, immediates.pop(0))
        operands += immediates
    name, size, *_ = *operands, "", ""
    return name, size


def _set_mbarrier(op: Op, instruction: Instruction, modifiers: list[str]) -> None:
    last = instruction.operands[-1] if instruction.operands else ""
    op.number_vector = _vector_of(instruction, last)
    if op.action == Action.MBARRIER_WAIT:
        op.number = 0 if last in ("RZ", "URZ") else NONE  # the parity
    elif op.action == Action.MBARRIER_INIT:
        op.count_vector = _vector_of(instruction, last, 1)
    elif instruction.opcode.startswith("UTCBAR"):
        op.multicast_vector = op.number_vector if "MULTICAST" in modifiers else NONE
        op.follows_products, op.address_vector, op.number_vector = True, 0, NONE
    elif "LDGSTSBAR" in modifiers:
        op.follows_copies, op.number, op.number_vector = True, int("ARVCNT" in modifiers), NONE
    else:
        # AxTy: x arrivals and y bytes, where R is the register. Without it: one arrival and R.
        form = next((m for m in modifiers if re.fullmatch(r"A[01R]T[01RX]", m)), "A1TR")
        op.number = 0 if form[1] == "0" else 1
        op.expects_bytes = form[3] == "R"
        op.count_vector = op.number_vector if op.expects_bytes else NONE
        if form[1] != "R":
            op.number_vector = NONE


def _set_bulk_copy(op: Op, instruction: Instruction, modifiers: list[str]) -> None:
    """Its operands are the first of several uniform registers each:

    UTMALDG [shared address, mbarrier, coordinates], [descriptor], receivers
    UTMASTG [shared address, coordinates], [descriptor]
    UBLKCP [destination, and a load's mbarrier], [source], receivers and size
    """
    named = (re.fullmatch(r"\[?(UR\d+)\]?", operand) for operand in instruction.operands)
    shared, other, last, *_ = *(found[1] for found in named if found), "", "", ""
    is_plain, is_load = instruction.opcode.startswith("UBLK"), op.action == Action.BULK_LOAD
    if is_plain and not is_load:
        shared, other = other, shared
    op.global_vector = op.multicast_vector = NONE
    op.count = "MULTICAST" in modifiers
    if instruction.values == boxes.BOX:
        op.tensor_copy, op.number_vector = LISTED, boxes.MBARRIER if is_load else NONE
    if shared not in instruction.values:
        return
    op.tile_vectors = (1 << len(instruction.values)) - 1
    op.address_vector = _vector_of(instruction, shared)
    op.number_vector = _vector_of(instruction, shared, 1) if is_load else NONE
    op.multicast_vector = _vector_of(instruction, last) if "MULTICAST" in modifiers else NONE
    if is_plain:
        op.count_vector, low = _vector_of(instruction, last), _vector_of(instruction, other)
        op.global_vector = low if _vector_of(instruction, other, 1) == low + 1 else NONE
    for vector in (op.address_vector, op.number_vector):
        op.tile_vectors &= ~(1 << vector) if vector != NONE else -1


def _vector_of(instruction: Instruction, operand: str, later: int = 0) -> int:
    """Which vector records a register, or the one `later` places after it."""
    found = re.match(r"(U?R)(\d+)", operand)
    name = f"{found[1]}{int(found[2]) + later}" if found else ""
    return instruction.values.index(name) if name in instruction.values else NONE


def _immediate(operand: str) -> int:
    return int(operand, 16) if re.fullmatch(r"0x[0-9a-fA-F]+", operand) else 0
