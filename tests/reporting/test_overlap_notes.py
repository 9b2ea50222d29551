import numpy as np
import pytest

from tracing.external.scenes import launch, table_of
from warpmill.reporting.provenance import overlap_notes

TURNS = "as if they took turns on one GPU"


def said(busy_ns, **columns):
    columns = {name: np.array(column) for name, column in columns.items()}
    table = table_of([launch("sum", ns=300_000)] * 4, **columns)
    return list(overlap_notes(table, table.total_ns, busy_ns))


@pytest.mark.parametrize(
    ("busy_ns", "columns"),
    [(None, {}), (1_199_000, {}), (1_200_000, {"stream": [7, 7, 8, 8], "process": [0, 0, 1, 1]})],
)
def test_launches_that_took_turns_on_one_device_need_no_word(busy_ns, columns):
    assert said(busy_ns, **columns) == []


def test_devices_streams_and_overlap_are_named():
    assert said(300_000, device=[0, 0, 1, 1], stream=[7, 8, 7, 8]) == [
        f"time and cycles add up the launches of 2 devices, 4 streams, {TURNS}; in the profile "
        "they overlap, and 1.200 ms of kernels took 0.300 ms"
    ]
    assert said(1_200_000, device=[0, 1, 2, 3])[0].endswith(f"of 4 devices, {TURNS}")
    assert said(None, process=[0, 0, 1, 1])[0].endswith(
        f"of 2 processes, {TURNS}; any overlap between them is not counted"
    )
