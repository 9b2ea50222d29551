"""Modules, on sequences that can be checked by hand."""

import re
from dataclasses import replace
from textwrap import dedent

import pytest

import warpmill
from timing.handmade import SMALL_GPU, USE, load, make_trace, sass, store, stream_in
from warpmill._core.errors import WarpmillError
from warpmill.models.gpu import Gpu
from warpmill.models.modules import read_module, with_parameters
from warpmill.simulators import get_simulator
from warpmill.sources import PROJECT
from warpmill.traces.footprint import Past
from warpmill.traces.kernel import Cut

pytestmark = pytest.mark.slow

BUILTIN = get_simulator("builtin")
# L2 is one set of eight ways.
ONE_SET = {"l2_kb": 1, "l2_ways": 8}
ADD = sass("FADD R4, R5, R6")


def shipped(name):
    return PROJECT / "modules" / f"{name}.py"


@pytest.fixture
def written(tmp_path):
    """The text starts on line 2 of its file."""

    def write(text, name="mine"):
        path = tmp_path / f"{name}.py"
        path.write_text("from warpmill.modules import *" + dedent(text))
        return path

    return write


def gpu_with(modules, parameters=None, **changes):
    read = {place: read_module(path, place) for place, path in modules.items()}
    read = {place: with_parameters(each, parameters or {}, "test") for place, each in read.items()}
    return Gpu("test", "builtin", SMALL_GPU.changed(**changes), modules=read)


def counted(steps, modules, parameters=None, blocks=1, warps=1, **changes):
    gpu = gpu_with(modules, parameters, **changes)
    return BUILTIN.simulate(make_trace(steps, blocks, warps), gpu).counters


def past_l1(*lines):
    return [load(128 * line, opcode="LDG.E.STRONG.GPU", pc=0) for line in lines]


def in_l1(*lines):
    return [load(128 * line, pc=0) for line in lines]


def l2_hits(counters):
    return counters["l2_read_hits"] / 4


def mixed(block, warp):
    lines = [(7 * block + warp * turn * turn) % 96 for turn in range(12)]
    steps = [(stream_in(128 * line), ADD, store(128 * (line + block)), USE) for line in lines]
    return [*(step for turn in steps for step in turn), sass("BAR.SYNC 0x0"), ADD]


@pytest.mark.parametrize("cut", [None, Cut(2, 16)])
def test_lru_and_gto_as_modules_are_the_model_without_modules(cut):
    small = {"l2_kb": 8, "l2_ways": 4, "l2_partitions": 2, "max_blocks_per_sm": 2}
    small |= {"l1_and_shared_kb": 2, "shared_carveouts_kb": [0], "l1_ways": 4}
    modules = dict.fromkeys(["l1_replacement", "l2_replacement"], shipped("lru"))
    modules["warp_scheduler"] = shipped("gto")
    trace = make_trace(mixed, 64, 8, cut=cut)
    plain = BUILTIN.simulate(trace, gpu_with({}, **small))
    assert plain.status == ("cut" if cut else "ok")
    assert BUILTIN.simulate(trace, gpu_with(modules, **small)) == plain


# Two lines that are used again, then a scan as long as the set, then the two again.
SCAN = (0, 1, 0, 1, *range(10, 18), 0, 1)


def test_srrip_keeps_reused_lines_through_a_scan():
    srrip = {"l2_replacement": shipped("srrip")}
    assert l2_hits(counted(past_l1(*SCAN), {}, **ONE_SET)) == 2
    assert l2_hits(counted(past_l1(*SCAN), srrip, **ONE_SET)) == 4
    # With one bit, a new line is as near as a reused one, and the first ways go.
    assert l2_hits(counted(past_l1(*SCAN), srrip, {"bits": 1}, **ONE_SET)) == 2


def test_srrip_in_l1():
    one_set = {"l1_and_shared_kb": 1, "shared_carveouts_kb": [0], "l1_ways": 8}
    assert counted(in_l1(*SCAN), {}, **one_set)["l1_read_hits"] == 2 * 4
    modules = {"l1_replacement": shipped("srrip")}
    assert counted(in_l1(*SCAN), modules, **one_set)["l1_read_hits"] == 4 * 4


BYPASS = """
    class Odd(Replacement):
        bypassed: int = counter()
        def bypass(self, access):
            self.bypassed += access.line_address % 2
            return access.line_address % 2 == 1
    """


