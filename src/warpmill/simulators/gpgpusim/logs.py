"""Each launch and its result, from a program's output, which GPGPU-Sim's own is mixed into."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, TypedDict

from warpmill._core.kernel_names import demangle
from warpmill.models.gpu import Gpu
from warpmill.models.results import LaunchResult
from warpmill.simulators.accelsim.logs import LAUNCHING, Log, read_log
from warpmill.simulators.accelsim.statistics import counters_of, per_launch

LAUNCH = "GPGPU-Sim PTX: pushing kernel"

# The program writes from another thread, so any of these may start in the middle of a line.
_BANNER = re.compile(r"\*\*\* GPGPU-Sim Simulator Version (.*?)\s*\*\*\*")
_LAUNCH = re.compile(
    rf"{LAUNCH} '(.*?)' to stream (\d+), gridDim ?= \(([\d,]+)\) blockDim ?= \(([\d,]+)\)"
)
_EXECUTING = re.compile(r"Performing Functional Simulation, executing kernel (.*)\.\.\.")
_EXECUTED = re.compile(r"Done functional simulation \((\d+) instructions")
_PROGRAM = re.compile(r"self exe links to: (/.*)")
_PTX_FILE = re.compile(r"GPGPU-Sim PTX: Parsing (\S+)")
# nvcc links in some kernels of the device runtime, without their PTX.
_ABSENT_KERNEL = re.compile(r"cannot find deviceFun (?!\S*cuda_device_runtime)(\S+)")
_UNSUPPORTED = re.compile(
    r".*(not (been )?implemented yet|not yet implemented|\.ptx:\d+:? (Syntax|Parse) error).*"
)
# Whole words, since the simulator lists symbols such as cudartErrorTableArr.
_ERROR = re.compile(r"\b(ERROR|Error|error|Assertion)\b|what\(\)|Segmentation")
_AT_LIMIT = re.compile(r"break due to reaching the maximum|CTA count hit\. Skipping")
_UIDS = re.compile(r"kernel_launch_uid = ([\d ]+)")
_STATISTICS_START, _STATISTICS_END = "kernel_name = ", "gpgpu_simulation_time = "

# Functional simulation counts threads' instructions whether or not their predicates hold.
FUNCTIONAL_INSTRUCTIONS = "functional_instructions"

_WRAP = 1 << 32


@dataclass
class Launch:
    name: str  # mangled
    grid: str
    block: str
    block_index: int | None = None  # of the statistics that were printed as it ended
    functional_instructions: int | None = None

    @property
    def title(self) -> str:
        return demangle(self.name)

    @property
    def is_finished(self) -> bool:
        return self.block_index is not None or self.functional_instructions is not None


@dataclass
class Output:
    log: Log = field(default_factory=Log)
    launches: list[Launch] = field(default_factory=list)
    processes: list[int] = field(default_factory=list)  # the first block of statistics of each
    version: str = ""  # empty if no process loaded the simulator
    programs: set[Path] = field(default_factory=set)
    ptx_files: set[str] = field(default_factory=set)
    absent_kernels: list[str] = field(default_factory=list)  # which the PTX does not have
    unsupported: str = ""
    at_limit: bool = False  # such as -gpgpu_max_insn
    printed: dict[str, str] = field(default_factory=dict)  # each metric's last match


def read_output(
    lines: Iterable[str], statistics: Mapping[str, str], metrics: Mapping[str, str]
) -> Output:
    """Both map names to the user's patterns: for each launch, and for the whole run."""
    reader = _Reader({name: re.compile(pattern) for name, pattern in metrics.items()})
    reader.output.log = read_log(reader.follow(lines), statistics)
    reader.output.log.complaint = reader.complaint
    return reader.output


def _loose(lines: list[str]) -> Iterator[str]:
    """Indented where they could pass for the start of a block or of a launch."""
    return (f" {x}" if x.startswith((_STATISTICS_START, "launching")) else x for x in lines)


