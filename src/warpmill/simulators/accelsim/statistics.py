"""From Accel-Sim's running totals to each launch's own figures, and to warpmill's counters."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from warpmill.models.gpu import Gpu
from warpmill.simulators.accelsim.logs import Block, Log, Statistics
from warpmill.simulators.accelsim.options import whole_number

_OF_ONE_LAUNCH = ("gpu_sim_cycle", "gpu_sim_insn")
# Whole numbers that are no counts.
_NO_COUNT = re.compile(r"(^|_)(max|min|avg|average)|(latency|_rate|_uid|_slowdown)$")
# It differs from run to run, and so stays out of the estimates.
_WALL_TIME = "gpgpu_simulation_time"
_BY_STREAM = re.compile(r"cache_(fail_)?stats_(fail_)?breakdown\[")
_L1, _L2 = "Total_core_cache_stats_breakdown", "L2_cache_stats_breakdown"
# Their sum is printed too, but in 32 bits.
_OUTCOMES = ("HIT", "HIT_RESERVED", "MISS", "SECTOR_MISS")
_SECTOR_BYTES = 32
_WRAP = 1 << 32


class LaunchStatistics(NamedTuple):
    """One launch's, under Accel-Sim's names."""

    counts: Statistics  # which add up over launches
    others: Statistics


def per_launch(blocks: Sequence[Block], kinds: Mapping[str, str]) -> list[LaunchStatistics]:
    """`kinds` are those of the user's own statistics."""
    before: dict[tuple[str | None, str], float] = {}
    launches = []
    for block in blocks:
        figures = LaunchStatistics({}, {})
        for name, value in block.statistics.items():
            kind = kinds.get(name) or _kind(name, value)
            if kind == "running_total":
                key = (block.stream if _BY_STREAM.search(name) else None, name)
                value, before[key] = _since(before.get(key, 0), value), value
            adds_up = kind != "value" and name != _WALL_TIME
            (figures.counts if adds_up else figures.others)[name] = value
        launches.append(figures)
    return launches


def attribute(
    log: Log, figures: Sequence[LaunchStatistics], streams: Sequence[str]
) -> dict[int, LaunchStatistics]:
    """The figures of each launch that ran, by its place in the list. `streams` are the launches'.

    Launches of one stream end in order. With concurrent kernels, Accel-Sim may print one block for
    several launches or for none, and may pass a launch over. Totals stay right all the same.
    """
    unclaimed = [at for at in log.launched or range(len(streams)) if at < len(streams)]
    found: dict[int, LaunchStatistics] = {}
    for block, printed in zip(log.blocks, figures, strict=True):
        if "gpu_sim_cycle" not in printed.counts:
            continue
        owners = [at for at in unclaimed if block.stream in (None, streams[at])]
        if owners or (unclaimed and not found):
            owner = (owners or unclaimed)[0]
            found[owner] = printed
            unclaimed.remove(owner)
        elif found:
            counts = found[owner].counts
            counts |= {name: counts.get(name, 0) + n for name, n in printed.counts.items()}
    if found and log.launched and log.ended and not log.at_limit:
        nothing = LaunchStatistics(dict.fromkeys(found[owner].counts, 0), {})
        found = dict.fromkeys(unclaimed, nothing) | found
    return found


def _kind(name: str, value: float) -> str:
    if name in _OF_ONE_LAUNCH:
        return "count"
    return "value" if isinstance(value, float) or _NO_COUNT.search(name) else "running_total"


def _since(before: float, now: float) -> float:
    if now >= before:
        return now - before
    # Either 32 bits have run out, or this counter starts again with each launch.
    return (now - before) % _WRAP if before > _WRAP / 4 else now


def counters_of(figures: LaunchStatistics, gpu: Gpu, scale: float = 1) -> dict[str, float]:
    """warpmill's counters, then Accel-Sim's. `scale` is all work over the traced work."""
    fixed = min(launch_cycles(gpu), figures.counts["gpu_sim_cycle"])
    busy = round((figures.counts["gpu_sim_cycle"] - fixed) * scale)
    own = {name: count * scale for name, count in figures.counts.items()}
    own |= {name: fixed + busy for name in ("gpu_sim_cycle", "gpu_tot_sim_cycle") if name in own}
    counters = {"cycles": fixed + busy, "launch_cycles": fixed}

    renamed = {
        "warp_instructions": "gpgpu_n_tot_w_icount",
        "thread_instructions": "gpu_sim_insn",
        "shared_bank_conflicts": "gpgpu_n_shmem_bkconflict",
    }
    counters |= {ours: own[theirs] for ours, theirs in renamed.items() if theirs in own}
    if "L2_total_cache_accesses" in own:
        counters |= _cache_counters(own)
    burst = [f"-gpgpu_{name}" for name in ("dram_burst_length", "dram_buswidth", "n_mem_per_ctrlr")]
    length, width, chips = (whole_number(gpu.options, name) for name in burst)
    for access in ("read", "write"):
        if (bursts := own.get(f"total dram {access}s")) is not None and length and width:
            counters[f"dram_{access}_sectors"] = (
                bursts * length * width * (chips or 1) / _SECTOR_BYTES
            )

    # Accel-Sim gives these as averages, which are weighted here so that they add up.
    if (percent := figures.others.get("gpu_occupancy")) is not None:
        counters |= {"warp_cycles": busy * percent / 100, "warp_slot_cycles": busy}
    if (watts := figures.others.get("kernel_avg_power")) is not None:
        counters["energy_nj"] = watts * counters["cycles"] * 1000 / gpu.parameters.clock_mhz
    return counters | own


def launch_cycles(gpu: Gpu) -> int:
    return whole_number(gpu.options, "-gpgpu_kernel_launch_latency")


def _cache_counters(own: Mapping[str, float]) -> dict[str, float]:
    """What counts as a hit follows Accel-Sim's correlation with Nsight Compute."""

    def total(cache: str, access: str, outcomes: Sequence[str] = _OUTCOMES) -> float:
        return sum(own.get(f"{cache}[GLOBAL_ACC_{access}][{each}]", 0) for each in outcomes)

    return {
        "l1_read_sectors": total(_L1, "R"),
        "l1_read_hits": total(_L1, "R", ["HIT", "MSHR_HIT"]),
        "l1_write_sectors": total(_L1, "W"),
        "l2_read_sectors": total(_L2, "R"),
        "l2_read_hits": total(_L2, "R", ["HIT"]),
        "l2_write_sectors": total(_L2, "W"),
    }
