"""How an ELF file is linked, and what GPU code it carries. Nothing here runs it."""

import os
import struct
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from warpmill._core.errors import WarpmillError

_FAT_BINARIES = ".nv_fatbin"
# A fat binary: its magic number, and the sizes of its header and of its images.
_FAT_HEADER = struct.Struct("<I2xHQ")
_FAT_MAGIC = 0xBA55ED50
# An image: its kind, the sizes of its header and of its code, and its architecture.
_IMAGE_HEADER = struct.Struct("<H2xIQ12xI")
_PTX, _SASS = 1, 2
_ALIGNMENT = 8


@dataclass(frozen=True)
class Linkage:
    path: Path
    needed: tuple[str, ...]
    # The loader looks in an RPATH before LD_LIBRARY_PATH, and in a RUNPATH after it.
    rpath: tuple[Path, ...]
    runpath: tuple[Path, ...]
    imports: frozenset[str]
    has_device_code: bool
    ptx: tuple[int, ...]  # architectures, such as 70
    sass: tuple[int, ...]


class Dependency(NamedTuple):
    name: str
    needed_by: Path
    path: Path | None  # None if it is left to the system's own folders
    by_rpath: bool


def is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def read_linkage(path: Path) -> Linkage:
    from elftools.common.exceptions import ELFError
    from elftools.construct import ConstructError
    from elftools.elf.elffile import ELFFile

    # A wild offset or size shows as one of Python's own errors.
    wild = (struct.error, ValueError, OverflowError, OSError, MemoryError)
    with path.open("rb") as stream:
        try:
            return _linkage(path, ELFFile(stream), stream)
        except (ELFError, ConstructError, *wild) as error:
            raise WarpmillError(f"{path}: a damaged ELF file: {error}") from error


def _linkage(path: Path, elf: Any, stream: IO[bytes]) -> Linkage:
    tags = [tag for part in elf.iter_sections("SHT_DYNAMIC") for tag in part.iter_tags()]
    origin = str(path.resolve().parent)

    def values(kind: str) -> tuple[str, ...]:
        return tuple(getattr(tag, kind) for tag in tags if hasattr(tag, kind))

    def folders(kind: str) -> tuple[Path, ...]:
        texts = (text for value in values(kind) for text in value.split(":"))
        return tuple(Path(t.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)) for t in texts)

    code = elf.get_section_by_name(_FAT_BINARIES)
    images = set(_images(stream, code["sh_offset"], code["sh_size"])) if code else set()
    return Linkage(
        path=path,
        needed=values("needed"),
        rpath=() if values("runpath") else folders("rpath"),
        runpath=folders("runpath"),
        # Other files' tables can be long, and say nothing about their kernels.
        imports=frozenset(_imports(elf) if code else ()),
        has_device_code=code is not None,
        ptx=tuple(sorted(arch for kind, arch in images if kind == _PTX)),
        sass=tuple(sorted(arch for kind, arch in images if kind == _SASS)),
    )


def _imports(elf: Any) -> Iterator[str]:
    for table in elf.iter_sections("SHT_DYNSYM"):
        yield from (each.name for each in table.iter_symbols() if each["st_shndx"] == "SHN_UNDEF")


def _images(stream: IO[bytes], at: int, size: int) -> Iterator[tuple[int, int]]:
    """The kind and architecture of each. The section has a fat binary for each object file."""

    def read(layout: struct.Struct) -> tuple[int, ...]:
        stream.seek(at)
        return layout.unpack(stream.read(layout.size))

    end = at + size
    while at + _FAT_HEADER.size <= end:
        magic, header, body = read(_FAT_HEADER)
        if magic != _FAT_MAGIC:
            at += _ALIGNMENT
            continue
        at, last = at + header, min(at + header + body, end)
        while at < last:
            kind, header, body, architecture = read(_IMAGE_HEADER)
            if header < _IMAGE_HEADER.size:
                raise ValueError(f"a bad image in {_FAT_BINARIES}")
            yield kind, architecture
            at += header + body
        if not header:
            raise ValueError(f"a bad header in {_FAT_BINARIES}")


def dependencies(
    program: Linkage, search: Sequence[Path], folder: Path, leaves: Sequence[str]
) -> Iterator[tuple[Dependency, Linkage | None]]:
    """In the loader's order, for a run in `folder` with `search` as LD_LIBRARY_PATH.

    A library whose name starts with one of `leaves` is not opened.
    """
    seen: set[str] = set()
    waiting = deque([(program, program.rpath)])
    while waiting:
        file, inherited = waiting.popleft()
        rpath = () if file.runpath else inherited
        for name in file.needed:
            if name in seen:
                continue
            seen.add(name)
            places = [Path()] if os.sep in name else [*rpath, *search, *file.runpath]
            place = next((each for each in places if is_elf(folder / each / name)), None)
            path = place and folder / place / name
            is_open = path and not Path(name).name.startswith(tuple(leaves))
            linkage = read_linkage(path) if path and is_open else None
            yield Dependency(Path(name).name, file.path, path, place in rpath), linkage
            if linkage:
                waiting.append((linkage, (*linkage.rpath, *inherited)))
