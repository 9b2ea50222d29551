"""The named sets of counters, by each profiler's names."""

from collections.abc import Iterable, Mapping, Sequence

ELAPSED = "gpc__cycles_elapsed.avg"
ACTIVE = "sm__cycles_active.max"
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
L1 = "l1tex__t_sectors_pipe_lsu_mem_global_op_"
L2 = "lts__t_sectors_srcunit_tex_op_"
SMS = "device__attribute_multiprocessor_count"
# What warpmill calls the figures of a timeline, from nsys or nvprof.
DURATION, CYCLES = "duration", "cycles"
NVPROF_CYCLES = "elapsed_cycles_sm"


def _sums(stem: str, endings: str) -> list[str]:
    return [f"{stem}{ending}.sum" for ending in endings.split()]


_NCU_CYCLES = [ELAPSED, ACTIVE, "gpu__time_duration.sum", SMS]
_NCU_CORRELATION = [
    *_sums("smsp__", "inst_executed thread_inst_executed_pred_on"),
    OCCUPANCY,
    *_sums(L1, "ld ld_lookup_hit st"),
    *_sums(L2, "read read_lookup_hit write"),
    *_sums("dram__sectors_", "read write"),
]
# With the above, what Accel-Sim's run_hw.py and its correlator use.
_NCU_FULL = [
    *_sums("sm__", "cycles_elapsed cycles_active inst_executed sass_thread_inst_executed"),
    *("sm__cycles_elapsed.avg", "sm__cycles_active.avg"),
    "smsp__cycles_active.avg.pct_of_peak_sustained_elapsed",
    "smsp__thread_inst_executed_per_inst_executed.ratio",
    *_sums(L1, "ld_lookup_miss st_lookup_hit st_lookup_miss"),
    *_sums(L2, "read_lookup_miss write_lookup_hit write_lookup_miss"),
    f"{L2}read.sum.per_second",
    *(f"lts__t_sector_op_{way}_hit_rate.pct" for way in ("read", "write")),
    "dram__bytes_read.sum",
    *_sums("idc__", "requests requests_lookup_hit"),
    *_sums("l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_", "ld st"),
    *_sums("sm__inst_executed_pipe_", "alu fma fp16 fp64 tensor tex xu lsu"),
    *(
        f"sm__pipe_{pipe}_cycles_active.sum"
        for pipe in ("alu", "fma", "fp64", "shared", "tensor", "tensor_op_hmma")
    ),
    *_sums("sm__sass_inst_executed_op_shared_", "ld st"),
    *_sums("sm__sass_inst_executed_op_memory_", "8b 16b 32b 64b 128b"),
    *(
        f"sm__sass_thread_inst_executed_op_{kind}_pred_on.sum"
        for kind in ("integer", "fp16", "fp32", "fp64", "dmul", "dfma")
    ),
    *(f"sm__sass_thread_inst_executed_ops_{p}add_{p}mul_{p}fma_pred_on.sum" for p in "hfd"),
]
_NVPROF_CORRELATION = [
    *("inst_executed", "achieved_occupancy"),
    *(f"{part}_{way}_transactions" for part in ("l2_tex", "dram") for way in ("read", "write")),
]

_SETS: Mapping[str, Mapping[str, Sequence[str]]] = {
    "ncu": {
        "cycles": _NCU_CYCLES,
        "correlation": _NCU_CORRELATION,
        "full": [*_NCU_CORRELATION, *_NCU_FULL],
    },
    "nvprof": {"cycles": [], "correlation": _NVPROF_CORRELATION, "full": ["all"]},
}


# What some Blackwell chips call a counter instead, by `ncu --query-metrics --chips gb100,gb202`.
_NEWER_STEMS = {
    **{
        f"dram__{unit}_{way}": f"dram__{unit}_op_{way}"
        for unit in ("sectors", "bytes")
        for way in ("read", "write")
    },
    "sm__pipe_tensor_op_hmma_cycles_active": "sm__pipe_tensor_subpipe_hmma_cycles_active",
}


def newer_name(metric: str) -> str:
    """ncu's name for it on the chips that lack this one; itself, if it has no other."""
    stem, dot, suffix = metric.partition(".")
    return _NEWER_STEMS.get(stem, stem) + dot + suffix


def spelled_out(profiler: str, names: Iterable[str]) -> list[str]:
    """The metrics that these sets and names stand for. Cycles are always among them."""
    sets = _SETS[profiler]
    members = (sets.get(name.casefold(), [name]) for name in ("cycles", *names))
    return list(dict.fromkeys(metric for each in members for metric in each))
