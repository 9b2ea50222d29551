"""Why an outside simulator gave no result. Its exit status alone does not tell."""

from typing import Protocol

from warpmill._core.processes import CommandFailedError, MemoryLimitError
from warpmill.models.results import Status


class LogSigns(Protocol):
    """What its log shows."""

    deadlocked: bool
    out_of_memory: bool
    complaint: str


def describe_failure(
    log: LogSigns, error: CommandFailedError | None, memory_mb: int, overdue_after: float | None
) -> tuple[Status, str]:
    """`overdue_after` is the time limit, if the simulator reached it."""
    if log.deadlocked:
        return "deadlock", log.complaint or "deadlock detected"
    if overdue_after is not None:
        return "timeout", f"it passed time_limits.simulate, {overdue_after:g} s"
    if isinstance(error, MemoryLimitError):
        return "out_of_memory", (
            f"it took over {memory_mb} MB; raise the app's memory or accel-sim-mem, "
            "or else simulation.memory_mb"
        )
    if log.out_of_memory:
        return "out_of_memory", "the system refused it memory"
    if error and error.was_killed:
        return "out_of_memory", "it was killed from outside, as happens when memory runs out"
    ending = f"it {error.cause}" if error else "it ended with status 0, but with no result"
    return "crashed", log.complaint or ending


def is_retryable(log: LogSigns, error: CommandFailedError | None) -> bool:
    """Whether the machine or a person ended it, so that another try may end otherwise."""
    return not log.deadlocked and (log.out_of_memory or bool(error and error.was_ended_by_others))
