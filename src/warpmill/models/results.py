"""What the simulation of one launch gives."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Status = Literal[
    "ok", "cut", "unsupported", "crashed", "deadlock", "timeout", "out_of_memory", "limit"
]


@dataclass(frozen=True)
class LaunchResult:
    status: Status
    message: str = ""  # one line, for any status but "ok"
    # Only quantities that add up over launches, so that their totals can be estimated from a
    # sample. `metrics.py` turns them into rates. Empty unless the status is "ok" or "cut", or
    # "limit" for the launch at which a sequence was stopped.
    counters: dict[str, float] = field(default_factory=dict)
    # Where the simulator had to assume something: {"kind", "what", "assumed", "count"} each,
    # the count being of warp instructions or of events.
    substitutions: list[dict[str, Any]] = field(default_factory=list)
    # An outside simulator's statistics that do not add up, such as rates, by their own names.
    details: dict[str, float] = field(default_factory=dict)
    repeat: str = ""  # a shell command that runs a failed launch again, outside warpmill
    log: str = ""  # the file with an outside simulator's output
    retryable: bool = False  # a failure that says nothing of the launch, such as a kill
    # Where they were asked for: the counters by instruction and over time, each a list of rows.
    inside: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "LaunchResult":
        return cls(**value)
