"""A simulated GPU, once its name has been resolved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import not_
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, model_serializer

from warpmill.models.base import Model
from warpmill.models.modules import Module
from warpmill.models.parameters import Parameters
from warpmill.models.simulators import SIMULATORS, SimulatorKind


class OutsideParameters(Model):
    """What an outside simulator's options say of the parameters, which need not be within limits.

    These are the ones that warpmill reads. One that the options do not give is 0.
    """

    model_config = ConfigDict(extra="allow")

    compute_capability: int = 0
    sms: int = 0
    clock_mhz: float = 0
    max_warps_per_sm: int = 0
    max_blocks_per_sm: int = 0
    l2_kb: int = 0
    dram_gb_per_s: float = 0
    # Whether an SM of MacSim holds no more blocks than one did where they were traced.
    traced_occupancy: bool = False

    @model_serializer
    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in self if name in self.model_fields_set}


@dataclass(frozen=True)
class Gpu:
    name: str  # as it was asked for
    simulator: str
    parameters: Annotated[Parameters | OutsideParameters, Field(union_mode="left_to_right")]
    cache_start: str = "cold"
    options: Mapping[str, str] = field(default_factory=dict)  # an outside simulator's own
    # What that simulator opens in its working folder, by name: {"path", "sha256"} each.
    files: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Options of a gpgpusim.config that the built-in model has no use for, or the parameters of a
    # preset that are left to MacSim's params.in.
    ignored: list[str] = field(default_factory=list)
    # For GPGPU-Sim: variables, the files that some of them name, and replacement PTX.
    environment: Mapping[str, str] = field(default_factory=dict)
    environment_files: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    ptx: list[Mapping[str, str]] = field(default_factory=list)
    # The built-in model's largest error on whole programs, if the preset has been validated.
    model_error: float | None = None
    untested: bool = False  # its preset was validated against nothing
    energy_fitted_on: str = ""  # the card; without one, the built-in model gives no energy
    # By their places, such as `l2_replacement`.
    modules: Annotated[Mapping[str, Module], Field(exclude_if=not_)] = field(default_factory=dict)

    @property
    def kind(self) -> SimulatorKind:
        return SIMULATORS[self.simulator]

    @property
    def is_executed(self) -> bool:
        """Whether its simulator runs the program itself, and not traces."""
        return self.kind.runs_programs

    @property
    def setting(self) -> list[Any]:
        """All that can change the result of a trace."""
        hashes = {name: file["sha256"] for name, file in self.files.items()}
        modules = {place: [each.text, each.parameters] for place, each in self.modules.items()}
        return [
            self.parameters.model_dump(mode="json", exclude={"link_gb_per_s", "link_latency_ns"}),
            self.cache_start,
            dict(self.options),
            hashes | modules,
        ]

    @property
    def module_parameters(self) -> dict[str, float]:
        """By the names that overlays and sweeps give them, such as `srrip_bits`."""
        return {
            f"{module.name}_{name}": value
            for module in self.modules.values()
            for name, value in module.parameters.items()
        }

    @property
    def module_counters(self) -> list[str]:
        return [name for module in self.modules.values() for name in module.counters]

    @property
    def module_charges(self) -> dict[str, float]:
        return {name: pj for each in self.modules.values() for name, pj in each.charges.items()}

    @property
    def roundings(self) -> list[str]:
        """The parameters that the built-in model cannot share out evenly, in words."""
        own = self.parameters
        if not isinstance(own, Parameters):
            return []
        return [
            f"{name} of {self.name} was rounded from {getattr(own, name)} to {value:.10g}, "
            f"to divide evenly with l2_partitions: {own.l2_partitions} and l2_ways: {own.l2_ways}"
            for name, value in own.rounded.items()
        ]

    @property
    def untested_note(self) -> str:
        return f"{self.name} was never compared with a real card, so its model_error is unknown"

    @property
    def without_energy(self) -> str | None:
        """Why the built-in model gives none."""
        if self.energy_fitted_on or self.simulator != "builtin":
            return None
        return (
            f"there is no energy, since the preset of {self.name} has no coefficients fitted to "
            "its card; `warpmill calibrate` makes one that has"
        )

    def to_json(self) -> dict[str, Any]:
        return dict(TypeAdapter(Gpu).dump_python(self, mode="json"))
