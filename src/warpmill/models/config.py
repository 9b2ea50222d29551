"""The keys of config/config.yaml."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from warpmill._core.errors import WarpmillError, unknown
from warpmill.models.base import Integer, Model, Number, Several, Text, is_null
from warpmill.models.metrics import RESERVED_NAMES
from warpmill.models.sampling import Sampling
from warpmill.models.simulators import SIMULATORS


def compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise WarpmillError(f"not a regular expression: {error}") from error


def _with_one_group(pattern: str) -> str:
    if compiled(pattern).groups != 1:
        raise WarpmillError("it needs one (group), around the number")
    return pattern


def _free_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise WarpmillError("a name is a letter, then letters, digits and _")
    if name in RESERVED_NAMES:
        raise WarpmillError("warpmill's own tables use that name; choose another")
    return name


def _grouped(group: str) -> BeforeValidator:
    """Lists by name, where one list alone may go without a name."""

    def named(lists: Any) -> Any:
        return {group: lists} if isinstance(lists, str | list) else lists

    return BeforeValidator(named, json_schema_input_type=list[str] | dict[str, list[str]])


# A figure that is read from a log.
PrintedName = Annotated[str, AfterValidator(_free_name)]
PrintedPattern = Annotated[str, AfterValidator(_with_one_group)]

_Device = Annotated[str, Field(pattern=r"^[\w/-]+$", coerce_numbers_to_str=True)]
_Seconds = Annotated[Number, Field(gt=0)]
_Bound = Annotated[Number, Field(ge=0.0001, lt=1)]
_Names = Annotated[Several[str], Field(min_length=1)]
_Values = Annotated[Several[Annotated[str, Field(coerce_numbers_to_str=True)]], Field(min_length=1)]
_Factors = Annotated[Several[Annotated[Number, Field(gt=0)]], Field(min_length=1)]


class Tools(Model):
    nvbit: str | None = Field(
        None, description="An unpacked NVBit release; without one, recordings serve."
    )
    nsys: str | None = Field(None, description="Nsight Systems, if it is not found.")
    ncu: str | None = Field(None, description="Nsight Compute, if it is not found.")
    nvprof: str | None = Field(None, description="nvprof, if it is not found.")
    cuda: str | None = Field(None, description="The CUDA toolkit, if it is not found.")
    accelsim: str | None = Field(None, description="A built checkout of Accel-Sim.")
    accelsim_tracer: str | None = Field(None, description="Its tracer, if built elsewhere.")
    macsim: str | None = Field(None, description="A built checkout of MacSim.")
    macsim_tracer: str | None = Field(None, description="Its tracer, if built elsewhere.")
    gpgpusim: str | None = Field(None, description="A built checkout of GPGPU-Sim.")
    gpgpusim_cuda: str | None = Field(None, description="The toolkit that it was built with.")

    @model_validator(mode="before")
    @classmethod
    def _null_is_a_value(cls, keys: Any) -> Any:
        """On the command line, this is how a tool that the file names is taken away."""
        if isinstance(keys, dict):
            return {tool: "" if is_null(place) else place for tool, place in keys.items()}
        return keys

    @field_validator("*")
    @classmethod
    def _none(cls, place: str) -> str | None:
        return None if place.casefold() in ("", "null", "none", "~") else place


class TimeLimits(Model):
    build: _Seconds = Field(3600.0, description="Seconds for a build.")
    profile: _Seconds = Field(3600.0, description="Seconds for a profile, and for its export.")
    trace: _Seconds = Field(14400.0, description="Seconds for tracing, or collecting counters.")
    simulate: _Seconds = Field(86400.0, description="Seconds for a launch in an outside simulator.")


class Tracing(Model):
    block_limit: Integer = Field(20000, ge=1, description="The most blocks traced of a launch.")
    check_disk: bool = Field(True, description="Refuse to start if the records would not fit.")


class Simulation(Model):
    shards: Integer = Field(
        4,
        ge=1,
        le=1024,
        description="Cores for a result of the built-in model; otherwise, jobs for each round.",
    )
    memory_mb: Integer = Field(4096, ge=1, description="For one process of an outside simulator.")


class Cluster(Model):
    account: Text | None = Field(None, description="The Slurm account.")
    cpu_partition: Text | None = Field(None, description="For jobs that need no GPU.")
    gpu_partition: Text | None = Field(None, description="For jobs that run the program.")
    gpu_model: Text | None = Field(None, description="As in `sbatch --gpus=h100:1`.")
    gpu_job_memory_mb: Integer = Field(32000, ge=1, description="Host memory of a job on a GPU.")
    max_minutes: Integer = Field(2880, ge=60, description="No job asks for more time.")


class Suites(Model):
    definitions: Several[Text] = Field((), description="`define-*.yml` files, or their folders.")
    traces: Several[Text] = Field((), description="`hw_run` trees, which serve in place of a GPU.")


class PrintedStatistic(Model):
    """A figure that the user's own build of a simulator prints."""

    pattern: PrintedPattern = Field(description="A regular expression with one group.")
    kind: Literal["running_total", "count", "value"] = Field(
        "running_total", description="What the printed number is."
    )


