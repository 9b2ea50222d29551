"""MacSim behind the simulator interface: a process for each launch."""

import os
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.files import compress, log_lines, move_folder
from warpmill._core.hashes import hash_value, source_hash
from warpmill.models.gpu import Gpu, OutsideParameters
from warpmill.models.results import LaunchResult
from warpmill.simulators import TraceFile
from warpmill.simulators.macsim.hardware import FIXED, Machine, format_params
from warpmill.simulators.macsim.install import (
    OPCODES,
    PARAMS,
    PROGRAM,
    find_install,
    lower,
    read_opcodes,
)
from warpmill.simulators.outside import Build, LogSigns, OutsideSimulator, diagnose, is_built
from warpmill.traces.macsim import VERSION, WARPS, unpack_kernel

if TYPE_CHECKING:
    from warpmill.traces import Trace


_LOG, _KERNEL, _KERNELS = "output.log", "Kernel0", "kernel_config.txt"
_WALL_TIME = "EXE_TIME"
# MacSim may leave out a warp's last record, its EXIT.
_UNEXECUTED = 1

_STATISTIC = re.compile(r"([A-Za-z_]\w*?)(?:_CORE_\d+)?\s+(\d+)\s+\S+\s*")
_ASSERTION = re.compile(r"(\S+): ASSERT FAILED \(.*?\):\s*(.*)")


