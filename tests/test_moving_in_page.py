import re

import pytest

from checkouts import JOB_LAUNCHING, needs_accelsim_scripts
from warpmill.sources import PROJECT


@needs_accelsim_scripts
@pytest.mark.parametrize(
    ("script", "source"),
    [
        ("run_hw.py", "hw_stats/run_hw.py"),
        ("run_hw_trace.py", "tracer_nvbit/run_hw_trace.py"),
        ("run_simulations.py", "job_launching/common.py"),
        ("get_stats.py", "job_launching/get_stats.py"),
    ],
)
def test_the_page_maps_every_flag(script, source):
    code = (JOB_LAUNCHING.parent / source).read_text()
    theirs = set(re.findall(r'^ *parser\.add_option\(\s*"(-\w)"', code, re.MULTILINE))
    page = (PROJECT / "docs/moving-in.md").read_text()
    section = page.partition(f"### {script}\n")[2].partition("\n#")[0]
    assert set(re.findall(r"`(-\w)`", section)) == theirs != set()
