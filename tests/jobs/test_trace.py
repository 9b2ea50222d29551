"""Which gaps in a capture end the job. The capture itself is a stand-in."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from warpmill import sample
from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill.jobs import trace as job
from warpmill.models.config import Config
from warpmill.models.requests import TraceRequest
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.profiling.table import Labels, LaunchTable
from warpmill.tracing.capture import Outcome

# Launches of equal length. The first kernel has a quarter of them.
NAMES = Labels(("a", "b"), (np.arange(4000) >= 1000).astype(np.int32))
ONES, SHAPES = np.ones(4000, int), np.ones((4000, 3), int)
TABLE = LaunchTable(np.arange(4000), NAMES, SHAPES, SHAPES, 1000 * ONES, *[ONES] * 3, NAMES)
PLAN = sample(TABLE)
FIRST_KERNEL = {launch: "lost" for launch in PLAN.traced if launch < 1000}


@pytest.fixture
def trace(in_a_study, monkeypatch):
    launches, profile, plan, versions, record = map(Path, ("a", "b", "c", "d", "e"))
    write_launch_table(TABLE, launches)
    for path, content in {profile: {"report_hash": ""}, plan: PLAN.to_json(), versions: {}}.items():
        write_json(path, content)
    monkeypatch.setattr(job, "program_on_gpu", lambda *_: nullcontext())
    monkeypatch.setattr(job, "check_tracer", lambda *_: None)

    def run(outcome, allow_partial=False):
        monkeypatch.setattr(job, "capture", lambda *_: outcome)
        request = TraceRequest(workload_hash="", allow_partial=allow_partial, block_limit=1)
        files = Path(), Path(), versions, launches, profile, plan, record, Path("log")
        job.trace_launches(request, None, *files, Config().site)
        return read_json(record)

    return run


def test_a_gap_is_given_as_the_time_that_it_stands_for(trace):
    with pytest.raises(WarpmillError, match=r"no trace \(25\.00% of GPU time\)"):
        trace(Outcome(FIRST_KERNEL, absent=set(FIRST_KERNEL)))


def test_a_kernel_that_cannot_be_traced_needs_no_permission(trace):
    record = trace(Outcome(FIRST_KERNEL, untraceable=set(FIRST_KERNEL)))
    assert min(record["launches"]) >= 1000


def test_a_few_absent_launches_are_tolerated_and_failed_ones_are_not(trace):
    launch = PLAN.traced[0]
    assert trace(Outcome({launch: "lost"}, absent={launch}))["missing"] == {str(launch): "lost"}
    with pytest.raises(WarpmillError, match="1 launch has no trace"):
        trace(Outcome({launch: "lost"}))


def test_processes_that_the_profile_lacks_are_refused_until_that_is_allowed(trace, monkeypatch):
    with pytest.raises(WarpmillError, match=r"lacks two\. nsys can lose workers"):
        trace(Outcome(unprofiled="lacks two"))
    # Also when no launch is left to trace.
    monkeypatch.setattr(job.Spool, "__contains__", lambda *_: True)
    with pytest.raises(WarpmillError, match="lacks two"):
        trace(None)
    assert trace(None, allow_partial=True)["tracing"]["caveats"] == ["lacks two"]
