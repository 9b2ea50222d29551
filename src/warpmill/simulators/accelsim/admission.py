"""Checking a launch against a build and a GPU, and writing the text that Accel-Sim will read.

A native trace, which Accel-Sim's own tracer wrote, is checked and never changed.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from warpmill.models.gpu import OutsideParameters
from warpmill.simulators import TraceFile
from warpmill.simulators.accelsim.hardware import read_hardware
from warpmill.simulators.accelsim.isa import (
    Lowering,
    OpcodeTable,
    lower,
    missing_unit,
    nearest_version,
)
from warpmill.simulators.accelsim.options import Options, whole_number
from warpmill.traces import Trace, export_text
from warpmill.traces.accelsim.header import OLDER_VERSION, VERSION_KEY, tracer_version
from warpmill.traces.executions import count_executions
from warpmill.traces.formats import temporary_stream
from warpmill.traces.kernel import WARP_SIZE, Kernel
from warpmill.traces.repair import EXIT_MASKS, repair_exits

STREAM = "cuda stream id"  # in a trace's header
# The fewest waves of blocks from which a cut launch is scaled up.
_LEAST_WAVES = 2

_OTHER_ROAD = "With tracer: builtin, warpmill adapts traces to the build"


class UnsupportedError(Exception):
    """The launch cannot be simulated honestly. The text says why."""


@dataclass(frozen=True)
class Admitted:
    """A file that Accel-Sim can run as it is."""

    file: Path
    kernel: Kernel  # as its header gives it
    thread_instructions: int
    substitutions: list[dict[str, Any]]


@dataclass(frozen=True)
class Admission:
    tables: Mapping[int, OpcodeTable]
    options: Mapping[str, str]
    tested: Callable[[], Mapping[str, Options]]  # the install's own GPUs, for advice

    def admit(self, trace: Trace, file: Path) -> Admitted:
        kernel, executions = trace.kernel, count_executions(trace).tolist()
        version = nearest_version(kernel.binary_version, self.tables)

        lowered = partial(lower, trace.code, executions, self.tables[version])
        self._require_fit(
            lambda options: [*_misfits(kernel, options), *_refusals(lowered(options))]
        )
        lowering = lowered(self.options)

        # Of the text's other fields Accel-Sim uses none, and so launches that differ only in
        # those share a run.
        kept = {VERSION_KEY: kernel.extras[VERSION_KEY]} if VERSION_KEY in kernel.extras else {}
        if tracer_version(kernel) > OLDER_VERSION:
            kept = {}  # every build reads the older layout
        kept[STREAM] = kernel.extras.get(STREAM, "0")
        header = replace(kernel, binary_version=version, extras=kept)
        with temporary_stream(file.parent) as stream:
            repair_exits(trace, stream)
            stream.seek(0)
            sound = Trace(stream, trace.name)
            with file.open("wb") as text:
                export_text(sound, text, lowering.code, header)

        found = [("opcode", *change, count) for change, count in lowering.changed.items()]
        if masks := sound.kernel.repairs.get(EXIT_MASKS, 0) - kernel.repairs.get(EXIT_MASKS, 0):
            found.append(("trace repair", EXIT_MASKS, "lanes that go on do not exit", masks))
        found += self._generation(kernel.binary_version, version)
        return Admitted(file, header, sound.counts.thread_instructions, substitutions(found))

    def admit_native(self, file: TraceFile, stem: Path) -> Admitted:
        """Accel-Sim will read it through a link named `stem`, with the file's own ending."""
        kernel = Kernel(**file.facts["kernel"], extras={STREAM: file.facts["stream"]})
        opcodes, table = file.facts["opcodes"], self.tables.get(kernel.binary_version)
        if table is None:
            known = ", ".join(map(str, sorted(self.tables)))
            raise UnsupportedError(
                f"the code is for sm_{kernel.binary_version}, and this build of Accel-Sim has "
                f"opcode tables for {known} only. {_OTHER_ROAD}"
            )
        if lacking := [f"{name} ({n:,} times)" for name, n in opcodes.items() if name not in table]:
            listed = ", ".join(lacking)
            raise UnsupportedError(f"this build of Accel-Sim lacks {listed}. {_OTHER_ROAD}")

        def faults(options: Mapping[str, str]) -> list[str]:
            units = {missing_unit(table[name], options): name for name in opcodes}
            absent = [f"{name} needs {unit}" for unit, name in units.items() if unit]
            return [*_misfits(kernel, options), *absent]

        self._require_fit(faults)
        link = stem.with_name(stem.name + file.ending)
        link.symlink_to(file.path.absolute())
        notes = substitutions(self._generation(kernel.binary_version, kernel.binary_version))
        return Admitted(link, kernel, file.facts["thread_instructions"], notes)

    def _require_fit(self, faults_with: Callable[[Mapping[str, str]], list[str]]) -> None:
        if faults := faults_with(self.options):
            fitting = [name for name, other in self.tested().items() if not faults_with(other)]
            advice = f"It fits {', '.join(fitting)}" if fitting else "It fits no tested config"
            raise UnsupportedError(f"{'; '.join(faults)}. {advice}")

    def _generation(self, traced: int, version: int) -> list[tuple[str, str, str, int]]:
        found = []
        if version != traced:
            found.append(("binary version", f"sm_{traced}", f"the opcode table of sm_{version}", 1))
        if (simulated := _parameters(self.options).compute_capability) not in (0, traced):
            others = {
                _parameters(it).compute_capability: name for name, it in self.tested().items()
            }
            best = nearest_version(traced, {*others, simulated})
            advice = f" ({others[best]} is nearer)" if best != simulated else ""
            assumed = f"a GPU of compute capability {simulated}{advice}"
            found.append(("generation", f"code for sm_{traced}", assumed, 1))
        return found