def test_a_bypassed_load_takes_as_long_as_a_miss_and_leaves_nothing(written):
    path, steps = written(BYPASS), (0, 1, 0, 1, 1)
    in_l2 = counted(past_l1(*steps), {"l2_replacement": path}, l2_partitions=1)
    assert (l2_hits(in_l2), in_l2["bypassed"]) == (1, 3)
    assert in_l2["cycles"] == counted(past_l1(0, 1, 0, 3, 5), {}, l2_partitions=1)["cycles"]
    first = counted(in_l1(*steps), {"l1_replacement": path})
    assert (first["l1_read_hits"], first["l1_bypassed"], l2_hits(first)) == (4, 3, 2)


def outcomes(counters, prefix=""):
    names = ("issued", "useful", "late", "unused", "resident")
    return [counters[f"{prefix}prefetches_{name}"] for name in names]


def test_a_stride_is_prefetched_once_it_has_been_seen_twice():
    # The third load asks for lines 9 and 12, and each later one for one more.
    lines, stride = range(0, 30, 3), {"l2_prefetcher": shipped("stride_prefetch")}
    counters = counted([*past_l1(*lines), USE], stride)
    assert outcomes(counters) == [9, 7, 0, 0, 2]
    assert (l2_hits(counters), counters["dram_read_sectors"]) == (7, 12 * 4)
    assert counters["cycles"] == counted([*past_l1(*lines), USE], {})["cycles"] - 7 * 300

    at_once = [sass("LDG.E R2, [R8]", (128 * line, 4), pc=0) for line in lines]
    assert outcomes(counted(at_once, stride)) == [9, 0, 7, 0, 2]
    in_first = counted(in_l1(*lines), {"l1_prefetcher": shipped("stride_prefetch")}, {"degree": 1})
    issued, useful, late, unused, resident = outcomes(in_first, "l1_")
    assert (issued, useful + late, unused, resident) == (8, 7, 0, 1)


def test_useless_prefetches_are_evicted_or_stay(written):
    path = written("""
        class Far(Prefetcher):
            def on_access(self, access):
                self.prefetch(access.line_address + 1000)
                self.prefetch(access.line_address)  # it is there
                self.prefetch(-1)
        """)
    counters = counted(past_l1(*range(10)), {"l2_prefetcher": path}, **ONE_SET)
    assert outcomes(counters) == [10, 0, 0, 6, 4]


@pytest.mark.parametrize(
    ("place", "scarce"),
    [
        ("l1_prefetcher", {"l1_miss_registers": 8}),
        ("l2_prefetcher", {"l2_miss_registers": 2}),
        ("l2_prefetcher", {"dram_row_cycles": 1000.0, "dram_banks": 1}),
    ],
)
def test_a_useless_prefetcher_costs_time_with_bandwidth_to_spare(written, place, scarce):
    path = written("""
        class Useless(Prefetcher):
            def on_access(self, access):
                self.prefetch(access.line_address + 100_000)
        """)

    def slowdown(**changes):
        steps = [*(stream_in(128 * line) for line in range(64)), USE]
        runs = [counted(steps, modules, **changes) for modules in ({place: path}, {})]
        with_it, without = (each["cycles"] - each["launch_cycles"] for each in runs)
        return with_it / without

    assert slowdown() < 1.15
    assert slowdown(**scarce) > 1.5


def test_two_level_stays_in_a_group_until_all_of_it_waits():
    def switches(steps, size):
        modules, parameters = {"warp_scheduler": shipped("two_level")}, {"group_size": size}
        return counted(steps, modules, parameters, warps=4, subcores_per_sm=1)["group_switches"]

    assert switches([ADD] * 20, 4) == 0
    assert switches([ADD] * 20, 2) == 1
    # Each group runs up to its use of the load. Once that is there, the second keeps its turn.
    assert switches([stream_in(0), *[ADD] * 20, USE, *[ADD] * 20], 2) == 2


