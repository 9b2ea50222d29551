"""How long kernels kept any GPU busy, which is less than their sum where they overlap."""

import numpy as np

from warpmill.profiling.table import Integers


def busy_ns(starts: Integers, durations: Integers) -> int:
    order = np.argsort(starts)
    starts = starts[order]
    ends = np.maximum.accumulate(starts + durations[order])
    return int(ends[-1] - starts[0] - (starts[1:] - ends[:-1]).clip(min=0).sum())
