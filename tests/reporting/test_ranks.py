"""Programs of several ranks. At the test GPU's clock, a cycle is a nanosecond."""

import csv
import io
import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest

from profiling.exports import columns, exec_row, exec_trace
from profiling.ranks import PROFILED_NS, Ranks
from profiling.runs import AFTER_WORK_NS
from reporting.test_speedups import speedup_of, summarised
from stored_results import LAUNCH_CYCLES, gpu_of, stored, took
from warpmill import load_gpu, read_profile, sample
from warpmill._core.errors import WarpmillError
from warpmill.models.links import collective_ns
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.profiling.table import Labels, predecessors
from warpmill.reporting import chakra
from warpmill.reporting.breakdown import Breakdown
from warpmill.reporting.communication import Communication
from warpmill.reporting.estimates import estimate_statistics
from warpmill.reporting.provenance import caveats
from warpmill.reporting.result_csv import write_breakdown
from warpmill.reporting.timeline import write_timeline
from warpmill.study.apps.regions import select_region

MB, STEPS, FAST_NS, SLOW_NS = 2**20, 3, 20_500, 300_000
GPU = gpu_of("SM90_H100")


@pytest.fixture(autouse=True)
def _in_a_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def price(kind, size, ranks, gpu=GPU):
    return collective_ns([(kind, size, ranks)], gpu.parameters)


def simulated(table, slow=lambda i: False, gpu=GPU):
    return stored(table, lambda i: took((SLOW_NS if slow(i) else FAST_NS) - LAUNCH_CYCLES), gpu)


def stats(results):
    return {figure.metric: figure.value for figure in estimate_statistics(results)}


def data_parallel(ranks=2, steps=STEPS):
    run = Ranks(ranks)
    for _ in run.each():
        for _ in range(steps):
            run.compute()
            run.communicate("AllReduce", MB)
    return run.table()


def pipeline():
    """Rank 1 calls early, and its kernel needs what rank 0 sends."""
    run = Ranks(2)
    for rank in run.each():
        if rank == 0:
            run.compute()
            run.communicate("Send", MB, peer=1)
        else:
            run.communicate("Recv", MB, peer=0)
            run.compute()
    return run.table()


@pytest.mark.parametrize(
    ("kind", "size", "ranks", "published_us"),
    [
        ("all_reduce", 1024, 8, 16),
        ("all_reduce", 512 * MB, 4, 2300),
        ("all_gather", 16 * MB, 8, 69),
    ],
)
def test_prices_are_near_nccl_tests_on_an_h100(kind, size, ranks, published_us):
    ns = price(kind, size, ranks, load_gpu("SM90_H100"))
    assert ns == pytest.approx(published_us * 1000, rel=0.2)


def test_a_link_carries_sends_and_receives_at_once():
    both, twice = (
        collective_ns([("send", 99 * MB, 2), (kind, 99 * MB, 2)], GPU.parameters)
        for kind in ("recv", "send")
    )
    assert (both, twice) == (price("send", 99 * MB, 2), price("send", 198 * MB, 2))


def test_each_kernel_gets_the_calls_that_it_serves():
    run = Ranks(2)
    for rank in run.each():
        run.join(100 + rank, 1, 0)
        run.ask("AllReduce", 8, group=100 + rank)  # on one rank, it launches nothing
        run.communicate("AllGather", 100)
        for function, peer in (("Send", 0), ("Recv", 0), ("Send", 1), ("Recv", 1)):
            run.ask(function, 30, peer)
        run.communicate()
        run.ask("Broadcast", 4)
        run.communicate("Send", 6, 1 - rank)
    table = run.table()
    assert columns(table.select(table.process == 1))["collective"] == [
        "all_gather size=200 ranks=2 group=0",
        "all_to_all size=60 ranks=2 group=0",
        "broadcast size=4 ranks=2 group=0; send size=6 ranks=2 group=0 rank=1 peer=0",
    ]
    write_launch_table(table, Path("launches.csv"))
    assert columns(read_profile("launches.csv")) == columns(table)
    with pytest.raises(WarpmillError, match="every launch is one of NCCL's"):
        select_region(table, {})


