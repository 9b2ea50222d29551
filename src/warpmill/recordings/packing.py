"""Making a recording from a finished capture.

Launches of one kernel differ in little but their addresses. So their traces are stored side by
side and uncompressed, in packs that xz then compresses as a whole.
"""

import json
import lzma
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, cast

from warpmill.errors import WarpmillError
from warpmill.files import hash_file, read_json
from warpmill.profiling import read_profile
from warpmill.profiling.counters import launch_keys
from warpmill.recordings import manifest as names
from warpmill.recordings.manifest import MANIFEST, Manifest, read_manifest
from warpmill.store import Store, TraceRecord
from warpmill.study import paths
from warpmill.study.regions import select_region
from warpmill.study.workloads import Workload
from warpmill.traces import transcode

# What a recording carries if it was collected, under its own name and `.xz`.
OPTIONAL = (paths.COUNTERS, paths.BASIC_BLOCKS, paths.HARDWARE, paths.WALL_TIMES)

# Of uncompressed traces. A sample unpacks only the packs that it needs.
_PACK_BYTES = 32 << 20
_PRESET = 9


def pack(study: Path, workload: Workload, folder: Path) -> Manifest:
    """Write the recording to `folder`, replacing one that is there."""
    _check_is_traceable(workload)
    result = partial(_result, study, workload)
    if folder.exists() and not (folder / MANIFEST).exists() and any(folder.iterdir()):
        raise WarpmillError(f"{folder} is not empty, and is not a recording")
    traces = read_json(result(paths.TRACES)) if result(paths.TRACES).exists() else {}
    profile = read_json(result(paths.PROFILE)) if traces else {}
    if fault := _why_not_packed(workload, traces, profile):
        raise WarpmillError(
            f"{workload.name} {fault}; set tools.nvbit and, on a machine with a GPU, run "
            f"`snakemake {paths.TRACES.format(workload=workload.name)}` first"
        )
    store = Store(study)
    table = select_region(read_profile(result(paths.LAUNCHES)), workload.region)
    # Earlier plans may have traced more than the latest one asked for.
    by_name = sorted(range(len(table)), key=table.name.__getitem__)
    records = ((i, store.captured(traces["capture"], i)) for i in table.ids[by_name].tolist())
    captured = {launch: record for launch, record in records if record}
    digests = {launch: record["digest"] for launch, record in captured.items()}
    complete = len(digests) == len(table)

    copies = {names.LAUNCHES: result(paths.LAUNCHES), **_measurements(study, workload)}
    if not complete:
        copies[names.PLAN] = result(paths.PLAN)
    with _replacing_folder(folder) as draft:
        _compress(copies, draft)
        _write_traces(store, digests, draft)
        _write_histories(store, captured, draft)
        manifest = Manifest(
            workload=workload.name,
            workload_hash=workload.hash,
            workload_parts=workload.parts,
            complete=complete,
            profile=profile,
            tracing=traces["tracing"],
            files={path.name: hash_file(path) for path in sorted(draft.iterdir())},
        )
        manifest.write(draft)
    return manifest


def add_measurements(study: Path, workload: Workload) -> list[str]:
    """Give the workload's recording the optional files that results/ has, and name them."""
    _check_is_traceable(workload)
    folder = workload.recording
    manifest = read_manifest(folder) if (folder / MANIFEST).exists() else None
    if not manifest or manifest.workload_hash != workload.hash:
        raise WarpmillError(
            f"{folder}: no recording of {workload.name} as it is now; pack it without --add"
        )
    launches = _result(study, workload, paths.LAUNCHES)
    copies = _measurements(study, workload) if launches.exists() else {}
    if not copies:
        wanted = ", ".join(Path(pattern).name for pattern in OPTIONAL)
        raise WarpmillError(f"{launches.parent}: nothing to add; build any of {wanted} first")
    recorded = read_profile(manifest.checked_file(folder, names.LAUNCHES))
    if launch_keys(read_profile(launches)) != launch_keys(recorded):
        raise WarpmillError(
            f"{launches}: these launches are not those of {folder}, so their ids would not fit it; "
            "pack the workload anew"
        )
    kept = {name: digest for name, digest in manifest.files.items() if name not in copies}
    with _replacing_folder(folder) as draft:
        for name in kept:
            shutil.copy(manifest.checked_file(folder, name), draft)
        _compress(copies, draft)
        files = kept | {name: hash_file(draft / name) for name in copies}
        replace(manifest, files=dict(sorted(files.items()))).write(draft)
    return [source.name for source in copies.values()]


