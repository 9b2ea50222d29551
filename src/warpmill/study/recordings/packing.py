"""Making a recording from a finished capture.

Launches of one kernel differ in little but their addresses. So their traces are stored side by
side and uncompressed, in packs that xz then compresses as a whole.
"""

import json
import lzma
import secrets
import shutil
from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, cast

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json
from warpmill._core.hashes import hash_file
from warpmill._core.plurals import plural
from warpmill._core.privacy import for_sharing
from warpmill.profiling import LaunchTable, read_profile
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.profiling.replay import DEPENDENCES
from warpmill.profiling.signatures import launch_keys
from warpmill.profiling.twins import with_marks
from warpmill.store import Store, TraceRecord
from warpmill.study import paths
from warpmill.study.apps.regions import select_region, without_paths
from warpmill.study.apps.workloads import Workload
from warpmill.study.recordings import (
    HISTORIES,
    INDEX,
    LAUNCHES,
    MANIFEST,
    PLAN,
    Manifest,
    change_since,
    read_manifest,
)
from warpmill.study.recordings.unpacking import Recording
from warpmill.study.upkeep.repair import check_unedited
from warpmill.traces import transcode

# What a recording carries if it was collected, under its own name and `.xz`.
OPTIONAL = (paths.COUNTERS, paths.BASIC_BLOCKS, paths.HARDWARE, paths.WALL_TIMES)
_OPTIONAL_NAMES = [f"{Path(pattern).name}.xz" for pattern in OPTIONAL]
_DEPENDENCES = f"{DEPENDENCES}.xz"

# Of uncompressed traces. A sample unpacks only the packs that it needs.
_PACK_BYTES = 32 << 20
_PRESET = 9


def pack(study: Path, workload: Workload, folder: Path, force: bool = False) -> Manifest:
    """Write the recording to `folder`. One that is there and holds more needs `force`."""
    _check_is_traceable(workload)
    result = partial(_result, study, workload)
    traces = read_json(result(paths.TRACES)) if result(paths.TRACES).exists() else {}
    profile = read_json(result(paths.PROFILE)) if traces else {}
    if fault := _why_not_packed(workload, traces, profile):
        raise WarpmillError(
            f"{workload.name} {fault}; set tools.nvbit and, on a machine with a GPU, run "
            f"`snakemake {paths.TRACES.format(workload=workload.name)}` first"
        )
    check_unedited(map(result, (paths.LAUNCHES, paths.PROFILE, paths.PLAN, paths.TRACES)))
    store, whole = Store(study), read_profile(result(paths.LAUNCHES))
    table = select_region(whole, workload.region)
    # Earlier plans may have traced more than the latest one asked for.
    by_name = sorted(range(len(table)), key=table.name.__getitem__)
    records = ((i, store.captured(traces["capture"], i)) for i in table.ids[by_name].tolist())
    captured = {launch: record for launch, record in records if record}
    digests = {launch: record["digest"] for launch, record in captured.items()}
    complete = len(digests) == len(table)

    copies = _measurements(study, workload)
    old = _old_recording(folder, force)
    inherited = _inherited(old, workload, whole, copies)
    if old and not force:
        _refuse_losses(old, workload, len(digests), complete, {*copies, *inherited})
    if (dependences := result(paths.LAUNCHES).with_name(DEPENDENCES)).exists():
        copies[_DEPENDENCES] = dependences
    if not complete:
        copies[PLAN] = result(paths.PLAN)
    with _replacing_recording(folder, old.manifest.files if old else (), force) as draft:
        for path in inherited.values():
            shutil.copy(path, draft)
        _compress(copies, draft)
        _write_launches(without_paths(whole, workload.region), draft)
        region = table.ids.tolist() if workload.region and not complete else []
        _write_traces(store, digests, region, draft)
        _write_histories(store, captured, draft)
        manifest = Manifest(
            workload=workload.name,
            workload_hash=workload.hash,
            workload_parts=workload.recorded_parts,
            complete=complete,
            profile=for_sharing(profile),
            tracing=for_sharing(traces["tracing"] | {"missing": traces["missing"]}),
            files={path.name: hash_file(path) for path in sorted(draft.iterdir())},
        )
        manifest.write(draft)
    return manifest


def add_measurements(study: Path, workload: Workload) -> list[str]:
    """Give the workload's recording the optional files that results/ has, and name them.

    One that lacks dependences takes them from a later profile, with its marks.
    """
    _check_is_traceable(workload)
    folder = workload.recording
    manifest = read_manifest(folder) if (folder / MANIFEST).exists() else None
    if not manifest or change_since(manifest, workload):
        raise WarpmillError(
            f"{folder}: no recording of {workload.name} as it is now; pack it without --add"
        )
    launches = _result(study, workload, paths.LAUNCHES)
    copies = _measurements(study, workload) if launches.exists() else {}
    dependences = launches.with_name(DEPENDENCES)
    is_newer = dependences.exists() and _DEPENDENCES not in manifest.files
    if is_newer:
        copies[_DEPENDENCES] = dependences
    if not copies:
        wanted = ", ".join(Path(pattern).name for pattern in OPTIONAL)
        raise WarpmillError(f"{launches.parent}: nothing to add; build any of {wanted} first")
    recorded, table = read_profile(manifest.checked_file(folder, LAUNCHES)), read_profile(launches)
    if launch_keys(table) != launch_keys(recorded):
        raise WarpmillError(
            f"{launches}: these launches are not those of {folder}, so their ids would not fit it; "
            "pack the workload anew"
        )
    kept = {name: digest for name, digest in manifest.files.items() if name not in copies}
    with _replacing_recording(folder, manifest.files) as draft:
        for name in kept:
            shutil.copy(manifest.checked_file(folder, name), draft)
        _compress(copies, draft)
        if is_newer:
            # The durations stay, since the plan and the traces were chosen by them.
            _write_launches(without_paths(with_marks(recorded, table)[0], workload.region), draft)
            facts = read_json(_result(study, workload, paths.PROFILE))
            added = {key: facts.get(key) for key in ("gpus", "nsys_version", "span_ns")}
            manifest = replace(manifest, profile=manifest.profile | {"dependences_from": added})
        files = {path.name: hash_file(path) for path in sorted(draft.iterdir())}
        replace(manifest, files=files).write(draft)
    return [source.name for source in copies.values()]


