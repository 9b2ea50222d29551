"""The error of cutting a launch to a block limit: the model on the cut trace against the whole.

    [WARPMILL_CORPUS=...] python benchmarks/simulator_cuts.py [--recorded FOLDER]

Takes heat@large's kernels, and any from the corpus and from simulator_record.py's folder.
"""

import argparse
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

import numpy as np
from simulator_kernels import (
    corpus_kernels,
    percent,
    print_table,
    recorded_kernels,
    recorded_workloads,
    simulate,
)

from warpmill.study.gpus import load_gpu
from warpmill.timing.extrapolate import sufficient_limit
from warpmill.timing.occupancy import occupancy
from warpmill.traces import Trace, TraceWriter, open_trace
from warpmill.traces.stream import Pieces
from warpmill.tracing.cuts import choose_cut

COUNTERS = ("active", "warp_instructions", "dram_read_sectors", "dram_write_sectors")
# A part of a GPU gives these kernels as many waves as a large launch has on a whole one.
DIVIDED = ("sms", "l2_kb", "l2_slices", "dram_channels", "dram_gb_per_s", "blocks_per_cycle")
SHARES = {"SM90_H100": 1, "An eighth of it": 1 / 8}


def cut_trace(trace, limit):
    """The trace that the tracer would have made with this block limit."""
    kernel = replace(trace.kernel, cut=choose_cut(trace.kernel.grid_blocks, limit))
    stream = BytesIO()
    writer = TraceWriter(stream, kernel, compress=False)
    for warp, start, words in trace.pieces():
        kept = warp // kernel.warps_per_block % kernel.cut.period < kernel.cut.run
        lengths = np.diff(start)
        bounds = np.append(0, np.cumsum(lengths[kept]))
        writer.add(Pieces(warp[kept], bounds, words[np.repeat(kept, lengths)]))
    writer.finish(trace.code)
    stream.seek(0)
    return Trace(stream, trace.name)


def part_of_h100(share):
    gpu = load_gpu("SM90_H100")
    whole = gpu.parameters
    part = {key: type(whole[key])(whole[key] * share) for key in DIVIDED}
    return replace(gpu, parameters={**whole, **part})


def cut_errors(trace, gpu):
    """At the least limit that the model advises; None unless that leaves out a third or more."""
    wave = gpu.parameters["sms"] * occupancy(trace.kernel, gpu.parameters).blocks_per_sm
    if trace.kernel.grid_blocks < 1.5 * sufficient_limit(wave):
        return None
    shorter = cut_trace(trace, sufficient_limit(wave))
    whole, cut = simulate(trace, gpu), simulate(shorter, gpu)
    # Traffic of under a hundredth of the launch's whole has no meaningful ratio.
    least = (whole["dram_read_sectors"] + whole["dram_write_sectors"]) / 100
    errors = [
        cut[name] / whole[name] - 1 if "dram" not in name or whole[name] > least else None
        for name in COUNTERS
    ]
    return [f"{each.kernel.traced_blocks / wave:.1f}" for each in (trace, shorter)], errors


def report(paths):
    rows, sizes = [], []
    for label, share in SHARES.items():
        for name, path in paths.items():
            with open_trace(path) as trace:
                if found := cut_errors(trace, part_of_h100(share)):
                    waves, errors = found
                    rows.append([name, label, *waves, *map(percent, errors)])
                    sizes.append(errors)
    columns = [[abs(e) for e in column if e is not None] for column in zip(*sizes, strict=True)]
    for label, summary in (("Median", median), ("Mean", mean), ("Largest", max)):
        rows.append([f"**{label}**", "", "", "", *(f"**{summary(c):.1%}**" for c in columns)])
    heads = ["Kernel", "GPU", "Waves", "Traced", "Cycles", "Instructions", "DRAM read", "Written"]
    print_table(heads, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--recorded", type=Path, help="what simulator_record.py wrote")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        _, _, table, traces = next(recorded_workloads(Path(scratch), "heat/recording/large"))
        paths = {"heat: " + table.name[row].split("(")[0]: path for row, path in enumerate(traces)}
        kernels = corpus_kernels() + recorded_kernels(arguments.recorded)
        report(paths | {kernel.name: kernel.path for kernel in kernels})


if __name__ == "__main__":
    main()
