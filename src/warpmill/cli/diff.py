"""`warpmill diff`: two results in, the speedup and its causes out."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from warpmill._core.kernel_names import clipped, short_names
from warpmill._core.log import printable
from warpmill._core.plurals import plural
from warpmill.reporting.diff import diff_results
from warpmill.reporting.text import quantity
from warpmill.reporting.views import without_numbers

_TIMES = {
    "time": "kernel time",
    "step_time": "kernel time a step",
    "elapsed_time": "elapsed time",
    "step_elapsed_time": "elapsed time a step",
    "communication_time": "communication",
}
_VIEWS = ("phase", "operator", "module", "kernel", "stall", "bound", "communication")
_MOST_LISTED = 8
_NAME_WIDTH = 52


@click.command()
@click.argument("a", type=Path)
@click.argument("b", type=Path)
@click.option("--json", "as_json", is_flag=True, help="Print every figure and part as JSON.")
def command(a: Path, b: Path, as_json: bool) -> None:
    """Compare two results: B's speedup over A, and what accounts for it.

    Each is a folder such as results/heat/SM90_H100.
    """
    diff = diff_results(a, b)
    lines = map(printable, _describe(diff))
    click.echo(json.dumps(diff, indent=1) if as_json else "\n".join(lines))


def _describe(diff: Mapping[str, Any]) -> Iterator[str]:
    a, b, low, high = (diff[key] for key in ("a", "b", "speedup_ci_low", "speedup_ci_high"))
    for side, result in (("A", a), ("B", b)):
        yield ", ".join(filter(None, [f"{side}: {result['folder']}", result["verdict"]]))
    if low is None or low == high:
        doubt = "no sampling interval" if low is None else "no sampling error"
    else:
        shared = diff["paired_launches"]
        how = f"with {plural(shared)} in both samples" if shared else "from unrelated samples"
        doubt = f"sampling interval {low:.3f} to {high:.3f}, {how}"
    yield f"speedup {diff['speedup']:.3f}; {doubt}"
    times = [(label, a[key], b[key]) for key, label in _TIMES.items() if a[key] and b[key]]
    yield from _table("", times)
    for view in _VIEWS:
        if rows := _largest(view, [each for each in diff["changes"] if each["by"] == view]):
            yield from _table(f"by {view}", rows)
    for caveat in dict.fromkeys([*a["caveats"], *b["caveats"]]):
        sides = (side for side, each in (("A", a), ("B", b)) if caveat in each["caveats"])
        yield f"note: {' and '.join(sides)}: {caveat}"


def _largest(view: str, changes: Sequence[Mapping[str, Any]]) -> list[tuple[str, float, float]]:
    """With the same module of every layer as one, and the smaller changes as another."""
    totals: dict[str, tuple[float, float]] = {}
    for each in changes:
        name = without_numbers(each["name"]) if view == "module" else each["name"]
        a, b = totals.get(name, (0, 0))
        totals[name] = a + each["time_a"], b + each["time_b"]
    order = sorted(totals, key=lambda name: -abs(totals[name][1] - totals[name][0]))
    listed, others = order[:_MOST_LISTED], order[_MOST_LISTED:]
    shown = short_names(listed, _NAME_WIDTH) if view == "kernel" else listed
    rows = [(text, *totals[name]) for text, name in zip(shown, listed, strict=True)]
    a, b = (sum(totals[name][side] for name in others) for side in (0, 1))
    return [*rows, (plural(len(others), "other"), a, b)] if others else rows


def _table(heading: str, rows: Sequence[tuple[str, float, float]]) -> Iterator[str]:
    yield ""
    yield f"{heading:<{_NAME_WIDTH + 2}}{'A':>11}{'B':>11}{'B - A':>11}"
    for name, a, b in rows:
        change = "+" * (b > a) + quantity(b - a, "ns")
        figures = "".join(f"{each:>11}" for each in (quantity(a, "ns"), quantity(b, "ns"), change))
        yield f"  {clipped(name, _NAME_WIDTH):<{_NAME_WIDTH}}{figures}"
