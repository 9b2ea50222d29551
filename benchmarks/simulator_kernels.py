"""What the simulator's benchmarks share: their kernels, and which are held out of all tuning."""

import csv
import os
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from warpmill import read_profile
from warpmill.profiling.counters import read_counters
from warpmill.simulators import get_simulator
from warpmill.store.histories import with_histories
from warpmill.study.recordings.unpacking import Recording

APPS = Path(__file__).resolve().parents[1] / "apps"

# Every third of each program, in the order of its source. Chosen before any was measured.
HELD_OUT = {
    *("cast", "lerp", "relu_gradient", "argmax", "variance", "group_norm", "take", "topk", "gemv"),
    *("gemm_fp16", "gemm_skinny", "linear", "flash_causal", "depthwise", "convolution_1x1"),
    *("long_copy", "row_sums", "compact", "shared_table", "naive_gemm", "mandelbrot"),
    *("integer_hash", "bank_conflicts"),
}

# ncu's metrics, under the names of the model's counters.
COUNTERS = {
    "elapsed": "gpc__cycles_elapsed.avg",
    "active": "sm__cycles_active.max",
    "ns": "gpu__time_duration.sum",
    "warp_instructions": "smsp__inst_executed.sum",
    "l1_read_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "l1_read_hits": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit.sum",
    "l1_write_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "l2_read_sectors": "lts__t_sectors_srcunit_tex_op_read.sum",
    "l2_read_hits": "lts__t_sectors_srcunit_tex_op_read_lookup_hit.sum",
    "l2_write_sectors": "lts__t_sectors_srcunit_tex_op_write.sum",
    "dram_read_sectors": "dram__sectors_read.sum",
    "dram_write_sectors": "dram__sectors_write.sum",
}
# For finding the cause of an error.
DIAGNOSTICS = (
    "sm__cycles_active.avg",
    "l1tex__data_pipe_lsu_wavefronts.sum",
    "l1tex__m_xbar2l1tex_read_sectors.sum",
    "smsp__warps_issue_stalled_no_instruction.sum",
    "smsp__warps_issue_stalled_imc_miss.sum",
    "smsp__warps_issue_stalled_long_scoreboard.sum",
)


class Measured(NamedTuple):
    name: str
    path: Path  # of its trace
    counters: dict  # the GPU's, by the names in COUNTERS, and others that its source has


def corpus_kernels():
    """None without WARPMILL_CORPUS. Each launch of torch_mm has its number in its name."""
    if not os.environ.get("WARPMILL_CORPUS"):
        return []
    folder, kernels = Path(os.environ["WARPMILL_CORPUS"]) / "h100-kernels", []
    with (folder / "kernels.csv").open(encoding="utf-8") as stream:
        for row in csv.DictReader(stream):
            file = row.pop("file")
            name, number = file.removesuffix(".traceg.xz").split("/kernel-")
            # The GPU's count of instructions comes later, and replaces the trace's.
            counters = {key.removeprefix("hw_"): float(cell) for key, cell in row.items() if cell}
            counters |= {"elapsed": counters["cycles"], "active": counters["active_cycles"]}
            name += f".{number}" if name == "torch_mm" and number != "1" else ""
            kernels.append(Measured(name, folder / file, counters))
    return kernels


def recorded_kernels(top):
    """From simulator_record.py's folder. Counters are the mean of a kernel's runs."""
    kernels = []
    for folder in (top / "cuda", top / "torch") if top else ():
        table = read_profile(folder / "launches.csv")
        columns = read_counters(folder / "counters.csv", table)
        names = {metric: name for name, metric in COUNTERS.items()}
        for name, ids in runs_of_kernels(table).items():
            counters = {names.get(key, key): column[ids].mean() for key, column in columns.items()}
            counters["nsys_ns"] = int(table.duration_ns[ids[-1]])
            if (path := folder / f"kernel-{ids[-1]}.wmt").exists():
                kernels.append(Measured(name, path, counters))
    return kernels


def simulate(trace, gpu):
    """The model's counters, with `active` for the cycles without the launch's."""
    counters = get_simulator("builtin").simulate(trace, gpu).counters
    return counters | {"active": counters["cycles"] - counters["launch_cycles"]}


def runs_of_kernels(table):
    """The launch ids of each kernel's runs, by its operator's name or, without one, its own.

    An operator's further kernels are called `name.2` and so on.
    """
    runs = defaultdict(list)
    for row, launch in enumerate(table.ids.tolist()):
        ranges = table.nvtx_ranges[row] if table.nvtx_ranges else ""
        name = ranges.partition("\n")[0] or table.name[row].partition("(")[0]
        runs[name, table.name[row], *table.grid[row].tolist()].append(launch)
    seen, named = Counter(), {}
    for (name, *_), ids in runs.items():
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name}.{seen[name]}"] = ids
    return named


def recorded_workloads(store, pattern="*/recording/*"):
    """Each complete recording's name, its launches, and their records in the store."""
    for folder in sorted(APPS.glob(pattern)):
        recording, table = Recording(folder), read_profile(folder / "launches.csv.xz")
        if recording.manifest.complete:
            records = recording.unpack_traces(table.ids.tolist(), store)
            for launch, digest in recording.unpack_histories(list(records), store).items():
                records[launch] = {**records[launch], "history": digest}
            name = f"{folder.parents[1].name}@{folder.name}".removesuffix("@default")
            yield name, table, list(with_histories(records, table, store).values())


def percent(fraction):
    if fraction is None:
        return ""
    return f"{fraction:+.0%}" if abs(fraction) >= 0.005 else "0%"


def print_table(heads, rows):
    lines = [heads, ["---"] + ["---:"] * (len(heads) - 1), *rows]
    print("", *("| " + " | ".join(map(str, line)) + " |" for line in lines), "", sep="\n")
