"""Finding what in a store no result refers to.

Entries are named by hashes. One is kept if its hash stands in any record of a study, or in an entry
that is kept, or if work that was begun and not finished will ask for it.

A store may be a link to a folder that holds other things, so only a path of the very form that
warpmill gives its own can be garbage.
"""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from math import inf
from pathlib import Path

from warpmill._core.files import MAX_DATA_BYTES, read_bytes, read_json
from warpmill.models.gpu import Gpu
from warpmill.store import IMPORTS, Store, capture_key
from warpmill.study.simulation import keys_under_limits, result_keys
from warpmill.study.upkeep.backups import backed_up_reports, earlier_copies
from warpmill.study.upkeep.repair import WITHDRAWN

_HASH = re.compile(rb"(?<![0-9a-f])[0-9a-f]{16,64}(?![0-9a-f])")
_RECORDS = ("*.json", f"*{WITHDRAWN}", "run-*.log")
# Below a workload's folder, these hold the program's own files or settings that may be outdated.
_NO_RECORDS = {"runs", "files", "requests"}
_FAN, _BUILD, _RUN, _DIGEST = (f"[0-9a-f]{{{digits}}}" for digits in (2, 16, 24, 64))
_TEMPORARY = "[a-z0-9_]{8}"  # what `tempfile` adds to a prefix
_OUTSIDE = "accelsim|macsim"
_RESULT = rf"results/{_FAN}/{_DIGEST}\.json"
_DRAFT = rf"\.[0-9a-f]{{12}}\..+|\.profiling-{_TEMPORARY}"
_LEFTOVERS = (
    rf"damaged/{_DIGEST}\..+|{_BUILD}|tmp{_TEMPORARY}",
    r"traces/\.[0-9a-f]{16}\..+",
    f"traces|results/{_FAN}/{_DRAFT}",
    f"captures/{_DIGEST}|{IMPORTS}/{_DRAFT}",
    f"captures/{_DIGEST}/spool/run-{_TEMPORARY}",
    f"{_OUTSIDE}/(text|running)-{_TEMPORARY}",
    rf"{_OUTSIDE}/builds/\.{_TEMPORARY}",
)


def unreferenced(
    store: Store, results_folders: Iterable[Path], with_earlier: bool = False
) -> dict[str, list[Path]]:
    """Files and folders, by kind. `with_earlier` gives up the GPU's work that later work replaced.

    That is only in the store's own study, since other studies may be other people's.
    """
    kept: set[str] = set()
    own = store.folder.parent.glob("[!_]*/") if with_earlier else ()
    earlier = [copy for workload in own for copy in earlier_copies(workload)]
    leftovers = _own(store.folder, *_LEFTOVERS)
    for results in results_folders:
        for path in _below(results):
            if re.fullmatch(_DRAFT, path.name):
                leftovers.append(path)
            elif _matches(path, _RECORDS) and path.is_file():
                kept |= _hashes_in(path)
        for requests in results.glob("[!_]*/requests"):
            kept.update(_begun(requests.parent, earlier))

    def sweep(*forms: str) -> list[Path]:
        return [path for path in _own(store.folder, *forms) if _name(path) not in kept]

    # A capture names traces, and a result an outside simulator's run.
    for path in store.folder.glob("captures/*/*.json"):
        if path.parent.name in kept:
            kept |= _hashes_in(path)
    for path in _own(store.folder, _RESULT):
        if _name(path) in kept:
            kept |= _hashes_in(path)
    captures = sweep(f"captures/{_DIGEST}")
    imports = _own(store.folder, rf"captures/{IMPORTS}/{_DIGEST}[^.]*\.json")
    gone = {*captures, *earlier}
    found = {
        "traces": sweep(rf"traces/{_FAN}/{_DIGEST}\..+"),
        "results": sweep(_RESULT),
        "captures": [*captures, *(path for path in imports if kept.isdisjoint(_hashes_in(path)))],
        "earlier profiles": earlier,
        "simulator runs": sweep(f"{_OUTSIDE}/runs|failures/{_RUN}", f"gpgpusim/{_RUN}"),
        "simulator builds": sweep(f"{_OUTSIDE}/builds/{_BUILD}"),
        "leftovers": [path for path in leftovers if gone.isdisjoint(path.parents)],
    }
    return {kind: sorted(paths) for kind, paths in found.items() if paths}


def size_of(path: Path) -> int:
    if path.is_symlink() or not path.is_dir():
        return path.lstat().st_size
    return sum(map(size_of, path.iterdir()))


def _own(folder: Path, *forms: str) -> list[Path]:
    """A form has a regular expression for each level below `folder`. warpmill makes no links."""
    found: list[Path] = []
    for form in forms:
        level = [folder]
        for name in form.split("/"):
            inside = (path for each in level if each.is_dir() for path in each.iterdir())
            level = [path for path in inside if re.fullmatch(name, path.name)]
        found += (path for path in level if not path.is_symlink())
    return found


def _begun(workload: Path, given_up: list[Path]) -> Iterator[str]:
    """The keys of the work that no output names: its job was killed, or its outputs are deleted."""
    profile = workload / "profile.json"
    reports = {each for copy, each in backed_up_reports(workload).items() if copy not in given_up}
    reports |= {read_json(profile).get("report_hash")} if profile.is_file() else set()
    for request in map(read_json, workload.glob("requests/trace*/[!.]*.json")):
        yield from (capture_key(report, request) for report in reports)
    listings = [*workload.glob("traces*.json"), *workload.glob(f"traces*{WITHDRAWN}")]
    traces = [
        {int(i): record for i, record in read_json(listing)["launches"].items()}
        for listing in listings
    ]
    for folder in workload.glob("requests/simulate-*"):
        for wanted in map(read_json, _in_force(folder)):
            yield from wanted["simulator"].values()
            gpu = Gpu.from_json(wanted["gpu"])
            for each in traces:
                for key in result_keys(gpu, wanted["simulator"], each).values():
                    yield from keys_under_limits(key, wanted["limits"])


def _in_force(requests: Path) -> list[Path]:
    """The request that a GPU's jobs last ran for, and any later one, as a dry run writes."""
    gpu = requests.parents[1] / requests.name.removeprefix("simulate-")
    if not gpu.is_dir():
        return []
    started = max((log.stat().st_mtime for log in gpu.glob("logs/simulate-*")), default=inf)
    times = {path: path.stat().st_mtime for path in requests.glob("[!.]*.json")}
    last_run = max((time for time in times.values() if time <= started), default=0)
    return [path for path, time in times.items() if time >= last_run]


def _below(results: Path) -> Iterator[Path]:
    yield from (*results.glob("_tools/.*"), *results.glob("_builds/*/.*"))
    for top in results.glob("[!_]*/"):
        for folder, folders, files in os.walk(top):
            yield from (Path(folder, name) for name in (*folders, *files))
            folders[:] = [name for name in folders if name not in _NO_RECORDS and name[0] != "."]


def _matches(path: Path, patterns: Iterable[str]) -> bool:
    return any(fnmatch(path.name, pattern) for pattern in patterns)


def _name(entry: Path) -> str:
    return entry.name.partition(".")[0]


def _hashes_in(path: Path) -> set[str]:
    return set(map(bytes.decode, _HASH.findall(read_bytes(path, MAX_DATA_BYTES))))
