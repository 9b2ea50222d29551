"""The figure of a sweep: curves along a numeric axis, or else bars, or rows for very many GPUs."""

import textwrap
from math import ceil
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from warpmill.models.parameters import NUMBERS
from warpmill.models.requests import SweepRequest
from warpmill.reporting.grouped_bars import LEAST_RANGE, draw_bars, error_bars
from warpmill.reporting.speedups import Estimates
from warpmill.reporting.style import STYLES, panels, styled
from warpmill.study.sweeps import SCALE_SUFFIX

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
_PANELS_IN_A_ROW = 3
_PANEL_INCHES = 2.9
_ROW_INCHES = 0.24
_MOST_TICKS = 6


@styled
def draw_sweep(sweep: SweepRequest, estimates: Estimates, quantity: str, is_ratio: bool) -> Figure:
    """In a ratio to the baseline, a line at 1 stands for that GPU."""
    gpus = pd.DataFrame.from_dict(dict(sweep.gpus), orient="index", columns=sweep.axes)
    along = _curve_axis(gpus.drop(sweep.baseline))
    others = [axis for axis in sweep.axes if axis != along]
    # A value that the baseline shares with every GPU goes without saying.
    named = [axis for axis in others if gpus[axis].nunique() > 1] or ([] if along else others)
    labels = {gpu: _label(gpus.loc[gpu].to_dict(), named) for gpu in gpus.index}
    table = pd.DataFrame(
        [
            (workload, gpu, labels[gpu], *(estimate or (None,) * 3))
            for workload, row in estimates.items()
            for gpu, estimate in row.items()
        ],
        columns=["workload", "gpu", "label", "value", "low", "high"],
    ).astype(dict.fromkeys(["value", "low", "high"], float))
    table["is_baseline"] = table["gpu"] == sweep.baseline
    if along:
        table["x"] = pd.to_numeric(table["gpu"].map(gpus[along]), errors="coerce")
        return _draw_panels(table, along, quantity, is_ratio)
    table.loc[table["is_baseline"], "label"] = sweep.baseline
    shown = table[~table["is_baseline"]] if is_ratio else table
    if shown["gpu"].nunique() <= len(STYLES):
        return draw_bars(shown, quantity, is_ratio)
    return _draw_panels(shown, None, quantity, is_ratio)


def _draw_panels(table: pd.DataFrame, along: str | None, quantity: str, is_ratio: bool) -> Figure:
    """One for each workload."""
    workloads = list(table["workload"].unique())
    columns = min(len(workloads), _PANELS_IN_A_ROW)
    rows = ceil(len(workloads) / columns)
    labels = table["label"][~table["is_baseline"]]
    if along:
        size = (0.8 + max(columns * _PANEL_INCHES, 4), 1 + rows * 2.4 + 0.12 * labels.nunique())
    else:
        height = 0.7 + _ROW_INCHES * table["gpu"].nunique()
        size = (
            0.6 + 0.085 * labels.str.len().max() + max(columns * _PANEL_INCHES, 4),
            0.8 + rows * height,
        )
    figure = Figure(size, layout="constrained")
    # Workloads' own totals may lie far apart, so only ratios share a scale.
    values, places = ("y", "x") if along else ("x", "y")
    sharing = {f"share{values}": is_ratio, f"share{places}": True}
    drawn = panels(figure, len(workloads), columns, **sharing)
    for panel, workload in zip(drawn, workloads, strict=True):
        own = table[table["workload"] == workload]
        if along:
            _draw_curves(panel, own, along)
        else:
            _draw_rows(panel, own)
        if is_ratio:
            (panel.axhline if along else panel.axvline)(1, **_BASELINE)
        panel.set_title("\n".join(textwrap.wrap(workload, 32)), fontsize=10)
        panel.tick_params(labelbottom=True)
        panel.grid(axis="y")

    if is_ratio:
        low, high = drawn[0].get_ylim() if along else drawn[0].get_xlim()
        drawn[0].set(**{f"{values}lim": (min(low, LEAST_RANGE[0]), max(high, LEAST_RANGE[1]))})
    if along and labels.any():
        handles, texts = drawn[0].get_legend_handles_labels()
        across = 2 if columns > 1 or labels.str.len().max() < 22 else 1
        figure.legend(handles, texts, loc="outside lower center", ncols=across)
    (figure.supylabel if along else figure.supxlabel)(quantity, fontsize=10)
    figure.suptitle("Error bars: sampling interval", fontsize=10)
    return figure


def _curve_axis(grid: pd.DataFrame) -> str | None:
    """The numeric axis with the most values, if the others make few enough curves."""
    numeric = [
        axis
        for axis in grid.columns
        if axis.removesuffix(SCALE_SUFFIX) in NUMBERS
        and grid[axis].nunique() > 1
        and pd.to_numeric(grid[axis], errors="coerce").notna().all()
    ]
    if not numeric:
        return None
    along = max(numeric, key=lambda axis: grid[axis].nunique())
    curves = {tuple(row) for row in grid.drop(columns=along).to_numpy()}
    return along if len(curves) <= len(STYLES) else None


def _draw_curves(panel: Axes, table: pd.DataFrame, along: str) -> None:
    drawn: set[float] = set()
    for label, style in zip(table["label"][~table["is_baseline"]].unique(), STYLES, strict=False):
        # The baseline is a point of the curve that agrees with it on the other axes.
        points = table[table["label"] == label].dropna(subset="x")
        points = points.drop_duplicates("x", keep="last").sort_values("x")
        bars = error_bars(points)
        panel.errorbar(points["x"], points["value"], bars, label=label, **_POINTS, **style)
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


def _draw_rows(panel: Axes, table: pd.DataFrame) -> None:
    places = range(len(table))
    panel.errorbar(table["value"], places, xerr=error_bars(table), fmt="o", color="C0", **_POINTS)
    panel.set_yticks(places, table["label"])
    panel.set_ylim(len(table) - 0.5, -0.5)


def _label(row: dict[Any, str], axes: list[str]) -> str:
    speak_for_themselves = ("base", "overlay")
    return ", ".join(
        row[axis] if axis in speak_for_themselves and row[axis] != "none" else f"{axis} {row[axis]}"
        for axis in axes
        if row[axis]
    )
