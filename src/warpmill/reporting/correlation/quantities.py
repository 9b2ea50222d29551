"""What is compared with what: a column of kernels.csv, and a profiler's counterpart to it."""

from collections.abc import Callable, Mapping
from statistics import median
from typing import NamedTuple

from warpmill.study.hardware import metrics as names
from warpmill.study.hardware.hardware_csv import Measurement
from warpmill.study.hardware.metrics import L1, L2

Figures = Mapping[str, float]

_SECTOR_BYTES = 32


class Term(NamedTuple):
    """A figure of one launch. `of` raises KeyError or ZeroDivisionError where there is none."""

    text: str
    of: Callable[[Figures], float]


class Quantity(NamedTuple):
    name: str
    unit: str
    simulated: Term
    measured: Term


def _scaled(name: str, factor: float = 1) -> Term:
    text = f"{name} * {factor:g}" if factor > 1 else f"{name} / {1 / factor:g}"
    return Term(name if factor == 1 else text, lambda figures: figures[name] * factor)


def _ratio(part: str, whole: str) -> Term:
    return Term(f"{part} / {whole}", lambda figures: figures[part] / figures[whole])


def _column(name: str, unit: str, measured: Term) -> Quantity:
    return Quantity(name, unit, _scaled(name), measured)


def _after_launch(overhead: int = 0) -> Term:
    """The simulator's cycles, with `overhead` in place of its own cost of a launch."""
    return Term(
        "cycles - launch_cycles" + (f" + {overhead}" if overhead else ""),
        lambda figures: figures["cycles"] - figures.get("launch_cycles", 0) + overhead,
    )


def quantities(measurements: list[Measurement], sms: float | None) -> list[Quantity]:
    """All that the profiler may have measured. `sms` are the simulated GPU's."""
    profiler = measurements[0].profiler
    if profiler == "ncu":
        return _by_ncu(_ncu_overhead(measurements))
    time = _column("time", "ns", _scaled(names.DURATION))
    if profiler != "nvprof":
        return [_column("cycles", "cycles", _scaled(names.CYCLES)), time]
    # nvprof sums over the SMs, and does not tell how many there are.
    cycles = [_column("cycles", "cycles", _scaled(names.NVPROF_CYCLES, 1 / sms))] if sms else []
    return [
        *cycles,
        time,
        _column("warp_instructions", "instructions", _scaled("inst_executed")),
        _column("occupancy", "fraction", _scaled("achieved_occupancy")),
        _column("l2_read_sectors", "sectors", _scaled("l2_tex_read_transactions")),
        _column("l2_write_sectors", "sectors", _scaled("l2_tex_write_transactions")),
        _column("dram_read_bytes", "bytes", _scaled("dram_read_transactions", _SECTOR_BYTES)),
        _column("dram_write_bytes", "bytes", _scaled("dram_write_transactions", _SECTOR_BYTES)),
    ]


def _by_ncu(overhead: int) -> list[Quantity]:
    threads = "smsp__thread_inst_executed_pred_on.sum"
    return [
        Quantity("cycles", "cycles", _after_launch(), _scaled(names.ACTIVE)),
        Quantity("elapsed_cycles", "cycles", _after_launch(overhead), _scaled(names.ELAPSED)),
        _column("warp_instructions", "instructions", _scaled("smsp__inst_executed.sum")),
        _column("thread_instructions", "instructions", _scaled(threads)),
        _column("occupancy", "fraction", _scaled(names.OCCUPANCY, 0.01)),
        _column("l1_read_sectors", "sectors", _scaled(f"{L1}ld.sum")),
        _column("l1_write_sectors", "sectors", _scaled(f"{L1}st.sum")),
        _column("l1_hit_rate", "fraction", _ratio(f"{L1}ld_lookup_hit.sum", f"{L1}ld.sum")),
        _column("l2_read_sectors", "sectors", _scaled(f"{L2}read.sum")),
        _column("l2_write_sectors", "sectors", _scaled(f"{L2}write.sum")),
        _column("l2_hit_rate", "fraction", _ratio(f"{L2}read_lookup_hit.sum", f"{L2}read.sum")),
        _column("dram_read_bytes", "bytes", _scaled("dram__sectors_read.sum", _SECTOR_BYTES)),
        _column("dram_write_bytes", "bytes", _scaled("dram__sectors_write.sum", _SECTOR_BYTES)),
    ]


def _ncu_overhead(measurements: list[Measurement]) -> int:
    """The cycles that ncu counts while no SM is active, which are much the same in any launch."""
    gaps = [
        figures[names.ELAPSED] - figures[names.ACTIVE]
        for measurement in measurements
        for figures in measurement.means.values()
        if {names.ELAPSED, names.ACTIVE} <= figures.keys()
    ]
    return round(median(gaps)) if gaps else 0
