"""Figures as people read them."""

from warpmill._core.csv_files import AS_PRINTED, number_cell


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
