"""Saying what `time` is the sum of, where launches need not have run one after another."""

from collections.abc import Iterator

import numpy as np

from warpmill.profiling.table import LaunchTable

# A kernel may start just before the one before it in its stream ends.
_LEAST_OVERLAP = 0.01


def summed(table: LaunchTable, whole_ns: int, busy_ns: int | None) -> Iterator[str]:
    """`busy_ns` is for how long any kernel of the whole profile ran, if the profile says."""
    # Each process has its own numbers for devices, and each device for streams.
    streams = np.unique(np.stack([table.process, table.device, table.stream]), axis=1)
    counts = {
        "processes": len(set(streams[0])),
        "devices": len(set(streams[1])),
        "streams": streams.shape[1] if len(set(streams[2])) > 1 else 1,
    }
    places = [f"{count:,} {what}" for what, count in counts.items() if count > 1]
    overlapped = busy_ns is not None and busy_ns < (1 - _LEAST_OVERLAP) * whole_ns
    if not (overlapped or counts["devices"] > 1 or (places and busy_ns is None)):
        return
    origin = f" of {', '.join(places)}" if places else ""
    text = f"time and cycles add up the launches{origin}, as if they took turns on one GPU"
    if overlapped:
        assert busy_ns is not None
        text += (
            f"; in the profile they overlap, and {whole_ns / 1e6:,.3f} ms of kernels "
            f"took {busy_ns / 1e6:,.3f} ms"
        )
    elif busy_ns is None:
        text += "; any overlap between them is not counted"
    yield text
