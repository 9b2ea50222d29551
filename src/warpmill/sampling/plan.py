"""A plan: which launches to simulate, and how their results add up to the whole run."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json
from warpmill._core.hashes import hash_value
from warpmill.models.sampling import Sampling
from warpmill.profiling.table import LaunchTable
from warpmill.sampling.clusters import Cluster, Clusters, Representatives
from warpmill.sampling.design import Census, Design, Integers, Reals, unpack
from warpmill.sampling.domain import Domain
from warpmill.sampling.strata import Strata
from warpmill.sampling.student import t_quantile
from warpmill.sampling.unseen import Allowance, Spread, Unseen

# The first round included. Many small ones stop soon after the error is met.
ROUNDS = 12
# While more than this share of the time may be unseen, a sample must have so many draws. Fewer too
# often miss a change to 5% of the time, which would use up all of the default error.
_MUCH_UNSEEN, _DRAWS_FOR_UNSEEN = 0.03, 36

_FORMAT = "warpmill-plan"
_VERSION = 1
_DESIGNS = {design.kind: design for design in (Census, Clusters, Domain, Representatives, Strata)}

Values = Mapping[int, float]
Outcome = Literal["met", "unfinished", "reserve_ran_out", "fixed"]


class Estimate(NamedTuple):
    """A figure for the whole run, with its sampling interval if the sample can give one."""

    value: float
    low: float | None
    high: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """One fixed order of draws, of which the first `prefix` are to be simulated."""

    method: str
    settings: Sampling
    design: Design
    total_launches: int
    total_ns: int
    prefix: int
    in_rounds: bool = False
    round: int = 1
    failed: tuple[int, ...] = ()

    @property
    def error(self) -> float:
        return self.settings.error

    @property
    def confidence(self) -> float:
        return self.settings.confidence

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def launches(self) -> list[int]:
        """The ids to simulate, ascending."""
        return sorted(self._ids()[self._usable()].tolist())

    @property
    def traced(self) -> list[int]:
        """The ids to trace, ascending: the first round and the reserve for all later ones."""
        return sorted(self.design.ids.tolist())

    @property
    def weights(self) -> dict[int, float]:
        """What each launch's value is multiplied by in an estimate."""
        usable = self._usable()
        weights = self.design.weights(self.prefix)[usable] / self._usable_share()
        return dict(sorted(zip(self._ids()[usable].tolist(), weights.tolist(), strict=True)))

    @property
    def speedup(self) -> float:
        """Profiled time of all launches over that of the simulated ones."""
        return self._speedup(self.prefix)

    @property
    def traced_speedup(self) -> float:
        """Profiled time of all launches over that of the traced ones."""
        return self._speedup(len(self.design.ids))

    @property
    def clusters(self) -> list[Cluster]:
        if not isinstance(self.design, Clusters):
            raise WarpmillError(f"sampling: the method {self.method} does not form clusters")
        return self.design.listed()

    @property
    def missing_time_share(self) -> float:
        """The share of profiled time that the failed launches stood for."""
        return self.time_share(self.failed)

    def time_share(self, ids: Iterable[int]) -> float:
        """The share of profiled time that these sampled launches stand for."""
        covered = self.design.covered_ns(self.prefix)
        return float(covered[np.isin(self._ids(), list(ids))].sum() / covered.sum())

    def estimate(self, values: Values, known: float = 0.0) -> Estimate:
        """Estimate the sum of `values` over all launches, plus a part that is `known` exactly."""
        column = self._column(values)
        value = self._total(column) + _known(known)
        margin = self._margin(column, Allowance(Spread.of(self.design, column), is_total=True))
        if margin is None or not self._supports(margin, column, known):
            return Estimate(value, None, None)
        # A counter's total is no less than what has been counted already.
        least = math.fsum(column[self._usable()]) + known if column.min() >= 0 else -math.inf
        return Estimate(value, min(value, max(value - margin, least)), value + margin)

    def estimate_ratio(
        self,
        numerators: Values,
        denominators: Values,
        known_numerator: float = 0.0,
        known_denominator: float = 0.0,
        at_most: float = math.inf,
    ) -> Estimate | None:
        """Estimate a rate as the ratio of two totals; None if the denominator's is zero."""
        above, below = self._column(numerators), self._column(denominators)
        denominator = self._total(below) + _known(known_denominator)
        if denominator == 0:
            return None
        value = (self._total(above) + _known(known_numerator)) / denominator
        # To first order, the ratio's error is that of this total over the denominator.
        residuals = above - value * below
        spread = Spread.of(self.design, above, residuals)
        allowance = Allowance(spread, Spread.of(self.design, below).tail, math.isfinite(at_most))
        margin = self._margin(residuals, allowance)
        if margin is None or not self._supports(margin, above, known_numerator):
            return Estimate(value, None, None)
        margin /= abs(denominator)
        least = 0.0 if min(above.min(), below.min(), value) >= 0 else -math.inf
        return Estimate(value, max(value - margin, least), max(value, min(value + margin, at_most)))

    def outcome(self, values: Values, known: float = 0.0) -> Outcome:
        """Whether the interval meets the error and, if it does not, whether more can be drawn."""
        if self.refine(values, known) is not self:
            return "unfinished"
        if self._meets_error(values, known):
            return "met"
        return "reserve_ran_out" if self.in_rounds else "fixed"

    def refine(self, values: Values, known: float = 0.0, rounds: int = ROUNDS) -> "Plan":
        """The next round; or this plan, once the error is met or the reserve is used up.

        The sample grows by a steady factor, such that the last of `rounds` ends the reserve.
        """
        available, prefix = len(self.design.ids), self.prefix
        if not self._meets_error(values, known):
            growth = (available / prefix) ** (1 / max(rounds - self.round, 1))
            prefix = math.ceil(prefix * growth)
        if self._unseen.anywhere > _MUCH_UNSEEN:
            prefix = max(prefix, _DRAWS_FOR_UNSEEN)
        prefix = min(prefix, available)
        return self if prefix == self.prefix else replace(self, prefix=prefix, round=self.round + 1)

    def by_cost(self, costs: Values) -> "Plan":
        """This plan, with its reserve in the order that meets the error for the least cost.

        `costs` says what each traced launch takes to simulate, in any unit.
        """
        if not (self.in_rounds and isinstance(self.design, Strata)):
            return self
        column = np.array([_value_of(launch, costs) for launch in self.design.ids.tolist()], float)
        if column.min() <= 0:
            raise WarpmillError(f"sampling: launch {self.design.ids[column.argmin()]} has no cost")
        return replace(self, design=self.design.by_cost(column, self.prefix))

    def extended(self, prefix: int) -> "Plan":
        """This plan with its first `prefix` draws, so that several GPUs can share one sample."""
        if not self.prefix <= prefix <= len(self.design.ids):
            raise WarpmillError(
                f"sampling: a plan with {self.prefix} launches chosen and "
                f"{len(self.design.ids)} traced cannot be extended to {prefix}"
            )
        return replace(self, prefix=int(prefix))

    def within(self, region: LaunchTable) -> "Plan":
        """A plan of one round for some of this plan's launches, from every draw among them."""
        if not (count := int(np.isin(self.design.ids, region.ids).sum())):
            raise WarpmillError("sampling: no draw of the plan falls within the region")
        design = Census.of(region) if count == len(region) else Domain.of(self.design, region)
        return Plan(self.method, self.settings, design, len(region), region.total_ns, count)

    def without(self, failed: Iterable[int]) -> "Plan":
        """This plan, less launches that gave no result.

        The time that they stood for is priced at the mean rate of the others, and intervals
        widen by as much as if all of it were one kernel of unknown rate.
        """
        ids = sorted({*self.failed, *map(int, failed)})
        if strangers := np.setdiff1d(ids, self.design.ids).tolist():
            raise WarpmillError(f"sampling: launch {strangers[0]} is not in the plan")
        return replace(self, failed=tuple(ids))

    def to_json(self) -> dict[str, Any]:
        document = {
            "format": _FORMAT,
            "version": _VERSION,
            **{field.name: getattr(self, field.name) for field in fields(self)},
            "settings": self.settings.stated(),
            "failed": list(self.failed),
            **self.design.to_json(),
        }
        return {**document, "checksum": hash_value(document)}

    @classmethod
    def read(cls, path: Path) -> "Plan":
        return cls.from_json(read_json(path), path)

    @classmethod
    def from_json(cls, document: Any, source: object = "plan") -> "Plan":
        """Invert `to_json`. `source` names the document in errors."""
        if not isinstance(document, dict) or document.get("format") != _FORMAT:
            raise WarpmillError(f"{source}: not a warpmill sampling plan")
        if document.get("version") != _VERSION:
            raise WarpmillError(
                f"{source}: plan format {document.get('version')!r}, but this warpmill reads "
                f"format {_VERSION}; make the plan again"
            )
        content = {key: value for key, value in document.items() if key != "checksum"}
        if document.get("checksum") != hash_value(content):
            raise WarpmillError(f"{source}: the plan was edited or damaged; make it again")
        content["design"] = _design(content)
        content["settings"] = Sampling.read(content["settings"], str(source))
        content["failed"] = tuple(content["failed"])
        return cls(**{field.name: content[field.name] for field in fields(cls)})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and (self is other or self.to_json() == other.to_json())

    def __repr__(self) -> str:
        return f"<Plan {self.method}: {self.prefix} of {self.total_launches} launches>"

    def _ids(self) -> Integers:
        return self.design.ids[: self.prefix]

    def _usable(self) -> NDArray[np.bool_]:
        return ~np.isin(self._ids(), self.failed)

    def _usable_share(self) -> float:
        return 1 - self.missing_time_share if self.failed else 1.0

    def _speedup(self, draws: int) -> float:
        sampled_ns = int(self.design.duration_ns[:draws].sum())
        return self.total_ns / sampled_ns if sampled_ns else self.total_launches / draws

    def _column(self, values: Values) -> Reals:
        """The values in the order drawn, with failed launches priced at the others' mean rate."""
        usable = self._usable()
        if not usable.any():
            raise WarpmillError("sampling: every sampled launch failed; nothing can be estimated")
        column = np.zeros(self.prefix)
        column[usable] = [_value_of(launch, values) for launch in self._ids()[usable].tolist()]
        if self.failed:
            weights, covered = self.design.weights(self.prefix), self.design.covered_ns(self.prefix)
            rate = weights @ column / covered[usable].sum()
            column[~usable] = (rate * covered / weights)[~usable]
        return column

    def _total(self, column: Reals) -> float:
        return math.fsum(self.design.weights(self.prefix) * column)

    @cached_property
    def _unseen(self) -> Unseen:
        return Unseen.of(self.design, self.prefix, self.confidence)

    def _supports(self, margin: float, column: Reals, known: float) -> bool:
        """Not if the total might be nothing, or most draws have none: it may then be anything."""
        if self.prefix == self.total_launches or (known and not column.any()):
            return True
        is_sparse = np.count_nonzero(column) < len(column) / 2
        return not is_sparse and margin < self._total(np.abs(column)) + abs(known)

    def _margin(self, column: Reals, allowance: Allowance) -> float | None:
        """Half the width of the interval on the total of `column`."""
        margin = self._drawn_margin(column)
        return None if margin is None else allowance.widened(margin, self._unseen)

    def _drawn_margin(self, column: Reals) -> float | None:
        """As far as the draws themselves show it."""
        variance = self.design.variance(column)
        if variance is None:
            return None
        margin = self._quantile(variance.degrees_of_freedom) * math.sqrt(variance.value)
        usable = self._usable()
        if usable.all():
            return margin
        if usable.sum() < 2:
            return None
        covered = self.design.covered_ns(self.prefix)
        rates = self.design.weights(self.prefix) * column / covered
        unknown = covered[~usable].sum() * rates[usable].std(ddof=1)
        gap = self._quantile(usable.sum() - 1) * unknown
        return math.hypot(margin / self._usable_share(), gap)

    def _quantile(self, degrees_of_freedom: float) -> float:
        if math.isinf(degrees_of_freedom):
            return self.settings.z
        return t_quantile(degrees_of_freedom, self.confidence)

    def _meets_error(self, values: Values, known: float) -> bool:
        value, _, high = self.estimate(values, known)
        return high is not None and high - value <= self.error * abs(value)


def _design(document: Mapping[str, Any]) -> Design:
    columns: dict[str, Any] = {name: unpack(text) for name, text in document["columns"].items()}
    whole: Any = {"whole": _design(document["whole"])} if "whole" in document else {}
    return _DESIGNS[document["design"]](**columns, **whole)


def _value_of(launch: int, values: Values) -> float:
    try:
        if math.isfinite(values[launch]):
            return values[launch]
    except LookupError:
        raise WarpmillError(f"sampling: no value for launch {launch}") from None
    except TypeError:
        pass
    raise WarpmillError(f"sampling: launch {launch} has {values[launch]!r}, not a finite number")


def _known(part: Any) -> float:
    if not (isinstance(part, Real) and math.isfinite(part)):
        raise WarpmillError(f"sampling: known must be a finite number, not {part!r}")
    return float(part)
