"""Accel-Sim's tracer and post-processor, of either selector generation."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.files import MAX_DATA_BYTES, read_json, read_text, write_json
from warpmill._core.tools import find_accelsim_root
from warpmill.models.config import Tools
from warpmill.profiling.signatures import Signature
from warpmill.tracing.external import ExternalTracer, Pass, Processed, Seen
from warpmill.tracing.external.accelsim_checks import check_grouped, read_facts, survey_raw

_IN_CHECKOUT = "util/tracer_nvbit/tracer_tool"
_LIBRARY = "tracer_tool.so"
_PROCESSOR = "traces-processing/post-traces-processing"
_RANGE, _LIMITS = "DYNAMIC_KERNEL_RANGE", "DYNAMIC_KERNEL_LIMIT_START"
_SPIN_FINDER = "others/spinlock_tool/spinlock_tool.so"
_SPIN_SWITCHES = ("SPINLOCK_HANDLING_MODE", "ENABLE_SPINLOCK_FAST_FORWARD")
_LONGEST_VARIABLE = 100_000
_KEPT = "launch.json"
# The two counts come when the launch has ended, and never for one captured into a graph.
_ROW = re.compile(r"(kernel-(\d+)[^\s,/]*), (\S+), ((?:\d+, ){8})(?:-?\d+,(-?\d+)\n)?")
_RAW = re.compile(r"(kernel-\d+(-ctx_0x[0-9a-f]+)?)\.trace.*")
_GROUPED = (".traceg", ".traceg.xz", ".tracez")


class AccelSimTracer(ExternalTracer):
    title = "Accel-Sim's tracer"
    first_number = 1
    bulk = 1  # through xz

    def __init__(self, library: Path, processor: Path, selector: str) -> None:
        super().__init__(library)
        self.processor = self.programs["post_processor"] = processor
        self.selector, self.takes_lists = selector, selector == _RANGE
        # The newer selector and the other launch calls came within days of each other.
        self.missed_calls = "MultiDevice" if self.takes_lists else "KernelEx|Cooperative"

    def surveys(
        self, names: Collection[str], environment: Mapping[str, str], output: Path
    ) -> list[Pass]:
        """Accel-Sim 2.0 finds spin loops by what differs between two runs."""
        switch = next((name for name in _SPIN_SWITCHES if environment.get(name, "0") != "0"), None)
        if switch is None:
            return []
        finder = self.library.parent.parent / _SPIN_FINDER
        if not finder.is_file():
            raise WarpmillError(f"{switch} is set, which needs {finder}; build that tool")
        # By name, because it counts only the launches that it selects.
        chosen = "@" + ",".join(map(re.escape, sorted(names)))
        common = {
            _RANGE: chosen if len(chosen) < _LONGEST_VARIABLE else "",
            "TRACES_FOLDER": str(output),
        }
        return [Pass(finder, {**common, "SPINLOCK_PHASE": phase}) for phase in "01"]

    def settings(self, numbers: Sequence[int] | None, output: Path) -> dict[str, str]:
        if self.takes_lists:
            chosen = {_RANGE: " ".join(_ranges(numbers or ()))}
        else:
            first, last = (min(numbers), max(numbers)) if numbers else (0, 0)
            chosen = {_LIMITS: str(first), "DYNAMIC_KERNEL_LIMIT_END": str(last)}
        return {
            **chosen,
            "TERMINATE_UPON_LIMIT": "0",  # the program may still have files to write
            "ACTIVE_FROM_START": "1",
            "USER_DEFINED_FOLDERS": "1",
            "TRACES_FOLDER": str(output),
            "TRACE_FILE_COMPRESS": str(int(bool(shutil.which("xz")))),
            # With either of these columns, its own post-processor misreads the lines.
            "TOOL_TRACE_CORE": "0",
            "TRACE_LINEINFO": "0",
        }

    def seen(self, output: Path) -> list[Seen]:
        tables = [*output.glob("stats*"), *output.glob("traces/stats*")]
        contexts = [launches for table in tables if (launches := [*_rows(table)])]
        if len(contexts) > 1:
            raise WarpmillError(
                f"{output}: the program launches kernels in {len(contexts)} CUDA contexts, which "
                f"{self.title} numbers apart; use warpmill's tracer"
            )
        return contexts[0] if contexts else []

    def check_early(self, launch: Seen) -> None:
        read_facts(launch.output, launch.signature)

    def keep(self, launch: Seen, folder: Path) -> None:
        facts = read_facts(launch.output, launch.signature)
        write_json(folder / _KEPT, {"file": launch.output.name, "lines": launch.lines, **facts})
        shutil.move(launch.output, folder)

    def postprocess(self, folder: Path, log: Path, time_limit: float) -> Processed:
        facts = read_json(folder / _KEPT)
        raw = folder / facts.pop("file")
        name = _RAW.fullmatch(raw.name)
        if not name:
            raise WarpmillError(f"{raw}: not the name of one of Accel-Sim's raw traces")
        survey = survey_raw(raw, facts.pop("lines"))
        for earlier in [*folder.glob("kernelslist*"), *(folder / (name[1] + e) for e in _GROUPED)]:
            earlier.unlink(missing_ok=True)
        listing = "kernelslist" + (name[2] or "").replace("-", "_")
        (folder / listing).write_text(f"{raw.name}\n")
        # With names by context it takes the folder, and may do nothing when given the list.
        command = processes.Command([self.processor, "." if name[2] else f"./{listing}"], folder)
        processes.run(command, "Accel-Sim's post-processor", log, time_limit, with_children=True)
        for ending in _GROUPED:
            if (grouped := folder / (name[1] + ending)).is_file():
                check_grouped(grouped, facts, survey)
                return Processed(grouped, ending, survey.warp_instructions, facts | survey.facts)
        raise WarpmillError(f"Accel-Sim's post-processor wrote nothing for {raw.name}; see {log}")


def find_tracer(tools: Tools) -> AccelSimTracer:
    if tools.accelsim_tracer:
        key, folder = "tools.accelsim_tracer", Path(tools.accelsim_tracer)
    else:
        key, folder = "tools.accelsim", find_accelsim_root(tools.accelsim).parent / _IN_CHECKOUT
    library = folder if folder.is_file() else folder / _LIBRARY
    processor = library.parent / _PROCESSOR
    for path, mode in ((library, os.R_OK), (processor, os.X_OK)):
        if not (path.is_file() and os.access(path, mode)):
            raise WarpmillError(f"{key}: there is no {path}; build Accel-Sim's tracer first")
    # A tracer ignores the other generation's variables, and would then trace everything.
    content = library.read_bytes()
    for selector in (_RANGE, _LIMITS):
        if selector.encode() + b"\0" in content:
            if b"TRACES_FOLDER" not in content:
                raise WarpmillError(f"{key}: {library} has no TRACES_FOLDER; use 1.3 or later")
            return AccelSimTracer(library, processor.absolute(), selector)
    raise WarpmillError(
        f"{key}: {library} is not Accel-Sim's tracer: it reads neither {_RANGE} nor {_LIMITS}"
    )


def _ranges(numbers: Sequence[int]) -> Iterator[str]:
    for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        yield f"{first}-{rest[-1]}" if rest else str(first)


def _rows(table: Path) -> Iterator[Seen]:
    for row in _ROW.finditer(read_text(table, MAX_DATA_BYTES)):
        file, number, name, sizes, lines = row.groups()
        extents = tuple(map(int, sizes.split(",")[:-1]))
        signature = Signature(name, extents[:3], extents[4:7])
        written = None if lines is None else int(lines) % 2**32
        yield Seen(int(number), signature, table.parent / file, lines is not None, written)