def _check_is_traceable(workload: Workload) -> None:
    if workload.stages:
        raise WarpmillError(
            f"{workload.app.file}: nothing to pack: GPGPU-Sim runs this app's stages itself, with "
            "no GPU and no traces, so the app's folder is all that a colleague needs"
        )
    if not workload.program:
        raise WarpmillError(
            f"{workload.app.file}: nothing to pack: {workload.name} is existing traces; share "
            f"{workload.app.traces}"
        )


def _result(study: Path, workload: Workload, pattern: str) -> Path:
    return study / pattern.format(workload=workload.name)


def _why_not_packed(
    workload: Workload, traces: Mapping[str, Any], profile: Mapping[str, Any]
) -> str | None:
    if "capture" not in traces:
        return "has not been traced in this study, so there is nothing to pack"
    if traces.get("workload_hash") != workload.hash:
        return "has changed since it was traced"
    if traces["report_hash"] != profile.get("report_hash"):
        return "has been profiled again since it was traced"
    return None


def _measurements(study: Path, workload: Workload) -> dict[str, Path]:
    """By their names in a recording. One that is older than the profile is of an earlier run."""
    profiled_at = _result(study, workload, paths.LAUNCHES).stat().st_mtime
    files = (_result(study, workload, pattern) for pattern in OPTIONAL)
    return {
        f"{file.name}.xz": file
        for file in files
        if file.exists() and file.stat().st_mtime >= profiled_at
    }


@contextmanager
def _replacing_folder(folder: Path) -> Iterator[Path]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch) / "new"
        draft.mkdir()
        yield draft
        if folder.exists():
            folder.replace(Path(scratch) / "old")
        draft.replace(folder)


def _compress(copies: Mapping[str, Path], folder: Path) -> None:
    for name, source in copies.items():
        with source.open("rb") as plain, lzma.open(folder / name, "wb") as packed:
            shutil.copyfileobj(plain, packed)


def _write_traces(store: Store, digests: Mapping[int, str], folder: Path) -> None:
    numbers = {digest: number for number, digest in enumerate(dict.fromkeys(digests.values()))}
    index = {
        "packs": dict(_write_packs(store, list(numbers), folder)),
        "launches": {launch: numbers[digests[launch]] for launch in sorted(digests)},
    }
    (folder / names.INDEX).write_bytes(lzma.compress(json.dumps(index).encode()))


def _write_histories(store: Store, records: Mapping[int, TraceRecord], folder: Path) -> None:
    """Each follows a line with its size and the launches that have it."""
    launches = defaultdict(list)
    for launch, record in sorted(records.items()):
        if "history" in record and store.is_whole(record):
            launches[record["history"]].append(launch)
    if not launches:
        return
    with lzma.open(folder / names.HISTORIES, "wb", preset=_PRESET) as packed:
        for digest, ids in launches.items():
            stored = store.history(digest).to_bytes()
            packed.write(" ".join(map(str, (len(stored), *ids))).encode() + b"\n" + stored)


def _write_packs(store: Store, digests: list[str], folder: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield each pack's name and the digests of its traces, in order."""
    done = 0
    while done < len(digests):
        first, name = done, f"traces-{done}.wmt.xz"
        with lzma.open(folder / name, "wb", preset=_PRESET) as packed:
            while done < len(digests) and packed.tell() < _PACK_BYTES:
                with store.existing_trace(digests[done]).open("rb") as trace:
                    transcode(trace, cast(BinaryIO, packed), compress=False)
                done += 1
        yield name, digests[first:done]
