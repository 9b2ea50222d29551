"""Finding the kernel that stalls or ends a traced run, so that the next run can leave it alone."""

from collections.abc import Iterable
from typing import NamedTuple

from warpmill.profiling.signatures import Signature
from warpmill.profiling.table import WINDOW_NS, LaunchTable
from warpmill.tracing.journal import Journal, Phase, Status
from warpmill.tracing.matching import any_shape

# For how long a traced kernel may poll and do nothing new.
SPIN_SECONDS = 10
# For how long nothing at all may happen, beyond what the queued launches could take.
SILENT_SECONDS = 20
_QUEUED_LAUNCHES = 1024
# Of an instrumented launch that writes no records.
_MOST_SLOWDOWN = 1000
_WAITS = "it waits for the host or another kernel, or runs beside a kernel that does"


class Culprit(NamedTuple):
    signature: Signature  # of any shape, if the kernel's code is at fault
    cause: str
    can_be_traced: bool = False  # it failed in the lighter form, which only logs memory


class _Watch(NamedTuple):
    status: Status
    silent_seconds: int
    spinning_seconds: int


class Watchdog:
    def __init__(self, table: LaunchTable, instrumented: Iterable[int]) -> None:
        queued_ns = min(table.total_ns, _QUEUED_LAUNCHES * int(table.duration_ns.max()))
        slowed_ns = WINDOW_NS + int(table.duration_ns[list(instrumented)].max(initial=0))
        self._patience = SILENT_SECONDS + (queued_ns + _MOST_SLOWDOWN * slowed_ns) / 1e9
        self._watches: dict[Journal, _Watch] = {}

    def stalled(self, journals: Iterable[Journal]) -> list[Culprit]:
        """To be asked once a second. It has no clock, so a suspended job does not seem stalled."""
        return [
            Culprit(journal.signatures[status.signature - 1], _WAITS)
            for journal in journals
            if (status := journal.status()) and self._has_stalled(journal, status)
        ]

    def _has_stalled(self, journal: Journal, status: Status) -> bool:
        last, silent, spinning = self._watches.get(journal, (status, 0, 0))
        is_waiting = status.phase == Phase.WAITING
        silent = silent + 1 if is_waiting and status == last else 0
        spinning = spinning + 1 if is_waiting and status.novel == last.novel else 0
        self._watches[journal] = _Watch(status, silent, spinning)
        is_polling = status.polling != last.polling
        return silent > self._patience or (is_polling and spinning > SPIN_SECONDS)


def crashed(journals: Iterable[Journal]) -> list[Culprit]:
    """The kernels at which the processes of a run that is over came to a bad end."""
    culprits = []
    for journal in journals:
        status = journal.status()
        if status and status.phase == Phase.INSTRUMENTING:
            name = journal.signatures[status.signature - 1].name
            culprits.append(Culprit(any_shape(name), "NVBit cannot instrument it"))
        elif event := journal.fatal_event():
            cause = f"it fails with {event.details[0]} when it is instrumented"
            culprits.append(
                Culprit(any_shape(event.signature.name), cause, event.state != "failed")
            )
    return culprits
