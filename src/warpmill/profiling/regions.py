"""Which NVTX ranges were open, and whether the profiler was on, at each launch call."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpmill.profiling.table import Integers, Labels

# nsys packs a thread as: machine, 24 bits of process id, 24 bits of thread id.
ID_BITS = 24
ID_MASK = (1 << ID_BITS) - 1

RANGE = np.dtype([("start", "i8"), ("end", "i8"), ("thread", "i8"), ("pushed", "?"), ("text", "O")])
SWITCH = np.dtype([("time", "i8"), ("thread", "i8"), ("on", "?")])


def open_ranges(
    times: Integers, threads: Integers, ranges: NDArray[Any], across_threads: bool = True
) -> Labels:
    """Join the texts of the RANGEs that hold each call, outermost first.

    A range that is pushed covers its own thread. One that is started, or pushed on the main thread,
    covers the process: PyTorch launches the backward pass from a thread that its user never sees.
    """
    ranges = ranges[np.lexsort((-ranges["end"], ranges["start"]))]
    owner = ranges["thread"]
    process_wide = ~ranges["pushed"] | (owner & ID_MASK == (owner >> ID_BITS) & ID_MASK)
    known = {"": 0}
    codes = np.zeros(len(times), dtype=np.int32)
    for thread, calls in _calls_by(threads, times):
        same_process = owner >> ID_BITS == thread >> ID_BITS
        covering = ranges[(owner == thread) | (process_wide & same_process & across_threads)]
        for first, last, texts in _stretches(times[calls], covering):
            codes[calls[first:last]] = known.setdefault("\n".join(texts), len(known))
    return Labels(tuple(known), codes)


def _stretches(times: Integers, ranges: NDArray[Any]) -> Iterator[tuple[int, int, Sequence[str]]]:
    """Cut ascending `times` wherever a range opens or closes."""
    firsts = np.searchsorted(times, ranges["start"])
    lasts = np.searchsorted(times, ranges["end"], side="right")
    holding = np.flatnonzero(firsts < lasts).tolist()
    edges = sorted((int(at[index]), index) for at in (firsts, lasts) for index in holding)
    # Ranges open in order of start, so this stays outermost first.
    open_texts: dict[int, str] = {}
    done = 0
    for edge, index in edges:
        if edge > done:
            yield done, edge, list(open_texts.values())
            done = edge
        if open_texts.pop(index, None) is None:
            open_texts[index] = ranges["text"][index].replace("\n", " ")


def profiler_on(times: Integers, threads: Integers, switches: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether the last SWITCH in the same process, before each call, was a start."""
    switches = np.sort(switches, order="time")
    on = np.zeros(len(times), dtype=bool)
    for process, calls in _calls_by(threads >> ID_BITS, times):
        own = switches[switches["thread"] >> ID_BITS == process]
        states = np.concatenate([[False], own["on"]])
        on[calls] = states[np.searchsorted(own["time"], times[calls], side="right")]
    return on


def _calls_by(owners: Integers, times: Integers) -> Iterator[tuple[int, Integers]]:
    order = np.lexsort((times, owners))
    distinct, firsts = np.unique(owners[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, firsts)[1:], strict=True)
