"""CPU time and memory of the built-in model.

    WARPMILL_CORPUS=... python benchmarks/simulator_speed.py [--cold] [--instructions 1e9]
        [--accelsim FOLDER]

Each time is the least of several runs. Prints the figures of docs/validation.md.
"""

import argparse
import csv
import os
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from warpmill.simulators import get_simulator
from warpmill.study.config import load_config
from warpmill.study.gpus import load_gpu
from warpmill.traces import TraceWriter, import_trace, open_trace
from warpmill.traces.kernel import ADDRESS, Instruction, Kernel
from warpmill.traces.stream import FULL_MASK, Pieces

RATES = ("nbody", "sgemm", "wgemm", "triad", "strided", "spmv")
REPEATS = 5
LOOP = (
    Instruction(0, "LDG.E", ("R2", "[R4]"), width=4, values=(ADDRESS,)),
    *(Instruction(16 * n, "FFMA", (f"R{8 + n % 4}", "R2", "R3", "R6")) for n in range(1, 20)),
)
# As many warps as an H100 holds, which is what decides the model's memory.
BLOCKS, WARPS_PER_BLOCK = 1056, 8


def command_cost(traces, gpu, environment=None):
    """CPU seconds and peak megabytes of one `warpmill simulate`."""
    command = [sys.executable, "-m", "warpmill", "simulate", *traces, "--gpu", gpu, "--json"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("warpmill simulate failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def least_cost(traces, gpu):
    return min(command_cost(traces, gpu) for _ in range(REPEATS))


def accelsim_seconds(paths, build):
    """The CPU time of Accel-Sim's own processes, one for each trace."""
    paths, build = [path.absolute() for path in paths], build.absolute()
    with TemporaryDirectory() as study, chdir(study):
        config = load_config(Path(), {"tools": {"accelsim": str(build)}})
        simulator, gpu = get_simulator("accelsim", config), load_gpu("QV100-ACCELSIM", [], config)
        simulator.prepare(gpu)
        before = os.times()
        for path in paths:
            with open_trace(path) as trace:
                if (result := simulator.simulate(trace, gpu)).status != "ok":
                    sys.exit(f"{path}: {result.message}")
        after = os.times()
    return after.children_user + after.children_system - sum(before[2:4])


def as_wmt(source, folder):
    path = folder / f"{source.parent.name}.wmt"
    with path.open("wb") as target:
        import_trace(source, target)
    return path


def rate(path):
    """Warp instructions a second, from opening the file to the result."""
    simulator, gpu, times = get_simulator("builtin"), load_gpu("SM90_H100"), []
    for _ in range(REPEATS):
        start = time.process_time()
        with open_trace(path) as trace:
            simulator.simulate(trace, gpu)
        times.append(time.process_time() - start)
    return trace.counts.warp_instructions / min(times)


def write_long_kernel(path, instructions):
    """Every warp streams through its own memory, with 19 multiply-adds for each load."""
    warps = BLOCKS * WARPS_PER_BLOCK
    turns = max(int(instructions) // warps // len(LOOP), 1)
    heads = [index << 32 | FULL_MASK for index in range(len(LOOP))]
    words = np.tile([1 << 56 | heads[0], 4, 0, *heads[1:]], (turns, 1))
    kernel = Kernel("long", (BLOCKS, 1, 1), (32 * WARPS_PER_BLOCK, 1, 1), 32, 0, 90)
    with path.open("wb") as stream:
        writer = TraceWriter(stream, kernel)
        for warp in range(warps):
            words[:, 2] = (1 << 40) + 128 * (warp + warps * np.arange(turns))
            writer.add(Pieces(np.array([warp]), np.array([0, words.size]), words.ravel()))
        writer.finish(LOOP)
    return warps * turns * len(LOOP)


def measure(corpus, scratch, arguments):
    tiny = as_wmt(corpus / "torch_mm" / "kernel-9.traceg.xz", scratch)
    if arguments.cold:
        empty_cache = {**os.environ, "NUMBA_CACHE_DIR": str(scratch / "numba")}
        print(f"First run, which compiles: {command_cost([tiny], 'H100', empty_cache)[0]:.1f} s")
    print(f"Warm start to a first result: {least_cost([tiny], 'H100')[0]:.2f} s")

    with (corpus / "kernels.csv").open(encoding="utf-8") as stream:
        finished = [row for row in csv.DictReader(stream) if row["accelsim_cpu_s"]]
    seconds, megabytes = least_cost([corpus / row["file"] for row in finished], "SM7_QV100")
    print(f"{len(finished)} text traces on SM7_QV100: {seconds:.1f} s, {megabytes:.0f} MB")
    if arguments.accelsim:
        theirs = accelsim_seconds([corpus / row["file"] for row in finished], arguments.accelsim)
        print(f"  Accel-Sim takes {theirs:.0f} s: {theirs / seconds:.0f} times as long")

    for name in RATES:
        path = as_wmt(corpus / name / "kernel-1.traceg.xz", scratch)
        print(f"{name} from .wmt: {rate(path) / 1e6:.1f} million warp instructions a second")

    for wanted in (arguments.instructions / 10, arguments.instructions):
        written = write_long_kernel(scratch / "long.wmt", wanted)
        seconds, megabytes = command_cost([scratch / "long.wmt"], "SM90_H100")
        print(f"{written:,} warp instructions in one kernel: {seconds:.1f} s, {megabytes:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cold", action="store_true", help="also time the compilation")
    parser.add_argument("--instructions", type=float, default=1e8, help="of the longest kernel")
    parser.add_argument("--accelsim", type=Path, help="a build to time as well: a quarter hour")
    arguments = parser.parse_args()
    if not os.environ.get("WARPMILL_CORPUS"):
        parser.error("WARPMILL_CORPUS must name the corpus")
    with TemporaryDirectory() as scratch:
        measure(Path(os.environ["WARPMILL_CORPUS"]) / "h100-kernels", Path(scratch), arguments)


if __name__ == "__main__":
    main()
