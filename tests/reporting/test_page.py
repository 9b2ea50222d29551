import csv
from collections import defaultdict
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from sampling.tables import labels, model_run, table_of
from stored_results import LAUNCH_CYCLES, gpu_of, stored, took
from warpmill.models.results import LaunchResult
from warpmill.reporting.breakdown import Breakdown
from warpmill.reporting.estimates import estimate_statistics
from warpmill.reporting.histogram import histogram
from warpmill.reporting.page import write_page
from warpmill.reporting.provenance import provenance
from warpmill.reporting.result_csv import write_tables

CAUSES = ("memory", "dependence", "pipe", "barrier", "fetch", "idle")


class Page(HTMLParser):
    """The text and the table rows of each section, by its id."""

    def __init__(self, results):
        super().__init__()
        self.text, self.rows, self.tags = defaultdict(str), defaultdict(list), []
        self._section, self._open = None, []
        figures, record = estimate_statistics(results), provenance(results)
        write_page(Path("report.html"), results, Breakdown(results), figures, record)
        self.feed(Path("report.html").read_text(encoding="utf-8"))
        assert not self._open
        for section, text in self.text.items():
            self.text[section] = " ".join(text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag not in ("meta", "br", "wbr"):
            self._open.append(tag)
        self._section = dict(attributes).get("id", self._section)
        if tag == "tr":
            self.rows[self._section].append([])
        if tag in ("th", "td"):
            self.rows[self._section][-1].append("")

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        self.text[self._section] += data
        if {"th", "td"} & set(self._open):
            self.rows[self._section][-1][-1] += data.replace("\N{NO-BREAK SPACE}", " ")


def stalling(cycles, cause):
    stalls = {f"stall_{each}": 3 * cycles * (each == cause) for each in CAUSES}
    return took(cycles, issue_slots=4 * cycles, issued=cycles, **stalls)


def test_a_run_that_can_be_added_up_by_hand():
    table = table_of([1000, 1000, 2000], ["void n::small<1>(int)"] * 2 + ["big()"])
    launches = [stalling(1000, "pipe"), stalling(1000, "pipe"), stalling(5000, "memory")]
    page = Page(stored(table, launches.__getitem__))
    assert "Kernel time in all10 µs No sampling error." in page.text["headline"]
    assert "simulated 3 of 3 launches" in page.text["headline"]
    assert page.rows["by-kernel"][1:] == [
        ["1 bigMeasured: 2 µs.big()", "60.0%", "", "6 µs", "1"],
        ["2 smallMeasured: 2 µs.void n::small<1>(int)", "40.0%", "", "4 µs", "2"],
    ]
    assert "launching is 30.0% of the time" in page.text["stalls"]
    shares = {row[0].partition(":")[0]: row[1:] for row in page.rows["stalls"]}
    assert [shares[name][0] for name in ("Issued", "Memory", "Pipe")] == ["25.0%", "53.6%", "21.4%"]
    assert shares["big"][:4] == ["25.0%", "75.0%", "0.0%", "0.0%"]
    assert "./app 'a <b>'" in page.text["provenance"]
    assert "recording" not in page.text["caveats"]
    assert "generation" not in page.text["caveats"]


def test_a_sampled_run_has_its_interval_and_kernels_that_add_up():
    table = model_run(kernels=40)
    rates = np.random.default_rng(1).lognormal(0, 0.1, 40)[table.name.codes]
    cycles = table.duration_ns * rates
    results = stored(table, lambda i: took(cycles[i]), method="ratio")
    whole = estimate_statistics(results)[0]
    page = Page(results)
    assert f"{whole.low / 1e6:.3g} to {whole.high / 1e6:.3g} ms" in page.text["headline"]
    assert page.rows["by-kernel"][-1][0] == "28 others"
    assert sum(int(row[5].replace(",", "")) for row in page.rows["by-kernel"][1:]) == len(table)

    kernels = Breakdown(results).by("kernel")
    assert sum(kernel.time.value for kernel in kernels) == pytest.approx(whole.value)
    assert any(not kernel.simulated for kernel in kernels)
    # The plan's weights alone would give those nothing, and their neighbours too much.
    truth = np.bincount(table.name.codes, cycles + LAUNCH_CYCLES)
    for kernel in kernels:
        true = truth[table.name.strings.index(kernel.name)]
        assert kernel.time.value == pytest.approx(true, rel=0.1 if kernel.simulated else 0.35)


def test_names_stay_text():
    names = [
        "</code><script>alert(1)</script>",
        'k<a & b, "c">(x)',
        "=cmd|' /C calc'!A0",
        "{{7*7}}",
    ]
    change = {"kind": "opcode", "what": "<img src=x>", "assumed": "&amp;", "count": 1}
    launches = [*[replace(took(5), substitutions=[change])] * 3, LaunchResult("crashed", "@<hr>")]
    results = stored(table_of([10] * 4, names), launches.__getitem__)
    page = Page(results)
    assert all(name in page.text["by-kernel"] for name in names)
    assert page.rows["substitutions"][1] == ["opcode", "<img src=x>", "&amp;", "3"]
    assert "Launch 3, {{7*7}}: crashed: @<hr>" in page.text["caveats"]
    assert not {"script", "img", "hr", "link"} & {tag for tag, _ in page.tags}
    assert not any({"src", "href"} & attributes.keys() for _, attributes in page.tags)

    write_tables(results, [], Path("stats.csv"), Path("kernels.csv"))
    rows = list(csv.DictReader(Path("kernels.csv").read_text().splitlines()))
    assert [row["name"] for row in rows] == [*names[:2], "'" + names[2], names[3]]
    assert rows[3]["message"] == "'@<hr>"


def test_the_page_leads_with_steps_operators_the_verdict_and_rooflines():
    names = ["fill", *["gemm", "add"] * 3]
    marks = {"operator": ["", *["<b>mm", "add"] * 3], "module": ["", *["n.0.up", "n.1.up"] * 3]}
    table = replace(table_of([1000] * 7, names), **{k: labels(v) for k, v in marks.items()})
    idle = dict.fromkeys(("tensor_cycles", "load_store_cycles", "l2_busy_bytes", "warp_cycles"), 0)
    streaming = {"dram_read_sectors": 2_400_000_000, "tensor_flops": 10**12, "grid_blocks": 1}
    streaming["dram_row_misses"] = 0
    counters = stalling(10**8, "memory").counters | idle | streaming | {"warp_slot_cycles": 10**10}
    page = Page(stored(table, lambda _: LaunchResult("ok", counters=counters)))
    assert "Kernel time a step200 ms" in page.text["headline"]
    assert "bound by DRAM bandwidth: 768 of 870 GB/s" in page.text["headline"]
    assert page.rows["by-operator"][1][0].startswith("<b>mmIt is bound by DRAM")
    assert [row[0][:6] + row[3] for row in page.rows["by-module"][1:2]] == ["n.*.up600 ms"]
    assert "gemm: 10 TFLOP/s at 13 FLOP per byte" in page.text["rooflines"]
    assert "Read from DRAM538 GB" in page.text["rooflines"]
    assert "n.<wbr>*.<wbr>up" in Path("report.html").read_text()


def test_every_caveat_is_on_the_page():
    foreign = {"kind": "generation", "what": "sm_90 code", "assumed": "", "count": 1}
    spin = foreign | {"kind": "spin"}
    launches = [
        replace(took(100), status="cut", substitutions=[foreign, spin]),
        took(100),
        LaunchResult("unsupported", "too much shared memory"),
    ]
    table = table_of([500, 300, 200], ["a", "b", "c"])
    results = stored(table, launches.__getitem__, profile={"source": "recording"})
    results.simulation.untraced = {7: "the tracer never saw it"}
    page = Page(results)
    for caveat in (
        "come from a recording",
        "another generation than the simulated sm_70",
        "Other substitutions and repairs: 1",
        "Cut launches stand for 50.0% of the time",
        "20.0% of the time have no result",
        "Launch 2, c: unsupported: too much shared memory",
        "no trace: 1. The first is 7: the tracer never saw it",
        "empty caches",
    ):
        assert caveat in page.text["caveats"]
    assert "No sampling error" not in page.text["headline"]


def test_a_simulator_that_gives_only_cycles_for_traces_with_no_profile():
    profile = {"source": "imported traces", "gpus": [], "timed": False}
    results = stored(table_of([0, 0]), lambda _: took(0, own_counter=2), profile=profile)
    parameters = gpu_of().parameters
    results.simulation.gpu = replace(gpu_of(), simulator="macsim", parameters=parameters)
    page = Page(results)
    assert "no stall breakdown: MacSim gave none" in page.text["stalls"]
    assert "no histogram" in page.text["sample"]
    assert "Measured" not in page.text["by-kernel"]
    assert "no verdict" in page.text["bounds"]
    assert ["own_counter", "4", "", "count"] in page.rows["metrics"]
    assert not any("None" in text or "nan" in text for text in page.text.values())


def test_a_sample_with_no_interval_says_so():
    results = stored(table_of([10] * 5), lambda _: took(7), method="random")
    assert "No sampling interval" in Page(results).text["headline"]


def test_launches_after_a_limit_are_left_out():
    limit = "stopped by -gpgpu_max_cycle"
    launches = [took(1000), replace(took(0), status="limit", message=limit)]
    launches.append(LaunchResult("limit", limit))
    table, gpu = table_of([10] * 3, ["a", "b", "c"]), gpu_of(cache_start="sequence")
    results = stored(table, launches.__getitem__, gpu)
    kernels = Breakdown(results).by("kernel")
    assert [(each.name, each.time.value) for each in kernels] == [("a", 2000), ("b", 1000)]
    assert "the figures end there" in Page(results).text["caveats"]


@pytest.mark.parametrize("durations", [[1000], [0, 999, 1000, 1000], [1, 3, 10**12], [2000, 4999]])
def test_the_histogram_holds_every_timed_launch(durations):
    drawn = histogram(np.array(durations), np.array([len(durations) - 1]))
    assert sum(each.launches for each in drawn.bins) == np.count_nonzero(durations)
    assert sum(each.time_share for each in drawn.bins) == pytest.approx(1)
    (place,) = [at for at, each in enumerate(drawn.bins) if each.simulated]
    assert drawn.bins[place].from_ns <= durations[-1] < drawn.bins[place].to_ns
    assert place <= drawn.marks[0] * len(drawn.bins) <= place + 1
    assert 2 <= len(drawn.ticks) <= 5
    assert max(each.time_share for each in drawn.bins) <= drawn.shares[-1] <= 1


def test_the_page_and_the_provenance_hold_no_secret_and_no_home():
    table = table_of([100, 200])
    failure = LaunchResult(
        "crashed", "/home/alice/sim/shader.cc:7", repeat="KEY=s3cret /home/alice/a"
    )
    results = stored(table, lambda launch: failure if launch else took(5))
    private = {"command": ["a", "--api-key", "s3cret"], "region": {"nvtx": "load /home/alice/set"}}
    results = replace(results, workload=results.workload.model_copy(update=private))
    record = provenance(results)
    assert record["workload"]["command"] == ["a", "--api-key", "${WARPMILL_SECRET_API_KEY}"]
    assert record["failures"][1]["message"] == "~/sim/shader.cc:7"
    results.workload.command[:] = record["workload"]["command"]  # as its request has it
    write_tables(results, [], Path("stats.csv"), Path("kernels.csv"))
    shown = f"{record} {Page(results).text} {Path('kernels.csv').read_text()}"
    assert "load ~/set" in shown and "alice" not in shown and "s3cret" not in shown


def test_what_was_summed_and_what_was_rounded_are_caveats():
    table = replace(table_of([100, 200]), device=np.arange(2))
    gpu = gpu_of("SM90_H100", l2_slices=81, l2_kb=1001)
    results = stored(table, lambda _: took(5), gpu, profile={"busy_ns": 200, "gpus": []})
    text = Page(results).text["caveats"]
    assert "the launches of 2 devices" in text and "in the profile they overlap" in text
    assert "rounded from 81 to 80" in text and "rounded from 1001 to 1000" in text
    assert gpu_of("SM90_H100-L2_HALF").roundings == gpu_of("SM7_QV100").roundings == []
