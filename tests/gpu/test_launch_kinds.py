import numpy as np
import pytest

from executions import executions, gaps_in_paths, lanes_alive_after_exit, named, touched_sectors
from warpmill._core.errors import WarpmillError
from warpmill._core.processes import Command
from warpmill._core.tools import find_cuda_program
from warpmill.study.apps.regions import select_region
from warpmill.traces.geometry import traced_share
from warpmill.traces.grouping import RUN_WORDS, merge_runs
from warpmill.traces.kernel import HISTORY_BYTES
from warpmill.tracing.packing import packed_records
from warpmill.tracing.preflight import check_tracer
from warpmill.tracing.traced_run import Tracer


def loads(traced):
    """For each traced `walk`, the number of loads that it was launched with."""
    return {
        launch: len(named(executions(trace)[0], "LDG"))
        for launch, trace in traced.traces.items()
        if trace.kernel.name == "walk"
    }


def test_plain_and_extended_launches_count_what_ncu_counts(trace):
    traced = trace("./launch_kinds", "plain")
    assert loads(traced) == {0: 1, 1: 2, 3: 3}
    assert traced.outcome.first_difference is None
    assert len({traced.traces[launch].kernel.registers for launch in (0, 1, 3)}) == 1
    warp, thread = traced.counters()
    for launch, each in traced.traces.items():
        # Where warps split many ways, ncu counts about 1% more than the lanes' paths hold.
        slack = 0.015 if each.kernel.name == "tangle" else 0
        assert each.counts.warp_instructions == pytest.approx(warp[launch], rel=slack)
        assert each.counts.thread_instructions == pytest.approx(thread[launch], rel=slack)
    assert gaps_in_paths(traced.traces[2]) == 0
    assert lanes_alive_after_exit(traced.traces[2]) == 0


def test_addresses_header_and_control_bits(trace):
    walk = trace("./launch_kinds", "plain", ids=[3]).traces[3]
    warps = executions(walk)
    base = named(warps[0], "LDG")[0].vectors[0][0]
    for warp, stream in warps.items():
        offsets = [[a - base for a in each.vectors[0]] for each in named(stream, "LDG")]
        threads = range(warp % 2 * 32, warp % 2 * 32 + 32)
        assert offsets == [[4 * (64 * i + thread) for thread in threads] for i in range(3)]
    kernel = walk.kernel
    assert (kernel.grid, kernel.block, kernel.binary_version) == ((2, 1, 1), (64, 1, 1), 90)
    assert kernel.shared_bytes == 0
    assert 8 <= kernel.registers <= 32
    # A load's latency is not known to the compiler, so it must set a write barrier.
    assert named(warps[0], "LDG")[0].instruction.control >> 5 & 7 != 7


