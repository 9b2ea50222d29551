"""What bounds a launch: its throughputs against the GPU's peaks, and its time by resource."""

from collections.abc import Mapping
from typing import NamedTuple

from warpmill.models.parameters import Parameters

Counters = Mapping[str, float]

SECTOR_BYTES = 32

# These were chosen with benchmarks/bounds.py.
_SATURATION = 1.5  # a unit that is busy for a share u of the time bounds u to this power
_SHARPNESS = 8  # busy units share that time in proportion to this power of u
_FETCH_FROM_MEMORY = 0.5  # of the waits for instructions
_WEIGHT_OF_L2 = 0.9  # beside another unit that is as busy, it is seldom the cause
_LEAST_EXPOSED = 0.05


class Resource(NamedTuple):
    title: str
    overlay: str  # that doubles it


# Each of the model's rates and delays belongs to one, so doubling all would halve any time.
RESOURCES = {
    "dram": Resource("DRAM bandwidth", "DRAM_DOUBLE"),
    "l2": Resource("L2 bandwidth", "L2_BANDWIDTH_DOUBLE"),
    "latency": Resource("memory latency", "LATENCY_HALF"),
    "tensor": Resource("tensor throughput", "TENSOR_DOUBLE"),
    "sm": Resource("the SMs' speed", "SM_SPEED_DOUBLE"),
    "launch": Resource("launch overhead", "LAUNCH_HALF"),
}


class Peaks(NamedTuple):
    """In GB/s and GFLOP/s, which are bytes and operations a nanosecond."""

    dram: float
    l2: float
    tensor: float  # dense FP16
    vector: float  # FP32

    @classmethod
    def of(cls, gpu: Parameters) -> "Peaks":
        slices = gpu.l2_partitions * gpu.l2_slices_per_partition
        products = max(gpu.tensor_fma_per_cycle, gpu.warpgroup_fma_per_cycle)
        per_lane = 2 * gpu.sms * gpu.subcores_per_sm / 1000
        return cls(
            gpu.dram_gb_per_s,
            slices * gpu.l2_slice_bytes_per_cycle * gpu.l2_clock_mhz / 1000,
            per_lane * products * min(gpu.clock_mhz, gpu.tensor_clock_mhz),
            per_lane * gpu.fp32_lanes * gpu.clock_mhz,
        )


def traffic(counters: Counters, dram_gb_per_s: float) -> dict[str, float]:
    """As far as a simulator's counters tell it. A unit's busy time is that at its peak."""
    derived = {}
    for unit in ("dram", "l2"):
        names = [f"{unit}_{kind}_sectors" for kind in ("read", "write", "atomic")]
        if names[0] in counters:
            sectors = sum(counters.get(name, 0) for name in names)
            derived[f"{unit}_moved_bytes"] = SECTOR_BYTES * sectors
    if "dram_moved_bytes" in derived and dram_gb_per_s:
        derived["dram_busy_ns"] = derived["dram_moved_bytes"] / dram_gb_per_s
    return derived


def bounds(counters: Counters, gpu: Parameters) -> dict[str, float]:
    """From the built-in model's counters of one launch, with its `traffic`.

    Beyond the cost of starting, the busiest units bound a share of the time that grows with how
    busy they are. The rest goes to what the warps waited for.
    """
    cycle_ns = 1000 / gpu.clock_mhz
    running_ns = max(counters["time"] - counters["launch_cycles"] * cycle_ns, cycle_ns)
    started_ns = max(running_ns - gpu.block_launch_cycles * cycle_ns, 0)
    l2_ns = counters["l2_busy_bytes"] / Peaks.of(gpu).l2
    dispatch_ns = counters["grid_blocks"] / gpu.blocks_per_cycle * 1000 / gpu.l2_clock_mhz
    busy, waits = _in_the_sms(counters, gpu)
    busy["dram"] = _in_dram(counters, gpu) / running_ns
    busy["l2"], busy["launch"] = _WEIGHT_OF_L2 * l2_ns / running_ns, dispatch_ns / running_ns

    saturation = min(max(busy.values()), 1) ** _SATURATION
    units = _shares({name: share**_SHARPNESS for name, share in busy.items()})
    waits = _shares(waits)
    ns = {
        name: started_ns * (saturation * units.get(name, 0) + (1 - saturation) * waits.get(name, 0))
        for name in RESOURCES
    }
    ns["launch"] += counters["time"] - sum(ns.values())
    tensor_share = min(counters["tensor_cycles"] / max(counters["issue_slots"], 1), 1)
    return {
        "l2_busy_ns": min(l2_ns, running_ns),
        "tensor_busy_ns": tensor_share * running_ns,
        **{f"{name}_bound_ns": each for name, each in ns.items()},
    }


def _in_dram(counters: Counters, gpu: Parameters) -> float:
    """For how long it moves data or, if that is longer, opens rows."""
    opened_ns = counters["dram_row_misses"] * SECTOR_BYTES / gpu.dram_gb_per_s
    moving_ns = (
        counters["dram_busy_ns"] / gpu.dram_efficiency + opened_ns * gpu.dram_row_miss_cycles
    )
    return max(moving_ns, opened_ns * gpu.dram_activation_cycles)


def _in_the_sms(counters: Counters, gpu: Parameters) -> tuple[dict[str, float], dict[str, float]]:
    """How busy their units are while they have a block, and what their warps wait for."""
    slots = max(counters["warp_slot_cycles"], 1) / gpu.max_warps_per_sm * gpu.subcores_per_sm
    on_tensor = min(counters["tensor_cycles"], counters["stall_pipe"])
    issuing = counters["issued"] + counters["stall_pipe"] - on_tensor
    loading = counters["load_store_cycles"] * gpu.subcores_per_sm
    busy = {"tensor": counters["tensor_cycles"] / slots, "sm": max(issuing, loading) / slots}

    from_memory = _FETCH_FROM_MEMORY * counters["stall_fetch"]
    in_sm = issuing + counters["stall_dependence"] + counters["stall_fetch"] - from_memory
    # Other warps hide these short waits.
    exposed = 1 - counters["warp_cycles"] / max(counters["warp_slot_cycles"], 1)
    return busy, {
        "latency": counters["stall_memory"] + from_memory,
        "tensor": on_tensor,
        "sm": in_sm * max(exposed, _LEAST_EXPOSED),
    }


def _shares(amounts: Mapping[str, float]) -> dict[str, float]:
    total = sum(amounts.values()) or 1
    return {name: amount / total for name, amount in amounts.items()}