def test_a_scheduler_can_hold_warps_back_and_follow_their_loads(written):
    path = written("""
        class Missed(Warp):
            misses: int
        class OldestAlone(WarpScheduler):
            issues: int = counter()
            second_misses: int = counter()
            def pick(self, warps, cycle):
                oldest = min((warp.number, at) for at, warp in enumerate(warps) if warp.live)[1]
                return oldest if warps[oldest].ready else NONE
            def on_issue(self, warps, index, cycle):
                self.issues += 1
            def on_access(self, warps, index, access):
                assert warps[index].number == access.warp
                warps[index].misses += not access.hit
                self.second_misses += warps[index].misses == 2 and not access.hit
        """)

    def steps(block, warp):
        return [*in_l1(*(100 * (4 * block + warp) + line for line in (0, 0, 1))), USE]

    shape = {"blocks": 2, "warps": 4, "sms": 1, "subcores_per_sm": 1, "max_blocks_per_sm": 1}
    held = counted(steps, {"warp_scheduler": path}, **shape)
    assert (held["issues"], held["second_misses"]) == (32, 8)
    assert held["cycles"] - held["launch_cycles"] == pytest.approx(8 * 1030, rel=0.03)


OBSERVER = """
    class Sums(Observer):
        loads: int = counter()
        stores: int = counter()
        atomics: int = counter()
        hits: int = counter()
        pcs: int = counter()
        warps: int = counter()
        on_second_sm: int = counter()
        def on_access(self, access):
            self.loads += not (access.is_write or access.is_atomic)
            self.stores += access.is_write
            self.atomics += access.is_atomic
            self.hits += access.hit
            self.pcs += access.pc
            self.warps += access.warp
            self.on_second_sm += access.sm == 1
    """


def own_lines(block, warp):
    line = 128 * (2 * block + warp)
    return [load(line), load(line), USE, store(line), sass("RED.E.ADD [R8], R10", (line, 4))]


def test_observers_see_every_access_and_change_nothing(written):
    modules = dict.fromkeys(["l1_observer", "l2_observer"], written(OBSERVER))
    seen = counted(own_lines, modules, blocks=2, warps=2)
    names = ("loads", "stores", "atomics", "hits", "pcs", "warps", "on_second_sm")
    assert [seen.pop(f"l1_{name}") for name in names] == [8, 0, 0, 4, 4 * 16, 2 * 6, 4]
    assert [seen.pop(name) for name in names] == [4, 4, 4, 4, 4 * (48 + 64), 3 * 6, 6]
    assert seen == counted(own_lines, {}, blocks=2, warps=2)


def test_counters_of_a_cut_launch_stand_for_the_whole_grid(written):
    gpu = gpu_with({"l2_observer": written(OBSERVER)}, max_blocks_per_sm=2)
    result = BUILTIN.simulate(make_trace(own_lines, 128, 2, cut=Cut(2, 16)), gpu)
    assert (result.status, result.counters["stores"]) == ("cut", 256)


def test_a_block_scheduler_chooses_the_sm_and_can_wait(written):
    path = written("""
        class Second(BlockScheduler):
            def pick(self, sms, block, cycle):
                return 1 if sms[1].blocks == 0 else NONE
        """)
    modules = {"block_scheduler": path, "l1_observer": written(OBSERVER, "sums")}
    one_by_one = counted(own_lines, modules, blocks=6, warps=2)
    assert one_by_one["l1_on_second_sm"] == one_by_one["l1_loads"] == 24
    assert one_by_one["cycles"] - one_by_one["launch_cycles"] > 6 * 530


@pytest.mark.parametrize(("hook", "sectors_a_cycle"), [("channel", 4), ("slice", 1)])
def test_a_mapping_to_one_place_gives_its_bandwidth(written, hook, sectors_a_cycle):
    path = written(f"""
        class First(AddressMapping):
            def {hook}(self, line_address, count):
                return count - 1
        """)

    def steps(block, warp):
        return [*(stream_in(128 * (2000 * block + line)) for line in range(2000)), USE]

    changes = {"sms": 4, "l2_slice_bytes_per_cycle": 32.0, "l2_partitions": 1}
    counters = counted(steps, {"address_mapping": path}, blocks=4, **changes)
    cycles = counters["cycles"] - counters["launch_cycles"]
    assert cycles == pytest.approx(4 * 2000 * 4 / sectors_a_cycle + 500, rel=0.05)


def test_a_mapping_chooses_banks_and_rows(written):
    path = written("""
        class Alternating(AddressMapping):
            banks: int = 1
            def bank(self, line_address, count):
                return line_address % self.banks
            def row(self, line_address, count):
                return line_address % 2
        """)
    for banks, misses in ((1, 8), (2, 2)):
        modules = {"address_mapping": path}
        counters = counted(past_l1(*range(8)), modules, {"banks": banks}, dram_channels=1)
        assert counters["dram_row_misses"] == misses


