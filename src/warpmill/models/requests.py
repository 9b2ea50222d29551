"""How a job gets the settings that can change its result.

A request is a small file that is named by its content. Any such change gives the job a new, newer
input, which Snakemake sees even in a results folder that was copied without `.snakemake/`. A
`touch` or a checkout changes no request, and so starts nothing. Some fields are there only to
change the name, such as `source`, the hash of the code that does the job.

What a GPU made is found again by its request's name. So a field that is added to `Program`,
`BuildRequest`, `TraceRequest` or `HardwareRequest` must be left out of the file unless it is set.
"""

import json
from operator import not_
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from warpmill._core.files import read_json
from warpmill._core.hashes import hash_value
from warpmill._core.invocations import Invocation
from warpmill.models.app import Stage
from warpmill.models.base import Model
from warpmill.models.config import Config, Measurement, PrintedStatistic, Site, Trials
from warpmill.models.gpu import Gpu
from warpmill.models.sampling import Sampling


class Request(Model):
    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.read(read_json(path), path)

    def content(self) -> dict[str, Any]:
        """Not by pydantic's own JSON, which spoils a file's name that is not UTF-8."""
        return dict(json.loads(json.dumps(self.model_dump(), default=str)))


class BuildRequest(Request):
    folder: Path
    sources: list[Path]  # below `folder`
    data: dict[str, Path]
    build: Invocation | None = None
    environment: dict[str, str]
    parts: dict[str, str]
    directory: Path | None = Field(default=None, exclude_if=not_)


class Program(Request):
    """What runs. Neither the region nor the block limit changes that."""

    invocation: Invocation
    environment: dict[str, str]
    parts: dict[str, str]  # hashes: command, environment, build, sources, data
    nsys_options: tuple[str, ...] = Field(default=(), exclude_if=not_)


class TracerRequest(Request):
    nvbit: str
    source: str


class TraceRequest(Request):
    workload_hash: str
    allow_partial: bool
    # The one is for warpmill's tracer, and the other names another simulator's.
    block_limit: int = Field(default=0, exclude_if=not_)
    tracer: dict[str, str] = Field(default={}, exclude_if=not_)

    def capture_key(self, report_hash: str) -> str:
        """Launch ids mean something only within one profile."""
        return hash_value([report_hash, self.tracer or self.block_limit])


class RecordingRequest(Request):
    workload: str
    folder: Path
    hash: str


class ImportRequest(Request):
    traces: Path
    profile: Path | None = None
    hash: str


class SampleRequest(Request):
    settings: Sampling
    region: dict[str, Any]
    source: str
    recording: RecordingRequest | None = None  # if one serves that was made for another region


class SimulatorRequest(Request):
    identity: dict[str, str]


class SimulateRequest(Request):
    gpu: Gpu
    simulator: dict[str, str]  # its identity
    # An outside simulator's. A change of these gives the launches that they ended another try.
    limits: dict[str, int | float]
    statistics: dict[str, PrintedStatistic] = {}
    allow_partial: bool
    shards: int

    def config(self, site: Site) -> Config | None:
        """What an outside simulator runs under."""
        if not self.limits:
            return None
        sections = {
            "tools": site.tools,
            "statistics": self.statistics,
            "time_limits": {"simulate": self.limits["seconds"]},
            "simulation": {"memory_mb": self.limits["memory_mb"]},
        }
        return Config.model_validate(sections)


class EstimateRequest(Request):
    """The workload, as provenance.json describes it."""

    name: str
    hash: str
    parts: dict[str, str]
    command: list[str] | None = None
    region: dict[str, Any]
    block_limit: int
    source: str


class ComparedRun(Model):
    request: Path  # to simulate
    traces: Path


class ComparisonRequest(Request):
    """One workload on every GPU of a sweep."""

    launches: Path
    plan: Path
    shared: Path
    region: dict[str, Any] = {}
    gpus: dict[str, ComparedRun]


class SweepRequest(Request):
    # Lists where the order matters, because a request's name does not depend on that of keys.
    name: str
    workloads: list[str]
    baseline: str
    axes: list[str]
    gpus: list[tuple[str, list[str]]]  # each with its value on every axis
    runs: dict[str, Path]  # each workload's request to compare
    source: str


class HardwareRequest(Request):
    settings: Measurement
    region: dict[str, Any]


class CorrelatedFiles(Model):
    hardware: Path
    kernels: Path
    launches: Path


class CorrelateRequest(Request):
    name: str  # as it was asked for; `gpu` may have gained an overlay
    gpu: Gpu
    changed: list[str]  # the parameters that differ from its preset's
    workloads: dict[str, CorrelatedFiles]
    source: str


class ScoreRequest(Request):
    trials: Trials
    region: dict[str, Any]
    source: str


class FullRunsRequest(Request):
    runs: list[tuple[str, Path]]  # each configuration, and its request to simulate


class DrawRequest(Request):
    files: dict[str, list[tuple[str, str, Path]]]  # by kind: the group, the workload and its file
    error: float
    error_bounds: tuple[float, ...]
    source: str


class StageRequest(Request):
    workload: str
    stage: Stage
    # By the name that the stage finds each under: its place and its hash.
    copied: dict[str, tuple[Path, str]]
    linked: dict[str, tuple[Path, str]]
    made: dict[str, Path]  # the files of the stage that made each
    outside: dict[str, str]  # hashes of what else it reads
    cuda: str
    memory_mb: int
    source: str
    # These are not for a stage on the host.
    gpu: Gpu | None = None
    simulator: dict[str, str] = {}
    statistics: dict[str, PrintedStatistic] = {}
    allow_partial: bool = False


class StageTablesRequest(Request):
    workload: str
    gpu: Gpu
    source: str


class ExecutionRequest(StageTablesRequest):
    simulator: dict[str, str]
    records: list[Path]
    supplied: dict[str, dict[str, str]]  # hashes, by stage and output
