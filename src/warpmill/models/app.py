"""The keys of apps/<app>/app.yaml, as they are typed, and an app's stages as they then run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator, model_validator

from warpmill._core.errors import WarpmillError
from warpmill._core.invocations import Invocation
from warpmill.models.base import Integer, Model, Several, is_null
from warpmill.models.config import PrintedName, PrintedPattern, compiled
from warpmill.models.sampling import Sampling

# The output of an app's plain `build`.
EVERYTHING = "."
# Snakemake leaves this in a folder that a rule declares.
SNAKEMAKE_MARK = ".snakemake_timestamp"

BUILD, RUN = "build", "run"
HOST, FUNCTIONAL, TIMING = "host", "functional", "timing"
# Where a range of epochs finds the outputs of the range before it.
PREVIOUS = "previous"

_KINDS = ("command", "traces", "stages")
# The kinds of app that can have a key, where that is not all of them.
_ONLY_WITH = {
    **dict.fromkeys(("build", "block_limit", "metrics", "directory", "nsys_options"), ("command",)),
    **dict.fromkeys(("environment", "variants", "sources", "data"), ("command", "stages")),
    **dict.fromkeys(("region", "sampling"), ("command", "traces")),
    "profile": ("traces",),
}


def _inside(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in text:
        raise WarpmillError(f"{text!r} must name something inside the stage's folder")
    return str(path)


def _not_empty(name: str) -> str:
    """pydantic's own check of a length refuses a file's name that is not UTF-8."""
    if not name:
        raise WarpmillError("it is empty")
    return name


def _as_variant(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value
    return {} if is_null(value) else {"args": value}


def _nsys_option(option: str) -> str:
    """Only in this form can one be told from the program, and replace one of the same name."""
    name = option.partition("=")[0]
    if not name.startswith("--") or len(name.split()) > 1 or name == "--":
        raise WarpmillError(f"write {option!r} as one long option, such as --trace=cuda,nvtx")
    if name in ("--output", "--session", "--session-new"):
        raise WarpmillError(f"warpmill sets {name} itself")
    return option


# One line, to be split as a shell would, or a list of words.
_Words = Annotated[
    tuple[str, ...] | str,
    WrapValidator(lambda words, check: words if isinstance(words, str) else check(words)),
]
_Environment = dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], str]
_Place = Annotated[str, AfterValidator(_not_empty)]
_Inside = Annotated[str, AfterValidator(_inside)]
_Epoch = Annotated[Integer, Field(ge=0, le=1_000_000)]


class RegionKeys(Model):
    kernels: Annotated[str, AfterValidator(lambda text: compiled(text).pattern)] | None = Field(
        None, description="Launches whose name matches this regular expression."
    )
    launches: str | None = Field(
        None, pattern=r"^\s*\d+\s*(-\s*\d*\s*)?$", description="Ids, as in `100-499` or `100-`."
    )
    nvtx: str | None = Field(None, description="Launches inside an NVTX range of this name.")
    profiler_range: bool | None = Field(
        None, description="Launches between `cudaProfilerStart` and `cudaProfilerStop`."
    )


class EpochKeys(Model):
    first: _Epoch = Field(1, description="The first epoch.")
    last: _Epoch | None = Field(None, description="The last epoch.")
    per_run: Integer = Field(1, ge=1, description="Epochs in a range, which is one run.")
    resume: _Words | None = Field(None, description="The command for every range but the first.")


class StageKeys(Model):
    """A variant states only those that it changes, so none is required here."""

    command: _Words | None = Field(None, description="The program and its arguments.")
    inputs: Several[_Inside] | None = Field(
        None, description="Earlier outputs, data and sources; by default all."
    )
    outputs: Several[_Inside] = Field((), description="Files or folders that it must leave.")
    mode: Literal["timing", "functional", "host"] | None = Field(
        None, description="By default `timing`, or `host` for a stage called `build`."
    )
    environment: _Environment = Field({}, description="Variables, over the app's.")
    metrics: dict[PrintedName, PrintedPattern] = Field(
        {}, description="Patterns for figures that the program prints."
    )
    supplied: dict[_Inside, _Place] = Field(
        {}, description="A ready file for each output, in place of running."
    )
    epochs: EpochKeys | None = None


_Stages = dict[Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,99}$")], StageKeys]


class VariantKeys(Model):
    args: _Words = ()
    environment: _Environment = {}
    region: RegionKeys | None = None
    stages: _Stages | None = None


_Variants = dict[
    Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$")],
    Annotated[
        VariantKeys,
        BeforeValidator(_as_variant, json_schema_input_type=VariantKeys | str | list[str]),
    ],
]


class AppFile(Model):
    command: _Words | None = Field(None, description="The program and its arguments.")
    build: _Words | None = Field(None, description="A command that runs once, before the program.")
    directory: _Place | None = Field(
        None, description="A folder where the program runs as it is, with no copy or build."
    )
    environment: _Environment = Field({}, description="Variables for both commands.")
    variants: _Variants = Field({}, description="Further arguments, by name.")
    sources: Several[_Place] | None = Field(
        None, description="Patterns for the files that are copied and hashed; by default all."
    )
    data: Several[_Place] = Field((), description="Files or folders that are linked, not copied.")
    region: RegionKeys = Field(default_factory=RegionKeys)
    block_limit: Integer | None = Field(None, ge=1, description="This app's `tracing.block_limit`.")
    sampling: Sampling = Field(default_factory=Sampling, description="Over the config's.")
    nsys_options: Several[Annotated[str, AfterValidator(_nsys_option)]] = Field(
        (), description="Long options for `nsys profile`, which replace those of the same name."
    )
    memory: str | None = Field(None, description="For an outside simulator, such as `12G`.")
    metrics: dict[PrintedName, PrintedPattern] = Field(
        {}, description="On GPGPU-Sim, patterns for figures that the program prints."
    )
    stages: _Stages | None = Field(None, description="In place of `command`, for GPGPU-Sim.")
    traces: str | None = Field(None, description="In place of `command`: Accel-Sim's traces.")
    profile: str | None = Field(None, description="A profile of those traces' launches.")

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        kinds = [kind for kind in _KINDS if kind in self.model_fields_set]
        if len(kinds) != 1:
            raise WarpmillError("give either 'command' or 'traces' or 'stages'")
        for key, allowed in _ONLY_WITH.items():
            if key in self.model_fields_set and kinds[0] not in allowed:
                needs = " or ".join(map(repr, allowed))
                raise WarpmillError(f"{key}: only an app with {needs} can have this")
        return self


@dataclass(frozen=True)
class Epochs:
    last: int
    # For the ranges after the first. It has no default, which might train from scratch each time.
    resume: Invocation
    first: int
    per_run: int


@dataclass(frozen=True)
class Stage:
    """Such as build, train or test. They run one after another, on GPGPU-Sim."""

    name: str
    command: Invocation
    mode: str = TIMING
    environment: Mapping[str, str] = field(default_factory=dict)
    inputs: tuple[str, ...] | None = None  # None: the sources, the data and all earlier outputs
    outputs: tuple[str, ...] = ()
    epochs: Epochs | None = None
    metrics: Mapping[str, str] = field(default_factory=dict)
    supplied: Mapping[str, str] = field(default_factory=dict)  # paths as typed, by output

    def command_from(self, first: int) -> Invocation:
        """With its placeholders, for the range of epochs that starts at `first`."""
        return self.epochs.resume if self.epochs and first > self.epochs.first else self.command