class MacSim(OutsideSimulator):
    name = "macsim"

    def prepare(self, example: Gpu) -> None:
        read_opcodes(self._build / OPCODES)

    def launch_cycles(self, gpu: Gpu) -> int:
        return 0

    def simulate_sequence(
        self, traces: Iterable["Trace | TraceFile"], gpu: Gpu
    ) -> Iterator[LaunchResult]:
        for trace in traces:
            if not isinstance(trace, TraceFile):
                raise WarpmillError(f"{trace.name}: MacSim reads only the traces of its own tracer")
            yield self._simulate_file(trace, gpu)

    def _simulate_file(self, file: TraceFile, gpu: Gpu) -> LaunchResult:
        lowering = lower(file.facts["opcodes"], read_opcodes(self._build / OPCODES))
        faults = [f"{name} ({count:,} times)" for name, count in lowering.refused.items()]
        if faults:
            return LaunchResult("unsupported", f"MacSim has nothing like {', '.join(faults)}")
        warps, room = file.facts["warps_per_block"], gpu.parameters.max_warps_per_sm
        if warps > room:
            return LaunchResult("unsupported", f"a block has {warps} warps, and an SM holds {room}")

        knobs = dict(gpu.options)
        # MacSim places this many blocks on a core, whatever they need.
        fitting = [gpu.parameters.max_blocks_per_sm, room // warps]
        if isinstance(gpu.parameters, OutsideParameters) and gpu.parameters.traced_occupancy:
            fitting.append(file.facts["blocks_per_sm"] or 1)
        knobs["--max_block_per_core"] = str(min(fitting))
        key = hash_value([self._build.name, knobs, file.path.name])[:24]
        with TemporaryDirectory(prefix="running-", dir=self._home) as scratch:
            # As deep as the kept folders, so that one relative path leads to the build.
            folder = Path(scratch, key)
            unpack_kernel(file.path, folder / _KERNEL, lowering.numbers)
            (folder / PARAMS).write_text(format_params(knobs), encoding="utf-8")
            (folder / _KERNELS).write_text(f"nvbit\n{VERSION}\n-1\n./{_KERNEL}/{WARPS}\n")
            (folder / FIXED["--trace_name_file"]).write_text(f"1\n./{_KERNELS}\n")
            program = os.path.relpath(self._build / PROGRAM, folder)
            result = self._run(program, folder, file.facts, gpu)
            result = replace(result, substitutions=lowering.substitutions)
            if result.counters:
                kept = self._home / "runs" / key
                _tidy(folder)
                move_folder(folder, kept)
                return replace(result, log=str(kept / f"{_LOG}.gz"))
            failed = self._home / "failures" / key
            move_folder(folder, failed)
            repeat = f"cd {shlex.quote(str(failed))} && ulimit -n hard && {program}"
            return replace(result, repeat=repeat, log=str(failed / _LOG))

    def _run(self, program: str, folder: Path, facts: Mapping[str, Any], gpu: Gpu) -> LaunchResult:
        seconds, memory_mb = self._config.time_limits.simulate, self._config.simulation.memory_mb
        processes.allow_many_open_files()
        error = None
        try:
            command = processes.Command([program], folder)
            processes.run(command, PROGRAM, folder / _LOG, seconds, memory_mb=memory_mb)
        except processes.CommandFailedError as failed:
            error = failed
        log = read_log(log_lines(folder / _LOG))
        counts: dict[str, int] = {}
        for path in sorted(folder.glob("*.stat.out")):
            counts |= read_statistics(log_lines(path))
        if not (log.ended and "CYC_COUNT_TOT" in counts):
            overdue_after = seconds if isinstance(error, processes.TimeLimitError) else None
            return diagnose(log, error, memory_mb, overdue_after)

        executed = counts.get("INST_COUNT_TOT", 0)
        if executed < (due := facts["warp_instructions"] - _UNEXECUTED * facts["warps"]):
            message = f"MacSim stopped after {executed:,} of {due:,} instructions"
            return LaunchResult("limit", message)
        details: dict[str, float] = {_WALL_TIME: counts.pop(_WALL_TIME, 0)}
        ticks = Machine(gpu.options, gpu.name).ticks_per_cycle()
        counters = {
            "cycles": -(-counts["CYC_COUNT_TOT"] // ticks),
            "launch_cycles": 0,
            "warp_instructions": facts["warp_instructions"],
            "thread_instructions": facts["thread_instructions"],
            "warp_cycles": counts.get("NUM_ACTIVE_THREADS", 0),
            "warp_slot_cycles": counts.get("NUM_SAMPLES", 0) * gpu.parameters.max_warps_per_sm,
        }
        return LaunchResult("ok", counters=counters | counts, details=details)

    def _versions(self, build: Build) -> dict[str, str]:
        source = source_hash("simulators/macsim", "traces/macsim.py")
        return {"trace_version": VERSION, "source_hash": source}

    def _installed(self) -> Build:
        root = find_install(self._config.tools.macsim).root
        places = [root / folder / PROGRAM for folder in ("bin", ".opt_build", ".dbg_build")]
        if program := next(filter(is_built, places), None):
            return {PROGRAM: program, OPCODES: root / "src" / OPCODES}
        raise WarpmillError(f"tools.macsim: there is no program {places[0]}; build it first")


def _tidy(folder: Path) -> None:
    """Leave the knobs, the log and the statistics, which MacSim writes twice."""
    shutil.rmtree(folder / _KERNEL)
    for path in sorted(filter(Path.is_file, folder.iterdir())):
        if path.name == PARAMS:
            continue
        if path.suffix in (".out", ".log") and path.stat().st_size:
            compress(path)
        else:
            path.unlink()


def read_log(lines: Iterable[str]) -> LogSigns:
    log = LogSigns()
    for line in lines:
        log.ended |= line.strip() == "Done"
        log.out_of_memory |= "std::bad_alloc" in line
        if failed := _ASSERTION.match(line):
            # Its first line has the condition, and a second one the message.
            log.deadlocked |= "forward_progress" in line
            log.complaint = f"{failed[1]}: assertion failed: {failed[2].strip()}"[:300]
    return log


def read_statistics(lines: Iterable[str]) -> dict[str, int]:
    """The counts of a .stat.out file. Those of single cores are summed, under their common name."""
    counts: Counter[str] = Counter()
    for line in lines:
        if statistic := _STATISTIC.fullmatch(line):
            counts[statistic[1]] += int(statistic[2])
    return dict(+counts)
