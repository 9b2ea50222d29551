"""`snakemake --logger warpmill`: progress, failures and results in place of the blocks of jobs.

Snakemake finds this package by its name, and imports it at every start, so it imports little.
"""

import json
import logging
import os
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Optional

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from snakemake_interface_logger_plugins.settings import LogHandlerSettingsBase

from snakemake_logger_plugin_warpmill.screen import Screen
from warpmill._core.errors import WarpmillError
from warpmill._core.files import log_lines
from warpmill._core.log import ERROR_PREFIX, PREFIX

# Who asks for a plan, or for more or less output, gets Snakemake's own.
_OUTPUT_OPTIONS = ("dryrun", "verbose", "quiet", "printshellcmds", "debug_dag", "show_failed_logs")
# How Snakemake's routine messages start. Whatever else it or an executor says is shown.
_ROUTINE = (
    *("Assuming unrestricted shared", "host: ", "Building DAG", "Using shell", "Select jobs"),
    *("Conda environments: ignored", "Group jobs: inactive", "Elapsed time", "Complete log"),
    *("Exiting because a job", "Removing output files of failed", "Shutting down"),
)
# Errors that only repeat that a job failed.
_REPEATS = ("returned non-zero exit status 1.", "At least one job did not complete successfully")
_LOG_TAIL_BYTES = 1 << 16


@dataclass
class LogHandlerSettings(LogHandlerSettingsBase):
    full: bool = field(default=False, metadata={"help": "Show all of Snakemake's output."})
    # Snakemake's parser takes no `Path | None`.
    outcome: Optional[Path] = field(  # noqa: UP045
        default=None,
        metadata={
            "help": "For `warpmill run`: write the failures and each rule's seconds to this "
            "file. Progress then goes to standard output, and the full output to standard error."
        },
    )


class LogHandler(LogHandlerBase):
    settings: LogHandlerSettings
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        logging.Handler.__init__(self)  # which the interface does only from its version 2
        asked = self.common_settings
        is_own = self.settings.full or any(getattr(asked, option) for option in _OUTPUT_OPTIONS)
        self._screen: Screen | None = None
        if self.settings.outcome or not is_own:
            self._screen = Screen(bool(self.settings.outcome), self.settings.full)
        self._jobs: dict[int, Any] = {}  # the running ones' records
        self._counted_at = time.monotonic()
        self._seconds: Counter[str] = Counter()
        self._results: list[Path] = []
        self._failures: dict[int, tuple[str, list[str]]] = {}  # each one's rule and logs
        self._complete_log = ""

    @property
    def writes_to_stream(self) -> bool:
        return self._screen is not None

    def emit(self, record: Any) -> None:
        if not (screen := self._screen):
            return
        if text := self.format(record) or "":
            screen.keep(text)
        self._count_seconds()
        match getattr(record, "event", None):
            case LogEvent.RUN_INFO if "total" in getattr(record, "stats", {}):
                screen.start(record.stats["total"])
            case LogEvent.PROGRESS:
                screen.jobs = record.done, record.total
            case LogEvent.JOB_INFO:
                self._jobs[record.jobid] = record
            case LogEvent.JOB_FINISHED:
                self._finish(record.job_id)
            case LogEvent.JOB_ERROR:
                self._fail(record, screen)
            case LogEvent.GROUP_ERROR:
                # Each of its jobs has an error of its own, but the executor's words are here.
                screen.show(f"{PREFIX}{record.getMessage()}{_see(record.aux_logs)}")
            case LogEvent.ERROR if any(words in text for words in _REPEATS):
                pass
            case None if text.startswith("Complete log"):
                self._complete_log = text
            case None if text.startswith(_ROUTINE):
                pass
            case None if self.settings.outcome and text.startswith("Nothing to be done"):
                pass
            case event if event is None or record.levelno >= logging.WARNING:
                screen.show(text)

    def close(self) -> None:
        screen, self._screen = self._screen, None
        if screen and self.settings.outcome:
            screen.close()
            seconds = {rule: round(each, 1) for rule, each in self._seconds.items()}
            outcome = {"seconds": seconds, "failures": [*self._failures.values()]}
            self.settings.outcome.write_text(json.dumps(outcome))
        elif screen:
            screen.close()
            for text in self._last_words():
                screen.write(text)
        super().close()

    def _count_seconds(self) -> None:
        """For how long any job of each rule has run."""
        before, self._counted_at = self._counted_at, time.monotonic()
        rules = {job.rule_name for job in self._jobs.values()}
        self._seconds.update(dict.fromkeys(rules, self._counted_at - before))

    def _finish(self, jobid: int) -> None:
        self._failures.pop(jobid, None)  # it was tried again
        outputs = [*map(Path, self._jobs.pop(jobid).output)] if jobid in self._jobs else []
        if {"stats.csv", "provenance.json"} <= {path.name for path in outputs}:
            self._results.append(outputs[0].parent.absolute())

    def _fail(self, record: Any, screen: Screen) -> None:
        if not self._jobs.pop(record.jobid, None):
            return  # Snakemake repeats the errors at its end
        self._failures[record.jobid] = record.rule_name, record.log
        screen.forget_killed_jobs()
        # A job on a cluster has said its cause only in its log.
        for line in filter(None, [*_causes(record.log), record.rule_msg]):
            screen.show(line)

    def _last_words(self) -> list[str]:
        lines = []
        if self._results:
            from warpmill.reporting.terminal import describe_results

            lines.append(describe_results(Path(os.path.relpath(each)) for each in self._results))
        if self._failures:
            for rule, logs in self._failures.values():
                lines.append(f"{PREFIX}{rule} failed{_see(logs)}")
            lines.append(self._complete_log)
        return [*filter(None, lines)]


def _see(logs: list[str]) -> str:
    return f"; see {' and '.join(logs)}" if logs else ""


def _causes(logs: list[str]) -> list[str]:
    with suppress(OSError, IndexError, WarpmillError):
        log = Path(logs[0])
        lines = log_lines(log, max(0, log.stat().st_size - _LOG_TAIL_BYTES))
        errors = (line for line in lines if line.startswith(ERROR_PREFIX))
        return [PREFIX + line.removeprefix(ERROR_PREFIX).removesuffix("\n") for line in errors]
    return []
