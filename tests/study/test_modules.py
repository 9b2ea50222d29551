"""Modules as a study names them: in GPUs' files, in overlays, in sweeps and in jobs."""

import re
from pathlib import Path
from textwrap import dedent

import pytest

import warpmill
from one_warp import one_warp
from studies import ScratchStudy
from timing.handmade import load, make_trace
from warpmill._core.errors import WarpmillError
from warpmill.sources import PROJECT
from warpmill.study.create import create_study
from warpmill.study.study import Study
from warpmill.study.sweeps import load_sweep

pytestmark = pytest.mark.usefixtures("in_a_study")

HEAD = "from warpmill.modules import *\n"
SUMS = """\
from warpmill.modules import Warp, WarpScheduler, counter

WORTH = 1


class Sums(WarpScheduler[Warp]):
    factor: int = 1
    issues: int = counter()

    def on_issue(self, warps: list[Warp], index: int, cycle: int) -> None:
        self.issues += WORTH * self.factor
"""


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else dedent(text).encode())


def overlay(name, modules):
    write(f"config/gpus/{name}.yaml", f"kind: overlay\nmodules: {{{modules}}}")


def parameters(name):
    return warpmill.load_gpu(name).module_parameters


def test_overlays_choose_modules_and_their_parameters_from_left_to_right():
    overlay("WIDE", "l1_replacement: srrip, l2_replacement: {name: srrip, bits: 4}")
    overlay("PLAIN", "l2_replacement: none")
    assert parameters("H100-SRRIP") == {"srrip_bits": 2}
    assert parameters("H100-SRRIP-srrip_bits_3-SRRIP") == {"srrip_bits": 3}
    assert 8 in parameters("H100-STRIDE_PREFETCH-stride_prefetch_degree_8").values()
    wide = warpmill.load_gpu("H100-WIDE").modules
    assert [each.parameters for each in wide.values()] == [{"bits": 2}, {"bits": 4}]
    assert warpmill.load_gpu("H100-SRRIP-PLAIN").setting == warpmill.load_gpu("H100").setting
    assert warpmill.load_gpu("H100-TWO_LEVEL-LRR").setting == warpmill.load_gpu("H100-LRR").setting


