"""Figures as people read them."""

from collections.abc import Sequence

from warpmill._core.csv_files import AS_PRINTED, number_cell

_SCALES: dict[str, dict[str, float]] = {
    "ns": {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9},
    "bytes": {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12},
    "GB/s": {"MB/s": 1e-3, "GB/s": 1, "TB/s": 1e3},
    "GFLOP/s": {"MFLOP/s": 1e-3, "GFLOP/s": 1, "TFLOP/s": 1e3, "PFLOP/s": 1e6},
    "nJ": {"nJ": 1, "µJ": 1e3, "mJ": 1e6, "J": 1e9},
    "nJ*s": {"fJ*s": 1e-6, "pJ*s": 1e-3, "nJ*s": 1, "µJ*s": 1e3, "mJ*s": 1e6, "J*s": 1e9},
    "W": {"W": 1},
    "fraction": {"%": 0.01},
}
_COUNTS = {"": 1, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_NOTHING = "\N{EN DASH}"


def scale_of(value: float, unit: str) -> tuple[str, float]:
    """The name and size of the largest multiple of `unit` that is no more than `value`."""
    scales = list(_SCALES.get(unit, _COUNTS).items())
    return next((each for each in scales[::-1] if each[1] <= abs(value)), scales[0])


def in_one_unit(values: Sequence[float], unit: str, digits: int = 3) -> tuple[list[str], str]:
    """The figures, and the unit that suits the first."""
    name, size = scale_of(float(f"{values[0]:.{digits}g}"), unit)
    return [_digits(value / size, digits) for value in values], name


def quantity(value: float | None, unit: str = "", digits: int = 3) -> str:
    """Such as 587 GB, 1.2 million or 7.0%."""
    if value is None or unit == "fraction":
        return percent(value)
    if unit == AS_PRINTED:
        return number_cell(value, unit)
    (figure,), name = in_one_unit([value], unit, digits)
    return f"{figure} {name}".rstrip()


def interval(value: float, low: float | None, high: float | None, unit: str = "") -> str:
    """In the unit that suits the value; empty if it has hardly any width."""
    if low is None or high is None or low == high:
        return ""
    if unit == "fraction":
        return f"{percent(low)} to {percent(high)}"
    for digits in (3, 4):
        (_, first, last), name = in_one_unit([value, low, high], unit, digits)
        if first != last:
            return f"{first} to {last} {name}".rstrip()
    return ""


def duration(ns: float, digits: int = 4, space: str = "\N{NO-BREAK SPACE}") -> str:
    return quantity(ns, "ns", digits).replace(" ", space)


def percent(share: float | None) -> str:
    if share is None:
        return _NOTHING
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def number(value: float | None, unit: str = "") -> str:
    """With all its whole digits."""
    if value is None or unit in ("fraction", AS_PRINTED):
        return quantity(value, unit)
    return _digits(value, 4)


def _digits(value: float, digits: int) -> str:
    return f"{value:,.0f}" if abs(value) >= 10**digits - 1 else f"{value:,.{digits}g}"
