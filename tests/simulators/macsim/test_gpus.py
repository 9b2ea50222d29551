from pathlib import Path

import pytest

from simulators.accelsim.installs import write
from simulators.macsim.installs import PARAMS, Site, make_install
from warpmill._core.errors import WarpmillError
from warpmill.models.config import Config
from warpmill.simulators.macsim.hardware import Machine
from warpmill.study.gpus import load_gpu

pytestmark = pytest.mark.usefixtures("in_a_study")


@pytest.fixture
def site(tmp_path):
    write(Path("gpus/MINE/params.in"), PARAMS)
    return Site(make_install(tmp_path / "made up"))


def test_a_params_file_is_a_gpu_and_its_first_value_wins(site):
    gpu = load_gpu("MINE", [Path("gpus")], Config(tools=site.config.tools))
    assert (gpu.simulator, gpu.ignored) == ("macsim", [])
    assert gpu.parameters.model_dump() == {
        "sms": 4,
        "clock_mhz": 1000,
        "max_warps_per_sm": 64,
        "max_blocks_per_sm": 8,
        "l2_kb": 512,
        "dram_gb_per_s": 400,
        "traced_occupancy": False,
    }
    assert (gpu.options["--debug_print_trace"], gpu.options["--max_insts"]) == ("0", "4294967295")


def test_a_params_file_may_be_saved_as_people_save_it(site):
    clean = site.gpu("MINE")
    text = "\ufeff" + PARAMS.replace(" ", " \t ").replace("\n", "  \r\n\r\n")
    Path("gpus/MINE/params.in").write_bytes(text.encode())
    assert site.gpu("MINE") == clean


def test_a_preset_sets_the_translated_parameters_and_lists_the_rest(site):
    gpu = site.gpu("SM7_QV100")
    knobs = ("num_sim_small_cores", "max_block_per_core", "clock_gpu", "clock_mc", "dram_bus_width")
    assert [gpu.options[f"--{name}"] for name in knobs] == ["80", "32", "1.132", "1.132", "96"]
    assert (gpu.parameters.l2_kb, gpu.parameters.traced_occupancy) == (6144, True)
    assert "fp32_lanes" in gpu.ignored and "sms" not in gpu.ignored


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("MINE-SMS_DOUBLE", "sms", 8),
        ("MINE-L2_HALF", "l2_kb", 256),
        ("MINE-L2_DOUBLE-L2_DOUBLE-L2_DOUBLE", "l2_kb", 4096),
        ("MINE-DRAM_DOUBLE", "dram_gb_per_s", 800),
    ],
)
def test_overlays_scale(site, name, parameter, value):
    assert site.gpu(name).parameters == site.gpu("MINE").parameters.model_copy(
        update={parameter: value}
    )


def test_a_faster_clock_leaves_drams_bandwidth(site):
    parameters = site.gpu("MINE", "parameters: {clock_mhz: 2000}").parameters
    assert (parameters.clock_mhz, parameters.dram_gb_per_s) == (2000, 400)


def test_options_come_last(site):
    overlay = "parameters: {max_blocks_per_sm: 2}\noptions: ['--max_block_per_core=3 # why']"
    parameters = site.gpu("QV100", overlay).parameters
    assert (parameters.max_blocks_per_sm, parameters.traced_occupancy) == (3, False)


def test_unequal_clocks_are_cut_to_tenths(site):
    gpu = site.gpu("MINE", "options: --clock_gpu=1.5 --clock_mc=0.89")
    assert gpu.parameters.dram_gb_per_s == 400 * 0.8
    assert Machine(gpu.options, "").ticks_per_cycle() == 120 // 15


@pytest.mark.parametrize(
    ("name", "overlay", "complaint"),
    [
        ("QV100-GTO", None, "GTO.yaml: MacSim cannot honour warp_scheduler"),
        ("QV100-L1_DOUBLE", None, "L1_DOUBLE.yaml: .*l1_and_shared_kb"),
        ("QV100-WARM", None, "macsim cannot honour cache_start: warm"),
        ("H100", None, "132 SMs, and this MacSim at most 128"),
        ("MINE", "parameters: {dram_gb_per_s: 12}", "nearest that it can have is 16"),
        ("MINE", "options: --llc_latncy=5", "unknown knob .* did you mean llc_latency"),
        ("MINE", "options: --llc_latency=fast", "of type uns, and cannot be 'fast'"),
        ("MINE", "options: --llc_latency=-5", "of type uns, and cannot be '-5'"),
        ("MINE", "options: --llc_latency 5", "expected --knob=value, at '--llc_latency'"),
        ("MINE", "options: --clock_gpu=0", "clock_gpu needs a positive number"),
        ("MINE", "options: --max_insts=5", "warpmill sets --max_insts"),
        ("MINE", "options: -gpgpu_n_mem 4", "MacSim cannot honour -gpgpu_n_mem"),
        ("QV100-BUILTIN", "options: --llc_latency=5", "--llc_latency is MacSim's"),
        ("MINE-BUILTIN", None, "is MacSim's"),
    ],
)
def test_what_cannot_be_honoured_is_refused(site, name, overlay, complaint):
    with pytest.raises(WarpmillError, match=complaint):
        site.gpu(name, overlay)


def test_a_knob_that_would_crash_macsim_is_refused_in_a_params_file_too(site):
    write(Path("gpus/MINE/params.in"), PARAMS + "l9_size 4")
    with pytest.raises(WarpmillError, match=r"MINE/params\.in: unknown knob of MacSim 'l9_size'"):
        site.gpu("MINE")


def test_the_config_must_name_a_checkout(tmp_path):
    with pytest.raises(WarpmillError, match=r"set tools\.macsim"):
        load_gpu("QV100-MACSIM")
    with pytest.raises(WarpmillError, match="is no checkout of MacSim"):
        Site(tmp_path).gpu("QV100")
