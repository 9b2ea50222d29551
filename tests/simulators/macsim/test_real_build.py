"""Against the build that WARPMILL_MACSIM names."""

import re
import subprocess
from pathlib import Path

import pytest

from simulators.accelsim.installs import write
from simulators.macsim.installs import VIADD, Site, kernel, write_kernel
from warpmill.models.config import Simulation, TimeLimits

pytestmark = [pytest.mark.macsim, pytest.mark.usefixtures("in_a_study")]


@pytest.fixture
def real(macsim):
    return Site(macsim)


def by_hand(install, params, **shape):
    """Run macsim as its README says, with nothing of warpmill's. Gives cycles and instructions."""
    folder = Path("by hand")
    write_kernel(folder / "Kernel0", **shape)
    write(folder / "params.in", params)
    write(folder / "kernel_config.txt", "nvbit\n14\n-1\n./Kernel0/trace.txt\n")
    write(folder / "trace_file_list", "1\n./kernel_config.txt\n")
    subprocess.run([install / "bin/macsim"], cwd=folder, capture_output=True, check=True)
    general = (folder / "general.stat.out").read_text()
    return [int(re.search(rf"{name}_COUNT_TOT +(\d+)", general)[1]) for name in ("CYC", "INST")]


def shipped(install):
    text = (install / "bin/params.in").read_text()
    return f"num_sim_cores 2\nnum_sim_small_cores 2\n{text}"


def test_cycles_equal_those_of_a_run_by_hand(real):
    write(Path("gpus/MINE/params.in"), shipped(real.install))
    counters = real.simulate(kernel(blocks=20, adds=5), "MINE").counters
    printed = by_hand(real.install, shipped(real.install), blocks=20, adds=5)
    assert [counters["cycles"], counters["INST_COUNT_TOT"]] == printed
    assert counters["warp_instructions"] == 20 * 2 * 7


def test_the_default_limits_do_not_cut_a_launch(real):
    params = re.sub(r"(max_insts|sim_cycle_count) .*", "", shipped(real.install))
    write(Path("gpus/MINE/params.in"), params)
    assert by_hand(real.install, params, blocks=1, warps=1, adds=1500)[1] == 1000
    result = real.simulate(kernel(blocks=1, warps=1, adds=1500), "MINE")
    assert (result.status, result.counters["INST_COUNT_TOT"]) == ("ok", 1501)


def test_an_sm_holds_no_more_blocks_than_it_did_when_traced(real):
    few, many = (real.simulate(kernel(blocks=16, blocks_per_sm=n)).counters for n in (1, 32))
    assert few["cycles"] > 2 * many["cycles"]
    assert few["warp_cycles"] / few["warp_slot_cycles"] <= 2 / 64


def test_cycles_are_the_cores_when_clocks_differ(real):
    slower = "options: --clock_mc=1.0"
    same, other = (real.simulate(kernel(adds=300), overlay=x).counters for x in (None, slower))
    assert other["CYC_COUNT_TOT"] > 9 * same["CYC_COUNT_TOT"]
    assert same["cycles"] <= other["cycles"] < 1.1 * same["cycles"]


def test_a_hopper_opcode_runs_as_its_nearest(real):
    old, new = real.simulate(kernel(adds=20)), real.simulate(kernel(adds=20, opcode=VIADD))
    assert new.counters == old.counters
    assert new.substitutions == [
        {"kind": "opcode", "what": "VIADD", "assumed": "IADD3", "count": 80}
    ]


def test_a_deadlock_is_told_apart_and_can_be_repeated(real):
    stuck = "options: --llc_latency=50000 --forward_progress_limit=100"
    result = real.simulate(kernel(), overlay=stuck)
    assert (result.status, result.counters) == ("deadlock", {})
    again = subprocess.run(["bash", "-c", result.repeat], capture_output=True, text=True)
    assert again.returncode == 15 and "last_forward_progress" in again.stderr


def test_limits_of_time_and_memory(real):
    long = kernel(adds=50_000)
    assert real.simulate(long, time_limits=TimeLimits(simulate=0.1)).status == "timeout"
    assert real.simulate(long, simulation=Simulation(memory_mb=2)).status == "out_of_memory"
