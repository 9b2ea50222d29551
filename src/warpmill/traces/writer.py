"""Writing a .wmt file."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill._core.errors import WarpmillError
from warpmill._core.read_ahead import ReadAhead
from warpmill.traces.arrays import Row, first_row
from warpmill.traces.geometry import WarpOrder, impossible_field, name_warp
from warpmill.traces.kernel import Counts, Instruction, Kernel
from warpmill.traces.stream import MAX_STATIC_INSTRUCTIONS, Pieces, Words
from warpmill.traces.wmt import metadata, split
from warpmill.traces.wmt.encode import Encoder, split_and_encode
from warpmill.traces.wmt.frames import Frames, FrameWriter, Kind, framed
from warpmill.traces.wmt.predict import OPENINGS_WORDS
from warpmill.traces.wmt.sequels import Contents, Sequels

_BATCH_BYTES = 1 << 20
_BATCH_SEQUELS = 1024
_WAITING_PER_THREAD = 4


class IncompleteTrace(WarpmillError):
    """The warps are not those that the header implies. The caller knows which file to blame."""


class _FirstPieces(NamedTuple):
    """The canonical first pieces of consecutive warps, and how many sequels each has."""

    words: Words
    start: Words
    sequels: Words


class Prepared(NamedTuple):
    """Whole warps, encoded as far as can be done without knowing the warps before them."""

    warps: Words
    state: Row
    openings: list[_FirstPieces]
    sequels: Sequels


class TraceWriter:
    """Writes one launch to `stream`, which stays open and need not seek.

    The same launch always gives the same digest, however its static instructions are numbered,
    its vectors spelt or its warps batched. The threads of `pool` encode and compress frames.
    """

    def __init__(
        self, stream: BinaryIO, kernel: Kernel, compress: bool = True, pool: ReadAhead | None = None
    ) -> None:
        _check(kernel)
        self._kernel = kernel
        self._frames = FrameWriter(stream, compress)
        self._encoder = Encoder()
        self._order = WarpOrder(kernel)
        self._pool = pool
        self._waiting: deque[Future[Frames] | Frames] = deque()
        # Only the pages that the kernel's indexes touch are ever allocated.
        self._numbers = np.zeros(MAX_STATIC_INSTRUCTIONS, np.int32)
        self._vectors_seen = np.zeros(MAX_STATIC_INSTRUCTIONS, np.int8)
        self._splitter = self._new_splitter(self._write_sequels, self._write_openings)
        self._state = self._splitter.state

    def add(self, pieces: Pieces) -> None:
        """Take whole instructions of warps in ascending order; a repeated id continues a warp."""
        warp, start, words = (np.ascontiguousarray(part, np.int64) for part in pieces)
        if len(start) != len(warp) + 1 or (np.diff(start, prepend=0, append=len(words)) < 0).any():
            raise ValueError("`start` does not bound one piece of `words` for each warp")
        self._check_order(warp[np.diff(start) > 0])
        if not self._splitter.add(Pieces(warp, start, words)):
            name = name_warp(self._kernel, int(self._state["warp"]))
            raise ValueError(f"{name} has an instruction with the wrong vectors")
        self._check_count()

    def prepare(self, batches: Iterable[Pieces]) -> Prepared | None:
        """Do most of the work of `add` for whole warps that come later, in any thread.

        Instructions are numbered as they first appear. So warps with one that `add` has not met
        yet give None, and are left to `add`. So are the sequels that prime the compression.
        """
        openings: list[_FirstPieces] = []
        sequels: list[Contents] = []
        splitter, warps = self._new_splitter(sequels.append, openings.append), []
        splitter.state["instructions"], splitter.state["frozen"] = self._state["instructions"], 1
        for pieces in batches:
            warps.append(pieces.warp[np.diff(pieces.start) > 0])
            if not splitter.add(pieces):
                return None
        splitter.flush()
        if sequels and not self._frames.primed:
            return None
        framed_sequels = Sequels(Contents.joined(sequels), self._frames.compressor(Kind.SEQUEL))
        return Prepared(np.concatenate(warps), splitter.state, openings, framed_sequels)

    def add_prepared(self, prepared: Prepared) -> None:
        self._check_order(prepared.warps)
        self._splitter.adopt(prepared, self._waiting.append)
        self._check_count()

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
        self._splitter.flush()
        # It refers back to this writer, and the circle would keep their large buffers alive.
        del self._splitter
        self._write_waiting(0)
        totals = int(state["warp_instructions"]), int(state["thread_instructions"])
        counts = Counts(kernel.traced_blocks, warps, *totals)
        self._frames.write(Kind.HEADER, metadata.dump_header(kernel, counts))
        self._frames.write(Kind.CODE, metadata.dump_code(executed))
        self._frames.write(Kind.EXTRAS, metadata.dump(kernel.extras))
        return self._frames.finish()

    def _new_splitter(
        self,
        take_sequels: Callable[[Contents], None],
        take_openings: Callable[[_FirstPieces], None],
    ) -> "_Splitter":
        shared = self._encoder, self._numbers, self._vectors_seen
        return _Splitter(*shared, take_sequels, take_openings)

    def _write_sequels(self, contents: Contents) -> None:
        if self._frames.primed:
            zstd = self._frames.compressor(Kind.SEQUEL)
            self._write(lambda: Sequels(contents, zstd).take(len(contents.sizes)))
            return
        self._write_waiting(0)
        for content in contents.each():
            self._frames.write(Kind.SEQUEL, content)

    def _write_openings(self, openings: _FirstPieces) -> None:
        instructions, kind = int(self._state["instructions"]), Kind.OPENINGS
        zstd = self._frames.compressor(kind)
        self._write(lambda: framed(kind, self._encoder.encode(*openings, instructions), zstd))

    def _write(self, make: Callable[[], Frames]) -> None:
        self._waiting.append(self._pool.submit(make) if self._pool else make())
        self._write_waiting(_WAITING_PER_THREAD * self._pool.threads if self._pool else 0)

    def _write_waiting(self, left: int) -> None:
        while len(self._waiting) > left:
            frames = self._waiting.popleft()
            self._frames.add(frames if isinstance(frames, Frames) else frames.result())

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

    def _check_count(self) -> None:
        kernel, state = self._kernel, self._state
        if state["warps"] > kernel.traced_blocks * kernel.warps_per_block:
            raise IncompleteTrace(f"{name_warp(kernel, int(state['warp']))} is off the grid")

    def _missing(self, ordinal: int) -> IncompleteTrace:
        warp = int(self._order.ids(ordinal))
        return IncompleteTrace(f"{name_warp(self._kernel, warp)} is missing")


class _Splitter:
    """Drives `split`, and hands on the encoded sequels and each frame's worth of openings."""

    def __init__(
        self,
        encoder: Encoder,
        numbers: NDArray[np.int32],
        vectors_seen: NDArray[np.int8],
        take_sequels: Callable[[Contents], None],
        take_openings: Callable[[_FirstPieces], None],
    ) -> None:
        self._encoder, self._take_sequels, self._take_openings = (
            encoder,
            take_sequels,
            take_openings,
        )
        self._progress = split.new_progress()
        self.state = first_row(self._progress)
        self._buffer = np.empty(split.BUFFER_WORDS, np.int64)
        self._start = np.zeros(OPENINGS_WORDS + 1, np.int64)
        self._numbering = numbers, vectors_seen
        self._sequels = np.zeros(OPENINGS_WORDS, np.int64)
        self._bounds = np.zeros(3, np.int64)
        self._batch = np.empty(_BATCH_BYTES, np.uint8)
        self._batch_sizes = np.empty(_BATCH_SEQUELS, np.int64)

    def add(self, pieces: Pieces) -> bool:
        """False if it stopped at an instruction that it cannot take."""
        self.state["piece"], self.state["at"] = 0, pieces.start[0]
        while (
            status := self._split(pieces)
        ) == split.SEQUEL_READY or status == split.OPENINGS_READY:
            if status == split.SEQUEL_READY:
                self._end_sequel()
            else:
                self._end_openings()
        return status == split.NEEDS_INPUT

    def adopt(self, prepared: Prepared, take_framed: Callable[[Frames], None]) -> None:
        """Go on as if `add` had been given the warps. Only the openings are cut anew."""
        state = self.state
        self._end_sequel()
        for words, start, sequels in prepared.openings:
            first = 0
            while first < len(sequels):
                if self._start[state["openings"]] >= OPENINGS_WORDS:
                    self._end_openings()
                held = int(state["openings"])
                shift = self._start[held] - start[first]
                last = min(int(np.searchsorted(start, OPENINGS_WORDS - shift)), len(sequels))
                state["openings"] = total = held + last - first
                state["piece_start"] = state["end"] = end = start[last] + shift
                self._buffer[self._start[held] : end] = words[start[first] : start[last]]
                self._start[held : total + 1] = start[first : last + 1] + shift
                self._sequels[held:total] = sequels[first:last]
                if count := int(sequels[first:last].sum()):
                    take_framed(prepared.sequels.take(count))
                first = last
        state["warp"] = prepared.state["warp"]
        for total_name in ("warps", "warp_instructions", "thread_instructions"):
            state[total_name] += prepared.state[total_name]

    def flush(self) -> None:
        self._end_sequel()
        self._end_openings()

    def _split(self, pieces: Pieces) -> int:
        batch = self._bounds, self._batch, self._batch_sizes, self._sequels
        source, workspace = (pieces.warp, pieces.start, pieces.words), self._encoder.workspace
        kept = *self._numbering, self._buffer, self._start
        status, count = split_and_encode(self._progress, source, kept, workspace, *batch)
        if count:
            sizes = self._batch_sizes[:count].copy()
            self._take_sequels(Contents(self._batch[: sizes.sum()].copy(), sizes))
        return status

    def _end_sequel(self) -> None:
        state, bounds = self.state, self._bounds
        if state["end"] > self._start[state["openings"]]:
            bounds[0], bounds[1] = state["piece_start"], state["end"]
            piece = self._buffer, bounds[:2], bounds[2:]
            content = bytearray(self._encoder.encode(*piece, state["instructions"]))
            self._take_sequels(Contents(np.frombuffer(content, np.uint8), np.array([len(content)])))
            self._sequels[state["openings"] - 1] += 1
            state["end"] = bounds[0]

    def _end_openings(self) -> None:
        state = self.state
        start, sequels = self._start[: state["openings"] + 1], self._sequels[: state["openings"]]
        self._take_openings(_FirstPieces(self._buffer, start.copy(), sequels.copy()))
        self._buffer = np.empty_like(self._buffer)
        sequels[:] = 0
        state["openings"] = state["piece_start"] = state["end"] = 0


def _check(kernel: Kernel) -> None:
    if fault := impossible_field(kernel):
        name, rule = fault
        raise WarpmillError(f"{kernel.name}: impossible {name} {getattr(kernel, name)}: {rule}")
