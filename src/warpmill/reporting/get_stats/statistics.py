"""Accel-Sim's statistics: what its tables call them, and which of warpmill's figures they are."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from warpmill._core.errors import WarpmillError, unknown
from warpmill.study.yaml_files import read_yaml

Figures = Mapping[str, float]

_L1 = "Total_core_cache_stats_breakdown[GLOBAL_ACC_{}][{}]".format
_L2 = "L2_cache_stats_breakdown[GLOBAL_ACC_{}][{}]".format
_SECTOR_BYTES = 32
# get_stats.py takes differences of it, which makes it a count of launches.
_LAUNCH_NUMBER = "kernel_launch_uid"

# Each is a factor times the product of some metrics, whichever simulator gave them.
_DERIVED: dict[str, tuple[float, tuple[str, ...]]] = {
    "gpu_sim_cycle": (1, ("cycles",)),
    "gpu_tot_sim_cycle": (1, ("cycles",)),
    "gpu_sim_insn": (1, ("thread_instructions",)),
    "gpu_tot_sim_insn": (1, ("thread_instructions",)),
    "gpgpu_n_tot_w_icount": (1, ("warp_instructions",)),
    "gpu_ipc": (1, ("ipc",)),
    "gpu_tot_ipc": (1, ("ipc",)),
    "gpu_occupancy": (100, ("occupancy",)),
    _LAUNCH_NUMBER: (1, ("launches",)),
    "total dram reads": (1 / _SECTOR_BYTES, ("dram_read_bytes",)),
    "total dram writes": (1 / _SECTOR_BYTES, ("dram_write_bytes",)),
    "gpgpu_n_shmem_bkconflict": (1, ("shared_bank_conflicts",)),
    _L1("R", "TOTAL_ACCESS"): (1, ("l1_read_sectors",)),
    _L1("R", "HIT"): (1, ("l1_read_sectors", "l1_hit_rate")),
    _L1("W", "TOTAL_ACCESS"): (1, ("l1_write_sectors",)),
    _L2("R", "TOTAL_ACCESS"): (1, ("l2_read_sectors",)),
    _L2("R", "HIT"): (1, ("l2_read_sectors", "l2_hit_rate")),
    _L2("W", "TOTAL_ACCESS"): (1, ("l2_write_sectors",)),
}
# How a log may go on after a name. Patterns are written against these lines.
_LINE_ENDS = (" = 1", " = 1%", " = 1 GB/Sec", " = 1x", " = 0 min, 1 sec (1 sec)")
_LISTS = {"collect_aggregate": True, "collect_abs": False, "collect_rates": False}


@dataclass(frozen=True)
class AccelSimStatistic:
    pattern: str  # a table's title, by which plot-correlation.py looks it up
    adds_up: bool  # over a kernel's launches; otherwise the last launch stands for them

    def name_among(self, names: Iterable[str]) -> str | None:
        """The name whose line in a log the pattern would match. Of several, the shortest."""
        search = re.compile(self.pattern).search
        for name in sorted({*names, *_DERIVED}, key=lambda name: (len(name), name)):
            if any(search(indent + name + end) for indent in ("", "\t") for end in _LINE_ENDS):
                return name
        return None


def value_of(name: str, figures: Figures) -> float | None:
    if name not in _DERIVED or (name in figures and name != _LAUNCH_NUMBER):
        return figures.get(name)
    value, metrics = _DERIVED[name]
    for metric in metrics:
        if metric not in figures:
            return None
        value *= figures[metric]
        # With no accesses there is no hit rate, and no hits.
        if not value:
            break
    return round(value) if len(metrics) > 1 else value


def _title(name: str, after: str = "") -> str:
    indent = r"\s+" if "[" in name else ""
    return indent + re.sub(r"[][]", r"\\\g<0>", name) + r"\s*=\s*(.*)" + after


def usual_statistics() -> list[AccelSimStatistic]:
    """Those of get_stats.py's default list that describe the GPU, and not the simulator's speed."""
    events = [(way, event) for way in "RW" for event in ("HIT", "TOTAL_ACCESS")]
    counts = [
        *("gpu_tot_sim_insn", "gpu_tot_sim_cycle", "gpgpu_n_tot_w_icount", _LAUNCH_NUMBER),
        *(cache(*event) for cache in (_L1, _L2) for event in events),
        _L1("R", "MSHR_HIT"),
        *("total dram reads", "total dram writes"),
        *("gpgpu_n_shmem_bkconflict", "gpgpu_n_l1cache_bkconflict"),
    ]
    rates = {"gpu_ipc": "", "gpu_occupancy": "%", "L2_BW": r"+GB\/Sec", "gpu_tot_ipc": ""}
    return [
        *(AccelSimStatistic(_title(name), adds_up=True) for name in counts),
        *(AccelSimStatistic(_title(*rate), adds_up=False) for rate in rates.items()),
    ]


def read_statistics(path: Path) -> list[AccelSimStatistic]:
    """A file as get_stats.py's -s takes it."""
    statistics = []
    for key, patterns in read_yaml(path).items():
        if key not in _LISTS:
            raise WarpmillError(f"{path}: {unknown('key', str(key), _LISTS)}")
        if not isinstance(patterns or [], list):
            raise WarpmillError(f"{path}: {key}: expected a list of regular expressions")
        for pattern in patterns or ():
            try:
                re.compile(pattern)
            except (re.error, TypeError) as error:
                raise WarpmillError(
                    f"{path}: {key}: {pattern!r} is not a regular expression: {error}"
                ) from error
            statistics.append(AccelSimStatistic(pattern, _LISTS[key]))
    if not statistics:
        raise WarpmillError(f"{path}: lists no statistic under {' or '.join(_LISTS)}")
    return statistics
