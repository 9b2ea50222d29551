"""One execution of a program under the tracer."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from warpmill._core import processes
from warpmill._core.log import logger
from warpmill._core.plurals import plural
from warpmill._core.processes import Command, CommandFailedError, TimeLimitError
from warpmill.tracing.journal import Journal
from warpmill.tracing.packing import packing
from warpmill.tracing.watchdog import Culprit, Watchdog, crashed

_LOOK_SECONDS = 1
_PROGRESS_SECONDS = 10


@dataclass(frozen=True)
class Tracer:
    library: Path
    block_limit: int
    time_limit: float
    cuda: str | None = None  # the toolkit's folder, if it is configured
    check_disk: bool = True
    count_only: bool = False  # how often each segment ran, in place of the records
    remembers: bool = True  # the memory that the launches before each traced one touch


class TracedRun:
    def __init__(self, folder: Path, watchdog: Watchdog, wanted: int) -> None:
        self.failure: str | None = None  # how the program ended, if badly
        self.culprits: list[Culprit] = []
        self._folder, self._watchdog, self._wanted = folder, watchdog, wanted
        self._journals: dict[int, Journal] = {}
        self._looked_at = self._reported_at = time.monotonic()

    def execute(self, tracer: Tracer, command: Command, plan: str, log: Path) -> None:
        """Unless it stalls, the program runs to its end, so the files that it writes are whole."""
        (self._folder / "plan").write_text(plan, encoding="utf-8")
        environment = {
            **command.environment,
            "WARPMILL_TRACE_FOLDER": str(self._folder),
            "WARPMILL_TRACE_PLAN": str(self._folder / "plan"),
            **({"WARPMILL_COUNT_ONLY": "1"} if tracer.count_only else {}),
        }
        traced = replace(command, environment=environment)
        with packing(self._folder) as packer:

            def has_stalled() -> bool:
                packer.check()
                return self._look()

            try:
                processes.run(traced, "the program", log, tracer.time_limit, has_stalled)
            except CommandFailedError as error:
                self.failure = error.cause + self._last_kernel()
                if isinstance(error, TimeLimitError) or error.was_ended_by_others:
                    return
        if self.culprits:
            self.failure = f"stalled{self._last_kernel()}"
        else:
            # A program may end well although one of its workers did not.
            self.culprits = crashed(self.journals())

    @property
    def is_whole(self) -> bool:
        return not (self.failure or self.culprits)

    def journals(self) -> list[Journal]:
        """Of the processes that have launched a kernel or tried to, in order of process id."""
        for listed in self._folder.glob("*/signatures"):
            self._journals.setdefault(int(listed.parent.name), Journal(listed.parent)).update()
        return [self._journals[pid] for pid in sorted(self._journals)]

    def _last_kernel(self) -> str:
        journals = self.journals()
        for journal in journals:
            for event in journal.events.values():
                if event.state == "started":
                    return f" while tracing {event.signature}"
        for journal in journals:
            if len(launches := journal.launches()):
                return f" after launching {journal.signatures[launches[-1]]}"
        return " before its first kernel launch"

    def _look(self) -> bool:
        if (now := time.monotonic()) - self._looked_at > _LOOK_SECONDS:
            self._looked_at, journals = now, self.journals()
            self.culprits = self._watchdog.stalled(journals)
            if now - self._reported_at > _PROGRESS_SECONDS:
                self._reported_at = now
                events = [event for journal in journals for event in journal.events.values()]
                done = min(sum(event.state == "finished" for event in events), self._wanted)
                logger.info(f"traced {done} of {plural(self._wanted)}")
        return bool(self.culprits)
