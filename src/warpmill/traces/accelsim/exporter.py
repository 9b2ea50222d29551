"""From a trace to Accel-Sim's grouped text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import BinaryIO

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill.traces.accelsim.body import STORE_DATA
from warpmill.traces.accelsim.endings import NotRecorded, ending_of, vectors_in
from warpmill.traces.accelsim.header import (
    NEWEST_VERSION,
    format_header,
    text_grid,
    tracer_version,
    with_version,
)
from warpmill.traces.accelsim.operands import BULK_COPIES, as_listed, as_listed_by_release_2
from warpmill.traces.accelsim.render import LANE_BYTES, count_instructions, new_templates, render
from warpmill.traces.accelsim.tracez import BLOCK_LINES, CLUSTER_LINES
from warpmill.traces.geometry import block_position
from warpmill.traces.kernel import ADDRESS, COMMITS, WARP_SIZE, Instruction, Kernel
from warpmill.traces.reader import Trace
from warpmill.traces.stream import PIECE_WORDS, Words, after_instruction, index_of

# Below this version, Accel-Sim expects the block and warp on every line of grouped text too.
_FIRST_WITHOUT_PREFIX = 3
_PREFIX_BYTES = 64


def export_text(
    trace: Trace,
    target: BinaryIO,
    code: Sequence[Instruction] | None = None,
    kernel: Kernel | None = None,
    version: int | None = None,
) -> None:
    """Write grouped text. `code` and `kernel` stand in for the trace's, as for renaming opcodes.

    Without a `version`, imported text keeps its own, and warpmill's traces get version 5.
    A cut launch comes out as a one-dimensional grid of its traced blocks alone, so whoever
    simulates the text has to extrapolate.
    """
    kernel = kernel or trace.kernel
    kernel = with_version(kernel, version) if version else kernel
    grid = text_grid(kernel)
    code = trace.code if code is None else code
    if [each.values for each in code] != [each.values for each in trace.code]:
        raise ValueError("`code` does not match the trace's instructions")
    has_values = tracer_version(kernel) >= NEWEST_VERSION
    # Release 2.0 calls its text version 5 if it leaves out the values.
    release_2 = has_values or (not version and code[0].second_immediate is not None)
    try:
        lines = _Lines(code, release_2, has_values)
    except NotRecorded as lacking:
        cause = f"version {NEWEST_VERSION} needs {lacking}, which the trace lacks"
        raise WarpmillError(f"{trace.name}: {cause}") from None
    prefixed = tracer_version(kernel) < _FIRST_WITHOUT_PREFIX
    # The lines of whole clusters show their shape.
    header = replace(kernel, cluster=(1, 1, 1)) if release_2 and not kernel.cut else kernel
    target.write(format_header(header, lines.line_info).encode())
    ordinal = 0
    for (warps, start, words), first_sequel, sequels in trace.openings():
        for warp, first, end, sequel, more in np.c_[
            warps, start[:-1], start[1:], first_sequel, sequels
        ].tolist():
            block, index = divmod(ordinal, kernel.warps_per_block)
            position = block_position(grid, block)
            if index == 0:
                target.write(BLOCK_LINES % position)
            if index == 0 and release_2:
                target.write(_cluster_lines(kernel, warp // kernel.warps_per_block))
            # The count comes first, so a long warp is decoded twice rather than held.
            numbers = range(sequel, sequel + more)
            count = count_instructions(words[first:end])
            count += sum(count_instructions(trace.sequel(number)) for number in numbers)
            target.write(b"\nwarp = %d\ninsts = %d\n" % (index, count))
            prefix = b"%d %d %d %d " % (*position, index) if prefixed else b""
            target.writelines(lines.of(words[first:end], prefix))
            for number in numbers:
                target.writelines(lines.of(trace.sequel(number), prefix))
            if index == kernel.warps_per_block - 1:
                target.write(b"\n#END_TB\n")
            ordinal += 1


def _cluster_lines(kernel: Kernel, block: int) -> bytes:
    """`block` is its id in the whole grid."""
    cluster, (x, y, z) = np.divmod(block_position(kernel.grid, block), kernel.cluster)
    width, height, _ = kernel.cluster
    return CLUSTER_LINES % (*cluster, x, y, z, (z * height + y) * width + x)


class _Lines:
    def __init__(self, code: Sequence[Instruction], release_2: bool, has_values: bool) -> None:
        listed = list(map(as_listed_by_release_2 if release_2 else as_listed, code))
        self.line_info = any(each.line is not None for each in listed)
        self._no_values = ["NoVal"] * has_values
        self._endings = [
            ending_of(*pair)
            if has_values or (release_2 and pair[0].opcode.startswith(BULK_COPIES))
            else None
            for pair in zip(code, listed, strict=True)
        ]
        self._last_fields = [
            _spaced(*self._no_values) if each.opcode.startswith(BULK_COPIES) else ""
            for each in listed
        ]
        self._templates = new_templates(len(listed))
        text = bytearray()
        for index, instruction in enumerate(listed):
            unfinished = self._endings[index] is not None
            parts = [part.encode() for part in self._fixed_text(instruction, unfinished)]
            bounds = accumulate(map(len, parts), initial=len(text))
            self._templates[index] = (*bounds, *_vectors_to_list(instruction), unfinished)
            text += b"".join(parts)
        self._text = np.frombuffer(text, np.uint8)
        longest = int(np.max(self._templates["end"] - self._templates["start"]))
        a_word = longest + _PREFIX_BYTES + WARP_SIZE * LANE_BYTES
        self._out = np.empty(PIECE_WORDS * a_word, np.uint8)

    def of(self, words: Words, prefix: bytes) -> Iterator[bytes]:
        lead = np.frombuffer(prefix, np.uint8)
        while len(words):
            size, at = render(words, self._templates, self._text, lead, self._out)
            yield self._out[:size].tobytes()
            if at == len(words):
                return
            index, end = index_of(words[at]), after_instruction(words, at)
            if ending := self._endings[index]:
                yield f"{ending(vectors_in(words[at:end]))}{self._last_fields[index]}\n".encode()
            words = words[end:]

    def _fixed_text(self, instruction: Instruction, unfinished: bool) -> tuple[str, str, str]:
        """The text before the mask, up to the addresses, and after them."""
        opcode, second = instruction.opcode, instruction.second_immediate
        line = [instruction.line or 0] if self.line_info else []
        written = instruction.operands[: instruction.destinations]
        read = [each for each in instruction.operands[len(written) :] if each != COMMITS]
        middle: list[object] = [len(written), *written, opcode, len(read), *read]
        tail: list[object] = []
        if not (unfinished and opcode.startswith(BULK_COPIES)):
            if second is not None and "GMMA" in opcode:
                middle.append(int(COMMITS in instruction.operands))
            middle.append(instruction.width if ADDRESS in instruction.values else 0)
            tail += [each for each in (instruction.immediate, second) if each is not None]
            tail += ["Val"] if unfinished else self._no_values
        if stored := [name for name in instruction.values if name.startswith(STORE_DATA)]:
            tail += [stored[0].rpartition(" ")[0], len(stored)]
        return _spaced(*line, f"{instruction.pc:04x}"), _spaced(*middle), _spaced(*tail)


def _spaced(*fields: object) -> str:
    return "".join(f"{field} " for field in fields)


def _vectors_to_list(instruction: Instruction) -> tuple[int, int]:
    """The last address, which for LDGSTS is the global one, and the first stored value."""
    values = list(enumerate(instruction.values))
    address = max((at for at, name in values if name == ADDRESS and instruction.width), default=-1)
    return address, next((at for at, name in values if name.startswith(STORE_DATA)), 0)
