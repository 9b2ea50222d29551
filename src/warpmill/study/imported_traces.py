"""Existing traces: taking them into the store, and pairing them with the rows of a profile."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import cache, partial
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import FileHashes
from warpmill._core.kernel_names import demangle
from warpmill.profiling.signatures import Signature, signatures
from warpmill.profiling.table import LaunchTable
from warpmill.store import IMPORTS, Store, TraceRecord
from warpmill.traces import import_trace, open_trace
from warpmill.traces.accelsim.header import read_header
from warpmill.traces.accelsim.source import open_text

# Profilers write `k<(int)4, (bool)1>` where the C++ runtime writes `k<4, true>`.
_SPELLINGS = {
    r"\(anonymous namespace\)|<unnamed>|_GLOBAL__N_\w+": "",
    r"\([\w: ]+\)(?=-?\d)": "",
    r"\b(\d+)[ul]+\b": r"\1",
    r"\btrue\b": "1",
    r"\bfalse\b": "0",
}


def in_profile_order(
    table: LaunchTable, files: Sequence[Path], planned: Iterable[int]
) -> list[Path]:
    """The trace of each row. Unless the `planned` ones show another order, no other is opened.

    Launches on different streams or threads need not keep their order from one run to the next,
    so a launch is found by its name, grid, block and occurrence.
    """
    distinct, places = signatures(table)
    by_shape = defaultdict(list)
    for place, signature in enumerate(distinct):
        by_shape[signature.grid, signature.block].append(place)

    @cache
    def candidates(traced: Signature) -> list[int]:
        alike = by_shape[traced.grid, traced.block]
        scores = {place: _likeness(distinct[place].name, traced.name) for place in alike}
        best = max(scores.values(), default=0)
        return [place for place in alike if 0 < scores[place] == best]

    if all(places[row] in candidates(_signature(files[row])) for row in planned):
        return list(files)
    waiting: list[deque[int]] = [deque() for _ in distinct]
    for row, place in enumerate(places.tolist()):
        waiting[place].append(row)
    paired = list(files)
    for position, path in enumerate(files):
        traced = _signature(path)
        queues = [waiting[place] for place in candidates(traced) if waiting[place]]
        if not queues:
            raise WarpmillError(
                f"{path} is of {traced._replace(name=demangle(traced.name))}, and the profile has "
                f"no row left for it; its launch {position} is {distinct[places[position]]}"
            )
        paired[min(queues, key=lambda queue: queue[0]).popleft()] = path
    return paired


def _signature(path: Path) -> Signature:
    if path.suffix == ".wmt":
        with open_trace(path) as trace:
            kernel = trace.kernel
    else:
        with open_text(path) as source:
            kernel = read_header(source)
    return Signature(kernel.name, kernel.grid, kernel.block)


def _likeness(profiled: str, traced: str) -> float:
    """0 for another function. No two tools spell template arguments alike, so those are weighed."""
    if profiled == traced:
        return 2
    ours, theirs = _plain(profiled), _plain(traced)
    function = "".join(_words(re.split("[<(]", ours)[0])[-1:])
    if theirs.startswith("_Z"):  # too long for the runtime to demangle
        return float(function in theirs)
    a, b = _words(ours), _words(theirs)
    if function not in b:
        return 0
    # The tools repeat a lambda's types differently, so the order of the words only settles a tie.
    shared = len({*a} & {*b}) / len({*a, *b})
    return shared + SequenceMatcher(None, a, b, autojunk=False).ratio() / 1000


@cache
def _plain(name: str) -> str:
    name = demangle(name)
    for pattern, replacement in _SPELLINGS.items():
        name = re.sub(pattern, replacement, name)
    return name


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def imported(path: Path) -> TraceRecord:
    store = Store()
    content = FileHashes(store.hashes_folder).of(path)
    record = store.captured(IMPORTS, content)
    if record is None or not store.has_trace(record["digest"]):
        record = store.add_trace(partial(import_trace, path, scratch=store.folder))
        store.add_captured(IMPORTS, content, record)
    return record
