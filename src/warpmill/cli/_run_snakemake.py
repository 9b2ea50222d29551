"""Running Snakemake on a study, and telling its progress by stage in place of its own output."""

import math
import re
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.log import logger
from warpmill._core.processes import Command, CommandFailedError
from warpmill.sources import SNAKEFILE

_STARTED = re.compile(r"(?:local)?rule (\w+):")
_FINISHED = re.compile(r"Finished jobid: \d+ \(Rule: (\w+)\)")
_FAILED = re.compile(
    r"^Error in rule (\w+):\n(?:.*\n)*?    log: (.+?)(?:, | \(check)", re.MULTILINE
)
_NEWS = "warpmill: "
# Every shard tells its progress at the same moments, and one of them is enough.
_SHARD_NEWS, _SHARD_NEWS_SECONDS = f"{_NEWS}simulating ", 5
# Snakemake's own reasons not to start, such as a locked folder.
_REFUSAL = re.compile(
    r"^(?:\w+(?:Exception|Error)\b.*:\n(.+)|snakemake: error: (.+))", re.MULTILINE
)
_ANNOUNCED = {
    "build_tracer": "compiling the tracer",
    "prepare_simulator": "preparing the simulator",
    "profile_workload": "running the program under nsys",
    "trace_launches": "running the program under the tracer",
    "postprocess_traces": "post-processing the traces",
    "simulate_shard": "simulating",
}


def build(
    study: Path,
    targets: Sequence[str],
    options: Sequence[str],
    log: Path,
    verbose: bool = False,
    environment: Mapping[str, str] | None = None,
) -> dict[str, float]:
    """Bring `targets` up to date. Returns, by rule, the seconds for which any job of it ran."""
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(b"")
    own = (study / "Snakefile").is_file()
    snakemake = [sys.executable, "-m", "snakemake", *([] if own else ["--snakefile", SNAKEFILE])]
    command = Command([*snakemake, "--nocolor", *options, "--", *targets], study, environment or {})
    follower = _Follower(log, verbose)
    try:
        processes.run(command, "Snakemake", log, math.inf, follower.catch_up)
    except CommandFailedError as error:
        follower.catch_up()
        raise WarpmillError(f"no result{_cause(study, log)}") from error
    follower.catch_up()
    return {rule: round(seconds, 1) for rule, seconds in follower.seconds.items()}


def _cause(study: Path, log: Path) -> str:
    """Other jobs go on after a failure, so its own line may be far up the screen by now."""
    text = log.read_text(errors="replace")
    if failed := _FAILED.search(text):
        return f": {failed[1]} failed; see {study / failed[2]}"
    refusal = _REFUSAL.search(text)
    return f"{': ' + (refusal[1] or refusal[2]).rstrip('.') if refusal else ''}; see {log}"


class _Follower:
    def __init__(self, log: Path, verbose: bool) -> None:
        self.seconds: dict[str, float] = {}
        self._log, self._verbose = log, verbose
        self._offset = 0
        self._running: Counter[str] = Counter()
        self._read_at = time.monotonic()
        self._shard_told_at = -math.inf

    def catch_up(self) -> bool:
        """Pass on what the log has gained. Never asks for the run to end."""
        now = time.monotonic()
        for rule in +self._running:
            self.seconds[rule] += now - self._read_at
        self._read_at = now
        with suppress(FileNotFoundError), self._log.open("rb") as stream:
            stream.seek(self._offset)
            for line in stream:
                if line.endswith(b"\n"):
                    self._offset += len(line)
                    self._take(line.decode(errors="replace").rstrip())
        return False

    def _take(self, line: str) -> None:
        is_news = line.startswith(_NEWS)
        if line.startswith(_SHARD_NEWS):
            is_news = self._read_at - self._shard_told_at > _SHARD_NEWS_SECONDS
            self._shard_told_at = self._read_at if is_news else self._shard_told_at
        if self._verbose or is_news:
            print(line, file=sys.stderr, flush=True)
        if started := _STARTED.fullmatch(line):
            rule = started[1]
            if rule in _ANNOUNCED and rule not in self.seconds and not self._verbose:
                logger.info(_ANNOUNCED[rule])
            self.seconds.setdefault(rule, 0)
            self._running[rule] += 1
        elif finished := _FINISHED.match(line):
            self._running[finished[1]] -= 1