def test_repeated_lane_patterns_are_sent_once_and_restored_exactly(trace):
    traced = trace("./launch_kinds", "swizzle")
    for launch, count in enumerate((300, 200)):
        warps = executions(traced.traces[launch])
        base = named(warps[0], "LDG")[0].vectors[0][0] - 4 * 7 * 4096
        for warp, stream in warps.items():
            threads = [divmod(warp % 4 * 32 + lane, 16) for lane in range(32)]
            alive = [(y, x) for y, x in threads if not (warp // 4 % 2 and x % 3 == 0)]
            assert [each.vectors[0] for each in named(stream, "LDG")] == [
                [base + 4 * (i * 16 + (7 - y) * 4096 + (x ^ (y + i) % 16)) for y, x in alive]
                for i in range(count)
            ]
        # With every lane spelt out, an iteration would take some 260 bytes.
        batches = merge_runs(packed_records(traced.folder / f"spool/{launch}"), RUN_WORDS)
        assert sum(batch.read().words.nbytes for batch in batches) < 100 * count * len(warps)


def test_a_cooperative_launch_is_never_cut(trace):
    (meet,) = trace("./launch_kinds", "cooperative", block_limit=8).traces.values()
    assert meet.kernel.cooperative
    assert meet.counts.thread_blocks == 128
    assert max(len(named(stream, "LD")) for stream in executions(meet).values()) < 20


def test_every_kernel_of_every_graph_replay(trace):
    traced = trace("./launch_kinds", "graphs")
    assert not traced.outcome.missing
    assert list(loads(traced).values()) == [1, 2] * 3 + [3] + [4, 5] * 2


def test_single_kernels_of_graph_replays(trace):
    assert loads(trace("./launch_kinds", "graphs", ids=[5, 6, 13])) == {5: 2, 6: 1, 13: 5}


def test_threads_and_streams(trace):
    traced = trace("./launch_kinds", "threads")
    found = loads(traced)
    for blocks in range(1, 5):
        own = [found[i] for i in found if traced.table.grid[i][0] == blocks]
        assert own == [1, 2, 3, 4, 5]


def test_several_contexts(trace):
    assert loads(trace("./launch_kinds", "contexts")) == {0: 1, 1: 2, 2: 3}


def test_child_processes_keep_their_own_numbering(trace):
    traced = trace("./launch_kinds", "children")
    found = loads(traced)
    by_process = [[found[i] for i in found if traced.table.process[i] == p] for p in range(3)]
    assert by_process == [[1, 2], [3, 4], [5]]
    assert not traced.outcome.missing


def test_regions_of_a_real_profile(trace):
    table = trace("./launch_kinds", "regions", ids=[0]).table
    for region, ids in (
        ({"nvtx": "step"}, [1, 2]),
        ({"nvtx": 'inner, "quoted"'}, [2]),
        ({"nvtx": "late"}, [4]),
        ({"profiler_range": True}, [3, 4]),
    ):
        assert select_region(table, region).ids.tolist() == ids, region


def test_a_spin_loop_leaves_two_iterations_at_most(trace):
    (spin,) = trace("./launch_kinds", "spin").traces.values()
    waiter, worker = executions(spin).values()
    assert spin.kernel.repairs["spin_instructions_dropped"] > 1000
    assert len(named(waiter, "LDG")) <= 2
    assert len(named(worker, "LDG")) == 5000


def test_clusters_bulk_copies_and_mbarriers(trace):
    (copy,) = trace("./launch_kinds", "hopper").traces.values()
    assert copy.kernel.cluster == (2, 1, 1)
    warps = executions(copy)
    first, second = (named(warps[warp], "UBLKCP")[0] for warp in (0, 4))
    # Shared address, barrier, global address (two registers), size in units of 16 bytes.
    assert second.vectors[2][0] - first.vectors[2][0] == 1024
    assert first.vectors[4][0] == 1024 // 16
    assert first.vectors[1][0] == named(warps[1], "SYNCS.PHASECHK")[0].vectors[0][0]


def test_a_wide_launch_is_cut_to_runs_spread_over_the_grid(trace):
    (wide,) = trace("./launch_kinds", "wide", block_limit=1000).traces.values()
    blocks = {warp // 2 for warp in executions(wide)}
    assert 750 < len(blocks) <= 1000
    assert {block // 6000 for block in blocks} == set(range(10))


def test_a_heavy_block_is_found_by_its_count_and_traced(trace):
    (lopsided,) = trace("./launch_kinds", "lopsided", block_limit=1000).traces.values()
    assert len(named(executions(lopsided)[30001], "LDG")) == 50000
    assert lopsided.kernel.traced_blocks <= 1000
    assert traced_share(lopsided.kernel) == pytest.approx(0.23, abs=0.15)


def test_a_history_has_copies_memsets_and_untraced_launches_in_order(trace):
    traced = trace("./launch_kinds", "chain", ids=[1])
    c = named(executions(traced.traces[1])[0], "LDG")[0].vectors[0][0]
    history = traced.history(1)
    touched = touched_sectors(history)
    a, b, c, d = ({c // 32 + (array << 15) + i for i in range(1 << 15)} for array in range(-2, 2))
    assert {sector for sector, written in touched if written} >= a | b | c
    assert {sector for sector, written in touched if not written} == a
    assert not d & {sector for sector, _ in touched}
    order = {touch: place for place, touch in enumerate(touched)}
    last = [np.median([order[sector, True] for sector in array]) for array in (a, b, c)]
    assert last == sorted(last)
    assert history.known_bytes == HISTORY_BYTES


def test_another_launch_order_is_matched_and_reported(trace):
    traced = trace("./launch_kinds", "reordered")
    assert loads(traced) == {0: 1, 1: 2}
    assert traced.traces[2].kernel.name == "other"
    assert traced.outcome.first_difference.startswith("launch 0 of the profile is walk")


def test_a_kernel_alternates_between_being_traced_and_remembered(trace):
    traced = trace("./launch_kinds", "chain", ids=[1, 3])
    first, last = (traced.traces[launch] for launch in (1, 3))
    assert first.counts == last.counts
    b = named(executions(last)[0], "LDG")[0].vectors[0][0] // 32
    read = {sector for sector, written in touched_sectors(traced.history(3)) if not written}
    assert read == {b + (array << 15) + i for array in (-1, 1, 2) for i in range(1 << 15)}


def test_no_launch_on_a_side_stream_runs_with_the_value_of_the_one_before(trace):
    traced = trace("./launch_kinds", "side_stream", ids=list(range(0, 600, 2)))
    assert loads(traced) == {launch: 1 + launch % 7 for launch in range(0, 600, 2)}
    assert not traced.outcome.caveats


def test_grids_that_differ_from_run_to_run_are_matched_by_name_and_cut(trace):
    traced = trace("./launch_kinds", "diverging", block_limit=1000)
    assert loads(traced) == {0: 1, 1: 2, 2: 3, 3: 4}
    kernels = [each.kernel for each in traced.traces.values()]
    assert [kernel.grid_blocks for kernel in kernels] == [2, 3, 70001, 50003]
    assert [bool(kernel.cut) for kernel in kernels] == [False, False, True, True]


def test_a_launch_that_does_not_recur_gets_a_stand_in_if_any_is_like_it(trace):
    traced = trace("./launch_kinds", "shortened", ids=[3, *range(20, 31)])
    assert set(loads(traced).values()) == {500}
    # On a shared GPU, some of the ten have a time that no other has.
    assert len(traced.traces) > 6
    assert 30 in traced.outcome.absent


def test_nodes_of_cuda_11_and_nodes_that_get_another_kernel(trace):
    traced = trace("./launch_kinds", "edited_graphs")
    assert [each.kernel.name for each in traced.traces.values()] == ["other", "walk", "swizzle"]


@pytest.mark.parametrize(("kind", "lost"), [("host", {2}), ("kernel", {2, 3})])
def test_a_kernel_that_waits_runs_untraced(trace, kind, lost):
    traced = trace("./launch_kinds", f"awaiting_{kind}")
    assert traced.outcome.untraceable == traced.outcome.missing.keys() == lost
    assert sorted(loads(traced).values()) == [1, 2]


def test_a_kernel_that_nvbit_cannot_instrument_costs_that_kernel_alone(trace, tmp_path):
    """NVBit asserts on an instruction that it does not know, as `tangle`'s sine is made to be."""
    (tmp_path / "bin").mkdir()
    garbling = f'#!/bin/sh\n{find_cuda_program("nvdisasm", None)} "$@" | sed "s/MUFU.SIN/? [[/"\n'
    (tmp_path / "bin" / "nvdisasm").write_text(garbling)
    (tmp_path / "bin" / "nvdisasm").chmod(0o700)
    traced = trace("./launch_kinds", "plain", cuda=str(tmp_path))
    assert traced.outcome.untraceable == traced.outcome.missing.keys() == {2}
    assert loads(traced) == {0: 1, 1: 2, 3: 3}


def test_a_crash_keeps_finished_kernels(trace):
    traced = trace("./launch_kinds", "crashing")
    assert loads(traced) == {0: 1}
    assert "CUDA_ERROR_ILLEGAL_ADDRESS in walk" in traced.outcome.missing[1]
    assert "failed with status 1" in traced.outcome.missing[2]


def test_the_time_limit_names_the_last_kernel(trace):
    traced = trace("./launch_kinds", "hanging", time_limit=12)
    assert loads(traced) == {0: 1}
    assert "time limit of 12 s" in traced.outcome.missing[1]
    assert "while tracing doze" in traced.outcome.missing[1]


def test_the_program_runs_on_after_the_last_planned_launch(trace):
    traced = trace("./launch_kinds", "lingering")
    assert loads(traced) == {0: 1}
    assert "went on" in (traced.folder / "log").read_text()


def test_the_preflight_passes_the_tracer_and_refuses_another_library(binaries, tmp_path):
    check_tracer(Tracer(binaries / "tracer.so", 100, 60), Command(["unused"]), tmp_path / "log")
    (tmp_path / "empty.so").touch()
    with pytest.raises(WarpmillError, match=r"NVIDIA .* \(sm_90\), .* cannot be traced"):
        check_tracer(Tracer(tmp_path / "empty.so", 100, 60), Command(["unused"]), tmp_path / "log")
