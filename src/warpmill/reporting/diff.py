"""Two results side by side: the speedup, and the parts that account for it."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from warpmill._core.csv_files import cell_number, cell_text, read_rows
from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json
from warpmill.models.bounds import RESOURCES
from warpmill.models.metrics import METRICS
from warpmill.reporting.speedups import paired_ratio
from warpmill.reporting.terminal import read_result
from warpmill.sampling import Plan
from warpmill.sampling.plan import Estimate
from warpmill.study import paths

_TIMES = ("time", "step_time", "elapsed_time", "step_elapsed_time", "communication_time")
_STALLS = {x.name: x.name.removeprefix("slots_") for x in METRICS if x.name.startswith("slots_")}
_BOUNDS = {f"bound_{name}": resource.title for name, resource in RESOURCES.items()}

Times = dict[str, float]  # by the names of parts


def diff_results(a: str | os.PathLike[str], b: str | os.PathLike[str]) -> dict[str, Any]:
    """How the result in the folder `b` differs from that in `a`, as `warpmill diff --json` says."""
    first, second = _Result(Path(a)), _Result(Path(b))
    plan = _shared_plan(first, second)
    speedup, before, after = _speedup(first, second, plan), first.views(plan), second.views(plan)
    return {
        "a": first.summary(),
        "b": second.summary(),
        "speedup": speedup.value,
        "speedup_ci_low": speedup.low,
        "speedup_ci_high": speedup.high,
        "paired_launches": len(plan.launches) if plan else 0,
        "changes": [
            change for by in before if by in after for change in _changes(by, before[by], after[by])
        ],
    }


class _Result:
    """It needs only the folder's own files, so a copy of one will do, or an earlier release's."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.parent if folder.is_file() else folder
        if not self._file(paths.STATS).is_file():
            raise WarpmillError(
                f"{folder}: it has no stats.csv; a result is a folder results/<workload>/<GPU>"
            )
        record = read_json(path := self._file(paths.PROVENANCE))
        try:
            self.workload = record["workload"].get("hash")
            self.setting = record["gpu"], record["simulator"], record.get("traces")
            cycle_ns = 1000 / record["gpu"]["parameters"]["clock_mhz"]
        except (ArithmeticError, AttributeError, LookupError, TypeError):
            raise WarpmillError(f"{path}: not a result's record") from None
        self.plan = Plan.from_json(record["plan"], path) if "plan" in record else None
        self._read = read_result(self.folder)
        self._values = {name: each["value"] for name, each in self._read["metrics"].items()}
        if not self._values.get("time"):
            raise WarpmillError(f"{self._file(paths.STATS)}: it has no time to compare")
        time = self._read["metrics"]["time"]
        self.time = Estimate(time["value"], time["ci_low"], time["ci_high"])
        self.communication_ns = self._values.get("communication_time") or 0
        self._fixed_ns = (self._values.get("launch_cycles") or 0) * cycle_ns
        self._launch_ns = self._fixed_ns / (self._values.get("launches") or 1)

    def summary(self) -> dict[str, Any]:
        times = {name: self._values.get(name) for name in _TIMES}
        return {key: self._read[key] for key in ("folder", "verdict", "caveats")} | times

    def counter(self, plan: Plan, name: str) -> tuple[dict[int, float], float]:
        """As `Simulation.counter`, but of the time alone."""
        assert name == "time"
        return {i: self._launch(i)["time"] - self._launch_ns for i in plan.launches}, self._fixed_ns

    def views(self, plan: Plan | None) -> dict[str, Times]:
        """Each adds up to the time. Stalls and bounds are those of the shared draws, if any."""
        weights = plan.weights if plan else {i: x["weight"] for i, x in self._launches.items()}
        views: defaultdict[str, Times] = defaultdict(lambda: defaultdict(float))
        for launch, weight in weights.items():
            each = self._launch(launch)
            views["kernel"][each["name"]] += weight * each["time"]
            for column in _STALLS.keys() & each:
                running_ns = each["time"] - self._launch_ns
                views["stall"][_STALLS[column]] += weight * running_ns * each[column]
            for column in _BOUNDS.keys() & each:
                views["bound"][_BOUNDS[column]] += weight * each["time"] * each[column]
        totals = {by: _scaled(times, self.time.value) for by, times in views.items()}
        if "stall" in views:
            running = _scaled(views["stall"], self.time.value - self._fixed_ns)
            totals["stall"] = {"launch": self._fixed_ns, **running}
        return totals | self._breakdown()

    def _breakdown(self) -> dict[str, Times]:
        views: defaultdict[str, Times] = defaultdict(lambda: defaultdict(float))
        if (path := self._file(paths.BREAKDOWN)).is_file():
            for place, row in read_rows(path, ("by", "name", "time")):
                views[row["by"]][cell_text(row["name"])] += cell_number(row, "time", place)
        return dict(views)

    @cached_property
    def _launches(self) -> dict[int, dict[str, Any]]:
        """The rows of kernels.csv that have a time."""
        launches, numbers = {}, ("weight", "time", *_STALLS, *_BOUNDS)
        for place, row in read_rows(self._file(paths.KERNELS), ("id", "name", "weight", "time")):
            if row["time"]:
                cells = {key: cell_number(row, key, place) for key in numbers if row.get(key)}
                launch = int(cell_number(row, "id", place, whole=True))
                launches[launch] = {"name": cell_text(row["name"]), "weight": 0, **cells}
        return launches

    def _launch(self, launch: int) -> dict[str, Any]:
        if launch not in self._launches:
            raise WarpmillError(f"{self._file(paths.KERNELS)}: it has no time for launch {launch}")
        return self._launches[launch]

    def _file(self, pattern: str) -> Path:
        return self.folder / Path(pattern).name


