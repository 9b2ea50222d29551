"""From Accel-Sim's options to parameters: defaults, fields, extras and the simple DRAM model."""

from pathlib import Path

import pytest

from simulators.accelsim.installs import CONFIG, TRACE_CONFIG
from warpmill._core.errors import WarpmillError
from warpmill.simulators.accelsim.for_builtin import BuiltinOptions
from warpmill.simulators.accelsim.hardware import read_hardware, with_parameters
from warpmill.simulators.accelsim.options import parse_options

TIMING = "-trace_opcode_latency_initiation_"
BARE = "-gpgpu_n_clusters 2 -gpgpu_num_sched_per_core 4 -gpgpu_num_sfu_units 4 "
# Both limits are per channel: 2 requests in each of 1553 cycles, and 257 in 194 of 1980 cycles.
SIMPLE_DRAM = f"""{CONFIG} -gpgpu_simple_dram_model 1 -gpgpu_simple_dram_clock_multiplier 2
-gpgpu_n_mem 40 -gpgpu_clock_domains 1980:1980:1980:1553 -dram_latency 194
-gpgpu_frfcfs_dram_sched_queue_size 64 -gpgpu_dram_return_queue_size 192 """


def options(text):
    return parse_options(text, "it", Path())


def parameters(text):
    return read_hardware(options(text)).parameters


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", {"sms": 6, "launch_cycles": 0, "warp_scheduler": "gto", "l1_and_shared_kb": 16}),
        # With no units of its own, FP64 runs on the SFUs.
        (f"{TIMING}dp 64,64", {"fp64_lanes": 0.5, "fp64_latency": 66, "alu_latency": 6}),
        (f"-gpgpu_num_sp_units 4 {TIMING}int 4,8", {"int_lanes": 4, "fp32_lanes": 32}),
        ("-ptx_opcode_initiation_dp 64,1,1,1,1", {"fp64_lanes": 0.5, "fp64_latency": 10}),
        (f"-ptx_opcode_initiation_dp 64,1,1,1,1 {TIMING}dp 8,4", {"fp64_lanes": 8}),
        (f"{TIMING}spec_op_3 1,0 {TIMING}sfu 4,0", {"tensor_fma_per_cycle": 256, "sfu_lanes": 32}),
    ],
)
def test_what_a_config_leaves_out_is_as_in_gpgpu_sim(text, expected):
    assert parameters(BARE + text).items() >= expected.items()


@pytest.mark.parametrize(
    ("text", "ignored"),
    [
        ("-gpgpu_cache:dl2 S:32:128:4,L:B", []),
        ("-gpgpu_cache:dl2 S:32:128:4,F:B", ["-gpgpu_cache:dl2(replacement=F)"]),
        ("-gpgpu_cache:dl2 N:32:64:4,L:T", ["-gpgpu_cache:dl2(kind=N,line=64,write=T)"]),
        ("-gpgpu_cache:dl1 S:4:128:64,F", ["-gpgpu_cache:dl1(ways=64,replacement=F)"]),
        ("-gpgpu_cache:dl1 none", ["-gpgpu_cache:dl1(kind=none)"]),
        ("-gpgpu_clock_domains 900:900.0:450:1", ["-gpgpu_clock_domains(L2=450)"]),
        ("-gpgpu_shader_core_pipeline 2048:64", ["-gpgpu_shader_core_pipeline(warp_size=64)"]),
        ("-gpgpu_dram_timing_opt RCD=1:RP=2:CL=3:WL=4", ["-gpgpu_dram_timing_opt(WL=4)"]),
        ("-ptx_opcode_latency_dp 8,8,8,8,330", ["-ptx_opcode_latency_dp(DIV=330)"]),
        (f"{TIMING}int 9,2 {TIMING}sp 2,2", [f"{TIMING}int(latency=9)"]),
        (f"{TIMING}spec_op_3 8,4", [f"{TIMING}spec_op_3(latency=8)"]),
    ],
)
def test_fields_that_are_not_honoured_are_listed(text, ignored):
    assert read_hardware(options(BARE + text)).ignored == ignored


