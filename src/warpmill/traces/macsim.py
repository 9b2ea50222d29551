"""One launch as MacSim's tracer writes it, a file for each warp, and as one file in the store.

The stored file is a .tar.zst of the tracer's two lists and of `records`: the records of all
warps, unchanged, in the order of the lists.
"""

import gzip
import io
import tarfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import zstandard

from warpmill._core.errors import WarpmillError
from warpmill._core.files import MAX_DATA_BYTES, read_text
from warpmill.traces.kernel import WARP_SIZE

ENDING = ".macsim.tar.zst"
WARPS, LENGTHS = "trace.txt", "trace_info.txt"
VERSION = "14"

_RECORDS = "records"
_WARPS_A_BLOCK = 1 << 16  # in a warp's id
_CHUNK_BYTES = 1 << 22
_RECORD = np.dtype(
    {
        "names": ["opcode", "is_fp", "mask", "address"],
        "formats": ["u1", "u1", "<u4", "<u8"],
        "offsets": [0, 1, 24, 48],
        "itemsize": 64,
    }
)


def read_warps(folder: Path, grid: Sequence[int], block: Sequence[int]) -> dict[int, int]:
    """Each warp's number of records, by its id. The lists must hold the whole launch."""
    if not ((folder / WARPS).is_file() and (folder / LENGTHS).is_file()):
        raise WarpmillError(
            f"{folder} has no list of warps, which the tracer writes only at the program's end"
        )
    words = read_text(folder / WARPS, MAX_DATA_BYTES).split()
    if words[:2] != ["nvbit", VERSION]:
        raise WarpmillError(
            f"{folder / WARPS} begins {' '.join(words[:2])[:40]!r}; warpmill and MacSim read "
            f"'nvbit {VERSION}'"
        )
    lengths = _lengths((folder / LENGTHS).read_bytes(), folder / LENGTHS)
    listed = [str(len(lengths)), *(word for warp in lengths for word in (str(warp), "0"))]
    if words[3:] != listed:
        raise WarpmillError(f"{folder}: {WARPS} and {LENGTHS} list different warps")
    per_block = -(-prod(block) // WARP_SIZE)
    found = Counter(warp // _WARPS_A_BLOCK for warp in lengths)
    if len(found) != prod(grid) or set(found.values()) != {per_block}:
        raise WarpmillError(
            f"{folder} has {len(lengths):,} warps in {len(found):,} blocks, and the launch "
            f"{prod(grid) * per_block:,} in {prod(grid):,}"
        )
    return lengths


def pack_kernel(
    folder: Path, packed: Path, grid: Sequence[int], block: Sequence[int]
) -> dict[str, Any]:
    """Store a launch's folder, and say what its records hold."""
    lengths = read_warps(folder, grid, block)
    opcodes, threads = np.zeros(256, np.int64), 0
    with zstandard.open(packed, "wb", zstandard.ZstdCompressor(9, write_checksum=True)) as stream:
        for name in (WARPS, LENGTHS):
            content = (folder / name).read_bytes()
            stream.write(_member(name, len(content)) + content + _padding(len(content)))
        size = sum(lengths.values()) * _RECORD.itemsize
        stream.write(_member(_RECORDS, size))
        for chunk in _joined(_warp_chunks(folder, lengths)):
            stream.write(chunk)
            records = np.frombuffer(chunk, _RECORD)
            # An access gets a further record, marked so, for each further line that it touches.
            own = records[(records["is_fp"] == 0) | (records["address"] == 0)]
            opcodes += np.bincount(own["opcode"], minlength=len(opcodes))
            threads += int(np.unpackbits(own["mask"].copy().view(np.uint8)).sum())
        stream.write(_padding(size) + bytes(2 * tarfile.BLOCKSIZE))
    return {
        "versions": {"trace_version": VERSION},
        "warps_per_block": len(lengths) // prod(grid),
        "warps": len(lengths),
        "blocks_per_sm": int(read_text(folder / WARPS, MAX_DATA_BYTES).split()[2]),
        "warp_instructions": int(opcodes.sum()),
        "thread_instructions": threads,
        "opcodes": {str(number): int(opcodes[number]) for number in np.flatnonzero(opcodes)},
    }


def unpack_kernel(packed: Path, folder: Path, opcodes: Mapping[int, int]) -> None:
    """Write the folder that MacSim reads, with these opcodes in place of others."""
    renumbering = bytes(opcodes.get(number, number) for number in range(256))
    firsts = slice(None, None, _RECORD.itemsize)
    folder.mkdir(parents=True)
    try:
        with zstandard.open(packed, "rb") as stream, tarfile.open(None, "r|", stream) as members:
            contents = (members.extractfile(member) or io.BytesIO() for member in members)
            for name in (WARPS, LENGTHS):
                (folder / name).write_bytes(next(contents).read())
            records = next(contents)
            for warp, length in _lengths((folder / LENGTHS).read_bytes(), packed).items():
                content = bytearray(records.read(length * _RECORD.itemsize))
                content[firsts] = content[firsts].translate(renumbering)
                (folder / f"trace_{warp}.raw").write_bytes(zlib.compress(content, 1, wbits=31))
    except (zstandard.ZstdError, tarfile.TarError, StopIteration) as error:
        raise WarpmillError(f"{packed} is damaged: {error}; delete it, and trace again") from error


def _lengths(text: bytes, path: Path) -> dict[int, int]:
    try:
        numbers = list(map(int, text.split()))
        return dict(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError as error:
        raise WarpmillError(f"{path}: expected a warp's id and length on each line") from error


def _warp_chunks(folder: Path, lengths: dict[int, int]) -> Iterator[bytes]:
    for warp, length in lengths.items():
        plain = folder / f"bin_trace_{warp}.raw"
        path = plain if plain.exists() else folder / f"trace_{warp}.raw"
        size = 0
        try:
            with path.open("rb") if path == plain else gzip.open(path) as stream:
                while chunk := stream.read(min(_CHUNK_BYTES, (length + 1) * _RECORD.itemsize)):
                    size += len(chunk)
                    if len(chunk) % _RECORD.itemsize == 0:
                        yield chunk
        except (OSError, EOFError, zlib.error) as error:
            raise WarpmillError(f"{path}: {getattr(error, 'strerror', '') or error}") from error
        if size != length * _RECORD.itemsize:
            raise WarpmillError(
                f"{path} has {size:,} bytes, and {LENGTHS} lists {length:,} records of "
                f"{_RECORD.itemsize}"
            )


def _joined(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Most warps are short, and NumPy is quick only on long arrays."""
    waiting = bytearray()
    for chunk in chunks:
        waiting += chunk
        if len(waiting) >= _CHUNK_BYTES:
            yield bytes(waiting)
            waiting.clear()
    yield bytes(waiting)


def _member(name: str, size: int) -> bytes:
    member = tarfile.TarInfo(name)
    member.size = size
    return member.tobuf()


def _padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)
