"""Each figure and table: the numbers behind it, and how they are drawn."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from warpmill.models.requests import DrawRequest
from warpmill.profiling.wall_times import read_wall_times
from warpmill.reporting.paper import CIRCULAR, aggregates, plots, read_csv, write_csv
from warpmill.reporting.style import save_figure, styled


class Sources:
    """The workloads' own files of each kind, each kind as one table."""

    def __init__(self, request: DrawRequest) -> None:
        self.request = request

    def rows(self, kind: str) -> pd.DataFrame:
        parts = []
        for group, workload, path in self.request.files[kind]:
            is_sheet = path.suffix == ".csv"
            table = read_csv(path) if is_sheet else pd.DataFrame([read_wall_times(path)])
            parts.append(
                table.assign(group=group, workload=workload)[["group", "workload", *table]]
            )
        return pd.concat(parts, ignore_index=True)

    def trials(self, *bounds: float) -> pd.DataFrame:
        rows = self.rows("trials")
        return rows[rows["error_bound"].isin(bounds or [self.request.error])]


class Exhibit(NamedTuple):
    tabulate: Callable[[Sources], pd.DataFrame]
    draw: Callable[[pd.DataFrame], Figure]


EXHIBITS = {
    "figure1": Exhibit(lambda data: aggregates.kernels(data.rows("kernels")), plots.draw_kernels),
    "figure7": Exhibit(
        lambda data: aggregates.compared(data.trials(), "speedup"), plots.draw_speedups
    ),
    "figure8": Exhibit(
        lambda data: aggregates.compared(data.trials(), "error_percent"), plots.draw_errors
    ),
    "figure9": Exhibit(lambda data: aggregates.means(data.trials()), plots.draw_trade_off),
    "figure10": Exhibit(
        lambda data: data.rows("clusters").drop(columns="group"), plots.draw_clusters
    ),
    "figure11": Exhibit(
        lambda data: aggregates.by_error_bound(data.trials(*data.request.error_bounds)),
        plots.draw_error_bounds,
    ),
    "figure12": Exhibit(
        lambda data: aggregates.by_configuration(data.rows("estimates")), plots.draw_configurations
    ),
    "table3": Exhibit(
        lambda data: aggregates.speedup_and_error(data.trials()),
        partial(plots.draw_table, title="Table 3: mean speedup and error", note=CIRCULAR),
    ),
    "table4": Exhibit(
        lambda data: aggregates.simulated_error(data.rows("estimates")),
        partial(
            plots.draw_table,
            title="Table 4: mean error against full simulation",
            note="One sample serves all five configurations.",
            by_configuration=True,
        ),
    ),
    "table5": Exhibit(
        lambda data: aggregates.overhead(data.rows("wall_times")),
        partial(
            plots.draw_table,
            title="Table 5: wall time under each method's profiler, over that of a plain run",
            note="Start-up is included. One run of ncu, with PKA's counters, serves Sieve too.",
        ),
    ),
}


@styled
def write_figure(sheet: Path, sources: Sources) -> None:
    """Write the CSV that is named after an exhibit, and from it the PDF and PNG beside it."""
    exhibit = EXHIBITS[sheet.stem]
    write_csv(sheet, exhibit.tabulate(sources))
    figure = exhibit.draw(read_csv(sheet))
    save_figure(figure, sheet.with_suffix(".png"))
    # The same layout for both, and half the time.
    figure.set_layout_engine(None)
    save_figure(figure, sheet.with_suffix(".pdf"))
