"""Trees of existing traces, laid out as <anything>/<executable>/<argument folder>/traces."""

import os
import re
from collections import defaultdict
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill.study.suites.definitions import SuiteRun

_TRACES = "traces"
_TRACERS_FILE = re.compile(r"kernelslist|kernel-[0-9]")
# hw_run/traces/device-0/11.0/<folder>/<executable>/<arguments>/traces/traces, at the most.
_DEEPEST = 8
_MOST_FOLDERS = 100_000
# The links that Accel-Sim leaves in each run's folder lead into whole data sets.
_NOT_ENTERED = ("data", "data_dirs")


class TraceTree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._by_arguments: dict[str, list[Path]] = defaultdict(list)
        for traces in _trace_folders(root):
            self._by_arguments[_run_folder(traces).name].append(traces)
        if not self._by_arguments:
            raise WarpmillError(
                f"suites.traces: {root} holds no <executable>/<arguments>/{_TRACES} with kernels"
            )

    def runs(self, suite: str) -> list[SuiteRun]:
        """Everything in the tree, for those who have no file that defines it."""
        folders = [_run_folder(each) for found in self._by_arguments.values() for each in found]
        names = sorted({(folder.parent.name, folder.name) for folder in folders})
        return [SuiteRun(self.root, suite, executable, folder) for executable, folder in names]

    def find(self, run: SuiteRun) -> Path | None:
        # A slash in an executable's name is a folder to the tracing script, and "_" to the others.
        endings = {Path(run.executable, run.folder).parts, Path(run.label).parts}
        found = [
            traces
            for traces in self._by_arguments.get(run.folder, ())
            if any(_run_folder(traces).parts[-len(ending) :] == ending for ending in endings)
        ]
        # The sets that Accel-Sim publishes unpack into a folder for each suite.
        found = [each for each in found if run.suite in each.relative_to(self.root).parts] or found
        if len(found) > 1:
            raise WarpmillError(
                f"suites.traces: {run.name} has traces in both {found[0]} and {found[1]}; "
                "name the folder of one device and CUDA version"
            )
        return found[0] if found else None


def _run_folder(traces: Path) -> Path:
    """Tracers since 2025 add a folder of their own to the one that they are given."""
    return traces.parent.parent if traces.parent.name == _TRACES else traces.parent


def _trace_folders(root: Path) -> list[Path]:
    if not root.is_dir():
        raise WarpmillError(f"suites.traces: {root} is not a folder")
    found = []
    seen: set[Path] = set()
    for count, (name, folders, files) in enumerate(os.walk(root, followlinks=True)):
        if count > _MOST_FOLDERS:
            raise WarpmillError(
                f"suites.traces: {root} has over {_MOST_FOLDERS:,} folders; name its hw_run"
            )
        folder = Path(name)
        is_last = len(folder.relative_to(root).parts) >= _DEEPEST
        folders[:] = [] if is_last else sorted(set(folders).difference(_NOT_ENTERED))
        # A run that was set up and never traced leaves an empty folder.
        if folder.name == _TRACES and any(map(_TRACERS_FILE.match, files)):
            # A link such as `latest -> 11.0` makes no second copy.
            if (real := _run_folder(folder).resolve()) not in seen:
                found.append(folder)
            seen.add(real)
            folders.clear()
    return found
