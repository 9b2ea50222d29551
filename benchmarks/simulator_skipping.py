"""What skipping steady states costs and saves, on a study's traces.

    python benchmarks/simulator_skipping.py STUDY WORKLOAD... [--gpus GPU,GPU,...]

Each launch that skips on the first GPU is compared with the overlay EXACT on all of them.
"""

import argparse
import os
import time
from pathlib import Path

from warpmill._core.files import read_json
from warpmill.simulators import get_simulator
from warpmill.store import Store
from warpmill.study.gpus import load_gpu
from warpmill.traces import open_trace

GPUS = "SM90_H100,SM90_H100-L2_HALF,SM90_H100-dram_gb_per_s_x0p5,SM90_H100-TWO_LEVEL"
# Shorter launches end before they can settle.
LEAST_INSTRUCTIONS = 10**7
COMPARED = ("time", "cycles", "dram_read_sectors", "dram_write_sectors")


def simulate(record, gpu):
    store, start = Store(), time.process_time()
    with open_trace(store.record_path(record)) as trace:
        history = store.history(record.get("history"))
        result = get_simulator("builtin").simulate_after(history, trace, load_gpu(gpu))
    return result.counters, time.process_time() - start


def compare(name, record, gpus):
    for gpu in gpus:
        quick, quick_seconds = simulate(record, gpu)
        if not quick["skipped_cycles"] and gpu == gpus[0]:
            return
        exact, exact_seconds = simulate(record, f"{gpu}-EXACT")
        errors = (
            f"{each} {quick[each] / exact[each] - 1:+.2%}" for each in COMPARED if exact[each]
        )
        print(
            f"{name} on {gpu}: {quick['skipped_cycles'] / quick['cycles']:.0%} skipped, "
            f"{quick_seconds:.1f} s against {exact_seconds:.1f}; {', '.join(errors)}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study")
    parser.add_argument("workloads", nargs="+", help="each may end in :ID, for one launch")
    parser.add_argument("--gpus", default=GPUS)
    options = parser.parse_args()
    os.chdir(options.study)
    for workload, _, wanted in (each.partition(":") for each in options.workloads):
        records = read_json(Path("results", workload, "traces.json"))["launches"]
        for launch, record in records.items():
            if wanted in ("", launch) and record["warp_instructions"] >= LEAST_INSTRUCTIONS:
                compare(f"{workload}:{launch}", record, options.gpus.split(","))


if __name__ == "__main__":
    main()
