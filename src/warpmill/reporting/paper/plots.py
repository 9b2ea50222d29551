"""Figures 1 and 7 to 12 and Tables 3 to 5, each drawn from its CSV alone."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from math import ceil
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from warpmill.reporting.paper import CIRCULAR, FULL, MEAN, MEASURES, METHOD_NAMES
from warpmill.reporting.paper.aggregates import ALL_CONFIGURATIONS, PAPER
from warpmill.reporting.paper.histograms import CLUSTERS_SHOWN
from warpmill.reporting.style import PAGE_INCHES, SMALL_POINTS, add_legend, page, panels, wrapped
from warpmill.study.figure_settings import CONFIGURATION_NAMES

_NAMES = {FULL: "Full simulation", **METHOD_NAMES}
_BAR_GROUPS_IN_A_ROW = 8
_BARS_WIDTH = 0.84
_HISTOGRAM_COLOUR = "C6"
_CYCLE_UNITS = (
    (1e9, "Cycles (billions)"),
    (1e6, "Cycles (millions)"),
    (1e3, "Cycles (thousands)"),
    (1, "Cycles"),
)
_MEANS = "Means are harmonic for speedup and arithmetic for error."
_CONFIGURATIONS = {**CONFIGURATION_NAMES, ALL_CONFIGURATIONS: "All five"}

# Of the tables.
_ROW_INCHES = 0.2
_HEADING_ROWS = 4
# In columns' widths.
_METHOD_WIDTH = 1.4
_MOST_ON_A_PAGE = 11
_LETTERS_ON_A_PAGE = 100
_POINTS = 7.5
_ABSENT = "\N{EN DASH}"


class Look(NamedTuple):
    colour: str
    hatch: str
    marker: str = "o"


LOOKS = {
    FULL: Look("#555555", ""),
    "random": Look("C4", "", "v"),
    "pka": Look("C5", "/////", "s"),
    "sieve": Look("C6", "\\\\\\\\\\", "^"),
    "photon": Look("C2", "xxxxx", "D"),
    "stem": Look("C0", "", "o"),
    "ratio": Look("C1", ".....", "P"),
}
Series = Mapping[Any, tuple[str, Look]]  # the label and the look of each value of a column


def draw_kernels(table: pd.DataFrame) -> Figure:
    kernels = list(table.groupby(["workload", "rank"], sort=False))
    title = "Figure 1: durations of the launches of one kernel"
    figure = page(title, 1.8 * ceil(len(kernels) / 3))
    for panel, (_, bins) in zip(panels(figure, len(kernels), 3), kernels, strict=True):
        _histogram(panel, bins)
        middles = (bins["from_us"] + bins["to_us"]) / 2
        label = "A fitted normal for each peak"
        panel.plot(middles, bins["fitted_launches"], color="black", linewidth=0.8, label=label)
        panel.set_title("\n".join(wrapped(bins[key].iloc[0], 34) for key in ("workload", "kernel")))
    add_legend(figure)
    return figure


def draw_clusters(table: pd.DataFrame) -> Figure:
    note = (
        f"The clusters with the most GPU time in {table['workload'].iloc[0]}. Each is estimated as "
        "if all its launches took as long as its representative."
    )
    figure = page("Figure 10: durations within the baselines' clusters", 3.7, note)
    methods = list(table["method"].unique())
    grid = figure.add_gridspec(CLUSTERS_SHOWN, len(methods))
    for _, bins in table.groupby(["method", "rank"], sort=False):
        first = bins.iloc[0]
        panel = figure.add_subplot(grid[first["rank"] - 1, methods.index(first["method"])])
        _histogram(panel, bins)
        panel.axvline(first["representative_us"], color="C1", label="Representative")
        panel.axvline(first["mean_us"], color="black", linestyle=":", label="Mean")
        cluster = f"cluster {first['rank']} of {first['clusters']:,}"
        panel.set_title(f"{METHOD_NAMES[first['method']]}, {cluster}")
    add_legend(figure)
    return figure


def draw_speedups(table: pd.DataFrame) -> Figure:
    title = "Figure 7: speedup of each sampling method"
    return _bar_page(title, [(table, "speedup", "")], "method", _methods(table))


def draw_errors(table: pd.DataFrame) -> Figure:
    title = "Figure 8: error of each sampling method"
    return _bar_page(title, [(table, "error_percent", "")], "method", _methods(table))


def draw_error_bounds(table: pd.DataFrame) -> Figure:
    bounds = sorted(table["error_bound"].unique())
    # One hue from light to dark, which keeps its order in grey.
    shades = colormaps["Blues"](np.linspace(0.2, 0.95, len(bounds)))
    series = {
        bound: (f"Error bound {100 * bound:g}%", Look(to_hex(shade), ""))
        for bound, shade in zip(bounds, shades, strict=True)
    }
    parts = [
        (table[table["method"] == method], measure, METHOD_NAMES[method])
        for method, measure in (
            ("stem", "speedup"),
            ("stem", "error_percent"),
            ("ratio", "speedup"),
        )
    ]
    return _bar_page("Figure 11: the effect of the error bound", parts, "error_bound", series)


def draw_trade_off(table: pd.DataFrame) -> Figure:
    groups = list(table.groupby("group", sort=False))
    note = f"A small mark is a workload, and a large one a mean. {_MEANS} {CIRCULAR}"
    figure = page("Figure 9: error against speedup", 2.7 * ceil(len(groups) / 2), note)
    for panel, (group, rows) in zip(panels(figure, len(groups), 2), groups, strict=True):
        for method, (label, look) in _methods(rows).items():
            own = rows[rows["method"] == method]
            is_mean = own["workload"] == MEAN
            marks: dict[str, Any] = {"color": look.colour, "marker": look.marker, "clip_on": False}
            panel.scatter("speedup", "error_percent", 14, data=own[~is_mean], label="", **marks)
            marks |= {"edgecolor": "black", "linewidth": 0.8, "label": label, "zorder": 3}
            panel.scatter("speedup", "error_percent", 60, data=own[is_mean], **marks)
        _logarithmic(panel, "x", rows["speedup"].min() / 1.5, rows["speedup"].max() * 1.5)
        # Errors span decades, and some are zero.
        panel.set_yscale("symlog", linthresh=1)
        top = max(1.4 * rows["error_percent"].max(), 1)
        ticks = [0, 0.5, *(step * 10**power for power in range(6) for step in (1, 2, 5))]
        panel.set_yticks(ticks, [f"{tick:,g}" for tick in ticks])
        panel.set(ylim=(-0.08, top), title=str(group), xlabel=MEASURES["speedup"])
        panel.set_ylabel("Error (%; logarithmic above 1)")
        panel.grid()
    add_legend(figure)
    return figure


def draw_configurations(table: pd.DataFrame) -> Figure:
    workloads = list(table.groupby("workload", sort=False))
    note = (
        "One sample serves all five configurations. A bar is the mean estimate over the seeds, its "
        f"whisker their range, and its label their mean error in %. {_gpus_note(table)}"
    )
    title = "Figure 12: estimated cycles beside the full simulation"
    figure = page(title, 1.55 * len(workloads), note)
    series = _methods(table)
    for panel, (workload, rows) in zip(panels(figure, len(workloads), 1), workloads, strict=True):
        scale, unit = next(each for each in _CYCLE_UNITS if rows["cycles"].max() >= each[0])
        for place, (method, (label, look)) in enumerate(series.items()):
            own = rows[rows["method"] == method]
            mean, least, most = (own[f"cycles{end}"] / scale for end in ("", "_least", "_most"))
            places = _bars(panel, mean.tolist(), place, len(series), label, look)
            panel.vlines(places, least, most, color="black", linewidth=0.8)
            if method != FULL:
                _label_bars(panel, places, most.tolist(), own["error_percent"].tolist(), 0)
        names = [CONFIGURATION_NAMES[name] for name in rows["configuration"].unique()]
        panel.set_xticks(range(len(names)), names)
        panel.set(xlim=(-0.5, len(names) - 0.5), ylabel=unit, title=str(workload))
        panel.set_ylim(0, 1.18 * rows["cycles_most"].max() / scale)
    add_legend(figure)
    return figure


def draw_table(
    table: pd.DataFrame, title: str, note: str, by_configuration: bool = False
) -> Figure:
    """A column's name is <subject>.<source>.<measure>."""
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


