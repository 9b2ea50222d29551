"""Figures as people read them, and results as the terminal shows them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from warpmill._core.csv_files import AS_PRINTED, cell_number, number_cell, read_rows
from warpmill._core.files import read_json
from warpmill._core.log import printable

_SHOWN = (
    *("time", "profiled_time", "model_error", "cycles", "ipc", "occupancy", "l1_hit_rate"),
    *("l2_hit_rate", "dram_read_bytes", "dram_write_bytes", "launches", "launches_simulated"),
)
_NUMBERS = ("value", "ci_low", "ci_high")
_MOST_IN_FULL = 3
_SCALES = {
    "ns": (("ns", 1), ("us", 1e3), ("ms", 1e6), ("s", 1e9)),
    "bytes": (("B", 1), ("kB", 1e3), ("MB", 1e6), ("GB", 1e9), ("TB", 1e12)),
    "fraction": (("%", 0.01),),
}


def duration(ns: float, digits: int = 4, space: str = "\N{NO-BREAK SPACE}") -> str:
    rounded = float(f"{ns:.{digits}g}")
    units = (("s", 1e9), ("ms", 1e6), ("µs", 1e3))
    unit, size = next((each for each in units if rounded >= each[1]), ("ns", 1))
    return f"{rounded / size:,g}{space}{unit}"


def percent(share: float | None) -> str:
    if share is None:
        return "\N{EN DASH}"
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def number(value: float | None, unit: str = "") -> str:
    if value is None or unit == "fraction":
        return percent(value)
    if unit == AS_PRINTED:
        return number_cell(value, unit)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def read_result(folder: Path) -> dict[str, Any]:
    """`folder` is a workload's on one GPU."""
    metrics = {
        row["metric"]: {**{key: _figure(row, key, place) for key in _NUMBERS}, "unit": row["unit"]}
        for place, row in read_rows(folder / "stats.csv", ("metric", *_NUMBERS, "unit"))
    }
    caveats = read_json(folder / "provenance.json").get("caveats", [])
    return {"gpu": folder.name, "folder": str(folder), "metrics": metrics, "caveats": caveats}


def _figure(row: Mapping[str, str], heading: str, place: str) -> float | None:
    if row[heading].isdecimal():
        return int(row[heading])
    return cell_number(row, heading, place) if row[heading] else None


def describe_results(folders: Iterable[Path]) -> str:
    """The main metrics with their intervals, the caveats, and where the report is."""
    results = {f"{each.parent.name} on {each.name}": read_result(each) for each in folders}
    lines = []
    if len(results) <= _MOST_IN_FULL:
        for title, result in results.items():
            lines.append(f"{title:<42} sampling interval")
            lines += (_row(name, 20, result["metrics"].get(name)) for name in _SHOWN)
            lines += (f"note: {caveat}" for caveat in result["caveats"])
        pages = ", ".join(f"{result['folder']}/report.html" for result in results.values())
    else:
        width = max(map(len, results))
        lines.append(f"{'time':>{width + 18}}     sampling interval")
        titles_by_caveat: dict[str, list[str]] = {}
        for title, result in sorted(results.items()):
            lines.append(_row(title, width, result["metrics"].get("time")) or f"  {title}")
            for caveat in result["caveats"]:
                titles_by_caveat.setdefault(caveat, []).append(title)
        for caveat, (first, *others) in titles_by_caveat.items():
            more = f" and {len(others):,} more" if others else ""
            lines.append(f"note: {first}{more}: {caveat}")
        pages = f"{Path(result['folder']).parents[1]}/<workload>/<GPU>/report.html"
    lines.append(f"The intervals leave out the model's own error. More in {pages}")
    return printable("\n".join(filter(None, lines)))


def _row(label: str, width: int, metric: Mapping[str, Any] | None) -> str:
    if not metric or metric["value"] is None:
        return ""
    numbers = [metric[key] for key in _NUMBERS if metric[key] is not None]
    scales = _SCALES.get(metric["unit"], (("", 1),))
    unit, size = next((each for each in scales[::-1] if each[1] <= numbers[0]), scales[0])
    digits = 0 if size == 1 and (isinstance(numbers[0], int) or numbers[0] >= 1000) else 2
    value, *ends = (f"{each / size:,.{digits}f}" for each in numbers)
    interval = " to ".join(ends) if len(set(ends)) > 1 else ""
    return f"  {label:<{width}}{value:>16} {unit:<3} {interval}".rstrip()
