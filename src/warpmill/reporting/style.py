"""What the plots share: the style sheet, a printed page's layout, and saving."""

import textwrap
from itertools import cycle
from math import ceil
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from warpmill._core.files import replacing

PAGE_INCHES = 7.0
SMALL_POINTS = 6.5
# C0 to C6 are the style sheet's colours. Markers and dashes tell the series apart in grey.
STYLES: list[dict[str, Any]] = [
    {"color": f"C{number}", "marker": marker, "linestyle": dashes}
    for number, (marker, dashes) in enumerate(zip("os^DvPX", cycle(["-", "--", "-.", ":"])))
]

_TITLE_INCHES = 0.26
_LEGEND_INCHES = 0.24
_NOTE_COLUMNS = 130
_DPI = 200
_MOST_PIXELS = 50_000_000


# Drawing and saving both read the style.
styled = style.context(Path(__file__).with_name("warpmill.mplstyle"))


@styled
def save_figure(figure: Figure, path: Path) -> None:
    width, height = figure.get_size_inches()
    # Agg draws at most 65,535 pixels a side.
    dpi = min(_DPI, (_MOST_PIXELS / (width * height)) ** 0.5, 60_000 / height)
    with replacing(path) as draft:
        # Without a date, equal results give equal files.
        figure.savefig(draft, dpi=dpi, metadata={"CreationDate": None})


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


def panels(figure: Figure, count: int, across: int, **sharing: Any) -> list[Axes]:
    across = min(across, count)
    grid = list(figure.subplots(ceil(count / across), across, squeeze=False, **sharing).flat)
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
