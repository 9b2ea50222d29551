"""What launches count, and what that costs, on cases that can be added up by hand."""

from dataclasses import replace

import pytest

import warpmill
from timing.handmade import SMALL_GPU, USE, load, make_trace, sass, simulate, store
from warpmill.models.energy import COMPONENTS, EVENTS
from warpmill.models.gpu import Gpu
from warpmill.study.gpus import load_gpu

STEPS = [sass("FFMA R2, R4, R5, R6"), load(0), USE, sass("LDS R8, [R9]", (0, 8)), store(4096)]


def result(steps=STEPS, **changes):
    gpu = Gpu("test", "builtin", SMALL_GPU.changed(**changes), energy_fitted_on="a card")
    return warpmill.simulate(make_trace(steps), gpu)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (sass("FFMA R2, R4, R5, R6"), {"fp32_operations": 32, "register_accesses": 128}),
        (sass("IMAD R2, R4, 0x3, RZ", mask=0b111), {"int_operations": 3, "register_accesses": 6}),
        (sass("DADD R2, R4, R6"), {"fp64_operations": 32, "register_accesses": 192}),
        (sass("MUFU.EX2 R2, R4"), {"sfu_operations": 32, "register_accesses": 64}),
        (sass("UMOV UR4, UR5"), {}),
        (sass("LDS R2, [R4]", (0, 8)), {"shared_wavefronts": 2, "register_accesses": 64}),
        (
            sass("HMMA.16816.F32.BF16 R4, R8, R12, R4"),
            {"tensor_bf16_flops": 4096, "register_accesses": 14 * 32},
        ),
        (
            sass("QGMMA.64x160x32.F32.E4M3.E4M3 R24, gdesc[UR4], R24"),
            {"tensor_fp8_flops": 163_840, "register_accesses": 160 * 32, "shared_wavefronts": 14},
        ),
    ],
    ids=lambda each: getattr(getattr(each, "instruction", None), "opcode", ""),
)
def test_an_instruction_counts_as_the_microbenchmarks_take_it_to(step, expected):
    counters = simulate([step]).counters
    counted = {name: counters[name] for name in EVENTS if counters.get(name)}
    assert counted == {"issued": 1, **expected}


def test_components_are_counts_times_energies_and_add_up():
    prices = {"fp32_pj": 1000, "issue_pj": 200, "interconnect_pj": 250, "dram_read_pj": 500}
    metrics = result(**prices, idle_w=3)
    parts = {name: nj for name in COMPONENTS if (nj := metrics[f"energy_{name}"])}
    idle = 3 * metrics["time"]
    assert parts == pytest.approx(
        {"fp32": 32, "issue": 1, "interconnect": 2, "dram": 2, "idle": idle}
    )
    assert metrics["energy"] == pytest.approx(37 + idle)
    assert metrics["power"] == pytest.approx(metrics["energy"] / metrics["time"])
    assert metrics["energy_delay"] == pytest.approx(metrics["energy"] * metrics["time"] / 1e9)


def test_more_hardware_leaks_more_and_a_larger_cache_costs_more_an_access():
    fitted = {"leakage_w_per_mb": 2, "l2_read_pj": 1000, "fitted_l2_kb": 1024}
    sm_mb = (SMALL_GPU.l1_and_shared_kb + 256) / 1024
    for changes, mb, nj in (({}, 1, 4), ({"l2_kb": 4096}, 4, 8), ({"sms": 4}, 1 + 2 * sm_mb, 4)):
        metrics = result(**fitted, **changes)
        assert metrics["energy_leakage"] / metrics["time"] == pytest.approx(2 * (2 * sm_mb + mb))
        assert metrics["energy_l2"] == pytest.approx(nj)


def test_the_voltage_follows_the_clock_on_the_chip_alone():
    fitted = {"fp32_pj": 1000, "dram_read_pj": 500, "voltage_slope": 0.5, "fitted_clock_mhz": 1000}
    metrics = result(**fitted, clock_mhz=600)
    assert (metrics["energy_fp32"], metrics["energy_dram"]) == pytest.approx((32 * 0.8**2, 2))


def test_a_preset_does_not_take_energy_from_its_base(tmp_path):
    for name, more in (("MINE", ""), ("OWNED", "energy_fitted_on: an H100")):
        (tmp_path / f"{name}.yaml").write_text(f"kind: preset\nbase: SM90_H100\n{more}")
    gpus = {
        name: load_gpu(name, [tmp_path])
        for name in ("SM90_H100-L2_DOUBLE", "OWNED", "MINE", "SM100_B200", "SM80_A100")
    }
    small = {name: replace(gpu, parameters=SMALL_GPU) for name, gpu in gpus.items()}
    have = [name for name in gpus if "energy" in warpmill.simulate(make_trace(STEPS), small[name])]
    assert have == ["SM90_H100-L2_DOUBLE", "OWNED"]
    assert "the preset of MINE has no coefficients" in gpus["MINE"].without_energy
