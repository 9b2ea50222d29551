"""An app's stages, such as build, train and test, which run one after another on GPGPU-Sim."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from warpmill._core.invocations import Invocation

# The output of an app's plain `build`.
EVERYTHING = "."
# Snakemake leaves this in a folder that a rule declares.
SNAKEMAKE_MARK = ".snakemake_timestamp"

BUILD, RUN = "build", "run"
HOST, FUNCTIONAL, TIMING = "host", "functional", "timing"
# Where a range of epochs finds the outputs of the range before it.
PREVIOUS = "previous"


@dataclass(frozen=True)
class Epochs:
    last: int
    # For the ranges after the first. It has no default, which might train from scratch each time.
    resume: Invocation
    first: int
    per_run: int


@dataclass(frozen=True)
class Stage:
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
