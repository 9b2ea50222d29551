"""A study's config, once it has been read and checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Tools:
    nvbit: str | None = None
    nsys: str | None = None
    ncu: str | None = None
    nvprof: str | None = None
    cuda: str | None = None
    accelsim: str | None = None
    accelsim_tracer: str | None = None
    macsim: str | None = None
    macsim_tracer: str | None = None
    gpgpusim: str | None = None
    gpgpusim_cuda: str | None = None


@dataclass(frozen=True)
class TimeLimits:
    build: float = 3600
    profile: float = 3600
    trace: float = 14400
    simulate: float = 86400


@dataclass(frozen=True)
class Tracing:
    block_limit: int = 20000
    check_disk: bool = True


@dataclass(frozen=True)
class Simulation:
    shards: int = 4
    memory_mb: int = 4096


@dataclass(frozen=True)
class Cluster:
    account: str | None = None
    cpu_partition: str | None = None
    gpu_partition: str | None = None
    gpu_model: str | None = None
    gpu_job_memory_mb: int = 32000
    max_minutes: int = 2880


@dataclass(frozen=True)
class Suites:
    definitions: Sequence[str] = ()
    traces: Sequence[str] = ()


@dataclass(frozen=True)
class PrintedStatistic:
    """A figure that the user's own build of a simulator prints."""

    pattern: str
    kind: str = "running_total"


@dataclass(frozen=True)
class Config:
    workloads: tuple[str, ...] = ()
    gpus: tuple[str, ...] = ()
    sweeps: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # These two have schemas of their own.
    hardware: Mapping[str, Any] = field(default_factory=dict)
    figures: Mapping[str, Any] = field(default_factory=dict)
    devices: tuple[str, ...] = ()
    cluster: Cluster = Cluster()
    suites: Suites = Suites()
    tracer: str = "builtin"
    simulator: str = "builtin"
    cache_start: str | None = None  # left to the simulator
    allow_partial: bool = False
    sampling: Mapping[str, Any] = field(default_factory=lambda: {"method": "ratio"})
    tracing: Tracing = Tracing()
    simulation: Simulation = Simulation()
    statistics: Mapping[str, PrintedStatistic] = field(default_factory=dict)
    time_limits: TimeLimits = TimeLimits()
    tools: Tools = Tools()

    @property
    def has_tracer(self) -> bool:
        return bool(self.tools.nvbit) or self.tracer != "builtin"

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Config":
        values = dict(document)
        sections: dict[str, Callable[[Any], object]] = {
            "workloads": tuple,
            "gpus": tuple,
            "devices": tuple,
            "cluster": lambda keys: Cluster(**keys),
            "suites": lambda keys: Suites(**{key: tuple(each) for key, each in keys.items()}),
            "tracing": lambda keys: Tracing(**keys),
            "simulation": lambda keys: Simulation(**keys),
            "statistics": lambda named: {
                name: PrintedStatistic(**keys) for name, keys in named.items()
            },
            "time_limits": lambda keys: TimeLimits(**keys),
            "tools": lambda keys: Tools(**keys),
        }
        values.update((key, make(values[key])) for key, make in sections.items() if key in values)
        return cls(**values)