class Sweep(Model):
    baseline: str = Field(description="The GPU that the others are compared with.")
    workloads: _Names | None = Field(None, description="By default the config's.")
    gpus: _Names | None = Field(None, description="GPUs to start from, in place of the baseline.")
    overlays: Annotated[dict[str, Several[str]], _grouped("overlay")] = Field(
        {}, description="A list of overlays, or a list for each named axis."
    )
    parameters: dict[str, _Values] = Field({}, description="Values for each parameter.")
    scale: dict[str, _Factors] = Field({}, description="Factors for each parameter.")


class Measurement(Model):
    """The keys of `hardware` that can change what is measured."""

    profiler: Literal["ncu", "nsys", "nvprof"] = Field("ncu", description="The tool that measures.")
    metrics: Several[str] = Field(
        ("correlation",),
        max_length=2000,
        description="The sets `cycles`, `correlation` and `full`, and metrics by name.",
    )
    events: Several[str] = Field((), max_length=2000, description="nvprof's events.")
    repeats: Integer = Field(1, ge=1, le=1000, description="Measurements of each launch.")
    launches: Literal["sampled", "all"] = Field("sampled", description="Which are measured.")
    limit: Integer | None = Field(None, ge=1, description="Only the first so many of them.")
    caches: Literal["cold", "warm"] = Field("cold", description="Whether ncu flushes them.")
    device: _Device | None = Field(None, description="By default any of `devices`.")

    @property
    def cache_state(self) -> str:
        """Only ncu flushes caches."""
        return self.caches if self.profiler == "ncu" else "warm"

    @field_validator("profiler", "launches", "caches", mode="before")
    @classmethod
    def _in_any_case(cls, choice: Any) -> Any:
        return choice.casefold() if isinstance(choice, str) else choice

    @field_validator("metrics", "events")
    @classmethod
    def _split(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        """As ncu's own --metrics takes them, too."""
        names = tuple(name for entry in entries for name in re.findall(r"[^,\s]+", entry))
        for name in names:
            if not re.fullmatch(r"[A-Za-z]\w*(\.\w+)*", name, re.ASCII):
                raise WarpmillError(f"{name!r} is not a name such as dram__bytes.sum")
        return names


class Hardware(Measurement):
    spare_launches: Integer = Field(
        0, ge=0, description="Other launches that a run of ncu may profile, to need fewer runs."
    )
    time_limit: _Seconds = Field(3600.0, description="Seconds for each repeat.")
    live: bool = Field(False, description="Measure here, though a recording gives the launches.")


class FigureOverlays(Model):
    caches_doubled: str = "L1_DOUBLE-L2_DOUBLE"
    # L1 shares its storage with shared memory, and in half of it large GEMMs no longer fit.
    caches_halved: str = "L2_HALF"
    sms_doubled: str = "SMS_DOUBLE"
    sms_halved: str = "sms_x0p5"


class Trials(Model):
    """How the sampling methods are tried. The defaults are the paper's."""

    repeats: Integer = Field(10, ge=1, le=1000, description="Seeds for each method.")
    error: _Bound = Field(0.05, description="The error bound of every method that takes one.")
    error_bounds: Several[_Bound] = Field(
        (0.03, 0.05, 0.1, 0.25), min_length=1, max_length=5, description="Those of Figure 11."
    )
    # The paper draws a tenth of Rodinia's launches, which are as few as the examples'.
    random_fraction: Number = Field(0.1, ge=1e-9, le=1, description="The share `random` draws.")


ONLY_GROUP = "Workloads"


class Figures(Trials):
    workloads: (
        Annotated[dict[str, Several[str]], Field(max_length=8), _grouped(ONLY_GROUP)] | None
    ) = Field(None, description="A list, or a list for each named group; by default the config's.")
    simulated: Several[str] | None = Field(
        None, description="Those that are simulated in full; by default all."
    )
    clustered: str | None = Field(None, description="That of Figure 10; by default the last.")
    # An H100's SMs, which any kernel fits, in the size of the paper's RTX 2080. On a whole H100,
    # programs small enough to simulate in full would run alike in all five configurations.
    gpu: str = Field("SM90_H100-sms_46-l2_kb_4096", description="The baseline of Figure 12.")
    overlays: FigureOverlays = Field(
        default_factory=FigureOverlays,
        description="For `caches_doubled`, `caches_halved`, `sms_doubled` and `sms_halved`.",
    )


class Site(Model):
    """The settings that cannot change a result. Every job gets them, and no request has them."""

    tools: Tools
    time_limits: TimeLimits
    devices: tuple[str, ...]
    check_disk: bool
    hardware_time_limit: float
    spare_launches: int


class Config(Model):
    workloads: Several[str] = Field((), description="What `snakemake` simulates with no target.")
    gpus: Several[str] = Field((), description="The GPUs that it simulates them on.")
    tracer: Literal["builtin", "accelsim", "macsim"] = Field(
        "builtin", description="Whose tracer runs."
    )
    simulator: str = Field("builtin", description="For GPUs that name none.")
    cache_start: Literal["history", "cold", "warm", "sequence"] | None = Field(
        None, description="For GPUs that name none; by default the simulator's own."
    )
    allow_partial: bool = Field(False, description="Estimate even if some launches have no result.")
    devices: Several[Annotated[Text, Field(coerce_numbers_to_str=True)]] = Field(
        (), description="This machine's GPUs that programs may run on."
    )
    sampling: Sampling = Field(default_factory=Sampling)
    tracing: Tracing = Field(default_factory=Tracing)
    simulation: Simulation = Field(default_factory=Simulation)
    statistics: dict[PrintedName, PrintedStatistic] = {}
    sweeps: dict[str, Sweep] = {}
    hardware: Hardware = Field(default_factory=Hardware)
    figures: Figures = Field(default_factory=Figures)
    suites: Suites = Field(default_factory=Suites)
    cluster: Cluster = Field(default_factory=Cluster)
    time_limits: TimeLimits = Field(default_factory=TimeLimits)
    tools: Tools = Field(default_factory=Tools)

    @property
    def has_tracer(self) -> bool:
        return bool(self.tools.nvbit) or self.tracer != "builtin"

    @property
    def site(self) -> Site:
        return Site(
            tools=self.tools,
            time_limits=self.time_limits,
            devices=self.devices,
            check_disk=self.tracing.check_disk,
            hardware_time_limit=self.hardware.time_limit,
            spare_launches=self.hardware.spare_launches,
        )

    @field_validator("simulator")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in SIMULATORS:
            raise WarpmillError(unknown("simulator", name, SIMULATORS))
        return name

    @field_validator("devices")
    @classmethod
    def _distinct(cls, devices: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(devices)) < len(devices):
            raise WarpmillError("a device is listed twice")
        return devices
