"""The folder where raw launches wait between the GPU and post-processing."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from warpmill._core.files import read_json, write_json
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


class Spool:
    """Holds each launch's records, patterns and header, and the listings and touches of all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._kept: dict[Path, str] = {}

    def __contains__(self, launch: int) -> bool:
        return all(path.exists() for path in self._files(launch))

    def records(self, launch: int) -> Path:
        return self.folder / f"{launch}.records"

    def patterns(self, launch: int) -> Path:
        return self.folder / f"{launch}.patterns"

    def add(self, launch: int, journal: Journal, event: Event, cut: Cut | None) -> None:
        self._header(launch).unlink(missing_ok=True)
        listings = [(n, self._keep(journal.listing(n), ".code")) for n in event.listings()]
        kernel = event.kernel(cut)
        functions = (read_listing(self.folder / name, n) for n, (_, name) in enumerate(listings))
        # A block that is not traced counts every turn that it spins for one that is.
        if kernel.cut and not any(function.spin_loops for function in functions):
            cells = np.fromfile(journal.work(event), np.int64, count_cells(kernel.grid_blocks))
            kernel = replace(kernel, cut=with_work(kernel.cut, cells))
        journal.records(event).replace(self.records(launch))
        journal.patterns(event).replace(self.patterns(launch))
        touches = self._keep(journal.touches(event), ".touches")
        header = {"kernel": asdict(kernel), "listings": listings}
        # Last, as it is what says that the launch is here.
        write_json(self._header(launch), header | {"touches": [touches, event.serial]})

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
        return (self.folder / name, serial) if (self.folder / name).is_file() else None

    def remove_unused_touches(self) -> None:
        if not any(self.folder.glob("*.records")):
            for path in self.folder.glob("*.touches"):
                path.unlink()

    def remove(self, launch: int) -> None:
        for path in self._files(launch):
            path.unlink(missing_ok=True)

    def _files(self, launch: int) -> tuple[Path, ...]:
        return self._header(launch), self.records(launch), self.patterns(launch)

    def _header(self, launch: int) -> Path:
        return self.folder / f"{launch}.json"

    def _keep(self, file: Path, ending: str) -> str:
        """Take in a file that launches share."""
        if file not in self._kept:
            self._kept[file] = f"{secrets.token_hex(16)}{ending}"
            file.replace(self.folder / self._kept[file])
        return self._kept[file]


def expected_raw_bytes(table: LaunchTable, ids: Sequence[int], block_limit: int) -> int:
    rows = table.rows_of(ids)
    blocks = table.grid[rows].prod(axis=1)
    warps = blocks * -(-table.block[rows].prod(axis=1) // WARP_SIZE)
    rate = np.minimum(warps * _WARP_BYTES_PER_NS, _GPU_BYTES_PER_NS)
    return int((rate * table.duration_ns[rows] * np.minimum(1, block_limit / blocks)).sum())