KEEPS_FIRST = """
    class Marked(Line):
        order: int
    class KeepsFirst(Replacement):
        fills: int = counter()
        def on_fill(self, lines, way, access):
            self.fills += 1
            lines[way].order = self.fills
        def victim(self, lines, access):
            return max((line.order, way) for way, line in enumerate(lines))[1]
    """


def test_a_history_and_a_sequence_carry_the_policys_state_and_no_counts(written, tmp_path):
    gpu = gpu_with({"l2_replacement": written(KEEPS_FIRST)}, **ONE_SET)
    # Lines 0 to 6 stay, and all others pass through the last way.
    first, second = make_trace(past_l1(*range(12))), make_trace(past_l1(20, 21, *range(7)))
    with (tmp_path / "log").open("wb") as log:
        past = Past(log)
        past.add(first)
        after_history = BUILTIN.simulate_after(past.history(), second, gpu)
    _, in_sequence = BUILTIN.simulate_sequence([first, second], gpu)
    for counters in (after_history.counters, in_sequence.counters):
        assert (l2_hits(counters), counters["fills"]) == (7, 2)


def test_the_untraced_blocks_of_a_cut_launch_evict_by_the_policy_and_uncounted(written, tmp_path):
    def steps(block, warp):
        """All stream through new lines, and the last traced block reads what the history left."""
        return past_l1(*range(7)) if block == 249 else past_l1(100 + block)

    gpu = gpu_with({"l2_replacement": written(KEEPS_FIRST)}, max_blocks_per_sm=1, **ONE_SET)
    with (tmp_path / "log").open("wb") as log:
        past = Past(log)
        past.add(make_trace(past_l1(*range(8))))
        history = past.history()
    cut = BUILTIN.simulate_after(history, make_trace(steps, 256, cut=Cut(2, 8)), gpu)
    assert (cut.status, l2_hits(cut.counters)) == ("cut", 7)
    assert cut.counters["fills"] == cut.counters["dram_read_sectors"] / 4


def test_every_edit_gives_its_own_result(written):
    text = """
        STEP = 1
        def worth(access):
            return 10 * STEP
        class Sum(Observer):
            total: int = counter()
            def on_access(self, access):
                self.total += worth(access) + 100
        """
    edits = [("", ""), ("STEP = 1", "STEP = 2"), ("10 *", "30 *"), ("+ 100", "+ 200"), ("", "")]
    gpus = [gpu_with({"l2_observer": written(text.replace(*edit))}) for edit in edits]
    totals = [BUILTIN.simulate(make_trace(past_l1(0)), gpu).counters["total"] for gpu in gpus]
    assert totals == [110, 120, 130, 210, 110]
    assert len({str(gpu.setting) for gpu in gpus}) == 4


VICTIM = """
    def helper(number):
        return number + 1
    class Mine(Replacement):
        table: list[int] = array(4)
        zero: int
        def victim(self, lines, access):
            {}
            return 0
    """
WHEN_RUN = [
    ("self.table[helper(3)] = 1", "IndexError"),
    ("lines[99].age = 1", "IndexError"),
    ("self.table[0] = 1 // self.zero", "ZeroDivisionError"),
    ("assert self.zero, 'oh no'", "AssertionError: oh no"),
    ("if not self.zero: return 8", "victim returned 8, which is not from 0 to 7"),
    ("if not self.zero: return NONE", "victim returned -1"),
    ("while not self.zero: self.table[0] += 1", "this loop does not end"),
]
WHEN_COMPILED = [
    ("self.table[0] = access.adress", "adress"),
    ("self.unknown = 1", "unknown"),
    ("self.zero = self.zero + 'one'", "add"),
    ("self.zero = missing", "missing"),
    ("self.zero += access.pc / 2", "an int cannot hold a float"),
    ("self.table[self.zero] = helper(0.5)", "an int cannot hold a float"),
]


@pytest.mark.parametrize(("statement", "said"), WHEN_RUN + WHEN_COMPILED)
def test_a_mistake_in_a_hook_is_one_line_with_its_place(written, statement, said):
    path = written(VICTIM.format(statement))
    with pytest.raises(WarpmillError, match=f"^{re.escape(str(path))}:8: .*{said}") as caught:
        counted(past_l1(*range(9)), {"l2_replacement": path}, **ONE_SET)
    assert "\n" not in str(caught.value)
    assert len(str(caught.value)) < len(str(path)) + 200