def test_both_profilers_give_a_real_programs_collectives():
    """Two ranks shared one H100, under PyTorch 2.11, NCCL 2.28.9 and nsys 2025.3."""
    folder = Path(__file__).parents[1] / "profiling" / "two_ranks"
    by_nsys, by_pytorch = (
        Communication.of(read_profile(folder / name), GPU)
        for name in ("nsys.sqlite.xz", "kineto.0.json.gz")
    )
    # Four on each rank are the nodes of a graph.
    assert len(by_nsys.peers) == len(by_nsys.calls) == 42
    assert all(call.size > 0 for calls in by_nsys.calls for call in calls)
    agreed = {calls[0][:2] for calls in set(by_nsys.calls) & set(by_pytorch.calls)}
    kinds = "all_gather", "reduce_scatter", "all_to_all"
    assert agreed >= {("all_reduce", 8192), ("reduce", 16384), *((x, 32768) for x in kinds)}


def test_an_edited_column_is_refused():
    table = data_parallel()
    edited = replace(table, collective=Labels(("", "all_reduce 5"), table.collective.codes))
    with pytest.raises(WarpmillError, match="Collective holds 'all_reduce 5'"):
        stats(simulated(edited))


def test_nccl_is_neither_sampled_nor_remembered_and_ranks_share_the_sample():
    sizes = []
    for ranks in (1, 4):
        table = data_parallel(ranks, 120)
        plan = sample(select_region(table, {}))
        assert not table.is_collective[[*plan.traced, *predecessors(table, plan.traced)]].any()
        sizes.append(len(plan.traced))
    assert sizes[1] < 1.5 * sizes[0]


@pytest.mark.parametrize("slow", [0, 1])
def test_ranks_wait_for_the_slowest(slow):
    table = data_parallel()
    figures = stats(simulated(table, lambda i: table.process[i] == slow))
    step = SLOW_NS + price("all_reduce", MB, 2) + 2 * AFTER_WORK_NS
    assert figures["elapsed_time"] == pytest.approx(STEPS * step - AFTER_WORK_NS)
    assert figures["time"] == STEPS * (SLOW_NS + FAST_NS)
    assert figures["communication_time"] == pytest.approx(2 * STEPS * price("all_reduce", MB, 2))
    assert figures["region_time_share"] == 1


def test_a_receiver_waits_for_its_sender():
    results = simulated(pipeline(), lambda _: True)
    elapsed = 2 * (SLOW_NS + AFTER_WORK_NS) + price("send", MB, 2)
    assert stats(results)["elapsed_time"] == pytest.approx(elapsed, abs=5)
    ends = {part.name: part.elapsed_ns for part in Breakdown(results).by("device")}
    expected = {"0 of process 0": elapsed - SLOW_NS - AFTER_WORK_NS, "0 of process 1": elapsed}
    assert ends == pytest.approx(expected, abs=5)


def test_ranks_that_both_send_first_come_to_an_end():
    run = Ranks(2)
    for rank in run.each():
        run.communicate("Send", 4, 1 - rank)
        run.communicate("Recv", 4, 1 - rank)
        run.compute()
    elapsed = stats(simulated(run.table()))["elapsed_time"]
    least = 2 * (price("send", 4, 2) + AFTER_WORK_NS) + FAST_NS
    assert least <= round(elapsed, 3) + 0.001 < least + price("send", 4, 2) + 2 * AFTER_WORK_NS


