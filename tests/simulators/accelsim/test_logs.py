"""The parsers, against what a real build printed."""

import pytest

from simulators.accelsim.installs import LOGS
from warpmill.models.metrics import metrics_of, with_derived
from warpmill.simulators.accelsim.logs import Block, Log, read_log, read_power_report
from warpmill.simulators.accelsim.statistics import attribute, counters_of, per_launch

L2_READS = "L2_cache_stats_breakdown[GLOBAL_ACC_R][TOTAL_ACCESS]"


def lines_of(name):
    return (LOGS / f"{name}.log").read_text().splitlines(keepends=True)


def figures_of(name):
    return per_launch(read_log(lines_of(name), {}).blocks, {})


@pytest.mark.parametrize(
    ("name", "blocks", "marks", "complaint"),
    [
        ("normal", 3, {"started", "ended"}, ""),
        ("limit", 2, {"started", "ended", "at_limit"}, ""),
        ("deadlock", 1, {"started", "deadlocked"}, "deadlock detected"),
        ("crash", 0, {"started"}, "deallocate_barrier"),
        ("opcode", 0, {"started"}, "undefined instruction : VIADD"),
        ("version", 0, {"started"}, "unsupported binary version: 90"),
        ("option", 0, set(), "Unknown Option: '-gpgpu_n_cluster'"),
    ],
)
def test_endings_are_told_apart(name, blocks, marks, complaint):
    log = read_log(lines_of(name), {})
    assert len(log.blocks) == blocks
    assert {key for key, value in vars(log).items() if value is True} == marks
    assert complaint in log.complaint
    assert bool(complaint) == bool(log.complaint)


def test_echoed_options_and_headers_are_no_complaint():
    echo = ["-watchdog 1 # stop with ERROR if deadlock detected\n", "-kernel name = onError\n"]
    log = read_log([*echo, *lines_of("normal")], {})
    assert (log.deadlocked, log.complaint) == (False, "")


def test_statistics_that_break_off_are_not_used():
    lines = lines_of("normal")
    last_cycles = max(at for at, line in enumerate(lines) if line.startswith("gpu_sim_cycle"))
    assert len(read_log(lines[: last_cycles + 3], {}).blocks) == 2


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("gpu_sim_cycle", [647, 498, 656]),
        ("gpu_tot_sim_cycle", [647, 498, 656]),
        ("gpgpu_n_tot_w_icount", [16, 16, 24]),
        ("gpu_tot_issued_cta", [2, 2, 3]),
        ("total dram reads", [16, 0, 24]),
        ("W0_Scoreboard", [1372, 788, 2077]),
        # Printed as 16, 16 and 40: these totals run by stream.
        (L2_READS, [16, 16, 24]),
        # Each of two channels prints it twice.
        ("total_CMD", [2 * 486, 2 * 374, 2 * 492]),
    ],
)
def test_running_totals_become_each_launchs_own(name, values):
    assert [figures.counts[name] for figures in figures_of("normal")] == values


def test_rates_and_extremes_stay_as_printed_and_out_of_the_sums():
    first, _, last = figures_of("normal")
    assert (first.others["L2_BW"], first.others["bwutil"]) == (1.7916, pytest.approx(0.016461))
    assert (last.others["gpu_ipc"], last.others["maxmflatency"]) == (1.1707, 349)
    assert not first.counts.keys() & {"maxmflatency", "kernel_launch_uid", "gpgpu_simulation_time"}
    assert "gpu_occupancy" not in first.others  # printed as -nan


@pytest.mark.parametrize(("printed", "own"), [([2**32 - 5, 7], 12), ([900, 7], 7)])
def test_a_total_that_falls_has_wrapped_or_was_reset(printed, own):
    blocks = [Block({"n": value}, None) for value in printed]
    assert per_launch(blocks, {})[1].counts["n"] == own


@pytest.mark.parametrize(
    ("streams", "printed", "launched", "cycles"),
    [
        ("aba", "baa", [0, 1, 2], {1: 1, 0: 2, 2: 4}),
        ("aaa", [None, None], [], {0: 1, 1: 2}),  # older releases name no stream, and no launch
        ("aaaa", "aaa", [0, 1, 3], {0: 1, 1: 2, 3: 4}),  # one was passed over
        ("abc", "a?c", [0, 1, 2], {0: 1 + 2, 1: 0, 2: 4}),  # a block too few, and one too many
    ],
)
def test_blocks_find_their_launches(streams, printed, launched, cycles):
    blocks = [Block({"gpu_sim_cycle": 1 << at}, stream) for at, stream in enumerate(printed)]
    found = attribute(Log(blocks, launched, ended=True), per_launch(blocks, {}), streams)
    assert {at: figures.counts["gpu_sim_cycle"] for at, figures in found.items()} == cycles


def test_the_usual_statistics_get_our_names_and_units(made_up):
    gpu = made_up.gpu("QV100")
    cold, again, _ = (
        metrics_of(with_derived(counters_of(each, gpu), gpu)) for each in figures_of("normal")
    )
    # Four warps each load and store a line, in four instructions.
    expected = {"cycles": 647, "launch_cycles": 100, "time": 647, "warp_instructions": 16}
    expected |= {"thread_instructions": 512, "dram_read_bytes": 512, "l2_hit_rate": 0}
    expected |= dict.fromkeys(["l1_read_sectors", "l1_write_sectors", "l2_read_sectors"], 16)
    assert {name: cold[name] for name in expected} == expected
    assert (again["l1_hit_rate"], again["l2_hit_rate"], again["dram_read_bytes"]) == (0, 1, 0)
    assert cold["occupancy"] is None
    assert "power" not in cold


def test_a_cut_launch_is_scaled_but_for_its_launch_cost(made_up):
    counters = counters_of(figures_of("normal")[0], made_up.gpu("QV100"), scale=10)
    assert counters["cycles"] == counters["gpu_sim_cycle"] == 100 + 10 * 547
    assert (counters["warp_instructions"], counters[L2_READS]) == (160, 160)


def test_the_power_report_has_each_launch():
    first, second = read_power_report(lines_of("power_report"))
    assert (first["kernel_avg_power"], second["kernel_avg_power"]) == (61.5009, 62.1215)
    assert second["gpu_avg_DRAMP"] == 0.155997


@pytest.mark.parametrize(
    ("kind", "where", "values"),
    [("running_total", 0, [5, 3, 12]), ("count", 0, [5, 8, 20]), ("value", 1, [5, 8, 20])],
)
def test_a_users_pattern_is_found_anywhere_in_its_launch(kind, where, values):
    counts, lines = iter([5, 8, 20]), []
    for line in lines_of("normal"):
        lines.append(line)
        if line.startswith("launching kernel"):
            lines += ["[pf] issued 1 so far\n", f"[pf] issued {next(counts)} so far\n"]
    blocks = read_log(lines, {"prefetches": r"\[pf\] issued (\d+)"}).blocks
    launches = per_launch(blocks, {"prefetches": kind})
    assert [figures[where]["prefetches"] for figures in launches] == values
