"""A group of bars for each workload, and one for their mean, at the size that papers print."""

import textwrap
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from warpmill.reporting.speedups import MEAN
from warpmill.reporting.style import PAGE_INCHES, SMALL_POINTS, wrapped

# That of ACM's two-column pages; IEEE's are a little wider.
COLUMN_INCHES = 3.33

# Hatching and lightness tell the bars apart in grey. C3 is black, which would hide error bars.
_FILLS: list[dict[str, Any]] = [
    {"color": color, "hatch": hatch}
    for color, hatch in zip(
        ["C6", "C1", "C2", "C5", "C4", "C0", "0.8"],
        ["", "//////", "....", "\\" * 6, "xxxxxx", "", "----"],
        strict=True,
    )
]
_ERROR_BARS = {"elinewidth": 0.5, "capsize": 1, "capthick": 0.5}
_GROUP_SHARE = 0.82  # of the room from one group to the next
_MOST_BAR_SHARE = 0.12  # of the plot's width
_LEAST_BAR_INCHES, _LEAST_GROUP_INCHES, _AXIS_INCHES = 0.04, 0.17, 0.6
_PLOT_INCHES, _LINE_INCHES, _LETTER_INCHES = 1.55, 0.14, 0.06
_NAME_COLUMNS, _LABEL_COLUMNS = 24, 26
# So that a difference of a few cycles does not look like an effect.
LEAST_RANGE = (0.98, 1.02)
# Values that lie further apart than this get a logarithmic scale, but fractions never do.
_LINEAR_SPAN = 100


def draw_bars(table: pd.DataFrame, quantity: str, is_ratio: bool) -> Figure:
    """`table` has a row for each workload and GPU. A ratio's bars rise or fall from 1."""
    workloads = list(table["workload"].unique())
    series = [rows for _, rows in table.groupby("gpu", sort=False)]
    names = ["geomean" if each == MEAN else wrapped(each, _NAME_COLUMNS) for each in workloads]
    group = max(_LEAST_GROUP_INCHES, _LEAST_BAR_INCHES * len(series) / _GROUP_SHARE)
    needed = _AXIS_INCHES + group * sum(1 + name.count("\n") / 2 for name in names)
    width = COLUMN_INCHES if needed <= COLUMN_INCHES else max(PAGE_INCHES, needed)
    labels = [textwrap.fill(rows["label"].iloc[0], 2 * _NAME_COLUMNS) for rows in series]
    across = max(int(width / (0.35 + _LETTER_INCHES * max(map(len, labels)))), 1)
    height = _PLOT_INCHES + _LINE_INCHES * ceil(len(series) / across)
    height += 0.6 * _LETTER_INCHES * min(max(map(len, names)), _NAME_COLUMNS)

    figure = Figure((width, height), layout="constrained")
    panel = figure.subplots()
    floor = float(is_ratio)
    step = min(_GROUP_SHARE / len(series), _MOST_BAR_SHARE * len(workloads))
    for number, (rows, label, fill) in enumerate(zip(series, labels, _FILLS, strict=False)):
        panel.bar(
            np.arange(len(workloads)) + (number - (len(series) - 1) / 2) * step,
            rows["value"] - floor,
            step,
            floor,
            yerr=[each.where(rows["low"] < rows["high"]) for each in error_bars(rows)],
            error_kw=_ERROR_BARS,
            label=label,
            edgecolor="black",
            linewidth=0.4,
            **fill,
        )
    _scale(panel, table["value"], is_ratio)
    if MEAN in workloads:
        panel.axvspan(len(workloads) - 1.5, len(workloads) - 0.5, color="0.94", zorder=0)
    panel.set_xlim(-0.5, len(workloads) - 0.5)
    panel.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
    panel.set_ylabel(textwrap.fill(quantity, _LABEL_COLUMNS), size=SMALL_POINTS + 0.5)
    panel.tick_params(labelsize=SMALL_POINTS + 0.5, length=2, pad=1.5)
    panel.grid(axis="y")
    figure.legend(
        loc="outside upper center",
        ncols=across,
        fontsize=SMALL_POINTS + 0.5,
        handlelength=1.2,
        columnspacing=1.2,
        borderaxespad=0,
    )
    return figure


def _scale(panel: Axes, values: "pd.Series[float]", is_ratio: bool) -> None:
    if is_ratio:
        panel.axhline(1, color="black", linewidth=0.6)
        low, high = panel.get_ylim()
        panel.set_ylim(min(low, LEAST_RANGE[0]), max(high, LEAST_RANGE[1]))
    elif values.max() > max(1, _LINEAR_SPAN * values[values > 0].min()):
        panel.set_yscale("log")
        panel.yaxis.set_major_formatter("{x:g}")


def error_bars(points: pd.DataFrame) -> list["pd.Series[float]"]:
    return [points["value"] - points["low"], points["high"] - points["value"]]