def test_a_collective_on_its_own_stream_is_hidden_and_only_its_group_waits():
    run = Ranks(4)
    for rank in run.each():
        run.join(rank // 2, 2, rank % 2)
        run.compute()
        run.communicate("AllReduce", MB, group=rank // 2, stream=8)
    table = run.table()
    results = simulated(table, lambda _: True)
    assert stats(results)["elapsed_time"] == SLOW_NS
    pairs = {(*table.process[[*each]],) for each in results.communication.meetings.values()}
    assert pairs == {(0, 1), (2, 3)}


def test_without_sizes_the_rank_that_came_last_gives_the_time():
    name = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
    rows = [exec_row(1, 50), exec_row(2, 9000, name), exec_row(3, 4000, name, pid=8)]
    Path("profile.csv").write_text(exec_trace(rows))
    results = simulated(read_profile("profile.csv"))
    assert stats(results)["communication_time"] == 8000
    assert any("100% of that is as profiled" in note for note in caveats(results))


def test_a_region_has_its_own_collectives():
    priced = Communication.of(data_parallel(), GPU, {"launches": "0-3"})
    assert priced.total_ns == 2 * price("all_reduce", MB, 2)


def test_communication_has_rows_and_slices_of_its_own():
    results = simulated(data_parallel())
    write_breakdown(Path("breakdown.csv"), Breakdown(results))
    rows = csv.DictReader(Path("breakdown.csv").read_text().splitlines())
    first, second = (row for row in rows if row["by"] == "communication")
    assert second["name"] == "all_reduce on device 0 of process 1"
    assert float(first["time"]) == pytest.approx(STEPS * price("all_reduce", MB, 2))
    assert int(first["profiled_time"]) == STEPS * PROFILED_NS
    write_timeline(
        Path("timeline.json"), results.covered, results.steps, results.durations, results.replayed
    )
    events = json.loads(Path("timeline.json").read_text())["traceEvents"]
    assert sum(event.get("cat") == "communication" for event in events) == 2 * STEPS


def test_a_sweep_over_the_links_simulates_nothing_again():
    table, slower = data_parallel(), replace(gpu_of("SM90_H100", link_gb_per_s=45), name="slower")
    assert slower.setting == GPU.setting
    rows = summarised(simulated(table), simulated(table, gpu=slower))
    before, after = (FAST_NS + price("all_reduce", MB, 2, gpu) for gpu in (GPU, slower))
    assert after > 2 * before
    assert speedup_of(rows[1]) == pytest.approx([before / after] * 3, rel=1e-4)


def on_gpu(results, rank):
    nodes = list(chakra.Ranks(results).nodes(rank))
    assert all(earlier < node.id for node in nodes for earlier in node.after)
    return [node for node in nodes if not node.attributes.get("is_cpu_op")]


@pytest.mark.parametrize("shows_waits", [True, False])
def test_chakra_has_a_chain_of_the_simulated_durations(shows_waits):
    table = data_parallel()
    if not shows_waits:
        Path("dependences.csv").unlink()
    nodes = on_gpu(simulated(table), 1)
    assert [node.type for node in nodes] == [chakra.COMPUTE, chakra.COLLECTIVE] * STEPS
    assert all(before.id in node.after for before, node in pairwise(nodes))
    assert nodes[1].attributes == {"comm_type": 0, "comm_size": MB}
    total_ns = STEPS * (FAST_NS + price("all_reduce", MB, 2))
    assert sum(node.micros for node in nodes) == round(total_ns / 1000)


def test_chakra_pairs_a_send_with_its_receive():
    results = simulated(pipeline())
    send, receive = on_gpu(results, 0)[1], on_gpu(results, 1)[0]
    assert (send.type, receive.type) == (chakra.SENDING, chakra.RECEIVING)
    assert send.attributes == receive.attributes
    assert (send.attributes["comm_src"], send.attributes["comm_dst"]) == (0, 1)


def test_chakra_has_no_collective_that_a_rank_would_wait_for_in_vain():
    run = Ranks(2)
    for rank in run.each():
        for _ in range(1 + rank):
            run.compute()
            run.communicate("AllReduce", MB)
    assert {node.type for node in on_gpu(simulated(run.table()), 1)} == {chakra.COMPUTE}


def two_groups():
    run = Ranks(4)
    for rank in run.each():
        run.join(rank // 2, 2, rank % 2)
        run.compute(name="é")
        run.communicate("AllGather", 5 << 30, group=rank // 2)
        run.await_device()
        run.compute()
    chakra.write_chakra(Path("chakra"), simulated(run.table()))


def test_chakra_names_the_ranks_of_each_group():
    two_groups()
    assert sorted(json.loads(Path("chakra/groups.json").read_text()).values()) == [[0, 1], [2, 3]]
    assert len(list(Path("chakra").glob("rank.?.et"))) == 4


def test_chakras_own_schema_reads_the_files():
    schema = pytest.importorskip("chakra.schema.protobuf.et_def_pb2")
    from google.protobuf.proto import parse_length_prefixed

    two_groups()
    stream = io.BytesIO(Path("chakra/rank.3.et").read_bytes())
    assert parse_length_prefixed(schema.GlobalMetadata, stream).version == "0.0.4"
    nodes = list(iter(lambda: parse_length_prefixed(schema.Node, stream), None))
    first, gather, last = (node for node in nodes if not node.attr[0].bool_val)
    assert (first.name, first.type, first.duration_micros) == ("é", schema.COMP_NODE, 20)
    assert (gather.type, first.id in gather.data_deps) == (schema.COMM_COLL_NODE, True)
    attributes = {each.name: each for each in gather.attr}
    assert attributes["comm_type"].int64_val == schema.ALL_GATHER
    assert attributes["comm_size"].int64_val == 5 << 30
    groups = json.loads(Path("chakra/groups.json").read_text())
    assert groups[attributes["pg_name"].string_val] == [2, 3]
    assert [nodes[each].name for each in last.data_deps] == ["all_gather", "host"]
