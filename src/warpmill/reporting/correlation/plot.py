"""Log-log scatter plots of simulated against measured, a panel for each metric."""

import textwrap
from itertools import cycle
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, LogLocator, StrMethodFormatter

from warpmill._core.kernel_names import short_name
from warpmill.reporting.correlation import Comparison, Correlation
from warpmill.reporting.correlation.summary import scores, worst_kernels
from warpmill.reporting.style import STYLES, styled

# In inches. A layout engine takes seconds over so many panels, and is misled by their notes.
_SIDE, _LEFT, _RIGHT, _ABOVE, _BELOW, _LINE = 2.2, 0.7, 0.35, 0.6, 1.05, 0.21
_MOST_IN_A_ROW = 4
_TITLE_CHARACTERS_AN_INCH = 11
_NAME_CHARACTERS = 30
_BAND, _BAND_COLOUR = 0.2, "0.88"
# In points, each to another side, as the worst are often close together.
_LABEL_OFFSETS = ((16, -14), (-16, 14), (0, -22))
_LEADER = {"arrowstyle": "-", "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
_LABEL: dict[str, Any] = {"textcoords": "offset points", "size": 8, "ha": "center", "va": "center"}
# More points than this would make a PDF slow to open.
_MOST_DRAWN_AS_VECTORS = 5000

Styles = dict[str, dict[str, Any]]


@styled
def draw_correlation(result: Correlation) -> Figure:
    # Where all is zero on both sides there is nothing to see.
    shown = [
        each for each in result.comparisons if any(p.simulated or p.measured for p in each.pairs)
    ] or result.comparisons
    count = len(shown)
    rows = ceil(count / _MOST_IN_A_ROW)
    columns = max(ceil(count / rows), 2)
    across, down = _LEFT + _SIDE + _RIGHT, _ABOVE + _SIDE + _BELOW
    width = columns * across
    title = (
        f"{result.gpu.name} ({result.gpu.simulator} simulator) against {result.profiler} on "
        f"{result.measured_on}"
    )
    fitting = int(width * _TITLE_CHARACTERS_AN_INCH)
    lines = [line for text in (title, *result.caveats) for line in textwrap.wrap(text, fitting)]
    footer = _LINE * (1 + ceil((len(result.workloads) + 1) / columns))
    height = _LINE * (1 + len(lines)) + rows * down + footer
    figure = Figure((width, height))
    figure.suptitle("\n".join(lines), y=1 - _LINE / 2 / height, size=11)

    styles: Styles = {
        name: {"color": style["color"], "marker": style["marker"], "fillstyle": "none", "ls": ""}
        for name, style in zip(result.workloads, cycle(STYLES))
    }
    for place, comparison in enumerate(shown):
        row, column = divmod(place, columns)
        left, bottom = column * across + _LEFT, footer + (rows - 1 - row) * down + _BELOW
        box = (left / width, bottom / height, _SIDE / width, _SIDE / height)
        _draw_panel(figure.add_axes(box), comparison, styles)
    keys = [Line2D([], [], label=name, **style) for name, style in styles.items()]
    band = Patch(color=_BAND_COLOUR, label=f"within {_BAND:.0%}")
    figure.legend(handles=[*keys, band], loc="lower center", ncols=columns)
    return figure


def _draw_panel(panel: Axes, comparison: Comparison, styles: Styles) -> None:
    pairs = comparison.pairs
    points = np.array([(pair.measured, pair.simulated) for pair in pairs])
    positive = points[points > 0] if (points > 0).any() else np.ones(1)
    ends = np.array([positive.min() / 2, positive.max() * 2])
    _draw_axes(panel, comparison.quantity.name, comparison.quantity.unit, *ends)
    panel.fill_between(ends, ends * (1 - _BAND), ends * (1 + _BAND), color=_BAND_COLOUR, lw=0)
    panel.plot(ends, ends, color="0.45", linewidth=0.7)

    # A logarithmic axis has no zero, so zeros go on its edge.
    drawn, owners = np.maximum(points, ends[0]), np.array([p.launch.workload for p in pairs])
    are_many = len(pairs) > _MOST_DRAWN_AS_VECTORS
    marks: dict[str, Any] = {"ms": 5, "clip_on": False, "rasterized": are_many}
    for name, style in styles.items():
        panel.plot(*drawn[owners == name].T, zorder=3, **marks, **style)

    named = []
    for place, pair in enumerate(worst_kernels(comparison), 1):
        at = (max(pair.measured, ends[0]), max(pair.simulated, ends[0]))
        panel.annotate(str(place), at, _LABEL_OFFSETS[place - 1], arrowprops=_LEADER, **_LABEL)
        kernel = short_name(pair.launch.name)[:_NAME_CHARACTERS]
        named.append(f"{place}  {kernel} {pair.error:+.1%}")
    zeros = int((points <= 0).any(axis=1).sum())
    facts = ", ".join(scores(comparison)) + (f" ({zeros:,} at 0)" if zeros else "")
    note: dict[str, Any] = {"transform": panel.transAxes, "size": 8}
    panel.text(0.45, 1.03, facts, ha="center", **note)
    panel.text(-0.2, -0.24, "\n".join(named), va="top", **note)


def _draw_axes(panel: Axes, title: str, unit: str, low: float, high: float) -> None:
    panel.set(xscale="log", yscale="log", xlim=(low, high), ylim=(low, high))
    panel.set(xlabel=f"Measured ({unit})", ylabel=f"Simulated ({unit})")
    panel.set_title(title, size=10, y=1.08, weight="bold")
    panel.minorticks_off()
    steps = (1,) if high > 200 * low else (1, 2, 5)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_locator(LogLocator(subs=steps, numticks=8))
        axis.set_major_formatter(
            EngFormatter(sep="") if low > 0.5 or high > 1000 else StrMethodFormatter("{x:g}")
        )