def substitutions(found: Iterable[tuple[str, str, str, int]]) -> list[dict[str, Any]]:
    keys = ("kind", "what", "assumed", "count")
    return [dict(zip(keys, each, strict=True)) for each in sorted(found)]


def _parameters(options: Mapping[str, str]) -> OutsideParameters:
    return OutsideParameters(**read_hardware(options).parameters)


def _refusals(lowering: Lowering) -> list[str]:
    listed = ", ".join(f"{what} ({n:,} times)" for what, n in sorted(lowering.refused.items()))
    return [f"Accel-Sim has nothing like {listed}"] if listed else []


def _misfits(kernel: Kernel, options: Mapping[str, str]) -> list[str]:
    """By Accel-Sim's own rules of occupancy."""
    threads = kernel.warps_per_block * WARP_SIZE
    needs = (
        ("threads", threads, "-gpgpu_shader_core_pipeline"),
        ("registers", threads * -(-kernel.registers // 4) * 4, "-gpgpu_shader_registers"),
        ("bytes of shared memory", kernel.shared_bytes, "-gpgpu_shmem_size"),
    )
    lenient = whole_number(options, "-gpgpu_ignore_resources_limitation")
    faults, blocks_per_sm = [], whole_number(options, "-gpgpu_shader_cta") or 1
    for what, need, option in needs:
        if need and option in options:
            have = whole_number(options, option)
            blocks_per_sm = min(blocks_per_sm, max(have // need, 1))
            if need > have and (what == "threads" or not lenient):
                faults.append(f"a block needs {need:,} {what}, and an SM has {have:,}")
    wave = blocks_per_sm * (_parameters(options).sms or 1)
    if kernel.traced_blocks < min(_LEAST_WAVES * wave, kernel.grid_blocks):
        faults.append(
            f"{kernel.traced_blocks} of {kernel.grid_blocks} blocks were traced, which is under "
            f"{_LEAST_WAVES} waves of {wave}; trace again with a higher block limit"
        )
    return faults
