"""The GPU that is simulated. workflow/schemas/parameters.schema.yaml explains each field."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from warpmill.timing.tables import draft

LINE_BITS = 7
LINE_BYTES = 1 << LINE_BITS
SECTOR_BITS = 5
SECTOR_BYTES = 1 << SECTOR_BITS
ALL_SECTORS = 0b1111


class Policy(IntEnum):
    """The values of `warp_scheduler`."""

    GTO = 0
    LRR = 1
    OLDEST = 2


class Hardware:
    """Every parameter but the list of carve-outs, which only `occupancy.py` needs."""

    compute_capability: int
    clock_mhz: float
    fixed_clock: bool
    tensor_clock_mhz: float
    clock_drop_load: float
    clock_drop_mhz: float
    load_per_tb_per_s: float
    l2_clock_mhz: float
    sms: int
    launch_cycles: int
    blocks_per_cycle: float
    block_launch_cycles: int
    max_warps_per_sm: int
    max_blocks_per_sm: int
    registers_per_sm: int
    l1_and_shared_kb: int
    shared_reserved_bytes: int
    shared_allocation_bytes: int
    subcores_per_sm: int
    warp_scheduler: int
    control_bits: bool
    fp32_lanes: int
    int_lanes: int
    fp64_lanes: float
    sfu_lanes: int
    tensor_fma_per_cycle: int
    warpgroup_fma_per_cycle: int
    warpgroup_queue: int
    fp64_tensor_fma_per_cycle: float
    alu_latency: int
    fp64_latency: int
    sfu_latency: int
    tensor_latency: int
    predicate_latency: int
    branch_latency: int
    barrier_latency: int
    barrier_arrival_cycles: int
    special_latency: int
    special_interval: float
    constant_miss_cycles: int
    instruction_miss_cycles: int
    instruction_fetch_bytes: int
    instruction_cache_kb: int
    load_store_interval: int
    load_store_queue_cycles: int
    shared_latency: int
    l1_latency: int
    l1_ways: int
    store_bytes_per_cycle: float
    bulk_copy_latency: int
    interconnect_bytes_per_cycle: float
    interconnect_request_cycles: float
    l2_coalescers: int
    l2_coalescer_cycles: int
    l2_kb: int
    l2_ways: int
    l2_dirty_share: float
    l2_partitions: int
    l2_slices: int
    l2_slice_bytes_per_cycle: float
    l2_write_cycles: float
    l2_atomic_cycles: float
    l2_latency: int
    l2_far_cycles: int
    dram_gb_per_s: float
    dram_efficiency: float
    dram_turnaround: float
    dram_write_wait_ns: float
    dram_channels: int
    dram_fetch_bytes: int
    dram_latency_ns: float
    dram_refresh_interval_ns: float
    dram_refresh_ns: float


def describe(parameters: Mapping[str, Any]) -> Hardware:
    values = {name: parameters[name] for name in Hardware.__annotations__}
    values["warp_scheduler"] = Policy[values["warp_scheduler"].upper()]
    return draft(Hardware, **values)
