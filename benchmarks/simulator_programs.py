"""Whole programs, with default settings, against an H100 and an H200.

    [WARPMILL_CORPUS=...] python benchmarks/simulator_programs.py STUDY WORKLOAD...

Each workload must have been captured on an H100, or have a recording. The corpus adds the DRAM
traffic of an H200. If the study has results/<workload>_confined/launches.csv, the profile of the
same program under `confined.py 64`, that is compared with SM90_H100-sms_64.
"""

import os
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pandas as pd
from simulator_kernels import print_table

from warpmill import read_profile
from warpmill.profiling.signatures import signatures

H100, H200, CONFINED = "SM90_H100", "SM90_H200", "SM90_H100-sms_64"
H200_MS = pd.read_csv(Path(__file__).with_name("h200_times.csv"), comment="#", index_col=0).h200_ms
MOST_PREDECESSORS = 30


def simulated(results, gpu):
    """The estimates by metric, and the sampled launches."""
    target = results.relative_to(results.parents[1]) / gpu / "stats.csv"
    command = [sys.executable, "-m", "snakemake", "--quiet=all", "--cores", "all", "--", target]
    subprocess.run(command, cwd=results.parents[1], check=True, capture_output=True)
    stats = pd.read_csv(results / gpu / "stats.csv", index_col="metric").value
    return stats, pd.read_csv(results / gpu / "kernels.csv", index_col="id")


def error_by_launch(launches, measured):
    return launches.weight @ (launches.time - measured).abs() / (launches.weight @ measured)


def traffic_errors(results, launches):
    """A sampled launch is compared with the measured ones that most nearly follow the same ones."""
    file = Path(os.environ.get("WARPMILL_CORPUS", ""), "whole-runs", f"{results.name}.in-situ.csv")
    if not file.exists():
        return "", ""
    table = read_profile(results / "launches.csv")
    measured = pd.read_csv(file, index_col="launch").query("same_grid == 1")
    kinds, names = signatures(table)[1], table.name.codes
    columns, totals = ["dram_read_bytes", "dram_write_bytes"], np.zeros((2, 2))
    for launch, row in launches.iterrows():
        alike = measured.index[kinds[measured.index] == kinds[launch]]
        for back in range(1, MOST_PREDECESSORS):
            closer = alike[names[alike - back] == names[launch - back]]
            if closer.empty:
                break
            alike = closer
        if not alike.empty:
            totals += row.weight * np.array(
                [row[columns], measured.loc[alike, columns].mean()], float
            )
    return (f"{ours / true - 1:+.1%}" for ours, true in totals.T)


def each_signature(table):
    distinct, numbers = signatures(table)
    return [distinct[number] for number in numbers]


def confined_row(results, whole):
    """On the sampled launches that have the same grid there, in the same turn."""
    tables = (results, results.with_name(f"{results.name}_confined"))
    usual, confined = (read_profile(each / "launches.csv") for each in tables)
    # confined.py starts CUDA with a launch of its own.
    kinds, others = each_signature(usual), each_signature(confined)[1:]
    _, launches = simulated(results, CONFINED)
    # A backward pass runs on another thread, and so outside the green context and its stream.
    is_confined = confined.stream[1:] == confined.stream[1]
    both = launches.index.intersection(whole.index)
    same = launches.loc[[i for i in both if kinds[i] == others[i] and is_confined[i]]]
    measured, weight = confined.duration_ns[same.index + 1], same.weight
    return [
        results.name,
        f"{len(same)} of {len(launches)}",
        f"{weight @ same.profiled_time / (weight @ measured):.3f}",
        f"{weight @ whole.time[same.index] / (weight @ same.time):.3f}",
        f"{error_by_launch(same, measured):.1%}",
    ]


@click.command(help=__doc__)
@click.argument("study", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("workloads", nargs=-1, required=True)
def main(study, workloads):
    rows, confined = [], []
    for workload in workloads:
        results = study.absolute() / "results" / workload
        (stats, launches), (faster, on_h200) = simulated(results, H100), simulated(results, H200)
        rows.append(
            [
                workload,
                f"{stats.launches_simulated:.0f} of {stats.launches:,.0f}",
                f"{stats.profiled_time / 1e6:.1f}",
                f"{stats.time / stats.profiled_time - 1:+.1%}",
                f"{error_by_launch(launches, launches.profiled_time):.1%}",
                f"{stats.profiled_time / 1e6 / H200_MS.get(workload, np.nan):.3f}",
                f"{stats.time / faster.time:.3f}",
                f"{stats.dram_read_bytes / 1e9:.0f}",
                *traffic_errors(results, on_h200),
            ]
        )
        if results.with_name(f"{workload}_confined").exists():
            confined.append(confined_row(results, launches))
    heads = ["Program", "Launches simulated", "Measured, ms", "Error", "Error by launch"]
    heads += ["H200's speedup", "Predicted", "DRAM read, GB", "Error of reads", "Of writes"]
    print_table(heads, rows)
    heads = ["On 64 SMs", "Launches", "Measured speedup", "Predicted", "Error by launch"]
    print_table(heads, confined)


if __name__ == "__main__":
    main()
