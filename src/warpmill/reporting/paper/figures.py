"""Each figure and table: the numbers behind it, and how they are drawn."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from warpmill.models.requests import DrawRequest
from warpmill.profiling.wall_times import read_wall_times
from warpmill.reporting.paper import (
    CIRCULAR,
    MEASURES,
    METHOD_NAMES,
    aggregates,
    plots,
    read_csv,
    write_csv,
)
from warpmill.reporting.paper.aggregates import ALL_CONFIGURATIONS, PAPER
from warpmill.reporting.style import PAGE_INCHES, page, save_figure, styled, wrapped
from warpmill.study.figure_settings import CONFIGURATION_NAMES

_CONFIGURATIONS = {**CONFIGURATION_NAMES, ALL_CONFIGURATIONS: "All five"}
_ROW_INCHES = 0.2
_HEADING_ROWS = 4
# In columns' widths.
_METHOD_WIDTH = 1.4
_MOST_ON_A_PAGE = 11
_LETTERS_ON_A_PAGE = 100
_POINTS = 7.5
_ABSENT = "\N{EN DASH}"


def draw_table(
    table: pd.DataFrame, title: str, note: str, by_configuration: bool = False
) -> Figure:
    """Tables 3 to 5 as pictures. A column's name is <subject>.<source>.<measure>."""
    rows, count = _HEADING_ROWS + len(table), len(table.columns) - 1
    note += (
        " Shaded columns are the paper's published numbers, for other workloads on other hardware; "
        "a dash means not run."
    )
    figure = page(title, _ROW_INCHES * rows + 0.1, note, has_legend=False)
    figure.set_figwidth(PAGE_INCHES * max(1, count / _MOST_ON_A_PAGE))
    panel = figure.subplots()
    panel.set(xlim=(-_METHOD_WIDTH, count), ylim=(rows, 0))
    panel.set_axis_off()
    for y, width in ((0, 1), (_HEADING_ROWS, 0.5), (rows, 1)):
        panel.axhline(y, color="black", linewidth=width, clip_on=False)
    for row, name in enumerate(["Method", *table["method"].map(METHOD_NAMES)], _HEADING_ROWS - 1):
        panel.text(-_METHOD_WIDTH, row + 0.5, name, va="center")

    headings = [tuple(column.split(".")) for column in table.columns[1:]]
    if by_configuration:
        _span(panel, 0, [(_CONFIGURATIONS[subject],) for subject, _, _ in headings])
    else:  # a group may have the name of one of the paper's suites
        _span(panel, 0, [each[:2] for each in headings])
    _span(panel, 1, [each[:2] for each in headings])
    for place, (_, source, measure) in enumerate(headings):
        if source == PAPER:
            panel.axvspan(place, place + 1, 0, 1 - 1.05 / rows, facecolor="0.92", zorder=0)
        label = MEASURES[measure].replace(" ", "\n")
        panel.text(place + 0.5, 3, label, ha="center", va="center", size=_POINTS)
        right = place + 0.5 + min(0.44, 0.04 * count)
        for row, value in enumerate(table.iloc[:, place + 1], _HEADING_ROWS):
            text = _ABSENT if pd.isna(value) else f"{value:,.{2 if value < 10_000 else 0}f}"
            panel.text(right, row + 0.5, text, ha="right", va="center", size=_POINTS)
    return figure


def _span(panel: Axes, row: int, keys: list[tuple[str, ...]]) -> None:
    """One heading over each run of columns with the same key."""
    end = 0
    for key, run in groupby(keys):
        first, end = end, end + len(list(run))
        letters = _LETTERS_ON_A_PAGE * (end - first) // min(len(keys), _MOST_ON_A_PAGE)
        text = wrapped(key[row], letters)
        font: dict[str, Any] = {"size": _POINTS, "weight": "normal" if row else "bold"}
        panel.text((first + end) / 2, row + 0.55, text, ha="center", va="center", **font)
        if row == 0:
            panel.hlines(1.05, first + 0.06, end - 0.06, color="black", linewidth=0.4)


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


class PaperFigure(NamedTuple):
    tabulate: Callable[[Sources], pd.DataFrame]
    draw: Callable[[pd.DataFrame], Figure]


EXHIBITS = {
    "figure1": PaperFigure(
        lambda data: aggregates.kernels(data.rows("kernels")), plots.draw_kernels
    ),
    "figure7": PaperFigure(
        lambda data: aggregates.compared(data.trials(), "speedup"), plots.draw_speedups
    ),
    "figure8": PaperFigure(
        lambda data: aggregates.compared(data.trials(), "error_percent"), plots.draw_errors
    ),
    "figure9": PaperFigure(lambda data: aggregates.means(data.trials()), plots.draw_trade_off),
    "figure10": PaperFigure(
        lambda data: data.rows("clusters").drop(columns="group"), plots.draw_clusters
    ),
    "figure11": PaperFigure(
        lambda data: aggregates.by_error_bound(data.trials(*data.request.error_bounds)),
        plots.draw_error_bounds,
    ),
    "figure12": PaperFigure(
        lambda data: aggregates.by_configuration(data.rows("estimates")), plots.draw_configurations
    ),
    "table3": PaperFigure(
        lambda data: aggregates.speedup_and_error(data.trials()),
        partial(draw_table, title="Table 3: mean speedup and error", note=CIRCULAR),
    ),
    "table4": PaperFigure(
        lambda data: aggregates.simulated_error(data.rows("estimates")),
        partial(
            draw_table,
            title="Table 4: mean error against full simulation",
            note="One sample serves all five configurations.",
            by_configuration=True,
        ),
    ),
    "table5": PaperFigure(
        lambda data: aggregates.overhead(data.rows("wall_times")),
        partial(
            draw_table,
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
