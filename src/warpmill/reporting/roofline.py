"""The geometry of a roofline: arithmetic a second, against arithmetic for each byte moved."""

from collections.abc import Mapping, Sequence
from math import ceil, dist, floor, log10
from typing import NamedTuple

from warpmill.models.bounds import Peaks
from warpmill.reporting.breakdown import Part

# A place runs from 0 to 1 along each logarithmic axis.
Place = tuple[float, float]

_MOST_TICKS = 5
_ROOM_FOR_A_LABEL = 0.05


class Point(NamedTuple):
    part: Part
    label: str  # empty where an earlier one is in the way
    intensity: float
    rate: float
    place: Place


class Roofline(NamedTuple):
    bandwidth: float
    slope: tuple[Place, Place]
    ceilings: list[tuple[str, Place]]  # each with where it leaves the slope
    points: list[Point]
    # Each value, and its place.
    intensities: list[tuple[float, float]]
    rates: list[tuple[float, float]]


class _Axis(NamedTuple):
    """From one power of ten to another."""

    first: int
    last: int

    @classmethod
    def around(cls, values: Sequence[float]) -> "_Axis":
        return cls(floor(log10(min(values) / 1.5)), ceil(log10(max(values) * 2)))

    def place(self, value: float) -> float:
        return (log10(value) - self.first) / (self.last - self.first)

    def ticks(self) -> list[tuple[float, float]]:
        powers = range(self.first, self.last + 1)
        values = [10.0**power for power in powers[:: ceil(len(powers) / _MOST_TICKS)]]
        return [(value, self.place(value)) for value in values]


def roofline(parts: Mapping[str, Part], peaks: Peaks, memory: str) -> Roofline | None:
    """Of parts by their labels, against `dram` or `l2`. None if none both computes and uses it."""
    measured = []
    for label, part in parts.items():
        tensor, vector, moved = (
            part.metrics[f"{unit}_throughput"] or 0 for unit in ("tensor", "vector", memory)
        )
        if moved and tensor + vector:
            measured.append((part, label, (tensor + vector) / moved, tensor + vector))
    if not measured:
        return None
    bandwidth = getattr(peaks, memory)
    ceilings = {"FP16 tensor": peaks.tensor, "FP32": peaks.vector}
    _, _, intensities, rates = zip(*measured, strict=True)
    x = _Axis.around([*intensities, *(peak / bandwidth for peak in ceilings.values())])
    y = _Axis.around([*rates, *ceilings.values()])

    def on_slope(rate: float) -> Place:
        return x.place(rate / bandwidth), y.place(rate)

    points: list[Point] = []
    for part, label, intensity, rate in measured:
        place = x.place(intensity), y.place(rate)
        has_room = all(dist(place, each.place) > _ROOM_FOR_A_LABEL for each in points if each.label)
        points.append(Point(part, label * has_room, intensity, rate, place))
    return Roofline(
        bandwidth,
        (on_slope(max(10.0**y.first, 10.0**x.first * bandwidth)), on_slope(max(ceilings.values()))),
        [(name, on_slope(peak)) for name, peak in ceilings.items()],
        points,
        x.ticks(),
        y.ticks(),
    )
