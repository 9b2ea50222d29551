"""Writing a .wmt file."""

from collections.abc import Sequence
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill.traces.arrays import first_row
from warpmill.traces.geometry import WarpOrder, impossible_field, name_warp
from warpmill.traces.kernel import Counts, Instruction, Kernel
from warpmill.traces.stream import MAX_STATIC_INSTRUCTIONS, Pieces, Words
from warpmill.traces.wmt import metadata, split
from warpmill.traces.wmt.encode import Encoder, split_and_encode
from warpmill.traces.wmt.frames import FrameWriter, Kind
from warpmill.traces.wmt.predict import OPENINGS_WORDS

_BATCH_BYTES = 1 << 20
_BATCH_SEQUELS = 1024


class IncompleteTrace(WarpmillError):
    """The warps are not those that the header implies. The caller knows which file to blame."""


class TraceWriter:
    """Writes one launch to `stream`, which stays open and need not seek.

    The same launch always gives the same digest, however its static instructions are numbered,
    its vectors spelt or its warps batched.
    """

    def __init__(self, stream: BinaryIO, kernel: Kernel, compress: bool = True) -> None:
        _check(kernel)
        self._kernel = kernel
        self._frames = FrameWriter(stream, compress)
        self._encoder = Encoder()
        self._progress = split.new_progress()
        self._order = WarpOrder(kernel)
        self._state = first_row(self._progress)
        # Only the pages that the kernel's indexes touch are ever allocated.
        self._numbers = np.zeros(MAX_STATIC_INSTRUCTIONS, np.int32)
        self._vectors_seen = np.zeros(MAX_STATIC_INSTRUCTIONS, np.int8)
        self._buffer = np.empty(split.BUFFER_WORDS, np.int64)
        self._opening_start = np.zeros(OPENINGS_WORDS + 1, np.int64)
        self._sequels = np.zeros(OPENINGS_WORDS, np.int64)
        self._bounds = np.zeros(3, np.int64)
        self._batch = np.empty(_BATCH_BYTES, np.uint8)
        self._batch_ends = np.empty(_BATCH_SEQUELS, np.int64)

    def add(self, pieces: Pieces) -> None:
        """Take whole instructions of warps in ascending order; a repeated id continues a warp."""
        warp, start, words = (np.ascontiguousarray(part, np.int64) for part in pieces)
        if len(start) != len(warp) + 1 or (np.diff(start, prepend=0, append=len(words)) < 0).any():
            raise ValueError("`start` does not bound one piece of `words` for each warp")
        state = self._state
        self._check_order(warp[np.diff(start) > 0])
        state["piece"], state["at"] = 0, start[0]
        while (status := self._split((warp, start, words))) != split.NEEDS_INPUT:
            if status == split.SEQUEL_READY:
                self._write_sequel()
            elif status == split.OPENINGS_READY:
                self._write_openings()
            else:
                name = name_warp(self._kernel, int(state["warp"]))
                raise ValueError(f"{name} has an instruction with the wrong vectors")
        if state["warps"] > self._kernel.traced_blocks * self._kernel.warps_per_block:
            raise IncompleteTrace(f"{name_warp(self._kernel, int(state['warp']))} is off the grid")

    def finish(self, code: Sequence[Instruction], kernel: Kernel | None = None) -> str:
        """End the file and return its digest.

        `code` is what the head words index. `kernel` replaces the header, but not its blocks.
        """
        kernel, first, state = kernel or self._kernel, self._kernel, self._state
        _check(kernel)
        if (kernel.grid, kernel.block, kernel.cut) != (first.grid, first.block, first.cut):
            raise ValueError("the final header has other thread blocks than the first")
        warps = int(state["warps"])
        if warps < kernel.traced_blocks * kernel.warps_per_block:
            raise self._missing(warps)
        executed = self._executed(code)
        if state["end"] > self._opening_start[state["openings"]]:
            self._write_sequel()
        self._write_openings()
        totals = int(state["warp_instructions"]), int(state["thread_instructions"])
        counts = Counts(kernel.traced_blocks, warps, *totals)
        self._frames.write(Kind.HEADER, metadata.dump_header(kernel, counts))
        self._frames.write(Kind.CODE, metadata.dump_code(executed))
        self._frames.write(Kind.EXTRAS, metadata.dump(kernel.extras))
        return self._frames.finish()

    def _split(self, source: tuple[Words, Words, Words]) -> int:
        kept = self._numbers, self._vectors_seen, self._buffer, self._opening_start
        batch = self._bounds, self._batch, self._batch_ends, self._sequels
        workspace = self._encoder.workspace
        status, count = split_and_encode(self._progress, source, kept, workspace, *batch)
        if count:
            ends = self._batch_ends[:count].tolist()
            contents = self._batch[: ends[-1]].tobytes()
            for start, end in pairwise([0, *ends]):
                self._frames.write(Kind.SEQUEL, contents[start:end])
        return status

    def _write_sequel(self) -> None:
        state, bounds = self._state, self._bounds
        bounds[0], bounds[1] = state["piece_start"], state["end"]
        content = self._encoder.encode(self._buffer, bounds[:2], bounds[2:], state["instructions"])
        self._frames.write(Kind.SEQUEL, content)
        self._sequels[state["openings"] - 1] += 1
        state["end"] = bounds[0]

    def _write_openings(self) -> None:
        state = self._state
        start = self._opening_start[: state["openings"] + 1]
        content = self._encoder.encode(self._buffer, start, self._sequels, state["instructions"])
        self._frames.write(Kind.OPENINGS, content)
        self._sequels[: state["openings"]] = 0
        state["openings"] = state["piece_start"] = state["end"] = 0

    def _executed(self, code: Sequence[Instruction]) -> list[Instruction]:
        """The static instructions in the order of their new numbers."""
        highest = int(self._state["highest_index"])
        if highest >= len(code):
            raise ValueError(f"instruction {highest} was executed, but `code` has {len(code)}")
        indexes = np.flatnonzero(self._numbers[: highest + 1])
        indexes = indexes[np.argsort(self._numbers[indexes])]
        executed = [code[index] for index in indexes.tolist()]
        for instruction, seen in zip(executed, self._vectors_seen[indexes].tolist(), strict=True):
            if seen and seen - 1 != len(instruction.values):
                raise ValueError(f"{instruction} was executed with {seen - 1} vectors")
        return executed

    def _check_order(self, warps: Words) -> None:
        kernel, begun = self._kernel, int(self._state["warps"])
        new = warps[np.diff(warps, prepend=self._state["warp"]) != 0]
        expected = self._order.ids(np.arange(begun, begun + len(new)))
        for place in np.flatnonzero(new != expected)[:1].tolist():
            is_due = begun + place < kernel.traced_blocks * kernel.warps_per_block
            if is_due and new[place] > expected[place]:
                raise self._missing(begun + place)
            name = name_warp(kernel, int(new[place]))
            raise IncompleteTrace(f"{name} is out of order or not of this launch")

    def _missing(self, ordinal: int) -> IncompleteTrace:
        warp = int(self._order.ids(ordinal))
        return IncompleteTrace(f"{name_warp(self._kernel, warp)} is missing")


def _check(kernel: Kernel) -> None:
    if fault := impossible_field(kernel):
        name, rule = fault
        raise WarpmillError(f"{kernel.name}: impossible {name} {getattr(kernel, name)}: {rule}")