def _gpus_note(table: pd.DataFrame) -> str:
    baseline, *others = table.drop_duplicates("configuration")["gpu"]
    overlays = ", ".join(gpu.removeprefix(f"{baseline}-") for gpu in others)
    return f"The baseline is {baseline}; the others add {overlays}."


def _methods(table: pd.DataFrame) -> Series:
    present = set(table["method"])
    return {method: (name, LOOKS[method]) for method, name in _NAMES.items() if method in present}


def _histogram(panel: Axes, bins: pd.DataFrame) -> None:
    edges = [*bins["from_us"], bins["to_us"].iloc[-1]]
    panel.stairs(bins["launches"], edges, fill=True, color=_HISTOGRAM_COLOUR, label="Launches")
    panel.set(xlabel="Duration (µs)", ylabel="Launches")
    panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    panel.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    panel.ticklabel_format(useOffset=False)


def _bar_page(
    title: str, parts: Sequence[tuple[pd.DataFrame, str, str]], column: str, series: Series
) -> Figure:
    """A part is a table, its measure and a title. It has a bar for each workload and series."""
    subjects = parts[0][0][["group", "workload"]].drop_duplicates()
    count = ceil(len(subjects) / _BAR_GROUPS_IN_A_ROW)
    across = ceil(len(subjects) / count)
    figure = page(title, 2 * count * len(parts), f"{_MEANS} {CIRCULAR}")
    free = iter(panels(figure, count * len(parts), 1))
    for table, measure, heading in parts:
        for first in range(0, len(subjects), across):
            panel, shown = next(free), subjects.iloc[first : first + across]
            for place, (value, (label, look)) in enumerate(series.items()):
                heights = shown.merge(table[table[column] == value])[measure].tolist()
                places = _bars(panel, heights, place, len(series), label, look)
                _label_bars(panel, places, heights, heights, 90)
            _name_subjects(panel, shown)
            panel.set(xlim=(-0.5, across - 0.5), ylabel=MEASURES[measure], title=heading)
            if measure == "speedup":
                _logarithmic(panel, "y", 0.8, max(table[measure].max(), 4) ** 1.28)
            else:
                panel.set_ylim(0, 1.25 * max(table[measure].max(), 0.1))
    add_legend(figure)
    return figure


