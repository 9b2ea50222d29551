"""The lines after the header: their layout, their static instructions, and what can be wrong."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill.traces.accelsim import scan
from warpmill.traces.accelsim.fields import octets_of
from warpmill.traces.accelsim.header import NEWEST_VERSION, text_grid, tracer_version
from warpmill.traces.accelsim.operands import BULK_COPIES
from warpmill.traces.accelsim.source import TextSource
from warpmill.traces.arrays import first_row
from warpmill.traces.boxes import BOX
from warpmill.traces.geometry import block_position, format_dim
from warpmill.traces.kernel import ADDRESS, COMMITS, Instruction, Kernel
from warpmill.traces.stream import Pieces

STORE_DATA = "STORE_DATA"
IRREGULAR_COPIES = "irregular_copies"

# An instruction line up to its first register or opcode. The group has the fields before the PC.
_LINE = re.compile(
    rb"^[ \t]*((?:\d+[ \t]+){0,16}?)[0-9a-fA-F]+[ \t]+[0-9a-fA-F]{1,8}[ \t]+\d[ \t]+[A-Z]", re.M
)
_OPCODE = re.compile(r"[A-Z][\w.]*", re.A)
_REGISTER = re.compile(r"U?R[0-9]{1,3}")
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_PLACE_FIELDS, _CORE_FIELDS, _CLUSTER_FIELDS = 4, 2, 7
# More than the words of one instruction, which may be written before it is found to be bad.
_SPARE_WORDS = 512


class Body:
    """Reads the rest of `source`. `code` grows as `batches` meets new static instructions."""

    def __init__(self, source: TextSource, kernel: Kernel) -> None:
        first = source.peek_line()
        if first is None:
            cause = "no instruction follows the header; the file is cut short"
            raise source.error(source.lines_read, cause)
        self.raw = not first.startswith(("#", "thread", "warp", "insts"))
        self.code: list[Instruction] = []
        self._source, self._kernel = source, kernel
        self._grid = text_grid(kernel)
        self._warps = kernel.traced_blocks * kernel.warps_per_block
        self._keys = scan.new_keys()
        self._states = scan.new_state()
        self._state = state = first_row(self._states)
        state["grid_x"], state["grid_y"], state["grid_z"] = self._grid
        state["warps_per_block"] = kernel.warps_per_block
        state["raw"] = state["prefixed"] = self.raw
        state["release_2"] = tracer_version(kernel) >= NEWEST_VERSION
        state["line"] = source.lines_read

    @property
    def line_info(self) -> bool:
        return bool(self._state["line_info"])

    def whole_kernel(self) -> Kernel:
        """The header with what only the body shows, once that has been read."""
        kernel, state = self._kernel, self._state
        x, y, z = (int(state[f"cluster_{axis}"]) + 1 for axis in "xyz")
        if kernel.cluster == (1, 1, 1):
            kernel = replace(kernel, cluster=(x, y, z))
            if any(size % part for size, part in zip(kernel.grid, kernel.cluster, strict=True)):
                cause = f"clusters of {format_dim(kernel.cluster)} do not divide the grid"
                raise self._error(state["line"], f"{cause} {format_dim(kernel.grid)}")
        if copies := int(state["irregular_copies"]):
            kernel = replace(kernel, repairs={**kernel.repairs, IRREGULAR_COPIES: copies})
        return kernel

    def batches(self) -> Iterator[Pieces]:
        """Pieces in file order, with warps numbered by their place in the file's grid."""
        state = self._state
        for chunk in self._source.chunks():
            if not self.code:
                self._detect_layout(chunk)
            # Every word, and so every line, takes at least a byte of text.
            warp, start, words = np.empty((3, len(chunk) + _SPARE_WORDS), np.int64)
            text = np.frombuffer(chunk, np.uint8), octets_of(chunk)
            fault = scan.scan(self._states, self._keys, *text, warp, start, words)
            self._source.lines_read = int(state["line"])
            self._parse_new_keys()
            if fault:
                raise self._explain(fault, chunk[state["at"] : chunk.index(b"\n", state["at"])])
            pieces = state["pieces"]
            yield Pieces(warp[:pieces], start[: pieces + 1], words[: state["words"]])
        if not self.raw and (state["expected"] != scan.BEGIN or state["warp"] < self._warps):
            cause = f"the file ends where {self._expected()} should follow"
            raise self._error(state["line"], f"{cause}; it is cut short or lacks thread blocks")

    def _detect_layout(self, chunk: bytes) -> None:
        """Neither the version nor the format line of a header can be trusted for the columns."""
        if not (first := _LINE.match(chunk, 1) if self.raw else _LINE.search(chunk)):
            return
        line = self._state["line"] + chunk.count(b"\n", 0, first.start())
        leading = len(first[1].split())
        prefixed = self.raw or leading >= _PLACE_FIELDS
        extra = leading - _PLACE_FIELDS * prefixed
        if self.raw:
            self._state["release_2"] = extra >= _CLUSTER_FIELDS
            extra -= _CLUSTER_FIELDS * self._state["release_2"]
        if extra >= _CORE_FIELDS:
            cause = "SM and warp slot columns are not supported; trace without TOOL_TRACE_CORE"
            raise self._error(line, cause)
        if extra < 0:
            cause = "an instruction with neither '#BEGIN_TB' before it nor its block and warp"
            raise self._error(line, cause)
        self._state["prefixed"], self._state["line_info"] = prefixed, extra

    def _parse_new_keys(self) -> None:
        rows = self._keys.rows[len(self.code) : self._state["keys"]]
        columns = ["pc", "source_line", "start", "end", "first_line"]
        for pc, source_line, start, end, line in rows[columns].tolist():
            fields = self._keys.text[start:end].tobytes().decode().split()
            try:
                instruction = self._parse(pc, source_line if self.line_info else None, fields)
            except ValueError as error:
                raise self._error(line, f"{error}{self._if_last(line)}") from None
            self.code.append(instruction)

    def _parse(self, pc: int, source_line: int | None, fields: list[str]) -> Instruction:
        written = _count(fields[0])
        opcode, sources, *rest = fields[1 + written :]
        registers = (*fields[1 : 1 + written], *rest[: _count(sources)])
        if not _OPCODE.fullmatch(opcode):
            raise ValueError(f"{opcode!r} is not an opcode")
        for register in registers:
            if not _REGISTER.fullmatch(register):
                raise ValueError(f"{register!r} is not a register")
        instruction = Instruction(pc, opcode, registers, written, line=source_line)
        rest, release_2 = rest[_count(sources) :], self._state["release_2"]
        if release_2 and opcode.startswith(BULK_COPIES):
            return instruction._replace(values=BOX, immediate=0, second_immediate=0)
        is_product = release_2 and opcode[1:5] == "GMMA"
        if is_product and _count(rest.pop(0)):
            instruction = instruction._replace(operands=(*registers, COMMITS))
        width, *tail = rest
        values = [ADDRESS] if _count(width) else []
        if tail[-3:-2] == [STORE_DATA] and values:
            *tail, _, kind, count = tail
            values += [f"{STORE_DATA} {kind} REG{number}" for number in range(_count(count))]
        elif release_2 and tail[-1:] in (["Val"], ["NoVal"]):
            values += registers if tail.pop() == "Val" and not is_product else ()
        first, second, *_ = *self._immediates(tail), None, None
        return instruction._replace(
            width=int(width), values=tuple(values), immediate=first, second_immediate=second
        )

    def _immediates(self, tail: list[str]) -> list[int]:
        """The first instruction settles how many end a line."""
        expected = min(len(tail), 1 + self._state["release_2"])
        if self.code:
            expected = 2 - (self.code[0].immediate, self.code[0].second_immediate).count(None)
        if len(tail) < expected:
            raise ValueError("the line lacks a field: an address or an immediate")
        if len(tail) > expected or not all(map(_INTEGER.fullmatch, tail)):
            raise ValueError(f"the line has unexpected fields at its end: {' '.join(tail)[:60]!r}")
        return list(map(int, tail))

    def _explain(self, fault: int, line: bytes) -> WarpmillError:
        found = line.decode().strip()
        number = self._state["line"]
        if fault == scan.TOO_MUCH_CODE:
            cause = f"more than the limit of {scan.MAX_STATIC_LINES} distinct instructions"
        elif fault == scan.BAD_PLACE:
            warps = self._state["warps_per_block"]
            home = f"a grid of {format_dim(self._grid)} with {warps} warps a block"
            cause = f"{' '.join(found.split()[:4])!r} is no place in "
            cause += home if self.raw else self._warp_name(self._state["warp"])
        elif fault == scan.BAD_ADDRESSES:
            cause = f"the addresses do not fit the mask and the address mode: {found[:80]!r}"
        elif fault == scan.BAD_FIELDS:
            cause = f"not an instruction: {found[:80]!r}"
        else:
            cause = self._misplaced(fault, found, is_instruction=bool(_LINE.match(line)))
        return self._error(number, cause + self._if_last(number))

    def _misplaced(self, fault: int, found: str, is_instruction: bool) -> str:
        state = self._state
        expected, warp = state["expected"], state["warp"]
        promise = f"line {state['declared_at']} says 'insts = {state['declared']}'"
        if expected == scan.INSTRUCTION and found.startswith(("#", "warp", "thread", "insts")):
            count = state["declared"] - state["remaining"]
            return f"{self._warp_name(warp)} has {count} instructions, but {promise}"
        if is_instruction and (
            expected == scan.END or (expected == scan.WARP and warp % state["warps_per_block"])
        ):
            return f"{self._warp_name(warp - 1)} has more instructions, but {promise}"
        if expected == scan.BLOCK and warp == self._warps:
            return f"{found[:60]!r} is one block more than the grid {format_dim(self._grid)} has"
        if expected == scan.COUNT and fault == scan.WRONG_NUMBER:
            return f"{self._warp_name(warp)} is missing: it has {found[:60]!r}"
        if fault == scan.WRONG_NUMBER or (expected == scan.WARP and found == "#END_TB"):
            return f"{self._expected()} is missing or out of order: found {found[:60]!r}"
        return f"expected {self._expected()}, found {found[:60]!r}"

    def _expected(self) -> str:
        warp = self._state["warp"]
        return {
            scan.BEGIN: f"'#BEGIN_TB' of {self._block_name(warp)}"
            if warp < self._warps
            else "the end of the file",
            scan.BLOCK: self._block_name(warp),
            scan.WARP: self._warp_name(warp),
            scan.COUNT: f"'insts =' of {self._warp_name(warp)}",
            scan.INSTRUCTION: f"an instruction of {self._warp_name(warp)}",
            scan.END: f"'#END_TB' of {self._block_name(warp - 1)}",
        }[self._state["expected"]]

    def _block_name(self, warp: int) -> str:
        block = int(warp // self._state["warps_per_block"])
        return f"thread block {format_dim(block_position(self._grid, block))}"

    def _warp_name(self, warp: int) -> str:
        return f"warp {warp % self._state['warps_per_block']} of {self._block_name(warp)}"

    def _if_last(self, line: int) -> str:
        cut = self._source.ends_in_mid_line and line == self._state["line"]
        return "; the file is cut short" if cut else ""

    def _error(self, line: int, cause: str) -> WarpmillError:
        return self._source.error(int(line), cause)


def _count(field: str) -> int:
    if not (field.isascii() and field.isdigit() and len(field) < 5):
        raise ValueError(f"expected a count or a width, found {field!r}")
    return int(field)
