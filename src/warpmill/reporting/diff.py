"""Two results side by side: the speedup, and the parts that account for it."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from warpmill._core.csv_files import cell_number, cell_text, read_rows
from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json
from warpmill.models.bounds import RESOURCES
from warpmill.reporting.speedups import paired_ratio
from warpmill.reporting.terminal import read_result
from warpmill.sampling import Plan
from warpmill.sampling.plan import Estimate
from warpmill.study import paths

_TIMES = ("time", "step_time", "elapsed_time", "step_elapsed_time", "communication_time")
_SLOTS = "slots_"


def diff_results(a: str | os.PathLike[str], b: str | os.PathLike[str]) -> dict[str, Any]:
    """How the result in the folder `b` differs from that in `a`, as `warpmill diff --json` says."""
    first, second = _Result(Path(a)), _Result(Path(b))
    plan = _shared_plan(first, second)
    speedup = _speedup(first, second, plan)
    return {
        "a": first.summary(),
        "b": second.summary(),
        "speedup": speedup.value,
        "speedup_ci_low": speedup.low,
        "speedup_ci_high": speedup.high,
        "paired_launches": len(plan.launches) if plan else 0,
        "changes": [
            change
            for view, before in first.views.items()
            if view in second.views
            for change in _changes(view, before, second.views[view])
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
        record = read_json(self._file(paths.PROVENANCE))
        try:
            self.workload = record["workload"].get("hash")
            self.setting = record["gpu"], record["simulator"], record.get("traces")
            cycle_ns = 1000 / record["gpu"]["parameters"]["clock_mhz"]
        except (ArithmeticError, AttributeError, LookupError, TypeError):
            raise WarpmillError(f"{self._file(paths.PROVENANCE)}: not a result's record") from None
        self._read = read_result(self.folder)
        self._values = {name: each["value"] for name, each in self._read["metrics"].items()}
        if not self._values.get("time"):
            raise WarpmillError(f"{self._file(paths.STATS)}: it has no time to compare")
        time = self._read["metrics"]["time"]
        self.time = Estimate(time["value"], time["ci_low"], time["ci_high"])
        self.communication_ns = self._values.get("communication_time") or 0
        self.fixed_ns = (self._values.get("launch_cycles") or 0) * cycle_ns

    def summary(self) -> dict[str, Any]:
        return {
            "folder": str(self.folder),
            **{name: self._values.get(name) for name in _TIMES},
            "verdict": self._read["verdict"],
            "caveats": self._read["caveats"],
        }

    @cached_property
    def launches(self) -> dict[int, tuple[str, float, float]]:
        """The name, weight and time of each that has a result."""
        return {
            int(cell_number(row, "id", place, whole=True)): (
                cell_text(row["name"]),
                cell_number(row, "weight", place),
                cell_number(row, "time", place),
            )
            for place, row in read_rows(self._file(paths.KERNELS), ("id", "name", "weight", "time"))
            if row["time"]
        }

    @cached_property
    def views(self) -> dict[str, dict[str, float]]:
        """The time of each part, by its view and name."""
        views: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
        if (path := self._file(paths.BREAKDOWN)).is_file():
            for place, row in read_rows(path, ("by", "name", "time")):
                views[row["by"]][cell_text(row["name"])] += cell_number(row, "time", place)
        else:
            sampled = sum(weight * ns for _, weight, ns in self.launches.values())
            for name, weight, ns in self.launches.values():
                views["kernel"][name] += weight * ns / sampled * self.time.value
        for metric, share in self._values.items():
            if share is not None and metric.startswith(_SLOTS):
                views["stall"]["launch"] = self.fixed_ns
                running = self.time.value - self.fixed_ns
                views["stall"][metric.removeprefix(_SLOTS)] = share * running
        for name, resource in RESOURCES.items():
            if (share := self._values.get(f"bound_{name}")) is not None:
                views["bound"][resource.title] = share * self.time.value
        return dict(views)

    def as_drawn(self, plan: Plan) -> Plan | None:
        """The plan as far as this result took it; None if its weights show another plan."""
        drawn = np.flatnonzero(np.isin(plan.design.ids, list(self.launches)))
        if len(drawn) < len(self.launches) or self._values.get("launches") != plan.total_launches:
            return None
        prefix = max(int(drawn[-1]) + 1, plan.prefix)
        plan = plan.extended(prefix).without(
            {*plan.design.ids[:prefix].tolist()} - {*self.launches}
        )
        weights = [self.launches[launch][1] for launch in plan.launches]
        return plan if np.allclose(weights, [*plan.weights.values()], 1e-4, 1e-5) else None

    def counter(self, plan: Plan, name: str) -> tuple[dict[int, float], float]:
        """As `Simulation.counter`, but of the time alone."""
        assert name == "time"
        fixed = self.fixed_ns / plan.total_launches
        return {i: self.launches[i][2] - fixed for i in plan.launches}, self.fixed_ns

    def _file(self, pattern: str) -> Path:
        return self.folder / Path(pattern).name


def _shared_plan(first: _Result, second: _Result) -> Plan | None:
    """The draws that both simulated, if they are of one workload's plan."""
    for result in (first, second) if first.workload == second.workload else ():
        with suppress(WarpmillError):
            plan = Plan.read(result.folder.resolve().parent / Path(paths.PLAN).name)
            if (one := first.as_drawn(plan)) and (other := second.as_drawn(plan)):
                shared = plan.extended(min(one.prefix, other.prefix))
                shared = shared.without({*one.failed, *other.failed})
                return shared if shared.launches else None
    return None


def _speedup(first: _Result, second: _Result, plan: Plan | None) -> Estimate:
    """Of the times with communication. On shared draws, the error that they share cancels."""
    added = first.communication_ns, second.communication_ns
    before, after = (
        Estimate(value + ns, low and low + ns, high and high + ns)
        for (value, low, high), ns in zip((first.time, second.time), added, strict=True)
    )
    value = before.value / after.value
    if plan:
        paired = paired_ratio(plan, first, second, "time", added)
        if paired and paired.low is not None and paired.high is not None:
            # One of the two may rest on more draws.
            return Estimate(value, min(paired.low, value), max(paired.high, value))
    elif before.low and before.high and after.low and after.high:
        return Estimate(value, before.low / after.high, before.high / after.low)
    return Estimate(value, None, None)


def _changes(view: str, before: dict[str, float], after: dict[str, float]) -> list[dict[str, Any]]:
    """The largest first."""
    times = ((name, before.get(name, 0.0), after.get(name, 0.0)) for name in before | after)
    return [
        {"by": view, "name": name, "time_a": a, "time_b": b, "change": b - a}
        for name, a, b in sorted(times, key=lambda each: -abs(each[2] - each[1]))
    ]
