"""The cache starts against a sequence, on the complete recordings of the example apps.

    python benchmarks/simulator_caches.py [WORKLOAD...]

Every launch is simulated. It prints each start's time on SM90_H100, and then the speedups from
changing L2 and DRAM, as a history and a sequence give them.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from simulator_kernels import percent, print_table, recorded_workloads

from warpmill.simulators import get_simulator
from warpmill.store import Store
from warpmill.study.gpus import load_gpu
from warpmill.traces import open_trace

SIMULATOR = get_simulator("builtin")
H100 = load_gpu("SM90_H100")
CHANGES = {
    "L2 / 40": {"l2_kb": 1280},
    "L2 / 4": {"l2_kb": 12800},
    "L2 * 4": {"l2_kb": 204800},
    "DRAM / 4": {"dram_gb_per_s": 838.0},
    "DRAM * 2": {"dram_gb_per_s": 6704.0},
}


def total_time(study, records, run):
    (start, changes), store = run, Store(study)
    gpu = replace(H100, cache_start=start, parameters=H100.parameters.changed(**changes))

    def traces():
        for record in records:
            with open_trace(store.record_path(record)) as trace:
                yield trace

    if start == "sequence":
        results = SIMULATOR.simulate_sequence(traces(), gpu)
    elif start == "history":
        histories = (store.history(record["history"]) for record in records)
        results = map(partial(SIMULATOR.simulate_after, gpu=gpu), histories, traces())
    else:
        results = (SIMULATOR.simulate(trace, gpu) for trace in traces())
    return sum(result.counters["time"] for result in results)


def main():
    runs = [(start, {}) for start in ("history", "sequence", "warm", "cold")]
    runs += [(start, each) for each in CHANGES.values() for start in ("history", "sequence")]
    starts, speedups, largest = [], [], 0
    SIMULATOR.prepare(load_gpu("QV100"))
    with TemporaryDirectory() as scratch, ProcessPoolExecutor() as pool:
        for name, table, records in recorded_workloads(Store(Path(scratch))):
            if name not in (sys.argv[1:] or [name]):
                continue
            times = pool.map(partial(total_time, Path(scratch), records), runs)
            history, sequence, warm, cold, *changed = times
            ratios = [time / sequence for time in (history, warm, cold)] + [
                history / table.total_ns
            ]
            starts.append([name, len(table), *(percent(ratio - 1) for ratio in ratios)])
            pairs = zip(changed[::2], changed[1::2], strict=True)
            both = [(history / ours, sequence / true) for ours, true in pairs]
            speedups.append([name, *(f"{ours:.3f}, {true:.3f}" for ours, true in both)])
            largest = max(largest, *(abs(ours - true) for ours, true in both))
    heads = ["History : sequence", "Warm : sequence", "Cold : sequence", "History : nsys"]
    print_table(["Workload", "Launches", *heads], starts)
    print_table(["History, sequence", *CHANGES], speedups)
    print(f"The speedups differ by at most {largest:.3f}.")


if __name__ == "__main__":
    main()
