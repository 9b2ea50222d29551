"""Reading what Accel-Sim printed. Its exit status says nothing: it can fail with 0."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from math import isfinite
from statistics import fmean

from warpmill.simulators.outside import LogSigns

LAUNCHING = "launching kernel"

# An integer where Accel-Sim printed one, which tells counts from rates.
Statistics = dict[str, float]

_STATISTICS_START = "kernel_name ="
_NEXT_LAUNCH = ("Processing kernel", LAUNCHING, "launching memcpy", _STATISTICS_START)
_STATISTIC = re.compile(
    r"\s*([A-Za-z_][\w\[\] .-]*?),?\s*=\s*(-?[\d.]+(?:e[-+]?\d+)?)(?:%|x| GB/Sec| \{.*\})?\s*"
)
_WALL_TIME = re.compile(r"(gpgpu_simulation_time) = .*\((\d+) sec\)\s*")
_LAUNCHED = re.compile(rf"{LAUNCHING} .* uid: (\d+)")
_STREAM = re.compile(r"kernel_stream_id = (\d+)")
_ISSUE_SLOTS = re.compile(r"(Stall|W\w+):(\d+)")
_ERROR = re.compile(
    r"ERROR|Error|error:|Assertion|unsupported binary version|Unable to open|what\(\)|Segmentation"
)
_LINES_KEPT = 200


@dataclass
class Block:
    """The statistics that are printed as a launch ends."""

    statistics: Statistics
    stream: str | None  # of the launch that ended; releases before 2024 do not say


@dataclass
class Log(LogSigns):
    blocks: list[Block] = field(default_factory=list)
    launched: list[int] = field(default_factory=list)  # places in the list, from 0
    started: bool = False  # whether it accepted its config
    at_limit: bool = False


def read_log(lines: Iterable[str], patterns: Mapping[str, str]) -> Log:
    """`patterns` are the user's own, by name. The last match within a launch counts."""
    log = Log()
    compiled = {name: re.compile(pattern) for name, pattern in patterns.items()}
    printed: list[str] = []
    own: Statistics = {}
    recent: deque[str] = deque(maxlen=_LINES_KEPT)
    for line in lines:
        if line.startswith(_NEXT_LAUNCH):
            log.started = True
            log.launched += [int(uid) - 1 for uid in _LAUNCHED.findall(line)]
            if printed:
                log.blocks.append(_block(printed, own))
                printed, own = [], {}
                recent.clear()
        if printed or line.startswith(_STATISTICS_START):
            printed.append(line)
        if log.started:
            own |= _matches(compiled, line)
        # The options and the trace's header are echoed, and their words are no news.
        if line.strip() and not line.startswith(("-", "$ ")):
            recent.append(line.strip())
            log.ended |= "*** exit detected ***" in line
            log.at_limit |= "break due to reaching the maximum" in line
            log.deadlocked |= "deadlock detected" in line.casefold()
            log.out_of_memory |= "std::bad_alloc" in line
    if printed and (log.ended or any(map(_WALL_TIME.fullmatch, printed))):
        log.blocks.append(_block(printed, own))
    log.complaint = next(filter(_ERROR.search, recent), "")[:300]
    return log


def read_power_report(lines: Iterable[str]) -> list[Statistics]:
    """AccelWattch's figures for each block of statistics, in watts and counts of activity."""
    launches: list[list[str]] = []
    for line in lines:
        if line.startswith(_STATISTICS_START):
            launches.append([])
        elif launches:
            launches[-1].append(line)
    return [_statistics(each) for each in launches]


def _block(lines: list[str], own: Statistics) -> Block:
    stream = next(filter(None, map(_STREAM.match, lines)), None)
    return Block(_statistics(lines) | own, stream[1] if stream else None)


def _statistics(lines: list[str]) -> Statistics:
    """A name that each DRAM channel prints gives their sum or, for a rate, their mean."""
    found: defaultdict[str, dict[int, float]] = defaultdict(dict)
    channel = 0
    for line in lines:
        channel += line.startswith("Memory Partition")
        pairs = _ISSUE_SLOTS.findall(line) if line.startswith("Stall:") else []
        if match := _STATISTIC.fullmatch(line) or _WALL_TIME.fullmatch(line):
            pairs = [match.groups()]
        for name, text in pairs:
            if (value := _number(text)) is not None:
                found[name][channel] = value
    found.pop("kernel_stream_id", None)
    return {name: _over_channels([*values.values()]) for name, values in found.items()}


def _over_channels(values: list[float]) -> float:
    return sum(values) if all(isinstance(each, int) for each in values) else fmean(values)


def _matches(patterns: Mapping[str, re.Pattern[str]], line: str) -> Statistics:
    found = ((name, pattern.search(line)) for name, pattern in patterns.items())
    values = ((name, _number(match[1] or "")) for name, match in found if match)
    return {name: value for name, value in values if value is not None}


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return float(text) if isfinite(float(text)) else None
    return None
