"""The verdict on what bounds a kernel, against the model itself.

    python benchmarks/bounds.py STUDY WORKLOAD... [--gpu GPU]

One traced launch of each kernel, shape and octave of duration is simulated, as it is and with each
resource doubled. Its verdict is right if the resource that it names helps most. The workloads must
have been traced or restored (`snakemake postprocess`). The results stay in the study's store.
"""

from collections import Counter
from pathlib import Path

import click
import numpy as np
from simulator_kernels import print_table

from warpmill import read_profile
from warpmill._core.files import read_json
from warpmill.models.bounds import RESOURCES
from warpmill.models.config import Config
from warpmill.models.metrics import metrics_of, with_derived
from warpmill.reporting.verdict import bound
from warpmill.sampling.design import sizes_of
from warpmill.sampling.grouping import paired, shape_codes
from warpmill.simulators.builtin import SIMULATOR
from warpmill.store import Store
from warpmill.study.gpus import load_gpu
from warpmill.study.simulation import result_keys
from warpmill.traces import open_trace

NEAR = 0.01


def chosen(folder, most_instructions):
    """Traces, each with the share of the profiled time that is in launches like it."""
    table = read_profile(folder / "launches.csv")
    sizes = sizes_of(table.duration_ns)
    kinds = paired(shape_codes(table), np.log2(sizes).astype(np.int64))
    shares = np.bincount(kinds, sizes) / sizes.sum()
    traces = {int(i): each for i, each in read_json(folder / "traces.json")["launches"].items()}
    # The last of a kind, since the first often finds the caches unlike all others do.
    last = {kinds[launch]: traces[launch] for launch in sorted(traces)}
    order = sorted(last, key=lambda kind: last[kind]["warp_instructions"] / shares[kind])
    spent = np.cumsum([last[kind]["warp_instructions"] for kind in order])
    return [(last[kind], shares[kind]) for kind in order[: np.sum(spent <= most_instructions)]]


def counters(store, record, gpu):
    key = result_keys(gpu, SIMULATOR.identity(), {0: record})[0]
    if not store.result(key):
        with open_trace(store.trace_path(record["digest"])) as trace:
            history = store.history(record.get("history"))
            store.add_result(key, SIMULATOR.simulate_after(history, trace, gpu))
    return store.result(key).counters


def times_when_doubled(store, record, gpu, usual):
    """A unit that the launch does not use need not be simulated."""
    unused = {
        "tensor": not usual["tensor_flops"],
        "dram": not usual["dram_read_sectors"] + usual["dram_write_sectors"],
    }
    return {
        name: usual["time"]
        if unused.get(name)
        else counters(store, record, with_history(f"{gpu.name}-{each.overlay}"))["time"]
        for name, each in RESOURCES.items()
    }


def with_history(name):
    return load_gpu(name, config=Config(cache_start="history"))


def score(store, traces, gpu):
    """Shares of the time: simulated; of that, with the right verdict; and with one nearly so."""
    shares, estimated, saved = Counter(), Counter(), Counter()
    for record, share in traces:
        if not (usual := counters(store, record, gpu)):
            continue
        metrics = metrics_of(with_derived(usual, gpu))
        times = times_when_doubled(store, record, gpu, usual)
        lost = (times[bound(metrics)] - min(times.values())) / usual["time"]
        shares.update(all=share, right=share * (lost == 0), near=share * (lost < NEAR))
        estimated.update({name: share * metrics[f"bound_{name}"] for name in RESOURCES})
        saved.update({name: share * (1 - ns / usual["time"]) for name, ns in times.items()})
    figures = shares["all"], shares["right"] / shares["all"], shares["near"] / shares["all"]
    return [*map("{:.1%}".format, figures), *(x.most_common(1)[0][0] for x in (estimated, saved))]


@click.command(help=__doc__)
@click.argument("study", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("workloads", nargs=-1, required=True)
@click.option("--gpu", default="SM90_H100")
@click.option("--most", default=1e8, help="Warp instructions a workload; the dearest are left out.")
def main(study, workloads, gpu, most):
    rows = [
        [name, *score(Store(study), chosen(study / "results" / name, most), with_history(gpu))]
        for name in workloads
    ]
    heads = ["Workload", "Time simulated", "Right", "Within 1% of the best"]
    print_table([*heads, "The run's verdict", "What helps most"], rows)


if __name__ == "__main__":
    main()
