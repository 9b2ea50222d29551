"""The error of cutting a launch to a block limit: the model on the cut trace against the whole.

    [WARPMILL_CORPUS=...] python benchmarks/simulator_cuts.py [--recorded FOLDER]

Made-up launches with unequal blocks are cut to the default limit. heat@large's kernels, and any
from the corpus and from simulator_record.py's folder, are cut to the least that the model advises.
"""

import argparse
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

import numpy as np
from numba import njit
from simulator_kernels import (
    corpus_kernels,
    percent,
    print_table,
    recorded_kernels,
    recorded_workloads,
    simulate,
)
from unequal_blocks import trace_of, unequal_launches

from warpmill.store import Store
from warpmill.study.gpus import load_gpu
from warpmill.timing.extrapolate import sufficient_limit
from warpmill.timing.occupancy import occupancy
from warpmill.traces import Trace, TraceWriter, open_trace
from warpmill.traces.stream import Pieces, after_instruction
from warpmill.tracing.cuts import better_cut, choose_cut, with_work

DEFAULT_LIMIT = 20_000
# Less than this much traffic has no meaningful ratio.
LEAST_SECTORS = (1 << 20) // 32
COUNTERS = ("active", "warp_instructions", "dram_read_sectors", "dram_write_sectors")
# A part of a GPU gives these kernels as many waves as a large launch has on a whole one.
DIVIDED = ("sms", "l2_kb", "l2_slices", "dram_channels", "dram_gb_per_s", "blocks_per_cycle")
SHARES = {"SM90_H100": 1, "An eighth of it": 1 / 8}


@njit
def count_instructions(start, words, counts):
    for piece in range(len(counts)):
        at = start[piece]
        while at < start[piece + 1]:
            at, counts[piece] = after_instruction(words, at), counts[piece] + 1


def cut_trace(trace, limit):
    """The trace that the tracer would have made with this block limit."""
    blocks, size = trace.kernel.grid_blocks, trace.kernel.warps_per_block
    work = np.zeros(blocks, np.int64)
    for warp, start, words in trace.pieces():
        counts = np.zeros(len(warp), np.int64)
        count_instructions(start, words, counts)
        np.add.at(work, warp // size, counts)
    cut = with_work(choose_cut(blocks, limit), work)
    kernel = replace(trace.kernel, cut=with_work(better_cut(cut, blocks, limit) or cut, work))
    traced = np.concatenate([np.arange(at, at + length) for at, length in kernel.traced_runs])
    stream = BytesIO()
    writer = TraceWriter(stream, kernel, compress=False)
    for warp, start, words in trace.pieces():
        kept = np.isin(warp // size, traced)
        lengths = np.diff(start)
        bounds = np.append(0, np.cumsum(lengths[kept]))
        writer.add(Pieces(warp[kept], bounds, words[np.repeat(kept, lengths)]))
    writer.finish(trace.code)
    stream.seek(0)
    return Trace(stream, trace.name)


def part_of_h100(share):
    gpu = load_gpu("SM90_H100")
    whole = gpu.parameters.model_dump()
    part = {key: type(whole[key])(whole[key] * share) for key in DIVIDED}
    return replace(gpu, parameters=gpu.parameters.changed(**part))


def cut_errors(trace, gpu, limit=None):
    """None unless the limit leaves out a third or more."""
    wave = gpu.parameters.sms * occupancy(trace.kernel, gpu.parameters).blocks_per_sm
    limit = limit or sufficient_limit(wave)
    if trace.kernel.grid_blocks < 1.5 * limit:
        return None
    shorter = cut_trace(trace, limit)
    whole, cut = simulate(trace, gpu), simulate(shorter, gpu)
    errors = [
        cut[name] / whole[name] - 1 if "dram" not in name or whole[name] > LEAST_SECTORS else None
        for name in COUNTERS
    ]
    return [f"{each.kernel.traced_blocks / wave:.1f}" for each in (trace, shorter)], errors


def real_cases(paths):
    for label, share in SHARES.items():
        for name, path in paths.items():
            with open_trace(path) as trace:
                yield name, label, cut_errors(trace, part_of_h100(share))


def unequal_cases():
    for name, launch in unequal_launches():
        yield name, "SM90_H100", cut_errors(trace_of(*launch), part_of_h100(1), DEFAULT_LIMIT)


def report(cases):
    found = [(name, label, *result) for name, label, result in cases if result]
    rows = [[name, label, *waves, *map(percent, errors)] for name, label, waves, errors in found]
    sizes = [errors for *_, errors in found]
    columns = [[abs(e) for e in column if e is not None] for column in zip(*sizes, strict=True)]
    for label, summary in (("Median", median), ("Mean", mean), ("Largest", max)):
        rows.append([f"**{label}**", "", "", "", *(f"**{summary(c):.1%}**" for c in columns)])
    heads = ["Kernel", "GPU", "Waves", "Traced", "Cycles", "Instructions", "DRAM read", "Written"]
    print_table(heads, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--recorded", type=Path, help="what simulator_record.py wrote")
    arguments = parser.parse_args()
    report(unequal_cases())
    with TemporaryDirectory() as scratch:
        store = Store(Path(scratch))
        _, table, records = next(recorded_workloads(store, "heat/recording/large"))
        names = ("heat: " + table.name[row].split("(")[0] for row in range(len(table)))
        paths = dict(zip(names, map(store.record_path, records), strict=True))
        kernels = corpus_kernels() + recorded_kernels(arguments.recorded)
        report(real_cases(paths | {kernel.name: kernel.path for kernel in kernels}))


if __name__ == "__main__":
    main()
