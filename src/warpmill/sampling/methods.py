"""The sampling methods by name, and `sample`, which checks its arguments and runs one."""

import math
from collections.abc import Callable, Sized
from typing import Any, NamedTuple

import numpy as np

from warpmill._core.errors import WarpmillError, unknown
from warpmill.models.sampling import Sampling
from warpmill.profiling.table import LaunchTable
from warpmill.sampling import ratio, stem
from warpmill.sampling.baselines import (
    BASIC_BLOCKS,
    INSTRUCTIONS,
    PKA_METRICS,
    Features,
    representatives,
)
from warpmill.sampling.clusters import draw_from
from warpmill.sampling.design import Census, Design
from warpmill.sampling.plan import Plan


def _all(table: LaunchTable, settings: Sampling) -> Design:
    return Census.of(table)


def _random(table: LaunchTable, settings: Sampling) -> Design:
    # Rounded first, because 0.07 * 100 is a little more than 7 in binary.
    count = math.ceil(round(settings.fraction * len(table), 6))
    return draw_from(table, [np.arange(len(table))], [count], settings.seed)


class _Method(NamedTuple):
    # A method that samples in rounds gives the size of the first beside its design.
    design: Callable[..., Design | tuple[Design, int]]
    options: tuple[str, ...] = ()
    features: tuple[str, ...] = ()


_METHODS = {
    "all": _Method(_all),
    "random": _Method(_random, ("fraction",)),
    "threshold": _Method(stem.threshold, ("threshold", "min_n")),
    "stem": _Method(stem.stem),
    "pka": _Method(representatives, ("max_clusters",), PKA_METRICS),
    "sieve": _Method(representatives, features=(INSTRUCTIONS,)),
    "photon": _Method(representatives, ("distance",), (BASIC_BLOCKS,)),
    "ratio": _Method(ratio.ratio, ("budget_ns", "budget_bytes")),
}
METHODS = tuple(_METHODS)
_DEFAULT = Sampling()
# What a plan keeps of its settings, since every method has them.
_SHARED = ("error", "confidence", "seed", "reserve")


def sample(
    table: LaunchTable,
    method: str = _DEFAULT.method,
    error: float = _DEFAULT.error,
    seed: int = _DEFAULT.seed,
    *,
    confidence: float = _DEFAULT.confidence,
    reserve: float = _DEFAULT.reserve,
    features: Features | None = None,
    **options: Any,
) -> Plan:
    """Choose the launches to simulate.

    `error` is the relative half-width wanted of the interval, and `reserve` the number of launches
    traced for later rounds, as a multiple of the first. `features` maps each name in
    `features_needed(method)` to an entry for each row of `table`.
    """
    settings = check_settings(
        method, error=error, confidence=confidence, seed=seed, reserve=reserve, **options
    )
    method = settings.method
    _check_table(table)
    given = [_checked_features(method, features, len(table))] if features_needed(method) else []
    design, first_round = _METHODS[method].design(table, settings, *given), None
    if isinstance(design, tuple):
        design, first_round = design
    prefix = first_round or len(design.ids)
    shared = Sampling(**{name: getattr(settings, name) for name in _SHARED})
    return Plan(method, shared, design, len(table), table.total_ns, prefix, bool(first_round))


def check_settings(method: str | None = None, **settings: Any) -> Sampling:
    """Raise what `sample` would raise for these settings, before there is a profile."""
    plain = {name: x.item() if isinstance(x, np.generic) else x for name, x in settings.items()}
    checked = Sampling.read({"method": method, **plain}, "sampling")
    for name in checked.stated().keys() - options_of(checked.method):
        if owner := next((other for other in METHODS if name in options_of(other)), None):
            raise WarpmillError(
                f"sampling: {name} is an option of {owner}, not of {checked.method}"
            )
    return checked


def options_of(method: str) -> tuple[str, ...]:
    return _method(method).options


def features_needed(method: str) -> tuple[str, ...]:
    """What `method` needs beyond the profile: ncu's metric names, or BASIC_BLOCKS."""
    return _method(method).features


def _method(name: str) -> _Method:
    if name not in METHODS:
        raise WarpmillError(f"sampling: {unknown('method', str(name), METHODS)}")
    return _METHODS[name]


def _checked_features(method: str, features: Features | None, rows: int) -> Features:
    features = {} if features is None else features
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
