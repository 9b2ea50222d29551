"""The terminal during a run: whole lines from Snakemake and its jobs, and progress below them."""

import json
import os
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from warpmill._core import log
from warpmill._core.log import PREFIX, STEP_PREFIX, Step, printable

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_STDOUT, _STDERR = 1, 2
_END = "end"
_MOST_BARS = 6
_BAR_WIDTH = 16


class Screen:
    """Takes over the streams that jobs inherit, since their lines would break the bars.

    With `is_split`, it draws on standard output, and standard error gets every line.
    """

    def __init__(self, is_split: bool, is_full: bool) -> None:
        self.jobs = (0, 0)  # done, and in all
        self._is_full = is_full
        self._terminal = _opened(os.dup(_STDOUT if is_split else _STDERR), "w")
        self._full_log = _opened(os.dup(_STDERR), "w") if is_split else None
        self._has_bars = self._terminal.isatty() and os.getenv("TERM") != "dumb" and not is_full
        self._console: Console | None = None
        self._lock = threading.Lock()
        self._shown: set[str] = set()
        self._steps: dict[tuple[str, int], Step] = {}
        self._undo = ExitStack()

        reading, self._pipe = os.pipe()
        os.environ[log.PIPE_VARIABLE] = log.identity(self._pipe)
        self._reader = threading.Thread(target=self._read, args=[reading], daemon=True)
        self._reader.start()
        self._take_over(_STDERR)
        if self._has_bars and os.isatty(_STDOUT):
            self._take_over(_STDOUT)

    def start(self, jobs: int) -> None:
        self.jobs = (0, jobs)
        if not self._has_bars:
            self._undo.enter_context(log.now_and_then(self._tell_progress))
            return
        from rich.console import Console
        from rich.live import Live

        self._console = console = Console(file=self._terminal)
        options: Any = {"transient": True, "redirect_stdout": False, "redirect_stderr": False}
        self._undo.enter_context(Live(console=console, get_renderable=self._bars, **options))
        console.show_cursor()  # or a killed run would leave it hidden

    def keep(self, text: str) -> None:
        """Add to the full output."""
        if self._full_log:
            with suppress(OSError):
                print(text, file=self._full_log, flush=True)
        if self._is_full:
            self.write(text)

    def show(self, text: str) -> None:
        """Parallel jobs often say the same, and once is enough."""
        with self._lock:
            if not (self._is_full or text in self._shown):
                self.write(text)
            if text.startswith(PREFIX):
                self._shown.add(text)

    def write(self, text: str) -> None:
        # Jobs must not block on a full pipe because the terminal is gone.
        with suppress(OSError):
            if self._console:
                from rich.text import Text

                self._console.print(Text.from_ansi(text), soft_wrap=True)
            else:
                print(text, file=self._terminal, flush=True)

    def forget_killed_jobs(self) -> None:
        for step in list(self._steps.values()):
            step.has_ended |= not Path(f"/proc/{step.process}").exists()

    def close(self) -> None:
        sys.stdout.flush()
        self._undo.close()
        # The pipe does not end while a daemon that some job left holds it.
        os.write(self._pipe, f"{STEP_PREFIX}{_END}\n".encode())
        self._reader.join()

    def _take_over(self, descriptor: int) -> None:
        self._undo.callback(os.dup2, os.dup(descriptor), descriptor)
        os.dup2(self._pipe, descriptor)

    def _read(self, pipe: int) -> None:
        for line in _opened(pipe, "r"):
            # A step may follow a line that another job has left unfinished.
            text, is_step, fields = line.removesuffix("\n").partition(STEP_PREFIX)
            if text or not is_step:
                self.keep(text)
                self.show(text)
            if fields == _END:
                return
            with suppress(ValueError, TypeError):
                step = Step(**json.loads(fields))
                self._steps[step.what, step.process] = step

    def _running(self) -> list[Step]:
        """With the jobs that share a step added up."""
        sums: dict[str, Step] = {}
        for step in list(self._steps.values()):
            if (total := sums.get(step.what)) is None:
                sums[step.what] = replace(step)
                continue
            total.launches += step.launches
            total.launches_done += step.launches_done
            total.work += step.work
            total.work_done += step.work_done
            total.has_ended &= step.has_ended
        return [step for step in sums.values() if not step.has_ended][:_MOST_BARS]

    def _count(self) -> str:
        return "{:,} of {:,} jobs done".format(*self.jobs)

    def _tell_progress(self) -> None:
        oldest = [f"{printable(step.what)}: {step.status()}" for step in self._running()[:1]]
        self.write(PREFIX + "; ".join([*oldest, self._count()]))

    def _bars(self) -> "RenderableType":
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 1))
        for step in self._running():
            bar = ProgressBar(step.work or None, step.work_done, _BAR_WIDTH)
            table.add_row(bar, Text(f"{printable(step.what)}: {step.status()}"))
        done, total = self.jobs
        table.add_row(ProgressBar(total, done, _BAR_WIDTH), self._count())
        return table


def _opened(descriptor: int, mode: str) -> IO[str]:
    """Bytes that are no text pass through unchanged."""
    return open(descriptor, mode, encoding="utf-8", errors="surrogateescape", newline="\n")