def _old_recording(folder: Path, force: bool) -> Recording | None:
    try:
        return Recording(folder) if (folder / MANIFEST).exists() else None
    except WarpmillError as error:
        if force:
            return None
        raise WarpmillError(f"{error}; to replace it, add --force") from error


def _inherited(
    old: Recording | None, workload: Workload, table: LaunchTable, renewed: Container[str]
) -> dict[str, Path]:
    """The old recording's measurements, where they are of the same launches."""
    if not old or change_since(old.manifest, workload):
        return {}
    own = [name for name in _OPTIONAL_NAMES if name in old.manifest.files and name not in renewed]
    with suppress(WarpmillError):  # what is damaged counts as lost
        if own and _has_launches(old, table):
            return {name: old.manifest.checked_file(old.folder, name) for name in own}
    return {}


def _refuse_losses(
    old: Recording, workload: Workload, traced: int, complete: bool, measurements: Container[str]
) -> None:
    """Only a GPU can make them again, and it may be a colleague's."""
    is_current = not change_since(old.manifest, workload)
    lost = [n for n in _OPTIONAL_NAMES if n in old.manifest.files and n not in measurements]
    if not complete and (old.manifest.complete or (is_current and len(old.launches) > traced)):
        kind = "complete" if old.manifest.complete else "partial"
        raise WarpmillError(
            f"{old.folder} is a {kind} recording with {plural(len(old.launches))} traced, and "
            f"the new one would be partial, with {traced:,}; trace the others with "
            "sampling: {method: all}, or add --force"
        )
    if is_current and lost:
        raise WarpmillError(
            f"{old.folder} has {', '.join(lost)}, which do not fit the new profile; "
            "build them first, or add --force"
        )


def _has_launches(recording: Recording, table: LaunchTable) -> bool:
    recorded = read_profile(recording.manifest.checked_file(recording.folder, LAUNCHES))
    return launch_keys(table) == launch_keys(recorded)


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
    files = [_result(study, workload, pattern) for pattern in OPTIONAL]
    check_unedited(files)
    return {
        f"{file.name}.xz": file
        for file in files
        if file.exists() and file.stat().st_mtime >= profiled_at
    }


def _write_launches(table: LaunchTable, folder: Path) -> None:
    plain = folder / Path(paths.LAUNCHES).name
    write_launch_table(table, plain)
    _compress({LAUNCHES: plain}, folder)
    plain.unlink()


def _compress(copies: Mapping[str, Path], folder: Path) -> None:
    for name, source in copies.items():
        with source.open("rb") as plain, lzma.open(folder / name, "wb") as packed:
            shutil.copyfileobj(plain, packed)


def _write_traces(
    store: Store, digests: Mapping[int, str], region: list[int], folder: Path
) -> None:
    numbers = {digest: number for number, digest in enumerate(dict.fromkeys(digests.values()))}
    index = {
        "packs": dict(_write_packs(store, list(numbers), folder)),
        "launches": {launch: numbers[digests[launch]] for launch in sorted(digests)},
        **({"region": region} if region else {}),
    }
    (folder / INDEX).write_bytes(lzma.compress(json.dumps(index).encode()))


def _write_histories(store: Store, records: Mapping[int, TraceRecord], folder: Path) -> None:
    """Each follows a line with its size and the launches that have it."""
    launches = defaultdict(list)
    for launch, record in sorted(records.items()):
        if "history" in record and store.is_whole(record):
            launches[record["history"]].append(launch)
    if not launches:
        return
    with lzma.open(folder / HISTORIES, "wb", preset=_PRESET) as packed:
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


@contextmanager
def _replacing_recording(folder: Path, old: Collection[str], force: bool = False) -> Iterator[Path]:
    """Yield an empty folder, whose files take the place of the `old` recording's. Others stay."""
    place = folder.resolve()  # a link stays one
    draft, aside = (place.with_name(f".{secrets.token_hex(6)}.{end}") for end in ("new", "old"))
    draft.mkdir(parents=True)
    try:
        yield draft
        place.mkdir(exist_ok=True)
        new = {path.name for path in draft.iterdir()}
        others = {path.name for path in place.iterdir()} - {*old, MANIFEST}
        if (in_the_way := others & new) and not force:
            raise WarpmillError(
                f"{folder / min(in_the_way)} is no part of a recording; move it, or add --force"
            )
        place.rename(aside)
        draft.rename(place)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    for name in others - new:
        (aside / name).rename(place / name)
    shutil.rmtree(aside)