def test_a_results_key_has_the_text_and_the_parameters_but_not_the_place_of_the_file():
    shipped = warpmill.load_gpu("H100-SRRIP").setting
    assert warpmill.load_gpu("H100-SRRIP-srrip_bits_2").setting == shipped
    assert warpmill.load_gpu("H100-SRRIP-srrip_bits_3").setting != shipped
    text = (PROJECT / "modules/srrip.py").read_text()
    write("modules/srrip.py", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert warpmill.load_gpu("H100-SRRIP").setting == shipped
    write("modules/srrip.py", text.replace("distance = 0", "distance = 1"))
    assert warpmill.load_gpu("H100-SRRIP").setting != shipped


@pytest.mark.parametrize(
    ("modules", "name", "said"),
    [
        ("l2_replacment: srrip", "", "MINE.yaml: modules: unknown place .* mean l2_replacement"),
        ("l2_replacement: srip", "", "MINE.yaml: modules.l2_replacement: unknown module .*srrip"),
        ("l2_replacement: {name: srrip, bit: 3}", "", "unknown parameter 'bit'; did you mean bits"),
        ("l2_replacement: {bits: 3}", "", "modules.l2_replacement.name: it is required"),
        ("l2_replacement: srrip", "-srrip_bits_2p5", "overlay srrip_bits_2p5: .* not an integer"),
        ("l2_prefetcher: srrip", "", "srrip.py:1: it needs a class that derives from Prefetcher"),
        ("", "-srrip_bits_3", "unknown GPU overlay 'srrip_bits_3'"),
        ("l2_replacement: srrip", "-ACCELSIM", "accelsim cannot run the module srrip; ask for"),
        ("l2_replacement: srrip", "-MACSIM", "macsim cannot run the module srrip"),
        ("l2_replacement: srrip", "-GPGPUSIM", "gpgpusim cannot run the module srrip"),
    ],
)
def test_a_bad_choice_is_refused(modules, name, said):
    overlay("MINE", modules)
    with pytest.raises(WarpmillError, match=said):
        warpmill.load_gpu(f"H100-MINE{name}")


@pytest.mark.parametrize(
    ("third_line", "said"),
    [
        ("    def victim(self, lines, access)", "expected ':'"),
        ("    def on_hti(self, lines, way, access): pass", "unknown hook 'on_hti'; .* on_hit"),
        ("    def __init__(self): pass", "unknown hook '__init__'"),
        ("    def victim(self, lines): return 0", r"victim takes \(self, lines, access\)"),
        ("    limit = 3", "limit needs a type"),
        ("    limit: int = 0.5", "0.5 is not of type int"),
        ("    limit: str", "limit must be an int"),
        ("    table: list[int]", r"declare a list as in `table: list\[int\] = array\(16\)`"),
        ("    table: list[int] = array('wais')", "unknown parameter 'wais'"),
        ("    table: list[int] = array(0)", "an array's length is a whole number above 0"),
        ("    table: list[int] = array(1 << 40)", "table takes more than"),
        ("    share: float = counter()", "a counter is an int"),
        ("    seen: int = counter(pj=-1)", "pj is a number of 0 or more, or the name"),
        ("    seen: int = counter(pj='cost')", "pj is a number .* not 'cost'"),
        ("    limit: int = 1 // 0", "ZeroDivisionError"),
        ("    import helpers", "a module is one file, and cannot import helpers"),
    ],
)
def test_a_mistake_in_a_declaration_has_its_line(third_line, said):
    overlay("MINE", "l2_replacement: mine")
    write("modules/mine.py", f"{HEAD}class Mine(Replacement):\n{third_line}\n")
    with pytest.raises(WarpmillError, match=f"^modules/mine.py:3: {said}"):
        warpmill.simulate(make_trace([load(0)]), "H100-MINE")


def test_two_modules_cannot_share_a_counter():
    write("modules/sums.py", SUMS)
    write("modules/seen.py", f"{HEAD}class Seen(Observer):\n    issues: int = counter()")
    overlay("MINE", "warp_scheduler: sums, l2_observer: seen")
    with pytest.raises(WarpmillError, match=r"seen\.py and modules/sums\.py both have a counter"):
        warpmill.load_gpu("H100-MINE")


def sweep(keys):
    write("apps/tiny/app.yaml", "traces: traces")
    write("apps/tiny/traces/kernel-1.traceg", one_warp(2))
    entry = f"s: {{workloads: [tiny], baseline: H100, {keys}}}"
    write("config/config.yaml", f"sweeps: {{{entry}}}\nsimulation: {{shards: 1}}")
    return load_sweep(Study(Path()), "s").gpus


def test_a_modules_parameter_is_an_axis_of_the_gpus_that_have_it():
    assert sweep("overlays: [none, SRRIP, LRR], parameters: {srrip_bits: [1, 3]}") == {
        "H100": ["none", ""],
        "H100-SRRIP-srrip_bits_1": ["SRRIP", "1"],
        "H100-SRRIP-srrip_bits_3": ["SRRIP", "3"],
        "H100-LRR": ["LRR", ""],
    }
    with pytest.raises(WarpmillError, match="parameter 'srrip_bit'; did you mean srrip_bits"):
        sweep("overlays: [SRRIP], parameters: {srrip_bit: [1, 3]}")


def test_a_new_study_has_a_folder_for_modules():
    create_study(Path(), "workloads: []")
    assert "code that runs" in Path("modules/README.md").read_text()


def test_the_shipped_modules_are_short():
    lengths = [len(path.read_text().splitlines()) for path in (PROJECT / "modules").glob("*.py")]
    assert lengths
    assert max(lengths) < 50


@pytest.mark.slow
def test_the_manuals_example_keeps_part_of_a_loop_that_lru_loses():
    page = (PROJECT / "docs/modules.md").read_text()
    for name, language in (("modules/bip.py", "python"), ("config/gpus/BIP.yaml", "yaml")):
        assert f"`{name}`" in page
        write(name, re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1])
    loop = [load(128 * line, opcode="LDG.E.STRONG.GPU", pc=0) for line in range(12)] * 4
    small = "QV100-l2_kb_1-l2_ways_8"
    assert warpmill.simulate(make_trace(loop), small)["l2_hit_rate"] == 0
    result = warpmill.simulate(make_trace(loop), f"{small}-BIP-bip_period_2")
    assert result["l2_hit_rate"] > 0
    assert result["counters"]["fills"] == round(48 * (1 - result["l2_hit_rate"]))


def test_the_manual_names_every_place_hook_and_field():
    from warpmill import modules
    from warpmill.models.modules import PLACES

    words = set(re.findall(r"\w+", (PROJECT / "docs/modules.md").read_text()))
    hooks = {name for kind in PLACES.values() for name in vars(kind) if name[0] != "_"}
    rows = modules.Access, modules.Line, modules.Warp, modules.Sm
    fields = {name for row in rows for name in row.__annotations__}
    assert {*PLACES, *hooks, *fields, *modules.PREFETCH_COUNTERS} - words == set()


@pytest.mark.slow
def test_jobs_report_counters_and_an_edit_reruns_only_the_gpus_that_use_the_file():
    study, summary = ScratchStudy(Path.cwd()), "results/sweeps/s/summary.csv"
    write("modules/sums.py", SUMS)
    overlay("SUMS", "warp_scheduler: sums")
    sweep("overlays: [SUMS], parameters: {sums_factor: [3]}")
    gpu = "H100-SUMS-sums_factor_3"
    targets = summary, f"results/tiny/{gpu}/stats.csv"

    def issues():
        row = study.rows(summary)[1]
        assert row["issues"] == row["issues_ci_low"] == row["issues_ci_high"]
        assert row["issues"] == study.rows(f"results/tiny/{gpu}/kernels.csv")[0]["issues"]
        stats = {each["metric"]: each["value"] for each in study.rows(targets[1])}
        assert row["issues"] == stats["issues"]
        return int(row["issues"]) / int(row["warp_instructions"])

    assert len(study.build(*targets).simulated) == 2
    assert issues() == 3
    study.edit("modules/sums.py", "WORTH = 1", "WORTH = 2")
    assert len(study.build(*targets).simulated) == 1
    assert issues() == 6
    study.edit("modules/sums.py", "WORTH * self", "warps[99].pc * self")
    assert "modules/sums.py:11: IndexError" in study.snakemake(*targets).complaint