def _name_subjects(panel: Axes, subjects: pd.DataFrame) -> None:
    names = []
    for place, (group, workload) in enumerate(subjects.itertuples(index=False)):
        names.append(f"{wrapped(group, 15)}\nmean" if workload == MEAN else wrapped(workload, 15))
        if workload == MEAN:
            panel.axvspan(place - 0.5, place + 0.5, color="0.94", zorder=0)
    panel.set_xticks(range(len(names)), names)


def _bars(
    panel: Axes, heights: list[float], place: int, count: int, label: str, look: Look
) -> list[float]:
    """The `place`-th of `count` bars in each group. Returns where they stand."""
    width = _BARS_WIDTH / count
    places = [group + (place - (count - 1) / 2) * width for group in range(len(heights))]
    marks: dict[str, Any] = {"color": look.colour, "hatch": look.hatch, "edgecolor": "black"}
    panel.bar(places, heights, width, label=label, linewidth=0.4, **marks)
    panel.grid(visible=True, axis="y")
    return places


def _label_bars(
    panel: Axes, places: list[float], tops: list[float], values: list[float], rotation: float
) -> None:
    for place, top, value in zip(places, tops, values, strict=True):
        panel.annotate(
            _brief(value) if rotation else f"{value:.{1 if value < 9.95 else 0}f}",
            (place, top),
            (0, 2),
            textcoords="offset points",
            ha="center",
            va="bottom",
            rotation=rotation,
            size=SMALL_POINTS,
            in_layout=False,  # the axis leaves room for them, and measuring each is slow
        )


def _brief(value: float) -> str:
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def _logarithmic(panel: Axes, name: Literal["x", "y"], low: float, high: float) -> None:
    panel.set(**{f"{name}scale": "log", f"{name}lim": (low, high)})
    axis = panel.xaxis if name == "x" else panel.yaxis
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter(NullFormatter())
