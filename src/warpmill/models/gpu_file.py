"""A GPU's preset or overlay, as its YAML file has it."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    create_model,
    model_validator,
)

from warpmill._core.errors import WarpmillError, unknown
from warpmill.models.base import Model, Number, Several, Text, with_docstrings
from warpmill.models.modules import PLACES
from warpmill.models.parameters import NUMBERS, Parameters

NO_MODULE = "none"

_Variable = Annotated[str, StringConstraints(pattern=r"^[^=\x00]+$")]
_Value = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
_Factor = Annotated[Number, Field(gt=0, le=1_000_000)]


class _Changes(Model):
    noun: ClassVar[str] = "parameter"


_OPTIONAL: dict[str, Any] = {
    name: (
        field.rebuild_annotation(),
        Field(
            None if field.is_required() or field.default_factory else field.default,
            description=field.description,
            json_schema_extra=field.json_schema_extra,
        ),
    )
    for name, field in Parameters.model_fields.items()
}
# The parameters, each of which may be left out.
ParameterChanges = create_model("ParameterChanges", __base__=_Changes, **_OPTIONAL)


class ModuleChoice(Model):
    """A module's name, and values for its parameters."""

    model_config = ConfigDict(extra="allow")

    name: Text


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


@with_docstrings
class GpuFile(Model):
    """A GPU preset or overlay, config/gpus/<NAME>.yaml."""

    kind: Literal["preset", "overlay"]
    """A preset is a whole GPU, and an overlay changes the GPU to its left."""
    base: Text | None = None
    """The GPU that a preset starts from, such as `SM90_H100-GTO`."""
    gpgpusim_config: Text | None = None
    """For a preset, a whole GPU in Accel-Sim's options, by its path from this file."""
    trace_config: Text | None = None
    """The `trace.config` that goes with it; by default the one beside it."""
    parameters: ParameterChanges = Field(default_factory=ParameterChanges)
    """Values for hardware parameters."""
    scale: dict[str, _Factor] = Field(default_factory=dict)
    """Factors for numeric parameters, applied after `parameters`."""
    modules: dict[str, Annotated[ModuleChoice, BeforeValidator(_named)]] = Field(
        default_factory=dict
    )
    """The built-in model's [modules](modules.md), by their places."""
    options: Several[str] = ()
    """Accel-Sim's own options or MacSim's knobs, applied after `parameters` and `scale`."""
    environment: dict[_Variable, _Value] = Field(default_factory=dict)
    """Variables for a program that runs on GPGPU-Sim."""
    ptx: Several[str] = ()
    """Files that GPGPU-Sim runs in place of all the program's own PTX."""
    simulator: str | None = None
    """The simulator, in place of the config's."""
    cache_start: Literal["history", "cold", "warm", "sequence"] | None = None
    """What the caches hold when a launch starts, in place of the config's choice."""
    description: str = ""
    """Free text."""
    validated_against: str = ""
    """What a preset's results were compared with; `nothing` adds a caveat to each."""
    model_error: Annotated[Number, Field(ge=0, le=100)] | None = None
    """The built-in model's largest error in a whole program's time on a preset, as a fraction."""
    energy_fitted_on: str = ""
    """The card whose [energy](energy.md) the parameters give. A `base` does not pass it on."""

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if self.kind == "overlay" and (self.base or self.gpgpusim_config):
            key = "base" if self.base else "gpgpusim_config"
            raise WarpmillError(f"{key}: only a preset can have one")
        if self.trace_config and not self.gpgpusim_config:
            raise WarpmillError("trace_config: it needs a gpgpusim_config")
        for name in self.scale:
            if name not in NUMBERS:
                raise WarpmillError(f"scale: {unknown('numeric parameter', name, NUMBERS)}")
        for place in self.modules:
            if place not in PLACES:
                raise WarpmillError(f"modules: {unknown('place', place, PLACES)}")
        return self

    def changes(self, before: Mapping[str, Any], source: str) -> dict[str, Any]:
        """The parameters that it sets or scales, by name, on a GPU that has those of `before`."""
        changes = self.model_dump(mode="json", exclude_unset=True).get("parameters", {})
        for name, factor in self.scale.items():
            if name not in changes and name not in before:
                raise WarpmillError(f"{source}: scale: this GPU has no {name} to scale")
            scaled = {**before, **changes}[name] * factor
            changes[name] = round(scaled) if NUMBERS[name] is int else scaled
        ParameterChanges.read(changes, f"{source}, after scaling", within=["parameters"])
        return dict(changes)
