"""What the plots share: a printed page's width, and marks that differ by more than colour."""

import textwrap
from math import ceil
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from warpmill.reporting.paper import FULL

PAGE_INCHES = 7.0
SMALL_POINTS = 6.5
SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "hatch.linewidth": 0.4,
    "legend.frameon": False,
    # Publishers refuse the Type 3 fonts that are the default.
    "pdf.fonttype": 42,
    # A name with two dollar signs is no formula.
    "text.parse_math": False,
}
MEASURES = {
    "speedup": "Speedup (times)",
    "error_percent": "Error (%)",
    "overhead": "Overhead (times)",
}
CIRCULAR = (
    "Scored on the profiled durations that the plans were made from. On those, ratio has no error "
    "by construction and stops early; Table 4 is the fair test."
)

_TITLE_INCHES = 0.26
_LEGEND_INCHES = 0.24
_NOTE_COLUMNS = 130


class Look(NamedTuple):
    colour: str
    hatch: str
    marker: str = "o"


# Okabe and Ito's colours.
LOOKS = {
    FULL: Look("#555555", ""),
    "random": Look("#cc79a7", "", "v"),
    "pka": Look("#e69f00", "/////", "s"),
    "sieve": Look("#56b4e9", "\\\\\\\\\\", "^"),
    "photon": Look("#009e73", "xxxxx", "D"),
    "stem": Look("#0072b2", "", "o"),
    "ratio": Look("#d55e00", ".....", "P"),
}


def page(title: str, inches: float, note: str = "", has_legend: bool = True) -> Figure:
    """A figure with `inches` of height for its panels."""
    lines = textwrap.wrap(note, _NOTE_COLUMNS)
    below = 0.04 + 0.125 * len(lines)
    height = _TITLE_INCHES + has_legend * _LEGEND_INCHES + inches + below
    figure = Figure((PAGE_INCHES, height))
    figure.set_layout_engine("constrained", rect=(0, below / height, 1, inches / height))
    figure.text(0.5, 1 - 0.08 / height, title, ha="center", va="top", size=9, weight="bold")
    figure.text(0.01, 0.04 / height, "\n".join(lines), va="bottom", size=SMALL_POINTS + 0.5)
    return figure


def panels(figure: Figure, count: int, across: int) -> list[Axes]:
    across = min(across, count)
    grid = list(figure.subplots(ceil(count / across), across, squeeze=False).flat)
    for unused in grid[count:]:
        unused.remove()
    return grid[:count]


def add_legend(figure: Figure) -> None:
    """That of the first panel, in the room that `page` has left under the title."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    top = 0.5, 1 - _TITLE_INCHES / figure.get_figheight()
    figure.legend(
        handles, labels, loc="upper center", bbox_to_anchor=top, ncols=len(labels), borderaxespad=0
    )


def wrapped(name: str, columns: int) -> str:
    """Names have no spaces, so they are broken after an underscore or before an @ if need be."""
    marked = name.replace(" ", "\xa0").replace("_", "_ ").replace("@", " @").replace("<", " <")
    return "\n".join(line.replace(" ", "") for line in textwrap.wrap(marked, columns))


def brief(value: float) -> str:
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"
