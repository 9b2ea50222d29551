"""The folder where raw launches wait between the GPU and post-processing."""

import secrets
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from warpmill._core.files import move_folder, read_json, write_json
from warpmill.profiling.signatures import signatures
from warpmill.profiling.table import LaunchTable
from warpmill.traces.geometry import count_cells
from warpmill.traces.kernel import WARP_SIZE, Cut, Kernel
from warpmill.traces.wmt.metadata import load_cut
from warpmill.tracing.cuts import with_work
from warpmill.tracing.journal import Event, Journal
from warpmill.tracing.listing import read_listing

# Raw bytes for each nanosecond of profiled time: of one warp, and of a whole GPU.
_WARP_BYTES_PER_NS = 1.0
_GPU_BYTES_PER_NS = 1500.0
# Records shrink 10 to 30 times when they are packed, and those of random addresses 3 times.
_PACKED_SHARE = 1 / 8
# The tracer lets 16 chunks wait to be packed. How many do depends on the machine.
_WAITING_BYTES = 8 << 24


class Spool:
    """Holds each launch's folder and header, and the listings and touches of all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._kept: dict[Path, str] = {}
        # Earlier releases left a launch's records in one file, which is as good as a raw chunk.
        for ending, name in ((".records", "0.raw"), (".patterns", "patterns")):
            for old in folder.glob(f"*{ending}"):
                old.with_suffix("").mkdir(exist_ok=True)
                old.replace(old.with_suffix("") / name)

    def __contains__(self, launch: int) -> bool:
        return self._header(launch).exists() and (self.launch_folder(launch) / "patterns").exists()

    def launch_folder(self, launch: int) -> Path:
        return self.folder / str(launch)

    def size(self, launch: int) -> int:
        """In bytes, and 0 if it is not here."""
        return sum(path.stat().st_size for path in self.launch_folder(launch).glob("*"))

    def add(self, launch: int, journal: Journal, event: Event, cut: Cut | None) -> None:
        self._header(launch).unlink(missing_ok=True)
        listings = [(n, self._keep(journal.listing(n), ".code")) for n in event.listings()]
        kernel, folder = event.kernel(cut), journal.launch_folder(event)
        functions = (read_listing(self.folder / name, n) for n, (_, name) in enumerate(listings))
        # A block that is not traced counts every turn that it spins for one that is.
        if kernel.cut and not any(function.spin_loops for function in functions):
            cells = np.fromfile(folder / "work", np.int64, count_cells(kernel.grid_blocks))
            kernel = replace(kernel, cut=with_work(kernel.cut, cells))
        move_folder(folder, self.launch_folder(launch))
        touches = self._keep(journal.touches(event), ".touches")
        header = {"kernel": asdict(kernel), "listings": listings}
        # Last, as it is what says that the launch is here.
        write_json(self._header(launch), header | {"touches": [touches, event.serial]})

    def copy(self, launch: int, other: int) -> None:
        shutil.copytree(self.launch_folder(launch), self.launch_folder(other), dirs_exist_ok=True)
        write_json(self._header(other), read_json(self._header(launch)))

    def read(self, launch: int) -> tuple[Kernel, list[tuple[int, Path]]]:
        """The header, and each function's first instruction number and listing."""
        header = read_json(self._header(launch))
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in header["kernel"].items()
        }
        fields["cut"] = fields["cut"] and load_cut(fields["cut"])
        return Kernel(**fields), [(first, self.folder / name) for first, name in header["listings"]]

    def touches(self, launch: int) -> tuple[Path, int] | None:
        """The log of touches that the launch is in, if it has one, and its serial there."""
        name, serial = read_json(self._header(launch)).get("touches", ("", 0))
        return (self.folder / name, serial) if name and (self.folder / name).exists() else None

    def remove_unused_touches(self) -> None:
        if not any(self.folder.glob("*/patterns")):
            for path in self.folder.glob("*.touches"):
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)

    def remove(self, launch: int) -> None:
        self._header(launch).unlink(missing_ok=True)
        shutil.rmtree(self.launch_folder(launch), ignore_errors=True)

    def _header(self, launch: int) -> Path:
        return self.folder / f"{launch}.json"

    def _keep(self, file: Path, ending: str) -> str:
        """Take in a file or folder that launches share."""
        if file not in self._kept:
            self._kept[file] = f"{secrets.token_hex(16)}{ending}"
            file.replace(self.folder / self._kept[file])
        return self._kept[file]


def expected_raw_bytes(table: LaunchTable, ids: Sequence[int], block_limit: int) -> int:
    rows = table.rows_of(ids)
    blocks = table.grid[rows].prod(axis=1)
    warps = blocks * -(-table.block[rows].prod(axis=1) // WARP_SIZE)
    rate = np.minimum(warps * _WARP_BYTES_PER_NS, _GPU_BYTES_PER_NS)
    # A launch that the GPU set aside for another program looks far longer than its like.
    kinds = signatures(table)[1]
    usual = {kind: np.median(table.duration_ns[kinds == kind]) for kind in set(kinds[rows])}
    duration = np.minimum(table.duration_ns[rows], [2 * usual[kind] for kind in kinds[rows]])
    return int((rate * duration * np.minimum(1, block_limit / blocks)).sum())


def expected_peak_bytes(table: LaunchTable, ids: Sequence[int], block_limit: int) -> int:
    """The most disk that tracing and post-processing these launches take at one time."""
    raw = expected_raw_bytes(table, ids, block_limit)
    return int(raw * _PACKED_SHARE + min(raw, _WAITING_BYTES))
