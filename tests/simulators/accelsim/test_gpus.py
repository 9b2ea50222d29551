"""GPU names, parameters and options, against a made-up install."""

import codecs
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulators.accelsim.installs import CONFIG, TRACE_CONFIG, write
from warpmill._core.errors import WarpmillError
from warpmill.models.config import Config, Tools
from warpmill.simulators.accelsim.hardware import SETTABLE
from warpmill.simulators.accelsim.options import format_options, parse_options, read_options
from warpmill.study.config import load_config
from warpmill.study.gpus import SHIPPED, load_gpu

CLOCKS, L2 = "-gpgpu_clock_domains", "-gpgpu_cache:dl2"


def overlay(text):
    return f"kind: overlay\n{text}"


def own_gpu(config=CONFIG, folder="gpus/MINE"):
    write(Path(folder, "trace.config"), TRACE_CONFIG)
    return write(Path(folder, "gpgpusim.config"), config)


def changes(site, name, **files):
    before, after = site.gpu("QV100").options, site.gpu(name, **files).options
    return {key: value for key, value in after.items() if before.get(key) != value}


def test_options_follow_the_rules_of_accel_sims_parser():
    write(Path("more"), "-c 9 -d 4")
    text = '-a 1 # -a 2\n-switch -b "x\n   y" -c 3 -n -1 -config more -trace t -d 5 -last'
    assert parse_options(text, "it", Path()) == {
        **{"-a": "1", "-switch": "1", "-b": "x y", "-c": "9"},
        **{"-n": "-1", "-d": "5", "-last": "1"},
    }


@given(st.dictionaries(st.from_regex(r"-x[a-z:]{0,3}", fullmatch=True), st.text("a1:,; ")))
def test_written_options_are_read_back(options):
    options = {name: " ".join(value.split()) for name, value in options.items()}
    assert parse_options(format_options(options), "it", Path()) == options


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CONFIG.encode(),
        CONFIG.replace("\n", "\r\n").encode("utf-16"),
        CONFIG.replace("\n", "\r").replace(" ", "\t").encode(),
        CONFIG.replace("a comment", "a\u2028b\fc").encode(),
    ],
)
def test_a_config_is_read_however_it_was_saved(saved):
    Path("saved").write_bytes(saved)
    assert read_options(Path("saved")) == parse_options(CONFIG, "it", Path())


@pytest.mark.parametrize("name", ["SM7_QV100", "QV100", "SMALL", "SMALL-SASS", "QV100-ACCELSIM"])
def test_a_name_gives_the_installs_config_with_its_trace_config(made_up, name):
    assert made_up.gpu(name).options == parse_options(CONFIG + TRACE_CONFIG, "it", Path())


def test_each_simulator_takes_its_own_description_of_a_name(made_up):
    assert made_up.gpu("QV100").parameters.sms == 20
    assert made_up.gpu("QV100-BUILTIN").parameters == load_gpu("QV100").parameters


def test_an_unchanged_copy_of_a_shipped_preset_does_not_hide_the_installs(made_up):
    shipped = (SHIPPED / "SM7_QV100.yaml").read_text()
    assert made_up.gpu("QV100", SM7_QV100=shipped).parameters.sms == 20
    with pytest.raises(WarpmillError, match="for the built-in model alone"):
        made_up.gpu("SM7_QV100", SM7_QV100=shipped.replace("sms: 80", "sms: 40"))


def test_extras_apply_in_order_and_over_trace_config(made_up):
    latency = overlay("options:\n- -trace_opcode_latency_initiation_sp 9,1")
    assert changes(made_up, "QV100-4SM-SMS_DOUBLE-X", X=latency) == {
        "-gpgpu_n_clusters": "4",
        "-trace_opcode_latency_initiation_sp": "9,1",
    }


def test_options_win_over_the_parameters_beside_them(made_up):
    both = overlay("parameters: {sms: 40}\noptions: -gpgpu_n_clusters 3")
    assert made_up.gpu("QV100-X", X=both).parameters.sms == 6


def test_an_extra_with_an_options_old_name_works(made_up):
    assert changes(made_up, "QV100-NO_L1") == {"-gpgpu_gmem_skip_L1D": "1"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("SMS_DOUBLE", {"-gpgpu_n_clusters": "20"}),
        ("L1_DOUBLE", {"-gpgpu_unified_l1d_size": "128"}),
        ("L2_DOUBLE", {L2: "S:64:128:8,L:B:m:L:P,A:64:4,8:0,32"}),
        # Hashed indexing stops at 64 sets.
        ("L2_DOUBLE-L2_DOUBLE", {L2: "S:64:128:16,L:B:m:L:P,A:64:4,8:0,32"}),
        ("DRAM_DOUBLE", {CLOCKS: "1000.0:1000.0:500.0:1600"}),
        ("GTO", {"-gpgpu_scheduler": "gto"}),
        ("X", {CLOCKS: "1500:1500:750:800.0"}),
    ],
)
def test_common_parameters_are_translated(made_up, name, expected):
    assert changes(made_up, f"QV100-{name}", X=overlay("scale: {clock_mhz: 1.5}")) == expected


