"""Reading a recording into a study's results and store."""

import io
import json
import lzma
import os
import re
import shutil
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import combinations, islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from warpmill._core.errors import WarpmillError
from warpmill._core.files import MAX_DATA_BYTES, replacing, too_large
from warpmill._core.plurals import plural
from warpmill.profiling import LaunchTable
from warpmill.sampling import Plan
from warpmill.store import Store, TraceRecord
from warpmill.study.apps.regions import Region, select_region
from warpmill.study.recordings import HISTORIES, INDEX, PLAN, read_manifest
from warpmill.traces import transcode

# Of each file, unpacked.
MAX_TABLE_BYTES = 64 << 30
MAX_PACK_BYTES = 1024 << 30

_LIMITS = {".json": MAX_DATA_BYTES, ".wmt": MAX_PACK_BYTES}
_DIGEST = re.compile(r"[0-9a-f]{64}")

_FOOTER = struct.Struct("<4xI2x2s")  # the index's length in words, less one, and a signature


class Recording:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)

    def extract(self, name: str, target: Path) -> None:
        with self._open(name) as packed, replacing(target) as draft, draft.open("wb") as plain:
            shutil.copyfileobj(packed, plain)

    def unpack_traces(self, ids: Sequence[int], store: Store) -> dict[int, TraceRecord]:
        """Put these launches' traces in the store. All of them must have been recorded."""
        packs, digests = self._traces
        if absent := [launch for launch in ids if launch not in digests]:
            raise WarpmillError(
                f"{self.folder} is a partial recording, and lacks {len(absent)} of the "
                f"{plural(len(ids))} that this plan needs (the first is {absent[0]}); use the "
                f"sampling settings that it was made with{self._settings()}, or set tools.nvbit"
            )
        wanted = {digests[launch] for launch in ids}
        lacking = {digest for digest in wanted if not store.has_trace(digest)}
        for name, contents in packs.items():
            if not lacking.isdisjoint(contents):
                self._unpack(name, contents, lacking, store)
        records = {digest: store.describe(digest) for digest in wanted}
        return {launch: records[digests[launch]] for launch in ids}

    @property
    def launches(self) -> set[int]:
        """Those that it has a trace of."""
        return set(self._traces[1])

    def plan_for(self, whole: LaunchTable, region: Region) -> Plan | None:
        """For another region than the recorded one. None if any sample of it has its traces."""
        table, cure = select_region(whole, region), "set tools.nvbit to trace it on a GPU"
        if self.launches.issuperset(table.ids.tolist()):
            return None
        if self.manifest.complete or not np.isin(table.ids, self._region(whole, region)).all():
            raise WarpmillError(
                f"region: it is not within the one that {self.folder} was made with; choose a "
                f"part of that, or {cure}"
            )
        plan = Plan.from_json(self._json(PLAN), self.folder / PLAN)
        if not np.isin(plan.traced, table.ids).any():
            raise WarpmillError(
                f"region: none of its launches ({len(table):,}) is among the {len(plan.traced):,} "
                f"that {self.folder} has sampled; widen it, or {cure}"
            )
        return plan if len(table) == plan.total_launches else plan.within(table)

    def _region(self, whole: LaunchTable, narrower: Region) -> Sequence[int]:
        """The recorded launches' ids. Of its conditions a recording has only a hash."""
        for count in range(len(narrower)):
            for conditions in map(dict, combinations(narrower.items(), count)):
                if self.manifest.has_region(conditions):
                    return list(select_region(whole, conditions).ids)
        listed = self._index.get("region")
        return listed if isinstance(listed, list) else []

    def unpack_histories(self, ids: Sequence[int], store: Store) -> dict[int, str]:
        """Put those that it has of these launches' histories in the store; give their digests."""
        if HISTORIES not in self.manifest.files:
            return {}
        from warpmill.traces.history import MAX_BYTES, History

        wanted = set(ids)
        digests: dict[int, str] = {}
        with self._open(HISTORIES) as packed:
            while line := packed.readline(MAX_BYTES):
                size, *launches = map(int, line.split())
                stored = packed.read(min(max(size, 0), MAX_BYTES))
                if own := wanted.intersection(launches):
                    digests |= dict.fromkeys(own, store.add_history(History.from_bytes(stored)))
        return digests

    def _unpack(self, name: str, contents: list[str], lacking: set[str], store: Store) -> None:
        last = max(place for place, digest in enumerate(contents) if digest in lacking)
        with self._open(name) as packed, Path(os.devnull).open("wb") as nowhere:
            for digest in contents[: last + 1]:
                if digest not in lacking:
                    transcode(packed, nowhere, compress=False)
                elif store.add_trace(partial(transcode, packed, compress=True))["digest"] != digest:
                    raise WarpmillError("it does not hold the traces that the index lists")

    @cached_property
    def _index(self) -> Any:
        return self._json(INDEX)

    @cached_property
    def _traces(self) -> tuple[dict[str, list[str]], dict[int, str]]:
        index = self._index
        try:
            ordered = [digest for contents in index["packs"].values() for digest in contents]
            are_lists = all(isinstance(contents, list) for contents in index["packs"].values())
            if not (are_lists and all(map(_DIGEST.fullmatch, ordered))):
                raise ValueError("not a digest")
            return index["packs"], {int(i): ordered[n] for i, n in index["launches"].items()}
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise WarpmillError(f"{self.folder / INDEX}: damaged: {error}") from error

    def _settings(self) -> str:
        if PLAN not in self.manifest.files:
            return ""
        plan = self._json(PLAN)
        try:
            settings = {"method": plan["method"], **plan["settings"]}
        except (LookupError, TypeError):
            return ""
        return " (" + ", ".join(f"{key}: {value}" for key, value in settings.items()) + ")"

    def _json(self, name: str) -> Any:
        with self._open(name) as packed:
            return json.load(packed)

    @contextmanager
    def _open(self, name: str) -> Iterator[BinaryIO]:
        path = self.manifest.checked_file(self.folder, name)
        limit = _LIMITS.get(Path(path.stem).suffix, MAX_TABLE_BYTES)
        try:
            with open_within(path, limit) as packed:
                yield packed
        except (lzma.LZMAError, EOFError, ValueError, RecursionError) as error:
            raise WarpmillError(f"{path}: {error}") from error


