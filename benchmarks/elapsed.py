"""How well a profile predicts the elapsed time of the same launches at other speeds.

    python benchmarks/elapsed.py ONE/launches.csv [OTHER/launches.csv]

The first profile is replayed with the second's durations, so the model's error is left out. Parts
are the NVTX ranges if there are any, as in scripts/gpu_bound.py, and else the median step. Given
one profile, as of scripts/streams.py, each range predicts the others that have as many launches.
"""

import argparse
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

from warpmill import read_profile
from warpmill.profiling.replay import read_beside
from warpmill.profiling.steps import STEP, find_steps
from warpmill.reporting.elapsed import Replayed


def parts(table, dependences, durations):
    advances = Replayed.of(dependences, table, table.ids, durations).advances
    if any(table.nvtx_ranges.strings):
        return dict(
            zip(
                table.nvtx_ranges.strings,
                np.bincount(table.nvtx_ranges.codes, advances),
                strict=True,
            )
        )
    steps = find_steps(table)
    is_step = [name.startswith(STEP) for name in steps.strings]
    return {"median step": np.median(np.bincount(steps.codes, advances)[is_step])}


def durations_of(target, table):
    """Where a library launches other kernels on the target, each range is scaled as a whole."""
    if len(target) == len(table):
        return target.duration_ns
    theirs, own = (np.bincount(x.nvtx_ranges.codes, x.duration_ns) for x in (target, table))
    return table.duration_ns * (theirs / own)[table.nvtx_ranges.codes]


def with_host_of(own, other):
    """The other run's host, call by call. Waits for the queue differ, and then none fits."""
    if not np.array_equal(own.of_kind("wait"), other.of_kind("wait")):
        return None
    return replace(own, host_ns=other.host_ns, after_call_ns=other.after_call_ns)


def compare_ranges(path):
    table = read_profile(path)
    dependences, ranges = read_beside(path, len(table)), table.nvtx_ranges
    rows = {name: np.flatnonzero(ranges.codes == code) for code, name in enumerate(ranges.strings)}

    def elapsed(own, other):
        return Replayed.of(dependences, table, rows[own], table.duration_ns[rows[other]]).elapsed()

    print("| From | To | Measured | Predicted |\n|---|---|--:|--:|")
    for own, other in permutations(rows, 2):
        if len(rows[own]) == len(rows[other]):
            ns = elapsed(other, other)
            print(f"| {own} | {other} | {ns / 1e6:.3f} ms | {elapsed(own, other) / ns - 1:+.1%} |")


def compare_runs(paths):
    table, target = map(read_profile, paths)
    own, other = map(read_beside, paths, (len(table), len(target)))
    durations = durations_of(target, table)
    rehosted = with_host_of(own, other)
    print("| Part | First run | Second run | Predicted | With the second's host |")
    print("|---|--:|--:|--:|--:|")
    first, second = parts(table, own, table.duration_ns), parts(target, other, target.duration_ns)
    guesses = [each and parts(table, each, durations) for each in (own, rehosted)]
    for name, ns in second.items():
        errors = (f"{each[name] / ns - 1:+.1%}" if each else "" for each in guesses)
        print(f"| {name} | {first[name] / 1e6:.3f} ms | {ns / 1e6:.3f} ms | {' | '.join(errors)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("one", type=Path)
    parser.add_argument("other", type=Path, nargs="?")
    options = parser.parse_args()
    if options.other:
        compare_runs([options.one, options.other])
    else:
        compare_ranges(options.one)