def test_every_settable_parameter_reads_back(made_up):
    wanted = {
        **{"clock_mhz": 1200, "sms": 6, "launch_cycles": 7, "max_warps_per_sm": 48},
        **{"max_blocks_per_sm": 9, "registers_per_sm": 4096, "shared_carveouts_kb": [8, 80]},
        **{"l1_and_shared_kb": 96, "warp_scheduler": "oldest", "shared_latency": 11},
        **{"l2_kb": 384, "dram_gb_per_s": 256},
    }
    assert wanted.keys() == set(SETTABLE)
    parameters = made_up.gpu("QV100-X", X=overlay(f"parameters: {wanted}")).parameters.model_dump()
    assert {name: parameters[name] for name in wanted} == wanted


def test_a_file_that_an_option_names_counts_by_its_content(made_up):
    before = made_up.gpu("QV100-POWER")
    Path(before.files["watts.xml"]["path"]).write_text("<watts more/>")
    assert made_up.gpu("QV100-POWER").setting != before.setting
    assert made_up.gpu("QV100").files == {}

    write(Path("gpus/xml/mine.xml"), "<mine/>")
    mine = made_up.gpu("QV100-X", X=overlay("options: -accelwattch_xml_file xml/mine.xml"))
    assert (mine.options["-accelwattch_xml_file"], [*mine.files]) == ("mine.xml", ["mine.xml"])


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("SM90_H100", "", "for the built-in model alone.*one of SM7_QV100, SM80_NEWER"),
        ("gone/gpgpusim.config", "", "no gpgpusim.config at that path"),
        ("SMAL", "", "did you mean SMALL"),
        ("GONE", "", r"define-standard-cfgs.yml: GONE.base_file: there is no file /"),
        ("QV100-1K_INSN", "", "-gpgpu_max_insn limits a whole run.*QV100-1K_INSN-SEQUENCE"),
        ("QV100-WARM", "", "accelsim cannot honour cache_start: warm"),
        ("QV100-NO_L1-BUILTIN", "", "NO_L1: the built-in model cannot honour -gmem_skip_L1D"),
        ("QV100-X", "parameters: {l2_far_cycles: 9}", "X.yaml: Accel-Sim cannot honour l2_far"),
        ("QV100-X", "parameters: {dram_channels: 8}", "cannot honour dram_channels: 8"),
        ("QV100-X", "parameters: {sms: 7}", "cannot honour sms: 7; .* steps of 2"),
        ("QV100-X", "parameters: {l2_kb: 300}", "steps of 32"),
        ("QV100-X", "scale: {l1_ways: 2}", "X.yaml: scale: this GPU has no l1_ways"),
        ("QV100-X", "options: gpgpu_n_mem 4", "X.yaml: options, line 1: expected an option"),
        ("QV100-X", "options: '-a \"b'", "a quotation is not closed"),
        ("QV100-X", "gpgpusim_config: a", "only a preset"),
    ],
)
def test_what_cannot_be_honoured_is_refused(made_up, name, text, complaint):
    with pytest.raises(WarpmillError, match=complaint):
        made_up.gpu(name, X=overlay(text))


@pytest.mark.parametrize(("place", "complaint"), [(None, "set tools.acc"), (".", "no checkout")])
def test_accel_sim_needs_an_install_and_the_built_in_model_does_not(place, complaint):
    config = Config(tools=Tools(accelsim=place))
    assert load_gpu("QV100-L2_DOUBLE", config=config).simulator == "builtin"
    with pytest.raises(WarpmillError, match=complaint):
        load_gpu("QV100-ACCELSIM", config=config)


def test_a_users_own_files_serve_accel_sim(made_up):
    config = own_gpu(CONFIG + "-my_prefetcher 1")
    assert made_up.gpu("MINE").options["-my_prefetcher"] == "1"
    config.with_name("trace.config").unlink()
    with pytest.raises(WarpmillError, match=r"needs a trace\.config"):
        made_up.gpu("MINE")


