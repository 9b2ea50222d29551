"""The settings of sampling, as the config, an app and `warpmill.sample` take them."""

from statistics import NormalDist
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, model_serializer

from warpmill.models.base import Integer, Model, Number

# Beyond this the square of z / error is no longer a usable float.
_TINY = 1e-12
_Fraction = Annotated[Number, Field(ge=_TINY, lt=1)]


class Sampling(Model):
    noun: ClassVar[str] = "option"

    method: Annotated[str, AfterValidator(str.casefold)] = Field(
        "ratio", description="How launches are chosen."
    )
    error: _Fraction = Field(0.05, description="The interval's wanted half-width; 0.05 means 5%.")
    confidence: Number = Field(
        0.95, ge=_TINY, le=1 - _TINY, description="The level of every interval, as a fraction."
    )
    seed: Integer = Field(1, ge=0, description="The same seed gives the same plan.")
    reserve: Number = Field(
        3.0, ge=0, description="Launches traced for later rounds, as a multiple of the first."
    )
    budget_ns: Number | None = Field(
        None, ge=_TINY, description="For `ratio`: the most profiled time to simulate."
    )
    budget_bytes: Number | None = Field(
        None, ge=_TINY, description="For `ratio`: the most bytes of traces."
    )
    fraction: Number = Field(0.001, ge=_TINY, le=1, description="For `random`: the share drawn.")
    threshold: Integer = Field(50, ge=1, description="For `threshold`: a cluster's most draws.")
    min_n: Integer = Field(30, ge=1, description="For `threshold`: a cluster's fewest draws.")
    max_clusters: Integer = Field(20, ge=1, description="For `pka`: the most clusters.")
    distance: _Fraction = Field(0.05, description="For `photon`: how far alike vectors may differ.")

    @property
    def z(self) -> float:
        """The half-width of a normal interval, in standard deviations."""
        return NormalDist().inv_cdf((1 + self.confidence) / 2)

    @property
    def precision(self) -> float:
        """(z / error)^2: the draws that meet the error when the deviation equals the mean."""
        return (self.z / self.error) ** 2

    @model_serializer
    def stated(self) -> dict[str, Any]:
        """Without the defaults, most of which belong to other methods."""
        return {key: value for key, value in self if key in self.model_fields_set}
