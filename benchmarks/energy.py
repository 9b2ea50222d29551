"""The model's power and energy against NVML's, on the loops of energy_loops.py.

    python benchmarks/energy.py measure CARD.csv
    python benchmarks/energy.py compare CARD.csv results/loops/GPU...

`measure` needs an idle GPU for a minute. `compare` needs results for an app that runs
energy_loops.py, with `region: {nvtx: step}` and `sampling: {method: all}`. It prints a table
such as docs/energy_h100.csv: the card's W, and ns and nJ a step, and then the model's errors.
"""

import time
from pathlib import Path

import click
import pandas as pd

from warpmill.calibration.nvml import Card, mean_watts

SETTLING_SECONDS, MEASURED_SECONDS = 0.8, 1.6
STEPS_PER_GRAPH, GRAPHS_AT_ONCE = 100, 4


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.argument("table", type=Path)
def measure(table):
    import torch
    from energy_loops import LOOPS, WARMING_STEPS

    def replay(graph, seconds):
        start, steps = time.monotonic(), 0
        while time.monotonic() < start + seconds:
            for _ in range(GRAPHS_AT_ONCE):
                graph.replay()
            torch.cuda.synchronize()
            steps += GRAPHS_AT_ONCE * STEPS_PER_GRAPH
        return start, time.monotonic(), steps

    torch.manual_seed(0)
    card, rows = Card(), []
    for name, make in LOOPS.items():
        step, graph = make(), torch.cuda.CUDAGraph()
        for _ in range(WARMING_STEPS):
            step()
        with torch.cuda.graph(graph):
            for _ in range(STEPS_PER_GRAPH):
                step()
        replay(graph, SETTLING_SECONDS)
        with card.metered() as readings:
            start, end, steps = replay(graph, MEASURED_SECONDS)
        rows.append((name, mean_watts(readings, start, end), (end - start) / steps * 1e9))
        pd.DataFrame(rows, columns=["loop", "power", "time"]).round(1).to_csv(table, index=False)


@main.command()
@click.argument("table", type=Path)
@click.argument("results", type=Path, nargs=-1, required=True)
def compare(table, results):
    card = pd.read_csv(table, index_col="loop")[["power", "time"]]
    card["energy"] = (card.power * card.time).round()
    parts = pd.concat(pd.read_csv(folder / "breakdown.csv") for folder in results)
    ranges = parts[parts.by == "range"]
    model = ranges.set_index(ranges.name.str.split().str[-1]).reindex(card.index)
    errors = model[card.columns] / card - 1
    click.echo(card.join(errors.round(3).add_suffix("_error")).to_csv(), nl=False)
    for name, size in errors.abs().items():
        click.echo(f"{name}: {size.mean():.1%} in the mean, {size.max():.1%} at worst", err=True)


if __name__ == "__main__":
    main()