def _shared_plan(first: _Result, second: _Result) -> Plan | None:
    """The draws that both simulated, if they are of one workload and were drawn alike."""
    one, other = first.plan, second.plan
    if not (one and other and first.workload == second.workload):
        return None
    if one.design.to_json() != other.design.to_json():
        return None
    shared = min(one, other, key=lambda plan: plan.prefix).without([*one.failed, *other.failed])
    return shared if shared.launches else None


def _speedup(first: _Result, second: _Result, plan: Plan | None) -> Estimate:
    """The ratio of the times with communication, and the narrower of two intervals.

    On shared draws, the error that the times share cancels. But one time may rest on so many more
    draws that it is better to let the errors add up.
    """
    added = first.communication_ns, second.communication_ns
    before, after = (
        Estimate(value + ns, low and low + ns, high and high + ns)
        for (value, low, high), ns in zip((first.time, second.time), added, strict=True)
    )
    value, intervals = before.value / after.value, []
    paired = paired_ratio(plan, first, second, "time", added) if plan else None
    if paired and paired.low is not None and paired.high is not None:
        ends = [value] if paired.low == paired.high else [value, paired.low, paired.high]
        intervals.append((min(ends), max(ends)))
    if before.low and before.high and after.low and after.high:
        intervals.append((before.low / after.high, before.high / after.low))
    low, high = min(intervals, key=lambda ends: ends[1] - ends[0], default=(None, None))
    return Estimate(value, low, high)


def _scaled(times: Mapping[str, float], total: float) -> Times:
    factor = total / (sum(times.values()) or 1)
    return {name: ns * factor for name, ns in times.items()}


def _changes(by: str, before: Times, after: Times) -> Iterator[dict[str, Any]]:
    """The largest first."""
    times = ((name, before.get(name, 0.0), after.get(name, 0.0)) for name in before | after)
    for name, a, b in sorted(times, key=lambda each: (-abs(each[2] - each[1]), each[0])):
        yield {"by": by, "name": name, "time_a": a, "time_b": b, "change": b - a}
