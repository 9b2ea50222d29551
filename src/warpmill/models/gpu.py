"""A simulated GPU, once its name has been resolved."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Gpu:
    name: str  # as it was asked for
    simulator: str
    # For the built-in model, every parameter of the schema; otherwise what `options` say of them.
    parameters: Mapping[str, Any]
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

    @property
    def is_executed(self) -> bool:
        """Whether its simulator runs the program itself, and not traces."""
        return self.simulator == "gpgpusim"

    @property
    def setting(self) -> list[Any]:
        """All that can change the result of a trace."""
        hashes = {name: file["sha256"] for name, file in self.files.items()}
        return [dict(self.parameters), self.cache_start, dict(self.options), hashes]

    @property
    def roundings(self) -> list[str]:
        """The parameters that the built-in model cannot share out evenly, in words."""
        if self.simulator != "builtin":
            return []
        partitions, ways = self.parameters["l2_partitions"], self.parameters["l2_ways"]
        # Each partition has whole slices, and whole sets of 128-byte lines.
        steps = {"l2_slices": partitions, "l2_kb": partitions * ways / 8}
        used = {key: max(self.parameters[key] // step, 1) * step for key, step in steps.items()}
        return [
            f"{key} of {self.name} was rounded from {self.parameters[key]} to {value:.10g}, "
            f"to divide evenly with l2_partitions: {partitions} and l2_ways: {ways}"
            for key, value in used.items()
            if value != self.parameters[key]
        ]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "Gpu":
        return cls(**value)
