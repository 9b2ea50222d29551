"""Reading a .wmt file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Self, TypeVar

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill.traces.geometry import WarpOrder
from warpmill.traces.kernel import Instruction
from warpmill.traces.wmt import metadata
from warpmill.traces.wmt.frames import INDEX_ROW, SIGNATURE, FrameReader, Kind, transcode

# What needs Numba is imported where it is used, so that reading a header stays quick.
if TYPE_CHECKING:
    from warpmill.traces.stream import Openings, Pieces, Words
    from warpmill.traces.wmt.decode import Decoder

_Parsed = TypeVar("_Parsed")


class _Index(NamedTuple):
    sequel_at: Words
    openings_at: Words
    # For each openings frame, and for the end: how many warps and sequels come before it.
    warps_before: Words
    sequels_before: Words


class Trace:
    """One launch, read from a seekable .wmt stream, which it closes. Not for several threads."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.name = name
        self._stream = stream
        self._frames = frames = FrameReader(stream, name)
        header_at, self.digest = frames.read_ending()
        header = frames.read(Kind.HEADER, header_at)
        self._code = frames.read(Kind.CODE)
        extras = frames.read(Kind.EXTRAS)
        self._index_at = frames.position
        self.kernel, self.counts = self._parse(lambda: metadata.load_header(header, extras))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stream.close()

    @property
    def closed(self) -> bool:
        return self._stream.closed

    @cached_property
    def code(self) -> tuple[Instruction, ...]:
        """The static instructions that were executed, in order of first appearance."""
        return self._parse(lambda: metadata.load_code(self._code))

    def openings(self, first_block: int = 0) -> Iterator[Openings]:
        """The first piece of every warp, from the first traced block with at least that id."""
        from warpmill.traces.stream import Openings, Pieces

        order, index = WarpOrder(self.kernel), self._index
        first_warp = order.count_below(first_block * self.kernel.warps_per_block)
        first_frame = int(np.searchsorted(index.warps_before, first_warp, side="right")) - 1
        for frame in range(first_frame, len(index.openings_at)):
            words, start, sequels = self._decode(Kind.OPENINGS, index.openings_at[frame])
            ordinals = np.arange(*index.warps_before[frame : frame + 2], dtype=np.int64)
            ends = index.sequels_before[frame] + np.cumsum(sequels)
            if len(sequels) != len(ordinals) or ends[-1] != index.sequels_before[frame + 1]:
                raise self._frames.corrupt("the frame does not match the index")
            skip = max(first_warp - int(ordinals[0]), 0)
            warps = order.ids(ordinals[skip:])
            pieces = Pieces(warps, start[skip:] - start[skip], words[start[skip] :])
            yield Openings(pieces, (ends - sequels)[skip:], sequels[skip:])

    def sequel(self, number: int) -> Words:
        frames, sequel_at = self._frames, self._index.sequel_at
        while not frames.primed and frames.primer_sequels < number:
            frames.read(Kind.SEQUEL, int(sequel_at[frames.primer_sequels]))
        return self._decode(Kind.SEQUEL, sequel_at[number])[0]

    def pieces(self, first_block: int = 0) -> Iterator[Pieces]:
        """Every piece, warp after warp."""
        from warpmill.traces.stream import Pieces

        for (warp, start, words), first_sequel, sequels in self.openings(first_block):
            done = 0
            for last in np.union1d(np.flatnonzero(sequels), [len(warp) - 1]).tolist():
                bounds = start[done : last + 2]
                yield Pieces(
                    warp[done : last + 1], bounds - bounds[0], words[bounds[0] : bounds[-1]]
                )
                for number in range(first_sequel[last], first_sequel[last] + sequels[last]):
                    more = self.sequel(number)
                    yield Pieces(warp[last : last + 1], np.array([0, len(more)]), more)
                done = last + 1

    def copy_to(self, target: BinaryIO, compress: bool = True) -> None:
        """Write the trace out as a .wmt, checking every frame and the digest on the way."""
        self._stream.seek(-self._frames.position, 1)
        start = self._stream.tell()
        try:
            digest = transcode(self._stream, target, compress, self.name)
        finally:
            self._frames.position = self._stream.tell() - start
        if digest != self.digest:
            raise WarpmillError(f"{self.name}, byte {self._frames.position}: another .wmt follows")

    def verify(self) -> None:
        """Check the whole file. Otherwise a frame is checked when it is read."""
        with Path(os.devnull).open("wb") as nowhere:
            self.copy_to(nowhere, compress=False)

    @cached_property
    def _index(self) -> _Index:
        content = self._frames.read(Kind.INDEX, self._index_at)
        rows = self._parse(lambda: np.frombuffer(content, INDEX_ROW))
        at = SIGNATURE.size + np.cumsum(rows["bytes"], dtype=np.int64) - rows["bytes"]
        opens = rows["warps"] > 0
        warps_before = np.append(0, np.cumsum(rows["warps"][opens], dtype=np.int64))
        if warps_before[-1] != self.kernel.traced_blocks * self.kernel.warps_per_block:
            raise self._frames.corrupt("the index does not have the warps that the header implies")
        return _Index(at[~opens], at[opens], warps_before, np.append(0, np.cumsum(~opens)[opens]))

    @cached_property
    def _decoder(self) -> Decoder:
        from warpmill.traces.wmt.decode import Decoder

        return Decoder(self.code)

    def _decode(self, kind: Kind, position: int) -> tuple[Words, Words, Words]:
        decoded = self._decoder.decode(self._frames.read(kind, int(position)))
        if decoded is None or (kind == Kind.SEQUEL and len(decoded[2]) != 1):
            raise self._frames.corrupt("the frame does not decode")
        return decoded

    def _parse(self, parser: Callable[[], _Parsed]) -> _Parsed:
        try:
            return parser()
        except (ValueError, LookupError, TypeError) as error:
            raise self._frames.corrupt(f"a table does not parse: {error!r}") from error
