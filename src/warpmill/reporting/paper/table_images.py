"""Tables 3 to 5 as pictures. A column's name is <subject>.<source>.<measure>."""

from itertools import groupby
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from warpmill.reporting.paper import MEASURES, METHOD_NAMES
from warpmill.reporting.paper.aggregates import ALL_CONFIGURATIONS, PAPER
from warpmill.reporting.style import PAGE_INCHES, page, wrapped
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
