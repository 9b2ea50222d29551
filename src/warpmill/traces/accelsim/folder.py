"""Finding the kernels of a folder that Accel-Sim's tracer wrote."""

import re
from collections.abc import Iterator
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill.traces.accelsim.source import open_text

# In order of preference.
ENDINGS = (".traceg", ".traceg.xz", ".tracez", ".trace", ".trace.xz", ".wmt")
_ENDING = re.compile("({})$".format("|".join(map(re.escape, ENDINGS))))
_KERNEL = re.compile(r"kernel-([0-9]+)(?:-ctx_(0x[0-9a-fA-F]+))?" + _ENDING.pattern)
_LIST = re.compile(r"kernelslist(_ctx_0x[0-9a-fA-F]+)?(\.g)?")


def list_trace_folder(folder: Path) -> list[Path]:
    """The kernel files in launch order, one CUDA context after another.

    A context follows its grouped list, or else its raw one. With no list, the ids decide.
    """
    try:
        names = sorted(path.name for path in folder.iterdir())
    except OSError as error:
        raise WarpmillError(f"{folder}: {error.strerror}") from error
    lists = sorted(filter(_LIST.fullmatch, names), key=lambda name: not name.endswith(".g"))
    kernels: list[Path] = []
    contexts: set[str | None] = set()
    for name in lists:
        entries = [entry for entry in _entries(folder / name) if _context(entry[1]) not in contexts]
        kernels += [_locate(folder / name, line, entry) for line, entry in entries]
        contexts.update(_context(entry) for _, entry in entries)
    if kernels := kernels or _unlisted(folder, names):
        return kernels
    if (folder / "traces").is_dir() and not (folder / "traces").samefile(folder):
        return list_trace_folder(folder / "traces")
    raise WarpmillError(
        f"{folder}: no kernel is listed here, and none is named like kernel-1.traceg"
    )


def _entries(path: Path) -> Iterator[tuple[int, str]]:
    with open_text(path) as source:
        while (entry := source.peek_line()) is not None:
            source.skip_line()
            # Accel-Sim passes over all else, such as the cudaMalloc lines that some tracers write.
            is_kernel = Path(entry).name.startswith("kernel") or _ENDING.search(entry)
            if is_kernel and not entry.startswith("#"):
                yield source.lines_read, entry


def _context(entry: str) -> str | None:
    kernel = _KERNEL.search(entry)
    return kernel[2] if kernel else None


def _locate(listing: Path, line: int, entry: str) -> Path:
    """Folders get moved, packed and grouped after their lists are written."""
    if "\0" in entry or len(entry) > 4096 or len(Path(entry).name.encode()) > 240:
        raise WarpmillError(f"{listing}, line {line}: not a file name: {entry[:40]!r}")
    for place in (listing.parent / entry, listing.parent / Path(entry).name):
        if found := _twin(place):
            return found
    raise WarpmillError(f"{listing}, line {line}: {entry} is listed but missing")


def _twin(path: Path) -> Path | None:
    names = [path.name, f"{path.name}.xz", path.name.removesuffix(".xz")]
    if ending := _ENDING.search(path.name):
        names += [path.name[: ending.start()] + other for other in ENDINGS]
    return next((path.parent / name for name in names if (path.parent / name).is_file()), None)


def _unlisted(folder: Path, names: list[str]) -> list[Path]:
    kernels = [kernel for name in names if (kernel := _KERNEL.fullmatch(name))]
    kernels.sort(key=lambda kernel: (kernel[2] or "", int(kernel[1]), ENDINGS.index(kernel[3])))
    best: dict[tuple[str | None, int], str] = {}
    for kernel in kernels:
        best.setdefault((kernel[2], int(kernel[1])), kernel[0])
    return [folder / name for name in best.values()]
