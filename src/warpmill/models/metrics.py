"""The one table that turns additive counters into the metrics that users read."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from warpmill.models.bounds import RESOURCES, SECTOR_BYTES, bounds, traffic
from warpmill.models.energy import COMPONENTS, energy
from warpmill.models.parameters import Parameters

if TYPE_CHECKING:
    from warpmill.models.gpu import Gpu


class Metric(NamedTuple):
    """`counter` times `scale`, over the counter `denominator` or times the counter `factor`."""

    name: str
    unit: str
    counter: str
    denominator: str | None = None
    scale: float = 1
    factor: str | None = None


def with_derived(counters: Mapping[str, float], gpu: "Gpu") -> dict[str, float]:
    """A launch's counters, and those that follow from them and the GPU. All add up."""
    own, counters = gpu.parameters, dict(counters)
    if "cycles" not in counters:
        return counters
    # Only a simulator whose clock varies counts the time itself.
    counters.setdefault("time", counters["cycles"] * 1000 / own.clock_mhz)
    counters |= traffic(counters, own.dram_gb_per_s)
    if isinstance(own, Parameters) and "l2_busy_bytes" in counters:
        counters |= bounds(counters, own)
    if isinstance(own, Parameters) and gpu.energy_fitted_on and "register_accesses" in counters:
        counters |= energy(counters, own, gpu.module_charges)
    return counters


SKIPPED = Metric("skipped_time_share", "fraction", "skipped_cycles", "cycles")
METRICS = (
    Metric("cycles", "cycles", "cycles"),
    Metric("launch_cycles", "cycles", "launch_cycles"),
    Metric("time", "ns", "time"),
    Metric("warp_instructions", "instructions", "warp_instructions"),
    Metric("thread_instructions", "instructions", "thread_instructions"),
    Metric("ipc", "instructions/cycle", "thread_instructions", "cycles"),
    Metric("occupancy", "fraction", "warp_cycles", "warp_slot_cycles"),
    Metric("l1_hit_rate", "fraction", "l1_read_hits", "l1_read_sectors"),
    Metric("l2_hit_rate", "fraction", "l2_read_hits", "l2_read_sectors"),
    Metric("dram_read_bytes", "bytes", "dram_read_sectors", scale=SECTOR_BYTES),
    Metric("dram_write_bytes", "bytes", "dram_write_sectors", scale=SECTOR_BYTES),
    Metric("l1_read_sectors", "sectors", "l1_read_sectors"),
    Metric("l1_write_sectors", "sectors", "l1_write_sectors"),
    Metric("l2_read_sectors", "sectors", "l2_read_sectors"),
    Metric("l2_write_sectors", "sectors", "l2_write_sectors"),
    Metric("shared_bank_conflicts", "cycles", "shared_bank_conflicts"),
    SKIPPED,
    # Where the warp schedulers' cycles went; these seven add up to 1.
    Metric("slots_issued", "fraction", "issued", "issue_slots"),
    Metric("slots_memory", "fraction", "stall_memory", "issue_slots"),
    Metric("slots_dependence", "fraction", "stall_dependence", "issue_slots"),
    Metric("slots_pipe", "fraction", "stall_pipe", "issue_slots"),
    Metric("slots_barrier", "fraction", "stall_barrier", "issue_slots"),
    Metric("slots_fetch", "fraction", "stall_fetch", "issue_slots"),
    Metric("slots_idle", "fraction", "stall_idle", "issue_slots"),
    Metric("dram_throughput", "GB/s", "dram_moved_bytes", "time"),
    Metric("l2_throughput", "GB/s", "l2_moved_bytes", "time"),
    Metric("tensor_throughput", "GFLOP/s", "tensor_flops", "time"),
    Metric("vector_throughput", "GFLOP/s", "vector_flops", "time"),
    *(
        Metric(f"{unit}_utilisation", "fraction", f"{unit}_busy_ns", "time")
        for unit in ("dram", "l2", "tensor")
    ),
    # Where the time went; these add up to 1 too.
    *(Metric(f"bound_{name}", "fraction", f"{name}_bound_ns", "time") for name in RESOURCES),
)


# Listed only where a simulator has a power model, and it is turned on.
_POWER = (
    Metric("energy", "nJ", "energy_nj"),
    Metric("power", "W", "energy_nj", "time"),
    Metric("energy_delay", "nJ*s", "energy_nj", scale=1e-9, factor="time"),
    *(Metric(f"energy_{name}", "nJ", f"{name}_nj") for name in COMPONENTS),
    Metric("power_limited", "fraction", "power_limited_cycles", "cycles"),
)
_NAMED = {
    name for each in (*METRICS, *_POWER) for name in (each.name, each.counter, each.denominator)
}
# With the other rows of stats.csv and columns of kernels.csv.
RESERVED_NAMES = _NAMED | {
    *("id", "name", "grid", "block", "weight", "profiled_time", "status", "message"),
    *("launches", "launches_simulated", "missing_time_share", "cut_time_share"),
    *("region_time_share", "history_known_share", "model_error", "stage", "elapsed_time"),
    *("step_time", "step_elapsed_time", "communication_time"),
}


def reported_metrics(counters: Collection[str]) -> list[Metric]:
    return [*METRICS, *(metric for metric in _POWER if metric.counter in counters)]


def own_metrics(counters: Collection[str]) -> list[Metric]:
    """A simulator's other counters, each under its own name."""
    return [Metric(name, "count", name) for name in counters if name not in RESERVED_NAMES]


def metrics_of(
    counters: Mapping[str, float], metrics: Sequence[Metric] | None = None
) -> dict[str, float | None]:
    """From counters `with_derived`; None where one is missing or a denominator is zero."""
    values: dict[str, float | None] = {}
    for metric in reported_metrics(counters) if metrics is None else metrics:
        if metric.counter not in counters:
            values[metric.name] = None
            continue
        value = counters[metric.counter] * metric.scale
        if metric.factor:
            values[metric.name] = value * counters[metric.factor]
        elif metric.denominator is None:
            values[metric.name] = value
        else:
            whole = counters.get(metric.denominator)
            values[metric.name] = value / whole if whole else None
    return values