def test_recursion_is_refused(written):
    path = written(VICTIM.format("if self.zero: return self.victim(lines, access)"))
    with pytest.raises(WarpmillError, match=r"mine\.py:7: self\.victim calls itself"):
        counted([ADD], {"l2_replacement": path})


def test_everyday_python_compiles_and_random_numbers_repeat(written):
    path = written("""
        import random
        def square(number):
            return number * number // 1
        SQUARES = tuple(square(number) for number in range(4))
        class Entry:
            size: float = 0.5
            seen: list[bool] = array(2, start=True)
        class Mine(Replacement):
            entries: list[Entry] = array("l2_ways")
            checks: int = counter()
            draws: int = counter()
            def victim(self, lines, access):
                oldest = max(range(len(lines)), key=lambda way: lines[way].age)
                self.checks += min(lines, key=lambda line: -line.age).age == lines[oldest].age
                self.checks += all(each.size == 0.5 and each.seen[1] for each in self.entries)
                self.checks += not any(line.dirty for line in lines)
                self.checks += SQUARES[len(self.entries) - 5] == 9
                self.draws += random.randrange(1 << 30)
                return oldest
        """)
    first, second = (counted(past_l1(*range(9)), {"l2_replacement": path}, **ONE_SET) for _ in "12")
    assert first["checks"] == 4
    assert first["draws"] == second["draws"] > 0


@pytest.mark.parametrize(
    ("place", "base", "body", "said"),
    [
        ("warp_scheduler", "WarpScheduler", "NONE", ":4: pick has let nothing .* 100,000 cycles"),
        ("warp_scheduler", "WarpScheduler", "0", ":4: pick returned 0, but that warp is not ready"),
        ("warp_scheduler", "WarpScheduler", "cycle / 2", ":3: pick must return int"),
        ("block_scheduler", "BlockScheduler", "NONE", ":4: pick has let nothing"),
        ("block_scheduler", "BlockScheduler", "0", ":4: pick returned 0, but that SM has no room"),
    ],
)
def test_a_scheduler_that_cannot_be_obeyed(written, place, base, body, said):
    path = written(f"""
        class Mine({base}):
            def pick(self, rows, {"block, " * (place == "block_scheduler")}cycle):
                return {body}
        """)
    with pytest.raises(WarpmillError, match=f"mine.py{said}"):
        counted([load(0), USE], {place: path}, blocks=2, warps=8)


def test_a_debugger_gets_plain_python_and_the_same_result(written, monkeypatch):
    modules = {"l2_prefetcher": shipped("stride_prefetch"), "warp_scheduler": shipped("two_level")}
    compiled = counted(past_l1(*range(9)), modules, warps=8)
    monkeypatch.setenv("WARPMILL_DEBUG_MODULES", "1")
    assert counted(past_l1(*range(9)), modules, warps=8) == compiled

    stops = []
    monkeypatch.setattr("sys.breakpointhook", lambda: stops.append(True))
    path = written(VICTIM.format("breakpoint(); self.table[4] = 1"))
    with pytest.raises(WarpmillError, match=r"mine\.py:8: IndexError"):
        counted(past_l1(*range(9)), {"l2_replacement": path}, **ONE_SET)
    assert stops == [True]


def test_no_counter_can_take_the_name_of_one_of_the_models(written):
    modules = dict.fromkeys(["l1_prefetcher", "l2_prefetcher"], shipped("stride_prefetch"))
    for name in [*counted([ADD], modules), "forced_releases", "polls_skipped"]:
        path = written(f"\nclass Mine(Observer):\n    {name}: int = counter()")
        with pytest.raises(WarpmillError, match=f"mine.py:3: the model has a figure called {name}"):
            read_module(path, "l2_observer")


def test_a_counter_is_charged_its_energy_which_counts_against_the_power_limit(written):
    path = written("""
        class Table(Observer):
            lookup_pj: float = 1
            lookups: int = counter(pj="lookup_pj")
            def on_access(self, access):
                self.lookups += 1
    """)
    gpu = gpu_with({"l2_observer": path}, {"lookup_pj": 3e6}, fixed_clock=False, power_limit_w=5)
    trace = make_trace(past_l1(*range(100)))
    metrics = warpmill.simulate(trace, replace(gpu, energy_fitted_on="a card"))
    assert metrics["energy"] == metrics["energy_modules"] == 100 * 3000
    assert metrics["power_limited"] > 0.5