@contextmanager
def open_within(path: Path, limit: int) -> Iterator[BinaryIO]:
    """Raises ValueError, before anything is unpacked, if the content is over `limit` bytes."""
    size = _stated_size(path)
    if size > limit:
        raise ValueError(f"unpacked, it is {too_large(limit)}")
    with lzma.open(path) as packed:
        yield io.BufferedReader(_HeldTo(packed, size))


class _HeldTo(io.RawIOBase):
    """xz itself finds out only at the end that an index has lied."""

    def __init__(self, packed: lzma.LZMAFile, size: int) -> None:
        self._packed, self._size = packed, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._packed.readinto(buffer)
        if self._packed.tell() > self._size:
            raise ValueError("it holds more than its index says")
        return count


def _stated_size(path: Path) -> int:
    """From the index, which lists each block's size packed and unpacked."""
    with path.open("rb") as stream:
        end = stream.seek(0, os.SEEK_END) - _FOOTER.size
        stream.seek(max(end, 0))
        words, signature = _FOOTER.unpack(stream.read().rjust(_FOOTER.size))
        length = 4 * (words + 1)
        if signature != b"YZ" or length > min(end, 1 << 20):
            raise ValueError("not an xz file, or cut short")
        stream.seek(end - length + 1)
        numbers = _numbers(stream.read(length - 1))
    return sum(islice(numbers, 1, 2 * next(numbers, 0), 2))


def _numbers(content: bytes) -> Iterator[int]:
    """Each has up to nine bytes of seven bits, the lowest first."""
    number = shift = 0
    for byte in content:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80 or shift == 63:
            yield number
            number = shift = 0
