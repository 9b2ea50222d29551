"""The sampling methods by name, and `sample`, which checks its arguments and runs one."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from warpmill._core.errors import WarpmillError, unknown
from warpmill.sampling import baselines, ratio, stem
from warpmill.sampling.clusters import draw_from
from warpmill.sampling.design import Census, Design
from warpmill.sampling.plan import Plan
from warpmill.sampling.settings import COUNT, FRACTION, POSITIVE, SHARE, Range, Settings

if TYPE_CHECKING:
    from warpmill.profiling.table import LaunchTable


def _all(table: LaunchTable, settings: Settings) -> Design:
    return Census.of(table)


def _random(table: LaunchTable, settings: Settings, fraction: float = 0.001) -> Design:
    # Rounded first, because 0.07 * 100 is a little more than 7 in binary.
    count = math.ceil(round(fraction * len(table), 6))
    return draw_from(table, [np.arange(len(table))], [count], settings.seed)


@dataclass(frozen=True)
class _Method:
    # A method that samples in rounds gives the size of the first beside its design.
    design: Callable[..., Design | tuple[Design, int]]
    options: Mapping[str, Range] = field(default_factory=dict)
    features: tuple[str, ...] = ()


_METHODS = {
    "all": _Method(_all),
    "random": _Method(_random, {"fraction": SHARE}),
    "threshold": _Method(stem.threshold, {"threshold": COUNT, "min_n": COUNT}),
    "stem": _Method(stem.stem),
    "pka": _Method(baselines.pka, {"max_clusters": COUNT}, baselines.PKA_METRICS),
    "sieve": _Method(baselines.sieve, features=(baselines.INSTRUCTIONS,)),
    "photon": _Method(baselines.photon, {"distance": FRACTION}, (baselines.BASIC_BLOCKS,)),
    "ratio": _Method(ratio.ratio, {"budget_ns": POSITIVE, "budget_bytes": POSITIVE}),
}
METHODS = tuple(_METHODS)


def sample(
    table: LaunchTable,
    method: str = "ratio",
    error: float = 0.05,
    seed: int = 1,
    *,
    confidence: float = 0.95,
    reserve: float = 3.0,
    features: Mapping[str, Any] | None = None,
    **options: Any,
) -> Plan:
    """Choose the launches to simulate.

    `error` is the relative half-width wanted of the interval, and `reserve` the number of launches
    traced for later rounds, as a multiple of the first. `features` maps each name in
    `features_needed(method)` to an entry for each row of `table`.
    """
    options = _checked_options(method, options)
    settings = Settings.checked(error, confidence, seed, reserve)
    _check_table(table)
    if features_needed(method):
        options["features"] = _checked_features(
            method, {} if features is None else features, len(table)
        )
    design, first_round = _METHODS[method].design(table, settings, **options), None
    if isinstance(design, tuple):
        design, first_round = design
    prefix = first_round or len(design.ids)
    return Plan(method, settings, design, len(table), table.total_ns, prefix, bool(first_round))


def check_settings(
    method: str = "ratio",
    error: float = 0.05,
    seed: int = 1,
    *,
    confidence: float = 0.95,
    reserve: float = 3.0,
    **options: Any,
) -> Settings:
    """Raise what `sample` would raise for these settings, before there is a profile."""
    _checked_options(method, options)
    return Settings.checked(error, confidence, seed, reserve)


def features_needed(method: str) -> tuple[str, ...]:
    """What `method` needs beyond the profile: ncu's metric names, or BASIC_BLOCKS."""
    return _method(method).features


def _method(name: str) -> _Method:
    if name not in METHODS:
        raise WarpmillError(f"sampling: {unknown('method', str(name), METHODS)}")
    return _METHODS[name]


def _checked_options(method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, as plain numbers."""
    accepted = _method(method).options
    given = {name: value for name, value in options.items() if value is not None}
    for name in sorted(given.keys() - accepted.keys()):
        if owners := [other for other in METHODS if name in _METHODS[other].options]:
            raise WarpmillError(f"sampling: {name} is an option of {owners[0]}, not of {method}")
        known = [*accepted, "error", "seed", "confidence", "reserve"]
        raise WarpmillError(f"sampling: {unknown('option', name, known)}")
    return {name: accepted[name].check(name, value) for name, value in given.items()}


def _checked_features(method: str, features: Mapping[str, Any], rows: int) -> Mapping[str, Any]:
    for name in features_needed(method):
        if name not in features:
            raise WarpmillError(f"sampling: the method {method} needs the feature {name}")
        if not isinstance(features[name], Sized) or len(features[name]) != rows:
            raise WarpmillError(f"sampling: {name} needs an entry for each of {rows} launches")
    return features


def _check_table(table: LaunchTable) -> None:
    if len(table) == 0:
        raise WarpmillError("sampling: there is no kernel launch to sample")
    if table.duration_ns.min() < 0:
        launch = table.ids[table.duration_ns.argmin()]
        raise WarpmillError(f"sampling: the profile gives no duration for launch {launch}")
