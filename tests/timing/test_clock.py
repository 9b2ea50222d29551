"""The SMs' clock, and the units that keep their own time."""

from dataclasses import replace

import pytest

from timing.handmade import SMALL_GPU, USE, load, make_trace, sass, simulate
from warpmill.models.energy import energy
from warpmill.simulators import get_simulator
from warpmill.study.gpus import load_gpu

PRODUCT = sass("HGMMA.64x256x16.F32 R24, gdesc[UR4], R24")
FREE = {"fixed_clock": False, "tensor_clock_mhz": 900.0, "launch_cycles": 0}
# Each of the 8 busy tensor pipes draws 10 W at 1,000 MHz.
LIMITED = FREE | {"tensor_fp16_pj": 10_000 / 1024, "idle_w": 10.0, "power_limit_w": 58.0}


def mhz(steps, warps=4, **changes):
    done = simulate(steps, blocks=2, warps=warps, **changes)
    return 1000 * done.cycles / done.ns


def test_products_other_than_fp64_have_a_lower_ceiling():
    assert mhz([sass("FFMA R2, R4, R5, R6")] * 5000, **FREE) == pytest.approx(1000)
    assert mhz([PRODUCT] * 300, **FREE) == pytest.approx(900, rel=0.01)
    assert mhz([sass("DMMA.16x8x16 R4, R8, R12, R4")] * 300, **FREE) == pytest.approx(1000)


def test_the_clock_falls_until_the_power_keeps_to_the_limit():
    assert mhz([PRODUCT] * 3000, warps=2, **LIMITED) == pytest.approx(900, rel=0.01)
    assert mhz([PRODUCT] * 3000, **LIMITED) == pytest.approx(1000 * 48 / 80, rel=0.01)


def test_a_lower_voltage_lets_the_clock_stay_higher_at_the_same_power():
    changes = LIMITED | {"voltage_slope": 1.0, "fitted_clock_mhz": 1000.0}
    done = simulate([PRODUCT] * 3000, blocks=2, warps=4, **changes)
    assert done.cycles / done.ns == pytest.approx((48 / 80) ** (1 / 3), rel=0.01)
    assert done.counters["power_limited_cycles"] > 0.95 * done.cycles
    counters = done.counters | {"cycles": done.cycles, "time": done.ns}
    nj = energy(counters, SMALL_GPU.changed(**changes), {})["energy_nj"]
    assert nj / done.ns == pytest.approx(58, rel=0.01)


def test_requests_that_wait_for_dram_do_not_lower_the_clock():
    """DRAM draws 32 W at its peak, and the copies ask at once for what takes it 130,000 cycles."""
    copy = "UBLKCP.S.G [UR8], [UR12], UR4"
    copies = [
        sass(copy, UR8=0x400, UR9=0x8000, UR12=n << 16, UR13=0x7F00, UR4=4096) for n in range(64)
    ]
    changes = FREE | {"dram_gb_per_s": 32.0, "dram_read_pj": 32_000.0, "power_limit_w": 36.0}
    steps = [*copies, *[sass("FFMA R2, R2, R5, R6")] * 5000]
    assert mhz(steps, warps=1, **changes) == pytest.approx(1000)
    assert mhz(steps, warps=1, **changes | {"power_limit_w": 28.0}) < 950


def test_clock_mhz_is_its_ceiling_and_a_parameter_pins_it():
    assert mhz([PRODUCT] * 300, **FREE, clock_mhz=600.0) == pytest.approx(600)
    assert mhz([PRODUCT] * 300, **LIMITED | {"fixed_clock": True}) == pytest.approx(1000)


@pytest.mark.parametrize("opcode", ["LDG.E", "LDG.E.STRONG.GPU"], ids=["DRAM", "L2"])
def test_memory_takes_the_same_time_at_any_clock(opcode):
    chain = [*(load(4096 * n * (opcode == "LDG.E"), opcode=opcode) for n in range(200)), USE]
    usual = simulate(chain).ns
    assert simulate(chain, clock_mhz=2000.0).ns == pytest.approx(usual, rel=0.01)
    assert simulate([PRODUCT, *chain], **FREE).ns == pytest.approx(usual, rel=0.01)


def test_a_launch_costs_the_same_time_at_any_clock():
    h100, trace = load_gpu("SM90_H100"), make_trace([sass("EXIT")])
    slow = replace(h100, parameters=h100.parameters.changed(clock_mhz=990.0))
    usual, slower = (get_simulator("builtin").simulate(trace, gpu).counters for gpu in (h100, slow))
    assert slower["launch_cycles"] == usual["launch_cycles"] / 2
    assert slower["time"] == pytest.approx(slower["cycles"] / 0.99)