class _Reader:
    def __init__(self, metrics: Mapping[str, re.Pattern[str]]) -> None:
        self.output = Output()
        self.complaint = ""  # the first since the last launch
        self._metrics = metrics
        self._own: list[Launch] = []  # of the current process, which numbers them from 1
        self._waiting: defaultdict[str, deque[Launch]] = defaultdict(deque)  # the same, by name
        self._executing = ""
        self._executed = 0  # that process's running total, which has 32 bits
        self._blocks = 0

    def follow(self, lines: Iterable[str]) -> Iterator[str]:
        """The lines as `read_log` needs them: each block of statistics whole, and marked off.

        Otherwise a `loss = 0.5` of the program's would count as a statistic.
        """
        yield LAUNCHING
        block: list[str] = []
        for line in lines:
            self._note(line)
            _, start, names = line.partition(_STATISTICS_START)
            if start:
                # At a limit, one block follows another directly.
                yield from self._ended(block)
                block = [start + names]
            elif not block or _BANNER.search(line):
                yield from _loose([*block, line])
                block = []
            elif _STATISTICS_END in line:
                yield from self._ended([*block, line[line.index(_STATISTICS_END) :]])
                block = []
            else:
                block.append(line)
        yield from _loose(block)

    def _ended(self, block: list[str]) -> Iterator[str]:
        """Kernels that ran side by side share a block. One that names none is no block."""
        found = next(filter(None, map(_UIDS.search, block)), None)
        uids = [int(uid) for uid in found[1].split()] if found else []
        launches = [self._own[uid - 1] for uid in uids if 0 < uid <= len(self._own)]
        if not launches:
            yield from _loose(block)
            return
        for launch in launches:
            launch.block_index = self._blocks
        self._blocks += 1
        yield from (*block, LAUNCHING)

    def _note(self, line: str) -> None:
        output = self.output
        if line.startswith("$ "):
            return  # the command
        for name, pattern in self._metrics.items():
            for match in pattern.finditer(line):
                output.printed[name] = match[1] or ""
        if line.startswith(("\t", "-")) and "GPGPU-Sim" not in line:
            return  # statistics and options, which are most of the lines
        if found := _BANNER.search(line):
            output.version = " ".join(found[1].split())
            output.processes.append(self._blocks)
            self._own, self._waiting, self._executed = [], defaultdict(deque), 0
        elif found := _LAUNCH.search(line):
            grid, block = (shape.replace(",", " ") for shape in found.groups()[2:])
            launch = Launch(found[1], grid, block)
            for launches in (output.launches, self._own, self._waiting[launch.name]):
                launches.append(launch)
            self.complaint = ""
        elif found := _EXECUTING.search(line):
            self._executing = found[1]
        elif found := _EXECUTED.search(line):
            self._finish(int(found[1]))
        elif _AT_LIMIT.search(line):
            output.at_limit = True
        elif found := _PROGRAM.search(line):
            output.programs.add(Path(found[1].rstrip()))
        elif found := _PTX_FILE.search(line):
            output.ptx_files.add(found[1])
        elif found := _ABSENT_KERNEL.search(line):
            output.absent_kernels.append(found[1])
        elif not output.unsupported and (found := _UNSUPPORTED.match(line)):
            output.unsupported = found[0].strip()[:300]
        elif not self.complaint and _ERROR.search(line):
            self.complaint = line.strip()[:300]

    def _finish(self, total: int) -> None:
        waiting = self._waiting[self._executing]
        while waiting and waiting[0].is_finished:
            waiting.popleft()
        if waiting:
            waiting[0].functional_instructions = (total - self._executed) % _WRAP
            self._executed = total


class LaunchRecord(TypedDict):
    name: str
    grid: str
    block: str
    result: dict[str, Any]  # a LaunchResult


def launch_records(output: Output, gpu: Gpu, kinds: Mapping[str, str]) -> list[LaunchRecord]:
    """`kinds` are those of the user's own statistics."""
    results = _results(output, gpu, kinds)
    return [
        LaunchRecord(name=launch.title, grid=launch.grid, block=launch.block, result=each.to_json())
        for launch, each in zip(output.launches, results, strict=True)
    ]


def _results(output: Output, gpu: Gpu, kinds: Mapping[str, str]) -> Iterator[LaunchResult]:
    blocks = output.log.blocks
    # Each process starts its running totals again.
    bounds = pairwise([*output.processes, len(blocks)])
    figures = [each for start, end in bounds for each in per_launch(blocks[start:end], kinds)]
    claimed: set[int] = set()
    for launch in output.launches:
        at = launch.block_index
        if (executed := launch.functional_instructions) is not None:
            yield LaunchResult("ok", counters={FUNCTIONAL_INSTRUCTIONS: executed})
        elif at is None:
            yield LaunchResult("limit", "not run, since the simulator had reached its limit")
        elif at in claimed:
            nothing = dict.fromkeys(counters_of(figures[at], gpu), 0.0)
            yield LaunchResult("ok", "counted with the launch that it ran beside", nothing)
        else:
            claimed.add(at)
            is_cut = output.at_limit and at == len(blocks) - 1
            yield LaunchResult(
                "limit" if is_cut else "ok",
                "the simulator reached its limit here" if is_cut else "",
                counters_of(figures[at], gpu),
                details=figures[at].others,
            )
