"""Finding the kernel that stalls or ends a traced run, so that the next run can leave it alone."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from warpmill.profiling.signatures import Signature
from warpmill.profiling.table import WINDOW_NS, LaunchTable
from warpmill.tracing.journal import Journal, Phase, Status
from warpmill.tracing.matching import any_shape

# For how long a traced kernel may poll and do nothing new.
SPIN_SECONDS = 10.0
# For how long nothing at all may happen, beyond what the queued launches could take.
SILENT_SECONDS = 20.0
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
    silent_since: float
    spinning_since: float


class Watchdog:
    def __init__(self, table: LaunchTable, instrumented: Iterable[int]) -> None:
        queued_ns = min(table.total_ns, _QUEUED_LAUNCHES * int(table.duration_ns.max()))
        slowed_ns = WINDOW_NS + int(table.duration_ns[list(instrumented)].max(initial=0))
        self._patience = SILENT_SECONDS + (queued_ns + _MOST_SLOWDOWN * slowed_ns) / 1e9
        self._watches: dict[Journal, _Watch] = {}

    def stalled(self, journals: Iterable[Journal]) -> list[Culprit]:
        """To be asked about once a second, while the program runs."""
        return [
            Culprit(journal.signatures[status.signature - 1], _WAITS)
            for journal in journals
            if (status := journal.status()) and self._has_stalled(journal, status)
        ]

    def _has_stalled(self, journal: Journal, status: Status) -> bool:
        now = time.monotonic()
        last, silent_since, spinning_since = self._watches.get(journal, (status, now, now))
        if status != last or status.phase != Phase.WAITING:
            silent_since = now
        if status.novel != last.novel or status.phase != Phase.WAITING:
            spinning_since = now
        self._watches[journal] = _Watch(status, silent_since, spinning_since)
        is_spinning = status.polling != last.polling and now - spinning_since > SPIN_SECONDS
        return is_spinning or now - silent_since > self._patience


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
