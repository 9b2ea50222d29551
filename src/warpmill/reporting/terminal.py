"""Results as the terminal shows them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from warpmill._core.csv_files import cell_number, read_rows
from warpmill._core.files import read_json
from warpmill._core.log import printable
from warpmill.reporting.text import scale_of
from warpmill.reporting.verdict import host_verdict, verdict

_SHOWN = (
    *("time", "elapsed_time", "step_time", "step_elapsed_time", "communication_time"),
    *("profiled_time", "model_error"),
    *("energy", "power", "power_limited"),
    *("cycles", "ipc", "occupancy", "l1_hit_rate", "l2_hit_rate", "dram_read_bytes"),
    *("dram_write_bytes", "launches", "launches_simulated"),
)
_NUMBERS = ("value", "ci_low", "ci_high")
_MOST_IN_FULL = 3


def read_result(folder: Path) -> dict[str, Any]:
    """`folder` is a workload's on one GPU."""
    metrics: dict[str, dict[str, Any]] = {
        row["metric"]: {**{key: _figure(row, key, place) for key in _NUMBERS}, "unit": row["unit"]}
        for place, row in read_rows(folder / "stats.csv", ("metric", *_NUMBERS, "unit"))
    }
    values = {name: each["value"] for name, each in metrics.items()}
    return {
        "gpu": folder.name,
        "folder": str(folder),
        "metrics": metrics,
        "verdict": verdict(values),
        "host_verdict": host_verdict(values),
        "caveats": read_json(folder / "provenance.json").get("caveats", []),
    }


def _figure(row: Mapping[str, str], heading: str, place: str) -> float | None:
    if row[heading].isdecimal():
        return int(row[heading])
    return cell_number(row, heading, place) if row[heading] else None


def describe_results(folders: Iterable[Path]) -> str:
    """The main metrics with their intervals, the verdict, the caveats, and where the report is."""
    results = {f"{each.parent.name} on {each.name}": read_result(each) for each in folders}
    lines = []
    if len(results) <= _MOST_IN_FULL:
        for title, result in results.items():
            lines.append(f"{title:<42} sampling interval")
            lines += (_row(name, 20, result["metrics"].get(name)) for name in _SHOWN)
            lines += (f"  {result[key]}" for key in ("verdict", "host_verdict") if result[key])
            lines += (f"note: {caveat}" for caveat in result["caveats"])
        pages = ", ".join(f"{result['folder']}/report.html" for result in results.values())
    else:
        width = max(map(len, results))
        lines.append(f"{'time':>{width + 18}}     sampling interval")
        titles_by_caveat: dict[str, list[str]] = {}
        for title, result in sorted(results.items()):
            row = _row(title, width, result["metrics"].get("time")) or f"  {title}"
            lines.append(f"{row:<{width + 42}} {result['verdict'].partition(':')[0]}".rstrip())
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
    is_count = metric["unit"] in ("cycles", "launches")
    unit, size = ("", 1) if is_count else scale_of(numbers[0], metric["unit"])
    digits = 0 if size == 1 and (isinstance(numbers[0], int) or numbers[0] >= 1000) else 2
    value, *ends = (f"{each / size:,.{digits}f}" for each in numbers)
    interval = " to ".join(ends) if len(set(ends)) > 1 else ""
    return f"  {label:<{width}}{value:>16} {unit.replace('µ', 'u'):<3} {interval}".rstrip()
