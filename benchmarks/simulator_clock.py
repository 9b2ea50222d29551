"""Fit the rule by which the SMs' clock falls under tensor load, on this machine's idle GPU.

    python benchmarks/simulator_clock.py FOLDER

It runs cuBLAS's products of random matrices under ncu, from those that wait for DRAM to those that
fill the tensor pipes, and prints the parameters. If FOLDER has the table already, it only fits.
"""

import sys
from itertools import product
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

from warpmill._core.processes import Command
from warpmill.profiling import ncu
from warpmill.profiling.counters import tidy_counters
from warpmill.profiling.runner import Profiling

METRICS = {
    "gpc__cycles_elapsed.avg": "cycles",
    "gpu__time_duration.sum": "ns",
    "sm__pipe_tensor_cycles_active.avg": "tensor_cycles",
    "dram__bytes.sum": "dram_bytes",
}
ROWS = (8, 64, 128, 256, 384, 512, 1024, 2048, 4096)
WEIGHTS = ((4096, 4096), (8192, 2048), (2048, 16384), (16384, 8192))
SUBCORES = 4
# In a shorter launch, ncu's own fixed cost hides the clock.
LEAST_NS = 15_000


def run_products():
    import torch

    for dtype, (columns, depth) in product((torch.bfloat16, torch.float16), WEIGHTS):
        weights = torch.randn(columns, depth, device="cuda", dtype=dtype)
        inputs = torch.randn(max(ROWS), depth, device="cuda", dtype=dtype)
        for rows in ROWS:
            inputs[:rows] @ weights.T


def clock(load, tensor_clock_mhz, clock_drop_load, clock_drop_mhz, load_per_tb_per_s):
    excess = load[0] + load_per_tb_per_s * load[1] - clock_drop_load
    return tensor_clock_mhz - clock_drop_mhz * np.maximum(excess, 0)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder):
    table = folder / "clock.csv"
    if not table.exists():
        folder.mkdir(parents=True, exist_ok=True)
        script = "from simulator_clock import run_products; run_products()"
        command = Command([sys.executable, "-c", script], Path(__file__).parent)
        profiling = Profiling(ncu.find_ncu(None), command, folder.absolute(), folder / "log", 300)
        options = ["--cache-control", "none", "--metrics", ",".join(METRICS)]
        tidy_counters(ncu.profile(profiling, options), list(METRICS), table)
    runs = pd.read_csv(table, comment="#").rename(columns=METRICS)
    runs = runs[(runs.tensor_cycles > 0) & runs["Mangled Name"].str.contains("gemm|nvjet")]
    runs = runs[runs.ns > LEAST_NS]
    load = runs.tensor_cycles / SUBCORES / runs.cycles, runs.dram_bytes / runs.ns / 1000
    measured = 1000 * runs.cycles / runs.ns
    fitted, _ = curve_fit(clock, load, measured, (1800, 0.7, 600, 0.1))
    for name, value in zip(clock.__code__.co_varnames[1:], fitted, strict=False):
        click.echo(f"{name}: {value:.4g}")
    error = np.abs(clock(load, *fitted) / measured - 1)
    click.echo(f"# {len(runs)} launches, off by {error.mean():.1%} and at most {error.max():.1%}")


if __name__ == "__main__":
    main()
