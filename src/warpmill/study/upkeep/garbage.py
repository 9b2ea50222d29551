"""Finding what in a store no result refers to.

Entries are named by hashes. One is kept if its hash stands in any record of a study, or in an entry
that is kept, or if work that was begun and not finished will ask for it.
"""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from math import inf
from pathlib import Path

from warpmill._core.files import read_json
from warpmill.models.requests import SimulateRequest, TraceRequest
from warpmill.store import Store
from warpmill.store.garbage import DRAFT, TEMPORARY, garbage, hashes_in
from warpmill.study.simulation import keys_under_limits, result_keys
from warpmill.study.upkeep.backups import backed_up_reports, earlier_copies
from warpmill.study.upkeep.repair import WITHDRAWN

_RECORDS = ("*.json", f"*{WITHDRAWN}", "run-*.log")
# Below a workload's folder, these hold the program's own files or settings that may be outdated.
_NO_RECORDS = {"runs", "files", "requests"}
_DRAFTS = re.compile(rf"{DRAFT}|\.profiling-{TEMPORARY}")


def unreferenced(
    store: Store, results_folders: Iterable[Path], with_earlier: bool = False
) -> dict[str, list[Path]]:
    """Files and folders, by kind. `with_earlier` gives up the GPU's work that later work replaced.

    That is only in the store's own study, since other studies may be other people's.
    """
    kept: set[str] = set()
    own = store.results_folder.glob("[!_]*/") if with_earlier else ()
    earlier = [copy for workload in own for copy in earlier_copies(workload)]
    leftovers = []
    for results in results_folders:
        for path in _below(results):
            if _DRAFTS.fullmatch(path.name):
                leftovers.append(path)
            elif any(fnmatch(path.name, each) for each in _RECORDS) and path.is_file():
                kept |= hashes_in(path)
        for requests in results.glob("[!_]*/requests"):
            kept.update(_begun(requests.parent, earlier))

    found = garbage(store, kept) | {"earlier profiles": earlier}
    gone = {*found["captures"], *earlier}
    leftovers += found.pop("leftovers")
    found["leftovers"] = [path for path in leftovers if gone.isdisjoint(path.parents)]
    return {kind: sorted(paths) for kind, paths in found.items() if paths}


def _begun(workload: Path, given_up: list[Path]) -> Iterator[str]:
    """The keys of the work that no output names: its job was killed, or its outputs are deleted."""
    profile = workload / "profile.json"
    reports = {each for copy, each in backed_up_reports(workload).items() if copy not in given_up}
    reports |= {read_json(profile).get("report_hash")} if profile.is_file() else set()
    for tracing in map(TraceRequest.load, workload.glob("requests/trace*/[!.]*.json")):
        yield from map(tracing.capture_key, reports)
    listings = [*workload.glob("traces*.json"), *workload.glob(f"traces*{WITHDRAWN}")]
    traces = [
        {int(i): record for i, record in read_json(listing)["launches"].items()}
        for listing in listings
    ]
    for folder in workload.glob("requests/simulate-*"):
        for request in map(SimulateRequest.load, _in_force(folder)):
            yield from request.simulator.values()
            for each in traces:
                for key in result_keys(request.gpu, request.simulator, each).values():
                    yield from keys_under_limits(key, request.limits)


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
