import numpy as np

from warpmill.profiling.database import busy_ns


def test_overlap_counts_once_and_gaps_not_at_all():
    assert busy_ns(np.array([200, 0, 10, 90]), np.array([5, 100, 20, 30])) == 120 + 5
