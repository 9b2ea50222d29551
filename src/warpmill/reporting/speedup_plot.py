"""The plot of a sweep, from its summary.csv alone."""

import textwrap
from math import ceil
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from warpmill._core.csv_files import read_rows
from warpmill.models.parameters import NUMBERS
from warpmill.reporting.style import STYLES, panels, styled
from warpmill.study.sweeps import FIGURE_COLUMNS, SCALE_SUFFIX, SUBJECT_COLUMNS

_BASELINE: dict[str, Any] = {"color": "0.4", "linewidth": 0.8, "zorder": 1.9}
_POINTS: dict[str, Any] = {"capsize": 4, "markersize": 4}
_UNITS = {
    "_gb_per_s": "GB/s",
    "_bytes_per_cycle": "bytes/cycle",
    "_per_cycle": "per cycle",
    "_kb": "kB",
    "_mhz": "MHz",
    "_ns": "ns",
    "_bytes": "bytes",
    "_cycles": "cycles",
    "_latency": "cycles",
    "_interval": "cycles",
    "_efficiency": "fraction",
    SCALE_SUFFIX: "factor",
}
_SPEEDUPS = ["speedup", "speedup_ci_low", "speedup_ci_high"]
_PANELS_IN_A_ROW = 3
_PANEL_INCHES = 2.9
_ROW_INCHES = 0.24
_MOST_TICKS = 6
# So that a difference of a few cycles does not look like an effect.
_LEAST_RANGE = (0.98, 1.02)


@styled
def draw_speedups(summary: Path) -> Figure:
    """A panel for each workload: curves along a numeric axis, or else a row for each GPU."""
    table = pd.DataFrame([row for _, row in read_rows(summary, _SPEEDUPS)])
    table[_SPEEDUPS] = table[_SPEEDUPS].apply(pd.to_numeric)
    axes = list(table.columns[len(SUBJECT_COLUMNS) : list(table).index(FIGURE_COLUMNS[0])])
    baseline = table["baseline"].iloc[0]
    grid = table[table["gpu"] != baseline]
    along = _curve_axis(grid, axes)
    others = [axis for axis in axes if axis != along]
    # A value that the baseline shares with every GPU goes without saying.
    named = [axis for axis in others if table[axis].nunique() > 1] or ([] if along else others)
    table["key"] = [tuple(row) for row in table[others].to_numpy()]
    table["label"] = [_label(row, named) for _, row in table.iterrows()]

    workloads = list(table["workload"].unique())
    columns = min(len(workloads), _PANELS_IN_A_ROW)
    rows = ceil(len(workloads) / columns)
    labels = table["label"][table["gpu"] != baseline]
    if along:
        size = (0.8 + max(columns * _PANEL_INCHES, 4), 1 + rows * 2.4 + 0.12 * labels.nunique())
    else:
        height = 0.7 + _ROW_INCHES * grid["gpu"].nunique()
        size = (
            0.6 + 0.085 * labels.str.len().max() + max(columns * _PANEL_INCHES, 4),
            0.8 + rows * height,
        )
    figure = Figure(size, layout="constrained")
    drawn = panels(figure, len(workloads), columns, sharey=True, sharex=True)
    for panel, workload in zip(drawn, workloads, strict=True):
        own = table[table["workload"] == workload]
        if along:
            _draw_curves(panel, own, along, baseline)
        else:
            _draw_rows(panel, own[own["gpu"] != baseline])
        panel.set_title("\n".join(textwrap.wrap(workload, 32)), fontsize=10)
        panel.tick_params(labelbottom=True)

    for panel in drawn[::columns] if along else ():
        panel.set_ylabel("Speedup (times)")
    low, high = drawn[0].get_ylim() if along else drawn[0].get_xlim()
    limits = min(low, _LEAST_RANGE[0]), max(high, _LEAST_RANGE[1])
    drawn[0].set(**{"ylim" if along else "xlim": limits})
    if along and named:
        handles, texts = drawn[0].get_legend_handles_labels()
        across = 2 if columns > 1 or labels.str.len().max() < 22 else 1
        figure.legend(handles, texts, loc="outside lower center", ncols=across)
    figure.suptitle(f"Speedup over {baseline}\nError bars: paired sampling interval", fontsize=10)
    return figure


def _curve_axis(grid: pd.DataFrame, axes: list[str]) -> str | None:
    """The numeric axis with the most values, if the others make few enough curves."""
    numeric = [
        axis
        for axis in axes
        if axis.removesuffix(SCALE_SUFFIX) in NUMBERS
        and grid[axis].nunique() > 1
        and pd.to_numeric(grid[axis], errors="coerce").notna().all()
    ]
    if not numeric:
        return None
    along = max(numeric, key=lambda axis: grid[axis].nunique())
    curves = {tuple(row) for row in grid[[axis for axis in axes if axis != along]].to_numpy()}
    return along if len(curves) <= len(STYLES) else None


def _draw_curves(panel: Axes, table: pd.DataFrame, along: str, baseline: str) -> None:
    table = table.assign(x=pd.to_numeric(table[along], errors="coerce"))
    grid = table[table["gpu"] != baseline]
    drawn: set[float] = set()
    for key, style in zip(grid["key"].unique(), STYLES, strict=False):
        # The baseline is a point of the curve that agrees with it on the other axes.
        points = table[[each == key for each in table["key"]]].dropna(subset="x")
        points = points.drop_duplicates("x", keep="last").sort_values("x")
        bars, label = _bars(points), points["label"].iloc[0]
        panel.errorbar(points["x"], points["speedup"], bars, label=label, **_POINTS, **style)
        drawn.update(points["x"])
    ticks = sorted(drawn)
    if ticks[0] > 0 and ticks[-1] >= 4 * ticks[0]:
        panel.set_xscale("log")
        panel.minorticks_off()
    ticks = ticks[:: ceil(len(ticks) / _MOST_TICKS)]
    panel.set_xticks(ticks, [f"{tick:,.10g}" for tick in ticks])
    panel.tick_params(axis="x", labelrotation=45 if ticks[-1] >= 1000 else 0)
    unit = next((unit for end, unit in _UNITS.items() if along.endswith(end)), "count")
    panel.set_xlabel(f"{along} ({unit})")
    panel.axhline(1, **_BASELINE)
    panel.grid(axis="y")


def _draw_rows(panel: Axes, table: pd.DataFrame) -> None:
    places = range(len(table))
    panel.errorbar(table["speedup"], places, xerr=_bars(table), fmt="o", color="C0", **_POINTS)
    panel.set_yticks(places, table["label"])
    panel.set_ylim(len(table) - 0.5, -0.5)
    panel.set_xlabel("Speedup (times)")
    panel.axvline(1, **_BASELINE)
    panel.grid(axis="y")


def _bars(points: pd.DataFrame) -> list["pd.Series[float]"]:
    value, low, high = (points[column] for column in _SPEEDUPS)
    return [value - low, high - value]


def _label(row: "pd.Series[str]", axes: list[str]) -> str:
    speak_for_themselves = ("base", "overlay")
    return ", ".join(
        row[axis] if axis in speak_for_themselves and row[axis] != "none" else f"{axis} {row[axis]}"
        for axis in axes
        if row[axis]
    )