@pytest.mark.parametrize(
    "name", ["MINE", "LINKED", "DEFINED", "gpus/MINE", "gpus/MINE/gpgpusim.config", "my-gpus/a-b"]
)
def test_the_built_in_model_takes_a_gpgpusim_config(name):
    own_gpu(), own_gpu(folder="my-gpus/a-b")
    write(Path("gpus/LINKED.yaml"), "kind: preset\ngpgpusim_config: MINE/gpgpusim.config")
    write(Path("gpus/define-mine.yml"), "DEFINED: {base_file: MINE/gpgpusim.config}")
    gpu = load_gpu(name, [Path("gpus")])
    assert gpu.parameters == load_gpu("QV100").parameters.changed(
        l2_clock_mhz=1000,
        fp64_tensor_fma_per_cycle=4,
        sms=20,
        clock_mhz=1000,
        launch_cycles=100,
        max_warps_per_sm=32,
        max_blocks_per_sm=8,
        registers_per_sm=32768,
        subcores_per_sm=2,
        l1_and_shared_kb=64,
        shared_carveouts_kb=[0, 16, 48],
        warp_scheduler="lrr",
        fp32_lanes=8,
        alu_latency=5,
        l2_kb=256,
        l2_ways=8,
        l2_slices=8,
        dram_gb_per_s=102.4,
        dram_channels=4,
        dram_latency_ns=50 + 40 / 0.8,
        l1_miss_registers=64,
        l2_miss_registers=2 * 64,
        dram_banks=8,
        dram_row_open_ns=24 / 0.8,
        dram_row_cycles=0,
        dram_activation_cycles=0,
        dram_write_activation_cycles=0,
        # From the defaults of GPGPU-Sim and Accel-Sim.
        int_lanes=32,
        fp64_lanes=16,
        sfu_lanes=16,
        tensor_fma_per_cycle=64,
        fp64_latency=6,
        sfu_latency=6,
        shared_latency=3,
        l1_latency=9,
        l2_latency=101,
    )
    assert gpu.ignored == [
        "-gpgpu_clock_domains(L2=500.0)",
        "-gpgpu_shmem_size",
        "-gpgpu_cache:dl1(sets=4,ways=32,allocation=m,write_allocation=L,indexing=L,mshr_kind=A,"
        "mshr_merges=4,miss_queue=8,result_queue=0,port_bytes=32)",
        "-gpgpu_gmem_skip_L1D",
        f"{L2}(allocation=m,write_allocation=L,indexing=P,mshr_kind=A,mshr_merges=4,"
        "miss_queue=8,result_queue=0,port_bytes=32)",
        *("-gpgpu_dram_burst_length", "-specialized_unit_1"),
    ]
    assert load_gpu(f"{name}-L2_DOUBLE", [Path("gpus")]).parameters.l2_kb == 512


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (CONFIG + "-gpgpu_scheduler two_level_active:6:0:1", "cannot honour -gpgpu_scheduler two"),
        (CONFIG + "-gpgpu_n_mem many", "cannot honour -gpgpu_n_mem many"),
        (CONFIG + "-gpgpu_clock_domains nan:1:1:1", "cannot honour -gpgpu_clock_domains"),
        (CONFIG + "-gpgpu_n_clusters 0", "as parameters: sms: 0 is less"),
        (CONFIG + "-config gpgpusim.config", "includes itself"),
        ("", "not a whole GPU"),
        ("\0", "not a text file"),
    ],
)
def test_a_faulty_config_is_refused(text, complaint):
    own_gpu(text)
    with pytest.raises(WarpmillError, match=rf"gpus/MINE/gpgpusim\.config.*{complaint}"):
        load_gpu("MINE", [Path("gpus")])


def test_the_cache_start_comes_from_an_overlay_the_config_or_the_simulator(made_up):
    assert made_up.gpu("QV100").cache_start == "cold"
    made_up.config = made_up.config.model_copy(update={"cache_start": "sequence"})
    ordered, cold = made_up.gpu("QV100"), made_up.gpu("QV100-COLD")
    assert (ordered.cache_start, cold.cache_start) == ("sequence", "cold")
    assert ordered.setting != cold.setting


@pytest.mark.parametrize(
    ("statistics", "complaint"),
    [
        ({"hits": {"pattern": "hits"}}, "statistics.hits.pattern: it needs one"),
        ({"hits": {"pattern": "(("}}, "not a regular expression"),
        ({"hits": {"pattern": "(.)", "kind": "cont"}}, "did you mean count"),
        ({"cycles": {"pattern": "(.)"}}, "own tables use that name"),
        ({"=a,b": {"pattern": "(.)"}}, "a name is a letter"),
        ({"hits": None}, "statistics.hits"),
    ],
)
def test_a_faulty_pattern_is_refused(statistics, complaint):
    with pytest.raises(WarpmillError, match=complaint):
        load_config(Path(), {"statistics": statistics})