def test_banks_are_timed_in_the_cycles_in_which_a_channel_moves_a_sector():
    # A bus of 4 bytes at two transfers a clock takes four clocks for one.
    text = f"{CONFIG} -gpgpu_dram_buswidth 4 -gpgpu_dram_timing_opt nbk=16:RRD=6:RC=40"
    expected = {"dram_banks": 16, "dram_row_cycles": 10, "dram_activation_cycles": 1.5}
    assert parameters(text).items() >= expected.items()
    assert parameters(f"{text} {SIMPLE_DRAM}")["dram_row_cycles"] == 0


def test_an_extra_sets_the_parameters_that_depend_on_it():
    gpu = BuiltinOptions()
    assert gpu.start_from(options(CONFIG + TRACE_CONFIG), "base")["sms"] == 20
    assert gpu.append(options("-gpgpu_n_clusters 4"), "FOUR") == {"sms": 8}
    assert gpu.append(options("-smem_latency 9"), "OLD") == {"shared_latency": 9}
    assert gpu.append(options("-my_prefetcher 1"), "MINE") == {}
    assert "-my_prefetcher" in gpu.ignored
    with pytest.raises(WarpmillError, match=r"BAD: .* cannot honour -gpgpu_n_mem many"):
        gpu.append(options("-gpgpu_n_mem many"), "BAD")


def test_the_default_of_registers_is_listed_and_not_taken():
    gpu = BuiltinOptions()
    assert "registers_per_sm" not in gpu.start_from(options(BARE), "base")
    assert gpu.ignored == ["-gpgpu_shader_registers(default=8192)"]
    assert gpu.append(options("-gpgpu_shader_registers 8192"), "FEW") == {"registers_per_sm": 8192}
    assert gpu.ignored == []


def test_over_a_preset_an_extra_is_honoured_whole_or_refused():
    extra = options("-gpgpu_n_clusters 64 -gpgpu_scheduler gto")
    assert BuiltinOptions().append(extra, "X") == {"sms": 64, "warp_scheduler": "gto"}
    for text in ("-gpgpu_clock_domains 9:9:9:5", f"{TIMING}sp 4,1", "-gpgpu_shader_cta x", "-a 1"):
        with pytest.raises(WarpmillError, match=f"X: .* cannot honour {text} over a preset"):
            BuiltinOptions().append(options(text), "X")


def test_a_fault_in_trace_config_is_placed_there():
    with pytest.raises(WarpmillError, match=r"_sp 4,x of its trace\.config"):
        BuiltinOptions().start_from(options(f"{BARE}{TIMING}sp 4,x"), "gpgpusim.config")


@pytest.mark.parametrize(
    ("text", "gb_per_s"),
    [
        ("", 3357),
        ("-gpgpu_dram_return_queue_size 0", 3976),
        ("-gpgpu_simple_dram_clock_multiplier 1", 1988),
        ("-dram_seperate_write_queue_enable 1", 3775),
    ],
)
def test_the_simple_dram_model_has_the_smaller_of_its_limits(text, gb_per_s):
    found = parameters(SIMPLE_DRAM + text)
    assert (round(found["dram_gb_per_s"]), found["dram_latency_ns"]) == (gb_per_s, 98)


@pytest.mark.parametrize("wanted", [1000, 6715])
def test_the_simple_dram_models_queues_grow_with_its_bandwidth(wanted):
    changed = with_parameters(options(SIMPLE_DRAM), {"dram_gb_per_s": wanted}, "X")
    found = read_hardware(changed).parameters
    assert found["dram_gb_per_s"] == pytest.approx(wanted, rel=0.01)
    assert found["dram_latency_ns"] == 98
