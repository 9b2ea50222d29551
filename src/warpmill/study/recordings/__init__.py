"""Recordings: what the GPU stages gave for one workload, in a form that can be shared.

Here are a recording's manifest, and whether the recording is of a given workload.
"""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.hashes import hash_file, hash_value
from warpmill.study.apps.changed_files import FILE_PARTS, changed_files
from warpmill.study.apps.regions import Region
from warpmill.study.apps.workloads import Workload

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 16 << 20
# The other files of a recording, each compressed with xz.
LAUNCHES = "launches.csv.xz"
INDEX = "index.json.xz"
HISTORIES = "histories.xz"
COUNTERS = "counters.csv.xz"
BASIC_BLOCKS = "basic_blocks.json.xz"
PLAN = "plan.json.xz"

_FORMAT = "warpmill-recording"
# A recording may come from anyone, and its names must not lead out of its folder.
_FILE_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z]+)+")


@dataclass(frozen=True)
class Manifest:
    workload: str
    workload_hash: str
    workload_parts: dict[str, str]
    complete: bool  # every launch of the region has its trace
    profile: dict[str, Any]  # profile.json
    tracing: dict[str, Any]  # the `tracing` section of traces.json
    files: dict[str, str]  # name: SHA-256

    def write(self, folder: Path) -> None:
        write_json(
            folder / MANIFEST, {"format": _FORMAT, "version": FORMAT_VERSION, **asdict(self)}
        )

    def has_region(self, region: Region) -> bool:
        return self.workload_parts.get("region") == hash_value(region)

    def checked_file(self, folder: Path, name: str) -> Path:
        path = folder / name
        if name not in self.files or not path.is_file():
            raise WarpmillError(f"{folder}: the recording lacks {name}")
        if hash_file(path) != self.files[name]:
            raise WarpmillError(f"{path}: damaged; its hash is not the one in {MANIFEST}")
        return path


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if path.exists() and not path.is_file():
        raise WarpmillError(f"{path}: not a plain file")
    document = read_json(path, MAX_MANIFEST_BYTES)
    if not isinstance(document, dict) or document.pop("format", None) != _FORMAT:
        raise WarpmillError(f"{path}: not the manifest of a warpmill recording")
    if (version := document.pop("version", None)) not in range(1, FORMAT_VERSION + 1):
        raise WarpmillError(
            f"{path}: recording format {version!r}, but this warpmill reads up to format "
            f"{FORMAT_VERSION}; upgrade warpmill"
        )
    for key, kind in get_type_hints(Manifest).items():
        if not isinstance(document.get(key), get_origin(kind) or kind):
            raise WarpmillError(f"{path}: {key} is missing or damaged")
    for key, default in (("gpus", None), ("not_covered", [])):
        texts = document["profile"].get(key, default)
        if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
            raise WarpmillError(f"{path}: profile.{key} is missing or damaged")
    for name in document["files"]:
        if not _FILE_NAME.fullmatch(name):
            raise WarpmillError(f"{path}: files: {name!r} is not a file of the recording")
    return Manifest(**{key: document[key] for key in Manifest.__annotations__})


def matching_manifest(workload: Workload) -> Manifest:
    """The manifest of the workload's recording, or the reason why none can serve.

    Whether another region lies within the recorded one is known only once the profile is read.
    """
    cure = "to capture it on a GPU, set tools.nvbit in config/config.yaml"
    if not (workload.recording / MANIFEST).exists():
        raise WarpmillError(
            f"{workload.name} has no recording in {workload.recording}, and no tracer is "
            f"configured; {cure}"
        )
    manifest = read_manifest(workload.recording)
    if change := change_since(manifest, workload, ignored="region"):
        raise WarpmillError(
            f"{workload.name} no longer matches its recording in {workload.recording} {change}, "
            f"and no tracer is configured; undo the change or, {cure}"
        )
    return manifest


def change_since(manifest: Manifest, workload: Workload, ignored: str = "") -> str | None:
    """How the workload differs from the one that was recorded, in words."""
    if manifest.workload_hash == workload.hash:
        return None
    recorded = manifest.workload_parts
    # Some recordings have the hashes of a command with its secrets and its home folder in it.
    private = workload.program.parts if workload.program else {}
    changed, files = [], []
    for part, digest in workload.parts.items():
        if part != ignored and recorded.get(part) not in (digest, private.get(part, digest)):
            named = changed_files(workload.app, part, recorded) if part in FILE_PARTS else []
            changed += [part] if named or part not in FILE_PARTS else []
            files += named
    as_recorded = hash_value({part: recorded.get(part) for part in workload.parts})
    if not changed and manifest.workload_hash != as_recorded:
        changed = ["its hash"]
    details = f": {', '.join(files)}" if files else ""
    return f"(changed: {', '.join(changed)}){details}" if changed else None
